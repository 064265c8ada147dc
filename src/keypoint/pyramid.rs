//! Walking down the pyramid of a picture, and taking keypoints from each level.
//!
//! An octave has two levels of one resolution, blurred by √2 and by 2 of its pixels. Only the level
//! in hand is in memory. Levels are not compared with each other: a corner gives a keypoint on each
//! level where it stands out, so one of them is near the scale of any copy.
//!
//! ```text
//! level   resolution   variance of the blur, in the plane's pixels
//!   0        1           2
//!   1        1           4   blurred by 2 more
//!   2        1/2         2   halved, which leaves 1, and blurred by 1 more
//!   3        1/2         4
//! ```

use std::f32::consts::SQRT_2;

use fearless_simd::{Level, Simd, dispatch};
use image::GrayImage;
use rayon::prelude::*;

use super::{Keypoint, Patch, Plane, orientation, patch, peaks};
use crate::photo::Rect;

/// An index keeps one keypoint for this many pixels, which adds under 15% to its size.
const PIXELS_PER_KEYPOINT: u64 = 240;
/// An indexed photo of fewer pixels than this is enlarged first, to have enough keypoints.
const SMALL_PHOTO: u64 = 100 * 100;
/// A picture of more pixels than this is shrunk first, which bounds the memory of its pyramid.
const MAX_PIXELS: u64 = 32_000_000;
/// Each level gets this share of the keypoints of the one below, though it has half the area. The
/// coarse levels are those that outlast shrinking and blur.
const LEVEL_SHARE: f32 = 0.68;
/// The pyramid ends at a level whose short side would be under this many of its pixels.
const MIN_SIDE: f32 = 14.0;
/// The keypoints in one thread's task.
const TASK: usize = 1024;
/// Patches are converted about this many at a time, so that few are in memory.
const BATCH: usize = 16 * TASK;

/// How many keypoints to take from a picture.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Density {
    /// About how many, over all levels. A plain picture gives fewer.
    pub count: usize,
    /// Whether to begin an octave below the picture's own pixels.
    pub enlarged: bool,
}

impl Density {
    /// What an index keeps of a photo of `size`.
    pub fn stored((width, height): (u32, u32)) -> Self {
        let pixels = (u64::from(width) * u64::from(height)).min(MAX_PIXELS);
        // A small photo has more for its size: 16 at a side of 32 pixels, and from 64 on its side.
        let for_small_photo = pixels.isqrt().min(pixels / 64);
        let count = (pixels / PIXELS_PER_KEYPOINT).max(for_small_photo);
        Self { count: count as usize, enlarged: pixels < SMALL_PHOTO }
    }
}

/// The keypoints of `grey`, each with what `convert` makes of its patch. Any first few are a fair
/// choice of positions and sizes.
pub(crate) fn detect<T: Copy>(
    grey: &GrayImage,
    density: Density,
    mut convert: impl FnMut(&[Patch]) -> Vec<T>,
) -> Vec<(Keypoint, T)> {
    let (mut plane, first_level) = first_octave(grey, density.enlarged);
    let short_side = plane.width().min(plane.height()) as f32;
    let levels = (2.0 * (short_side / MIN_SIDE).log2()).max(0.0) as i32 + 1;
    let shares: f32 = (0..levels).map(|depth| LEVEL_SHARE.powi(depth)).sum();

    let mut keypoints: Vec<Keypoint> = Vec::new();
    // How far down its level's list each keypoint is, as a share, and its number. Sorting by that
    // interleaves the levels.
    let mut order: Vec<(f32, usize)> = Vec::new();
    let mut waiting: Vec<Patch> = Vec::with_capacity(density.count.min(BATCH) + levels as usize);
    let mut converted: Vec<T> = Vec::new();
    for depth in 0..levels {
        if depth % 2 == 1 {
            plane = plane.blurred(2.0);
        } else if depth > 0 {
            plane = plane.halved().blurred(1.0);
        }
        let count = (density.count as f32 * LEVEL_SHARE.powi(depth) / shares).ceil();
        let peaks = peaks::strongest(&plane, count as usize);
        let first = keypoints.len();
        order.extend((0..peaks.len()).map(|rank| ((rank as f32 + 0.5) / count, first + rank)));
        for peaks in peaks.chunks(BATCH) {
            keypoints.extend(describe_all(&plane, peaks, first_level + depth as i8, &mut waiting));
            if waiting.len() >= BATCH {
                converted.extend(convert(&waiting));
                waiting.clear();
            }
        }
    }
    converted.extend(convert(&waiting));
    order.sort_by(|a, b| a.0.total_cmp(&b.0));
    order.into_iter().map(|(_, number)| (keypoints[number], converted[number])).collect()
}

/// The keypoints at `peaks`, found on all threads. Their patches are appended to `patches`.
fn describe_all(
    plane: &Plane,
    peaks: &[[f32; 2]],
    level: i8,
    patches: &mut Vec<Patch>,
) -> Vec<Keypoint> {
    let first = patches.len();
    patches.resize(first + peaks.len(), [0; _]);
    let tasks = patches[first..].par_chunks_mut(TASK).zip(peaks.par_chunks(TASK));
    let keypoints = tasks.flat_map_iter(|(patches, peaks)| {
        let mut keypoints = Vec::with_capacity(peaks.len());
        dispatch!(Level::new(), simd => {
            for (patch, &peak) in patches.iter_mut().zip(peaks) {
                let keypoint = oriented(simd, plane, peak, level);
                *patch = patch::sample(simd, plane, keypoint.at, keypoint.scale(), keypoint.angle);
                keypoints.push(keypoint);
            }
        });
        keypoints
    });
    keypoints.collect()
}

/// The first plane of the pyramid, and its level.
fn first_octave(grey: &GrayImage, enlarged: bool) -> (Plane, i8) {
    let whole = Rect::of_size(grey.dimensions());
    if enlarged {
        // Interpolating has blurred it a little already.
        return (Plane::new(grey, whole, 0).doubled().blurred(1.0), -2);
    }
    let octave = (0..).find(|octave| whole.area() >> (2 * octave) <= MAX_PIXELS).unwrap_or(0);
    (Plane::new(grey, whole, octave).blurred(2.0), 2 * octave as i8)
}

/// The keypoint at a column and row of `plane`.
#[inline(always)]
fn oriented<S: Simd>(simd: S, plane: &Plane, pixel: [f32; 2], level: i8) -> Keypoint {
    let scale_in_plane = if level % 2 == 0 { 1.0 } else { SQRT_2 };
    let angle = orientation::angle(simd, plane, pixel, scale_in_plane);
    Keypoint { at: plane.to_picture(pixel), level, angle }
}
