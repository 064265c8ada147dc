//! Writing, forms and line drawings: thin marks on a plain ground.
//!
//! Two different pages can share nearly all their ink, in a letterhead and ruling, which no two
//! different photos do. So such pictures are the same only if hardly anything sets them apart.

use image::GrayImage;

use super::block::{Block, Stats};
use super::judge::{Verdict, find_median};
use crate::region::geometry::Point;
use crate::region::thresholds::{GRAPHIC_SHARE, OWN_MARKS};

/// The pixels along each side of a block that are looked at.
const PROBES: usize = 10;
/// The most blocks that are.
const MAX_PROBED: usize = 64;
/// A block has a plain ground if half its pixels span at most one part in this many of its range.
const GROUND_PARTS: u8 = 12;
/// Twice that is allowed up to this many grey levels, which the noise of a scan spans.
const GROUND_NOISE: u8 = 6;
/// A pixel is nearly the darkest or lightest within one part in this many of that range.
const EXTREME_PARTS: u8 = 8;
/// A block with a mark has this much texture, in squared grey levels a step.
const MARK_TEXTURE: f32 = 4.0;
/// Blocks that correlate better than this show the typical misfit and contrast.
const ALIKE: f32 = 0.8;
/// A mark differs if this share of its variance does.
const MIN_MISFIT: f32 = 0.06;
/// It must also differ this many times as much as the typical block, which has the noise of a scan.
const ABOVE_TYPICAL: f32 = 6.0;
/// A straight edge is no mark. It is the page's own, or that of the filling around a turned one.
const MARK_ROUNDNESS: f32 = 0.08;

/// Whether nearly all of the blocks at `middles` are marks on a plain ground.
pub(super) fn is_graphic(grey: &GrayImage, middles: &[Point], side: f32) -> bool {
    let probed = middles.iter().step_by(middles.len().div_ceil(MAX_PROBED).max(1));
    let marks = probed.clone().filter(|&&middle| is_mark(grey, middle, side)).count();
    marks as f32 >= GRAPHIC_SHARE * probed.count() as f32
}

/// Whether half of a square has one tone, or else two thirds of it are close to two.
fn is_mark(grey: &GrayImage, middle: Point, side: f32) -> bool {
    let at = |axis: usize, probe: usize, length: u32| {
        let share = (probe as f32 + 0.5) / PROBES as f32 - 0.5;
        ((middle[axis] + share * side) as u32).min(length - 1)
    };
    let mut values: [u8; PROBES * PROBES] = std::array::from_fn(|probe| {
        grey[(at(0, probe % PROBES, grey.width()), at(1, probe / PROBES, grey.height()))][0]
    });
    values.sort_unstable();
    let darkest = values[0];
    let lightest = values[values.len() - 1];
    let range = lightest - darkest;

    let tolerance = (range / GROUND_PARTS).max(GROUND_NOISE.min(2 * (range / GROUND_PARTS)));
    let has_ground =
        values.windows(values.len() / 2).any(|half| half[half.len() - 1] - half[0] <= tolerance);
    let is_extreme = |value: u8| (value - darkest).min(lightest - value) <= range / EXTREME_PARTS;
    let extremes = values.iter().filter(|&&value| is_extreme(value)).count();
    has_ground || 3 * extremes >= 2 * values.len()
}

/// Whether each of the two pictures has marks that the other lacks. A page that was only stamped or
/// written on still holds all of the other.
pub(super) fn both_have_own_marks(blocks: &[Block], verdicts: &[Verdict]) -> bool {
    let has_mark = |stats: &Stats| stats.texture > MARK_TEXTURE;
    let judged = blocks.iter().zip(verdicts).filter(|(_, verdict)| **verdict != Verdict::Blank);
    let marked: Vec<&Block> = judged
        .map(|(block, _)| block)
        .filter(|block| has_mark(&block.source) || has_mark(&block.picture))
        .collect();
    let alike = || marked.iter().filter(|block| block.correlation > ALIKE);
    let typical = find_median(alike().map(|block| block.misfit())).unwrap_or(0.0);
    let variance_ratio =
        find_median(alike().map(|block| block.picture.variance / block.source.variance))
            .unwrap_or(1.0);
    let least_misfit = MIN_MISFIT.max(ABOVE_TYPICAL * typical);

    // A mark that differs belongs to the picture in which it is bolder.
    let mut only_in_source = 0;
    let mut only_in_picture = 0;
    for block in marked.iter().filter(|block| block.misfit() > least_misfit) {
        if block.picture.variance > block.source.variance * variance_ratio {
            only_in_picture += usize::from(block.picture.roundness > MARK_ROUNDNESS);
        } else {
            only_in_source += usize::from(block.source.roundness > MARK_ROUNDNESS);
        }
    }
    only_in_source.min(only_in_picture) as f32 > (OWN_MARKS * marked.len() as f32).max(1.0)
}
