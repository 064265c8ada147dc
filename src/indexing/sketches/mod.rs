//! Building the trees of sketches that a commit lacks.

mod build;

use std::ops::Range;

use patchdex_index::{Id, IdSet, Writer};
use rayon::prelude::*;

use self::build::Item;
use crate::snapshot::Snapshot;
use crate::snapshot::pixels::Packs;
use crate::snapshot::sketches::axes::{self, Axes};
use crate::snapshot::sketches::{PREFIX, Tree, get_header_length, is_attachment, open_trees};
use crate::{Progress, Result};

/// The most patches in a tree. Building one takes 56 bytes for each.
const MAX_PATCHES: u64 = 12_000_000;
/// A tree is built again with the new patches unless it is this many times their number.
const GROWTH: u64 = 4;
/// The patches whose principal axes are taken.
const SAMPLE: u64 = 8192;
/// The patches that one thread sketches at a time.
const PATCHES_PER_TASK: usize = 1 << 12;

/// Commits the sketches that `snapshot`, which is the last commit of `writer`, lacks.
pub(super) fn complete_trees(
    writer: &mut Writer,
    snapshot: &Snapshot,
    progress: &dyn Progress,
) -> Result<()> {
    let live = snapshot.index.ids();
    let all = open_trees(snapshot)?;
    let kept = select_kept_trees(&all, &live);
    let mut rest = live.difference(&kept.iter().map(|tree| tree.ids.clone()).collect());
    if rest.is_empty() && kept.len() == all.len() {
        return Ok(());
    }
    writer.retain_attachments(|name| {
        !is_attachment(name) || kept.iter().any(|tree| tree.name == name)
    });
    progress.stage("Sketching patches", rest.len());
    while let Some(first) = rest.select(0) {
        // A tree ends before the next one that is kept, and its ids must fit in 32 bits.
        let next_kept = kept.iter().map(|tree| tree.ids.start).find(|&start| start > first);
        let end = next_kept.unwrap_or(Id::MAX).min(first + Id::from(u32::MAX));
        let ids = rest.intersection(&(first..end).into()).slice(0..MAX_PATCHES);
        attach_tree(writer, snapshot, &ids, progress)?;
        rest = rest.difference(&ids);
    }
    Ok(writer.checkpoint()?)
}

/// The `trees` that need not be built again, when the index has the ids `live`.
fn select_kept_trees<'a>(trees: &'a [Tree<'a>], live: &IdSet) -> Vec<&'a Tree<'a>> {
    let live_in = |ids: Range<Id>| live.intersection(&ids.into()).len();
    // A tree that has lost half of its patches is built again.
    let mut kept: Vec<&Tree> =
        trees.iter().filter(|tree| 2 * live_in(tree.ids.clone()) > tree.patches).collect();
    // So are the last ones, while they are small beside the new patches after them.
    while let Some(last) = kept.last() {
        let old = live_in(last.ids.clone());
        let new = live_in(last.ids.end..Id::MAX);
        if old >= GROWTH * new || old + new > MAX_PATCHES {
            break;
        }
        kept.pop();
    }
    kept
}

/// Builds the tree of the patches `ids`, and attaches it to the next commit.
fn attach_tree(
    writer: &mut Writer,
    snapshot: &Snapshot,
    ids: &IdSet,
    progress: &dyn Progress,
) -> Result<()> {
    let packs = Packs::open(snapshot)?;
    let width = snapshot.model.shape().values();
    let first = ids.select(0).unwrap_or(0);
    let mut sample = Vec::new();
    let odd_step = ids.len().div_ceil(SAMPLE) as usize | 1;
    for rank in (0..ids.len()).step_by(odd_step) {
        packs.copy_patch(ids.select(rank).unwrap_or(first), &mut sample)?;
    }
    let numbers = axes::fit(&sample, width);
    let axes = Axes::new(&numbers, width);
    let new_item = |id: Id| Item { sketch: [0; _], id: (id - first) as u32, projection: 0 };
    let mut items = Vec::with_capacity(ids.len() as usize);
    items.extend(ids.ranges().flatten().map(new_item));
    items.par_chunks_mut(PATCHES_PER_TASK).try_for_each(|items| {
        let mut patch = Vec::new();
        for item in &mut *items {
            patch.clear();
            packs.copy_patch(first + Id::from(item.id), &mut patch)?;
            item.sketch = axes.sketch(&patch);
        }
        progress.tick(items.len() as u64)
    })?;
    let end = first + Id::from(items[items.len() - 1].id) + 1;

    let mut head = [&ids.len().to_le_bytes(), bytemuck::cast_slice(&numbers)].concat();
    head.resize(get_header_length(width), 0);
    let mut file = writer.new_attachment()?;
    file.put(&head)?;
    build::build(&mut items, progress, |blocks| Ok(file.put(bytemuck::cast_slice(blocks))?))?;
    Ok(writer.attach(&format!("{PREFIX}{first}-{end}"), file)?)
}
