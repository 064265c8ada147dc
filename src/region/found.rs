//! A verified match.

use std::cmp::Ordering;

use super::geometry::{Geometry, Polygon, Pose, Transform};
use super::propose::Candidate;
use super::thresholds::{LeastScores, MAX_SCORE};
use super::verify::Estimate;
use crate::photo::Rect;

/// A candidate is a near miss of a match if their poses differ by less than this share of the
/// region's side.
const NEAR_MISS: f32 = 0.25;

/// How much of the area in which two pictures lie on each other agrees.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Extent {
    /// Most of where they lie on each other: a crop, a copy, or two tiles of one scene.
    Footprint,
    /// A region amid content that differs: a pasted part, but also a stamp or a logo.
    Inset,
}

/// A part of a picture that is also in an indexed photo.
#[derive(Clone, Debug)]
pub(super) struct Match {
    /// The photo's number among the collection's entries.
    pub entry: usize,
    pub pose: Pose,
    /// The alignment that `pose` is a simpler form of.
    pub estimate: Estimate,
    /// The region in the picture.
    pub outline: Polygon,
    pub extent: Extent,
    pub score: f32,
    /// The score without the flat parts of the region, which lower that of a small object on a plain ground.
    pub detail_score: f32,
    /// The typical correlation of the two's textures in the region.
    pub likeness: f32,
    /// The picture's pixels whose texture agrees, as against those that are flat.
    pub agreeing_area: f32,
    /// Whether what agrees is writing or line drawing.
    pub is_graphic: bool,
    /// Of the region's blocks that agree or differ, the share that differ.
    pub differing: f32,
    /// The correlation of the two's light and dark over the region, without its fine texture.
    pub shading: f32,
    /// Whether one curve takes the photo's grey levels to the picture's, all over the region.
    pub has_one_tone: bool,
    /// Whether those are the same.
    pub has_same_tone: bool,
}

/// The geometry of a match as the public results give it: from a first picture to a second.
pub(super) struct Report {
    /// The region's box in each.
    pub boxes: [Rect; 2],
    pub scale: f32,
    pub transform: Transform,
    pub geometry: Geometry,
}

impl Match {
    /// The match of a picture with a photo that has the same pixels.
    pub fn identical(entry: usize, frame: Rect) -> Self {
        Self::throughout(entry, Pose::IDENTITY, frame.into(), MAX_SCORE)
    }

    /// The match of a footprint that is known to agree without a look at its pixels.
    pub fn throughout(entry: usize, pose: Pose, outline: Polygon, score: f32) -> Self {
        Self {
            entry,
            pose,
            estimate: Estimate { pose, blur: 0.0 },
            agreeing_area: outline.area(),
            outline,
            extent: Extent::Footprint,
            score,
            detail_score: score,
            likeness: 1.0,
            is_graphic: false,
            differing: 0.0,
            shading: 1.0,
            has_one_tone: true,
            has_same_tone: true,
        }
    }

    /// The region in the photo.
    pub fn source_outline(&self) -> Polygon {
        self.outline.mapped(&self.pose.inverse())
    }

    /// The same match, with the photo and the picture exchanged. Its entry stays.
    pub fn reversed(&self) -> Self {
        let outline = self.source_outline();
        let agreeing_area = self.agreeing_area * outline.area() / self.outline.area();
        let blur = -self.estimate.blur * outline.area() / self.outline.area();
        let estimate = Estimate { pose: self.estimate.pose.inverse(), blur };
        Self { pose: self.pose.inverse(), estimate, outline, agreeing_area, ..*self }
    }

    pub fn best_first(&self, other: &Self) -> Ordering {
        other.score.total_cmp(&self.score).then(self.entry.cmp(&other.entry))
    }

    /// Whether its score is enough for its extent and tone.
    pub fn reaches(&self, least: LeastScores) -> bool {
        let [same_tone, other_tone] = match self.extent {
            Extent::Footprint => least.footprint,
            Extent::Inset => least.inset,
        };
        let least = if self.has_same_tone { same_tone } else { other_tone };
        self.score >= least
    }

    /// Whether `other` pairs mostly the same two regions, as symmetry or a texture can make it do.
    pub fn repeats(&self, other: &Self) -> bool {
        self.entry == other.entry
            && self.outline.mostly_meets(&other.outline)
            && self.source_outline().mostly_meets(&other.source_outline())
    }

    /// Whether `candidate` is this match again, or a near miss of it.
    pub fn explains(&self, candidate: &Candidate) -> bool {
        let middle = candidate.support.middle();
        let expected = self.pose.apply(candidate.pose.inverse().apply(middle));
        self.entry == candidate.entry
            && self.outline.contains(middle)
            && (expected - middle).norm() < self.outline.area().sqrt() * NEAR_MISS
    }

    /// The match from the photo to the picture. `frames` has the frame of each, in that order.
    pub fn report(&self, frames: [Rect; 2]) -> Report {
        let in_photo = self.source_outline();
        let middle = in_photo.middle();
        // Adding zero turns -0 into 0.
        let to_hundredths = |value: f32| (f64::from(value) * 100.0).round() / 100.0 + 0.0;
        let angle = to_hundredths(self.pose.angle_at(middle));
        Report {
            boxes: [in_photo.bounds(0.0, frames[0]), self.outline.bounds(0.0, frames[1])],
            scale: self.pose.scale_at(middle),
            transform: Transform::nearest(self.pose.linear_at(middle)),
            geometry: Geometry {
                angle: if angle == -180.0 { 180.0 } else { angle },
                corners: in_photo.0.iter().map(|at| at.map(to_hundredths).into()).collect(),
                homography: self.pose.rows(),
            },
        }
    }
}
