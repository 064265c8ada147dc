//! A float MLP run on 16-bit integers, whose vectors hold twice as many products.
//!
//! Each column of weights and each row of values has a scale of its own, which keeps about twelve
//! bits of both. The sums are exact, so every CPU gives the same outputs.

use fearless_simd::{Level, dispatch, f32x16, i16x32, i32x16, prelude::*};

use super::Mlp;
use crate::support::matrix::nearest_integer;

/// The largest value of a row. A column's weights add up to so little that no sum overflows.
const PEAK: f32 = 4095.0;
const COLUMN_TOTAL: f32 = 500_000.0;
/// The outputs that are computed together.
const PANEL: usize = 16;

pub(super) struct FixedPointMlp(Vec<Layer>);

struct Layer {
    inputs: usize,
    outputs: usize,
    panels: Vec<Panel>,
}

struct Panel {
    /// For each pair of inputs, each output's two weights.
    weights: Vec<[i16; 2 * PANEL]>,
    scales: [f32; PANEL],
    biases: [f32; PANEL],
}

impl FixedPointMlp {
    pub fn new(mlp: &Mlp, parameters: &[f32]) -> Self {
        let layers = mlp.layers().map(|layer| {
            let weights = &parameters[layer.weights];
            let biases = &parameters[layer.biases];
            let panels =
                (0..layer.outputs).step_by(PANEL).map(|first| Panel::new(weights, biases, first));
            Layer { inputs: layer.inputs, outputs: layer.outputs, panels: panels.collect() }
        });
        Self(layers.collect())
    }

    /// The outputs for the rows of `input`, as [`Mlp::forward`] gives them but for rounding.
    pub fn forward(&self, level: Level, input: Vec<f32>) -> Vec<f32> {
        (1..).zip(&self.0).fold(input, |values, (depth, layer)| {
            let floor = if depth < self.0.len() { 0.0 } else { f32::MIN };
            dispatch!(level, simd => layer.apply(simd, &values, floor))
        })
    }
}

impl Panel {
    /// The columns from `first` on, padded with zeros.
    fn new(weights: &[f32], biases: &[f32], first: usize) -> Self {
        let pairs = (weights.len() / biases.len()).div_ceil(2);
        let mut panel = Self {
            weights: vec![[0; 2 * PANEL]; pairs],
            scales: [0.0; PANEL],
            biases: [0.0; PANEL],
        };
        for (lane, output) in (first..biases.len()).take(PANEL).enumerate() {
            let column = weights[output..].iter().step_by(biases.len());
            let sizes = column.clone().map(|weight| weight.abs());
            let scale = (sizes.clone().sum::<f32>() / COLUMN_TOTAL)
                .max(sizes.fold(0.0, f32::max) / f32::from(i16::MAX));
            for (input, weight) in column.enumerate() {
                panel.weights[input / 2][2 * lane + input % 2] = (weight / scale).round() as i16;
            }
            panel.scales[lane] = scale;
            panel.biases[lane] = biases[output];
        }
        panel
    }

    #[inline(always)]
    fn sums<S: Simd, const ROWS: usize>(
        &self,
        simd: S,
        rows: &[Vec<[i16; 2]>; ROWS],
    ) -> [i32x16<S>; ROWS] {
        let rows = rows.each_ref().map(|row| &row[..self.weights.len()]);
        let mut sums = [i32x16::splat(simd, 0); ROWS];
        for (pair, weights) in self.weights.iter().enumerate() {
            let weights = i16x32::from_slice(simd, weights);
            for (sum, row) in sums.iter_mut().zip(rows) {
                let values: i16x32<S> = i32x16::splat(simd, bytemuck::cast(row[pair])).bitcast();
                *sum += values.pairwise_dot_product(weights);
            }
        }
        sums
    }
}

impl Layer {
    /// The outputs for the rows of `input`, none below `floor`.
    #[inline(always)]
    fn apply<S: Simd>(&self, simd: S, input: &[f32], floor: f32) -> Vec<f32> {
        // Eight vectors of sums keep the multipliers busy, and fit in the registers.
        if S::i32s::LEN == PANEL {
            self.apply_by_rows::<S, 8>(simd, input, floor)
        } else {
            self.apply_by_rows::<S, 4>(simd, input, floor)
        }
    }

    #[inline(always)]
    fn apply_by_rows<S: Simd, const ROWS: usize>(
        &self,
        simd: S,
        input: &[f32],
        floor: f32,
    ) -> Vec<f32> {
        let mut output = Vec::with_capacity(input.len() / self.inputs * self.outputs);
        let mut rows: [_; ROWS] = std::array::from_fn(|_| vec![[0; 2]; self.inputs.div_ceil(2)]);
        let mut results: [_; ROWS] = std::array::from_fn(|_| vec![[0.0; PANEL]; self.panels.len()]);
        for tile in input.chunks(ROWS * self.inputs) {
            let mut scales = [0.0; ROWS];
            for (row, values) in tile.chunks(self.inputs).enumerate() {
                scales[row] = round(values, rows[row].as_flattened_mut());
            }
            for (number, panel) in self.panels.iter().enumerate() {
                for (row, sums) in panel.sums(simd, &rows).into_iter().enumerate() {
                    let units = f32x16::from_slice(simd, &panel.scales) * scales[row];
                    let values = sums.to_float::<f32x16<S>>() * units
                        + f32x16::from_slice(simd, &panel.biases);
                    results[row][number] = values.max(f32x16::splat(simd, floor)).into();
                }
            }
            for row in &results[..tile.len() / self.inputs] {
                output.extend_from_slice(&row.as_flattened()[..self.outputs]);
            }
        }
        output
    }
}

/// Writes `values` to `whole` as multiples of the scale that it returns.
#[inline(always)]
fn round(values: &[f32], whole: &mut [i16]) -> f32 {
    // Floats that are not negative are in the order of their bits, whose maximum vectorises.
    let peak = f32::from_bits(values.iter().fold(0, |peak, value| peak.max(value.abs().to_bits())));
    let factor = PEAK / peak.max(f32::EPSILON);
    for (whole, value) in whole.iter_mut().zip(values) {
        *whole = nearest_integer(value * factor) as i16;
    }
    factor.recip()
}
