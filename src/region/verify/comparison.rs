//! Laying a grid of blocks over an area of the picture, and bringing both pictures to one sharpness.

use fearless_simd::{Level, dispatch};

use super::block::{self, Block, LANES, SIDE, Samples};
use crate::keypoint::Plane;
use crate::photo::Rect;
use crate::region::geometry::{Point, Polygon, Pose};
use crate::region::picture::Picture;
use crate::region::source::Source;

/// The variance of the blur that a picture's own pixels have, in its pixels.
const PIXEL_VARIANCE: f32 = 0.25;
/// The variance, in a rebuilt photo's pixels, of the blur that hides the seams between its tiles.
const SEAM_VARIANCE: f32 = 1.8;
/// A block's outer samples may lie this many steps beyond the edge of either picture.
const OVERHANG: f32 = 0.75;
/// The picture is read this many steps beyond the area, and the source twice as far.
const MARGIN: f32 = 4.0;
/// Samples are taken from an octave whose pixels are up to this many times their step.
const OCTAVE_SLACK: f32 = 1.05;

/// For aligning a rough pose, where more blur widens the reach.
pub(super) const ROUGH: Resolution = Resolution { blocks: 64, variance: 1.5, iterations: 4 };
/// For judging distorted pictures.
pub(super) const COARSE: Resolution = Resolution { blocks: 64, variance: 1.0, iterations: 4 };
/// For judging all others.
pub(super) const FINE: Resolution = Resolution { blocks: 400, variance: 0.75, iterations: 2 };
/// For aligning two images that may be copies, before their pixels are subtracted.
pub(super) const EXACT: Resolution = Resolution { blocks: 900, variance: 0.75, iterations: 6 };
/// For telling pages apart.
pub(super) const FINEST: Resolution = Resolution { blocks: 4096, variance: 0.75, iterations: 2 };

/// How finely to compare.
#[derive(Clone, Copy)]
pub(super) struct Resolution {
    /// The most blocks. A small area has fewer, since samples are no closer than either picture's pixels.
    pub blocks: usize,
    /// The variance of the blur that both pictures get, in steps between samples.
    pub variance: f32,
    /// The most iterations of aligning.
    pub iterations: usize,
}

/// What is known of how the picture was made from the source.
#[derive(Clone, Copy, Debug)]
pub(in crate::region) struct Estimate {
    pub pose: Pose,
    /// The variance of the blur that the picture has and the source lacks, in the picture's pixels.
    /// It is negative if the source is the blurred one.
    pub blur: f32,
}

/// Both pictures, made ready to be compared in one area.
pub(super) struct Comparison {
    /// The picture's pixels from one sample to the next.
    pub step: f32,
    middles: Vec<Point>,
    picture_samples: Vec<Samples>,
    source_plane: Plane,
}

impl Comparison {
    /// `None` if no block fits in the part of `area` that the source covers.
    pub fn new(
        source: &Source,
        picture: &Picture,
        area: &Polygon,
        Estimate { pose, blur }: Estimate,
        resolution: Resolution,
    ) -> Option<Self> {
        let inverse = pose.inverse();
        let area = area.clipped(picture.outline.sides()).clipped(inverse.preimage(source.window));
        let scale = inverse.scale_at(area.middle()).recip();
        let per_sample = area.area() / (resolution.blocks * SIDE * SIDE) as f32;
        // Samples are no closer than the pixels of either picture, nor much closer than its blur.
        let step = per_sample.max(blur.abs() / 2.0).sqrt().max(scale).max(1.0);
        let middles = lay_blocks(&area, picture, step);
        let margin = MARGIN * step;
        let in_picture = area.bounds(margin, picture.frame());
        let in_source = area.mapped(&inverse).bounds(2.0 * margin / scale, source.window);
        if middles.is_empty() || in_picture.area() == 0 || in_source.area() == 0 {
            return None;
        }

        let hiding_seams = if source.is_rebuilt { SEAM_VARIANCE * scale * scale } else { 0.0 };
        let variance = (resolution.variance * step * step).max(hiding_seams);
        let picture_plane = soften_plane(step, variance + (-blur).max(0.0), |octave| {
            Plane::new(&picture.grey, in_picture, octave)
        });
        let source_variance = (variance + blur.max(0.0)) / (scale * scale);
        let source_plane =
            soften_plane(step / scale, source_variance, |octave| source.plane(in_source, octave));
        let mut picture_samples = Vec::with_capacity(middles.len().div_ceil(LANES));
        dispatch!(Level::new(), simd => {
            for middles in middles.chunks(LANES) {
                picture_samples
                    .push(block::sample(simd, &picture_plane, &Pose::IDENTITY, middles, step));
            }
        });
        Some(Self { step, middles, picture_samples, source_plane })
    }

    /// A block's side, in the picture's pixels.
    pub fn block_side(&self) -> f32 {
        SIDE as f32 * self.step
    }

    /// The blocks under `pose`, which should be near the one that it was made for.
    pub fn measure(&self, pose: &Pose) -> Vec<Block> {
        let inverse = pose.inverse();
        let mut blocks = Vec::with_capacity(self.middles.len());
        dispatch!(Level::new(), simd => {
            for (middles, picture) in self.middles.chunks(LANES).zip(&self.picture_samples) {
                let source = block::sample(simd, &self.source_plane, &inverse, middles, self.step);
                block::measure(simd, &source, picture, middles, &mut blocks);
            }
        });
        blocks
    }
}

/// The middles of the blocks that fit in `area`. They span its box, and overlap a little to do so.
fn lay_blocks(area: &Polygon, picture: &Picture, step: f32) -> Vec<Point> {
    let side = SIDE as f32 * step;
    let Rect { x: left, y: top, width, height } = area.bounds(0.0, picture.frame());
    let sides = area.sides();
    let fits = |middle: &Point| {
        let reach = |normal: Point| normal.abs().sum() * side / 2.0 - OVERHANG * step;
        sides.iter().all(|edge| edge.excess(*middle) + reach(edge.normal) <= 0.0)
            && picture.shows(*middle, side / 2.0 + step)
    };
    let mut middles = Vec::new();
    for y in middles_along(top, height, step) {
        let row = middles_along(left, width, step).map(|x| Point::new(x, y));
        middles.extend(row.filter(fits));
    }
    middles
}

/// Evenly spaced middles of blocks that span `length` pixels from `start`, along one axis.
fn middles_along(start: u32, length: u32, step: f32) -> impl Iterator<Item = f32> {
    let side = SIDE as f32 * step;
    // The distance from the first middle to the last. The outer samples are half a step inside, on the
    // middles of the outer pixels.
    let room = length as f32 - side - step;
    let gaps = (room / side + 0.25).round().max(0.0);
    let count = if room < -step { 0 } else { (gaps + 1.0) as u32 };
    // A single block is centred.
    let span = if gaps > 0.0 { room } else { 0.0 };
    let first = start as f32 + (length as f32 - span) / 2.0;
    (0..count).map(move |i| first + i as f32 * room / gaps.max(1.0))
}

/// A plane for samples that lie `step` pixels apart, whose blur has `variance` in all. `shrunk` makes
/// the plane of an octave.
pub(in crate::region) fn soften_plane(
    step: f32,
    variance: f32,
    shrunk: impl FnOnce(u32) -> Plane,
) -> Plane {
    let octave = (step * OCTAVE_SLACK).log2().max(0.0) as u32;
    let pixel = (1u64 << octave) as f32;
    shrunk(octave).blurred((variance / (pixel * pixel) - PIXEL_VARIANCE).max(0.0))
}
