//! Shards: the parts of one listing of photos, which must all be there and agree on it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

use twox_hash::XxHash3_64;

use crate::error::{RequestError, ensure};
use crate::support::paths::count_common_components;
use crate::{Error, Result};

/// Which part of a listing a build takes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ShardSpec {
    /// Counted from 0.
    pub number: usize,
    pub count: usize,
}

impl ShardSpec {
    pub const UNSHARDED: Self = Self { number: 0, count: 1 };

    pub fn is_unsharded(self) -> bool {
        self.count == 1
    }

    /// Its part of so many `items`. Shards are runs, so joining them in order restores all.
    pub fn get_range(self, items: usize) -> Range<usize> {
        items * self.number / self.count..items * (self.number + 1) / self.count
    }
}

/// One shard that a collection holds.
#[derive(
    Clone, Copy, PartialEq, Eq, PartialOrd, Ord, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize,
)]
pub(crate) struct Shard {
    /// A hash of the names of all shards' files.
    listing: u64,
    count: u64,
    number: u64,
}

impl Shard {
    /// The directory that holds all `paths` does not count, since machines may mount it in different places.
    pub fn new<'a>(paths: impl Iterator<Item = &'a Path> + Clone, shard: ShardSpec) -> Self {
        let first = paths.clone().next().and_then(Path::parent).unwrap_or(Path::new(""));
        let depth =
            paths.clone().map(|path| count_common_components(first, path)).min().unwrap_or(0);
        let mut listing = 0;
        for name in paths.flat_map(|path| path.iter().skip(depth)) {
            listing = XxHash3_64::oneshot_with_seed(listing, name.as_encoded_bytes());
        }
        Self { listing, count: shard.count as u64, number: shard.number as u64 }
    }

    fn split(&self) -> Split {
        Split { listing: self.listing, count: self.count }
    }

    /// Enters it among the `shards` of a collection. Those of an older listing no longer count.
    pub fn add_to(self, shards: &mut Vec<Self>) {
        shards.retain(|other| other.split() == self.split() && *other != self);
        shards.push(self);
    }
}

/// What shards that belong together have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Split {
    listing: u64,
    count: u64,
}

/// Whether a merge may lack some of the shards.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Gaps {
    Allowed,
    Forbidden,
}

/// The `shards` whose listings lack a shard. Any is an error if `gaps` are forbidden.
pub(crate) fn find_incomplete(mut shards: Vec<Shard>, gaps: Gaps) -> Result<Vec<Shard>> {
    // The shards that are there of each split.
    let mut incomplete: BTreeMap<Split, BTreeSet<u64>> = BTreeMap::new();
    for shard in &shards {
        incomplete.entry(shard.split()).or_default().insert(shard.number);
    }
    incomplete.retain(|split, numbers| (numbers.len() as u64) < split.count);
    if gaps == Gaps::Forbidden
        && let Some((split, numbers)) = incomplete.first_key_value()
    {
        ensure!(incomplete.len() == 1, RequestError::DifferentListings { count: incomplete.len() });
        let missing = (0..split.count).find(|number| !numbers.contains(number)).unwrap_or(0);
        return Err(Error::MissingShard { number: missing, count: split.count });
    }
    shards.retain(|shard| incomplete.contains_key(&shard.split()));
    Ok(shards)
}
