//! Writing the records of one set. Tables that differ only in the split that they were of become one.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use twox_hash::XxHash3_64;

use super::delimited::Dialect;
use super::json::Shape;
use super::rewrite::Rewriter;
use super::{Format, Reference, Table, documents, parquet};
use crate::dataset::{OutputLayout, words};
use crate::error::{At, DatasetError, ensure};
use crate::support::files;
use crate::{Progress, Result};

/// A file of records that is being written.
pub(super) struct RecordSink<'a> {
    writer: BufWriter<fs::File>,
    path: &'a Path,
    progress: &'a dyn Progress,
    /// The hash of each record, with the index of the first table that had it.
    owners: HashMap<(Option<usize>, u64), usize>,
}

impl RecordSink<'_> {
    pub fn write(&mut self, parts: &[&[u8]]) -> Result<()> {
        self.progress.tick(0)?;
        parts.iter().try_for_each(|part| self.writer.write_all(part)).at(self.path)
    }

    /// Whether no other table than `table` had a record of `image` with these `bytes`, whitespace aside.
    /// So `trainval.txt` adds nothing to `train.txt` and `val.txt`.
    pub fn is_new(&mut self, table: usize, image: Option<usize>, bytes: &[u8]) -> bool {
        let compact: Vec<u8> =
            bytes.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
        *self.owners.entry((image, XxHash3_64::oneshot(&compact))).or_insert(table) == table
    }
}

impl OutputLayout<'_> {
    /// The path of `table` in the set. That of a COCO file is directly in it, and names no split.
    fn get_table_path(&self, table: &Table) -> Option<PathBuf> {
        let file = &self.dataset.files[table.file];
        if table.collections[0].reference == Reference::Embedded {
            return self.get_path(table.file).map(PathBuf::from);
        } else if !table.is_relational() {
            return Some(self.rename_for_set(file));
        }
        // Files of one name, such as `train.json`, may be told apart by their directories.
        let directory =
            file.get_relative_directory().file_name().unwrap_or_default().to_string_lossy();
        let holds_images = table
            .list_images()
            .next()
            .is_some_and(|image| self.dataset.files[image].path.starts_with(file.get_directory()));
        let is_kind =
            !holds_images && !words::is_generic(&directory) && !words::has_label_word(&directory);
        let stem = file.get_stem();
        let stem = words::find_split_word(&stem)
            .map_or(stem.to_string(), |(_, word)| words::remove_word(&stem, word));
        let parts = [if is_kind { &*directory } else { "" }, &stem];
        let name = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("_");
        Some(format!("{}.json", if name.is_empty() { "annotations" } else { &name }).into())
    }

    /// Writes the tables of the set below its `directory`.
    pub(in crate::dataset) fn write_tables(
        &self,
        directory: &Path,
        progress: &dyn Progress,
    ) -> Result<()> {
        let dataset = self.dataset;
        let mut groups: BTreeMap<PathBuf, Vec<&Table>> = BTreeMap::new();
        for table in &dataset.tables {
            // Every labelled set gets the columns and categories of the same tables.
            let mut samples = table.list_images().filter_map(|image| dataset.files[image].sample);
            if samples.any(|sample| dataset.samples[sample].is_unlabeled == self.is_unlabeled)
                && let Some(path) = self.get_table_path(table)
            {
                groups.entry(path).or_default().push(table);
            }
        }
        groups.retain(|_, tables| {
            tables.iter().flat_map(|table| table.list_images()).any(|image| self.contains(image))
        });
        for (relative_path, tables) in &groups {
            let table_directory = relative_path.parent().unwrap_or(Path::new(""));
            let rewriters: Vec<Rewriter> = tables
                .iter()
                .map(|table| Rewriter { layout: self, table, directory: table_directory })
                .collect();
            let path = directory.join(relative_path);
            fs::create_dir_all(files::parent(&path)).at(&path)?;
            let writer = BufWriter::new(fs::File::create_new(&path).at(&path)?);
            let mut sink = RecordSink { writer, path: &path, progress, owners: HashMap::new() };
            for Rewriter { table, .. } in &rewriters {
                let is_alike = match (&tables[0].format, &table.format) {
                    (Format::Json(first), Format::Json(own)) => first == own,
                    (Format::Delimited(first), Format::Delimited(own)) => {
                        first.has_header == own.has_header
                            || first.columns.len() == own.columns.len()
                    }
                    _ => true,
                };
                ensure!(is_alike, rewriters[0].report_mismatch(table));
            }
            match &tables[0].format {
                Format::Parquet => {
                    parquet::write_rows(&rewriters, &mut sink.writer, &path, progress)?
                }
                Format::Json(Shape::Document) => documents::write_document(&rewriters, &mut sink)?,
                Format::Json(Shape::Lines) => {
                    write_records(&rewriters, [b"", b"\n", b"\n"], &mut sink)?
                }
                Format::Json(Shape::Array) => {
                    write_records(&rewriters, [b"[\n", b",\n", b"\n]\n"], &mut sink)?
                }
                Format::Json(Shape::Map) => {
                    write_records(&rewriters, [b"{\n", b",\n", b"\n}\n"], &mut sink)?
                }
                Format::Delimited(dialect) => write_delimited(&rewriters, dialect, &mut sink)?,
            }
            sink.writer.flush().at(&path)?;
        }
        Ok(())
    }
}

impl Rewriter<'_> {
    /// The error for a `table` that cannot be merged with this one.
    pub fn report_mismatch(&self, table: &Table) -> DatasetError {
        let [path, other] =
            [table, self.table].map(|table| self.layout.dataset.files[table.file].path.clone());
        DatasetError::DifferentSchema { path, other }
    }
}

/// Writes the records in the set, after `opening`, with `separator` between them, and then `closing`.
fn write_records(
    rewriters: &[Rewriter],
    [opening, separator, closing]: [&[u8]; 3],
    sink: &mut RecordSink,
) -> Result<()> {
    let mut prefix = opening;
    for (index, rewriter) in rewriters.iter().enumerate() {
        let collection = &rewriter.table.collections[0];
        for record in rewriter.select_records(collection) {
            let mut edits = Vec::new();
            rewriter.visit_changes(collection, record, &mut |cell, new| {
                edits.extend(new.map(|new| rewriter.create_edit(&cell, &new)));
            });
            let bytes = rewriter.apply_edits(record, &edits);
            if rewriters.len() == 1 || sink.is_new(index, record.image, &bytes) {
                sink.write(&[std::mem::replace(&mut prefix, separator), &bytes])?;
            }
        }
    }
    sink.write(&[closing])
}

/// Writes tables of which the first has `dialect`. If their columns differ, it writes the union of them.
fn write_delimited(rewriters: &[Rewriter], dialect: &Dialect, sink: &mut RecordSink) -> Result<()> {
    let text = &rewriters[0].table.text;
    let newline: &[u8] =
        if text.lines_with_terminator().next().is_some_and(|line| line.ends_with(b"\r\n")) {
            b"\r\n"
        } else {
            b"\n"
        };
    let dialects = rewriters.iter().filter_map(|rewriter| match &rewriter.table.format {
        Format::Delimited(dialect) => Some(dialect),
        _ => None,
    });
    if dialects.clone().all(|other| dialect.is_compatible(other)) {
        let preamble = &text[dialect.preamble.clone()];
        let opening = if preamble.is_empty() { Vec::new() } else { [preamble, newline].concat() };
        return write_records(rewriters, [&opening, newline, newline], sink);
    }
    let mut columns: Vec<&str> = Vec::new();
    for (rewriter, own) in rewriters.iter().zip(dialects) {
        ensure!(own.has_header, rewriters[0].report_mismatch(rewriter.table));
        let new: Vec<&str> =
            own.columns.iter().map(String::as_str).filter(|own| !columns.contains(own)).collect();
        columns.extend(new);
    }
    let mut rows = Vec::new();
    for (index, rewriter) in rewriters.iter().enumerate() {
        let collection = &rewriter.table.collections[0];
        for record in rewriter.select_records(collection) {
            let mut row: Vec<Option<Vec<u8>>> = vec![None; columns.len()];
            rewriter.visit_changes(collection, record, &mut |cell, new| {
                // Bytes that are not UTF-8 are kept as they are.
                let raw = Some(&rewriter.table.text[cell.span])
                    .filter(|raw| new.is_none() && !raw.is_utf8());
                let value = raw.map_or_else(
                    || dialect.format_value(new.as_deref().unwrap_or(cell.value)).into(),
                    Vec::from,
                );
                let mut free = (0..columns.len())
                    .filter(|&own| columns[own] == cell.column && row[own].is_none());
                if let Some(position) = free.next() {
                    row[position] = Some(value);
                }
            });
            rows.push((index, record.image, row));
        }
    }
    // A table of one-hot classes lacks the column of a class that none of its images has.
    let get_filler = |position: usize| -> &[u8] {
        let is_binary = rows
            .iter()
            .filter_map(|row| row.2[position].as_ref())
            .all(|value| value == b"0" || value == b"1");
        if is_binary && !super::labels::is_class_column(columns[position]) { b"0" } else { b"" }
    };
    let fillers: Vec<&[u8]> = (0..columns.len()).map(get_filler).collect();
    sink.write(&[
        &bstr::join([dialect.delimiter], columns.iter().map(|column| dialect.format_value(column))),
        newline,
    ])?;
    for (index, image, row) in &rows {
        let values =
            row.iter().zip(&fillers).map(|(value, filler)| value.as_deref().unwrap_or(filler));
        let line = bstr::join([dialect.delimiter], values);
        if sink.is_new(*index, *image, &line) {
            sink.write(&[&line, newline])?;
        }
    }
    Ok(())
}
