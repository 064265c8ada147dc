//! What one image leaves unexplained in another, under the best global mapping of its colours.

use nalgebra::{SMatrix, SVector};

use super::grid::{Channels, Grid};
use crate::support::matrix::vectorised;

/// The mapping is linear in these features of the source: a quartic in luma, a quadratic in chroma,
/// and luma's Laplacian, which stands for sharpening or blur.
const FEATURE_COUNT: usize = 13;
/// About this many samples are fitted, in so many rounds that weigh down the outliers of the last.
const FITTED_SAMPLE_COUNT: usize = 800;
const ROUND_COUNT: usize = 3;
/// The penalty on a coefficient's square, as a fraction of the samples' weight. It keeps the mapping from
/// explaining a small object by a colour that only that object has.
const RIDGE: f64 = 3e-6;
/// The unit of chroma in the features, in levels.
const CHROMA_UNIT: f32 = 64.0;
/// A misalignment of this many steps of the grid is no difference.
const MAX_MISALIGNMENT: f32 = 0.5;
/// Luma within this many levels of black or white may have been clipped.
const CLIPPING_MARGIN: f32 = 6.0;
/// Chroma counts this much against luma, since compression distorts it more.
const CHROMA_WEIGHT: f32 = 0.5;
/// Residuals are enlarged in an image that spans fewer grey levels than this, by up to `MAX_GAIN`.
const FULL_CONTRAST: f32 = 128.0;
const MAX_GAIN: f32 = 2.0;

/// The smoothed residuals at each sample of the grid, in levels. They are zero outside the compared area.
pub(super) struct Residual {
    pub luma: Vec<f32>,
    pub chroma: Vec<f32>,
}

/// The features of one image's samples.
struct Features<'a> {
    channels: &'a Channels,
    pitch: usize,
    /// These take luma to -1..1.
    middle_level: f32,
    level_scale: f32,
}

type Coefficients = [[f32; FEATURE_COUNT]; 3];

impl Residual {
    /// Predicts image number `target` of `grid` from image number `source`.
    pub fn compute(grid: &Grid, source: usize, target: usize) -> Self {
        let stride = (grid.sample_count / FITTED_SAMPLE_COUNT) | 1;
        let indices: Vec<usize> = grid.list_indices().step_by(stride).collect();
        let find_range = |side: usize| {
            let levels = indices.iter().map(|&index| grid.images[side].luma[index]);
            levels.fold((255f32, 0f32), |(min, max), level| (min.min(level), max.max(level)))
        };
        let (min_level, max_level) = find_range(source);
        let features = Features {
            channels: &grid.images[source],
            pitch: grid.pitch,
            middle_level: min_level.midpoint(max_level),
            level_scale: 2.0 / (max_level - min_level).max(FULL_CONTRAST / 4.0),
        };
        let (min_level, max_level) = find_range(target);
        let gain = (FULL_CONTRAST / (max_level - min_level)).clamp(1.0, MAX_GAIN);
        let target = &grid.images[target];
        vectorised(
            #[inline(always)]
            || {
                let coefficients = fit_mapping(&features, target, &indices);
                let [mut luma, mut chroma] = [(); 2].map(|()| vec![0.0; target.luma.len()]);
                for span in grid.spans.iter().filter(|span| !span.is_empty()) {
                    let outputs = [&mut luma[span.clone()], &mut chroma[span.clone()]];
                    subtract_span(&features, target, &coefficients, gain, span.start, outputs);
                }
                smooth_values(&mut luma, grid.pitch);
                smooth_values(&mut chroma, grid.pitch);
                Self { luma, chroma }
            },
        )
    }
}

/// The `length` values from `start` on, and then those to their left, to their right, above and below.
/// The grid's margin holds these neighbours.
#[inline(always)]
fn get_neighbours(values: &[f32], pitch: usize, start: usize, length: usize) -> [&[f32]; 5] {
    [
        &values[start..][..length],
        &values[start - 1..][..length],
        &values[start + 1..][..length],
        &values[start - pitch..][..length],
        &values[start + pitch..][..length],
    ]
}

/// The value and the length of the gradient at sample `i` of [`get_neighbours`].
#[inline(always)]
fn differentiate([own, left, right, above, below]: [&[f32]; 5], i: usize) -> (f32, f32) {
    let (dx, dy) = (right[i] - left[i], below[i] - above[i]);
    (own[i], (dx * dx + dy * dy).sqrt() / 2.0)
}

impl Features<'_> {
    /// A function from `i` to the luma and the features of sample `start + i`, for `i` below `length`.
    #[inline(always)]
    fn bind_span(
        &self,
        start: usize,
        length: usize,
    ) -> impl Fn(usize) -> (f32, [f32; FEATURE_COUNT]) {
        let [own, left, right, above, below] =
            get_neighbours(&self.channels.luma, self.pitch, start, length);
        let blue = &self.channels.chroma[0][start..][..length];
        let red = &self.channels.chroma[1][start..][..length];
        let Self { middle_level, level_scale, .. } = *self;
        #[inline(always)]
        move |i| {
            let y = (own[i] - middle_level) * level_scale;
            let (u, v, square) = (blue[i] / CHROMA_UNIT, red[i] / CHROMA_UNIT, y * y);
            let laplacian = (left[i] + right[i] + above[i] + below[i] - 4.0 * own[i]) * level_scale;
            (
                own[i],
                [
                    1.0,
                    y,
                    square,
                    square * y,
                    square * square,
                    u,
                    v,
                    u * y,
                    v * y,
                    u * u,
                    v * v,
                    u * v,
                    laplacian,
                ],
            )
        }
    }
}

/// The coefficients for luma, Cb and Cr, by iteratively reweighted least squares on the samples `indices`.
#[inline(always)]
fn fit_mapping(features: &Features, target: &Channels, indices: &[usize]) -> Coefficients {
    type Vector = SVector<f64, FEATURE_COUNT>;
    let get_sample = |&index: &usize| {
        let values = [target.luma[index], target.chroma[0][index], target.chroma[1][index]];
        (Vector::from(features.bind_span(index, 1)(0).1.map(f64::from)), values.map(f64::from))
    };
    let samples: Vec<(Vector, [f64; 3])> = indices.iter().map(get_sample).collect();
    let mut weights = vec![1.0; samples.len()];
    let mut coefficients = SMatrix::<f64, FEATURE_COUNT, 3>::zeros();
    for _ in 0..ROUND_COUNT {
        // Columns are padded to whole vectors, and hold the three right-hand sides at their ends.
        let mut products = [[0.0; FEATURE_COUNT + 3]; FEATURE_COUNT];
        for ((row, values), weight) in samples.iter().zip(&weights) {
            let extended: [f64; FEATURE_COUNT + 3] = std::array::from_fn(|i| {
                if i < FEATURE_COUNT { row[i] } else { values[i - FEATURE_COUNT] }
            });
            for (products, feature) in products.iter_mut().zip(row.iter()) {
                for (product, value) in products.iter_mut().zip(extended) {
                    *product += weight * feature * value;
                }
            }
        }
        let ridge =
            |row, column| if row == column && row > 0 { RIDGE * products[0][0] } else { 0.0 };
        let normal = SMatrix::<f64, FEATURE_COUNT, FEATURE_COUNT>::from_fn(|row, column| {
            products[row][column] + ridge(row, column)
        });
        let Some(factor) = normal.cholesky() else { break };
        coefficients =
            factor.solve(&SMatrix::from_fn(|row, column| products[row][FEATURE_COUNT + column]));
        let luma = coefficients.column(0);
        for ((row, values), weight) in samples.iter().zip(&mut weights) {
            *weight = (row.dot(&luma) - values[0]).abs().max(1.0).recip();
        }
    }
    coefficients.cast::<f32>().into()
}

/// Writes the residuals of luma and chroma for the samples from `start` on.
#[inline(always)]
fn subtract_span(
    features: &Features,
    target: &Channels,
    coefficients: &Coefficients,
    gain: f32,
    start: usize,
    [luma, chroma]: [&mut [f32]; 2],
) {
    let length = luma.len();
    let chroma = &mut chroma[..length];
    let get_features = features.bind_span(start, length);
    let target_luma = get_neighbours(&target.luma, features.pitch, start, length);
    let target_blue = get_neighbours(&target.chroma[0], features.pitch, start, length);
    let target_red = get_neighbours(&target.chroma[1], features.pitch, start, length);
    for i in 0..length {
        let (source_level, row) = get_features(i);
        let mut predictions = [0.0; 3];
        for feature in 0..FEATURE_COUNT {
            for channel in 0..3 {
                predictions[channel] += coefficients[channel][feature] * row[feature];
            }
        }
        let (level, slope) = differentiate(target_luma, i);
        let error = level - predictions[0].clamp(0.0, 255.0);
        // A clipped source says only that the target is at least as dark, or as bright.
        let too_bright = if source_level > 255.0 - CLIPPING_MARGIN { 0.0 } else { error };
        let too_dark = if source_level < CLIPPING_MARGIN { 0.0 } else { -error };
        luma[i] = gain * (too_bright.max(too_dark) - MAX_MISALIGNMENT * slope).max(0.0);
        let (blue, blue_slope) = differentiate(target_blue, i);
        let (red, red_slope) = differentiate(target_red, i);
        let error = (blue - predictions[1]).abs() + (red - predictions[2]).abs();
        chroma[i] = CHROMA_WEIGHT * (error - blue_slope - red_slope).max(0.0);
    }
}

/// Blurs `values` with a variance of 3 squared steps, so that single samples are no change.
#[inline(always)]
fn smooth_values(values: &mut [f32], pitch: usize) {
    let mut blurred = vec![0.0; values.len()];
    // The kernel 1 2 1 at spacings 1, 1 and 2, along each axis. The margins hold zeros, so rows may wrap.
    for [first, second] in [[1, pitch], [1, pitch], [2, 2 * pitch]] {
        filter_values(values, &mut blurred, first);
        filter_values(&blurred, values, second);
    }
}

#[inline(always)]
fn filter_values(source: &[f32], target: &mut [f32], spacing: usize) {
    let triples = source.iter().zip(&source[spacing..]).zip(&source[2 * spacing..]);
    for (target, ((before, own), after)) in target[spacing..].iter_mut().zip(triples) {
        *target = 0.25 * (before + after) + 0.5 * own;
    }
}
