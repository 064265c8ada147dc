//! The blocks of one area under an aligned pose, each with its verdict.

use super::align::pixel_to_pixel;
use super::block::Block;
use super::comparison::{Comparison, Estimate};
use super::judge::{self, Verdict};
use crate::region::geometry::{HalfPlane, Point, Polygon};
use crate::region::thresholds::HOPELESS_SCORE;

/// A pose is snapped to whole pixels only in an area of up to this many blocks.
const MAX_SNAPPED_BLOCKS: usize = 150;
/// Its samples must be at most this many pixels apart.
const MAX_SNAPPED_STEP: f32 = 1.2;
/// Snapping must move every corner by fewer pixels than this.
const MAX_DRIFT: f32 = 3.0;
/// Freedom to fit lowers the misfit by up to this factor, even of a pose that is right.
const OVERFIT: f32 = 1.5;
/// Correlations are taken from this, so that a perfect one has a misfit with a finite logarithm.
const ABOVE_PERFECT: f32 = 1.005;
/// Blocks are neighbours if their middles are within this many sides along both axes.
const NEIGHBOUR_REACH: f32 = 1.5;
/// An agreeing block with fewer agreeing neighbours than this may be chance.
const MIN_NEIGHBOURS: usize = 2;

pub(super) struct Alignment {
    pub estimate: Estimate,
    pub blocks: Vec<Block>,
    /// One for each block.
    pub verdicts: Vec<Verdict>,
    /// The picture's pixels from one sample to the next.
    pub step: f32,
    /// A block's side, in the picture's pixels.
    pub block_side: f32,
}

impl Alignment {
    /// `None` if no block agrees.
    pub fn new(comparison: &Comparison, estimate: Estimate, blocks: Vec<Block>) -> Option<Self> {
        let verdicts = judge::verdicts(&blocks)?;
        Some(Self {
            estimate,
            blocks,
            verdicts,
            step: comparison.step,
            block_side: comparison.block_side(),
        })
    }

    /// Snaps to the nearest pose that takes pixels to pixels, if that fits about as well. A few smooth
    /// blocks let a pose drift, and most small crops were not resampled.
    pub fn or_pixel_to_pixel(self, comparison: &Comparison) -> Self {
        let area = Polygon::around(self.blocks.iter().map(|block| block.middle), 0.0);
        let pose = pixel_to_pixel(self.estimate.pose, area.middle());
        let drift = self.estimate.pose.inverse().then(&pose);
        let is_near =
            area.0.iter().all(|&corner| (drift.apply(corner) - corner).amax() < MAX_DRIFT);
        if self.blocks.len() > MAX_SNAPPED_BLOCKS || self.step > MAX_SNAPPED_STEP || !is_near {
            return self;
        }
        let estimate = Estimate { pose, ..self.estimate };
        match Self::new(comparison, estimate, comparison.measure(&pose)) {
            Some(snapped) if snapped.log_misfit() < self.log_misfit() + OVERFIT.ln() => snapped,
            _ => self,
        }
    }

    /// The mean logarithm of how far the blocks' correlations fall short.
    fn log_misfit(&self) -> f32 {
        let total: f32 =
            self.blocks.iter().map(|block| (ABOVE_PERFECT - block.correlation).ln()).sum();
        total / self.blocks.len() as f32
    }

    pub fn judged(&self) -> impl Iterator<Item = (&Block, Verdict)> + Clone {
        self.blocks.iter().zip(self.verdicts.iter().copied())
    }

    /// The middles of the blocks with the `wanted` verdict.
    pub fn middles(&self, wanted: Verdict) -> impl Iterator<Item = Point> {
        self.judged().filter(move |(_, verdict)| *verdict == wanted).map(|(block, _)| block.middle)
    }

    pub fn count(&self, wanted: Verdict) -> usize {
        self.middles(wanted).count()
    }

    pub fn is_hopeful(&self) -> bool {
        judge::score(self.judged()) > HOPELESS_SCORE
    }

    /// Of the blocks that agree or differ, the share that differ.
    pub fn differing_share(&self) -> f32 {
        let agreeing = self.count(Verdict::Agrees) as f32;
        let differing = self.count(Verdict::Differs) as f32;
        differing / (agreeing + differing).max(1.0)
    }

    /// The box around the agreeing blocks that have agreeing neighbours, as chance ones seldom do.
    pub fn agreeing_box(&self) -> Polygon {
        let agreeing: Vec<Point> = self.middles(Verdict::Agrees).collect();
        let reach = NEIGHBOUR_REACH * self.block_side;
        let has_neighbours = |middle: &Point| {
            // The block itself is one of those within reach.
            let mut near = agreeing.iter().filter(|&other| (middle - other).amax() < reach);
            near.nth(MIN_NEIGHBOURS).is_some()
        };
        Polygon::around(agreeing.iter().copied().filter(has_neighbours), self.block_side / 2.0)
    }

    pub fn keep_within(&mut self, outline: &Polygon) {
        let sides = outline.sides();
        let kept = self.judged().filter(|(block, _)| HalfPlane::all_contain(&sides, block.middle));
        (self.blocks, self.verdicts) = kept.map(|(block, verdict)| (*block, verdict)).unzip();
    }
}
