//! NumPy's `.npy` files of `uint8` patches or codes.

use std::borrow::Cow;
use std::fmt;
use std::io::{Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use bytes::Bytes;
use npyz::{WriteOptions, WriterBuilder};
use patchdex_index::Code;

use super::export::check_model;
use crate::error::{At, FileError, ensure};
use crate::model::PatchCodes;
use crate::photo::npy::Npy;
use crate::photo::{Number, PatchShape, image_shape};
use crate::support::files::{self, Output, has_extension};
use crate::{Error, Model, Result};

/// The rows that are held in memory at a time.
const PART_ROWS: usize = 1 << 18;
/// The bytes in a row that has a code and its refinement code.
const REFINED_ROW: usize = PatchCodes::get_row_length(true);

/// A mapped `.npy` file of patches or codes, one to a row.
pub struct Array(Npy);

fn open(path: &Path) -> Result<Npy> {
    Npy::new(Bytes::from_owner(files::map(path)?)).map_err(|problem| Error::file(path, problem))
}

impl Array {
    /// Whether `path` is named as such a file.
    pub(crate) fn is_named(path: &Path) -> bool {
        has_extension(path, &["npy"]) && !path.is_dir()
    }

    /// Whether it is named so, and does not hold images of another size than `patch`.
    pub(crate) fn is_at(path: &Path, patch: PatchShape) -> bool {
        let is_larger = |[height, width, _]: [usize; 3]| height.max(width) > patch.side;
        Self::is_named(path)
            && !open(path).is_ok_and(|array| image_shape(&array.shape).is_some_and(is_larger))
    }

    /// Opens a file of codes, or of patches of `patch`'s shape.
    pub fn open(path: &Path, patch: PatchShape) -> Result<Self> {
        let array = open(path)?;
        let PatchShape { side, channels } = patch;
        let row = array.shape.get(1..).unwrap_or_default();
        let is_patch = row == [side, side, channels] || (channels == 1 && row == [side, side]);
        let fits = match (array.number, &array.shape[..]) {
            (Some(Number::Unsigned(8)), [_, 1..=Code::BYTES | REFINED_ROW]) => true,
            (Some(Number::Unsigned(64)), [_] | [_, 1]) => true,
            (number, _) => is_patch && number == Some(Number::Unsigned(8)),
        };
        ensure!(
            fits,
            Error::file(
                path,
                FileError::ArrayShape { side, channels, dtype: array.dtype, shape: array.shape }
            )
        );
        array.check_length().map_err(|problem| Error::file(path, problem))?;
        Ok(Self(array))
    }

    /// The same for `model`. Codes that are known to be another model's are refused.
    pub fn open_for(path: &Path, model: &Model) -> Result<Self> {
        let array = Self::open(path, model.shape())?;
        if !array.has_pixels() {
            check_model(path, array.rows(), model)?;
        }
        Ok(array)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.0.shape[0]
    }

    /// Whether its rows are patches, rather than codes.
    pub fn has_pixels(&self) -> bool {
        self.0.shape.len() > 2
    }

    /// The bytes of some rows, in row-major order. Short codes are filled up with zeros, and
    /// refinement codes are left out.
    pub fn read(&self, rows: Range<usize>) -> Cow<'_, [u8]> {
        let values = self.0.read(rows.clone());
        if self.has_pixels() || values.len() == rows.len() * Code::BYTES {
            return values;
        }
        let padded = |code: &[u8]| -> [u8; Code::BYTES] {
            std::array::from_fn(|i| code.get(i).copied().unwrap_or(0))
        };
        let code_bytes = values.len() / rows.len();
        values.chunks(code_bytes).flat_map(padded).collect()
    }

    /// The codes of some rows: as they are, or from `model` if they are patches.
    pub fn codes(&self, model: &Model, rows: Range<usize>) -> Result<Vec<Code>> {
        let values = self.read(rows);
        if self.has_pixels() {
            model.encode_patches(&values)
        } else {
            Ok(bytemuck::cast_slice(&values).into())
        }
    }

    /// The same, with their refinement codes if `is_refined` is set. Errors name `path`.
    pub(crate) fn encode_rows(
        &self,
        path: &Path,
        model: &Model,
        rows: Range<usize>,
        is_refined: bool,
    ) -> Result<PatchCodes> {
        if self.has_pixels() {
            return PatchCodes::encode(model, &self.read(rows), is_refined);
        }
        if !is_refined {
            return Ok(PatchCodes { codes: self.codes(model, rows)?, refinements: None });
        }
        ensure!(
            self.0.shape[1..] == [REFINED_ROW],
            Error::file(path, FileError::CodesWithoutRefinements)
        );
        Ok(PatchCodes::from_rows(&self.0.read(rows), true))
    }

    /// `rows` in parts that are small enough to hold in memory.
    pub(crate) fn parts(rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        rows.clone().step_by(PART_ROWS).map(move |first| first..rows.end.min(first + PART_ROWS))
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Array")
            .field("dtype", &self.0.dtype)
            .field("shape", &self.0.shape)
            .finish_non_exhaustive()
    }
}

/// Writes codes whose number is known only at the end.
pub(super) struct NpyWriter<'a> {
    path: &'a Path,
    output: Output,
    row_length: usize,
    pub rows: u64,
}

impl<'a> NpyWriter<'a> {
    pub fn create(path: &'a Path, is_refined: bool) -> Result<Self> {
        let row_length = PatchCodes::get_row_length(is_refined);
        let mut writer = Self { path, output: Output::create(path)?, row_length, rows: 0 };
        writer.put_header()?;
        Ok(writer)
    }

    /// The header is padded to a multiple of 64 bytes, which makes 128 for any number of rows. So the
    /// true one can replace the first.
    fn put_header(&mut self) -> Result<()> {
        WriteOptions::<u8>::new()
            .default_dtype()
            .shape(&[self.rows, self.row_length as u64])
            .writer(&mut self.output.writer)
            .write_header_only()
            .at(self.path)?;
        Ok(())
    }

    pub fn put(&mut self, part: &PatchCodes) -> Result<()> {
        self.rows += part.codes.len() as u64;
        self.output.put(&part.to_rows())
    }

    pub fn finish(mut self) -> Result<()> {
        self.output.writer.seek(SeekFrom::Start(0)).at(self.path)?;
        self.put_header()?;
        self.output.finish()
    }
}
