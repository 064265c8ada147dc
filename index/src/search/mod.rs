//! Searching: the settings of a search, and the batches in which it runs.

mod budget;
mod collector;
mod descend;
mod kernel;
mod packet;
mod plan;
mod sweep;

use std::borrow::Cow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fearless_simd::Level;

use self::budget::Budget;
use self::collector::Groups;
use self::plan::{Part, Plan};
use crate::error::NEVER;
use crate::segment::{Draft, Segment, Workspace};
use crate::{Cancelled, Code, Error, Id, IdSet, RequestError, Result, Table};

/// A batch holds about this many hits in memory.
const BATCH_HITS: usize = 1 << 22;
const MAX_BATCH: usize = packet::Ticket::QUERIES;
/// How many hits a radius gives is learnt from the batches so far, which begin small and grow.
const FIRST_RADIAL_BATCH: usize = 4;
const BATCH_GROWTH: usize = 4;

/// A code that was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hit {
    /// The number of bits in which it differs from the query.
    pub distance: u8,
    /// Its id.
    pub id: Id,
}

/// The hits of one query, and their codes if those were asked for.
type Answer = (Vec<Hit>, Vec<Code>);

/// How hard an approximate search tries: from 1, the fastest, to 9, the most thorough.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effort(u8);

impl Effort {
    /// The effort of this level; an error unless it is 1 to 9.
    pub fn new(level: u8) -> Result<Self> {
        let wrong = || RequestError::Effort(level).into();
        (1..=9).contains(&level).then_some(Self(level)).ok_or_else(wrong)
    }

    /// The level.
    pub fn get(self) -> u8 {
        self.0
    }
}

/// What answers a search.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Engine {
    /// The trees: exact, or approximate with an effort.
    #[default]
    Tree,
    /// A comparison with every code. It is always exact.
    Scan,
    /// The HNSW graphs. They are always approximate, and serve only plain top-k searches.
    Hnsw,
}

/// The settings of a search. Hits come in order of distance, then id.
#[derive(Clone)]
#[must_use]
pub struct Search<'a> {
    table: &'a Table,
    k: Option<usize>,
    radius: Option<u8>,
    effort: Option<Effort>,
    engine: Engine,
    only: Option<&'a IdSet>,
    groups: Option<Groups<'a>>,
    per_code: usize,
    ordered: bool,
    level: Level,
    cancelled: Cancelled<'a>,
}

impl Table {
    /// Begins a search. Without further settings it is for the exact top 10.
    pub fn search(&self) -> Search<'_> {
        Search {
            table: self,
            k: None,
            radius: None,
            effort: None,
            engine: Engine::Tree,
            only: None,
            groups: None,
            per_code: usize::MAX,
            ordered: true,
            level: Level::new(),
            cancelled: NEVER,
        }
    }
}

impl<'a> Search<'a> {
    /// Returns the `k` nearest, or all if there are fewer.
    pub fn k(self, k: impl Into<Option<usize>>) -> Self {
        Self { k: k.into(), ..self }
    }

    /// Returns only hits at this distance or less: all of them, unless `k` is set too.
    pub fn radius(self, radius: impl Into<Option<u8>>) -> Self {
        Self { radius: radius.into().map(|radius| radius.min(Code::BITS as u8)), ..self }
    }

    /// Makes the search approximate. It still returns `k` hits, with their true distances.
    pub fn effort(self, effort: impl Into<Option<Effort>>) -> Self {
        Self { effort: effort.into(), ..self }
    }

    /// Chooses what answers.
    pub fn engine(self, engine: Engine) -> Self {
        Self { engine, ..self }
    }

    /// Looks only among `ids`.
    pub fn only(self, ids: impl Into<Option<&'a IdSet>>) -> Self {
        Self { only: ids.into(), ..self }
    }

    /// Takes at most `most` hits from each group of ids. `starts` has each one's first, ascending.
    pub fn per_group(self, most: usize, starts: &'a [Id]) -> Self {
        Self { groups: Some(Groups { starts, most }), ..self }
    }

    /// Takes at most `most` ids, and at least one, of each code in a segment: its lowest. A code that
    /// is there many times then leaves room for others.
    pub fn per_code(self, most: usize) -> Self {
        Self { per_code: most.max(1), ..self }
    }

    /// Leaves each query's hits in no particular order, for a caller that will rank them itself.
    pub fn unordered(self) -> Self {
        Self { ordered: false, ..self }
    }

    /// Stops with [`Error::Cancelled`] soon after it is `cancelled`.
    pub fn unless(self, cancelled: Cancelled<'a>) -> Self {
        Self { cancelled, ..self }
    }

    /// Uses these vector instructions instead of the CPU's best. The hits are the same.
    #[doc(hidden)]
    pub fn level(self, level: Level) -> Self {
        Self { level, ..self }
    }

    /// The hits of one query.
    pub fn one(&self, query: Code) -> Result<Vec<Hit>> {
        Ok(self.many(&[query])?.pop().unwrap_or_default())
    }

    /// The hits of each query, found on all threads.
    pub fn many(&self, queries: &[Code]) -> Result<Vec<Vec<Hit>>> {
        let mut all = Vec::with_capacity(queries.len());
        self.stream(
            queries,
            |_, hits| hits,
            |batch| {
                all.extend(batch);
                Ok::<_, Error>(())
            },
        )?;
        Ok(all)
    }

    /// Searches in batches that fit in memory. `finish` gets each query's number and hits on the
    /// thread that found them, and `sink` gets what it returns, a batch at a time and in order.
    pub fn stream<T: Send, E: From<Error>>(
        &self,
        queries: &[Code],
        finish: impl Fn(usize, Vec<Hit>) -> T + Sync,
        sink: impl FnMut(Vec<T>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.stream_with_codes(queries, false, |number, hits, _| finish(number, hits), sink)
    }

    /// Like [`stream`](Self::stream). If `returns_codes` is set, `finish` also gets the code of each hit,
    /// for which the table needs no lookup.
    pub fn stream_with_codes<T: Send, E: From<Error>>(
        &self,
        queries: &[Code],
        returns_codes: bool,
        finish: impl Fn(usize, Vec<Hit>, Vec<Code>) -> T + Sync,
        mut sink: impl FnMut(Vec<T>) -> Result<(), E>,
    ) -> Result<(), E> {
        let extracts = self.extracts(queries.len())?;
        let plan = Plan { returns_codes, ..self.plan(&extracts)? };
        let (mut size, mut most_hits) = if plan.is_radial() {
            (FIRST_RADIAL_BATCH, 1)
        } else {
            (MAX_BATCH, plan.k.min(self.table.len() as usize))
        };
        let mut first = 0;
        while first < queries.len() {
            size = size.min(BATCH_HITS / most_hits.max(1)).clamp(1, MAX_BATCH);
            let batch = &queries[first..queries.len().min(first + size)];
            let largest = AtomicUsize::new(most_hits);
            let answers = plan.run(batch, &|number, (hits, codes): Answer| {
                if hits.len() > most_hits {
                    largest.fetch_max(hits.len(), Relaxed);
                }
                finish(first + number, hits, codes)
            })?;
            plan.parts.iter().try_for_each(|part| part.tree.segment.content.check())?;
            sink(answers)?;
            first += batch.len();
            size *= BATCH_GROWTH;
            most_hits = largest.into_inner();
        }
        Ok(())
    }

    /// The ids that may be hits in each segment, and for a narrow filter a small tree of only those.
    fn extracts(&self, queries: usize) -> Result<Vec<(Cow<'a, IdSet>, Option<Segment>)>> {
        /// Building a tree costs about as much for one code as a filtered search for this many.
        const BUILD_COST: u64 = 1000;
        /// A filter that allows more ids than this is not narrow: their tree would fill memory.
        const MAX_EXTRACTED: u64 = 1 << 24;
        let segments = self.table.live.iter().zip(&self.table.segments);
        let extracts = segments.map(|(live, segment)| {
            let Some(only) = self.only else { return Ok((Cow::Borrowed(live), None)) };
            let allowed = live.intersection(only);
            let rows = segment.ids.len();
            let narrow = allowed.len()
                < (rows / 8)
                    .min(MAX_EXTRACTED)
                    .min(rows.saturating_mul(queries as u64) / BUILD_COST);
            let mut extract = None;
            if narrow && !allowed.is_empty() {
                let mut draft = Draft::new(Workspace::in_memory());
                draft.absorb(&segment.tree(), &allowed, 0, self.cancelled)?;
                extract = Some(draft.into_segment()?);
            }
            Ok((Cow::Owned(allowed), extract))
        });
        extracts.collect()
    }

    fn plan<'b>(&'b self, extracts: &'b [(Cow<'a, IdSet>, Option<Segment>)]) -> Result<Plan<'b>> {
        let Self { table, groups, effort, engine, level, .. } = *self;
        let k = self.k.unwrap_or(if self.radius.is_some() { usize::MAX } else { 10 });
        if engine == Engine::Hnsw
            && (self.radius.is_some() || self.only.is_some() || groups.is_some())
        {
            return Err(RequestError::UnsupportedByGraph.into());
        }
        let mut parts = Vec::new();
        for (i, (allowed, extract)) in extracts.iter().enumerate() {
            let segment = extract.as_ref().unwrap_or(&table.segments[i]);
            if !allowed.is_empty() && k > 0 && groups.is_none_or(|groups| groups.most > 0) {
                parts.push(Part {
                    tree: segment.tree(),
                    allowed: (allowed.len() < segment.ids.len()).then_some(&**allowed),
                    graph: (engine == Engine::Hnsw).then(|| table.graph(i)).transpose()?,
                });
            }
        }
        let filtered = parts.iter().any(|part| part.allowed.is_some());
        let radius = self.radius.unwrap_or(Code::BITS as u8);
        Ok(Plan {
            budget: effort.map_or_else(
                || Budget::before_exact(k, &parts),
                |effort| Budget::new(effort, k, &parts),
            ),
            parts,
            filtered,
            k: k.max(1),
            radius,
            per_code: self.per_code,
            ordered: self.ordered,
            returns_codes: false,
            groups,
            effort,
            engine,
            level,
            cancelled: self.cancelled,
        })
    }
}

impl std::fmt::Debug for Search<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Search")
            .field("k", &self.k)
            .field("radius", &self.radius)
            .field("effort", &self.effort)
            .field("engine", &self.engine)
            .finish_non_exhaustive()
    }
}
