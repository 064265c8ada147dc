//! A segment: an immutable tree over distinct codes, with the rows that have each.
//!
//! Codes are grouped into *leaves* of up to 32, and those into nodes of up to 32, up to one root.
//! A node records, for each child, a subcube and a ball that hold every code below it, which bound
//! the distance to any of them. Leaves and nodes are both stored as byte planes, so one vector
//! operation serves all 32 members.

mod bound;
mod build;
mod cells;
mod draft;
mod layout;
mod lookup;
mod spill;
mod split;

use std::ops::Range;

use prefetch_index::prefetch_index;

pub(crate) use self::draft::{Draft, Workspace};
pub(crate) use self::layout::Layout;
use crate::store::Mapped;
use crate::{Code, Id, IdSet, Result};

/// The most members of a leaf or node.
pub(crate) const FAN: usize = 32;
/// The planes of a node: its children's centres, their constant bits, and their radii.
pub(crate) const BOUND_PLANES: usize = 2 * Code::BYTES + 1;
/// The most codes in a segment.
pub const SEGMENT_CODES: u64 = (1 << 31) - 1;
const CACHE_LINE: usize = 64;
/// The codes that are looked up together, so that their cache misses overlap.
const LOOKUP_BATCH: usize = 32;
/// In a slot: the rest is where the code's rows begin in the repeats. In a repeat: it is the last.
const FLAG: u32 = 1 << 31;

pub(crate) struct Segment {
    pub content: Mapped,
    pub layout: Layout,
    /// The id of each row.
    pub ids: IdSet,
}

/// The members of a leaf or node. Codes are numbered first, then leaves, then each level of nodes.
#[derive(Clone, Copy)]
pub(crate) struct Block {
    pub start: u32,
    pub len: u8,
}

/// A segment's arrays.
#[derive(Clone, Copy)]
pub(crate) struct Tree<'a> {
    pub segment: &'a Segment,
    /// The number of distinct codes.
    pub codes: u32,
    /// 12 planes for each leaf.
    planes: &'a [u8],
    /// [`BOUND_PLANES`] for each node.
    bounds: &'a [u8],
    /// The first member of each leaf and node.
    pub starts: &'a [u32],
    /// For each code, its only row or else where its rows are.
    pub slots: &'a [u32],
    repeats: &'a [u32],
    /// For each row, its code's number. Empty in an index without lookup.
    code_numbers: &'a [u32],
}

impl Segment {
    pub fn tree(&self) -> Tree<'_> {
        let sections = self.layout.sections();
        let words = |section: Range<usize>| bytemuck::cast_slice(&self.content[section]);
        Tree {
            segment: self,
            codes: self.layout.codes,
            planes: &self.content[sections.planes],
            bounds: &self.content[sections.bounds],
            starts: words(sections.starts),
            slots: words(sections.slots),
            repeats: words(sections.repeats),
            code_numbers: words(sections.code_numbers),
        }
    }

    /// The tags of `count` rows from `first` on.
    #[inline]
    pub fn tags(&self, first: u64, count: u64) -> &[u8] {
        let length = |rows: u64| rows as usize * usize::from(self.layout.tag_bytes);
        let from_end = length(u64::from(self.layout.rows) - first);
        let tags = &self.content[self.content.len() - from_end..][..length(count)];
        self.content.touch_all(tags);
        tags
    }

    /// The tags of each run of `ids`, which must be among its own.
    pub fn tags_of(&self, ids: &IdSet) -> impl Iterator<Item = &[u8]> {
        ids.ranges()
            .map(|run| self.tags(self.ids.rank(run.start).unwrap_or(0), run.end - run.start))
    }

    /// Takes note of an impossible value, and gives a reader something harmless in its place.
    #[cold]
    fn damage<T>(&self, substitute: T) -> T {
        self.content.mark_damaged("its tree makes no sense");
        substitute
    }
}

impl<'a> Tree<'a> {
    pub fn root(&self) -> Block {
        self.touched_block(self.starts.len() - 2)
    }

    fn touched_block(&self, index: usize) -> Block {
        self.segment.content.touch(&self.starts[index..index + 2]);
        self.block(index)
    }

    /// Checks all that a visit to `block` reads: its planes, and where a node's children are.
    #[inline(always)]
    pub fn touch(&self, block: Block) {
        let (array, range) = self.planes(block);
        self.segment.content.touch(&array[range]);
        if let Some(first) = block.start.checked_sub(self.codes) {
            self.segment.content.touch(&self.starts[first as usize..][..=block.len.into()]);
        }
    }

    #[inline(always)]
    fn slot(&self, code_number: u32) -> u32 {
        let slot = &self.slots[code_number as usize..][..1];
        self.segment.content.touch(slot);
        slot[0]
    }

    /// The members of leaf or node number `index`. They always come before it, so walks end.
    #[inline(always)]
    fn block(&self, index: usize) -> Block {
        let start = self.starts[index];
        let end = self.starts[index + 1];
        let limit = if start < self.codes { self.codes } else { self.codes + index as u32 };
        if end.wrapping_sub(start).wrapping_sub(1) >= FAN as u32 || start >= end || end > limit {
            return self.segment.damage(Block { start: 0, len: 1 });
        }
        Block { start, len: (end - start) as u8 }
    }

    /// The members of a node's child.
    #[inline(always)]
    pub fn child(&self, node: Block, lane: usize) -> Block {
        self.block((node.start - self.codes) as usize + lane)
    }

    #[inline(always)]
    pub fn is_leaf(&self, block: Block) -> bool {
        block.start < self.codes
    }

    /// Leaf number `index`, checked.
    fn leaf(&self, index: usize) -> Block {
        let block = self.touched_block(index);
        if !self.is_leaf(block) {
            return self.segment.damage(Block { start: 0, len: 1 });
        }
        self.touch(block);
        block
    }

    pub fn leaves(&self) -> impl Iterator<Item = Block> {
        (0..self.segment.layout.leaves as usize).map(|index| self.leaf(index))
    }

    /// The array that holds a block's planes, and where they are. [`FAN`] more bytes follow them.
    #[inline(always)]
    pub fn planes(&self, block: Block) -> (&'a [u8], Range<usize>) {
        let (array, first, planes) = match block.start.checked_sub(self.codes) {
            None => (self.planes, block.start as usize, Code::BYTES),
            Some(first) => (self.bounds, first as usize, BOUND_PLANES),
        };
        (array, first * planes..(first + usize::from(block.len)) * planes)
    }

    pub fn code(&self, leaf: Block, lane: usize) -> Code {
        let planes = &self.planes[leaf.start as usize * Code::BYTES..];
        Code(std::array::from_fn(|plane| planes[plane * usize::from(leaf.len) + lane]))
    }

    /// About `count` codes from all over it.
    pub fn sample(&self, count: usize) -> impl Iterator<Item = Code> {
        let leaves = self.segment.layout.leaves as usize;
        (0..leaves).step_by(leaves.div_ceil(count)).map(|index| self.code(self.leaf(index), 0))
    }

    /// Every distinct code, with its number.
    pub fn distinct(&self) -> impl Iterator<Item = (u32, Code)> {
        self.leaves().flat_map(move |leaf| {
            (0..leaf.len)
                .map(move |lane| (leaf.start + u32::from(lane), self.code(leaf, lane.into())))
        })
    }

    /// The id of the code with this number, if it has just one.
    #[inline(always)]
    pub fn only_id(&self, code_number: u32) -> Option<Id> {
        // A slot with its flag set is past every row.
        self.segment.ids.select(self.slot(code_number).into())
    }

    /// The ids of the code with this number, in ascending order, while `visit` returns true.
    #[inline(always)]
    pub fn ids(&self, code_number: u32, mut visit: impl FnMut(Id) -> bool) {
        let visit = |row: u32| match self.segment.ids.select(row.into()) {
            Some(id) => visit(id),
            None => self.segment.damage(false),
        };
        match rows(self.slot(code_number), self.repeats, visit) {
            Some([]) => {}
            Some(read) => self.segment.content.touch_all(read),
            None => self.segment.damage(()),
        }
    }

    /// Calls `visit` with each of the `wanted` ids and its code, in no particular order.
    pub fn read(
        &self,
        wanted: &IdSet,
        mut visit: impl FnMut(Id, Code) -> Result<()>,
    ) -> Result<()> {
        // Looking a row up costs about as much as passing over 16 in order.
        if self.code_numbers.is_empty() || wanted.len() > self.code_numbers.len() as u64 / 16 {
            for (code_number, code) in self.distinct() {
                let mut outcome = Ok(());
                self.ids(code_number, |id| {
                    if wanted.contains(id) {
                        outcome = visit(id, code);
                    }
                    outcome.is_ok()
                });
                outcome?;
            }
            return Ok(());
        }
        // A batch's leaves are all asked for before the first is read.
        let mut ids =
            wanted.ranges().flatten().filter_map(|id| Some((id, self.segment.ids.rank(id)?)));
        let mut batch = Vec::with_capacity(LOOKUP_BATCH);
        loop {
            batch.extend(
                ids.by_ref().take(LOOKUP_BATCH).map(|(id, row)| (id, self.look_up(row as usize))),
            );
            if batch.is_empty() {
                return Ok(());
            }
            for (id, (leaf, lane)) in batch.drain(..) {
                visit(id, self.code(leaf, lane))?;
            }
        }
    }

    /// The leaf and the lane of a row's code. The leaf is on its way to the cache.
    #[inline]
    fn look_up(&self, row: usize) -> (Block, usize) {
        self.segment.content.touch(&self.code_numbers[row..][..1]);
        self.locate_code(self.code_numbers[row])
    }

    /// The leaf and the lane of the code with this number. The leaf is on its way to the cache.
    #[inline]
    pub fn locate_code(&self, code_number: u32) -> (Block, usize) {
        let leaves = &self.starts[..self.segment.layout.leaves as usize];
        // Damage may lead this search astray, but the leaf that it ends at is checked.
        let leaf =
            self.leaf(leaves.partition_point(|&start| start <= code_number).saturating_sub(1));
        let lane = code_number.wrapping_sub(leaf.start) as usize;
        let (planes, bytes) = self.planes(leaf);
        for line in 0..=FAN * Code::BYTES / CACHE_LINE {
            prefetch_index(planes, bytes.end.min(bytes.start + line * CACHE_LINE));
        }
        (leaf, if lane < leaf.len.into() { lane } else { self.segment.damage(0) })
    }
}

/// Visits the rows of a slot, in ascending order, while `visit` returns true. It returns the repeats
/// that it has read, or `None` if they never end.
#[inline(always)]
fn rows(slot: u32, repeats: &[u32], mut visit: impl FnMut(u32) -> bool) -> Option<&[u32]> {
    if slot & FLAG == 0 {
        visit(slot);
        return Some(&[]);
    }
    let repeats = repeats.get((slot & !FLAG) as usize..)?;
    let last = repeats.iter().position(|&repeat| !visit(repeat & !FLAG) || repeat & FLAG != 0)?;
    Some(&repeats[..=last])
}
