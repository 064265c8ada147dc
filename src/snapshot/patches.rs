//! Giving back the codes and the pixels of what is indexed.

use std::collections::BTreeMap;
use std::ops::Range;

use patchdex_index::{Code, Id};

use super::pixels::Packs;
use super::{Entry, FileState, Snapshot};
use crate::codes::Array;
use crate::error::ensure_range;
use crate::photo::{Position, Raster};
use crate::{Photo, Progress, Result};

/// The widest margin around a patch, in pixels.
const MAX_MARGIN: usize = 1024;
/// The most bytes that one call returns.
const MAX_BYTES: usize = 1 << 34;

/// A photo's pixels.
#[derive(Debug)]
pub struct Pixels {
    /// The photo.
    pub photo: Photo,
    /// Whether they are its own, and not decoded from its codes.
    pub is_original: bool,
}

/// The pixels of some patches.
#[derive(Debug)]
pub struct Patches {
    /// The squares, one after another, in the model's channels.
    pub values: Vec<u8>,
    /// The side of each, with its margins.
    pub side: usize,
    /// For each, whether the pixels are its own, and not decoded from codes.
    pub is_original: Vec<bool>,
}

/// The pixels of some patches of one entry, one after another.
struct PatchPixels {
    values: Vec<u8>,
    /// Whether they are its own, and not decoded from codes.
    is_original: bool,
}

impl Snapshot {
    /// The codes of some of an entry's patches.
    pub fn codes(&self, entry: &Entry, part: Range<usize>) -> Result<Vec<Code>> {
        ensure_range!("the end of part", part.end, 0, entry.patches());
        let start = entry.ids.start + part.start as Id;
        let end = entry.ids.start + part.end as Id;
        Ok(self.index.codes(&(start..end).into())?)
    }

    /// The codes of the patches `ids`, in their order.
    pub fn codes_of(&self, ids: &[Id]) -> Result<Vec<Code>> {
        Ok(self.index.codes_of(ids)?)
    }

    /// A photo's pixels: its own if they are kept or its file is unchanged, and else decoded.
    pub fn pixels(&self, entry: &Entry, progress: &dyn Progress) -> Result<Pixels> {
        Ok(match self.original(entry) {
            Some(photo) => Pixels { photo, is_original: true },
            None => Pixels { photo: self.decode(entry, progress)?, is_original: false },
        })
    }

    /// The pixels of the patches `ids`, each with `margin` more on every side: their own if those are
    /// kept or on disk, and else decoded. Past a photo's edge, its last pixels repeat.
    pub fn patches(&self, ids: &[Id], margin: usize, progress: &dyn Progress) -> Result<Patches> {
        ensure_range!("margin", margin, 0, MAX_MARGIN);
        let shape = self.model.shape();
        let side = shape.side + 2 * margin;
        let size = side * side * shape.channels;
        ensure_range!("the number of ids", ids.len(), 0, MAX_BYTES / size);
        let mut patches = Patches {
            values: Vec::with_capacity(size * ids.len()),
            side,
            is_original: vec![true; ids.len()],
        };
        let packs = Packs::open(self).ok();
        if margin == 0
            && let Some(packs) = &packs
        {
            ids.iter().try_for_each(|&id| packs.copy_patch(id, &mut patches.values))?;
            return Ok(patches);
        }
        patches.values.resize(size * ids.len(), 0);
        // For each entry, where its patches are among `ids`. Each photo is then read only once.
        let mut by_entry: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (index, &id) in ids.iter().enumerate() {
            let (entry, _) = self.entry_of(id)?;
            by_entry.entry(entry).or_default().push(index);
        }
        let groups: Vec<(usize, Vec<usize>)> = by_entry.into_iter().collect();
        let cut = |(entry, indices): &(usize, Vec<usize>)| {
            progress.tick(0)?;
            let entry_ids: Vec<Id> = indices.iter().map(|&index| ids[index]).collect();
            let squares =
                self.read_patches(self.entry(*entry), &entry_ids, margin, packs.as_ref())?;
            Ok((indices.clone(), squares))
        };
        let store = |(indices, squares): (Vec<usize>, PatchPixels)| {
            for (index, square) in indices.into_iter().zip(squares.values.chunks(size)) {
                patches.values[index * size..][..size].copy_from_slice(square);
                patches.is_original[index] = squares.is_original;
            }
            Ok(())
        };
        self.in_waves(&groups, |&(entry, _)| entry, cut, store)?;
        Ok(patches)
    }

    /// The patches `ids` of one entry, with their margins.
    fn read_patches(
        &self,
        entry: &Entry,
        ids: &[Id],
        margin: usize,
        packs: Option<&Packs>,
    ) -> Result<PatchPixels> {
        let shape = self.model.shape();
        let mut values = Vec::new();
        let Some(grid) = entry.grid() else {
            let rows = self.read_array_rows(entry, ids, packs)?;
            for patch in rows.values.chunks(shape.values()) {
                let raster = Raster::new(patch, shape.side as u32, shape);
                raster.copy_around(Position::default(), margin, &mut values);
            }
            return Ok(PatchPixels { values, is_original: rows.is_original });
        };
        let original = self.original(entry);
        let is_original = original.is_some();
        let photo = match original {
            Some(photo) => photo,
            None if margin == 0 => return self.decode_by_ids(ids),
            None => self.decode(entry, &())?,
        };
        let raster = photo.into_raster(shape);
        for id in ids {
            let at = grid.position((id - entry.ids.start) as usize);
            raster.copy_around(at, margin, &mut values);
        }
        Ok(PatchPixels { values, is_original })
    }

    /// The patches `ids` of an array: kept, read from its file, or else decoded.
    fn read_array_rows(
        &self,
        entry: &Entry,
        ids: &[Id],
        packs: Option<&Packs>,
    ) -> Result<PatchPixels> {
        let mut values = Vec::new();
        if let Some(packs) = packs {
            for &id in ids {
                packs.copy_patch(id, &mut values)?;
            }
            return Ok(PatchPixels { values, is_original: true });
        }
        if self.file_state(entry) != FileState::Current {
            return self.decode_by_ids(ids);
        }
        let array = Array::open(&entry.path, self.model.shape())?;
        if !array.has_pixels() {
            return self.decode_by_ids(ids);
        }
        for id in ids {
            let row = (entry.rows().start + id - entry.ids.start) as usize;
            values.extend_from_slice(&array.read(row..row + 1));
        }
        Ok(PatchPixels { values, is_original: true })
    }

    fn decode_by_ids(&self, ids: &[Id]) -> Result<PatchPixels> {
        Ok(PatchPixels {
            values: self.decode_patches(ids, self.codes_of(ids)?)?,
            is_original: false,
        })
    }
}
