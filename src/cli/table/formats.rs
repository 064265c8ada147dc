//! The three ways to print rows.

use std::io::{self, BufWriter, Write};

use csv::ByteRecord;

use super::Cell;
use crate::support::names;

const BUFFER_BYTES: usize = 1 << 16;
/// The spaces between two aligned columns.
const GAP: usize = 2;

pub(super) trait Printer {
    fn row(&mut self, cells: &[Cell]) -> io::Result<()>;
    fn flush(&mut self) -> io::Result<()>;
}

/// For people: text to the left, numbers to the right.
pub(super) struct Aligned<W: Write> {
    out: BufWriter<W>,
    /// The rows that wait to be measured.
    rows: Vec<Vec<String>>,
    columns: Vec<Layout>,
}

/// How one column is laid out.
#[derive(Clone, Default)]
struct Layout {
    width: usize,
    is_text: bool,
}

impl<W: Write> Aligned<W> {
    /// The rows that are measured together; later ones can only widen a column.
    const MEASURED: usize = 1000;

    pub fn new(out: W, names: &[String]) -> Self {
        let columns = vec![Layout::default(); names.len()];
        Self { out: BufWriter::with_capacity(BUFFER_BYTES, out), rows: vec![names.into()], columns }
    }
}

impl<W: Write> Printer for Aligned<W> {
    fn row(&mut self, cells: &[Cell]) -> io::Result<()> {
        for (column, cell) in self.columns.iter_mut().zip(cells) {
            column.is_text |= matches!(cell, Cell::Text(_));
        }
        let digits = &mut itoa::Buffer::new();
        self.rows.push(cells.iter().map(|cell| names::in_terminal(&cell.plain(digits))).collect());
        if self.rows.len() >= Self::MEASURED { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        for row in &self.rows {
            for (column, cell) in self.columns.iter_mut().zip(row) {
                column.width = column.width.max(cell.chars().count());
            }
        }
        let mut line = String::new();
        for row in self.rows.drain(..) {
            line.clear();
            for (cell, column) in row.iter().zip(&self.columns) {
                let padding = column.width - cell.chars().count();
                let before = if column.is_text { 0 } else { padding };
                line.extend(std::iter::repeat_n(' ', before));
                line.push_str(cell);
                line.extend(std::iter::repeat_n(' ', padding - before + GAP));
            }
            writeln!(self.out, "{}", line.trim_end())?;
        }
        self.out.flush()
    }
}

pub(super) struct Csv<W: Write> {
    out: csv::Writer<W>,
    record: ByteRecord,
}

impl<W: Write> Csv<W> {
    pub fn new(out: W, names: &[impl AsRef<[u8]>]) -> io::Result<Self> {
        let mut out = csv::WriterBuilder::new().buffer_capacity(BUFFER_BYTES).from_writer(out);
        out.write_record(names).map_err(from_csv)?;
        Ok(Self { out, record: ByteRecord::new() })
    }
}

impl<W: Write> Printer for Csv<W> {
    fn row(&mut self, cells: &[Cell]) -> io::Result<()> {
        let digits = &mut itoa::Buffer::new();
        self.record.clear();
        for cell in cells {
            let field = match cell {
                Cell::Text(path) => names::in_spreadsheet(path),
                _ => cell.plain(digits),
            };
            self.record.push_field(field.as_bytes());
        }
        self.out.write_byte_record(&self.record).map_err(from_csv)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// The I/O error itself, so that a closed pipe is still known as one.
fn from_csv(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

pub(super) struct JsonLines<W: Write> {
    out: BufWriter<W>,
    names: Vec<String>,
}

impl<W: Write> JsonLines<W> {
    pub fn new(out: W, names: &[String]) -> Self {
        Self { out: BufWriter::with_capacity(BUFFER_BYTES, out), names: names.into() }
    }
}

impl<W: Write> Printer for JsonLines<W> {
    fn row(&mut self, cells: &[Cell]) -> io::Result<()> {
        let json = &mut serde_json::Serializer::new(&mut self.out);
        serde::Serializer::collect_map(json, self.names.iter().zip(cells))?;
        self.out.write_all(b"\n")
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
