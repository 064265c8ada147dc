//! The vector kernels for many queries at once: each lane holds one query, as in a ray tracer's packets.
//!
//! A node or leaf is read once for all the queries that have reached it, and its members are broadcast
//! one by one. Vectors of any width stay full, and no branch depends on a single query.

use fearless_simd::{prelude::*, u8x32, u16x16, u32x8};

use super::kernel::{Approach, Mask, Planes, count};
use crate::Code;
use crate::segment::{BOUND_PLANES, Block, FAN, Tree};

/// The 32-bit words of a code.
const WORDS: usize = Code::BYTES / 4;
/// The lanes of the widest vector. A packet has this much room after its last query.
const PADDING: usize = 16;

/// A query's number above two bytes: one more than its reach, and one more than its limit. So a
/// ticket of zero, which pads a vector, is near to nothing.
#[derive(Clone, Copy)]
pub(super) struct Ticket(u32);

impl Ticket {
    /// The most queries that tickets tell apart.
    pub const QUERIES: usize = 1 << 16;

    #[inline(always)]
    pub fn new(query: u32, reach: u8, limit: u8) -> Self {
        Self(query << 16 | (u32::from(reach) + 1) << 8 | (u32::from(limit) + 1))
    }
}

/// Some queries, with an array for each word of their codes.
#[derive(Default)]
pub(super) struct Packet {
    words: [Vec<u32>; WORDS],
    tickets: Vec<u32>,
    len: usize,
}

/// The members of a block, with an array for each of their words.
type Members = [[u32; FAN]; WORDS];

/// The bounds of a node's children.
pub(super) struct Children {
    centres: Members,
    constant_bits: Members,
    radii: [u8; FAN],
}

impl Children {
    #[inline(always)]
    pub fn of<S: Simd>(simd: S, tree: &Tree, node: Block) -> Self {
        let planes = Planes::<BOUND_PLANES>::of(tree, node);
        Self {
            centres: members(simd, &planes, 0),
            constant_bits: members(simd, &planes, Code::BYTES),
            radii: planes.load(simd, 2 * Code::BYTES).into(),
        }
    }
}

impl Packet {
    #[inline(always)]
    fn make_room(&mut self, queries: usize) {
        if self.tickets.len() < queries + PADDING {
            for column in self.words.iter_mut().chain([&mut self.tickets]) {
                column.resize(queries + PADDING, 0);
            }
        }
    }

    /// Replaces its queries.
    #[inline(always)]
    pub fn fill(&mut self, queries: impl ExactSizeIterator<Item = (Code, Ticket)>) {
        self.len = queries.len();
        self.make_room(self.len);
        let [first, second, third] = &mut self.words;
        let lanes = first.iter_mut().zip(second).zip(third).zip(&mut self.tickets);
        for ((((first, second), third), lane), (code, ticket)) in lanes.zip(queries) {
            [*first, *second, *third] = bytemuck::cast(code);
            *lane = ticket.0;
        }
        self.pad();
    }

    #[inline(always)]
    fn pad(&mut self) {
        self.tickets[self.len..][..PADDING].fill(0);
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// The numbers of its queries.
    #[inline(always)]
    pub fn queries(&self) -> impl Iterator<Item = u32> {
        self.tickets[..self.len].iter().map(|ticket| ticket >> 16)
    }

    /// The words and the tickets of a vector of queries, from number `first` on.
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, first: usize) -> ([S::u32s; WORDS], S::u32s) {
        let lanes = first..first + S::u32s::LEN;
        let [a, b, c] = &self.words;
        let words = [
            S::u32s::from_slice(simd, &a[lanes.clone()]),
            S::u32s::from_slice(simd, &b[lanes.clone()]),
            S::u32s::from_slice(simd, &c[lanes.clone()]),
        ];
        (words, S::u32s::from_slice(simd, &self.tickets[lanes]))
    }

    /// Copies into `chosen` the queries that should visit child number `lane`.
    #[inline(always)]
    pub fn choose<S: Simd>(
        &self,
        simd: S,
        children: &Children,
        lane: usize,
        is_approximate: bool,
        chosen: &mut Self,
    ) {
        let centre = broadcast(simd, &children.centres, lane);
        let constant = broadcast(simd, &children.constant_bits, lane);
        let radius = S::u32s::splat(simd, children.radii[lane].into());
        chosen.make_room(self.len);
        let mut len = 0;
        for first in (0..self.len).step_by(S::u32s::LEN) {
            let (words, tickets) = self.load(simd, first);
            let [a, b, c] = [words[0] ^ centre[0], words[1] ^ centre[1], words[2] ^ centre[2]];
            let approach = Approach {
                fixed: count([a & constant[0], b & constant[1], c & constant[2]]),
                central: count([a, b, c]),
                radius,
            };
            let mut wanted = approach.bounds().simd_lt(tickets & 0xff);
            if is_approximate {
                wanted &= approach.estimates().simd_lt(tickets >> 8 & 0xff);
            }
            let lanes = len..len + S::u32s::LEN;
            for (word, column) in words.into_iter().zip(&mut chosen.words) {
                word.compress(wanted).store_slice(&mut column[lanes.clone()]);
            }
            tickets.compress(wanted).store_slice(&mut chosen.tickets[lanes]);
            len += wanted.to_bitmask().count_ones() as usize;
        }
        chosen.len = len;
        chosen.pad();
    }

    /// Calls `found` with the number of each query that has a code of `leaf` within its limit.
    #[inline(always)]
    pub fn probe<S: Simd>(&self, simd: S, tree: &Tree, leaf: Block, mut found: impl FnMut(u32)) {
        let codes = members(simd, &Planes::<{ Code::BYTES }>::of(tree, leaf), 0);
        for first in (0..self.len).step_by(S::u32s::LEN) {
            let (words, tickets) = self.load(simd, first);
            let mut nearest = S::u32s::splat(simd, u32::MAX);
            for lane in 0..usize::from(leaf.len).min(FAN) {
                nearest = nearest.min(distances(words, broadcast(simd, &codes, lane)));
            }
            for lane in Mask(nearest.simd_lt(tickets & 0xff).to_bitmask() as u32) {
                found(self.tickets[first + lane] >> 16);
            }
        }
    }
}

/// For each of `queries`, a distance within which it has `k` codes of `trees`, or else the longest.
///
/// The codes in one lane of all leaves are a *stripe*. Near codes mostly share a leaf, and so lie in
/// different stripes: the `k`th lowest of the stripes' minima is close to the true limit.
#[inline(always)]
pub(super) fn limits_by_stripes<S: Simd>(
    simd: S,
    trees: &[Tree],
    queries: &Packet,
    k: usize,
) -> Vec<u8> {
    let mut leaves = Vec::new();
    for tree in trees {
        for leaf in tree.leaves() {
            leaves.push((members(simd, &Planes::<{ Code::BYTES }>::of(tree, leaf), 0), leaf.len));
        }
    }
    let farthest = S::u32s::splat(simd, Code::BITS as u32);
    let zero = S::u32s::splat(simd, 0);
    let mut limits = Vec::with_capacity(queries.len + PADDING);
    for first in (0..queries.len).step_by(S::u32s::LEN) {
        let (words, _) = queries.load(simd, first);
        let mut minima = [farthest; FAN];
        for (codes, len) in &leaves {
            for (lane, minimum) in minima.iter_mut().enumerate().take((*len).into()) {
                *minimum = minimum.min(distances(words, broadcast(simd, codes, lane)));
            }
        }
        // A binary search for the largest distance that fewer than `k` minima are below.
        let mut limit = zero;
        for bit in (0..=Code::BITS.ilog2()).rev() {
            let tried = limit + (1 << bit);
            let mut below = zero;
            for minimum in minima {
                below = minimum.simd_lt(tried).select(below + 1, below);
            }
            limit = below.simd_lt(k as u32).select(tried, limit);
        }
        limits.extend(limit.min(farthest).as_slice().iter().map(|&limit| limit as u8));
    }
    limits.truncate(queries.len);
    limits
}

#[inline(always)]
fn distances<S: Simd, V: SimdInt<S>>(queries: [V; WORDS], code: [V; WORDS]) -> V {
    count([queries[0] ^ code[0], queries[1] ^ code[1], queries[2] ^ code[2]])
}

#[inline(always)]
fn broadcast<S: Simd>(simd: S, members: &Members, lane: usize) -> [S::u32s; WORDS] {
    [
        S::u32s::splat(simd, members[0][lane]),
        S::u32s::splat(simd, members[1][lane]),
        S::u32s::splat(simd, members[2][lane]),
    ]
}

/// Turns the twelve byte planes from `first` on into three planes of words.
#[inline(always)]
fn members<S: Simd, const N: usize>(simd: S, planes: &Planes<N>, first: usize) -> Members {
    #[inline(always)]
    fn pairs<S: Simd>(low: u8x32<S>, high: u8x32<S>) -> [u16x16<S>; 2] {
        let (front, back) = low.interleave(high);
        [front.bitcast(), back.bitcast()]
    }
    let mut members = [[0; FAN]; WORDS];
    for (word, members) in members.iter_mut().enumerate() {
        let plane = first + 4 * word;
        let low = pairs(planes.load(simd, plane), planes.load(simd, plane + 1));
        let high = pairs(planes.load(simd, plane + 2), planes.load(simd, plane + 3));
        for half in 0..2 {
            let (front, back) = low[half].interleave(high[half]);
            front.bitcast::<u32x8<S>>().store_slice(&mut members[16 * half..][..8]);
            back.bitcast::<u32x8<S>>().store_slice(&mut members[16 * half + 8..][..8]);
        }
    }
    members
}
