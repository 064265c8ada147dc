//! Encoding photos or patches into a `.npy` file of codes.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;

use super::Array;
use super::npy::NpyWriter;
use crate::error::{At, FileError};
use crate::model::Encoding;
use crate::photo::Stride;
use crate::support::files::{self, Output};
use crate::support::names;
use crate::{Dataset, Error, Model, Progress, Result};

/// The columns of the table beside an array. The last is `model`, which older tables lack.
const COLUMNS: &str = "path,start,end,width,height,columns,rows,stride";

/// The delimiters with which spreadsheets save a table.
const DELIMITERS: &[u8] = b",;\t|";

/// Whether `table` is missing or an earlier export's. The user did not name it, so no other may be replaced.
fn may_replace(table: &Path) -> Result<bool> {
    Ok(!table.exists() || files::map(table)?.starts_with(COLUMNS.as_bytes()))
}

/// Fails if the table beside the `codes` says that another model than `model` made these `rows`.
pub(super) fn check_model(codes: &Path, rows: usize, model: &Model) -> Result<()> {
    let table = codes.with_extension("csv");
    if !table.is_file() {
        return Ok(());
    }
    let mut text = Vec::new();
    DecodeReaderBytes::new(File::open(&table).at(&table)?).read_to_end(&mut text).at(&table)?;
    let listed = DELIMITERS.iter().find_map(|&delimiter| read_rows(&text, delimiter));
    let listed = listed.unwrap_or_default();
    // A table that plainly ends at another row is not about these codes.
    let ends: Option<Vec<usize>> = listed.iter().map(|(end, _)| end.parse().ok()).collect();
    let is_about_codes = ends.is_none_or(|ends| ends.into_iter().max() == Some(rows));
    let expected = model.name();
    match listed.into_iter().find(|(_, actual)| *actual != expected) {
        Some((_, actual)) if is_about_codes => {
            Err(Error::file(codes, FileError::WrongModel { expected, actual, table }))
        }
        _ => Ok(()),
    }
}

/// The `end` and the `model` of each row that names a model, or `None` if no line has those headings.
fn read_rows(text: &[u8], delimiter: u8) -> Option<Vec<(String, String)>> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
    let mut records = builder.from_reader(text).into_byte_records().map_while(Result::ok);
    let [end, model] = records.find_map(|header| {
        let find_column = |name: &[u8]| header.iter().position(|it| it.eq_ignore_ascii_case(name));
        Some([find_column(b"end")?, find_column(b"model")?])
    })?;
    let read_row = |record: csv::ByteRecord| {
        let get_field =
            |column| Some(String::from_utf8_lossy(record.get(column)?).trim().to_owned());
        // A model's name ends in a hyphen and its fingerprint.
        Some((get_field(end)?, get_field(model).filter(|name| name.contains('-'))?))
    };
    Some(records.filter_map(read_row).collect())
}

/// What an export wrote.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Exported {
    /// The photos that were encoded.
    pub photos: u64,
    /// The codes.
    pub patches: u64,
}

/// Writes the codes of `dataset` to `output`, and to `table` a CSV row for each photo with its range
/// of rows and its grid. Photos that cannot be read are reported and left out.
pub(crate) fn export_photos(
    model: &Model,
    (dataset, stride): (&Dataset, Stride),
    (output, table): (&Path, &Path),
    is_refined: bool,
    progress: &dyn Progress,
) -> Result<Exported> {
    if !may_replace(table)? {
        return Err(Error::file(table, FileError::ForeignTable));
    }
    let mut codes = NpyWriter::create(output, is_refined)?;
    let mut photos = 0;
    let mut listing = Output::create(table)?;
    let mut rows = csv::Writer::from_writer(&mut listing.writer);
    rows.write_record(COLUMNS.split(',').chain(["model"])).at(table)?;
    progress.stage("Encoding photos", dataset.sources.len() as u64);
    let encode = |photo| Encoding::new(model, photo, stride, is_refined);
    dataset.for_each_readable(progress, encode, |source, encoding| {
        let start = codes.rows;
        let grid = encoding.grid;
        encoding.drain(progress, |part| codes.put(part))?;
        photos += 1;
        let path = names::in_spreadsheet(&source.path);
        let layout = (grid.size(), grid.columns(), grid.rows(), stride);
        rows.serialize((path, start, codes.rows, layout, model.name())).at(table)
    })?;

    rows.flush().at(table)?;
    drop(rows);
    let patches = codes.rows;
    codes.finish()?;
    listing.finish()?;
    Ok(Exported { photos, patches })
}

/// Writes the code of each row of `array` to `output`, and beside it a table that names the model.
pub(crate) fn export_array(
    model: &Model,
    (array, input): (&Array, &Path),
    output: &Path,
    is_refined: bool,
    progress: &dyn Progress,
) -> Result<Exported> {
    let mut codes = NpyWriter::create(output, is_refined)?;
    progress.stage("Encoding patches", array.rows() as u64);
    for part in Array::parts(0..array.rows()) {
        codes.put(&array.encode_rows(input, model, part.clone(), is_refined)?)?;
        progress.tick(part.len() as u64)?;
    }
    codes.finish()?;
    let table = output.with_extension("csv");
    if array.has_pixels() && may_replace(&table)? {
        let mut rows = csv::Writer::from_writer(format!("{COLUMNS},model\n").into_bytes());
        // Loose patches have no path, and no width, height, columns, rows or stride.
        let no_layout = [""; 5];
        rows.serialize(("", 0, array.rows(), no_layout, model.name())).at(&table)?;
        let text = rows.into_inner().map_err(csv::IntoInnerError::into_error).at(&table)?;
        files::write(&table, &text)?;
    }
    Ok(Exported { photos: 0, patches: array.rows() as u64 })
}
