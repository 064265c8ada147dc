//! A keypoint's angle: the peak of a smoothed histogram of the directions of nearby gradients.
//!
//! The histogram is summed as its first few Fourier coefficients. A gradient's share of coefficient
//! `k` is its direction, as a complex number, to the power `k`, so no lane needs an arctangent or a
//! bin of its own.

use std::f32::consts::TAU;
use std::sync::LazyLock;

use fearless_simd::{f32x16, prelude::*};

use super::peaks::vertex;
use super::plane::Plane;
use crate::support::matrix::add_scaled;

/// Gradients count for less with distance, and for nothing from this many pixels on, at scale 1.
const RADIUS: f32 = 6.0;
/// The deviation of the Gaussian that smooths the histogram, in radians.
const SMOOTHING: f32 = 0.35;
/// Smoothing leaves little of the coefficients past these.
const HARMONICS: usize = 5;
/// The directions at which the histogram is read.
const DIRECTIONS: usize = 32;

/// For each harmonic, its smoothed cosine and sine at each direction.
static WAVES: LazyLock<[[[f32; DIRECTIONS]; 2]; HARMONICS]> = LazyLock::new(|| {
    std::array::from_fn(|harmonic| {
        let frequency = (harmonic + 1) as f32;
        let damping = (-0.5 * (frequency * SMOOTHING).powi(2)).exp();
        let phase = |direction: usize| frequency * TAU * direction as f32 / DIRECTIONS as f32;
        let cosines = std::array::from_fn(|i| damping * phase(i).cos());
        let sines = std::array::from_fn(|i| damping * phase(i).sin());
        [cosines, sines]
    })
});

/// The angle of the keypoint of `scale`, 1 or √2, at a column and row of `plane`.
#[inline(always)]
pub(super) fn angle<S: Simd>(simd: S, plane: &Plane, at: [f32; 2], scale: f32) -> f32 {
    let mut histogram = [0.0; DIRECTIONS];
    for (coefficient, waves) in coefficients(simd, plane, at, scale).iter().zip(&*WAVES) {
        add_scaled(&mut histogram, &waves[0], coefficient[0].reduce_sum());
        add_scaled(&mut histogram, &waves[1], coefficient[1].reduce_sum());
    }
    let mut top = 0;
    let mut highest = histogram[0];
    for (direction, &height) in histogram.iter().enumerate() {
        if height > highest {
            top = direction;
            highest = height;
        }
    }
    let before = histogram[(top + DIRECTIONS - 1) % DIRECTIONS];
    let after = histogram[(top + 1) % DIRECTIONS];
    (top as f32 + vertex(before, highest, after)) * (TAU / DIRECTIONS as f32)
}

/// The real and imaginary part of each coefficient, still spread over sixteen columns.
#[inline(always)]
fn coefficients<S: Simd>(
    simd: S,
    plane: &Plane,
    [x, y]: [f32; 2],
    scale: f32,
) -> [[f32x16<S>; 2]; HARMONICS] {
    let radius = RADIUS * scale;
    // The sixteen lanes are the columns around the keypoint.
    let left = (x as usize).saturating_sub(7).max(1);
    let columns = f32x16::from_fn(simd, |lane| lane as f32) + left as f32;
    let across = (columns - x) * radius.recip();
    let zero = f32x16::splat(simd, 0.0);
    let inside = columns.simd_lt((plane.width() - 1) as f32);
    let nearness = inside.select(-(across * across) + 1.0, zero);

    let top = (y - radius + 1.5).max(1.0) as usize;
    let bottom = ((y + radius - 0.5) as usize).min(plane.height() - 2);
    let mut sums = [[zero; 2]; HARMONICS];
    // An octave's second level is smooth enough for every other row to do.
    let row_step = if scale > 1.0 { 2 } else { 1 };
    for row in (top..bottom + 1).step_by(row_step) {
        let [before, _, after] = plane.neighbours(simd, left, row);
        let dx = after - before;
        let [_, below, _] = plane.neighbours(simd, left, row + 1);
        let [_, above, _] = plane.neighbours(simd, left, row - 1);
        let dy = below - above;
        let inverse_length = (dx * dx + dy * dy + 1.0).sqrt().recip();
        let cos = dx * inverse_length;
        let sin = dy * inverse_length;

        let down = (row as f32 - y) / radius;
        let window = (nearness - down * down).max(0.0);
        let mut real = dx * window * window;
        let mut imaginary = dy * window * window;
        for sum in &mut sums {
            sum[0] += real;
            sum[1] += imaginary;
            // Multiplying by the direction gives the next power.
            let next_real = real * cos - imaginary * sin;
            imaginary = real * sin + imaginary * cos;
            real = next_real;
        }
    }
    sums
}
