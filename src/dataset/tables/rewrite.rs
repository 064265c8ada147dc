//! The cells of a record that change in a new set: the paths of its files, and the name of its split.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::{Cell, Collection, Format, Record, Reference, Table, json};
use crate::dataset::lookup::is_url;
use crate::dataset::{OutputLayout, words};
use crate::support::paths;

const SPLIT_COLUMNS: &str = "split set subset phase partition";

/// Bytes of a table's text, and what replaces them.
pub(super) type Edit = (Range<usize>, String);

/// Rewrites the records of one table for one set.
pub(super) struct Rewriter<'a> {
    pub layout: &'a OutputLayout<'a>,
    pub table: &'a Table,
    /// The directory of the set that the table is written to.
    pub directory: &'a Path,
}

fn join_components(path: &Path) -> String {
    path.iter().map(|name| name.to_string_lossy()).collect::<Vec<_>>().join("/")
}

impl Rewriter<'_> {
    /// The records of `collection` that are in the set.
    pub fn select_records<'r>(
        &self,
        collection: &'r Collection,
    ) -> impl Iterator<Item = &'r Record> {
        collection
            .records
            .iter()
            .filter(|record| record.image.is_some_and(|image| self.layout.contains(image)))
    }

    /// Visits each cell of `record` with its new value, which is `None` if it stays.
    pub fn visit_changes(
        &self,
        collection: &Collection,
        record: &Record,
        visit: &mut dyn FnMut(Cell, Option<String>),
    ) {
        let mut key_image = record.image;
        self.table.visit_cells(record, &mut |cell| {
            let is_in_key_column =
                matches!(&collection.reference, Reference::Name(key) if key == cell.column);
            let is_split = |value| {
                words::find_split_word(value).is_some_and(|(_, word)| word.len() == value.len())
            };
            let new = if let Some(image) = key_image.take_if(|_| is_in_key_column) {
                self.rewrite_path(cell.value, image, self.table.is_relational())
            } else if collection.reference == Reference::Embedded && !is_split(cell.value) {
                None
            } else if let Some(file) =
                self.layout.dataset.resolve_further_cell(self.table, cell.value, is_in_key_column)
            {
                self.rewrite_path(cell.value, file, false)
            } else {
                (words::is_listed(cell.column, SPLIT_COLUMNS) && is_split(cell.value))
                    .then(|| self.layout.name.into())
            };
            let new = new.filter(|new| new != cell.value);
            visit(cell, new);
        });
    }

    /// The edit that gives `cell` the `value`.
    pub fn create_edit(&self, cell: &Cell, value: &str) -> Edit {
        let text = match &self.table.format {
            Format::Delimited(dialect) => dialect.format_value(value),
            _ => json::format_value(value, &self.table.text[cell.span.clone()]),
        };
        (cell.span.clone(), text)
    }

    /// The bytes of `record` after `edits`, which are in order.
    pub fn apply_edits(&self, record: &Record, edits: &[Edit]) -> Vec<u8> {
        let (mut bytes, mut position) = (Vec::with_capacity(record.span.len()), record.span.start);
        for (span, text) in edits {
            bytes.extend(&self.table.text[position..span.start]);
            bytes.extend(text.as_bytes());
            position = span.end;
        }
        bytes.extend(&self.table.text[position..record.span.end]);
        bytes
    }

    /// The path of the file at `index` from the set's directory.
    pub fn format_path(&self, index: usize) -> Option<String> {
        self.layout.get_path(index).map(join_components)
    }

    /// What `cell`, which names the file at `index`, becomes. It keeps its form unless `is_from_set`: a bare
    /// name stays bare, and a stem stays a stem.
    fn rewrite_path(&self, cell: &str, index: usize, is_from_set: bool) -> Option<String> {
        let files = &self.layout.dataset.files;
        let (old, new) = (&files[index], self.layout.get_path(index)?);
        let normalized = cell.replace('\\', "/");
        let (directories, name) = normalized.rsplit_once('/').unwrap_or(("", &normalized));
        let is_renamed = new.file_name() != old.path.file_name();
        let new_name = if name.to_lowercase() == old.get_name().to_lowercase() {
            new.file_name()?.to_string_lossy()
        } else if is_renamed {
            new.file_stem()?.to_string_lossy()
        } else {
            name.into()
        };
        let new_directory = new.parent()?;
        if is_url(cell) {
            return (is_renamed && !is_from_set).then(|| format!("{directories}/{new_name}"));
        } else if is_from_set && new_name.contains('.') {
            return self.format_path(index);
        } else if !normalized.contains('/') {
            return Some(new_name.into());
        }
        let origin = files[self.table.file].get_directory();
        let is_from_table = paths::extend(origin.into(), directories.as_ref())
            == old.get_directory()
            && !Path::new(directories).has_root();
        let relative: PathBuf =
            if !is_from_table && new_directory.ends_with(directories) && !directories.is_empty() {
                directories.into()
            } else if is_from_table || new_directory.starts_with(self.directory) {
                pathdiff::diff_paths(new_directory, self.directory)?
            } else {
                new_directory.into()
            };
        // Ultralytics takes a path from its list's directory only if it begins so.
        let prefix = if normalized.starts_with("./") { "./" } else { "" };
        Some(format!("{prefix}{}", join_components(&relative.join(&*new_name))))
    }
}
