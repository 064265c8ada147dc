//! Running a query on the Hamming index, with the CPU or a GPU.
//!
//! Ranked by Hamming distance, the index's hits are the answer. Ranked by pixels, they are a longer
//! shortlist, which the kept or the decoded pixels put in order.

use std::borrow::Cow;

use patchdex_index::{Code, Engine, Search};
use rayon::prelude::*;

use super::hit::resolve_hits;
use super::rerank::{measure_decoded, measure_stored, select_nearest};
use super::{Hit, Queries, Query, Ranking};
use crate::Result;
use crate::cuda::{self, Scan};
use crate::snapshot::pixels::Packs;

/// By default, a shortlist has this many codes for each hit, and at least so many in all.
const SHORTLIST_PER_HIT: usize = 4;
const MIN_SHORTLIST: usize = 1000;

impl<'a, Input: Sync> Query<'a, Input> {
    /// `patches` are the pixels of `queries`, if they have any.
    pub(super) fn stream_by_codes(
        &self,
        queries: &Queries,
        patches: Option<&[u8]>,
        ranking: Ranking,
        mut sink: impl FnMut(Vec<Vec<Hit<'a>>>) -> Result<()>,
    ) -> Result<()> {
        let snapshot = self.snapshot;
        let patch_len = snapshot.model.shape().values();
        let codes: Cow<[Code]> = match queries {
            Queries::Codes(codes) => Cow::from(&**codes),
            _ => snapshot.model.encode_patches(patches.unwrap_or_default())?.into(),
        };
        let cancelled = || self.progress.cancelled();
        let search = self.index_search(ranking)?.unless(&cancelled);
        let packs = (ranking == Ranking::Pixels).then(|| Packs::open(snapshot)).transpose()?;
        let finish = |query: usize, hits: Vec<patchdex_index::Hit>, hit_codes: Vec<Code>| {
            let Some(patches) = patches.filter(|_| ranking != Ranking::Hamming) else {
                return resolve_hits(
                    snapshot,
                    query,
                    ranking,
                    hits.into_iter().map(|hit| (hit, None)),
                );
            };
            let patch = &patches[query * patch_len..][..patch_len];
            let measured = match &packs {
                Some(packs) => measure_stored(packs, patch, snapshot.model.shape().row(), &hits)?,
                None => measure_decoded(snapshot, patch, &hits, &hit_codes)?,
            };
            let k = self.hits_per_query().unwrap_or(usize::MAX);
            let ranked = select_nearest(snapshot, measured, k, self.per_image)?;
            let found = ranked.iter().map(|ranked| (ranked.hit, Some(ranked.rmse(patch_len))));
            resolve_hits(snapshot, query, ranking, found)
        };

        let scan = self.gpu_scan(ranking).filter(|_| codes.len() >= Scan::MIN_QUERIES);
        let Some(scan) = scan else {
            return search.stream_with_codes(
                &codes,
                ranking == Ranking::Decoded,
                finish,
                |batch| sink(batch.into_iter().collect::<Result<_>>()?),
            );
        };
        for (batch, codes) in codes.chunks(Scan::BATCH).enumerate() {
            self.progress.tick(0)?;
            let first = batch * Scan::BATCH;
            let found = scan.run(codes)?.into_par_iter().enumerate();
            sink(
                found
                    .map(|(query, hits)| finish(first + query, hits, Vec::new()))
                    .collect::<Result<_>>()?,
            )?;
        }
        Ok(())
    }

    /// The length of the shortlist for a ranking by pixels, unless only the radius limits it.
    fn shortlist_len(&self) -> Option<usize> {
        let Some(k) = self.hits_per_query() else { return self.shortlist };
        let default = MIN_SHORTLIST.max(SHORTLIST_PER_HIT * k);
        Some(self.shortlist.unwrap_or(default).max(k))
    }

    /// How many codes the index returns for each query: the hits, or the shortlist for them.
    fn codes_per_query(&self, ranking: Ranking) -> Option<usize> {
        match ranking {
            Ranking::Hamming => self.hits_per_query(),
            Ranking::Pixels | Ranking::Decoded => self.shortlist_len(),
        }
    }

    /// How many of those codes may come from one photo, if `per_image` of the hits may.
    fn codes_per_image(&self, per_image: usize, ranking: Ranking) -> usize {
        if ranking == Ranking::Hamming {
            return per_image;
        }
        // A photo gets the same share of the shortlist as of the hits, so enough others remain.
        let codes_per_hit = match (self.hits_per_query(), self.shortlist_len()) {
            (Some(k), Some(shortlist)) => shortlist / k.max(1),
            _ => usize::MAX,
        };
        per_image.saturating_mul(codes_per_hit)
    }

    /// The search of the index on the CPU.
    pub(super) fn index_search(&self, ranking: Ranking) -> Result<Search<'_>> {
        let mut search = self
            .snapshot
            .index
            .search()
            .k(self.codes_per_query(ranking))
            .radius(self.radius)
            .only(self.allowed.as_ref())
            .effort(self.effort)
            .engine(self.engine);
        if let Some(per_image) = self.per_image {
            let limit = self.codes_per_image(per_image, ranking);
            search = search.per_group(limit, self.snapshot.starts()?);
        }
        if ranking != Ranking::Hamming {
            search = search.unordered();
        }
        Ok(search)
    }

    /// The same search on the collection's GPU, if it has one that can serve it.
    pub(super) fn gpu_scan(&self, ranking: Ranking) -> Option<Scan<'a>> {
        let device = self.snapshot.model.gpu()?;
        let k = self.codes_per_query(ranking)?;
        let is_exact = self.effort.is_none() && self.engine != Engine::Hnsw;
        // The scan returns no codes to decode.
        if !is_exact || ranking == Ranking::Decoded || self.per_image.is_some() || k > cuda::MAX_K {
            return None;
        }
        let index = &self.snapshot.index;
        Some(Scan {
            device,
            index,
            on_card: &self.snapshot.on_card,
            ids: self.allowed.clone().unwrap_or_else(|| index.ids()),
            k,
            radius: self.radius.unwrap_or(u8::MAX).min(Code::BITS as u8),
        })
    }
}
