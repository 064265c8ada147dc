//! Keeping the best hits of one query.
//!
//! A search offers distinct codes, and their ids are read only at the end, for those that are left:
//! each costs a cache miss.

use std::collections::HashMap;

use fearless_simd::{Simd, u8x32};
use prefetch_index::prefetch_index;

use super::kernel::within;
use super::{Answer, Hit, Plan};
use crate::segment::{Block, FAN};
use crate::{Code, Id};

/// A distance above a code's segment and number, or above an id, so that it sorts first.
type Key = u64;
const DISTANCE: u32 = 56;
const MIN_FOR_RADIX_SORT: usize = 2048;

fn distance(key: Key) -> u8 {
    (key >> DISTANCE) as u8
}

fn locate(code: Key) -> (usize, u32) {
    (usize::from((code >> 32) as u16), code as u32)
}

fn id(hit: Key) -> Id {
    hit & ((1 << DISTANCE) - 1)
}

pub(super) struct Collector {
    /// No farther code can be a hit. Ties at the limit can, since they may have lower ids.
    pub limit: u8,
    /// Whether `k` hits are known.
    pub full: bool,
    /// The codes offered at each distance, and how many of them are within the limit.
    counts: [u32; Code::BITS + 1],
    within: usize,
    codes: Vec<Key>,
    hits: Vec<Key>,
    /// If the plan returns codes: each key that has been among `hits`, with its key in `codes`.
    origins: Vec<(Key, Key)>,
}

impl Collector {
    pub fn new(limit: u8) -> Self {
        let counts = [0; Code::BITS + 1];
        Self {
            limit,
            full: false,
            counts,
            within: 0,
            codes: Vec::with_capacity(2 * FAN),
            hits: Vec::new(),
            origins: Vec::new(),
        }
    }

    /// Offers the codes of a leaf, given their distances.
    #[inline(always)]
    pub fn offer_leaf<S: Simd>(
        &mut self,
        plan: &Plan,
        part: usize,
        leaf: Block,
        distances: u8x32<S>,
    ) {
        let near = within(distances, leaf, self.limit);
        if near.0 == 0 {
            return;
        }
        let distances: [u8; FAN] = distances.into();
        if plan.filtered || plan.groups.is_some() {
            return near.for_each(|lane| {
                self.offer(plan, part, leaf.start + lane as u32, distances[lane])
            });
        }
        for lane in near {
            self.count(part, leaf.start + lane as u32, distances[lane]);
        }
        self.tighten(plan);
    }

    /// Takes note of one code of one part.
    #[inline(always)]
    pub fn offer(&mut self, plan: &Plan, part: usize, code_number: u32, distance: u8) {
        if distance > self.limit || (plan.filtered && !plan.parts[part].allows_any(code_number)) {
            return;
        }
        self.count(part, code_number, distance);
        if plan.groups.is_none() {
            self.tighten(plan);
        } else if self.codes.len() >= plan.k.max(16) {
            // Codes may fill a group that is full already, so only their ids can tell.
            self.settle(plan);
        }
    }

    #[inline(always)]
    fn count(&mut self, part: usize, code_number: u32, distance: u8) {
        self.codes
            .push(Key::from(distance) << DISTANCE | (part as Key) << 32 | Key::from(code_number));
        self.counts[usize::from(distance)] += 1;
        self.within += 1;
    }

    /// Lowers the limit as far as leaves `k` codes within it.
    #[inline(always)]
    fn tighten(&mut self, plan: &Plan) {
        if self.within >= plan.k {
            self.full = true;
            while self.within - self.counts[usize::from(self.limit)] as usize >= plan.k {
                self.within -= self.counts[usize::from(self.limit)] as usize;
                self.limit -= 1;
            }
        }
    }

    /// The part and number of each code offered so far.
    pub fn codes(&self) -> impl Iterator<Item = (usize, u32)> {
        self.codes.iter().map(|&code| locate(code))
    }

    pub fn finish(mut self, plan: &Plan) -> Answer {
        self.settle(plan);
        if plan.ordered && self.hits.len() >= MIN_FOR_RADIX_SORT {
            radsort::sort(&mut self.hits);
        } else if plan.ordered {
            self.hits.sort_unstable();
        }
        let hit = |key: Key| Hit { id: id(key), distance: distance(key) };
        let codes = if plan.returns_codes { self.read_codes(plan) } else { Vec::new() };
        (self.hits.into_iter().map(hit).collect(), codes)
    }

    /// The code of each hit. This sorts the hits.
    fn read_codes(&mut self, plan: &Plan) -> Vec<Code> {
        self.hits.sort_unstable();
        self.origins.sort_unstable_by_key(|&(hit, _)| hit);
        let mut origins = self.origins.iter();
        let locate_hit = |hit: &Key| {
            let (part, code_number) = locate(origins.find(|(key, _)| key == hit)?.1);
            let tree = &plan.parts[part].tree;
            Some((tree, tree.locate_code(code_number)))
        };
        // All leaves are prefetched before the first is read.
        let locations: Vec<_> = self.hits.iter().filter_map(locate_hit).collect();
        locations.into_iter().map(|(tree, (leaf, lane))| tree.code(leaf, lane)).collect()
    }

    #[inline(always)]
    fn push_hit(&mut self, plan: &Plan, hit: Key, code: Key) {
        self.hits.push(hit);
        if plan.returns_codes {
            self.origins.push((hit, code));
        }
    }

    /// Turns the codes into hits.
    #[inline(never)]
    fn settle(&mut self, plan: &Plan) {
        let mut codes = std::mem::take(&mut self.codes);
        let mut kept = 0;
        for i in 0..codes.len() {
            // Without a branch, which would be mispredicted half the time.
            codes[kept] = codes[i];
            kept += usize::from(distance(codes[i]) <= self.limit);
        }
        codes.truncate(kept);
        for &code in &codes {
            let (part, code_number) = locate(code);
            prefetch_index(plan.parts[part].tree.slots, code_number as usize);
        }
        // A code may stand for millions of ids. Trimming now and then tells when to stop reading.
        let mut worst = Key::MAX;
        self.hits.reserve(codes.len());
        for &code in &codes {
            let (part, code_number) = locate(code);
            let part = &plan.parts[part];
            let high = code >> DISTANCE << DISTANCE;
            let mut room = plan.k.min(plan.per_code);
            let mut group = (0, 0);
            if let Some(id) = part.tree.only_id(code_number) {
                self.push_hit(plan, high | id, code);
                continue;
            }
            part.tree.ids(code_number, |id| {
                if part.allows(id) && plan.groups.is_none_or(|groups| groups.admits(&mut group, id))
                {
                    self.push_hit(plan, high | id, code);
                    room -= 1;
                }
                room > 0 && high | id < worst
            });
            if self.hits.len() / 3 > plan.k {
                worst = self.trim(plan).unwrap_or(worst);
            }
        }
        if let Some(last) = self.trim(plan) {
            self.limit = distance(last);
            self.full = true;
        }
        codes.clear();
        self.codes = codes;
    }

    /// Keeps the best `k` hits, and returns the worst of them if there are that many.
    fn trim(&mut self, plan: &Plan) -> Option<Key> {
        if let Some(groups) = plan.groups {
            self.hits.sort_unstable();
            let mut taken = HashMap::new();
            self.hits.retain(|key| {
                let taken = taken.entry(groups.of(id(*key))).or_insert(0);
                *taken += 1;
                *taken <= groups.most
            });
        }
        (self.hits.len() >= plan.k).then(|| {
            let worst = *self.hits.select_nth_unstable(plan.k - 1).1;
            self.hits.truncate(plan.k);
            worst
        })
    }
}

/// Ranges of ids, each of which may give only so many hits.
#[derive(Clone, Copy)]
pub(super) struct Groups<'a> {
    /// The first id of each, ascending.
    pub starts: &'a [Id],
    pub most: usize,
}

impl Groups<'_> {
    fn of(&self, id: Id) -> usize {
        self.starts.partition_point(|&start| start <= id)
    }

    /// Whether to take `id`, one of an ascending series. `state` is where the group of the last one
    /// ends, and how many it has given.
    fn admits(&self, state: &mut (Id, usize), id: Id) -> bool {
        if id >= state.0 {
            *state = (self.starts.get(self.of(id)).copied().unwrap_or(Id::MAX), 0);
        }
        state.1 += 1;
        state.1 <= self.most
    }
}
