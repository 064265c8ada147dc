//! Where one photo is.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::container::{Column, Location, Stack};
use super::{Encoded, Fault, FileFingerprint, Finder, Photo, Reading, decode, kinds};
use crate::Result;
use crate::support::macros::impl_debug;

/// No photo takes more bytes for a pixel than four doubles do, or more for its metadata than this.
const MAX_PIXEL_BYTES: u64 = 32;
const MAX_METADATA: u64 = 1 << 26;
/// The bytes at the start of a file in which its width and height are looked for first.
const HEADER_BYTES: u64 = 1 << 16;

/// A file, a member of an archive, a page or a row that should hold a photo.
#[derive(Clone)]
pub struct Source {
    /// Its path. A member's continues from its archive's: `shard.tar/0001.jpg`.
    pub path: PathBuf,
    pub(crate) fingerprint: FileFingerprint,
    pub(super) content: Content,
}

#[derive(Clone)]
pub(super) enum Content {
    File(Location),
    /// A page of a TIFF file.
    Page(Arc<Location>, decode::PageAddress),
    /// A cell of a Parquet file, by its index in its column.
    Cell(Arc<Column>, usize),
    /// An item of a `.npy` file.
    Item(Arc<Stack>, usize),
    InMemory(Arc<Encoded>),
    /// Known to be unusable without reading it.
    Faulty(Fault),
}

impl Source {
    /// The file, member, page or row at `path`.
    pub fn at(path: &Path) -> Result<Self> {
        Finder::default().at(path)
    }

    /// A picture that has no file, and is known by `name`.
    pub fn in_memory(name: impl Into<PathBuf>, picture: Encoded) -> Self {
        Self {
            path: name.into(),
            fingerprint: FileFingerprint::default(),
            content: Content::InMemory(picture.into()),
        }
    }

    pub(super) fn file(path: &Path, metadata: &Metadata) -> Self {
        Self {
            path: path.into(),
            fingerprint: FileFingerprint::from_metadata(metadata),
            content: Content::File(Location::File(path.into())),
        }
    }

    pub(super) fn faulty(path: PathBuf, fault: Fault) -> Self {
        Self { path, fingerprint: FileFingerprint::default(), content: Content::Faulty(fault) }
    }

    /// The size of its file in bytes; 0 for a page or a row.
    pub fn size(&self) -> u64 {
        self.fingerprint.size
    }

    /// Whether it was found, rather than only named or guessed at.
    pub(crate) fn is_present(&self) -> bool {
        !matches!(self.content, Content::Faulty(_))
    }

    pub(crate) fn has_file(&self) -> bool {
        !matches!(self.content, Content::InMemory(_))
    }

    /// Whether it is a page of a stack.
    pub(crate) fn is_page(&self) -> bool {
        matches!(self.content, Content::Page(..))
    }

    /// Sources are in order of path, but the pages or rows of one file in order of number.
    pub(crate) fn order(&self) -> (&Path, u64) {
        let container = self.path.parent().unwrap_or(&self.path);
        match self.content {
            Content::Cell(_, index) | Content::Item(_, index) => (container, index as u64),
            Content::Page(..) => {
                let number = self.path.file_name().and_then(|name| name.to_str()?.parse().ok());
                (container, number.unwrap_or(0))
            }
            _ => (&self.path, 0),
        }
    }

    /// Decodes the photo. `reading` may be just the most pixels that it may have.
    pub fn load(&self, reading: impl Into<Reading>) -> Result<Photo> {
        let reading = reading.into();
        let photo = self.read(reading.max_pixels).and_then(|encoded| encoded.decode(reading));
        photo.map_err(|fault| fault.of(&self.path))
    }

    /// The photo as it is stored.
    pub(crate) fn read(&self, max_pixels: u64) -> Result<Arc<Encoded>, Fault> {
        let max_bytes = max_pixels.saturating_mul(MAX_PIXEL_BYTES).saturating_add(MAX_METADATA);
        let size = self.fingerprint.size;
        Ok(Arc::new(match &self.content {
            Content::File(_) if size > max_bytes => {
                return Err(Fault::FileTooLarge(size));
            }
            Content::File(location) => Encoded::file(self.head(location, max_bytes)?),
            Content::Page(stack, address) => decode::page(stack.map()?, *address)?,
            Content::Cell(column, index) => {
                let encoded = Encoded::file(column.read(*index)?);
                encoded.check_single_page()?;
                encoded
            }
            Content::Item(stack, item) => stack.read(*item).into(),
            Content::InMemory(picture) => {
                return picture.check_single_page().map(|()| picture.clone());
            }
            Content::Faulty(fault) => return Err(fault.clone()),
        }))
    }

    /// The width and height as stored, from the start of its file if that tells.
    pub(super) fn dimensions(&self, max_pixels: u64) -> Option<(u32, u32)> {
        let Content::File(location) = &self.content else {
            return self.read(max_pixels).ok()?.dimensions();
        };
        let from_head = Encoded::file(self.head(location, HEADER_BYTES).ok()?).dimensions();
        from_head.or_else(|| self.read(max_pixels).ok()?.dimensions())
    }

    /// At most the first `count` bytes of its file, which is at `location`.
    fn head(&self, location: &Location, count: u64) -> Result<Vec<u8>, Fault> {
        if let Some(fault) = kinds::find_refusal(&self.path) {
            return Err(fault);
        }
        let mut bytes = Vec::new();
        let expected = self.fingerprint.size.min(count).min(MAX_METADATA);
        bytes.try_reserve_exact(expected as usize).map_err(|_| Fault::NoMemory(expected))?;
        location.read(count, &mut bytes)?;
        Ok(bytes)
    }
}

impl_debug!(Source { path });
