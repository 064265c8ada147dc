//! Sketches: how a collection that keeps pixels finds their true nearest.
//!
//! Each patch has a sketch of 24 bytes, and those lie in the leaves of a tree. A query's own pixels lead
//! it to a few dozen leaves, whose sketches name the few patches that are worth fetching.
//!
//! A tree is an attachment that covers a range of ids. It follows its codes in a commit of its own.

pub(crate) mod axes;
pub(crate) mod block;

use std::ops::Range;

use patchdex_index::{Attachment, Id};

use self::axes::Axes;
use self::block::{Block, FAN};
use super::Snapshot;
use crate::error::FileError;
use crate::{Error, Result};

pub(crate) const PREFIX: &str = "sketches-";
/// The bytes of a cache line. The blocks begin on one.
pub(crate) const CACHE_LINE: usize = 64;

/// Its attachment has the number of its patches, its axes, and its blocks. The last is the root.
pub(crate) struct Tree<'a> {
    pub name: &'a str,
    content: Attachment<'a>,
    pub ids: Range<Id>,
    pub patches: u64,
    pub axes: Axes<'a>,
    /// The byte at which its blocks begin.
    blocks_start: usize,
    pub block_count: u64,
}

pub(crate) fn is_attachment(name: &str) -> bool {
    name.starts_with(PREFIX)
}

/// Where the blocks begin, for patches of `width` values.
pub(crate) fn get_header_length(width: usize) -> usize {
    (size_of::<u64>() + size_of::<f32>() * Axes::count(width)).next_multiple_of(CACHE_LINE)
}

/// In order of id.
pub(crate) fn open_trees(snapshot: &Snapshot) -> Result<Vec<Tree<'_>>> {
    let mut trees = Vec::new();
    for (name, _) in snapshot.index.attachments().filter(|(name, _)| is_attachment(name)) {
        trees.push(Tree::open(snapshot, name)?);
    }
    trees.sort_by_key(|tree| tree.ids.start);
    Ok(trees)
}

/// The ids that a tree covers, from a name such as `sketches-0-5000`.
fn parse_id_range(name: &str) -> Option<Range<Id>> {
    let (first, end) = name.strip_prefix(PREFIX)?.split_once('-')?;
    Some(first.parse().ok()?..end.parse().ok()?)
}

impl<'a> Tree<'a> {
    fn open(snapshot: &'a Snapshot, name: &'a str) -> Result<Self> {
        let index = &snapshot.index;
        let damaged =
            || Error::file(index.path(), FileError::InconsistentIndex { part: "sketches" });
        let width = snapshot.model.shape().values();
        let blocks_start = get_header_length(width);
        let ids = parse_id_range(name).ok_or_else(damaged)?;
        let content = index.checked_attachment(name).ok_or_else(damaged)?;
        let (patches, axes) =
            content.get(0..blocks_start)?.split_first_chunk().ok_or_else(damaged)?;
        let patches = u64::from_le_bytes(*patches);
        let block_count = ((content.len() - blocks_start) / size_of::<Block>()) as u64;
        if !(1..=block_count * FAN as u64).contains(&patches) {
            return Err(damaged());
        }
        let axes = Axes::new(bytemuck::cast_slice(axes), width);
        Ok(Self { name, content, ids, patches, axes, blocks_start, block_count })
    }

    /// The levels of nodes above its leaves.
    pub fn height(&self) -> u32 {
        (self.patches - 1).max(1).ilog(FAN as u64)
    }

    #[inline(always)]
    pub fn block(&self, number: u64) -> Result<&Block> {
        let start = self.blocks_start + number as usize * size_of::<Block>();
        Ok(bytemuck::from_bytes(self.content.get(start..start + size_of::<Block>())?))
    }
}
