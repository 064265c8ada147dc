//! Candidates from tile codes, for what is too small or thin to hold a keypoint.
//!
//! A tile's code is invariant to nothing, so each scale, quarter turn and brightness is a *hypothesis*
//! of its own.
//!
//! 1. Some well-textured points of the picture are chosen as *anchors* (`anchors.rs`).
//! 2. Under each hypothesis, the square around each anchor is resampled as the photo would have had
//!    it (`warp.rs`), and its patches are looked up. Each hit is a vote for a photo and an offset
//!    (`vote.rs`).
//! 3. Hough voting finds the offsets that several anchors agree on (`hough.rs`).
//! 4. The best of those peaks are scored on the codes of the tiles around them (`score.rs`).

mod anchors;
mod hough;
mod score;
mod vote;
mod warp;

use std::collections::HashMap;

use rayon::prelude::*;

use self::anchors::Corners;
use self::hough::Peak;
use self::vote::{Hypothesis, SCALE_STEPS};
use self::warp::{Change, Colours};
use super::{Candidate, Precision, strongest_first};
use crate::index::{Effort, IdSet};
use crate::region::geometry::{Linear, Point, Polygon, Pose, Transform};
use crate::region::picture::Picture;
use crate::snapshot::Snapshot;
use crate::{Photo, Result};

/// The work grows as the square of the stride, so a sparser index is left to its keypoints.
const WIDEST_STRIDE: u8 = 16;
/// The changes of brightness that are tried.
const GAINS: [f32; 4] = [0.83, 0.91, 1.1, 1.2];
/// The photos in [`Proposals::shortlist`].
const SHORTLIST: usize = 8;
/// The tiles along each side of the square that a peak is scored on.
const PEAK_TILES: usize = 4;
/// The same for a pose that the codes alone must decide.
const POSE_TILES: usize = 14;
/// An index of a smaller stride than this has few phases to look up, and gets twice the anchors.
const DENSE_STRIDE: usize = 3;
/// A peak's support reaches this many of the photo's pixels around it.
const SUPPORT_RADIUS: f32 = 20.0;

/// The settings of a search by tiles. The first six are the anchors that each kind of hypothesis gets.
#[derive(Clone, Copy)]
pub(in crate::region) struct TileSearch {
    /// The picture as it is.
    pub plain: usize,
    /// The same, along each of its four edges, where it would overlap a neighbouring tile.
    pub along_edges: usize,
    /// Mirrored or turned.
    pub turned: usize,
    /// Resized from half to double.
    pub resized: usize,
    /// Both at once.
    pub turned_and_resized: usize,
    /// Brighter or darker.
    pub toned: usize,
    /// The index's effort. A true copy is far nearer than its rivals, so a low one finds it.
    pub effort: u8,
    /// How many of the best peaks are scored.
    pub tested: usize,
    /// The score that makes one a candidate.
    pub least_score: f32,
}

impl TileSearch {
    /// The search that looks up nothing, for others to add to.
    pub const NONE: Self = Self {
        plain: 0,
        along_edges: 0,
        turned: 0,
        resized: 0,
        turned_and_resized: 0,
        toned: 0,
        effort: 1,
        tested: 0,
        least_score: 0.0,
    };
}

/// What one search found.
#[derive(Default)]
pub(in crate::region) struct Proposals {
    /// Strongest first.
    pub candidates: Vec<Candidate>,
    /// The patches of the photos that got most votes. Colour and texture outlast any change of pose,
    /// so a picture's source is among them even when no pose stands out.
    pub shortlist: IdSet,
}

/// A picture, ready for its tiles to be looked up.
pub(in crate::region) struct Tiles<'a> {
    snapshot: &'a Snapshot,
    picture: &'a Picture,
    colours: Colours<'a>,
    corners: std::sync::OnceLock<Corners>,
}

impl<'a> Tiles<'a> {
    /// `picture` is `photo` in grey.
    pub fn new(snapshot: &'a Snapshot, photo: &'a Photo, picture: &'a Picture) -> Self {
        let raster = photo.raster(snapshot.model().shape());
        let colours = Colours { raster, size: photo.image().dimensions() };
        Self { snapshot, picture, colours, corners: Default::default() }
    }

    /// The proposals among the patches `allowed` and the photos that are `wanted`.
    pub fn propose(
        &self,
        settings: TileSearch,
        allowed: &IdSet,
        wanted: &(dyn Fn(usize) -> bool + Sync),
    ) -> Result<Proposals> {
        if self.snapshot.stride().get() > WIDEST_STRIDE {
            return Ok(Proposals::default());
        }
        let effort = Effort::new(settings.effort)?;
        let hypotheses = self.hypotheses(settings);
        let mut peaks =
            vote::peaks(self.snapshot, &self.colours, &hypotheses, allowed, effort, wanted)?;
        let shortlist = self.shortlist(&peaks);
        peaks.sort_by(|a, b| b.support.total_cmp(&a.support));
        peaks.truncate(settings.tested);
        let scored = peaks.par_iter().map(|peak| {
            let strength = score::score(self.snapshot, &self.colours, peak, PEAK_TILES)?;
            Ok(candidate(peak, strength))
        });
        let mut candidates: Vec<Candidate> = scored.collect::<Result<_>>()?;
        candidates.retain(|candidate| candidate.strength >= settings.least_score);
        strongest_first(&mut candidates);
        Ok(Proposals { candidates, shortlist })
    }

    /// The score of the codes of `entry` under the nearest pose to `pose` that tiles can be compared
    /// in, and that pose.
    pub fn score_pose(&self, entry: usize, pose: Pose) -> Result<(f32, Pose)> {
        let to = self.picture.outline.middle();
        let from = pose.inverse().apply(to);
        let linear = Transform::nearest(pose.linear_at(from)).linear() * pose.scale_at(from);
        let peak = Peak { entry, from, to, change: Change { linear, gain: 1.0 }, support: 0.0 };
        let score = score::score(self.snapshot, &self.colours, &peak, POSE_TILES)?;
        Ok((score, peak.pose()))
    }

    fn shortlist(&self, peaks: &[Peak]) -> IdSet {
        let mut totals = HashMap::new();
        for peak in peaks {
            *totals.entry(peak.entry).or_insert(0.0) += peak.support.powi(2);
        }
        let mut totals: Vec<(usize, f32)> = totals.into_iter().collect();
        totals.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        let ids = |(entry, _): (usize, f32)| self.snapshot.entry(entry).ids.clone();
        totals.into_iter().take(SHORTLIST).map(ids).collect()
    }

    fn hypotheses(&self, settings: TileSearch) -> Vec<Hypothesis> {
        let stride = usize::from(self.snapshot.stride().get());
        let half_square = (self.snapshot.model().shape().side + stride - 1) as f32 / 2.0;
        let boost = if stride < DENSE_STRIDE { 2 } else { 1 };
        let mut hypotheses = Vec::new();
        let mut add = |linear: Linear, gain: f32, anchors: &[Point]| {
            if !anchors.is_empty() {
                hypotheses
                    .push(Hypothesis { change: Change { linear, gain }, anchors: anchors.into() });
            }
        };
        for step in -SCALE_STEPS..=SCALE_STEPS {
            let scale = (step as f32 / SCALE_STEPS as f32).exp2();
            let is_resized = step != 0;
            let spread = |count: usize| self.anchors(count * boost, scale * half_square);
            let mut upright = spread(if is_resized { settings.resized } else { settings.plain });
            let turned =
                spread(if is_resized { settings.turned_and_resized } else { settings.turned });
            if !is_resized {
                upright
                    .extend(anchors::along_edges(&self.picture.grey, settings.along_edges * boost));
                let toned = spread(settings.toned);
                for gain in GAINS {
                    add(Linear::identity(), gain, &toned);
                }
            }
            for transform in Transform::all() {
                let anchors = if transform == Transform::NONE { &upright } else { &turned };
                add(transform.linear() * scale, 1.0, anchors);
            }
        }
        hypotheses
    }

    /// About `count` anchors whose squares, which reach `radius`, show the picture.
    fn anchors(&self, count: usize, radius: f32) -> Vec<Point> {
        if count == 0 {
            return Vec::new();
        }
        let corners =
            self.corners.get_or_init(|| Corners::of(&self.picture.grey, self.picture.frame()));
        corners.spread(count, radius, |anchor| self.picture.shows(anchor, radius))
    }
}

fn candidate(peak: &Peak, strength: f32) -> Candidate {
    let scale = peak.change.scale();
    Candidate {
        entry: peak.entry,
        pose: peak.pose(),
        precision: if scale == 1.0 { Precision::Exact } else { Precision::Rough },
        support: Polygon::around([peak.to], SUPPORT_RADIUS * scale.max(1.0)),
        strength,
    }
}
