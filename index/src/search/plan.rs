//! A search made ready to run: the trees to look in, and how its queries go through them.

use std::cell::RefCell;

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::budget::Budget;
use super::collector::{Collector, Groups};
use super::descend::{AfterFirstLook, Queue, descend};
use super::kernel::Probe;
use super::packet::{Packet, Ticket, limits_by_stripes};
use super::sweep::{Group, scan, sweep};
use super::{Answer, Effort, Engine};
use crate::graph::Graph;
use crate::segment::{FAN, Tree};
use crate::{Cancelled, Code, Id, IdSet, Result};

/// The queries in one thread's task, while they go alone.
const TASK: usize = 16;
/// The most queries that one thread carries through a tree together.
const MAX_IN_GROUP: usize = 1 << 14;
/// With fewer queries than this, an approximate search is no faster by a sweep.
const MIN_FOR_SWEEP: usize = 1000;
/// Among up to this many codes, a batch gets its limits sooner from a scan than from descents.
const FEW_CODES: u64 = 1 << 14;

thread_local!(static QUEUE: RefCell<Queue> = RefCell::default());

/// A segment to search.
pub(super) struct Part<'a> {
    pub tree: Tree<'a>,
    /// The ids that may be hits, unless that is all of them.
    pub allowed: Option<&'a IdSet>,
    pub graph: Option<&'a Graph>,
}

impl Part<'_> {
    #[inline(always)]
    pub fn allows(&self, id: Id) -> bool {
        self.allowed.is_none_or(|allowed| allowed.contains(id))
    }

    /// Whether the code with this number has an id that may be a hit.
    pub fn allows_any(&self, code_number: u32) -> bool {
        let mut any = self.allowed.is_none();
        if !any {
            self.tree.ids(code_number, |id| {
                any = self.allows(id);
                !any
            });
        }
        any
    }
}

pub(super) struct Plan<'a> {
    pub parts: Vec<Part<'a>>,
    /// Whether any part restricts its ids.
    pub filtered: bool,
    /// At least 1; `usize::MAX` for every hit within the radius.
    pub k: usize,
    pub radius: u8,
    pub per_code: usize,
    pub ordered: bool,
    /// Whether an answer has the code of each hit.
    pub returns_codes: bool,
    pub groups: Option<Groups<'a>>,
    pub effort: Option<Effort>,
    /// How far a descent goes.
    pub budget: Budget,
    pub engine: Engine,
    pub level: Level,
    /// Once it is, the answers are incomplete.
    pub cancelled: Cancelled<'a>,
}

/// A query that waits for a sweep.
struct Waiting {
    /// The part and number of a code near it.
    near: (usize, u32),
    number: usize,
    limit: u8,
}

impl Plan<'_> {
    /// Whether only the radius limits the hits, so that an approximate search has no `k` to fill.
    pub fn is_radial(&self) -> bool {
        self.k == usize::MAX
    }

    #[inline(always)]
    pub fn is_approximate(&self) -> bool {
        self.effort.is_some() && self.engine == Engine::Tree
    }

    /// Answers `queries` on all threads. `finish` gets each one's number and hits.
    pub fn run<T: Send>(
        &self,
        queries: &[Code],
        finish: &(impl Fn(usize, Answer) -> T + Sync),
    ) -> Result<Vec<T>> {
        let (mut answers, waiting): (Vec<Option<T>>, Vec<Option<Waiting>>) = match queries {
            // One query starts no threads.
            [query] => [self.begin(0, *query, AfterFirstLook::Descent, finish)].into_iter().unzip(),
            _ if self.has_limits_by_scan(queries.len()) => {
                let limits = queries
                    .par_chunks(MIN_FOR_SWEEP)
                    .flat_map_iter(|part| self.limits_by_scan(part));
                let limits: Vec<u8> = limits.collect();
                let wait = |(number, limit)| (None, Some(Waiting { near: (0, 0), number, limit }));
                limits.into_iter().enumerate().map(wait).unzip()
            }
            _ => {
                let is_large = queries.len() >= MIN_FOR_SWEEP;
                let next_step = if is_large {
                    AfterFirstLook::SweepIfWithinBudget
                } else {
                    AfterFirstLook::Descent
                };
                let begin = |(number, &query)| self.begin(number, query, next_step, finish);
                queries.par_iter().enumerate().with_max_len(TASK).map(begin).unzip()
            }
        };
        self.cancelled.check_cancelled()?;

        // Queries that lie near each other visit the same blocks, which fills a sweep's packets.
        let mut waiting: Vec<Waiting> = waiting.into_iter().flatten().collect();
        waiting.sort_unstable_by_key(|query| query.near);
        // A sweep gains from large groups, so one thread takes a single one. Several take about two
        // each, since groups differ in cost.
        let shares = 2 * rayon::current_num_threads() - 1;
        let size = waiting.len().div_ceil(shares).clamp(1, MAX_IN_GROUP);
        let complete = |group: &[Waiting]| self.complete(queries, group, finish);
        let rest: Vec<Vec<T>> = if waiting.len() <= size {
            waiting.chunks(size).map(complete).collect()
        } else {
            waiting.par_chunks(size).map(complete).collect()
        };
        for (query, answer) in waiting.iter().zip(rest.into_iter().flatten()) {
            answers[query.number] = Some(answer);
        }
        self.cancelled.check_cancelled()?;
        Ok(answers.into_iter().flatten().collect())
    }

    fn has_limits_by_scan(&self, queries: usize) -> bool {
        let codes: u64 = self.parts.iter().map(|part| u64::from(part.tree.codes)).sum();
        let takes_any_code = !self.filtered && self.groups.is_none();
        let is_exact = self.effort.is_none() && self.engine != Engine::Hnsw;
        codes <= FEW_CODES && queries >= TASK && self.k <= FAN / 2 && takes_any_code && is_exact
    }

    fn limits_by_scan(&self, queries: &[Code]) -> Vec<u8> {
        let trees: Vec<Tree> = self.parts.iter().map(|part| part.tree).collect();
        let mut packet = Packet::default();
        packet.fill(queries.iter().map(|&query| (query, Ticket::new(0, 0, 0))));
        let limits =
            dispatch!(self.level, simd => limits_by_stripes(simd, &trees, &packet, self.k));
        limits.into_iter().map(|limit| limit.min(self.radius)).collect()
    }

    /// Searches for one query alone, as far as that pays: it gets its answer, or waits for a sweep. An
    /// approximate search goes on with `next_step`.
    fn begin<T>(
        &self,
        number: usize,
        query: Code,
        next_step: AfterFirstLook,
        finish: &impl Fn(usize, Answer) -> T,
    ) -> (Option<T>, Option<Waiting>) {
        let mut collector = Collector::new(self.radius);
        let is_done = match self.engine {
            _ if self.cancelled.is_cancelled() => false,
            Engine::Scan => false,
            Engine::Hnsw => self.walk_graphs(query, &mut collector),
            Engine::Tree if self.is_approximate() => {
                !self.descend(query, next_step, &mut collector)
            }
            Engine::Tree if self.is_radial() => false,
            Engine::Tree => {
                self.descend(query, AfterFirstLook::Sweep, &mut collector);
                false
            }
        };
        if is_done {
            return (Some(finish(number, collector.finish(self))), None);
        }
        let near = collector.codes().next().unwrap_or_default();
        (None, Some(Waiting { near, number, limit: collector.limit }))
    }

    fn descend(&self, query: Code, next_step: AfterFirstLook, collector: &mut Collector) -> bool {
        let probe = Probe::new(query);
        QUEUE.with_borrow_mut(|queue| {
            dispatch!(self.level, simd => descend(simd, self, &probe, next_step, collector, queue))
        })
    }

    /// The answers of the `waiting` queries, from one sweep.
    fn complete<T>(
        &self,
        queries: &[Code],
        waiting: &[Waiting],
        finish: &impl Fn(usize, Answer) -> T,
    ) -> Vec<T> {
        let mut group = Group::default();
        for query in waiting {
            group.push(self, queries[query.number], query.limit);
        }
        match self.engine {
            Engine::Scan => dispatch!(self.level, simd => scan(simd, self, &mut group)),
            _ => dispatch!(self.level, simd => sweep(simd, self, &mut group)),
        }
        let answer = |(query, collector): (&Waiting, Option<Collector>)| {
            // Out of budget, the order of the visits matters, and only a descent has the right one.
            let collector = collector.unwrap_or_else(|| {
                let mut collector = Collector::new(self.radius);
                self.descend(queries[query.number], AfterFirstLook::Descent, &mut collector);
                collector
            });
            finish(query.number, collector.finish(self))
        };
        let answers = waiting.iter().zip(group.into_collectors()).map(answer);
        answers.take_while(|_| !self.cancelled.is_cancelled()).collect()
    }

    /// False if the graphs gave fewer than `k` hits, as they may after removals.
    fn walk_graphs(&self, query: Code, collector: &mut Collector) -> bool {
        // A graph can miss even the query's own code, which the tree finds at once.
        let mut own = Collector::new(0);
        self.descend(query, AfterFirstLook::Descent, &mut own);
        own.codes().for_each(|(part, code_number)| collector.offer(self, part, code_number, 0));
        let width = 4 << self.effort.map_or(5, Effort::get);
        for (index, part) in self.parts.iter().enumerate() {
            let k = self.k.min(part.tree.codes as usize);
            let found = part.graph.iter().flat_map(|graph| graph.nearest(query, k, width));
            for (code_number, distance) in
                found.filter(|&(code_number, d)| d > 0 && code_number < part.tree.codes)
            {
                collector.offer(self, index, code_number, distance);
            }
        }
        collector.full
    }
}
