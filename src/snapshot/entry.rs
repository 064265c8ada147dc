//! What the catalogue says of one photo or array.

use std::ops::Range;
use std::path::{Path, PathBuf};

use patchdex_index::Id;
use rkyv::{Archive, Deserialize, Serialize};

use super::features::FeatureRecord;
use crate::photo::{FileId, Grid, HashInput, PatchShape, Photo};

/// A photo, or a run of rows of a `.npy` file.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Its absolute path, or the name of a picture that had no file.
    pub(crate) path: PathBuf,
    pub(crate) file_id: FileId,
    /// The ids of its patches.
    pub ids: Range<Id>,
    /// What it is.
    pub content: Content,
    pub(crate) pixels: Option<PackLocation>,
    pub(crate) features: FeatureRecord,
}

/// What an [`Entry`] is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Content {
    /// A photo, whose patches lie on this grid.
    Photo(Grid),
    /// Rows of an array, from this one on.
    Rows(u64),
}

/// Where an entry's pixels are kept: the number of their pack, and their first byte in it.
#[derive(Clone, Copy, Debug, Archive, Serialize, Deserialize)]
pub(crate) struct PackLocation {
    pub pack: u64,
    pub offset: u64,
}

impl Entry {
    /// Its absolute path, or the name of a picture that had no file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its grid, if it is a photo.
    pub fn grid(&self) -> Option<&Grid> {
        match &self.content {
            Content::Photo(grid) => Some(grid),
            Content::Rows(_) => None,
        }
    }

    /// Its photo's width and height; of an array, zeros.
    pub(crate) fn size(&self) -> (u32, u32) {
        self.grid().map_or((0, 0), Grid::size)
    }

    /// The number of its photo's pixels; of an array, 0.
    pub(crate) fn pixels(&self) -> u64 {
        let (width, height) = self.size();
        u64::from(width) * u64::from(height)
    }

    /// The number of its patches.
    pub fn patches(&self) -> u64 {
        self.ids.end - self.ids.start
    }

    /// A hash of the bytes of its file, if the index has one.
    pub(crate) fn file_hash(&self) -> Option<u64> {
        self.file_id.hash
    }

    /// How the hash of its file was computed.
    pub(crate) fn get_hash_input(&self) -> HashInput {
        match self.content {
            Content::Photo(_) => {
                HashInput::Image { max_pixels: Photo::MAX_PIXELS.max(self.pixels()) }
            }
            Content::Rows(_) => HashInput::Array,
        }
    }

    /// Which rows of its array it holds; of a photo, the numbers of its patches.
    pub(crate) fn rows(&self) -> Range<u64> {
        let first = if let Content::Rows(first) = self.content { first } else { 0 };
        first..first + self.patches()
    }

    /// Whether it holds rows of an array whose numbers are not their ids.
    pub(crate) fn has_offset_rows(&self) -> bool {
        matches!(self.content, Content::Rows(first) if first != self.ids.start)
    }

    /// The size of its pixels. An array's patches count as one column of them.
    pub(crate) fn pixel_bytes(&self, shape: PatchShape) -> u64 {
        match self.grid() {
            Some(_) => self.pixels().saturating_mul(shape.channels as u64),
            None => self.patches() * shape.values() as u64,
        }
    }
}
