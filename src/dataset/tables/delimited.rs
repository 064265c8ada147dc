//! The records and cells of CSV, TSV and plain lists, as byte ranges.

use std::cell::RefCell;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use bstr::ByteSlice;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{Cell, Collection};
use crate::dataset::leftovers::has_image_extension;
use crate::error::{At, DatasetError};
use crate::{Progress, Result};

const DELIMITERS: [u8; 5] = *b",\t;| ";
/// The start of the text, from which the delimiter and the header are found.
const PROBE_BYTES: usize = 1 << 16;
/// The most rows above the header, such as a title.
const MAX_TITLE_ROWS: usize = 10;

pub(super) struct Dialect {
    pub delimiter: u8,
    /// The bytes before the first record: any title and the header.
    pub preamble: Range<usize>,
    /// The names in the header, or else the positions.
    pub columns: Vec<String>,
    pub has_header: bool,
}

/// A field's bytes without the delimiter, and its text without quotes and padding.
type Field = (Range<usize>, String);

/// Reads records from a range of a text.
struct RecordReader<'a> {
    text: &'a [u8],
    position: usize,
    delimiter: u8,
}

thread_local! {
    /// A reader for each delimiter. Building one takes far longer than reading a record.
    static READERS: RefCell<[csv_core::Reader; DELIMITERS.len()]> = RefCell::new(DELIMITERS.map(|delimiter| {
        csv_core::ReaderBuilder::new().delimiter(delimiter).quoting(delimiter != b' ').build()
    }));
}

impl<'a> RecordReader<'a> {
    fn new(text: &'a [u8], span: Range<usize>, delimiter: u8) -> Self {
        Self { text: &text[..span.end], position: span.start, delimiter }
    }

    fn read_record(&mut self, core: &mut csv_core::Reader) -> Option<Vec<Field>> {
        core.reset();
        let is_line_break = |byte: &&u8| b"\r\n".contains(byte);
        let mut start =
            self.position + self.text[self.position..].iter().take_while(is_line_break).count();
        let (mut fields, mut value, mut buffer) = (Vec::new(), Vec::new(), [0; 256]);
        loop {
            let (result, read, written) = core.read_field(&self.text[self.position..], &mut buffer);
            self.position += read;
            value.extend(&buffer[..written]);
            match result {
                csv_core::ReadFieldResult::End => return None,
                csv_core::ReadFieldResult::Field { record_end } => {
                    let end = (self.position - usize::from(read > 0)).max(start);
                    let padding =
                        self.text[start..end].iter().take_while(|&&byte| byte == b' ').count();
                    let text = value.to_str_lossy().trim().to_owned();
                    // Columns that are aligned by spaces have no empty fields.
                    if self.delimiter != b' ' || !text.is_empty() {
                        fields.push((start + padding..end, text));
                    }
                    if record_end {
                        return Some(fields);
                    }
                    start = self.position;
                    value.clear();
                }
                _ => {}
            }
        }
    }
}

impl Iterator for RecordReader<'_> {
    type Item = Vec<Field>;

    fn next(&mut self) -> Option<Vec<Field>> {
        let index = DELIMITERS.iter().position(|&own| own == self.delimiter)?;
        READERS.with_borrow_mut(|readers| self.read_record(&mut readers[index]))
    }
}

fn is_filled(fields: &[Field]) -> bool {
    fields.iter().any(|(_, value)| !value.is_empty())
}

/// The bytes of the line that has `fields`.
fn get_span(text: &[u8], fields: &[Field]) -> Range<usize> {
    let start = fields[0].0.start;
    text[..start].rfind_byteset(b"\r\n").map_or(0, |end| end + 1)..fields[fields.len() - 1].0.end
}

/// The records of `text`. Its delimiter is the one with which most cells are the name of an image, which
/// `is_image` tells.
pub(super) fn parse(
    text: &[u8],
    is_image: impl Fn(&str) -> bool,
    progress: &dyn Progress,
) -> Result<(Dialect, Collection)> {
    let probe = |delimiter: u8| {
        let records = RecordReader::new(text, 0..text.len().min(PROBE_BYTES), delimiter);
        records.filter(|fields| is_filled(fields)).collect::<Vec<_>>()
    };
    let score = |&delimiter: &u8| {
        let rows = probe(delimiter);
        let count = |test: &dyn Fn(&str) -> bool| {
            rows.iter().flatten().filter(|field| test(&field.1)).count()
        };
        let found_count = count(&is_image);
        // Names may hold spaces and commas, so more fields count only if no name is found.
        let is_tabular =
            found_count == 0 && delimiter != b' ' && rows.iter().any(|fields| fields.len() > 1);
        (found_count, is_tabular)
    };
    let delimiter = DELIMITERS.into_iter().rev().max_by_key(score).unwrap_or(b',');

    let rows = probe(delimiter);
    let find_row = |test: &dyn Fn(&str) -> bool| {
        rows.iter().position(|fields| fields.iter().any(|field| test(&field.1)))
    };
    // A count above the header may equal the stem of an image.
    let first_file_name = find_row(&has_image_extension).filter(|&row| row <= MAX_TITLE_ROWS);
    let first_named = first_file_name.or_else(|| find_row(&is_image));
    let width = first_named.or(rows.len().checked_sub(1)).map_or(0, |row| rows[row].len());
    let count_filled = |fields: &[Field]| fields.iter().filter(|field| !field.1.is_empty()).count();
    let leading = &rows[..first_named.unwrap_or(rows.len()).min(MAX_TITLE_ROWS)];
    let max_filled = leading.iter().map(|fields| count_filled(fields)).max().unwrap_or(0);
    let first_full = leading.iter().position(|fields| count_filled(fields) == max_filled);
    // The record of an image that is missing looks like a header, but for its extension or the digits in its name.
    let is_header = |&row: &usize| {
        first_file_name.is_some()
            || !rows[row][0].1.contains(char::is_numeric)
            || rows[row].len() < width
    };
    let comment_count = leading.iter().take_while(|fields| fields[0].1.starts_with('#')).count();
    let header = first_full.filter(is_header).max(comment_count.checked_sub(1));
    let mut columns: Vec<String> = (0..width).map(|position| position.to_string()).collect();
    let named =
        header.map(|row| &rows[row]).filter(|fields| delimiter != b' ' || fields.len() == width);
    if let Some(fields) = named {
        columns = fields.iter().map(|field| field.1.clone()).collect();
    }
    let preamble = 0..header.map_or(0, |row| get_span(text, &rows[row]).end);

    let mut records = Vec::new();
    for fields in
        RecordReader::new(text, 0..text.len(), delimiter).filter(|fields| is_filled(fields))
    {
        progress.tick(0)?;
        records.extend(Some(get_span(text, &fields)).filter(|span| span.start >= preamble.end));
    }
    let dialect = Dialect { delimiter, preamble, columns, has_header: named.is_some() };
    Ok((dialect, Collection::new(String::new(), 0..text.len(), records)))
}

/// The cells in the `columns` of each row of the CSV file at `path`, which has a header.
pub(crate) fn read_columns<const N: usize>(
    path: &Path,
    columns: [&'static str; N],
) -> Result<Vec<[String; N]>> {
    let mut text = Vec::new();
    let mut decoder =
        DecodeReaderBytesBuilder::new().strip_bom(true).build(File::open(path).at(path)?);
    decoder.read_to_end(&mut text).at(path)?;
    let read_rows = |delimiter: u8| {
        let mut rows =
            RecordReader::new(&text, 0..text.len(), delimiter).filter(|fields| is_filled(fields));
        let positions = rows.by_ref().take(MAX_TITLE_ROWS).find_map(|header| {
            let find_column =
                |name: &&str| header.iter().position(|field| field.1.eq_ignore_ascii_case(name));
            columns.iter().map(find_column).collect::<Option<Vec<usize>>>()
        })?;
        let get_cells = |fields: Vec<Field>| {
            std::array::from_fn(|column| {
                fields.get(positions[column]).map(|field| field.1.clone()).unwrap_or_default()
            })
        };
        Some(rows.map(get_cells).collect())
    };
    let missing =
        || DatasetError::MissingColumns { path: path.into(), columns: columns.into() }.into();
    DELIMITERS.into_iter().find_map(read_rows).ok_or_else(missing)
}

impl Dialect {
    pub fn visit_cells(&self, text: &[u8], span: Range<usize>, visit: &mut dyn FnMut(Cell)) {
        let fields = RecordReader::new(text, span, self.delimiter).next().unwrap_or_default();
        for (position, (span, value)) in fields.into_iter().enumerate() {
            let column = self.columns.get(position).map_or("", String::as_str);
            visit(Cell { column, value: &value, span, is_nested: false });
        }
    }

    /// Whether the records of `other` can be copied below this header.
    pub fn is_compatible(&self, other: &Self) -> bool {
        self.delimiter == other.delimiter
            && (self.columns == other.columns || !(self.has_header || other.has_header))
    }

    pub fn format_value(&self, value: &str) -> String {
        let needs_quotes =
            self.delimiter != b' ' && value.contains([self.delimiter.into(), '"', '\n', '\r']);
        if needs_quotes { format!("\"{}\"", value.replace('"', "\"\"")) } else { value.into() }
    }
}
