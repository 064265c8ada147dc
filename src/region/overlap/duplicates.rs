//! Duplicates are photos of one set that have the same pixels. Only the first of them is matched, and
//! the rest get its pairs.

use std::collections::HashMap;

use crate::snapshot::FeatureTable;

/// Every pair is listed if the counts of duplicates on its two sides multiply to at most this.
const MAX_LISTED: usize = 64;

/// The entries that have each hash of pixels, in order.
pub(super) struct Duplicates(HashMap<u64, Vec<usize>>);

impl Duplicates {
    pub fn from_entries(table: FeatureTable, entries: impl Iterator<Item = usize>) -> Self {
        let mut duplicates: HashMap<u64, Vec<usize>> = HashMap::new();
        for entry in entries {
            duplicates.entry(table.pixel_hash(entry)).or_default().push(entry);
        }
        Self(duplicates)
    }

    pub fn with_hash(&self, hash: u64) -> &[usize] {
        self.0.get(&hash).map_or(&[], Vec::as_slice)
    }

    /// The first entry with each hash of pixels, in order.
    pub fn firsts(&self) -> Vec<usize> {
        let mut firsts: Vec<usize> = self.0.values().map(|duplicates| duplicates[0]).collect();
        firsts.sort_unstable();
        firsts
    }
}

/// The pairs to list among some `duplicates`: all, or else enough to join them.
pub(super) fn pairs_within(duplicates: &[usize]) -> Vec<[usize; 2]> {
    let joined_to_all = if duplicates.len().pow(2) <= MAX_LISTED { duplicates.len() } else { 1 };
    let mut pairs = Vec::new();
    for (index, &earlier) in duplicates[..joined_to_all].iter().enumerate() {
        pairs.extend(duplicates[index + 1..].iter().map(|&later| [earlier, later]));
    }
    pairs
}

/// The sides on which every duplicate must be in a pair, when there are too many pairs to list all.
#[derive(Clone, Copy)]
pub(super) struct Coverage {
    pub all_of_a: bool,
    pub all_of_b: bool,
}

/// The pairs to list between the duplicates of two photos that match: all, or else that of the first
/// two and those that `coverage` needs.
pub(super) fn pairs_between(a: &[usize], b: &[usize], coverage: Coverage) -> Vec<[usize; 2]> {
    if a.len() * b.len() <= MAX_LISTED {
        return a.iter().flat_map(|&a| b.iter().map(move |&b| [a, b])).collect();
    }
    let mut pairs = vec![[a[0], b[0]]];
    if coverage.all_of_a {
        pairs.extend(a[1..].iter().map(|&duplicate| [duplicate, b[0]]));
    }
    if coverage.all_of_b {
        pairs.extend(b[1..].iter().map(|&duplicate| [a[0], duplicate]));
    }
    pairs
}
