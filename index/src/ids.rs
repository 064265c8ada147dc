//! Ids, and sets of them kept as ranges.

use std::ops::Range;

use rkyv::{Archive, Deserialize, Serialize};

/// A code's number, counted in the order of adding. It never changes and is never used again.
pub type Id = u64;

/// The most ids that an index can give out.
pub const MAX_IDS: Id = 1 << 40;

/// A set of ids. Its size grows with the number of ranges, not of ids.
#[derive(Clone, Debug, Default, PartialEq, Eq, Archive, Serialize, Deserialize)]
pub struct IdSet(Vec<Run>);

/// Consecutive ids. Runs are in order and do not touch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Archive, Serialize, Deserialize)]
struct Run {
    start: Id,
    end: Id,
    /// The number of ids in the runs before.
    rank: u64,
}

impl IdSet {
    /// The number of ids.
    pub fn len(&self) -> u64 {
        self.0.last().map_or(0, |run| run.rank + (run.end - run.start))
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The ids, as ascending ranges.
    pub fn ranges(&self) -> impl Iterator<Item = Range<Id>> {
        self.0.iter().map(|run| run.start..run.end)
    }

    /// Whether `id` is in the set.
    #[inline]
    pub fn contains(&self, id: Id) -> bool {
        self.rank(id).is_some()
    }

    /// The ids that are in both sets.
    #[must_use]
    pub fn intersection(&self, other: &Self) -> Self {
        let overlaps = self.ranges().flat_map(|range| {
            let runs = &other.0[other.0.partition_point(|run| run.end <= range.start)..];
            let runs = runs.iter().take_while(move |run| run.start < range.end);
            runs.map(move |run| run.start.max(range.start)..run.end.min(range.end))
        });
        overlaps.collect()
    }

    /// The ids of this set that are not in `other`.
    #[must_use]
    pub fn difference(&self, other: &Self) -> Self {
        let starts = std::iter::once(0).chain(other.0.iter().map(|run| run.end));
        let ends = other.0.iter().map(|run| run.start).chain([Id::MAX]);
        self.intersection(&starts.zip(ends).map(|(start, end)| start..end).collect())
    }

    /// The ids whose places in the set, counted from 0, are `ranks`.
    #[must_use]
    pub fn slice(&self, ranks: Range<u64>) -> Self {
        let [start, end] =
            [ranks.start, ranks.end].map(|rank| self.select(rank).unwrap_or(Id::MAX));
        self.intersection(&(start..end).into())
    }

    /// Adds ids, none of which may come before the last run.
    pub(crate) fn push(&mut self, ids: Range<Id>) {
        let rank = self.len();
        match self.0.last_mut() {
            _ if ids.is_empty() => {}
            Some(last) if ids.start <= last.end => last.end = last.end.max(ids.end),
            _ => self.0.push(Run { start: ids.start, end: ids.end, rank }),
        }
    }

    /// How many ids come before `id`, if it is in the set.
    #[inline]
    pub(crate) fn rank(&self, id: Id) -> Option<u64> {
        let run = self.0.get(self.0.partition_point(|run| run.end <= id))?;
        Some(run.rank + id.checked_sub(run.start)?)
    }

    /// The id that has `rank` ids before it.
    #[inline]
    pub fn select(&self, rank: u64) -> Option<Id> {
        let run = match &self.0[..] {
            [only] => only,
            runs => runs[..runs.partition_point(|run| run.rank <= rank)].last()?,
        };
        Some(run.start + (rank - run.rank)).filter(|&id| id < run.end)
    }

    /// Whether a set that was read from a file is well formed, with every id below `end`.
    pub(crate) fn is_sound(&self, end: Id) -> bool {
        self.0.iter().all(|run| run.end <= end) && *self == self.ranges().collect()
    }
}

impl FromIterator<Range<Id>> for IdSet {
    fn from_iter<I: IntoIterator<Item = Range<Id>>>(ranges: I) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().collect();
        ranges.sort_unstable_by_key(|range| range.start);
        let mut set = Self::default();
        ranges.into_iter().for_each(|range| set.push(range));
        set
    }
}

impl From<Range<Id>> for IdSet {
    fn from(range: Range<Id>) -> Self {
        Self::from_iter([range])
    }
}
