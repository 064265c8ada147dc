//! The pixels of what is indexed: kept in the index, read from their files, or rebuilt from codes.
//!
//! Kept pixels lie in *packs*: attachments that hold the rasters of many entries, one after another.

use std::ops::Range;

use patchdex_index::{Attachment, Id, IdSet};
use rayon::prelude::*;

use super::{Entry, Snapshot};
use crate::error::FileError;
use crate::model::PatchCodes;
use crate::photo::{Grid, Position, Raster, Rect, Stride};
use crate::{Error, Photo, Progress, Result};

/// Patches are compared this many bytes at a time, so a pack of pixels ends in as many spare ones.
pub(crate) const VECTOR_BYTES: usize = 16;
const PACK_PREFIX: &str = "pixels-";
/// The pixels of the photos that are in memory at once. One photo is always let in.
const MAX_BATCH_PIXELS: u64 = 100_000_000;

pub(crate) fn format_pack_name(pack: u64) -> String {
    format!("{PACK_PREFIX}{pack}")
}

/// A patch where it lies in its pack.
#[derive(Clone, Copy)]
pub(crate) struct PatchView<'a> {
    /// From its first value to [`VECTOR_BYTES`] past its last.
    pub values: &'a [u8],
    /// The values from the start of one of its rows to the next.
    pub pitch: usize,
}

/// The attachments that hold a collection's kept pixels.
pub(crate) struct Packs<'a> {
    snapshot: &'a Snapshot,
    /// In order of number.
    packs: Vec<(u64, Attachment<'a>)>,
}

impl<'a> Packs<'a> {
    pub fn open(snapshot: &'a Snapshot) -> Result<Self> {
        if !snapshot.settings().pixels {
            return Err(Error::NoPixels);
        }
        let index = &snapshot.index;
        let numbered = |(name, _): (&str, _)| {
            Some((name.strip_prefix(PACK_PREFIX)?.parse().ok()?, index.checked_attachment(name)?))
        };
        let mut packs: Vec<(u64, Attachment)> = index.attachments().filter_map(numbered).collect();
        packs.sort_unstable_by_key(|&(number, _)| number);
        Ok(Self { snapshot, packs })
    }

    /// The bytes `part` of an entry's pixels, which may reach [`VECTOR_BYTES`] past their end.
    #[inline]
    fn read(&self, entry: &Entry, part: Range<usize>) -> Result<&'a [u8]> {
        let missing = || {
            Error::file(
                self.snapshot.index.path(),
                FileError::InconsistentIndex { part: "kept pixels" },
            )
        };
        let location = entry.pixels.ok_or_else(missing)?;
        let found = self.packs.binary_search_by_key(&location.pack, |&(number, _)| number);
        let (_, pack) = self.packs[found.map_err(|_| missing())?];
        let offset = usize::try_from(location.offset).map_err(|_| missing())?;
        Ok(pack.get(offset.saturating_add(part.start)..offset.saturating_add(part.end))?)
    }

    /// An entry's pixels.
    pub fn values(&self, entry: &Entry) -> Result<&'a [u8]> {
        self.read(entry, 0..entry.pixel_bytes(self.snapshot.model.shape()) as usize)
    }

    /// The `area` of a photo, a row at a time.
    pub fn area(&self, entry: &Entry, area: Rect) -> Result<Vec<u8>> {
        let channels = self.snapshot.model.shape().channels;
        let mut values = Vec::with_capacity(area.area() as usize * channels);
        for y in area.y..area.y + area.height {
            let start = (y as usize * entry.size().0 as usize + area.x as usize) * channels;
            values.extend_from_slice(
                self.read(entry, start..start + area.width as usize * channels)?,
            );
        }
        Ok(values)
    }

    /// Appends the values of the patch `id` to `patches`.
    #[inline]
    pub fn copy_patch(&self, id: Id, patches: &mut Vec<u8>) -> Result<()> {
        let PatchView { values, pitch } = self.patch(id)?;
        let shape = self.snapshot.model.shape();
        for y in 0..shape.side {
            patches.extend_from_slice(&values[y * pitch..][..shape.row()]);
        }
        Ok(())
    }

    #[inline]
    pub fn patch(&self, id: Id) -> Result<PatchView<'a>> {
        let (_, entry) = self.snapshot.entry_of(id)?;
        let shape = self.snapshot.model.shape();
        let index = (id - entry.ids.start) as usize;
        let (start, pitch) = match entry.grid() {
            None => (index * shape.values(), shape.row()),
            Some(grid) => {
                let raster = Raster::new(&[][..], grid.size().0, shape);
                (raster.origin(grid.position(index)), raster.pitch)
            }
        };
        let end = start + (shape.side - 1) * pitch + shape.row() + VECTOR_BYTES;
        Ok(PatchView { values: self.read(entry, start..end)?, pitch })
    }
}

impl Snapshot {
    /// A photo rebuilt from its codes alone.
    pub fn decode(&self, entry: &Entry, progress: &dyn Progress) -> Result<Photo> {
        let grid = entry.grid().ok_or_else(|| Error::file(&entry.path, FileError::NotAPhoto))?;
        self.model.decode_with(grid, self.is_refined(), progress, &|part| {
            let ids = entry.ids.start + part.start as Id..entry.ids.start + part.end as Id;
            self.read_codes(&self.index, &ids.into())
        })
    }

    /// A part of a photo that holds `area`, rebuilt from as few codes as cover it, and its position.
    pub(crate) fn decode_area(&self, entry: &Entry, area: Rect) -> Result<(Photo, Position)> {
        let not_a_photo = || Error::file(&entry.path, FileError::NotAPhoto);
        let grid = entry.grid().ok_or_else(not_a_photo)?;
        let shape = self.model.shape();
        let side = shape.side as u32;
        let stride = u32::from(grid.stride().get());
        let step = stride * (side / stride).max(1);
        // The part's start and length along one axis. It begins at a patch, and ends with one or else
        // at the photo's edge.
        let span = |start: u32, length: u32, photo_length: u32| {
            let first = start.min(photo_length - side) / step * step;
            let steps = (start + length - first).saturating_sub(side).div_ceil(step);
            (first, (steps * step + side).min(photo_length - first))
        };
        let (x, width) = span(area.x, area.width, grid.size().0);
        let (y, height) = span(area.y, area.height, grid.size().1);
        let part = Stride::new(step as u8).and_then(|step| Grid::new(width, height, shape, step));
        let part = part.ok_or_else(not_a_photo)?;
        let id = |at: Position| {
            let column = (x + at.x).div_ceil(stride) as usize;
            let row = (y + at.y).div_ceil(stride) as usize;
            entry.ids.start + (row * grid.columns() + column) as Id
        };
        let ids: IdSet = part.positions(0).map(id).map(|id| id..id + 1).collect();
        let PatchCodes { codes, refinements } = self.read_codes(&self.index, &ids)?;
        let photo = self.model.decode_slices(&part, &codes, refinements.as_deref(), &())?;
        Ok((photo, Position { x, y }))
    }

    /// Runs `work` on all threads for each of `items`, and hands what it makes to `sink` in order.
    /// Each is about the `entry` that it names, and so few run at once that their photos fit
    /// in memory.
    pub(crate) fn in_waves<I: Sync, T: Send>(
        &self,
        mut items: &[I],
        entry: impl Fn(&I) -> usize,
        work: impl Fn(&I) -> Result<T> + Sync,
        mut sink: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        while !items.is_empty() {
            let mut pixels = 0;
            let fits = |item: &&I| {
                pixels += self.entry(entry(item)).pixels();
                pixels <= MAX_BATCH_PIXELS
            };
            let count = items.iter().take_while(fits).count().max(1);
            let (batch, rest) = items.split_at(count);
            items = rest;
            let made: Vec<T> = batch.par_iter().map(&work).collect::<Result<_>>()?;
            made.into_iter().try_for_each(&mut sink)?;
        }
        Ok(())
    }

    /// A photo's true pixels: those kept in the index, or its file's if that has not changed.
    pub fn original(&self, entry: &Entry) -> Option<Photo> {
        entry.grid()?;
        self.read_stored_photo(entry).or_else(|| self.read_file(entry).map(|(photo, _)| photo))
    }

    pub(crate) fn read_stored_photo(&self, entry: &Entry) -> Option<Photo> {
        let (width, height) = entry.size();
        let values = Packs::open(self).ok()?.values(entry).ok()?;
        Photo::from_pixels(width, height, values.into()).ok()
    }

    /// The best picture of a photo that can be had: the original, or else its reconstruction.
    pub fn picture(&self, entry: &Entry) -> Result<Photo> {
        Ok(self.pixels(entry, &())?.photo)
    }
}
