//! Building a segment's tree, a bucket of codes at a time.
//!
//! A bucket's leaves go straight to the file. The arrays that follow them wait in spools, and only the
//! upper levels of the tree stay in memory. A segment that fits in memory is one bucket.

use std::io::{Read, Seek, Write};
use std::ops::Range;

use rayon::prelude::*;
use tempfile::SpooledTempFile;

use super::bound::Bound;
use super::draft::Workspace;
use super::lookup::Lookup;
use super::split::{self, Entry, Group, code_of};
use super::{FAN, FLAG, Layout};
use crate::error::At;
use crate::header::HEADER;
use crate::{Cancelled, Result};

/// One of several buckets has this many levels of nodes of its own. Those above span buckets.
const LEVELS_IN_BUCKET: usize = 3;

pub(crate) type Put<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

/// The leaves, or the nodes of one height.
struct Level {
    /// The number of members of each.
    lengths: Vec<u8>,
    /// Of nodes: the planes of their children's bounds.
    planes: SpooledTempFile,
}

pub(super) struct Builder<'a, 'b> {
    layout: Layout,
    workspace: &'a Workspace,
    has_buckets: bool,
    cancelled: Cancelled<'a>,
    out: Output<'b>,
    slots: SpooledTempFile,
    repeats: SpooledTempFile,
    lookup: Option<Lookup>,
    /// From the leaves up.
    levels: Vec<Level>,
    /// The blocks of the highest level so far.
    top: Vec<Group>,
    top_bounds: Vec<Bound>,
}

impl<'a, 'b> Builder<'a, 'b> {
    pub fn new(
        layout: Layout,
        workspace: &'a Workspace,
        has_buckets: bool,
        cancelled: Cancelled<'a>,
        put: Put<'b>,
    ) -> Result<Self> {
        Ok(Self {
            lookup: layout
                .lookup
                .then(|| Lookup::new(layout.rows as usize, workspace))
                .transpose()?,
            layout,
            workspace,
            has_buckets,
            cancelled,
            out: Output { put, position: HEADER },
            slots: workspace.spool(),
            repeats: workspace.spool(),
            levels: Vec::new(),
            top: Vec::new(),
            top_bounds: Vec::new(),
        })
    }

    /// Adds a bucket, which a split of this `depth` parts from the last.
    pub fn add(&mut self, entries: &mut Vec<Entry>, depth: u8) -> Result<()> {
        let repeats = deduplicate(entries, self.layout.repeats);
        let mut groups = split::leaves(entries, self.cancelled);
        self.cancelled.check_cancelled()?;
        self.add_rows(entries, &repeats)?;

        // The entries below each block of the level.
        let mut spans = members(&groups);
        write_planes(&spans, entries, |&entry| code_of(entry).0, &mut |bytes| self.out.put(bytes))?;
        self.level(0).lengths.extend(groups.iter().map(|leaf| leaf.len));
        for height in 1.. {
            let bounds: Vec<Bound> =
                spans.par_iter().map(|span| Bound::of(&entries[span.clone()])).collect();
            let is_top =
                if self.has_buckets { height > LEVELS_IN_BUCKET } else { groups.len() == 1 };
            if is_top {
                // Its own splits lie below all that part buckets.
                groups
                    .iter_mut()
                    .for_each(|group| group.depth = group.depth.saturating_add(u8::MAX / 2));
                groups[0].depth = depth;
                self.top.extend(groups);
                self.top_bounds.extend(bounds);
                break;
            }
            groups = split::nodes(&groups);
            let children = self.add_nodes(height, &groups, &bounds)?;
            spans =
                children.iter().map(|own| spans[own.start].start..spans[own.end - 1].end).collect();
        }
        Ok(())
    }

    /// Keeps which rows the distinct `entries` stand for.
    fn add_rows(&mut self, entries: &[Entry], repeats: &[u32]) -> Result<()> {
        let directory = &self.workspace.directory;
        for entries in entries.chunks(1 << 16) {
            let slots: Vec<u32> = entries.iter().map(|&entry| entry as u32).collect();
            self.slots.write_all(bytemuck::cast_slice(&slots)).at(directory)?;
        }
        self.repeats.write_all(bytemuck::cast_slice(repeats)).at(directory)?;
        let Layout { codes: first_code, repeats: first_repeat, .. } = self.layout;
        if let Some(lookup) = &mut self.lookup {
            lookup.add(|take| {
                for (&entry, code_number) in entries.iter().zip(first_code..) {
                    let slot = entry as u32;
                    let own_slot = if slot & FLAG == 0 { slot } else { slot - first_repeat };
                    super::rows(own_slot, repeats, |row| {
                        take([row, code_number]);
                        true
                    });
                }
            })?;
        }
        self.layout.codes += entries.len() as u32;
        self.layout.repeats += repeats.len() as u32;
        Ok(())
    }

    fn level(&mut self, height: usize) -> &mut Level {
        if height == self.levels.len() {
            self.levels.push(Level { lengths: Vec::new(), planes: self.workspace.spool() });
        }
        &mut self.levels[height]
    }

    /// Adds `nodes` whose children have these `bounds`, and returns which are whose.
    fn add_nodes(
        &mut self,
        height: usize,
        nodes: &[Group],
        bounds: &[Bound],
    ) -> Result<Vec<Range<usize>>> {
        let directory = &self.workspace.directory;
        let children = members(nodes);
        let level = self.level(height);
        level.lengths.extend(nodes.iter().map(|node| node.len));
        write_planes(&children, bounds, Bound::bytes, &mut |bytes| {
            level.planes.write_all(bytes).at(directory)
        })?;
        Ok(children)
    }

    /// Adds the levels above the buckets, and writes all that follows the leaves.
    pub fn finish(mut self, tags: SpooledTempFile) -> Result<Layout> {
        while self.top.len() > 1 {
            let nodes = split::nodes(&self.top);
            let bounds = std::mem::take(&mut self.top_bounds);
            let children = self.add_nodes(self.levels.len(), &nodes, &bounds)?;
            self.top_bounds = children.into_iter().map(|own| Bound::around(&bounds[own])).collect();
            self.top = nodes;
        }
        let Self {
            mut layout,
            workspace,
            cancelled,
            mut out,
            slots,
            repeats,
            lookup,
            mut levels,
            ..
        } = self;
        layout.leaves = levels[0].lengths.len() as u32;
        layout.blocks = levels.iter().map(|level| level.lengths.len() as u32).sum();
        let sections = layout.sections();
        let copy = |spool: &mut SpooledTempFile, out: &mut Output| -> Result<()> {
            spool.rewind().at(&workspace.directory)?;
            let mut buffer = Vec::new();
            while Read::take(&mut *spool, 1 << 20)
                .read_to_end(&mut buffer)
                .at(&workspace.directory)?
                > 0
            {
                cancelled.check_cancelled()?;
                out.put(&buffer)?;
                buffer.clear();
            }
            Ok(())
        };
        copy(&mut { repeats }, out.at(sections.repeats.start)?)?;
        copy(&mut { slots }, out.at(sections.slots.start)?)?;
        out.at(sections.bounds.start)?;
        levels.iter_mut().try_for_each(|level| copy(&mut level.planes, &mut out))?;
        out.at(sections.starts.start)?.put(&0u32.to_le_bytes())?;
        let mut end = 0u32;
        for lengths in levels.iter().flat_map(|level| level.lengths.chunks(1 << 16)) {
            let ends = lengths.iter().map(|&length| {
                end += u32::from(length);
                end
            });
            out.put(bytemuck::cast_slice(&ends.collect::<Vec<u32>>()))?;
        }
        out.at(sections.code_numbers.start)?;
        if let Some(lookup) = lookup {
            lookup.finish(|code_numbers| {
                cancelled
                    .check_cancelled()
                    .and_then(|()| out.put(bytemuck::cast_slice(code_numbers)))
            })?;
        }
        copy(&mut { tags }, &mut out)?;
        Ok(layout)
    }
}

/// The members of each of `groups`, which follow one another.
fn members(groups: &[Group]) -> Vec<Range<usize>> {
    let mut end = 0;
    let own = |group: &Group| {
        end += usize::from(group.len);
        end - usize::from(group.len)..end
    };
    groups.iter().map(own).collect()
}

/// Leaves one entry for each distinct code, with its slot, and returns the repeats. Those of the
/// segment so far are `earlier`.
fn deduplicate(entries: &mut Vec<Entry>, earlier: u32) -> Vec<u32> {
    entries.par_sort_unstable();
    let mut repeats = Vec::new();
    let mut kept = 0;
    let mut start = 0;
    while let Some(&first) = entries.get(start) {
        let equal = entries[start..].iter().take_while(|&entry| entry >> 32 == first >> 32).count();
        let mut slot = first as u32;
        if equal > 1 {
            slot = FLAG | (earlier + repeats.len() as u32);
            repeats.extend(entries[start..start + equal - 1].iter().map(|&entry| entry as u32));
            repeats.push(FLAG | entries[start + equal - 1] as u32);
        }
        entries[kept] = first >> 32 << 32 | u128::from(slot);
        kept += 1;
        start += equal;
    }
    entries.truncate(kept);
    repeats
}

/// The file, and how far it has got.
struct Output<'a> {
    put: Put<'a>,
    position: usize,
}

impl Output<'_> {
    fn put(&mut self, bytes: &[u8]) -> Result<()> {
        self.position += bytes.len();
        (self.put)(bytes)
    }

    /// Fills it with zeros up to `position`.
    fn at(&mut self, position: usize) -> Result<&mut Self> {
        self.put(&vec![0; position - self.position])?;
        Ok(self)
    }
}

/// For each of `blocks`: the first byte of each of its `members`, then the second of each, and so on.
fn write_planes<T: Sync, const N: usize>(
    blocks: &[Range<usize>],
    members: &[T],
    bytes: impl Fn(&T) -> [u8; N] + Sync,
    put: Put,
) -> Result<()> {
    const TASK: usize = 512;
    let task = |blocks: &[Range<usize>]| {
        let mut planes = Vec::with_capacity(blocks.len() * FAN * N);
        for block in blocks {
            let start = planes.len();
            planes.resize(start + block.len() * N, 0);
            for (lane, member) in members[block.clone()].iter().enumerate() {
                for (plane, byte) in bytes(member).into_iter().enumerate() {
                    planes[start + plane * block.len() + lane] = byte;
                }
            }
        }
        planes
    };
    for blocks in blocks.chunks(32 * TASK) {
        let parts: Vec<Vec<u8>> = blocks.par_chunks(TASK).map(task).collect();
        parts.iter().try_for_each(|part| put(part))?;
    }
    Ok(())
}
