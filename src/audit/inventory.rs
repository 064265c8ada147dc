//! What an audit's decisions depend on, as plain values: the images of all sets, and the edges between them.

use std::path::Path;

use super::given::Given;
use super::labels::SetLabels;
use crate::Result;
use crate::dataset::Role;
use crate::error::{RequestError, ensure};
use crate::photo::{Rect, SkipReport};
use crate::region::{ImageKey, Kind, Pair};
use crate::snapshot::Snapshot;
use crate::support::paths::absolute;

/// One entry of a set.
#[derive(Clone)]
pub(super) struct Image<'a> {
    pub set: usize,
    /// Its index among the entries of all shards of its set.
    pub entry: usize,
    /// Its path as it is shown.
    pub path: &'a Path,
    /// Its classes, as one name.
    pub class: Option<String>,
    /// Equal for images that have the same kinds of label.
    pub label_kinds: u64,
    pub frame: Rect,
    pub file_size: u64,
    /// False for an array, a mask, and a file of a nested set. They are in no pair and no group.
    pub is_compared: bool,
}

/// A pair, as two indices into [`Inventory::images`].
#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub ends: [usize; 2],
    pub kind: Kind,
}

#[derive(Default)]
pub(super) struct Inventory<'a> {
    /// In order of set, of shard, and of entry.
    pub images: Vec<Image<'a>>,
    /// The index of the first image of each shard of each set.
    pub starts: Vec<usize>,
    pub set_count: usize,
    pub skipped: SkipReport,
    pub given: Given,
}

impl<'a> Inventory<'a> {
    /// Each of `sets` is one or more shards, whose entries are numbered consecutively.
    pub fn from_sets(sets: &[Vec<&'a Snapshot>], labels: &[SetLabels]) -> Result<Self> {
        let roots: Vec<&Path> = sets.iter().flatten().filter_map(|shard| shard.root()).collect();
        let mut inventory = Self { set_count: sets.len(), ..Self::default() };
        for (set, (shards, labels)) in sets.iter().zip(labels).enumerate() {
            let mut entries = Vec::new();
            let mut skipped = SkipReport::default();
            for (index, &shard) in shards.iter().enumerate() {
                inventory.starts.push(inventory.images.len() + entries.len());
                entries.extend(shard.entries()?.iter().map(|entry| (shard, entry)));
                let mut own = shard.account()?;
                // Every shard of a set passed over the same files.
                own.passed_over.retain(|_, _| index == 0);
                skipped.merge(own);
            }
            labels.count_labels(&mut skipped);
            inventory.skipped.merge(skipped);
            let named_root = shards.first().and_then(|shard| shard.root());
            // A set that lies within this one's directory is no part of it.
            let is_nested = |inner: &&&Path| {
                named_root.is_some_and(|root| **inner != root && inner.starts_with(root))
            };
            let nested_roots: Vec<&&Path> = roots.iter().filter(is_nested).collect();
            inventory.images.extend(entries.iter().enumerate().map(|(index, &(shard, entry))| {
                Image {
                    set,
                    entry: index,
                    path: shard.name(entry),
                    class: labels.get_class(index),
                    label_kinds: labels.hash_label_kinds(index),
                    frame: Rect::of_size(entry.size()),
                    file_size: entry.file_id.get_size(),
                    is_compared: entry.pixels() > 0
                        && labels.dataset.files[labels.files[index]].role == Role::Image
                        && !nested_roots.iter().any(|inner| entry.path().starts_with(inner)),
                }
            }));
        }
        Ok(inventory)
    }

    /// For each image of a user's group that has members in a later set, its index and that of the last member.
    pub fn list_group_leaks(&self) -> impl Iterator<Item = [usize; 2]> {
        let ends = self
            .given
            .groups
            .iter()
            .flat_map(|group| group.iter().map(|&index| [index, group[group.len() - 1]]));
        ends.filter(|&[a, b]| self.images[a].set != self.images[b].set)
    }

    /// The index of the image with this key of a matcher of all shards.
    pub fn get_index(&self, (shard, entry): ImageKey) -> usize {
        self.starts[shard] + entry
    }

    /// The inverse of [`get_index`](Self::get_index).
    pub fn get_key(&self, index: usize) -> ImageKey {
        let shard = self.starts.partition_point(|&start| start <= index) - 1;
        (shard, index - self.starts[shard])
    }

    pub fn get_edge(&self, pair: &Pair) -> Edge {
        Edge { ends: pair.get_keys().map(|key| self.get_index(key)), kind: pair.kind }
    }
}

/// Fails if two of `sets` are one directory or one index, since each file would leak into itself.
pub(super) fn check_distinct(sets: &[Vec<&Snapshot>]) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    for shard in sets.iter().flatten() {
        let path = absolute(shard.root().unwrap_or(shard.index().path()))?;
        ensure!(seen.insert(path.clone()), RequestError::RepeatedSet(path));
    }
    Ok(())
}
