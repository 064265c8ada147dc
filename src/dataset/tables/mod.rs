//! Files of records that name images: delimited text, JSON, JSON Lines and Parquet.
//!
//! A table keeps its text, and a record is a range of it. Writing copies those bytes and replaces only the
//! cells that must change, so memory stays near the file's size and every value keeps its spelling.

mod columns;
mod delimited;
mod documents;
mod json;
mod labels;
mod parquet;
mod read;
mod rewrite;
mod write;

use std::io::Write;
use std::ops::Range;

use bytes::Bytes;

pub(crate) use self::delimited::read_columns;
pub(super) use self::labels::list_json_classes;
use super::words::SplitName;
use crate::Result;
use crate::error::At;
use crate::support::files;

/// A longer text waits in a temporary file while the images are compared.
const MAX_RESIDENT_BYTES: usize = 1 << 24;

pub(super) struct Table {
    /// The index of its file.
    pub file: usize,
    /// The side of an earlier split that its directory or its name gives.
    split: Option<SplitName>,
    /// Of a Parquet file, its scalar columns as JSON Lines.
    text: Bytes,
    format: Format,
    collections: Vec<Collection>,
}

enum Format {
    Delimited(delimited::Dialect),
    Json(json::Shape),
    Parquet,
}

/// A list of records. Only a [document](json::Shape::Document) has several: one for each of its members.
struct Collection {
    /// The member's key, and the bytes of its value.
    key: String,
    span: Range<usize>,
    records: Vec<Record>,
    reference: Reference,
}

/// How the records of a collection refer to images.
#[derive(Clone, PartialEq)]
enum Reference {
    /// They do not, so every set gets all of them.
    None,
    /// This column names the image.
    Name(String),
    /// Their `image_id` is the `id` of a record that names it.
    Id,
    /// They hold it.
    Embedded,
}

struct Record {
    span: Range<usize>,
    /// The index of its image's file.
    image: Option<usize>,
}

/// A scalar of a record.
struct Cell<'a> {
    column: &'a str,
    value: &'a str,
    /// Its bytes in the text, with any quotes.
    span: Range<usize>,
    /// Whether it lies in a list or an object inside the record.
    is_nested: bool,
}

impl Collection {
    fn new(key: String, span: Range<usize>, records: Vec<Range<usize>>) -> Self {
        let records = records.into_iter().map(|span| Record { span, image: None }).collect();
        Self { key, span, records, reference: Reference::None }
    }
}

impl Table {
    /// Replaces a long text by a map of it, which takes no memory until it is read.
    pub fn spill_text(&mut self) -> Result<()> {
        if self.text.len() > MAX_RESIDENT_BYTES {
            let write_file = |mut file: std::fs::File| {
                file.write_all(&self.text).and_then(|()| files::map_open(&file))
            };
            self.text = Bytes::from_owner(
                tempfile::tempfile().and_then(write_file).at(&std::env::temp_dir())?,
            );
        }
        Ok(())
    }

    fn visit_cells(&self, record: &Record, visit: &mut dyn FnMut(Cell)) {
        let span = record.span.clone();
        match &self.format {
            Format::Delimited(dialect) => dialect.visit_cells(&self.text, span, visit),
            Format::Json(shape) => json::visit_cells(&self.text, span, *shape, visit),
            Format::Parquet => json::visit_cells(&self.text, span, json::Shape::Lines, visit),
        }
    }

    /// The value of a record's own field `column`.
    fn get_field(&self, record: &Record, column: &str) -> Option<String> {
        let mut found = None;
        self.visit_cells(record, &mut |cell| {
            if !cell.is_nested && cell.column == column {
                found = Some(cell.value.into());
            }
        });
        found
    }

    fn get_collection(&self, key: &str) -> Option<&Collection> {
        self.collections.iter().find(|collection| collection.key == key)
    }

    /// Whether it is a COCO file or one of its relatives, whose records refer to each other by id.
    fn is_relational(&self) -> bool {
        self.get_collection("images").is_some_and(|images| images.reference != Reference::None)
            && ["annotations", "categories"].iter().any(|key| self.get_collection(key).is_some())
    }

    pub fn list_images(&self) -> impl Iterator<Item = usize> {
        self.collections.iter().flat_map(|own| &own.records).filter_map(|record| record.image)
    }
}
