//! The `.pdxc` file: the codes of one photo.

use std::path::Path;

use bytemuck::{Pod, Zeroable};
use memmap2::Mmap;
use patchdex_index::Code;

use crate::error::FileError;
use crate::model::{Encoding, PatchCodes};
use crate::photo::{Grid, Stride};
use crate::support::files::{self, Output};
use crate::support::macros::impl_debug;
use crate::{Error, Model, Photo, Progress, Result};

const MAGIC: [u8; 8] = *b"PDXCODES";
const PLAIN_VERSION: u32 = 1;
/// The version in which a refinement code follows each code.
const REFINED_VERSION: u32 = 2;
const CHECKSUM_BYTES: usize = size_of::<u32>();

/// The codes follow it, row by row, and then the CRC-32 of all that.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    magic: [u8; 8],
    version: u32,
    /// The model's fingerprint.
    model: u32,
    width: u32,
    height: u32,
    stride: u32,
}

impl Header {
    /// The header that `content` begins with, if it is a `.pdxc` file's.
    fn read(content: &[u8]) -> Option<Self> {
        let header: Self = bytemuck::pod_read_unaligned(content.get(..size_of::<Self>())?);
        (header.magic == MAGIC).then_some(header)
    }

    /// The grid that it describes, if a file's `body`, all but the checksum, has a code for each patch.
    fn grid(&self, model: &Model, body: &[u8]) -> Option<Grid> {
        let stride = Stride::new(u8::try_from(self.stride).ok()?)?;
        let grid = Grid::new(self.width, self.height, model.shape(), stride)?;
        let found_bytes = body.len().checked_sub(size_of::<Self>())?;
        let expected_bytes = grid
            .patches()
            .checked_mul(PatchCodes::get_row_length(self.version == REFINED_VERSION))?;
        (found_bytes == expected_bytes).then_some(grid)
    }
}

/// An open `.pdxc` file, with the model that it needs.
pub struct CodeFile {
    content: Mmap,
    model: Model,
    grid: Grid,
    /// The two kinds of code of a refined file. Those of a plain one are read from `content`.
    refined: Option<PatchCodes>,
}

impl CodeFile {
    /// Encodes `photo` into a file at `path`, and returns its grid.
    pub fn write(
        path: &Path,
        model: &Model,
        photo: Photo,
        stride: Stride,
        progress: &dyn Progress,
    ) -> Result<Grid> {
        Self::write_codes(path, model, photo, stride, false, progress)
    }

    /// Like [`write`](Self::write), with a refinement code for each patch.
    pub fn write_refined(
        path: &Path,
        model: &Model,
        photo: Photo,
        stride: Stride,
        progress: &dyn Progress,
    ) -> Result<Grid> {
        Self::write_codes(path, model, photo, stride, true, progress)
    }

    fn write_codes(
        path: &Path,
        model: &Model,
        photo: Photo,
        stride: Stride,
        is_refined: bool,
        progress: &dyn Progress,
    ) -> Result<Grid> {
        let encoding =
            Encoding::new(model, photo, stride, is_refined).map_err(|f| f.of("the photo"))?;
        let (width, height) = encoding.grid.size();
        let header = Header {
            magic: MAGIC,
            version: if is_refined { REFINED_VERSION } else { PLAIN_VERSION },
            model: model.fingerprint(),
            width,
            height,
            stride: stride.get().into(),
        };
        let mut output = Output::create(path)?;
        let mut checksum = crc32fast::Hasher::new();
        let mut put = |bytes: &[u8]| {
            checksum.update(bytes);
            output.put(bytes)
        };
        put(bytemuck::bytes_of(&header))?;
        encoding.drain(progress, |part| put(&part.to_rows()))?;
        output.put(&checksum.finalize().to_le_bytes())?;
        output.finish()?;
        Ok(encoding.grid)
    }

    /// Opens and checks a file. `model` is needed only if a bundled model did not encode it.
    pub fn open(path: &Path, model: Option<Model>) -> Result<Self> {
        let content = files::map(path)?;
        let header = Header::read(&content).ok_or_else(|| {
            Error::file(path, FileError::WrongFormat { format: ".pdxc file", cause: None })
        })?;
        if !(PLAIN_VERSION..=REFINED_VERSION).contains(&header.version) {
            let (expected, actual) = (REFINED_VERSION.into(), header.version.into());
            return Err(Error::file(path, FileError::Version { expected, actual }));
        }
        let damaged = || Error::file(path, FileError::Damaged);
        let (body, checksum) = content.split_at(content.len() - CHECKSUM_BYTES);
        if crc32fast::hash(body).to_le_bytes() != checksum {
            return Err(damaged());
        }
        let model = model.or_else(|| Model::bundled(header.model));
        let model = model
            .filter(|model| model.fingerprint() == header.model)
            .ok_or_else(|| Error::OtherModel { path: path.into(), fingerprint: header.model })?;
        let grid = header.grid(&model, body).ok_or_else(damaged)?;
        let refined = (header.version == REFINED_VERSION)
            .then(|| PatchCodes::from_rows(&body[size_of::<Header>()..], true));
        Ok(Self { content, model, grid, refined })
    }

    /// The model that encoded it.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The grid of the photo's patches.
    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// The code of each patch.
    pub fn codes(&self) -> &[Code] {
        match &self.refined {
            Some(refined) => &refined.codes,
            None => bytemuck::cast_slice(
                &self.content[size_of::<Header>()..self.content.len() - CHECKSUM_BYTES],
            ),
        }
    }

    /// The refinement code of each patch, if the file has them.
    pub fn refinements(&self) -> Option<&[Code]> {
        self.refined.as_ref()?.refinements.as_deref()
    }

    /// The photo that the codes describe.
    pub fn decode(&self, progress: &dyn Progress) -> Result<Photo> {
        self.model.decode_slices(&self.grid, self.codes(), self.refinements(), progress)
    }
}

impl_debug!(CodeFile { model, grid });
