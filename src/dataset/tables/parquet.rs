//! The labels in a Parquet file, and copying some of its rows with its schema and metadata.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::path::Path;

use parquet::basic::{ConvertedType, Type};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::ColumnDescriptor;
use serde_json::{Value, json};

use super::rewrite::Rewriter;
use crate::error::{At, DatasetError, ensure};
use crate::{Error, Progress, Result};

/// The rows of one column that are in memory at a time.
const BATCH_ROWS: usize = 256;

/// One row of one column: its definition levels, its repetition levels, and its values that are not null.
type RowVisitor<'a, T> = &'a mut dyn FnMut(&[i16], &[i16], &[<T as DataType>::T]) -> Result<()>;

fn to_error(path: &Path) -> impl Fn(ParquetError) -> Error {
    move |cause| match cause {
        ParquetError::External(cause) if cause.is::<std::io::Error>() => {
            Error::Io { path: path.into(), source: std::io::Error::other(cause) }
        }
        cause => DatasetError::Syntax { path: path.into(), cause: cause.into() }.into(),
    }
}

fn open_reader(path: &Path) -> Result<SerializedFileReader<File>> {
    SerializedFileReader::new(File::open(path).at(path)?).map_err(to_error(path))
}

/// Visits each row of the `column` that `reader` reads from the file at `path`.
fn visit_rows<T: DataType>(
    mut reader: ColumnReaderImpl<T>,
    column: &ColumnDescriptor,
    path: &Path,
    visit: RowVisitor<T>,
) -> Result<()> {
    loop {
        let (mut definitions, mut repetitions, mut values) = (Vec::new(), Vec::new(), Vec::new());
        let outcome = reader.read_records(
            BATCH_ROWS,
            Some(&mut definitions),
            Some(&mut repetitions),
            &mut values,
        );
        let (row_count, _, level_count) = outcome.map_err(to_error(path))?;
        if row_count == 0 {
            return Ok(());
        }
        // A column that is required, or is in no list, stores no such levels.
        definitions.resize(level_count, 0);
        repetitions.resize(level_count, 0);
        let (mut levels, mut row_values): (Range<usize>, Range<usize>) = (0..0, 0..0);
        for row in repetitions.chunk_by(|_, &next| next > 0) {
            levels = levels.end..levels.end + row.len();
            let own = &definitions[levels.clone()];
            let value_count = own.iter().filter(|&&level| level == column.max_def_level()).count();
            row_values = row_values.end..row_values.end + value_count;
            visit(own, row, values.get(row_values.clone()).unwrap_or_default())?;
        }
    }
}

/// The name of a column as a cell has it: the last of its path that is no part of a list's structure.
fn get_cell_name(column: &ColumnDescriptor) -> &str {
    let mut parts = column.path().parts().iter().map(String::as_str);
    parts.rfind(|part| !["list", "element", "item"].contains(part)).unwrap_or(column.name())
}

/// The columns of integers and text of the file at `path`, as JSON Lines. The number of a class is replaced
/// by the name that Hugging Face's metadata gives it.
pub(super) fn read_as_lines(path: &Path, progress: &dyn Progress) -> Result<Vec<u8>> {
    let reader = open_reader(path)?;
    let metadata = reader.metadata().file_metadata();
    let entry = metadata
        .key_value_metadata()
        .into_iter()
        .flatten()
        .find(|entry| entry.key == "huggingface");
    let info: Value = entry
        .and_then(|entry| serde_json::from_str(entry.value.as_ref()?).ok())
        .unwrap_or_default();
    let mut text = Vec::new();
    for group in 0..reader.num_row_groups() {
        let group = reader.get_row_group(group).map_err(to_error(path))?;
        let mut rows: Vec<String> = Vec::new();
        for (index, column) in metadata.schema_descr().columns().iter().enumerate() {
            let name = get_cell_name(column);
            let class_names = &info["info"]["features"][name]["names"];
            let to_class = |number: i64| {
                usize::try_from(number)
                    .ok()
                    .and_then(|index| class_names.get(index))
                    .cloned()
                    .unwrap_or(number.into())
            };
            let mut row = 0;
            let mut add_cell = |values: Vec<Value>| {
                let value =
                    if column.max_rep_level() > 0 { json!(values) } else { json!(values.first()) };
                rows.resize_with(rows.len().max(row + 1), String::new);
                let separator = if rows[row].is_empty() { "" } else { "," };
                rows[row] += &format!("{separator}{}:{value}", json!(name));
                row += 1;
                progress.tick(0)
            };
            let is_text = column.physical_type() == Type::BYTE_ARRAY
                && column.converted_type() == ConvertedType::UTF8;
            match group.get_column_reader(index).map_err(to_error(path))? {
                ColumnReader::Int32ColumnReader(own) => {
                    visit_rows(own, column, path, &mut |_, _, values| {
                        add_cell(values.iter().map(|&number| to_class(number.into())).collect())
                    })
                }
                ColumnReader::Int64ColumnReader(own) => {
                    visit_rows(own, column, path, &mut |_, _, values| {
                        add_cell(values.iter().copied().map(to_class).collect())
                    })
                }
                ColumnReader::DoubleColumnReader(own) if column.max_rep_level() == 0 => {
                    visit_rows(own, column, path, &mut |_, _, values| {
                        add_cell(values.iter().map(|value| json!(value)).collect())
                    })
                }
                // The `path` beside an image's `bytes` is no label.
                ColumnReader::ByteArrayColumnReader(own)
                    if is_text && !(name == "path" && column.path().parts().len() > 1) =>
                {
                    visit_rows(own, column, path, &mut |_, _, values| {
                        add_cell(
                            values
                                .iter()
                                .map(|value| String::from_utf8_lossy(value.data()).into())
                                .collect(),
                        )
                    })
                }
                _ => Ok(()),
            }?;
        }
        let row_count = group.metadata().num_rows().clamp(0, u32::MAX.into()) as usize;
        let get_row =
            |row: usize| format!("{{{}}}\n", rows.get(row).map_or("", String::as_str)).into_bytes();
        text.extend((0..row_count).flat_map(get_row));
    }
    Ok(text)
}

/// The new values of a row's cells, by column and old value; `None` if the row is in another set.
type RowChanges = Option<HashMap<(String, String), String>>;

/// Copies the rows of one column of a row group.
struct ColumnCopier<'a> {
    column: &'a ColumnDescriptor,
    rows: &'a [RowChanges],
    /// The input and the output.
    paths: [&'a Path; 2],
    progress: &'a dyn Progress,
}

impl ColumnCopier<'_> {
    /// `rewrite` gives the value that is written for one of a row with some changes.
    fn copy<T: DataType>(
        &self,
        reader: ColumnReaderImpl<T>,
        writer: &mut SerializedColumnWriter,
        rewrite: impl Fn(&T::T, &HashMap<(String, String), String>) -> T::T,
    ) -> Result<()> {
        let mut rows = self.rows.iter();
        visit_rows(reader, self.column, self.paths[0], &mut |definitions, repetitions, values| {
            if let Some(Some(changes)) = rows.next() {
                let values: Vec<T::T> =
                    values.iter().map(|value| rewrite(value, changes)).collect();
                let outcome =
                    writer.typed::<T>().write_batch(&values, Some(definitions), Some(repetitions));
                outcome.map_err(to_error(self.paths[1]))?;
            }
            self.progress.tick(0)
        })
    }

    fn copy_any(&self, reader: ColumnReader, writer: &mut SerializedColumnWriter) -> Result<()> {
        match reader {
            ColumnReader::BoolColumnReader(own) => self.copy(own, writer, |value, _| *value),
            ColumnReader::Int32ColumnReader(own) => self.copy(own, writer, |value, _| *value),
            ColumnReader::Int64ColumnReader(own) => self.copy(own, writer, |value, _| *value),
            ColumnReader::Int96ColumnReader(own) => self.copy(own, writer, |value, _| *value),
            ColumnReader::FloatColumnReader(own) => self.copy(own, writer, |value, _| *value),
            ColumnReader::DoubleColumnReader(own) => self.copy(own, writer, |value, _| *value),
            ColumnReader::FixedLenByteArrayColumnReader(own) => {
                self.copy(own, writer, |value, _| value.clone())
            }
            ColumnReader::ByteArrayColumnReader(own) => self.copy(own, writer, |value, changes| {
                let text = if changes.is_empty() { None } else { value.as_utf8().ok() };
                let new = text.and_then(|text| {
                    changes.get(&(get_cell_name(self.column).into(), text.trim().into()))
                });
                new.map_or_else(|| value.clone(), |new| ByteArray::from(&**new))
            }),
        }
    }
}

/// Writes the rows in the set to `output`, which is the file at `path`. Each row group stays one.
pub(super) fn write_rows(
    rewriters: &[Rewriter],
    output: impl Write + Send,
    path: &Path,
    progress: &dyn Progress,
) -> Result<()> {
    let get_input =
        |rewriter: &Rewriter| rewriter.layout.dataset.files[rewriter.table.file].path.clone();
    let first = open_reader(&get_input(&rewriters[0]))?;
    let metadata = first.metadata().file_metadata();
    let mut properties =
        WriterProperties::builder().set_key_value_metadata(metadata.key_value_metadata().cloned());
    for column in first.metadata().row_groups().iter().take(1).flat_map(|group| group.columns()) {
        properties =
            properties.set_column_compression(column.column_path().clone(), column.compression());
    }
    let schema = metadata.schema_descr();
    let mut writer =
        SerializedFileWriter::new(output, schema.root_schema_ptr(), properties.build().into())
            .map_err(to_error(path))?;
    for rewriter in rewriters {
        let input = get_input(rewriter);
        let reader = open_reader(&input)?;
        let is_alike = reader.metadata().file_metadata().schema() == metadata.schema();
        ensure!(is_alike, rewriters[0].report_mismatch(rewriter.table));
        let collection = &rewriter.table.collections[0];
        let mut records = collection.records.iter();
        for group in 0..reader.num_row_groups() {
            let group = reader.get_row_group(group).map_err(to_error(&input))?;
            let list_changes = |record: &super::Record| {
                let mut changes = HashMap::new();
                record.image.filter(|&image| rewriter.layout.contains(image))?;
                rewriter.visit_changes(collection, record, &mut |cell, new| {
                    changes.extend(new.map(|new| ((cell.column.into(), cell.value.into()), new)));
                });
                Some(changes)
            };
            let rows: Vec<RowChanges> = records
                .by_ref()
                .take(group.metadata().num_rows() as usize)
                .map(list_changes)
                .collect();
            if rows.iter().all(Option::is_none) {
                continue;
            }
            let mut group_writer = writer.next_row_group().map_err(to_error(path))?;
            for (index, column) in schema.columns().iter().enumerate() {
                // A number cannot hold the name of an image that had to be renamed.
                let mut changed = rows.iter().flatten().flat_map(HashMap::keys);
                let can_change = column.physical_type() == Type::BYTE_ARRAY
                    || changed.all(|(name, _)| name != get_cell_name(column));
                ensure!(can_change, DatasetError::UnknownLabels { path: input });
                let Some(mut column_writer) = group_writer.next_column().map_err(to_error(path))?
                else {
                    break;
                };
                let copier = ColumnCopier { column, rows: &rows, paths: [&input, path], progress };
                copier.copy_any(
                    group.get_column_reader(index).map_err(to_error(&input))?,
                    &mut column_writer,
                )?;
                column_writer.close().map_err(to_error(path))?;
            }
            group_writer.close().map_err(to_error(path))?;
        }
    }
    writer.close().map(drop).map_err(to_error(path))
}
