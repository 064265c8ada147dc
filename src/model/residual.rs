//! The transform coder that turns the patch decoder's residual into a refinement code, and back.
//!
//! The residual is projected on fixed axes. A network predicts each coefficient's scale from the patch
//! decoder's hidden layer, and [`trellis`](super::trellis) quantises the coefficients at those scales.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, prelude::*};
use patchdex_index::Code;

use super::container::{Packer, Unpacker};
use super::decoders::{CONTEXT_WIDTH, Prediction};
use super::kernel::{Instructions, WORD};
use super::lanes::{Batch, LANES, Lanes, get_bytes, map_lanes, pack_rows, set_bytes};
use super::network::{InputKind, Network, Topology};
use super::trellis::{COEFFICIENT_BITS, MAX_BITS_PER_COEFFICIENT, Symbols, expand_position};
use crate::error::{FileError, ensure};
use crate::support::matrix::{add_scaled, nearest_integer};

/// The base-2 logarithms of the scales that the bytes 0 and 255 stand for, in grey levels.
pub(crate) const LOG_SCALE_RANGE: Range<f64> = -6.0..9.9375;
const AXES: &str = "refinement.axes";
const BIT_COUNTS: &str = "refinement.bits";

/// Orthonormal axes in the space of a patch's values, and the bits that each one's coefficient gets.
pub(crate) struct Basis {
    /// One row of values for each axis.
    pub axes: Vec<f32>,
    pub bit_counts: Vec<u8>,
}

impl Basis {
    pub fn get_axis_count(&self) -> usize {
        self.bit_counts.len()
    }

    fn get_value_count(&self) -> usize {
        self.axes.len() / self.get_axis_count()
    }

    /// That of the network which predicts the scales.
    pub fn get_scale_topology(&self) -> Topology {
        Topology::chain("scale", InputKind::Bytes, &[CONTEXT_WIDTH, 48, self.get_axis_count()])
    }

    /// The coefficients of `residuals`, which has an element for each value of a patch.
    #[inline(always)]
    fn project<S: Simd>(&self, simd: S, residuals: &[Lanes<f32>]) -> Vec<Lanes<f32>> {
        let mut coefficients = Vec::with_capacity(self.get_axis_count());
        for axis in self.axes.chunks(residuals.len()) {
            coefficients.push(add_products(simd, &[0.0; LANES], residuals, axis, 1));
        }
        coefficients
    }

    /// The `predicted` patches plus the residuals that have these `coefficients`.
    #[inline(always)]
    fn synthesise<S: Simd>(
        &self,
        simd: S,
        predicted: &Batch,
        coefficients: &[Lanes<f32>],
    ) -> Vec<Lanes<f32>> {
        let value_count = self.get_value_count();
        let mut values = Vec::with_capacity(value_count);
        for index in 0..value_count {
            let bytes = get_bytes(predicted, index);
            let start = map_lanes(|lane| bytes[lane] as f32);
            values.push(add_products(simd, &start, coefficients, &self.axes[index..], value_count));
        }
        values
    }
}

/// `start` plus each of `inputs` times its weight, added in order. The `weights` are `step` apart.
#[inline(always)]
fn add_products<S: Simd>(
    simd: S,
    start: &Lanes<f32>,
    inputs: &[Lanes<f32>],
    weights: &[f32],
    step: usize,
) -> Lanes<f32> {
    const WIDTH: usize = 16;
    // As vectors, the sums stay in registers.
    let mut sums = [f32x16::splat(simd, 0.0); LANES / WIDTH];
    for (sum, values) in sums.iter_mut().zip(start.as_chunks::<WIDTH>().0) {
        *sum = f32x16::from_slice(simd, values);
    }
    for (index, input) in inputs.iter().enumerate() {
        let weight = f32x16::splat(simd, weights[index * step]);
        for (sum, values) in sums.iter_mut().zip(input.as_chunks::<WIDTH>().0) {
            *sum += weight * f32x16::from_slice(simd, values);
        }
    }
    let mut totals = [0.0; LANES];
    for (sum, values) in sums.iter().zip(totals.as_chunks_mut::<WIDTH>().0) {
        sum.store_slice(values);
    }
    totals
}

pub(crate) struct ResidualCoder {
    pub basis: Basis,
    pub scale_network: Network,
}

/// A batch of patches as their two codes describe them, before the correction network.
pub(crate) struct Reconstruction {
    /// An element for each value of a patch, in grey levels.
    pub values: Vec<Lanes<f32>>,
    /// The mean scale of each patch's coefficients, with its gain.
    pub amplitudes: Lanes<f32>,
    /// The correction network's input: the prediction's context, then each point's position.
    pub features: Batch,
}

impl ResidualCoder {
    /// Reads the one for patches of `value_count` values.
    pub fn read(file: &Unpacker, value_count: usize) -> Result<Self, FileError> {
        let axis_count = file.get_length(BIT_COUNTS).unwrap_or(1).max(1);
        let bit_counts: Vec<u8> = bytemuck::cast_vec(file.get::<i8>(BIT_COUNTS, &[axis_count])?);
        let axes = file.get::<f32>(AXES, &[axis_count, value_count])?;
        let is_valid =
            bit_counts.iter().all(|count| (1..=MAX_BITS_PER_COEFFICIENT).contains(count))
                && bit_counts.iter().map(|&count| usize::from(count)).sum::<usize>()
                    <= COEFFICIENT_BITS
                && axes.iter().all(|weight| weight.abs() <= 1.0);
        ensure!(is_valid, FileError::Damaged);
        let basis = Basis { axes, bit_counts };
        Ok(Self { scale_network: Network::read(file, &basis.get_scale_topology())?, basis })
    }

    pub fn write(&self, file: &mut Packer) {
        let Basis { axes, bit_counts } = &self.basis;
        file.add(AXES, &[bit_counts.len(), self.basis.get_value_count()], axes);
        file.add::<i8>(BIT_COUNTS, &[bit_counts.len()], bytemuck::cast_slice(bit_counts));
        self.scale_network.write(file);
    }

    #[inline(always)]
    fn predict_scales(&self, instructions: Instructions, context: &Batch) -> Vec<Lanes<f32>> {
        /// The bits of the smallest scale. A byte is added to them as four bits of exponent and four of
        /// mantissa, which interpolates linearly between powers of two.
        const SMALLEST: i32 = (127 + LOG_SCALE_RANGE.start as i32) << 23;
        /// That interpolation is 0 to 6% too large, and this centres its error.
        const CENTRING: f32 = 0.96;
        let logarithms = self.scale_network.apply_two_layers(instructions, context);
        let mut scales = Vec::with_capacity(self.basis.get_axis_count());
        for axis in 0..self.basis.get_axis_count() {
            let bytes = get_bytes(&logarithms, axis);
            scales.push(map_lanes(|lane| {
                CENTRING * f32::from_bits((SMALLEST + (bytes[lane] << 19)) as u32)
            }));
        }
        scales
    }

    /// Writes the refinement codes of a batch of `patches` to `refinements`.
    pub fn encode(
        &self,
        instructions: Instructions,
        prediction: &Prediction,
        patches: &[u8],
        refinements: &mut [Code],
    ) {
        let value_count = self.basis.get_value_count();
        let actual = pack_rows(patches, value_count);
        dispatch!(instructions.level, simd => {
            let mut residuals = Vec::with_capacity(value_count);
            for index in 0..value_count {
                let actual = get_bytes(&actual, index);
                let predicted = get_bytes(&prediction.patches, index);
                residuals.push(map_lanes(|lane| (actual[lane] - predicted[lane]) as f32));
            }
            let scales = self.predict_scales(instructions, &prediction.context);
            let bit_counts = &self.basis.bit_counts;
            Symbols::search(&self.basis.project(simd, &residuals), &scales, bit_counts)
                .pack(bit_counts, refinements);
        });
    }

    /// Adds the residuals that a batch of `refinements` describes to `prediction`.
    pub fn decode(
        &self,
        instructions: Instructions,
        Prediction { context, patches }: Prediction,
        refinements: &[Code],
    ) -> Reconstruction {
        let axis_count = self.basis.get_axis_count();
        dispatch!(instructions.level, simd => {
            let symbols = Symbols::unpack(refinements, &self.basis.bit_counts);
            let gains = symbols.get_gains();
            let mut coefficients = self.predict_scales(instructions, &context);
            let mut amplitudes = [0.0; LANES];
            let mut features = context;
            features.resize((CONTEXT_WIDTH + axis_count).div_ceil(WORD), [0; LANES]);
            let positions = symbols.get_positions(&self.basis.bit_counts);
            for (axis, (values, positions)) in
                coefficients.iter_mut().zip(&positions).enumerate()
            {
                let scales = map_lanes(|lane| values[lane] * gains[lane]);
                add_scaled(&mut amplitudes, &scales, (axis_count as f32).recip());
                *values = map_lanes(|lane| scales[lane] * expand_position(positions[lane]));
                let bytes = map_lanes(|lane| nearest_integer(positions[lane] * 127.0) + 128);
                set_bytes(&mut features, CONTEXT_WIDTH + axis, bytes);
            }
            let values = self.basis.synthesise(simd, &patches, &coefficients);
            Reconstruction { values, amplitudes, features }
        })
    }
}
