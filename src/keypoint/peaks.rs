//! Finding corners and blobs in one level of the pyramid, and choosing some from all over it.
//!
//! They are the peaks of the absolute determinant of the Hessian, which is large where the picture
//! curves both ways, and zero along a plain edge.
//!
//! 1. The level is cut into square bins, and each keeps its sixteen strongest peaks.
//! 2. A peak's priority is its strength, lowered steeply by its rank in its bin, so that a busy area
//!    does not take all keypoints. The peaks of highest priority are chosen.
//! 3. A parabola through each one and its neighbours gives its position between pixels.

use fearless_simd::{Level, dispatch, f32x16, prelude::*, u32x16};
use rayon::prelude::*;

use super::plane::{GREY_LEVEL, Plane};

/// A weaker determinant than this, in squared grey levels, is only rounding.
const FAINTEST: f32 = 0.002;
/// This share of the squared trace is taken off, as Harris does, or the jags of a bold edge would
/// outdo real corners.
const EDGE_WEIGHT: f32 = 0.04;
/// Peaks keep this many pixels from the edges, where blurring has repeated the last ones.
const MARGIN: usize = 3;
/// The level is cut into square bins that yield this many peaks on average.
const MEAN_PER_BIN: usize = 6;
/// One thread's task has about this many pixels.
const TASK_PIXELS: usize = 1 << 19;
/// The columns whose peaks are found together.
const RUN: usize = 64;

/// A peak in one word, so that words are in the order of strength: the leading 16 bits of that, then
/// a byte each for its row and column in its bin. Zero is no peak.
type Key = u32;
const STRENGTH_BITS: Key = 0xffff_0000;
/// The least and most pixels along a bin's side. A key has a byte for each coordinate.
const NARROWEST_BIN: usize = 4;
const WIDEST_BIN: usize = 256;
/// A peak's priority is its strength over this power of its rank in its bin, counted from 1.
const RANK_EXPONENT: i32 = 4;

/// A peak that may be chosen.
#[derive(Clone, Copy)]
struct Ranked {
    /// The inverted bits of its priority, so that the best sorts first.
    order: u32,
    /// How many stronger peaks its bin has.
    rank: u8,
    bin: u32,
}

/// The sixteen strongest peaks of each bin, in order.
struct Bins {
    keys: Vec<[Key; 16]>,
    side: usize,
    columns: usize,
}

/// The columns and rows of up to `count` peaks, between pixels. Any first few of them are spread over
/// the plane too.
pub(super) fn strongest(plane: &Plane, count: usize) -> Vec<[f32; 2]> {
    let width = plane.width();
    let height = plane.height();
    if width.min(height) <= 2 * MARGIN {
        return Vec::new();
    }
    let side =
        (width * height * MEAN_PER_BIN / count.max(1)).isqrt().clamp(NARROWEST_BIN, WIDEST_BIN);
    let mut peaks = Vec::with_capacity(count);
    let chosen = Bins::of(plane, side).choose(count);
    dispatch!(Level::new(), simd => {
        for [x, y] in chosen {
            let above = determinants(simd, plane, x - 1, y - 1);
            let row = determinants(simd, plane, x - 1, y);
            let below = determinants(simd, plane, x - 1, y + 1);
            let across = vertex(row[0], row[1], row[2]);
            let down = vertex(above[1], row[1], below[1]);
            peaks.push([x as f32 + across, y as f32 + down]);
        }
    });
    peaks
}

impl Bins {
    fn of(plane: &Plane, side: usize) -> Self {
        let columns = plane.width().div_ceil(side);
        let mut keys = vec![[0; 16]; columns * plane.height().div_ceil(side)];
        let rows_in_task = TASK_PIXELS.div_ceil(plane.width() * side);
        keys.par_chunks_mut(rows_in_task * columns).enumerate().for_each(|(task, keys)| {
            let top = task * rows_in_task * side;
            dispatch!(Level::new(), simd => Self::fill(simd, plane, side, top, keys));
        });
        Self { keys, side, columns }
    }

    /// Finds the peaks of some whole rows of bins, which begin at row `top` of the plane.
    #[inline(always)]
    fn fill<S: Simd>(simd: S, plane: &Plane, side: usize, top: usize, keys: &mut [[Key; 16]]) {
        let width = plane.width();
        let columns = width.div_ceil(side);
        let first = top.max(MARGIN);
        let end = (top + keys.len() / columns * side).min(plane.height() - MARGIN);
        let bin_and_offset: Vec<[u32; 2]> =
            (0..width).map(|x| [(x / side) as u32, (x % side) as u32]).collect();
        // The determinants of the last three rows.
        let mut rows: [Vec<f32>; 3] = std::array::from_fn(|_| vec![0.0; width + 2 * RUN]);
        for newest in first - 1..=end {
            rows.rotate_left(1);
            for x in (1..width - 1).step_by(16) {
                determinants(simd, plane, x, newest).store_slice(&mut rows[2][x..x + 16]);
            }
            let y = newest - 1;
            if y < first {
                continue;
            }
            let bins = &mut keys[(y - top) / side * columns..];
            let offset_y = (y % side) as u32;
            for start in (MARGIN..width - MARGIN).step_by(RUN) {
                let inside = u64::MAX >> RUN.saturating_sub(width - MARGIN - start);
                let mut found = maxima(simd, &rows, start) & inside;
                while found != 0 {
                    let x = start + found.trailing_zeros() as usize;
                    found &= found - 1;
                    let [bin, offset_x] = bin_and_offset[x];
                    // A peak is positive, so its sign bit is shifted out.
                    let strength = (rows[1][x].to_bits() << 1) & STRENGTH_BITS;
                    insert(simd, &mut bins[bin as usize], strength | offset_y << 8 | offset_x);
                }
            }
        }
    }

    /// The pixels of the `count` best peaks, where each counts for much less the more stronger ones its
    /// bin has. They are in order of that rank, so that the bins take turns.
    fn choose(&self, count: usize) -> Vec<[usize; 2]> {
        let mut ranked: Vec<Ranked> = Vec::with_capacity(16 * self.keys.len());
        for (keys, bin) in self.keys.iter().zip(0..) {
            for (key, rank) in keys.iter().take_while(|&&key| key != 0).zip(0u8..) {
                let priority = f32::from_bits(key >> 1) / f32::from(rank + 1).powi(RANK_EXPONENT);
                ranked.push(Ranked { order: !priority.to_bits(), rank, bin });
            }
        }
        if count < ranked.len() {
            ranked.select_nth_unstable_by_key(count, |peak| peak.order);
            ranked.truncate(count);
        }
        ranked.sort_unstable_by_key(|peak| u64::from(peak.rank) << 32 | u64::from(peak.order));
        let pixel = |Ranked { rank, bin, .. }: Ranked| {
            let bin = bin as usize;
            let [x, y, ..] = self.keys[bin][usize::from(rank)].to_le_bytes().map(usize::from);
            [bin % self.columns * self.side + x, bin / self.columns * self.side + y]
        };
        ranked.into_iter().map(pixel).collect()
    }
}

/// Puts `key` into the descending `keys` without a branch, and drops the last.
#[inline(always)]
fn insert<S: Simd>(simd: S, keys: &mut [Key; 16], key: Key) {
    let known = u32x16::from_slice(simd, keys);
    let moved_down = u32x16::splat(simd, Key::MAX).slide::<15>(known);
    *keys = known.max(moved_down.min(key)).into();
}

/// The absolute determinants of sixteen pixels from column `x` of row `y` on, in the plane's units.
#[inline(always)]
fn determinants<S: Simd>(simd: S, plane: &Plane, x: usize, y: usize) -> f32x16<S> {
    let above = plane.neighbours(simd, x, y - 1);
    let row = plane.neighbours(simd, x, y);
    let below = plane.neighbours(simd, x, y + 1);
    let xx = row[0] + row[2] - row[1] * 2.0;
    let yy = above[1] + below[1] - row[1] * 2.0;
    let xy = ((above[0] + below[2]) - (above[2] + below[0])) * 0.25;
    let trace = xx + yy;
    (xx * yy - xy * xy).abs() - trace * trace * EDGE_WEIGHT
}

/// A bit for each of a [`RUN`] of columns of the middle row that is above its eight neighbours.
#[inline(always)]
fn maxima<S: Simd>(simd: S, rows: &[Vec<f32>; 3], start: usize) -> u64 {
    let window = start - 1..start + RUN + 1;
    let above = &rows[0][window.clone()];
    let row = &rows[1][window.clone()];
    let below = &rows[2][window];
    let mut found = 0;
    for first in [0, 16, 32, 48] {
        let mut highest = f32x16::splat(simd, FAINTEST * GREY_LEVEL * GREY_LEVEL);
        for x in first..first + 3 {
            highest = highest.max(f32x16::from_slice(simd, &above[x..x + 16]));
            highest = highest.max(f32x16::from_slice(simd, &below[x..x + 16]));
            if x != first + 1 {
                highest = highest.max(f32x16::from_slice(simd, &row[x..x + 16]));
            }
        }
        let own = f32x16::from_slice(simd, &row[first + 1..first + 17]);
        found |= own.simd_gt(highest).to_bitmask() << first;
    }
    found
}

/// Where the parabola through three evenly spaced values peaks, from the middle one, the highest.
#[inline(always)]
pub(super) fn vertex(before: f32, middle: f32, after: f32) -> f32 {
    0.5 * (after - before) / (2.0 * middle - before - after).max(f32::MIN_POSITIVE)
}
