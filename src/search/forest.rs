//! Searching the trees of sketches with a beam: down from each root, a level at a time, keeping the
//! nearest blocks.

use fearless_simd::{Level, Simd, dispatch, f32x16, prelude::*};
use patchdex_index::{Effort, Id, IdSet};
use prefetch_index::prefetch_index;

use crate::Result;
use crate::snapshot::Snapshot;
use crate::snapshot::sketches::block::{AXES, Block, FAN};
use crate::snapshot::sketches::{CACHE_LINE, Tree, open_trees};

/// The leaves that are read at each effort, for ten hits among a million patches.
const LEAVES: [f32; 9] = [10.0, 16.0, 24.0, 36.0, 54.0, 80.0, 128.0, 256.0, 768.0];
const DEFAULT_EFFORT: u8 = 8;
/// The hits and the patches that [`LEAVES`] is for.
const REFERENCE_HITS: f32 = 10.0;
const REFERENCE_PATCHES: f32 = 1e6;
/// The leaves that are read grow as these powers of the hits and of the patches.
const HITS_EXPONENT: f32 = 0.6;
const PATCHES_EXPONENT: f32 = 0.25;
/// However few the hits, this fraction of [`LEAVES`] is read.
const MIN_LEAF_FRACTION: f32 = 0.4;
/// However small a tree, it has a leaf read for every so many hits, beyond [`MIN_NODES`].
const HITS_PER_LEAF: usize = 4;
/// The nodes that are read on each level above, for each leaf, and the fewest.
const NODES_PER_LEAF: f32 = 0.3;
const MIN_NODES: usize = 4;
/// The patches whose pixels are fetched, for each leaf, beyond twice the hits.
const FETCHED_PER_LEAF: f32 = 0.25;
/// How many blocks ahead of its use a block is prefetched.
const PREFETCH_AHEAD: usize = 4;

/// A squared distance in the high bits, so that keys sort by it, and a block's number or a patch's id
/// in the low ones.
type Key = u64;
const ID_BITS: u32 = 40;
/// The low bits of a distance's `f32` that a key has no room for. Its sign bit is always 0.
const DROPPED_BITS: u32 = 7;

/// The trees of a collection, and how much of them a query reads.
pub(super) struct Forest<'a> {
    /// Each with the leaves to read.
    trees: Vec<(Tree<'a>, usize)>,
    /// The ids that may be hits, unless that is all that the trees have.
    live: Option<IdSet>,
    /// The length of a shortlist.
    fetched: usize,
}

/// The least `count` of the keys that it is offered.
struct Nearest {
    keys: Vec<Key>,
    count: usize,
    /// No farther one can be among them.
    limit: f32,
}

impl Nearest {
    fn new(count: usize) -> Self {
        Self { keys: Vec::with_capacity(2 * count + FAN), count, limit: f32::INFINITY }
    }

    /// Offers the members of a block that `is_allowed`, as `first` plus their own numbers.
    #[inline(always)]
    fn offer<S: Simd>(
        &mut self,
        simd: S,
        block: &Block,
        query: &[f32; AXES],
        first: Id,
        is_allowed: impl Fn(Id) -> bool,
    ) {
        let distances = block.distances(simd, query);
        let limit = f32x16::splat(simd, self.limit);
        let low = f32x16::from_slice(simd, &distances[..FAN / 2]).simd_le(limit).to_bitmask();
        let high = f32x16::from_slice(simd, &distances[FAN / 2..]).simd_le(limit).to_bitmask();
        let occupied = (1 << block.len.min(FAN as u32)) - 1;
        // One bit for each member that is within the limit.
        let mut lanes = (low | high << (FAN / 2)) & occupied;
        while lanes != 0 {
            let lane = lanes.trailing_zeros() as usize % FAN;
            lanes &= lanes - 1;
            let id = first + Id::from(block.members[lane]);
            if is_allowed(id) {
                // Floats that are not negative are in the order of their bits.
                self.keys
                    .push(Key::from(distances[lane].to_bits() >> DROPPED_BITS) << ID_BITS | id);
            }
        }
        if self.keys.len() >= 2 * self.count {
            self.trim();
        }
    }

    /// Keeps the least `count` keys, and lowers the limit to just above them.
    fn trim(&mut self) {
        if self.keys.len() > self.count {
            let farthest = *self.keys.select_nth_unstable(self.count - 1).1;
            self.keys.truncate(self.count);
            self.limit = f32::from_bits((((farthest >> ID_BITS) + 1) << DROPPED_BITS) as u32);
        }
    }

    /// The numbers or ids, nearest first.
    fn finish(mut self) -> Vec<Id> {
        self.trim();
        self.keys.sort_unstable();
        self.keys.iter_mut().for_each(|key| *key &= (1 << ID_BITS) - 1);
        self.keys
    }
}

impl<'a> Forest<'a> {
    /// `None` unless the collection has the sketch of every patch.
    pub fn open(snapshot: &'a Snapshot, k: usize, effort: Option<Effort>) -> Result<Option<Self>> {
        let trees = open_trees(snapshot)?;
        let live = snapshot.index.ids();
        let covered: IdSet = trees.iter().map(|tree| tree.ids.clone()).collect();
        if live.is_empty() || !live.difference(&covered).is_empty() {
            return Ok(None);
        }
        let total: u64 = trees.iter().map(|tree| tree.patches).sum();
        let effort = effort.map_or(DEFAULT_EFFORT, Effort::get);
        let for_hits = (k as f32 / REFERENCE_HITS).powf(HITS_EXPONENT).max(MIN_LEAF_FRACTION);
        let leaves = LEAVES[usize::from(effort) - 1] * for_hits;
        let for_size = (total as f32 / REFERENCE_PATCHES).max(1.0).powf(PATCHES_EXPONENT);
        // Removed patches still take up room in the leaves, so more of those are read.
        let growth = for_size * total as f32 / live.len() as f32;
        let with_leaves = |tree: Tree<'a>| {
            let fraction = (tree.patches as f32 / total as f32).sqrt();
            let to_read = (leaves * growth * fraction) as usize;
            (tree, to_read.max(MIN_NODES + k / HITS_PER_LEAF))
        };
        Ok(Some(Self {
            live: (live.len() < total).then_some(live),
            trees: trees.into_iter().map(with_leaves).collect(),
            fetched: 2 * k + (FETCHED_PER_LEAF * leaves) as usize,
        }))
    }

    /// The ids of the patches whose sketches are nearest to `patch`.
    pub fn shortlist(&self, patch: &[u8]) -> Result<Vec<Id>> {
        let mut patches = Nearest::new(self.fetched);
        dispatch!(Level::new(), simd => {
            self.trees.iter().try_for_each(
                #[inline(always)]
                |(tree, leaves)| self.descend(simd, tree, *leaves, patch, &mut patches),
            )
        })?;
        Ok(patches.finish())
    }

    #[inline(always)]
    fn descend<S: Simd>(
        &self,
        simd: S,
        tree: &Tree,
        leaves: usize,
        patch: &[u8],
        patches: &mut Nearest,
    ) -> Result<()> {
        let query = tree.axes.project(patch);
        let nodes = ((NODES_PER_LEAF * leaves as f32) as usize).max(MIN_NODES);
        let mut numbers = vec![tree.block_count - 1];
        for height in (0..=tree.height()).rev() {
            let blocks =
                numbers.iter().map(|&number| tree.block(number)).collect::<Result<Vec<_>>>()?;
            let mut children = Nearest::new(if height == 1 { leaves } else { nodes });
            blocks.iter().take(PREFETCH_AHEAD).for_each(|block| prefetch(block));
            for (i, block) in blocks.iter().enumerate() {
                if let Some(upcoming) = blocks.get(i + PREFETCH_AHEAD) {
                    prefetch(upcoming);
                }
                if height == 0 {
                    let is_live = |id| self.live.as_ref().is_none_or(|live| live.contains(id));
                    patches.offer(simd, block, &query, tree.ids.start, is_live);
                } else {
                    children.offer(simd, block, &query, 0, |_| true);
                }
            }
            numbers = children.finish();
        }
        Ok(())
    }
}

#[inline(always)]
fn prefetch(block: &Block) {
    let bytes = bytemuck::bytes_of(block);
    (0..bytes.len()).step_by(CACHE_LINE).for_each(|line| prefetch_index(bytes, line));
}
