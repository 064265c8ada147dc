//! The subjects in the images of a fixed camera.
//!
//! The median of its aligned images is the backdrop. What an image has beyond the usual variation around
//! that is its foreground.

use rayon::prelude::*;
use twox_hash::XxHash3_64;

use crate::region::verify::find_median;
use crate::{Code, Result};

/// The samples along each side of an aligned image.
pub(super) const SIDE: usize = 96;
/// The median is of at most this many images.
const MAX_MEDIAN_SIZE: usize = 64;
/// A sample is foreground by how far its deviation exceeds this many grey levels, plus this multiple of
/// the median deviation there.
const MIN_DEVIATION: f32 = 12.0;
const DEVIATION_FACTOR: f32 = 4.0;
/// A subject has at least this sum of squared excesses.
const MIN_SUBJECT_ENERGY: f32 = 400.0;
/// Two foregrounds agree from this cosine on, which they have if half of each is in the other.
const MIN_AGREEMENT: f32 = 0.5;

/// An image's samples that are foreground, in order, each with its signed excess.
pub(super) struct Foreground(Vec<(u16, f32)>);

impl Foreground {
    /// The foreground of each of `members`. `load_aligned` gives a member's samples.
    pub fn extract_all<M: Sync>(
        members: &[M],
        load_aligned: impl Fn(&M) -> Result<Vec<f32>> + Sync,
    ) -> Result<Vec<Self>> {
        let sampled = members.par_iter().step_by(members.len().div_ceil(MAX_MEDIAN_SIZE));
        let mut images: Vec<Vec<f32>> = sampled.map(&load_aligned).collect::<Result<_>>()?;
        let backdrop = compute_medians(&images);
        for image in &mut images {
            subtract_backdrop(image, &backdrop);
            image.iter_mut().for_each(|deviation| *deviation = deviation.abs());
        }
        let usual_deviations = compute_medians(&images);
        let extract_foreground = |member| {
            let mut image = load_aligned(member)?;
            subtract_backdrop(&mut image, &backdrop);
            let excesses = (0..).zip(image).zip(&usual_deviations).filter_map(
                |((index, deviation), usual)| {
                    let excess = deviation.abs() - MIN_DEVIATION - DEVIATION_FACTOR * usual;
                    (excess > 0.0).then_some((index, excess.copysign(deviation)))
                },
            );
            Ok(Self(excesses.collect()))
        };
        members.par_iter().map(extract_foreground).collect()
    }

    fn compute_dot(&self, other: &Self) -> f32 {
        let find_value = |index| {
            other.0.binary_search_by_key(&index, |sample| sample.0).map_or(0.0, |at| other.0[at].1)
        };
        self.0.iter().map(|&(index, value)| value * find_value(index)).sum()
    }

    fn has_subject(&self) -> bool {
        self.compute_dot(self) >= MIN_SUBJECT_ENERGY
    }

    /// Whether the two show mostly the same subjects, or neither shows any.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let norms = (self.compute_dot(self) * other.compute_dot(other)).sqrt();
        !(self.has_subject() || other.has_subject())
            || self.compute_dot(other) > MIN_AGREEMENT * norms
    }

    /// The signs of fixed random projections, whose Hamming distances follow the angles between foregrounds.
    /// All that have no subject get one code.
    pub fn compute_code(&self) -> Code {
        let mut sums = [0.0; Code::BITS];
        for &(index, value) in if self.has_subject() { &self.0[..] } else { &[] } {
            let signs =
                [0, 1].map(|seed| XxHash3_64::oneshot_with_seed(seed, &index.to_le_bytes()));
            for (bit, sum) in sums.iter_mut().enumerate() {
                *sum += if signs[bit / 64] >> (bit % 64) & 1 == 1 { value } else { -value };
            }
        }
        Code::from_bits((0..).zip(sums).map(|(bit, sum)| u128::from(sum > 0.0) << bit).sum())
    }
}

/// The median of `images` at each sample.
fn compute_medians(images: &[Vec<f32>]) -> Vec<f32> {
    let get_median = |index: usize| find_median(images.iter().map(|image| image[index]));
    (0..SIDE * SIDE).filter_map(get_median).collect()
}

/// Replaces `image` by its deviation from `backdrop`, once their exposures are matched.
fn subtract_backdrop(image: &mut [f32], backdrop: &[f32]) {
    let ratios =
        backdrop.iter().zip(&*image).map(|(expected, actual)| (expected + 1.0) / (actual + 1.0));
    let gain = find_median(ratios).unwrap_or(1.0);
    image.iter_mut().zip(backdrop).for_each(|(value, expected)| *value = *value * gain - expected);
}
