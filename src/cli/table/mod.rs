//! Results on standard output, as an aligned table, CSV or JSON Lines.

mod cell;
mod formats;

use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;
use serde_json::{Value, json};

pub(super) use self::cell::Cell;
use self::formats::{Aligned, Csv, JsonLines, Printer};
use crate::error::At;
use crate::support::files::Output;
use crate::support::names;
use crate::{Result, rows};

/// The columns whose cells are arrays. Only JSON has them.
const JSON_ONLY_COLUMNS: [&str; 2] = ["corners", "homography"];

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub(super) enum Format {
    #[default]
    Table,
    Csv,
    Json,
}

/// How errors name standard output.
pub(super) fn stdout() -> &'static Path {
    Path::new("standard output")
}

pub(super) struct Table {
    format: Format,
    columns: Vec<String>,
    /// It is made for the first row, so that a command that fails early prints no header.
    printer: Option<Box<dyn Printer>>,
    /// Whether the command has a file to write, and so goes on if the rows' reader leaves.
    outlives_reader: bool,
    has_lost_reader: bool,
}

impl Table {
    pub fn new(format: Format, columns: &[impl AsRef<str>]) -> Self {
        Self {
            format,
            columns: columns.iter().map(|name| name.as_ref().into()).collect(),
            printer: None,
            outlives_reader: false,
            has_lost_reader: false,
        }
    }

    /// A table with the columns of the row type `R`.
    pub fn for_rows<R: Serialize + Default>(format: Format) -> Self {
        let mut columns = rows::list_columns::<R>();
        columns.retain(|name| format == Format::Json || !JSON_ONLY_COLUMNS.contains(&&**name));
        Self::new(format, &columns)
    }

    /// Whether a closed pipe only ends the rows, and not the command.
    pub fn outliving_reader(self, outlives_reader: bool) -> Self {
        Self { outlives_reader, ..self }
    }

    pub fn has_lost_reader(&self) -> bool {
        self.has_lost_reader
    }

    /// Prints the fields of `row`. A column that it lacks is empty.
    pub fn print_row(&mut self, row: &impl Serialize) -> Result<()> {
        let row = json!(row);
        self.print_cells(&get_cells(&row, &self.columns))
    }

    pub fn print_cells(&mut self, cells: &[Cell]) -> Result<()> {
        self.print(|printer| printer.row(cells))
    }

    pub fn finish(mut self) -> Result<()> {
        self.print(|printer| printer.flush())
    }

    fn print(&mut self, print: impl FnOnce(&mut dyn Printer) -> io::Result<()>) -> Result<()> {
        if self.has_lost_reader {
            return Ok(());
        }
        match self.printer().and_then(|printer| print(printer.as_mut())) {
            Err(error) if self.outlives_reader && error.kind() == io::ErrorKind::BrokenPipe => {
                self.has_lost_reader = true;
                Ok(())
            }
            outcome => outcome.at(stdout()),
        }
    }

    fn printer(&mut self) -> io::Result<&mut Box<dyn Printer>> {
        let printer: Box<dyn Printer> = match (self.printer.take(), self.format) {
            (Some(printer), _) => printer,
            (None, Format::Table) => Box::new(Aligned::new(io::stdout().lock(), &self.columns)),
            (None, Format::Csv) => Box::new(Csv::new(io::stdout().lock(), &self.columns)?),
            (None, Format::Json) => Box::new(JsonLines::new(io::stdout().lock(), &self.columns)),
        };
        Ok(self.printer.insert(printer))
    }
}

fn get_cells<'a>(row: &'a Value, columns: &[String]) -> Vec<Cell<'a>> {
    columns.iter().map(|column| Cell::from_field(column, &row[column])).collect()
}

/// Prints `rows` as one table.
pub(super) fn print_rows<R: Serialize + Default>(
    format: Format,
    rows: impl IntoIterator<Item = R>,
) -> Result<()> {
    let mut table = Table::for_rows::<R>(format);
    rows.into_iter().try_for_each(|row| table.print_row(&row))?;
    table.finish()
}

/// Prints the only `row` of a command. [`Format::Table`] has a line for each column.
pub(super) fn print_record(format: Format, row: &impl Serialize) -> Result<()> {
    let row = json!(row);
    let columns: Vec<String> =
        row.as_object().into_iter().flat_map(|row| row.keys().cloned()).collect();
    let cells = get_cells(&row, &columns);
    if format != Format::Table {
        let mut table = Table::new(format, &columns);
        table.print_cells(&cells)?;
        return table.finish();
    }
    let width = columns.iter().map(String::len).max().unwrap_or(0);
    for (name, cell) in columns.iter().zip(cells) {
        let value = names::in_terminal(&cell.plain(&mut itoa::Buffer::new()));
        writeln!(io::stdout(), "{name:width$}  {value}").at(stdout())?;
    }
    Ok(())
}

/// The lines of a small table for people.
pub(super) fn aligned(columns: &[&str], rows: impl Iterator<Item: AsRef<[String]>>) -> Vec<String> {
    let mut text = Vec::new();
    let columns: Vec<String> = columns.iter().copied().map(String::from).collect();
    let mut table = Aligned::new(&mut text, &columns);
    // Writing to memory cannot fail.
    for row in rows {
        // The first cell is a name, even if that is 007.
        let cells = row.as_ref().iter().enumerate().map(|(position, text)| {
            text.parse().ok().filter(|_| position > 0).map_or(Cell::text(text), Cell::Whole)
        });
        let _ = table.row(&cells.collect::<Vec<_>>());
    }
    let _ = table.flush();
    drop(table);
    String::from_utf8_lossy(&text).lines().map(String::from).collect()
}

/// Writes `rows` to the CSV file `path`.
pub(super) fn save_csv<R: Serialize + Default>(
    path: &Path,
    rows: impl IntoIterator<Item = R>,
) -> Result<()> {
    let columns = rows::list_columns::<R>();
    let mut output = Output::create(path)?;
    let mut csv = Csv::new(&mut output.writer, &columns).at(path)?;
    for row in rows {
        csv.row(&get_cells(&json!(row), &columns)).at(path)?;
    }
    csv.flush().at(path)?;
    drop(csv);
    output.finish()
}
