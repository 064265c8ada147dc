//! Finding the column of a collection that names images.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use super::labels::is_class_column;
use super::{Collection, Table};
use crate::dataset::files::Role;
use crate::dataset::leftovers::{has_image_extension, is_legend_name};
use crate::dataset::lookup::is_url;
use crate::dataset::{LabeledDataset, words};
use crate::error::{DatasetError, ensure};
use crate::{Progress, Result};

/// The records that are tried first. All are tried only if these name no image.
const PROBE_COUNT: usize = 1000;
/// A longer cell is no path.
const MAX_PATH_BYTES: usize = 4096;
const IMAGE_COLUMN_WORDS: &str = "image img photo picture file filename name path imageid";

#[derive(Default)]
struct ColumnTally {
    position: usize,
    images: HashSet<usize>,
    /// The number of its cells that have an image's extension.
    extension_count: usize,
    /// Whether a cell that names an image could be nothing else, as a bare number or word could.
    is_distinctive: bool,
    has_urls: bool,
}

impl LabeledDataset {
    /// The files that a `cell` of `table` may name.
    pub(super) fn resolve_cell(&self, table: &Table, cell: &str) -> Vec<usize> {
        if cell.is_empty() || cell.len() > MAX_PATH_BYTES {
            return Vec::new();
        }
        self.names.resolve_cell(
            &self.files,
            cell,
            self.files[table.file].get_directory(),
            table.split,
        )
    }

    /// The column of `collection` that names most images. With `needs_extension`, its cells must be file names.
    pub(super) fn find_name_column(
        &self,
        table: &Table,
        collection: &Collection,
        needs_extension: bool,
        progress: &dyn Progress,
    ) -> Result<Option<String>> {
        let record_count = collection.records.len();
        let mut steps = vec![record_count.div_ceil(PROBE_COUNT).max(1), 1];
        steps.dedup();
        for step in steps {
            let mut tallies: BTreeMap<String, ColumnTally> = BTreeMap::new();
            for record in collection.records.iter().step_by(step) {
                progress.tick(0)?;
                table.visit_cells(record, &mut |cell| {
                    let has_extension = has_image_extension(cell.value);
                    if needs_extension && !has_extension {
                        return;
                    }
                    let position = tallies.len();
                    let tally = tallies
                        .entry(cell.column.into())
                        .or_insert(ColumnTally { position, ..ColumnTally::default() });
                    tally.extension_count += usize::from(has_extension && !is_url(cell.value));
                    let found = self.resolve_cell(table, cell.value);
                    if let Some(&image) =
                        found.iter().find(|&&file| self.files[file].role == Role::Image)
                    {
                        let has_digits =
                            cell.value.contains(char::is_numeric) && !words::is_number(cell.value);
                        tally.is_distinctive |=
                            has_extension || has_digits || cell.value.contains(['/', '\\']);
                        tally.has_urls |= is_url(cell.value);
                        tally.images.insert(image);
                    }
                });
            }
            if let Some(column) =
                self.select_column(table, tallies, record_count.div_ceil(step), step)?
            {
                return Ok(Some(column));
            }
        }
        Ok(None)
    }

    /// The best of the `tallies` of `record_count` records, which are one in `step` of all.
    fn select_column(
        &self,
        table: &Table,
        mut tallies: BTreeMap<String, ColumnTally>,
        record_count: usize,
        step: usize,
    ) -> Result<Option<String>> {
        let has_file_names = tallies.values().any(|tally| 2 * tally.extension_count > record_count);
        let is_legend = is_legend_name(&self.files[table.file].get_stem());
        let is_list = tallies.len() == 1;
        // An id or a class may equal the stem of an image by chance.
        tallies.retain(|column, tally| {
            let covers_dataset = 2 * step * tally.images.len() > self.names.image_count;
            let is_plausible = covers_dataset || (!is_legend && (is_list || rank_name(column) > 1));
            !tally.images.is_empty() && (tally.is_distinctive || (is_plausible && !has_file_names))
        });
        let max_count = tallies.values().map(|tally| tally.images.len()).max().unwrap_or(0);
        tallies.retain(|_, tally| 2 * tally.images.len() > max_count);
        let rank = |(column, tally): &(String, ColumnTally)| {
            (tally.is_distinctive, !tally.has_urls, rank_name(column))
        };
        let mut ranked = Vec::from_iter(tallies);
        ranked.sort_by_key(|own| (Reverse(rank(own)), Reverse(own.1.images.len()), own.1.position));
        // Two columns of file names both name images, but of two columns of numbers only one does.
        if let [first, second, ..] = &ranked[..] {
            let (path, columns) =
                (self.files[table.file].path.clone(), [first, second].map(|own| own.0.clone()));
            ensure!(
                first.1.is_distinctive || rank(first) > rank(second),
                DatasetError::AmbiguousColumn { path, columns }
            );
        }
        Ok(ranked.into_iter().next().map(|(column, _)| column))
    }
}

/// How strongly a column's name suggests images: from 0 for a class or a row number, to 3.
fn rank_name(column: &str) -> u8 {
    if is_class_column(column) || column.is_empty() || words::has_word(column, "unnamed index") {
        0
    } else if words::has_word(column, IMAGE_COLUMN_WORDS) {
        3
    } else {
        1 + u8::from(words::has_word(column, "id key"))
    }
}
