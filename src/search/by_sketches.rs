//! Running a query on the trees of sketches, without the Hamming index.
//!
//! The sketches give a shortlist, and the kept pixels put it in order. A hit still reports its Hamming
//! distance, so the query and its hits are encoded at the end.

use patchdex_index::Engine;
use rayon::prelude::*;

use super::forest::Forest;
use super::hit::resolve_hits;
use super::rerank::{measure_stored, select_nearest};
use super::{Hit, Query, Ranking};
use crate::Result;
use crate::error::{RequestError, ensure};
use crate::snapshot::pixels::Packs;

/// The largest `k` that sketches serve.
const MAX_K: usize = 1000;
/// The queries that one thread answers at a time. Their hits are encoded together.
const QUERIES_PER_TASK: usize = 32;
/// The tasks whose hits are handed to the sink together.
const TASKS_PER_BATCH: usize = 128;

impl<'a, Input: Sync> Query<'a, Input> {
    /// The sketches, if they can serve these settings. They know nothing of codes or photos.
    pub(super) fn forest(&self) -> Result<Option<Forest<'a>>> {
        let is_plain = self.radius.is_none()
            && self.shortlist.is_none()
            && self.per_image.is_none()
            && self.allowed.is_none()
            && self.engine == Engine::Tree;
        match self.hits_per_query() {
            Some(k @ 1..=MAX_K) if is_plain => Forest::open(self.snapshot, k, self.effort),
            _ => Ok(None),
        }
    }

    pub(super) fn stream_by_sketches(
        &self,
        forest: &Forest,
        patches: &[u8],
        mut sink: impl FnMut(Vec<Vec<Hit<'a>>>) -> Result<()>,
    ) -> Result<()> {
        let shape = self.snapshot.model.shape();
        ensure!(
            patches.len().is_multiple_of(shape.values()),
            RequestError::PartialPatch { byte_count: patches.len(), patch_bytes: shape.values() }
        );
        let packs = Packs::open(self.snapshot)?;
        let answer = |&(task, patches): &(usize, &[u8])| {
            self.answer_task(forest, &packs, task * QUERIES_PER_TASK, patches)
        };
        let tasks: Vec<(usize, &[u8])> =
            patches.chunks(QUERIES_PER_TASK * shape.values()).enumerate().collect();
        for batch in tasks.chunks(TASKS_PER_BATCH) {
            let answers: Vec<Vec<Vec<Hit>>> = match batch {
                [only] => vec![answer(only)?],
                _ => batch.par_iter().map(answer).collect::<Result<_>>()?,
            };
            sink(answers.into_iter().flatten().collect())?;
        }
        Ok(())
    }

    /// The hits of each of `patches`, which are the queries from number `first_query` on.
    fn answer_task(
        &self,
        forest: &Forest,
        packs: &Packs,
        first_query: usize,
        patches: &[u8],
    ) -> Result<Vec<Vec<Hit<'a>>>> {
        self.progress.tick(0)?;
        let model = &self.snapshot.model;
        let patch_len = model.shape().values();
        let k = self.hits_per_query().unwrap_or(0);

        // Each query's own patch, and then those of its hits.
        let mut to_encode = Vec::new();
        let mut rankings = Vec::new();
        for patch in patches.chunks(patch_len) {
            let ids = forest.shortlist(patch)?;
            let shortlist: Vec<_> =
                ids.into_iter().map(|id| patchdex_index::Hit { id, distance: 0 }).collect();
            let measured = measure_stored(packs, patch, model.shape().row(), &shortlist)?;
            let ranking = select_nearest(self.snapshot, measured, k, None)?;
            to_encode.extend_from_slice(patch);
            for ranked in &ranking {
                packs.copy_patch(ranked.hit.id, &mut to_encode)?;
            }
            rankings.push(ranking);
        }

        let mut codes = model.encode_on_cpu(&to_encode).into_iter();
        let mut answers = Vec::with_capacity(rankings.len());
        for (ranking, query) in rankings.into_iter().zip(first_query..) {
            let query_code = codes.next().unwrap_or_default();
            let found = ranking.into_iter().zip(&mut codes).map(|(ranked, code)| {
                let hit = patchdex_index::Hit { distance: query_code.distance(code), ..ranked.hit };
                (hit, Some(ranked.rmse(patch_len)))
            });
            answers.push(resolve_hits(self.snapshot, query, Ranking::Pixels, found)?);
        }
        Ok(answers)
    }
}
