//! The images in a Parquet file: whole files' bytes in binary columns, in structs or lists to any depth.
//!
//! Rows are streamed in *batches* of bounded size, so memory does not grow with a row group.

use std::ops::Range;
use std::sync::Mutex;

use bytes::Bytes;
use parquet::basic::{ConvertedType, Type};
use parquet::column::reader::{ColumnReaderImpl, get_typed_column_reader};
use parquet::data_type::ByteArrayType;
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use super::MAX_PHOTOS;
use super::location::Location;
use super::recent::{self, ContainerId};
use crate::photo::{Fault, decode};
use crate::support::sync::lock;

/// The size of a batch, if its cells have their row group's mean size.
const BATCH_BYTES: u64 = 1 << 25;
/// A binary column whose name has one of these words holds images, whatever its bytes are.
const IMAGE_WORDS: [&str; 3] = ["image", "img", "video"];
/// A column of arrays of numbers holds pixels if it has one of these names.
const PIXEL_NAMES: [&str; 5] = ["image", "images", "img", "pixels", "pixel_values"];
/// How a JPEG file, a PNG file and a data URL begin in a text column.
const BASE64_PREFIXES: [&[u8]; 3] = [b"/9j/", b"iVBORw0KGgo", b"data:image/"];

type File = SerializedFileReader<Bytes>;

/// The reader of the last batch with the key of the batch that follows, which it can continue with.
static PAUSED_READER: Mutex<Option<((ContainerId, usize), RowReader)>> = Mutex::new(None);

/// One column of images.
pub(in crate::photo) struct Column {
    pub name: String,
    pub is_list: bool,
    /// Its cells that are not null, in order.
    pub cells: Vec<Cell>,
    id: ContainerId,
    location: Location,
    /// Its index among the leaves of the schema.
    leaf: usize,
    batches: Vec<Batch>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::photo) struct Cell {
    /// Counted from the start of the file.
    pub row: usize,
    /// Its position in its row's list, or 0.
    pub item: usize,
}

/// The cells of consecutive whole rows of one row group.
struct Batch {
    group: usize,
    /// The first row of that group.
    first_row: usize,
    /// Indices into [`Column::cells`].
    cells: Range<usize>,
}

impl From<ParquetError> for Fault {
    fn from(error: ParquetError) -> Self {
        match error.to_string() {
            text if matches!(error, ParquetError::NYI(_)) || text.contains("Disabled feature") => {
                Self::Unsupported(format!("{text}; write it with Snappy or Zstandard"))
            }
            text => Self::Damaged(text),
        }
    }
}

/// The columns of images in a file, without those that are all null; and the names of those of raw pixels.
pub(super) fn list_columns(location: &Location) -> Result<(Vec<Column>, Vec<String>), Fault> {
    let file = File::new(location.map()?)?;
    let (mut columns, mut numeric_names) = (Vec::new(), Vec::new());
    for (leaf, descriptor) in get_leaves(&file).iter().enumerate() {
        let name = get_column_name(descriptor);
        if descriptor.physical_type() != Type::BYTE_ARRAY {
            let is_array = descriptor.max_rep_level() > 0
                || descriptor.physical_type() == Type::FIXED_LEN_BYTE_ARRAY;
            if is_array && PIXEL_NAMES.contains(&&*name.to_lowercase()) {
                numeric_names.push(name);
            }
        } else if holds_images(&file, leaf, &name)? {
            let mut column = Column {
                name,
                is_list: descriptor.max_rep_level() > 0,
                cells: Vec::new(),
                id: ContainerId::new(),
                location: location.clone(),
                leaf,
                batches: Vec::new(),
            };
            column.add_row_groups(&file)?;
            columns.push(column);
        }
    }
    columns.retain(|column| !column.cells.is_empty());
    Ok((columns, numeric_names))
}

fn get_leaves(file: &File) -> &[ColumnDescPtr] {
    file.metadata().file_metadata().schema_descr().columns()
}

/// The path of a leaf without the levels that only encode a list or Hugging Face's struct.
fn get_column_name(descriptor: &ColumnDescriptor) -> String {
    let path = descriptor.path().string().replace(".list.element", "").replace(".list.item", "");
    path.strip_suffix(".bytes").unwrap_or(&path).replace(['/', '\\'], "_")
}

/// A binary column holds images by its name, or if any cell does. A text column is judged by its first.
fn holds_images(file: &File, leaf: usize, name: &str) -> Result<bool, Fault> {
    let is_text = get_leaves(file)[leaf].converted_type() != ConvertedType::NONE;
    if !is_text && IMAGE_WORDS.iter().any(|word| name.to_lowercase().contains(word)) {
        return Ok(true);
    }
    for group in 0..file.num_row_groups() {
        let mut reader = RowReader::open(file, group, leaf)?;
        while let Some(values) = reader.read_row()? {
            for value in values.iter().flatten() {
                if is_text {
                    return Ok(BASE64_PREFIXES.iter().any(|prefix| value.starts_with(prefix)));
                }
                if decode::has_signature(value) {
                    return Ok(true);
                }
            }
        }
    }
    Ok(false)
}

/// The leaf `path` beside the leaf `bytes`. In Hugging Face's struct, either makes a cell an image.
fn find_path_leaf(file: &File, leaf: usize) -> Option<usize> {
    let leaves = get_leaves(file);
    let path = format!("{}.path", leaves[leaf].path().string().strip_suffix(".bytes")?);
    leaves.iter().position(|other| {
        other.physical_type() == Type::BYTE_ARRAY
            && other.max_rep_level() == leaves[leaf].max_rep_level()
            && other.path().string() == path
    })
}

/// The cells of a row group that are not null. Its pages are read only if its metadata do not tell.
fn list_cells(
    file: &File,
    group: usize,
    leaf: usize,
    first_row: usize,
) -> Result<Vec<Cell>, Fault> {
    let metadata = file.metadata().row_group(group);
    let chunk = metadata.column(leaf);
    let descriptor = chunk.column_descr();
    let has_no_nulls = descriptor.max_def_level() == 0
        || chunk.statistics().is_some_and(|statistics| statistics.null_count_opt() == Some(0));
    if descriptor.max_rep_level() == 0 && has_no_nulls {
        let rows = first_row..first_row + metadata.num_rows().max(0) as usize;
        return Ok(rows.map(|row| Cell { row, item: 0 }).collect());
    }
    let mut cells = Vec::new();
    for leaf in [leaf].into_iter().chain(find_path_leaf(file, leaf)) {
        let mut reader = RowReader::open(file, group, leaf)?;
        let mut row = first_row;
        while let Some(values) = reader.read_row()? {
            let items = (0..values.len()).filter(|&item| values[item].is_some());
            cells.extend(items.map(|item| Cell { row, item }));
            row += 1;
        }
    }
    cells.sort();
    cells.dedup();
    Ok(cells)
}

impl Column {
    fn add_row_groups(&mut self, file: &File) -> Result<(), Fault> {
        let mut first_row = 0;
        for (group, metadata) in file.metadata().row_groups().iter().enumerate() {
            let chunk = metadata.column(self.leaf);
            let row_count = metadata.num_rows().max(0) as usize;
            let value_count = row_count.max(chunk.num_values().max(0) as usize);
            if value_count > MAX_PHOTOS.saturating_sub(self.cells.len()) {
                return Err(super::too_many_photos());
            }
            let cells = list_cells(file, group, self.leaf, first_row)?;
            let cell_bytes = chunk.uncompressed_size().max(0) as u64 / cells.len().max(1) as u64;
            let batch_length = (BATCH_BYTES / cell_bytes.max(1)) as usize;
            for row in cells.chunk_by(|a, b| a.row == b.row) {
                let start = self.cells.len();
                self.cells.extend(row);
                match self.batches.last_mut() {
                    Some(last) if last.group == group && last.cells.len() < batch_length => {
                        last.cells.end = self.cells.len();
                    }
                    _ => self.batches.push(Batch {
                        group,
                        first_row,
                        cells: start..self.cells.len(),
                    }),
                }
            }
            first_row += row_count;
        }
        Ok(())
    }

    /// The file in the cell at `index`. Its batch is cached for the cells that follow.
    pub fn read(&self, index: usize) -> Result<Bytes, Fault> {
        let batch = self.batches.partition_point(|batch| batch.cells.end <= index);
        let values =
            recent::get_batch(self.id, batch, || decode::guarded(|| self.read_batch(batch)))?;
        let value = &values[index - self.batches[batch].cells.start];
        if value.is_empty() {
            return Err(Fault::unreadable(
                "its row holds no bytes; if it holds a path, name that file",
            ));
        }
        Ok(value.clone())
    }

    fn read_batch(&self, index: usize) -> Result<Vec<Bytes>, Fault> {
        let Batch { group, first_row, ref cells } = self.batches[index];
        let paused = lock(&PAUSED_READER).take_if(|(key, _)| *key == (self.id, index));
        let mut reader = match paused {
            Some((_, reader)) => reader,
            None => RowReader::open(&File::new(self.location.map()?)?, group, self.leaf)?,
        };
        let mut batch = Vec::with_capacity(cells.len());
        for row in self.cells[cells.clone()].chunk_by(|a, b| a.row == b.row) {
            reader.skip_to(row[0].row - first_row)?;
            let values = reader.read_row()?.ok_or(Fault::damaged("its row group ends early"))?;
            let get_value = |cell: &Cell| values.get(cell.item).cloned().flatten();
            batch.extend(row.iter().map(get_value).map(Option::unwrap_or_default));
        }
        if self.batches.get(index + 1).is_some_and(|next| next.group == group) {
            *lock(&PAUSED_READER) = Some(((self.id, index + 1), reader));
        }
        Ok(batch)
    }
}

/// Reads one leaf of one row group, holding one page at a time.
struct RowReader {
    reader: ColumnReaderImpl<ByteArrayType>,
    /// The definition level of a value that is not null.
    max_level: i16,
    next_row: usize,
}

impl RowReader {
    fn open(file: &File, group: usize, leaf: usize) -> Result<Self, Fault> {
        let reader = file.get_row_group(group)?.get_column_reader(leaf)?;
        Ok(Self {
            reader: get_typed_column_reader(reader),
            max_level: get_leaves(file)[leaf].max_def_level(),
            next_row: 0,
        })
    }

    fn skip_to(&mut self, row: usize) -> Result<(), Fault> {
        self.next_row += self.reader.skip_records(row - self.next_row)?;
        Ok(())
    }

    /// The items of the next row, with `None` for a null or an empty list.
    fn read_row(&mut self) -> Result<Option<Vec<Option<Bytes>>>, Fault> {
        let (mut levels, mut values) = (Vec::new(), Vec::new());
        let (row_count, _, level_count) =
            self.reader.read_records(1, Some(&mut levels), Some(&mut Vec::new()), &mut values)?;
        self.next_row += row_count;
        // A required column stores no levels.
        levels.resize(level_count, self.max_level);
        let mut values = values.into_iter().map(Bytes::from_owner);
        let get_item = |&level: &i16| if level == self.max_level { values.next() } else { None };
        Ok((row_count > 0).then(|| levels.iter().map(get_item).collect()))
    }
}
