//! The steps that take one candidate to a match, or reject it.

use std::ops::Range;

use super::align::{align, simplest};
use super::alignment::Alignment;
use super::comparison::{COARSE, Comparison, Estimate, FINE, FINEST, ROUGH, Resolution};
use super::judge::{self, Verdict};
use super::outline::{WeightedBlock, best_outline, best_seed};
use super::{Scope, graphic, tone};
use crate::region::found::{Extent, Match};
use crate::region::geometry::{HalfPlane, Point, Polygon, Pose};
use crate::region::picture::Picture;
use crate::region::propose::{Candidate, Precision};
use crate::region::source::Source;
use crate::region::thresholds::{
    AGREEMENT, CLEAR_SUPPORT, MAX_DIFFERING, MAX_DIFFERING_IN_INSET, MAX_SQUEEZE,
};

/// The most times that the two pictures' blur is matched in one area.
const MAX_BLURS: usize = 3;
/// The most times that the aligned area grows.
const MAX_GROWTHS: usize = 8;
/// It grows only if its part in the footprint would grow by this factor.
const MIN_GROWTH: f32 = 1.3;
/// A footprint with fewer differing blocks than this has damage, and not a part of another picture.
const MIN_TRIMMED_BLOCKS: usize = 8;
/// So has one where a smaller share than this differs.
const MIN_TRIMMED_SHARE: f32 = 0.08;
/// The most times that an inset is aligned and outlined.
const MAX_INSET_PASSES: usize = 3;
/// An inset's outline has settled if a pass changes its area by a factor in this range. Otherwise
/// the region may go on, or be poorly resolved.
const SETTLED_AREA: Range<f32> = 0.3..1.8;
/// A simpler pose is taken for the aligned one if they differ by no more than this many steps.
const SAME_POSE: f32 = 0.55;

/// One candidate, and the two pictures that it is about.
pub(super) struct Verifier<'a> {
    pub source: &'a Source,
    pub picture: &'a Picture,
    pub candidate: &'a Candidate,
    pub scope: Scope,
}

impl Verifier<'_> {
    pub fn run(&self) -> Option<Match> {
        let (estimate, agreeing) = self.first_estimate()?;
        if self.scope == Scope::OnePicture {
            return self.inset(estimate, &agreeing);
        }
        let fine = self.align(&self.picture.outline, estimate, FINE)?;
        if fine.differing_share() <= MAX_DIFFERING {
            return self.footprint(fine);
        }
        // A lens or a paint filter moves fine detail about, and leaves the rest where it was.
        if self.candidate.strength >= CLEAR_SUPPORT
            && let Some(coarse) = self.align(&self.picture.outline, fine.estimate, COARSE)
            && coarse.differing_share() <= MAX_DIFFERING / 2.0
        {
            return self.footprint(coarse);
        }
        if self.candidate.precision == Precision::Whole {
            return None;
        }
        self.inset(estimate, &agreeing)
    }

    /// An estimate that is good enough to align a large area from, and the area known to agree.
    fn first_estimate(&self) -> Option<(Estimate, Polygon)> {
        let Candidate { pose, precision, support, .. } = self.candidate;
        let estimate = Estimate { pose: *pose, blur: 0.0 };
        match precision {
            Precision::Rough => self.grow(estimate),
            Precision::Exact => Some((estimate, support.clone())),
            Precision::Whole => {
                let rough = self.align(support, estimate, ROUGH)?;
                let is_promising = rough.is_hopeful() && rough.differing_share() <= MAX_DIFFERING;
                is_promising.then(|| (estimate, support.clone()))
            }
        }
    }

    /// Aligns and judges `area`. It starts again with more blur while one picture is clearly sharper.
    fn align(
        &self,
        area: &Polygon,
        mut estimate: Estimate,
        resolution: Resolution,
    ) -> Option<Alignment> {
        let mut blurs = 0;
        loop {
            let comparison =
                Comparison::new(self.source, self.picture, area, estimate, resolution)?;
            let (pose, blocks) = align(&comparison, estimate.pose, resolution.iterations);
            estimate.pose = pose;
            let is_plausible = pose.inverse().squeeze_at(blocks[0].middle) < MAX_SQUEEZE;
            if !is_plausible {
                return None;
            }
            match judge::with_matched_blur(estimate, &blocks, comparison.step) {
                Some(blurred) if blurs < MAX_BLURS => estimate = blurred,
                _ => {
                    let alignment = Alignment::new(&comparison, estimate, blocks)?;
                    return Some(alignment.or_pixel_to_pixel(&comparison));
                }
            }
            blurs += 1;
        }
    }

    /// The picture's part that shows the source under `pose`.
    fn footprint_of(&self, pose: &Pose) -> Polygon {
        self.picture.outline.clipped(pose.inverse().preimage(self.source.frame))
    }

    /// Aligns from the candidate's support outwards, and returns the box of what agrees.
    fn grow(&self, estimate: Estimate) -> Option<(Estimate, Polygon)> {
        let mut area = self.candidate.support.clone();
        let mut alignment = self.align(&area, estimate, ROUGH)?;
        let mut agreeing = alignment.agreeing_box();
        let is_promising = agreeing.area() > 0.0 && alignment.is_hopeful();
        if !is_promising {
            return None;
        }
        for _ in 0..MAX_GROWTHS {
            let footprint = self.footprint_of(&alignment.estimate.pose);
            let wider = widened(&agreeing);
            if wider.shared(&footprint) < MIN_GROWTH * area.shared(&footprint) {
                break;
            }
            area = wider;
            let Some(next) = self.align(&area, alignment.estimate, ROUGH) else { break };
            let next_agreeing = next.agreeing_box();
            if next_agreeing.area() < agreeing.area() {
                break;
            }
            alignment = next;
            agreeing = next_agreeing;
        }
        Some((alignment.estimate, agreeing))
    }

    /// The match of a footprint that mostly agrees. A sizeable part that differs is trimmed off.
    fn footprint(&self, mut alignment: Alignment) -> Option<Match> {
        let is_graphic = self.is_graphic(&alignment);
        if is_graphic {
            let finest = self.align(&self.picture.outline, alignment.estimate, FINEST)?;
            if graphic::both_have_own_marks(&finest.blocks, &finest.verdicts) {
                return None;
            }
        }
        let pose = self.simplest_pose(&alignment);
        let mut outline = self.footprint_of(&pose);
        if alignment.count(Verdict::Differs) >= MIN_TRIMMED_BLOCKS
            && alignment.differing_share() >= MIN_TRIMMED_SHARE
        {
            outline = self.outline(&alignment, &outline, &outline)?;
            alignment.keep_within(&outline);
        }
        Some(self.finish(&alignment, pose, outline, Extent::Footprint, is_graphic))
    }

    /// The match of a region around the picture's area `agreeing`, amid content that differs.
    fn inset(&self, mut estimate: Estimate, agreeing: &Polygon) -> Option<Match> {
        let mut outline = agreeing.clone();
        let mut passes = 0;
        let mut alignment = loop {
            let area = widened(&outline);
            let alignment = self.align(&area, estimate, FINE)?;
            estimate = alignment.estimate;
            let visible = self.footprint_of(&estimate.pose).clipped(area.sides());
            let area_before = outline.area();
            outline = self.outline(&alignment, &visible, &outline)?;
            passes += 1;
            if passes == MAX_INSET_PASSES || SETTLED_AREA.contains(&(outline.area() / area_before))
            {
                break alignment;
            }
        };
        alignment.keep_within(&outline);
        if alignment.differing_share() > MAX_DIFFERING_IN_INSET {
            return None;
        }
        let pose = self.simplest_pose(&alignment);
        let outline = outline.clipped(pose.inverse().preimage(self.source.frame));
        Some(self.finish(&alignment, pose, outline, Extent::Inset, self.is_graphic(&alignment)))
    }

    /// The best outline within `limits`, grown from a block that agrees in `start`.
    fn outline(&self, alignment: &Alignment, limits: &Polygon, start: &Polygon) -> Option<Polygon> {
        let blocks: Vec<WeightedBlock> = alignment
            .judged()
            .map(|(block, verdict)| WeightedBlock {
                middle: block.middle,
                weight: self.weight(verdict),
            })
            .collect();
        let sides = start.sides();
        let agreeing = alignment.middles(Verdict::Agrees);
        let seeds: Vec<Point> = agreeing.filter(|&at| HalfPlane::all_contain(&sides, at)).collect();
        let seed = best_seed(&blocks, &seeds, alignment.block_side)?;
        let pose = alignment.estimate.pose;
        let axes = pose.linear_at(pose.inverse().apply(seed));
        Some(limits.clipped(best_outline(&blocks, seed, axes, alignment.block_side)))
    }

    /// What an outline gains by holding a block with this `verdict`.
    fn weight(&self, verdict: Verdict) -> f32 {
        match (verdict, self.scope) {
            (Verdict::Agrees, _) => 1.0,
            (Verdict::Differs, _) => -1.0,
            (Verdict::Shaded, _) => -0.5,
            (Verdict::Blank, Scope::TwoPictures) => 0.0,
            (Verdict::Blank, Scope::OnePicture) => -0.3,
        }
    }

    fn is_graphic(&self, alignment: &Alignment) -> bool {
        let agreeing = alignment.blocks.iter().filter(|block| block.fine_correlation > AGREEMENT);
        let middles: Vec<Point> = agreeing.map(|block| block.middle).collect();
        graphic::is_graphic(&self.picture.grey, &middles, alignment.block_side)
    }

    fn simplest_pose(&self, alignment: &Alignment) -> Pose {
        let agreeing =
            Polygon::around(alignment.middles(Verdict::Agrees), alignment.block_side / 4.0);
        let proposed =
            (self.candidate.precision != Precision::Rough).then_some(self.candidate.pose);
        simplest(alignment.estimate.pose, proposed, &agreeing, SAME_POSE * alignment.step)
    }

    fn finish(
        &self,
        alignment: &Alignment,
        pose: Pose,
        outline: Polygon,
        extent: Extent,
        is_graphic: bool,
    ) -> Match {
        let conclusive = alignment.judged().filter(|(_, verdict)| *verdict != Verdict::Blank);
        let likeness =
            judge::find_median(conclusive.clone().map(|(block, _)| block.texture_correlation));
        Match {
            entry: self.candidate.entry,
            pose,
            estimate: alignment.estimate,
            outline: outline.simplified(alignment.step / 2.0),
            extent,
            score: judge::score(alignment.judged()),
            detail_score: judge::score(conclusive),
            likeness: likeness.unwrap_or(0.0),
            agreeing_area: alignment.count(Verdict::Agrees) as f32 * alignment.block_side.powi(2),
            is_graphic,
            differing: alignment.differing_share(),
            shading: tone::shading(&alignment.blocks),
            has_one_tone: tone::has_one_tone(&alignment.blocks),
            has_same_tone: tone::has_same_tone(&alignment.blocks),
        }
    }
}

/// The box around `region`, with a margin of half its side.
fn widened(region: &Polygon) -> Polygon {
    Polygon::around(region.0.iter().copied(), region.area().sqrt() / 2.0)
}
