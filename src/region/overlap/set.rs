//! One of the two sets of a comparison, with all that is read of it.

use super::duplicates::Duplicates;
use crate::region::source::Sources;
use crate::snapshot::FeatureTable;
use crate::snapshot::Snapshot;
use crate::{Progress, Result};

pub(super) struct Set<'a> {
    pub snapshot: &'a Snapshot,
    pub table: FeatureTable<'a>,
    pub duplicates: Duplicates,
    pub sources: Sources<'a>,
}

impl<'a> Set<'a> {
    /// The images of `snapshot` whose entries are `is_included`.
    pub fn new(
        snapshot: &'a Snapshot,
        is_included: impl Fn(usize) -> bool,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let table = snapshot.features(progress)?;
        let duplicates =
            Duplicates::from_entries(table, table.photos().filter(|&entry| is_included(entry)));
        Ok(Self { snapshot, table, duplicates, sources: Sources::new(snapshot) })
    }

    /// The included entries with the pixels of `entry`.
    pub fn duplicates_of(&self, entry: usize) -> &[usize] {
        self.duplicates.with_hash(self.table.pixel_hash(entry))
    }

    /// The first of those, or `entry` itself if there is none.
    pub fn get_representative(&self, entry: usize) -> usize {
        self.duplicates_of(entry).first().copied().unwrap_or(entry)
    }
}
