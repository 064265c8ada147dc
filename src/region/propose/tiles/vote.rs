//! Casting votes: each anchor's patches vote, through their nearest codes, for a photo and offset.
//!
//! An anchor is looked up at every phase of the index's stride, so one of its patches lies on the grid
//! of any photo that it came from. Each query has a fixed number of hits, so common codes cost no
//! more than rare ones, and a hit counts by how far it stands out from the rest.

use rayon::prelude::*;

use super::hough::{self, Peak, Vote};
use super::warp::{Change, Colours};
use crate::index::{Effort, Hit, IdSet};
use crate::photo::{Position, Raster};
use crate::region::geometry::{Linear, Point, Polygon};
use crate::snapshot::Snapshot;
use crate::{Code, Result};

/// The hits of a query. The last only shows how crowded the code's surroundings are.
const HITS: usize = 6;
/// The scales that are tried in each octave.
pub(super) const SCALE_STEPS: i32 = 8;
/// How wrong the nearest of those can be, as a share of any length: half a step.
const SCALE_ERROR: f32 = 0.045;
/// The photo's pixels by which two votes may differ and still agree, if the scale is exact.
const TOLERANCE: f32 = 1.5;
/// A vote weighs 1, and 1 more for each so many bits by which its hit is nearer than the last.
const BITS_PER_WEIGHT: f32 = 2.0;

/// A way in which the picture may have been made, and where to test it.
pub(super) struct Hypothesis {
    pub change: Change,
    pub anchors: Vec<Point>,
}

/// The peaks of the votes of all `hypotheses` among the patches `allowed`, in no order. The photos that
/// are `wanted` get votes.
pub(super) fn peaks(
    snapshot: &Snapshot,
    colours: &Colours,
    hypotheses: &[Hypothesis],
    allowed: &IdSet,
    effort: Effort,
    wanted: &(dyn Fn(usize) -> bool + Sync),
) -> Result<Vec<Peak>> {
    let batches: Vec<Batch> =
        hypotheses.iter().map(|hypothesis| Batch::new(snapshot, hypothesis)).collect();
    let codes: Vec<Vec<Code>> = batches.par_iter().map(|batch| batch.codes(colours)).collect();
    let search = snapshot.index().search().k(HITS).only(allowed).effort(effort);
    let mut hits = search.many(&codes.concat())?.into_iter();
    let hits: Vec<Vec<Vec<Hit>>> =
        codes.iter().map(|codes| hits.by_ref().take(codes.len()).collect()).collect();
    let peaks = batches.par_iter().zip(hits).map(|(batch, hits)| {
        let votes = hits.iter().enumerate().flat_map(|(query, hits)| batch.votes(query, hits));
        let votes = votes.filter(|vote| wanted(vote.entry));
        hough::peaks(votes.collect(), batch.tolerance, batch.hypothesis.change)
    });
    Ok(peaks.flatten_iter().collect())
}

/// The queries of one hypothesis. Each anchor becomes a square in the photo's frame, with a patch at
/// every phase of the stride.
struct Batch<'a> {
    snapshot: &'a Snapshot,
    hypothesis: &'a Hypothesis,
    /// What takes the picture's steps to the photo's.
    to_photo: Linear,
    /// The phases along each axis: the index's stride.
    phases: usize,
    /// The side of a square.
    side: usize,
    /// The middle of the anchors, and how far apart two votes may put it and still agree.
    middle: Point,
    tolerance: f32,
}

impl<'a> Batch<'a> {
    fn new(snapshot: &'a Snapshot, hypothesis: &'a Hypothesis) -> Self {
        let phases = usize::from(snapshot.stride().get());
        let side = snapshot.model().shape().side + phases - 1;
        let scale = hypothesis.change.scale();
        let spread = Polygon::around(hypothesis.anchors.iter().copied(), 0.0);
        let middle = spread.middle();
        let reach = spread.0.first().map_or(0.0, |corner| (corner - middle).amax());
        // A wrong scale moves the votes of the outer anchors most.
        let drift =
            if scale == 1.0 { 0.0 } else { SCALE_ERROR * (reach / scale + side as f32 / 2.0) };
        let to_photo = hypothesis.change.linear.transpose() / (scale * scale);
        Self { snapshot, hypothesis, to_photo, phases, side, middle, tolerance: TOLERANCE + drift }
    }

    /// The picture's point that is `offset` pixels of the photo into an anchor's square.
    fn in_picture(&self, anchor: usize, offset: Point) -> Point {
        let from_middle = offset.add_scalar(-((self.side / 2) as f32));
        self.hypothesis.anchors[anchor] + self.hypothesis.change.linear * from_middle
    }

    /// A query's anchor, and its patch's corner in that one's square.
    fn patch(&self, query: usize) -> (usize, [usize; 2]) {
        let anchor = query / self.phases.pow(2);
        let phase = query % self.phases.pow(2);
        (anchor, [phase % self.phases, phase / self.phases])
    }

    fn codes(&self, colours: &Colours) -> Vec<Code> {
        let model = self.snapshot.model();
        let anchors = 0..self.hypothesis.anchors.len();
        let corners: Vec<Point> = anchors.map(|i| self.in_picture(i, Point::zeros())).collect();
        let squares = colours.warp(&corners, self.hypothesis.change, self.side);
        // The squares lie one below another in a raster.
        let position = |query: usize| {
            let (anchor, [x, y]) = self.patch(query);
            Position { x: x as u32, y: (anchor * self.side + y) as u32 }
        };
        let positions: Vec<Position> =
            (0..corners.len() * self.phases.pow(2)).map(position).collect();
        model.encode_at(&Raster::new(squares, self.side as u32, model.shape()), &positions)
    }

    /// One vote for each of the `hits` of the patch number `query`.
    fn votes(&self, query: usize, hits: &[Hit]) -> impl Iterator<Item = Vote> {
        let (anchor, [x, y]) = self.patch(query);
        let half = self.snapshot.model().shape().side as f32 / 2.0;
        let to = self.in_picture(anchor, Point::new(x as f32 + half, y as f32 + half));
        let to_middle = self.to_photo * (self.middle - to);
        let farthest = hits.last().map_or(0, |hit| hit.distance);
        hits.iter().filter_map(move |hit| {
            let entry = self.snapshot.entry_of(hit.id).ok()?.0;
            let found = self.snapshot.entry(entry);
            let at = found.grid()?.position((hit.id - found.ids.start) as usize);
            let from = Point::new(at.x as f32 + half, at.y as f32 + half);
            let weight = 1.0 + f32::from(farthest - hit.distance) / BITS_PER_WEIGHT;
            Some(Vote { entry, anchor, from, to, middle: from + to_middle, weight })
        })
    }
}
