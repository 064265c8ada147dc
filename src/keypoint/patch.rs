//! Sampling a keypoint's surroundings on a log-polar grid.
//!
//! Each row of a patch is a ring, and each column a spoke. The spokes lie evenly on both sides of
//! the keypoint's angle, so reversing every row gives the patch of the mirrored picture.

use std::f32::consts::TAU;
use std::sync::LazyLock;

use fearless_simd::{f32x16, i32x16, prelude::*};

use super::plane::Plane;
use crate::photo::PatchShape;

const SIDE: usize = 16;
pub(crate) const SHAPE: PatchShape = PatchShape { side: SIDE, channels: 1 };

/// The radii of the first and the last ring, in pixels at scale 1.
const INNER_RADIUS: f32 = 1.4;
pub(super) const OUTER_RADIUS: f32 = 13.0;
/// A patch's bytes have this mean and deviation, whatever the picture's brightness and contrast.
const MEAN: f32 = 128.0;
const DEVIATION: f32 = 40.0;
/// Added to the deviation of the grey levels, so that the noise of a flat patch is not magnified.
const NOISE: f32 = 0.25;

/// The bytes of a patch, a ring at a time.
pub(crate) type Patch = [u8; SIDE * SIDE];

struct Grid {
    radii: [f32; SIDE],
    cosines: [f32; SIDE],
    sines: [f32; SIDE],
}

static GRID: LazyLock<Grid> = LazyLock::new(|| {
    let growth = (OUTER_RADIUS / INNER_RADIUS).powf(1.0 / (SIDE - 1) as f32);
    let spoke = |i: usize| (i as f32 - (SIDE - 1) as f32 / 2.0) * TAU / SIDE as f32;
    Grid {
        radii: std::array::from_fn(|ring| INNER_RADIUS * growth.powi(ring as i32)),
        cosines: std::array::from_fn(|i| spoke(i).cos()),
        sines: std::array::from_fn(|i| spoke(i).sin()),
    }
});

/// The patch around the picture's point `at`, whose rings are `scale` times the usual size.
#[inline(always)]
pub(super) fn sample<S: Simd>(
    simd: S,
    plane: &Plane,
    at: [f32; 2],
    scale: f32,
    angle: f32,
) -> Patch {
    let grid = &*GRID;
    let cosines = f32x16::from_slice(simd, &grid.cosines) * scale;
    let sines = f32x16::from_slice(simd, &grid.sines) * scale;
    let (sin, cos) = angle.sin_cos();
    let across = cosines * cos - sines * sin;
    let down = cosines * sin + sines * cos;

    let zero = f32x16::splat(simd, 0.0);
    let mut rings: [_; SIDE] = plane.sample(
        simd,
        #[inline(always)]
        |ring| [across * grid.radii[ring] + at[0], down * grid.radii[ring] + at[1]],
    );
    let mut total = zero;
    for ring in rings {
        total += ring;
    }
    let count = (SIDE * SIDE) as f32;
    let mean = total.reduce_sum() / count;
    let mut squares = zero;
    for ring in &mut rings {
        *ring -= mean;
        squares += *ring * *ring;
    }
    let gain = DEVIATION / ((squares.reduce_sum() / count).sqrt() + NOISE);

    let mut patch = [0; SIDE * SIDE];
    for (row, ring) in patch.as_chunks_mut::<SIDE>().0.iter_mut().zip(rings) {
        let levels: i32x16<S> = (ring * gain + (MEAN + 0.5)).max(0.0).min(255.0).to_int();
        for (byte, level) in row.iter_mut().zip(levels.to_array()) {
            *byte = level as u8;
        }
    }
    patch
}

/// The values of a patch, or the weights on them, as a mirror shows them.
pub(crate) fn mirrored_patch<T: Copy>(values: &[T]) -> impl Iterator<Item = T> {
    values.chunks(SIDE).flat_map(|ring| ring.iter().rev().copied())
}
