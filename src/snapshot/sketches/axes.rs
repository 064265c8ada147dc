//! From patches to sketches, along the principal axes of a sample.

use super::block::{AXES, PER_GREY_LEVEL, Sketch};
use crate::model::pca::{Strength, Whitening};
use crate::support::matrix::{nearest_integer, vectorised};

/// What the axes leave out of a patch adds to its distance from any query. It counts by this fraction,
/// since a near query has some of the same.
const REST_WEIGHT: f32 = 0.5;

/// The last value of a sketch is not a projection, but the size of what the other axes leave out.
const REST_AXIS: usize = AXES - 1;

/// The affine map from a patch to its sketch.
#[derive(Clone, Copy)]
pub(crate) struct Axes<'a> {
    /// For each value of a patch, what it adds along each axis; and last, the sketch of a black patch.
    /// All are zero on [`REST_AXIS`].
    pub rows: &'a [[f32; AXES]],
    /// The sample's mean patch.
    pub mean: &'a [f32],
}

/// The numbers that [`Axes::new`] reads, for `patches` of `width` values.
pub(crate) fn fit(patches: &[u8], width: usize) -> Vec<f32> {
    let components = Whitening::of(patches, width, Strength::NONE).truncated(AXES);
    let mut numbers: Vec<f32> =
        components.parameters.iter().map(|weight| weight * 255.0 * PER_GREY_LEVEL).collect();
    for weight in numbers.iter_mut().skip(REST_AXIS).step_by(AXES) {
        *weight = 0.0;
    }
    // The mean patch follows the rows.
    let count = (patches.len() / width) as f32;
    for index in 0..width {
        let sum: f32 = patches[index..].iter().step_by(width).map(|&value| f32::from(value)).sum();
        numbers.push(sum / count);
    }
    numbers
}

impl<'a> Axes<'a> {
    /// How many numbers describe the axes of patches of `width` values.
    pub fn count(width: usize) -> usize {
        (width + 1) * AXES + width
    }

    pub fn new(numbers: &'a [f32], width: usize) -> Self {
        let (rows, mean) = numbers.split_at((width + 1) * AXES);
        Self { rows: rows.as_chunks().0, mean: &mean[..width] }
    }

    /// A query's coordinates among the sketches.
    #[inline(always)]
    pub fn project(&self, patch: &[u8]) -> [f32; AXES] {
        // Three sums, so that no addition waits for the last.
        let mut sums = [self.rows[patch.len()], [0.0; AXES], [0.0; AXES]];
        for (values, rows) in patch.chunks(3).zip(self.rows.chunks(3)) {
            for ((sum, &value), row) in sums.iter_mut().zip(values).zip(rows) {
                for (sum, weight) in sum.iter_mut().zip(row) {
                    *sum += weight * f32::from(value);
                }
            }
        }
        std::array::from_fn(|axis| sums[0][axis] + sums[1][axis] + sums[2][axis])
    }

    pub fn sketch(&self, patch: &[u8]) -> Sketch {
        vectorised(
            #[inline(always)]
            || {
                let mut point = self.project(patch);
                let squared_norm: i32 = patch
                    .iter()
                    .zip(self.mean)
                    .map(|(&value, mean)| {
                        nearest_integer(PER_GREY_LEVEL * (f32::from(value) - mean)).pow(2)
                    })
                    .sum();
                let explained: f32 = point.iter().map(|value| value * value).sum();
                let rest = squared_norm as f32 - explained;
                point[REST_AXIS] = (REST_WEIGHT * rest.max(0.0)).sqrt();
                point.map(|value| nearest_integer(value) as i16)
            },
        )
    }
}
