//! Regions that look like a given one, of any size: template matching from coarse to fine.
//!
//! 1. The region is shrunk to about 8 pixels a side. Its patches are searched for among the tiles of the
//!    photos that were shrunk alike, and each hit proposes a candidate: a photo and a position in it.
//!    Where the region covers several tiles, their codes prefilter the candidates.
//! 2. The candidates are compared with the region at that size, and the best go on to each finer level.
//!    There they move to their best offset.
//! 3. The last comparison is of full pixels: those that the index keeps, or else decoded ones.
//!
//! A region of 64×64 pixels is compared at 8×8, at 16×16, and then at full size.

mod compare;
mod decode;
mod prefilter;
mod propose;
mod search;
mod template;

use std::path::Path;

use self::search::{Candidate, Search};
use self::template::Template;
use super::Query;
use crate::error::{RequestError, ensure, ensure_range};
use crate::photo::Rect;
use crate::{Photo, Result};

const MAX_K: usize = 10_000;
/// Each step keeps so many candidates "per hit". A smaller `k` counts as this many hits.
const MIN_PLANNED_HITS: usize = 10;

/// The candidates that are proposed where there is no prefilter.
const PROPOSED_PER_HIT: usize = 40;
/// A template with this many windows covers several tiles, so their codes can prefilter far more.
const MIN_WINDOWS_TO_PREFILTER: usize = 64;
/// The candidates that enter the prefilter, and that pass it.
const PREFILTERED_PER_HIT: usize = 400;
const PASSED_PER_HIT: usize = 20;
/// The candidates that reach a finer level, and that reach the full pixels.
const AT_FINER_LEVEL_PER_HIT: usize = 5;
const AT_FULL_SIZE_PER_HIT: usize = 2;
/// Small regions are cheap to compare, so at least as many reach the full pixels as these tiles cover.
const TILES_AT_FULL_SIZE: u64 = 2000;

/// How many times its limit of hits a photo may keep: after the prefilter, since codes rank roughly,
/// and between two comparisons of pixels.
const PREFILTER_LIMIT_FACTOR: usize = 4;
const REFINEMENT_LIMIT_FACTOR: usize = 2;
/// The pixels by which a candidate may move when the region is too small to have coarser levels.
const SINGLE_LEVEL_RADIUS: u32 = 2;

/// A region of an indexed photo that looks like the one that was asked about.
#[derive(Clone, Debug, PartialEq)]
pub struct Lookalike<'a> {
    /// The photo's number among the collection's [entries](Snapshot::entries).
    pub entry: usize,
    /// The photo.
    pub path: &'a Path,
    /// The region in it.
    pub area: Rect,
    /// The root mean square difference of the pixels that count.
    pub rmse: f32,
    /// Whether `rmse` is an estimate from decoded pixels.
    pub estimated: bool,
}

impl<'a> Query<'a> {
    /// The `k` regions of the same size that look most like `region`, best first, under the filters
    /// and the limit for each photo. Its transparent pixels do not count, and no two hits overlap.
    pub fn similar(&self, region: &Photo) -> Result<Vec<Lookalike<'a>>> {
        let snapshot = self.snapshot;
        let shape = snapshot.model.shape();
        let k = self.hits_per_query().unwrap_or(0);
        ensure!(
            self.radius.is_none(),
            RequestError::UnsupportedRadius { operation: "a search for regions" }
        );
        ensure_range!("k", k, 0, MAX_K);
        region.grid(shape, snapshot.model.tiling())?;
        let pyramid = Template::pyramid(region, shape)?;
        let full = &pyramid[0];
        let coarsest = &pyramid[pyramid.len() - 1];

        let search = Search::new(self, region)?;
        let planned_hits = k.max(MIN_PLANNED_HITS);
        let candidates = search.find_first_candidates(coarsest, planned_hits)?;
        let candidates = search.refine(&pyramid, candidates, planned_hits)?;

        let lookalike = |candidate: Candidate| Lookalike {
            entry: candidate.entry,
            path: snapshot.name(snapshot.entry(candidate.entry)),
            area: candidate.area(full),
            rmse: (candidate.distance as f32 / full.opaque_values as f32).sqrt(),
            estimated: search.packs.is_none(),
        };
        Ok(search.select_best(candidates, full, k, 1).into_iter().map(lookalike).collect())
    }
}

impl Search<'_, '_> {
    /// The candidates at the `coarsest` level, with their distances there.
    fn find_first_candidates(
        &self,
        coarsest: &Template,
        planned_hits: usize,
    ) -> Result<Vec<Candidate>> {
        let proposed = if coarsest.opaque_windows().len() >= MIN_WINDOWS_TO_PREFILTER {
            let mut many =
                self.propose(coarsest, PREFILTERED_PER_HIT * planned_hits, planned_hits)?;
            self.score_by_codes(coarsest, &mut many)?;
            self.select_best(many, coarsest, PASSED_PER_HIT * planned_hits, PREFILTER_LIMIT_FACTOR)
        } else {
            self.propose(coarsest, PROPOSED_PER_HIT * planned_hits, planned_hits)?
        };
        // A shrunken region has too few windows to propose every offset, so each may move by one.
        let reach = if coarsest.shrink > 1 { 1 } else { 0 };
        self.compare(coarsest, proposed, reach)
    }

    /// Takes the best `candidates` of the coarsest level of `pyramid` down to the full pixels.
    fn refine(
        &self,
        pyramid: &[Template],
        mut candidates: Vec<Candidate>,
        planned_hits: usize,
    ) -> Result<Vec<Candidate>> {
        let at_finer_level = AT_FINER_LEVEL_PER_HIT * planned_hits;
        if let [only] = pyramid {
            let best = self.select_best(candidates, only, at_finer_level, REFINEMENT_LIMIT_FACTOR);
            return self.compare(only, best, SINGLE_LEVEL_RADIUS);
        }
        for level in (0..pyramid.len() - 1).rev() {
            let finer = &pyramid[level];
            let coarser = &pyramid[level + 1];
            let count =
                if level > 0 { at_finer_level } else { count_at_full_size(finer, planned_hits) };
            let mut best = self.select_best(candidates, coarser, count, REFINEMENT_LIMIT_FACTOR);
            let factor = coarser.shrink / finer.shrink;
            for candidate in &mut best {
                candidate.at.x *= factor;
                candidate.at.y *= factor;
            }
            candidates = self.compare(finer, best, factor)?;
        }
        Ok(candidates)
    }
}

/// How many candidates are compared with the `full` template.
fn count_at_full_size(full: &Template, planned_hits: usize) -> usize {
    let budget = TILES_AT_FULL_SIZE * full.raster.shape.values() as u64;
    let affordable = budget / full.raster.values.len() as u64;
    (AT_FULL_SIZE_PER_HIT * planned_hits).max(affordable as usize)
}
