//! The decoder of the paper's Appendix G: an MLP from a code to the mean of its patches.
//!
//! It serves the models that have no [integer decoders](super::decoders): those of the paper's
//! experiments, of very short runs, and of earlier releases.

use std::sync::OnceLock;

use fearless_simd::Level;
use patchdex_index::Code;
use rayon::prelude::*;

use super::Mlp;
use super::fixed_point::FixedPointMlp;
use crate::support::matrix::nearest_integer;

/// Codes that go through the network together, few enough to stay in cache.
const BATCH: usize = 64;

pub(crate) struct Decoder {
    mlp: Mlp,
    parameters: Vec<f32>,
    /// It is made on first use, which keeps opening a model quick.
    fixed_point: OnceLock<FixedPointMlp>,
}

/// The first `bits` bits of each code, as the decoder's inputs of -1 and 1.
pub(crate) fn signs(codes: &[Code], bits: usize) -> Vec<f32> {
    /// The signs of the eight bits of each byte.
    const BYTES: [[f32; 8]; 256] = {
        let mut table = [[-1.0; 8]; 256];
        let mut i = 0;
        while i < 256 * 8 {
            if (i / 8) >> (i % 8) & 1 == 1 {
                table[i / 8][i % 8] = 1.0;
            }
            i += 1;
        }
        table
    };
    let mut signs = Vec::with_capacity(codes.len() * bits);
    for code in codes {
        signs
            .extend_from_slice(&code.0.map(|byte| BYTES[usize::from(byte)]).as_flattened()[..bits]);
    }
    signs
}

/// An output of the network, which lies in 0..1, as a byte.
#[inline(always)]
fn to_byte(value: f32) -> u8 {
    nearest_integer(value.clamp(0.0, 1.0) * 255.0) as u8
}

impl Decoder {
    pub fn new(mlp: Mlp, parameters: Vec<f32>) -> Self {
        Self { mlp, parameters, fixed_point: OnceLock::new() }
    }

    fn values(&self, codes: &[Code]) -> Vec<f32> {
        let network =
            self.fixed_point.get_or_init(|| FixedPointMlp::new(&self.mlp, &self.parameters));
        // Flat areas are runs of one code.
        let runs = || codes.chunk_by(|a, b| a == b);
        let firsts: Vec<Code> = runs().map(|run| run[0]).collect();
        let patches = network.forward(Level::new(), signs(&firsts, self.mlp.inputs()));
        let mut values = Vec::with_capacity(codes.len() * self.mlp.outputs());
        for (run, patch) in runs().zip(patches.chunks(self.mlp.outputs())) {
            for _ in run {
                values.extend_from_slice(patch);
            }
        }
        values
    }

    pub fn patches(&self, codes: &[Code]) -> Vec<u8> {
        let mut patches = vec![0; codes.len() * self.mlp.outputs()];
        patches.par_chunks_mut(BATCH * self.mlp.outputs()).zip(codes.par_chunks(BATCH)).for_each(
            |(patches, codes)| {
                patches
                    .iter_mut()
                    .zip(self.values(codes))
                    .for_each(|(byte, value)| *byte = to_byte(value));
            },
        );
        patches
    }
}
