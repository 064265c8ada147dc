//! Connected groups of images or samples.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use imageproc::union_find::DisjointSetForest;

use crate::region::{Kind, Pair};

/// Partitions `members` into the components that `links` connect. All are indices below `count`.
///
/// Groups and their members are in order of first occurrence in `members`. An index that is not a
/// member is in no group, but still connects its neighbours.
pub(crate) fn build_groups(
    count: usize,
    links: impl IntoIterator<Item = [usize; 2]>,
    members: impl IntoIterator<Item = usize>,
) -> Vec<Vec<usize>> {
    let mut forest = DisjointSetForest::new(count);
    links.into_iter().for_each(|[a, b]| forest.union(a, b));
    let mut group_of_root = vec![None; count];
    let mut is_listed = vec![false; count];
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for member in members {
        if !std::mem::replace(&mut is_listed[member], true) {
            let group = *group_of_root[forest.root(member)].get_or_insert(groups.len());
            groups.resize_with(groups.len().max(group + 1), Vec::new);
            groups[group].push(member);
        }
    }
    groups
}

/// The images of one set that pairs connect.
pub(crate) struct Group {
    pub entries: BTreeSet<usize>,
    /// The kinds of its pairs.
    pub kinds: BTreeSet<Kind>,
}

/// The groups of the `pairs` of an [`Overlap`](super::Overlap) within one set, largest first.
pub(crate) fn summarize_groups(pairs: &[Pair]) -> Vec<Group> {
    let summarize = |pairs: &[Pair]| Group {
        entries: pairs.iter().flat_map(|pair| [pair.a.entry, pair.b.entry]).collect(),
        kinds: pairs.iter().map(|pair| pair.kind).collect(),
    };
    let mut groups: Vec<Group> = pairs.chunk_by(|a, b| a.group == b.group).map(summarize).collect();
    groups.sort_by_key(|group| Reverse(group.entries.len()));
    groups
}
