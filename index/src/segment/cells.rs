//! The top splits of a tree that is too large for memory, chosen on a sample of its codes.
//!
//! They cut the space of codes into *cells*. Neighbouring cells make a bucket, which is built alone.
//! A poor sample costs only speed: any grouping of the codes gives a tree whose bounds are true.

use std::ops::Range;

use super::spill::{Bucket, Spill};
use super::split::{self, Entry};

/// About how many cells there are.
const CELLS: usize = 1024;

pub(super) enum Cells {
    One,
    /// Those with the bit clear come first.
    Split {
        bit: usize,
        halves: Box<[Cells; 2]>,
        count: usize,
    },
}

impl Cells {
    pub fn of(mut sample: Vec<Entry>) -> Self {
        let most = sample.len().div_ceil(CELLS);
        Self::split(&mut sample, most)
    }

    fn split(sample: &mut [Entry], most: usize) -> Self {
        if sample.len() <= most {
            return Self::One;
        }
        let (bit, middle) = split::in_two(sample);
        if middle == 0 || middle == sample.len() {
            return Self::One;
        }
        let (low, high) = sample.split_at_mut(middle);
        let halves = [Self::split(low, most), Self::split(high, most)];
        Self::Split { bit, count: halves[0].count() + halves[1].count(), halves: halves.into() }
    }

    fn count(&self) -> usize {
        if let Self::Split { count, .. } = self { *count } else { 1 }
    }

    /// Orders `entries` by cell, and returns how many each has.
    pub fn sort(&self, entries: &mut [Entry]) -> Vec<usize> {
        let Self::Split { bit, halves, .. } = self else { return vec![entries.len()] };
        let middle = split::partition(entries, *bit);
        let (low, high) = entries.split_at_mut(middle);
        let (low, high) = rayon::join(|| halves[0].sort(low), || halves[1].sort(high));
        [low, high].concat()
    }

    /// The buckets of `spill`, of at most `most` entries or else one run, each with the depth of the
    /// split that parts it from the one before.
    pub fn buckets(&self, spill: &Spill<Entry>, most: usize) -> Vec<(Bucket, u8)> {
        let mut buckets = Vec::new();
        // Each has its first cell, its depth and that of its split.
        let mut waiting = vec![(self, 0, 0u8, 0)];
        while let Some((cells, first, depth, parted)) = waiting.pop() {
            let bucket = spill.bucket(first..first + cells.count());
            match cells {
                Self::Split { halves, .. } if spill.count(&bucket) > most => {
                    waiting.push((&halves[1], first + halves[0].count(), depth + 1, depth));
                    waiting.push((&halves[0], first, depth + 1, parted));
                }
                _ => buckets.extend(
                    by_runs(spill, bucket, most).into_iter().map(|bucket| (bucket, parted)),
                ),
            }
        }
        buckets
    }
}

/// Parts of `bucket` that each fit in memory, without the empty ones. One code may fill several.
fn by_runs(spill: &Spill<Entry>, bucket: Bucket, most: usize) -> Vec<Bucket> {
    let Range { start, end } = bucket.runs;
    match spill.count(&bucket) {
        0 => Vec::new(),
        count if count <= most || end - start == 1 => vec![bucket],
        _ => {
            let middle = start.midpoint(end);
            let halves = [start..middle, middle..end]
                .map(|runs| Bucket { cells: bucket.cells.clone(), runs });
            halves.into_iter().flat_map(|half| by_runs(spill, half, most)).collect()
        }
    }
}
