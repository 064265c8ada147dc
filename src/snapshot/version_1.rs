//! Collections of format version 1, which have no keypoint codes and no hashes, and one catalogue.
//!
//! What they lack is made from the photos, or else from their reconstruction. A reader keeps it in a
//! temporary index, and the next writer adds it to the collection in its first commit. A photo whose
//! file was missing then is read again by the first build that finds it.

use std::ops::Range;

use patchdex_index::{Id, IdSet, Index, Writer};
use rkyv::rancor::Failure;
use rkyv::{Archive, Deserialize};

use super::catalog::{Directory, Settings, StoredEntry, catalog_error};
use super::entry::PackLocation;
use super::features::{
    Description, FeatureRecord, LoadedFeatures, TemporaryFeatures, hash_path, pixel_hash,
};
use super::{Entry, Snapshot};
use crate::photo::{FileFingerprint, FileId, HashInput, PatchShape, Position, Source, Stride};
use crate::support::files::create_temporary_directory;
use crate::{KeypointModel, Photo, Progress, Result};

/// The most patches of a photo that are encoded to tell if it is the one that was indexed.
const MAX_COMPARED: usize = 1 << 14;

#[derive(Archive, Deserialize)]
struct OldCatalog {
    index_path: Vec<u8>,
    stride: Stride,
    pixels: bool,
    entries: Vec<OldEntry>,
}

#[derive(Archive, Deserialize)]
struct OldEntry {
    path: Vec<u8>,
    fingerprint: FileFingerprint,
    ids: Range<Id>,
    size: Option<[u32; 2]>,
    first_row: u64,
    pixels: Option<PackLocation>,
}

pub(crate) fn read_catalog(index: &Index, shape: PatchShape) -> Result<(Directory, Vec<Entry>)> {
    let bytes = index.verified_attachment("catalog")?.ok_or_else(|| catalog_error(index))?;
    let old = rkyv::from_bytes::<OldCatalog, Failure>(bytes).map_err(|_| catalog_error(index))?;
    let settings = Settings { stride: old.stride, pixels: old.pixels, range: None };
    let entry = |OldEntry { path, fingerprint, ids, size, first_row, pixels }| {
        let file_id = FileId { fingerprint: Some(fingerprint), hash: None };
        let features = FeatureRecord::default();
        StoredEntry { path, file_id, ids, size, first_row, pixels, features }
            .into_entry(shape, settings)
    };
    let entries: Option<Vec<Entry>> = old.entries.into_iter().map(entry).collect();
    let entries = entries.ok_or_else(|| catalog_error(index))?;
    let directory = Directory {
        settings,
        index_path: old.index_path,
        photos: entries.iter().filter(|entry| entry.grid().is_some()).count() as u64,
        has_offset_rows: entries.iter().any(Entry::has_offset_rows),
        is_unfinished: false,
        shards: Vec::new(),
        pages: Vec::new(),
    };
    Ok((directory, entries))
}

/// Whether the patches of `photo`, or of a large one some from all over, give the codes of `entry`.
pub(crate) fn matches_codes(old: &Snapshot, entry: &Entry, photo: &Photo) -> Option<bool> {
    let grid = entry.grid()?;
    let patches = (0..grid.patches()).step_by(grid.patches().div_ceil(MAX_COMPARED));
    let positions: Vec<Position> = patches.clone().map(|patch| grid.position(patch)).collect();
    let ids: IdSet =
        patches.map(|patch| entry.ids.start + patch as Id).map(|id| id..id + 1).collect();
    let found = old.model.encode_at(&photo.raster(old.model.shape()), &positions);
    Some(found == old.index.codes(&ids).ok()?)
}

/// Adds the features of every photo of `old` to `writer`, and returns its entries with all that they lacked.
pub(crate) fn upgrade_entries(
    old: &Snapshot,
    writer: &mut Writer,
    progress: &dyn Progress,
) -> Result<Vec<Entry>> {
    let model = KeypointModel::default();
    let numbers: Vec<usize> = (0..old.entries()?.len()).collect();
    progress.stage("Finding keypoints", numbers.len() as u64);
    let describe = |&number: &usize| {
        progress.tick(1)?;
        let entry = old.entry(number);
        if entry.grid().is_none() {
            let file_id = identify_array(entry).unwrap_or(entry.file_id.invalidate());
            return Ok((Entry { file_id, ..entry.clone() }, None));
        }
        let (file_id, description) = describe_photo(old, entry, &model)?;
        Ok((Entry { file_id, ..entry.clone() }, Some(description)))
    };
    let mut entries = Vec::with_capacity(numbers.len());
    let add = |(entry, description): (Entry, Option<Description>)| {
        let features = match description {
            Some(description) => description.add_to(writer)?,
            None => FeatureRecord::empty(writer),
        };
        entries.push(Entry { features, ..entry });
        Ok(())
    };
    old.in_waves(&numbers, |&number| number, describe, add)?;
    Ok(entries)
}

/// The identity of an array, if its file is still the one that was indexed.
fn identify_array(entry: &Entry) -> Option<FileId> {
    entry.path.metadata().ok().filter(|file| entry.file_id.matches_metadata(&entry.path, file))?;
    let source = Source::at(&entry.path).ok()?;
    Some(FileId::new(&source, HashInput::Array.compute_hash(&source).ok()?))
}

/// The identity and the features of a photo: from its file, its kept pixels, or else its codes.
fn describe_photo(
    old: &Snapshot,
    entry: &Entry,
    model: &KeypointModel,
) -> Result<(FileId, Description)> {
    let (file_id, original) = match old.read_file(entry) {
        Some((photo, file_id)) => (file_id, Some(photo)),
        None => (entry.file_id.invalidate(), old.read_stored_photo(entry)),
    };
    let description = match original {
        Some(photo) => Description::compute(&photo, pixel_hash(&photo), model, Some(&old.model)),
        None => {
            // Its pixels are unknown, so it must not count as a copy of any other photo.
            let hash = hash_path(&entry.path);
            Description::compute(&old.decode(entry, &())?, hash, model, Some(&old.model))
        }
    };
    Ok((file_id, description))
}

/// The features of `old`, in a temporary index.
pub(crate) fn compute_features(old: &Snapshot, progress: &dyn Progress) -> Result<LoadedFeatures> {
    progress.note(&format!(
        "{}: has no keypoints yet, so they are made for this run; `patchdex compact` stores them",
        old.index.path().display()
    ));
    let directory = create_temporary_directory()?;
    let mut writer = Writer::open(&directory)?;
    // This makes both tables, even if no photo adds to them.
    FeatureRecord::empty(&mut writer);
    let entries = upgrade_entries(old, &mut writer, progress)?;
    writer.commit_unless(&progress)?;
    let index = Index::open(&directory)?;
    let temporary_features =
        TemporaryFeatures { index, entries: entries.clone(), _directory: directory };
    Ok(LoadedFeatures::new(KeypointModel::default(), &entries, Some(temporary_features)))
}
