//! Which of two copies has the higher true resolution, by their power spectra in the same windows.
//!
//! Pixel counts do not tell: an enlarged copy has more pixels and no more detail. Any resampling weakens
//! the highest frequencies that the smaller image can hold, so the derived image is the weaker one there.

use std::cmp::Ordering;
use std::f32::consts::PI;
use std::ops::Range;

use super::pixels::measure_blockiness;
use crate::keypoint::Plane;
use crate::region::change::resample_plane;
use crate::region::geometry::{Linear, Point, Polygon, Pose};
use crate::region::view::View;
use crate::support::matrix::Matrix;

/// A window's side in the pixels of the smaller image, and the most windows along each axis.
const WINDOW_SIDE: f32 = 32.0;
const AXIS_WINDOW_COUNT: u32 = 7;
/// Bands of frequency, where 1 is the Nyquist frequency of the smaller image.
const BANDS: [Range<f32>; 4] = [0.05..0.2, 0.3..0.6, 0.7..1.0, 1.1..f32::INFINITY];
/// Images within this ratio of size count as equally large.
const MIN_SIZE_RATIO: f32 = 1.1;
/// Of equally large images, one is blurred if the other has this many times its power in the middle band.
const MIN_BLUR_RATIO: f32 = 2.0;
/// One is more compressed if it is this many times as blocky.
const MIN_BLOCKINESS_RATIO: f32 = 1.08;
/// One is noisy if its smoothest windows have this many times the other's power in the middle and top bands,
/// and at least that of noise of two grey levels.
const MIN_NOISE_RATIO: f32 = 2.5;
const MIN_NOISE_POWER: f32 = 2.5;
/// A larger image is enlarged if it has at most this fraction of the smaller one's power in the top band,
/// and beyond that band at most this fraction of the middle band's.
const MAX_ENLARGED_RATIO: f32 = 0.9;
const MAX_EXCESS_FRACTION: f32 = 0.15;

/// A window's power in each of [`BANDS`], in squared grey levels.
type Powers = [f32; 4];

/// How the true resolution of the first of `views` compares with the second's. `pose` takes the first to
/// the second, in which they share `area`. Mild compression loses less than colour, so it counts only if they
/// have the same colour.
pub(super) fn compare_detail(
    views: [&View; 2],
    pose: Pose,
    area: &Polygon,
    has_same_color: bool,
) -> Ordering {
    let inverse = pose.inverse();
    let scale = inverse.scale_at(area.middle()).recip();
    let sides = [WINDOW_SIDE * scale.recip().max(1.0), WINDOW_SIDE * scale.max(1.0)];
    let middles = area.shrink(0.75 * sides[1]).spread_points(AXIS_WINDOW_COUNT);
    let by_pixel_count = scale.total_cmp(&1.0).reverse();
    let is_equally_large = scale.max(scale.recip()) < MIN_SIZE_RATIO;
    if middles.is_empty() {
        return if is_equally_large { Ordering::Equal } else { by_pixel_count };
    }
    let windows = [(0, inverse), (1, Pose::IDENTITY)].map(|(side, to_view)| {
        let middles = middles.iter().map(|&middle| to_view.apply(middle));
        measure_windows(views[side], middles, sides[side])
    });
    let contrasts = windows
        .each_ref()
        .map(|windows| windows.iter().map(|powers| powers[0]).sum::<f32>() + 1e-3);
    // Dividing by the lowest band removes a difference of contrast.
    let totals = windows.each_ref().map(|windows| {
        let sum_band = |band: usize| windows.iter().map(|powers| powers[band]).sum::<f32>() + 1e-3;
        [0, 1, 2, 3].map(|band| sum_band(band) / sum_band(0))
    });
    let order = |is_better: &dyn Fn(usize, usize) -> bool| is_better(0, 1).cmp(&is_better(1, 0));
    if is_equally_large {
        let noise_powers = windows.map(|windows| {
            let mut powers: Vec<f32> = windows.iter().map(|powers| powers[1] + powers[2]).collect();
            *powers.select_nth_unstable_by(windows.len() / 4, f32::total_cmp).1
        });
        let by_noise = order(&|own, other| {
            let own_power = noise_powers[own] * (contrasts[other] / contrasts[own]).max(1.0);
            noise_powers[other] > MIN_NOISE_POWER.max(MIN_NOISE_RATIO * own_power)
        });
        let blockiness = views.map(|view| measure_blockiness(&view.grey));
        let by_blockiness = order(&|own, other| {
            has_same_color && blockiness[other] > MIN_BLOCKINESS_RATIO * blockiness[own]
        });
        // White noise has this much of its top band's power in the middle band.
        let noise_fraction = 0.53;
        let get_signal =
            |side: usize| (totals[side][1] - noise_fraction * totals[side][2]).max(0.0);
        return order(&|own, other| get_signal(own) > MIN_BLUR_RATIO * get_signal(other))
            .then(by_blockiness)
            .then(by_noise);
    }
    let [larger, smaller] = if scale < 1.0 { totals } else { [totals[1], totals[0]] };
    let is_enlarged =
        larger[2] < MAX_ENLARGED_RATIO * smaller[2] && larger[3] < MAX_EXCESS_FRACTION * smaller[1];
    if is_enlarged { by_pixel_count.reverse() } else { by_pixel_count }
}

/// The powers of the windows of `side` pixels at `middles`, by a tapered cosine transform of whole pixels.
fn measure_windows(view: &View, middles: impl Iterator<Item = Point>, side: f32) -> Vec<Powers> {
    // A very large window is reduced, which leaves it over twice the frequencies of the smaller image.
    let octave = (side / (2.0 * WINDOW_SIDE)).log2().max(0.0) as u32;
    let step = (1u32 << octave) as f32;
    let length = (side / step).round() as usize;
    let get_basis = |index: usize| {
        let position = PI * ((index % length) as f32 + 0.5) / length as f32;
        position.sin().powi(2) * (position * (index / length) as f32).cos() * 2.3 / length as f32
    };
    let basis: Vec<f32> = (0..length * length).map(get_basis).collect();
    let basis = Matrix::new(&basis, length);
    let measure_window = |middle: Point| {
        let corner = middle.add_scalar(-side / 2.0).map(f32::round);
        let window = Polygon::around([corner, corner.add_scalar(length as f32 * step)], 0.0);
        let plane = Plane::new(&view.grey, window.bounds(0.0, view.get_frame()), octave);
        let to_plane = Pose::affine(Linear::identity() * step, Point::zeros(), corner);
        let pitch = length.next_multiple_of(32);
        let rows = resample_plane(&plane, &to_plane, pitch, length);
        let mut values: Vec<f32> =
            rows.chunks(pitch).flat_map(|row| &row[..length]).copied().collect();
        let mean = values.iter().sum::<f32>() / values.len() as f32;
        values.iter_mut().for_each(|value| *value -= mean);
        let spectrum =
            Matrix::new(&basis.times(Matrix::new(&values, length)), length).times(basis.t());
        let mut powers = [0.0; 4];
        for (index, coefficient) in spectrum.into_iter().enumerate() {
            let frequency =
                ((index % length).pow(2) as f32 + (index / length).pow(2) as f32).sqrt();
            if let Some(band) =
                BANDS.iter().position(|band| band.contains(&(frequency / WINDOW_SIDE)))
            {
                powers[band] += coefficient * coefficient;
            }
        }
        powers
    };
    middles.map(measure_window).collect()
}
