//! A model's integer decoders, and its refinement encoder.
//!
//! ```text
//! patch decoder   code → 192 → 128 (the context) → patch
//! refinement      patch − decoded patch ⇄ refinement code, by `residual.rs`
//! correction      context and refinement code → 128 → what is added to the refined patch
//! tile decoder    a code and its eight neighbours → tile, by `tiles.rs`
//! ```

use patchdex_index::Code;
use rayon::prelude::*;

use super::container::{Packer, Unpacker};
use super::kernel::{Instructions, WORD};
use super::lanes::{Batch, LANES, expand_bits, get_bytes, map_lanes, set_bytes, unpack_rows};
use super::network::{InputKind, Network, Topology};
use super::residual::{Basis, Reconstruction, ResidualCoder};
use super::tiles::TileDecoder;
use crate::error::FileError;
use crate::support::matrix::nearest_integer;

/// The kind of a file that holds the decoders of a bundled model.
pub(crate) const KIND: &str = "decoders";
/// The units of the patch decoder's last hidden layer, on which the refinement is conditioned.
pub(crate) const CONTEXT_WIDTH: usize = 128;
/// One step of the correction network's output, as a fraction of a patch's amplitude. Byte 128 is zero.
pub(crate) const CORRECTION_STEP: f32 = 1.0 / 64.0;
/// The fewest batches in one thread's task.
const BATCHES_PER_TASK: usize = 4;

/// The decoder that rebuilds a patch from its own code alone.
pub(crate) struct PatchDecoder(pub Network);

/// What the patch decoder computes for a batch of codes.
pub(crate) struct Prediction {
    pub context: Batch,
    pub patches: Batch,
}

impl PatchDecoder {
    pub fn get_topology(value_count: usize) -> Topology {
        Topology::chain("patch", InputKind::Bits, &[Code::BITS, 192, CONTEXT_WIDTH, value_count])
    }

    /// Decodes up to [`LANES`] `codes`.
    pub fn predict(&self, instructions: Instructions, codes: &[Code]) -> Prediction {
        let bits = instructions.vectorise(
            #[inline(always)]
            || expand_bits(codes),
        );
        let context = self.0.apply_two_layers(instructions, &bits);
        Prediction { patches: self.0.apply_layer(instructions, 2, &context), context }
    }
}

pub(crate) struct Decoders {
    /// The values in a patch.
    pub value_count: usize,
    pub patch: PatchDecoder,
    pub residual: ResidualCoder,
    pub correction: Network,
    pub tile: TileDecoder,
}

impl Decoders {
    pub fn get_correction_topology(basis: &Basis, value_count: usize) -> Topology {
        let widths = [CONTEXT_WIDTH + basis.get_axis_count(), 128, value_count];
        Topology::chain("correction", InputKind::Bytes, &widths)
    }

    /// Reads those for patches of `value_count` values, if `file` has any.
    pub fn read(file: &Unpacker, value_count: usize) -> Result<Option<Self>, FileError> {
        if file.get_length("patch.0.weight").is_none() {
            return Ok(None);
        }
        let residual = ResidualCoder::read(file, value_count)?;
        let correction_topology = Self::get_correction_topology(&residual.basis, value_count);
        Ok(Some(Self {
            value_count,
            patch: PatchDecoder(Network::read(file, &PatchDecoder::get_topology(value_count))?),
            residual,
            correction: Network::read(file, &correction_topology)?,
            tile: TileDecoder(Network::read(file, &TileDecoder::get_topology(value_count))?),
        }))
    }

    pub fn write(&self, file: &mut Packer) {
        self.patch.0.write(file);
        self.residual.write(file);
        self.correction.write(file);
        self.tile.0.write(file);
    }

    /// The refinement code of each of `patches`, whose own codes are `codes`.
    pub fn refine(&self, instructions: Instructions, patches: &[u8], codes: &[Code]) -> Vec<Code> {
        let mut refinements = vec![Code::default(); codes.len()];
        let batches = (
            refinements.par_chunks_mut(LANES),
            patches.par_chunks(LANES * self.value_count),
            codes.par_chunks(LANES),
        );
        batches.into_par_iter().with_min_len(BATCHES_PER_TASK).for_each(
            |(refinements, patches, codes)| {
                let prediction = self.patch.predict(instructions, codes);
                self.residual.encode(instructions, &prediction, patches, refinements);
            },
        );
        refinements
    }

    /// The patch of each of `codes`, one after another. `refinements` has as many codes, if any.
    pub fn decode_patches(
        &self,
        instructions: Instructions,
        codes: &[Code],
        refinements: Option<&[Code]>,
    ) -> Vec<u8> {
        let mut patches = vec![0; codes.len() * self.value_count];
        let batches = patches.par_chunks_mut(LANES * self.value_count).zip(codes.par_chunks(LANES));
        batches.enumerate().with_min_len(BATCHES_PER_TASK).for_each(|(index, (patches, codes))| {
            let prediction = self.patch.predict(instructions, codes);
            let decoded = match refinements {
                None => prediction.patches,
                Some(refinements) => {
                    let refinements = &refinements[index * LANES..][..codes.len()];
                    let linear = self.residual.decode(instructions, prediction, refinements);
                    self.correct(instructions, &linear)
                }
            };
            unpack_rows(&decoded, self.value_count, patches);
        });
        patches
    }

    /// Adds the correction network's output to a reconstruction, and rounds it to bytes.
    fn correct(&self, instructions: Instructions, linear: &Reconstruction) -> Batch {
        let corrections = self.correction.apply_two_layers(instructions, &linear.features);
        let mut patches = vec![[0; LANES]; self.value_count.div_ceil(WORD)];
        instructions.vectorise(
            #[inline(always)]
            || {
                let steps = map_lanes(|lane| linear.amplitudes[lane] * CORRECTION_STEP);
                for (index, values) in linear.values.iter().enumerate() {
                    let bytes = get_bytes(&corrections, index);
                    let corrected = map_lanes(|lane| {
                        let value = values[lane] + (bytes[lane] - 128) as f32 * steps[lane];
                        nearest_integer(value).clamp(0, 255)
                    });
                    set_bytes(&mut patches, index, corrected);
                }
            },
        );
        patches
    }
}
