//! Nearest-patch queries on a collection: their settings, and the choice of what answers them.
//!
//! A plain query that ranks by pixels runs [`by_sketches`]. Every other one runs [`by_codes`]. A dense
//! [`Field`] and the search for `similar` regions take the same settings.

mod by_codes;
mod by_sketches;
mod field;
mod forest;
mod hit;
mod input;
mod rerank;
mod similar;

use std::path::Path;

use globset::{Glob, GlobSet, GlobSetBuilder};
use patchdex_index::{Effort, Engine, IdSet};

pub use self::field::Field;
pub(crate) use self::field::rebuild_image;
pub use self::hit::Hit;
pub use self::input::Queries;
pub use self::similar::Lookalike;
use crate::error::{RequestError, ensure, ensure_range};
use crate::snapshot::catalog::collect_ids;
use crate::snapshot::{Entry, Snapshot};
use crate::support::macros::{define_setters, impl_debug};
use crate::support::paths;
use crate::{Error, Progress, Result};

/// What hits are ordered by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ranking {
    /// The distance between codes.
    Hamming,
    /// The distance between pixels.
    Pixels,
    /// The distance from the query's pixels to the decoded ones, which refinement codes make nearly true.
    Decoded,
}

/// The settings of a search. Without any, it is for the exact top 10.
///
/// One from [`query`](crate::Collection::query) takes its input with each call. One from [`nearest`](crate::Collection::nearest) has
/// it already, and is [run](Self::run).
#[derive(Clone)]
#[must_use]
pub struct Query<'a, Input = ()> {
    snapshot: &'a Snapshot,
    input: Input,
    k: Option<usize>,
    radius: Option<u8>,
    effort: Option<Effort>,
    engine: Engine,
    ranking: Option<Ranking>,
    shortlist: Option<usize>,
    per_image: Option<usize>,
    allowed: Option<IdSet>,
    progress: &'a dyn Progress,
}

impl_debug!(Query<'_, Input> { k, radius, effort, engine, ranking, shortlist, per_image });

impl Query<'_> {
    /// The hits of each query, unless `k` or a radius is set.
    pub const DEFAULT_K: usize = 10;
    /// The largest `k` and shortlist. A radius returns any number of hits.
    pub const MAX_K: usize = 10_000_000;
}

impl<'a> Query<'a, Queries<'a>> {
    /// The hits of every query, in order.
    pub fn run(&self) -> Result<Vec<Hit<'a>>> {
        let mut all = Vec::new();
        self.stream(&self.input, |hits| {
            all.extend(hits.into_iter().flatten());
            Ok(())
        })?;
        Ok(all)
    }
}

impl<'a, Input: Sync> Query<'a, Input> {
    pub(crate) fn new(snapshot: &'a Snapshot, input: Input) -> Self {
        Self {
            snapshot,
            input,
            k: None,
            radius: None,
            effort: None,
            engine: Engine::Tree,
            ranking: None,
            shortlist: None,
            per_image: None,
            allowed: None,
            progress: &(),
        }
    }

    define_setters! {
        /// The hits to return for each query.
        k: impl Into<Option<usize>>,
        /// Returns only hits within this many bits, inclusive: all of them, unless `k` is set too.
        radius: impl Into<Option<u8>>,
        /// Makes the search approximate.
        effort: impl Into<Option<Effort>>,
        /// Chooses what answers.
        engine: Engine,
        /// The nearest codes that a ranking by pixels, stored or decoded, chooses from.
        shortlist: impl Into<Option<usize>>,
        /// The most hits from one photo.
        per_image: impl Into<Option<usize>>,
        /// What may cancel it.
        progress: &'a dyn Progress,
    }

    /// What to order hits by. For queries with pixels, the default is the stored pixels, or else
    /// the decoded ones if the index has refinement codes.
    pub fn rank(self, ranking: impl Into<Option<Ranking>>) -> Self {
        Self { ranking: ranking.into(), ..self }
    }

    /// Looks only in photos that match one of `only`, if any are given, and none of `exclude`. A
    /// glob matches a whole path, its end, or a directory on it.
    pub fn filter(self, only: &[String], exclude: &[String]) -> Result<Self> {
        if only.is_empty() && exclude.is_empty() {
            return Ok(self);
        }
        let included = compile_globs(only)?;
        let excluded = compile_globs(exclude)?;
        let keep = |entry: &&Entry| {
            (only.is_empty() || included.is_match(&entry.path)) && !excluded.is_match(&entry.path)
        };
        let allowed = collect_ids(self.snapshot.entries()?.iter().filter(keep));
        if allowed.is_empty() {
            return Err(Error::NothingSelected);
        }
        Ok(Self { allowed: Some(allowed), ..self })
    }

    /// The order that hits will have.
    pub(crate) fn ranking(&self, queries_have_pixels: bool) -> Result<Ranking> {
        let keeps_pixels = self.snapshot.settings().pixels;
        let prefers_pixels = queries_have_pixels || self.shortlist.is_some();
        let ranking = self.ranking.unwrap_or(match (keeps_pixels, self.snapshot.is_refined()) {
            (true, _) if prefers_pixels => Ranking::Pixels,
            (_, true) if prefers_pixels => Ranking::Decoded,
            _ if self.shortlist.is_some() => Ranking::Pixels,
            _ => Ranking::Hamming,
        });
        ensure!(ranking != Ranking::Pixels || keeps_pixels, Error::NoPixels);
        if ranking == Ranking::Hamming {
            ensure!(self.shortlist.is_none(), RequestError::UnusedShortlist);
        } else {
            ensure!(queries_have_pixels, RequestError::QueriesWithoutPixels);
        }
        Ok(ranking)
    }

    /// Runs these settings on `queries`. `sink` gets each one's hits, a batch at a time and in order.
    pub fn stream(
        &self,
        queries: &Queries,
        sink: impl FnMut(Vec<Vec<Hit<'a>>>) -> Result<()>,
    ) -> Result<()> {
        ensure_range!("k", self.k.max(self.shortlist).unwrap_or(0), 0, Query::MAX_K);
        let patches = queries.pixels(self.snapshot.model.shape())?;
        let ranking = self.ranking(patches.is_some())?;
        if ranking == Ranking::Pixels
            && let Some(patches) = &patches
            && let Some(forest) = self.forest()?
        {
            return self.stream_by_sketches(&forest, patches, sink);
        }
        self.stream_by_codes(queries, patches.as_deref(), ranking, sink)
    }

    /// The hits that a query gets, unless only the radius limits them.
    fn hits_per_query(&self) -> Option<usize> {
        match (self.k, self.radius) {
            (None, None) => Some(Query::DEFAULT_K),
            (k, _) => k,
        }
    }

    /// Whether the collection's GPU serves these settings, for queries that have pixels or not.
    pub(crate) fn runs_on_gpu(&self, queries_have_pixels: bool) -> Result<bool> {
        let ranking = self.ranking(queries_have_pixels)?;
        if ranking == Ranking::Pixels && self.forest()?.is_some() {
            return Ok(false);
        }
        // This fails where running the query would: on a catalogue that cannot be read.
        let _ = self.index_search(ranking)?;
        Ok(self.gpu_scan(ranking).is_some())
    }
}

/// Globs that match a whole path, its end, or a directory on it.
fn compile_globs(patterns: &[String]) -> Result<GlobSet> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        let pattern = pattern.trim_end_matches('/');
        // A name with brackets in it is more likely meant as it stands.
        let literal = globset::escape(&paths::absolute(pattern.as_ref())?.to_string_lossy());
        let pattern =
            if Glob::new(pattern).is_ok() { pattern.into() } else { globset::escape(pattern) };
        let anywhere = if Path::new(&pattern).is_absolute() { "" } else { "**/" };
        for glob in [format!("{anywhere}{}", pattern.trim_start_matches("./")), literal] {
            set.add(Glob::new(&glob).map_err(RequestError::Glob)?);
            set.add(Glob::new(&format!("{glob}/**")).map_err(RequestError::Glob)?);
        }
    }
    Ok(set.build().map_err(RequestError::Glob)?)
}
