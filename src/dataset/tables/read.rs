//! Reading a dataset's tables, and joining each record to its image.

use std::collections::HashMap;

use super::json::{self, Shape};
use super::{Collection, Format, Record, Reference, Table, delimited, parquet};
use crate::dataset::files::Role;
use crate::dataset::leftovers::has_image_extension;
use crate::dataset::lookup::is_url;
use crate::dataset::{LabeledDataset, Omission, OmissionReason, words};
use crate::error::{DatasetError, ensure};
use crate::support::files::has_extension;
use crate::{Progress, Result};

const DELIMITED_EXTENSIONS: [&str; 5] = ["csv", "tsv", "tab", "txt", "lst"];
const LINES_EXTENSIONS: [&str; 3] = ["jsonl", "ndjson", "odgt"];
/// The size of the largest table of text.
const MAX_TABLE_BYTES: u64 = 16 << 30;
/// A record that names more files than this is a structure that is not understood.
const MAX_FILES_PER_RECORD: usize = 256;
/// The members of a document that describe no image.
pub(super) const SHARED_KEYS: [&str; 3] = ["categories", "licenses", "classes"];

/// What the records of a table say about files, beside their own images.
#[derive(Default)]
struct Findings {
    /// The image of a record, with each further file that the record names.
    named_files: Vec<[usize; 2]>,
    missing: Vec<String>,
}

fn has_any_extension(cell: &str) -> bool {
    cell.rsplit_once('.').is_some_and(|(_, end)| end.starts_with(char::is_alphabetic))
}

impl LabeledDataset {
    /// Claims the files whose records name or hold images.
    pub(in crate::dataset) fn read_tables(&mut self, progress: &dyn Progress) -> Result<()> {
        let mut rows: HashMap<usize, Vec<usize>> = HashMap::new();
        for (index, file) in self.files.iter().enumerate() {
            if let Some(container) =
                file.container.filter(|&own| has_extension(&self.files[own].path, &["parquet"]))
            {
                rows.entry(container).or_default().push(index);
            }
        }
        for file in 0..self.files.len() {
            let outcome = match rows.get(&file) {
                Some(images) => self.read_embedding_table(file, images, progress),
                None if self.files[file].role == Role::Unclaimed => self.read_table(file, progress),
                None => continue,
            };
            self.record_problem(outcome)?;
        }
        self.read_record_labels(progress)
    }

    fn parse_table(&self, file: usize, progress: &dyn Progress) -> Result<Option<Table>> {
        let own = &self.files[file];
        let split = own.split.or(words::find_split_word(&own.get_stem()).map(|(split, _)| split));
        let mut table = Table {
            file,
            split,
            text: Default::default(),
            format: Format::Parquet,
            collections: Vec::new(),
        };
        let path = &own.path;
        let has_lines = has_extension(path, &LINES_EXTENSIONS);
        if has_extension(path, &["parquet"]) && own.container.is_none() {
            table.text = parquet::read_as_lines(path, progress)?.into();
            table.collections = json::parse(&table.text, path, true, progress)?.1;
            return Ok(Some(table));
        } else if own.is_prose()
            || !(has_lines
                || has_extension(path, &["json"])
                || has_extension(path, &DELIMITED_EXTENSIONS))
        {
            return Ok(None);
        }
        let size = path.metadata().map_or(0, |metadata| metadata.len());
        ensure!(
            size <= MAX_TABLE_BYTES,
            DatasetError::TableTooLarge { path: path.clone(), limit: MAX_TABLE_BYTES }
        );
        let text = self.read_text(file, MAX_TABLE_BYTES)?;
        if has_extension(path, &DELIMITED_EXTENSIONS) {
            let is_image = |cell: &str| !self.resolve_cell(&table, cell).is_empty();
            let (dialect, rows) = delimited::parse(&text, is_image, progress)?;
            (table.format, table.collections) = (Format::Delimited(dialect), vec![rows]);
        } else if !text.trim_ascii().is_empty() {
            let (shape, collections) = json::parse(
                &text,
                path,
                has_lines && !text.trim_ascii().starts_with(b"["),
                progress,
            )?;
            (table.format, table.collections) = (Format::Json(shape), collections);
        }
        Ok(Some(Table { text: text.into(), ..table }))
    }

    /// Reads the Parquet file at index `file`, whose rows hold `images`.
    fn read_embedding_table(
        &mut self,
        file: usize,
        images: &[usize],
        progress: &dyn Progress,
    ) -> Result<()> {
        let Some(mut table) = self.parse_table(file, progress)? else { return Ok(()) };
        let rows = &mut table.collections[0];
        rows.reference = Reference::Embedded;
        for &image in images {
            // The items of a list are named `ROW.ITEM`.
            let row = self.files[image]
                .get_stem()
                .parse()
                .ok()
                .and_then(|row: usize| rows.records.get_mut(row));
            if let Some(record) = row {
                self.joins.push([*record.image.get_or_insert(image), image]);
            }
        }
        let empty = (0..rows.records.len()).filter(|&row| rows.records[row].image.is_none());
        let missing = empty.map(|row| row.to_string()).collect();
        self.add_table(table, Findings { missing, ..Findings::default() });
        Ok(())
    }

    fn read_table(&mut self, file: usize, progress: &dyn Progress) -> Result<()> {
        let Some(mut table) = self.parse_table(file, progress)? else { return Ok(()) };
        if !self.find_references(&mut table, progress)? {
            return Ok(());
        }
        self.files[file].role = Role::Table;
        let mut findings = Findings::default();
        let mut collections = std::mem::take(&mut table.collections);
        let has_ids = collections.iter().any(|collection| collection.reference == Reference::Id);
        let mut ids = has_ids.then(HashMap::new);
        for collection in &mut collections {
            if let Reference::Name(column) = collection.reference.clone() {
                self.resolve_names(
                    &table,
                    &mut collection.records,
                    &column,
                    ids.as_mut(),
                    &mut findings,
                    progress,
                )?;
            }
        }
        for collection in collections.iter_mut().filter(|own| own.reference == Reference::Id) {
            for (record, number) in collection.records.iter_mut().zip(1..) {
                progress.tick(0)?;
                let (id, others) = self.read_references(&table, record, "image_id");
                let image = id.and_then(|id| ids.as_ref()?.get(&id).copied());
                record.image = image.flatten();
                findings.named_files.extend(
                    record
                        .image
                        .iter()
                        .flat_map(|&image| others.iter().map(move |&other| [image, other])),
                );
                // The record of a missing image stands for those that refer to it.
                findings
                    .missing
                    .extend(image.is_none().then(|| format!("{number} of {}", collection.key)));
            }
        }
        self.add_table(Table { collections, ..table }, findings);
        Ok(())
    }

    /// Sets the `reference` of each collection, and returns whether any names images.
    fn find_references(&self, table: &mut Table, progress: &dyn Progress) -> Result<bool> {
        let is_document = matches!(table.format, Format::Json(Shape::Document));
        let is_keyed = |table: &Table, own: &Collection| {
            own.records.first().is_some_and(|record| table.get_field(record, "image_id").is_some())
        };
        let has_images =
            table.get_collection("images").is_some_and(|images| !images.records.is_empty());
        let mut lengths = Vec::new();
        for needs_extension in [true, false].into_iter().skip(usize::from(!is_document)) {
            for index in
                (0..table.collections.len()).filter(|_| lengths.is_empty()).collect::<Vec<_>>()
            {
                let own = &table.collections[index];
                let is_child = has_images && own.key != "images" && is_keyed(table, own);
                if !is_child
                    && !SHARED_KEYS.contains(&&*own.key)
                    && let Some(column) =
                        self.find_name_column(table, own, needs_extension, progress)?
                {
                    lengths.push(own.records.len());
                    table.collections[index].reference = Reference::Name(column);
                }
            }
        }
        if lengths.is_empty() && is_document {
            table.collections = vec![json::join_members(&table.text, &table.collections)];
            table.format = Format::Json(Shape::Map);
            // An object that only has members such as `images` is no map of them.
            let is_map = table.collections[0].records.len() > SHARED_KEYS.len() || !has_images;
            return Ok(is_map && self.find_references(table, progress)?);
        }
        for index in 0..table.collections.len() {
            let own = &table.collections[index];
            if own.reference != Reference::None
                || SHARED_KEYS.contains(&&*own.key)
                || lengths.is_empty()
            {
                continue;
            } else if is_keyed(table, own) {
                table.collections[index].reference = Reference::Id;
            } else {
                // A member with an item for each image, or with their names, would be stale in every set.
                let is_parallel = own.records.len() > 1 && lengths.contains(&own.records.len());
                let path = self.files[table.file].path.clone();
                let names_images = self.mentions_images(&table.text[own.span.clone()]);
                ensure!(!is_parallel && !names_images, DatasetError::UnknownLabels { path });
            }
        }
        Ok(!lengths.is_empty())
    }

    /// The first cell of `record` in `column`, and the files that its other cells name.
    fn read_references(
        &self,
        table: &Table,
        record: &Record,
        column: &str,
    ) -> (Option<String>, Vec<usize>) {
        let (mut key, mut others) = (None, Vec::new());
        table.visit_cells(record, &mut |cell| {
            if cell.column == column && key.is_none() {
                key = Some(cell.value.into());
            } else {
                others.extend(self.resolve_further_cell(table, cell.value, cell.column == column));
            }
        });
        (key, others)
    }

    /// The file that a cell other than a record's key names. Outside the key's column, it needs an extension.
    pub(super) fn resolve_further_cell(
        &self,
        table: &Table,
        cell: &str,
        is_in_key_column: bool,
    ) -> Option<usize> {
        let is_name = (is_in_key_column || has_any_extension(cell)) && !is_url(cell);
        let found = if is_name { self.resolve_cell(table, cell) } else { return None };
        let is_in_sample =
            |&file: &usize| !matches!(self.files[file].role, Role::Table | Role::Container);
        found.first().copied().filter(|file| found.len() == 1 && is_in_sample(file))
    }

    /// Sets the image of each of `records` from its `column`, and adds its `id` to `ids`.
    fn resolve_names(
        &self,
        table: &Table,
        records: &mut [Record],
        column: &str,
        mut ids: Option<&mut HashMap<String, Option<usize>>>,
        findings: &mut Findings,
        progress: &dyn Progress,
    ) -> Result<()> {
        let path = || self.files[table.file].path.clone();
        let (mut has_extensions, mut first_odd) = (false, None);
        for (record, number) in records.iter_mut().zip(1..) {
            progress.tick(0)?;
            let (name, others) = self.read_references(table, record, column);
            let name = name.filter(|name| !name.is_empty() && others.len() <= MAX_FILES_PER_RECORD);
            let name =
                name.ok_or_else(|| DatasetError::UnassignedRecord { path: path(), number })?;
            let found = self.resolve_cell(table, &name);
            let get_stem = |file: usize| self.files[file].path.with_extension("");
            if let Some(&other) = found.iter().find(|&&file| get_stem(file) != get_stem(found[0])) {
                let [first, second] = [found[0], other].map(|file| self.files[file].path.clone());
                return Err(
                    DatasetError::AmbiguousLabel { path: path(), name, first, second }.into()
                );
            }
            record.image = found.first().copied();
            if let Some((ids, id)) =
                ids.as_mut().and_then(|ids| Some((ids, table.get_field(record, "id")?)))
            {
                let known = *ids.entry(id.clone()).or_insert(record.image);
                ensure!(known == record.image, DatasetError::RepeatedId { path: path(), id });
            }
            let is_file_name = has_any_extension(&name) || name.starts_with('#');
            let has_none =
                record.image.is_some_and(|image| self.files[image].path.extension().is_none());
            first_odd = first_odd.or((!is_file_name && !has_none).then_some(number));
            match record.image {
                Some(image) => {
                    has_extensions |= has_image_extension(&name);
                    findings.named_files.extend(others.into_iter().map(|other| [image, other]));
                }
                None => findings.missing.push(name),
            }
        }
        // Among file names, any other line continues the record before it or means something else.
        match first_odd.filter(|_| has_extensions) {
            Some(number) => Err(DatasetError::UnassignedRecord { path: path(), number }.into()),
            None => Ok(()),
        }
    }

    fn add_table(&mut self, table: Table, findings: Findings) {
        let path = &self.files[table.file].path;
        let to_omission = |name| Omission {
            path: path.clone(),
            record: Some(name),
            reason: OmissionReason::NoImage,
        };
        self.omissions.extend(findings.missing.into_iter().map(to_omission));
        for [image, file] in findings.named_files {
            match self.files[file].role {
                Role::Image => self.links.push([image, file]),
                Role::Unclaimed => self.attach(file, Role::Companion, &[image]),
                _ => self.joins.push([image, file]),
            }
        }
        self.tables.push(table);
    }
}
