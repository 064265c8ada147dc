//! The keypoint codes of a collection's photos. They are a second table of the index, whose tags are
//! their frames, and each entry tells which of its ids are its own.

use std::ops::Range;
use std::path::Path;

use crate::support::temporary::TemporaryDirectory;
use patchdex_index::{Code, Id, IdSet, Index, Table, TableWriter, Writer};
use twox_hash::XxHash3_64;

use super::catalog::collect_ids;
use super::{Entry, Snapshot, coarse, version_1};
use crate::error::FileError;
use crate::keypoint::{Density, Features, Frame, StoredFrame};
use crate::{Error, KeypointModel, Model, Photo, Progress, Result};

/// The names of the table and of its model's attachment.
pub(crate) const TABLE: &str = "keypoints";
pub(crate) const MODEL: &str = "keypoint-model";

/// What is kept for an entry beside its tiles.
#[derive(Clone, Debug, Default, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub(crate) struct FeatureRecord {
    /// Its ids in the table. An array has none.
    pub ids: Range<Id>,
    /// Its ids among the coarse tiles.
    pub coarse: Range<Id>,
    /// Equal for photos with the same pixels.
    pub pixel_hash: u64,
}

impl FeatureRecord {
    /// The record of an array: empty ranges at the next ids, so that the records stay in order.
    pub fn empty(writer: &mut Writer) -> Self {
        let next_id = open_table(writer).next_id();
        let next_coarse = coarse::open_table(writer).next_id();
        Self { ids: next_id..next_id, coarse: next_coarse..next_coarse, pixel_hash: 0 }
    }

    pub fn shift_ids(&self, shift: Id, coarse_shift: Id) -> Self {
        Self {
            ids: self.ids.start + shift..self.ids.end + shift,
            coarse: self.coarse.start + coarse_shift..self.coarse.end + coarse_shift,
            ..*self
        }
    }
}

/// Whether `entries` account for exactly the ids of `table`, in order.
pub(crate) fn covers_table(entries: &[Entry], table: &Table) -> bool {
    let ids = entries.iter().map(|entry| entry.features.ids.clone());
    let bounds = ids.clone().flat_map(|ids| [ids.start, ids.end]);
    bounds.chain([table.next_id()]).is_sorted()
        && usize::from(table.tag_bytes()) == size_of::<StoredFrame>()
        && ids.collect::<IdSet>() == table.ids()
}

/// A photo's features, ready to be added to the table.
#[derive(Clone)]
pub(crate) struct Description {
    codes: Vec<Code>,
    frames: Vec<StoredFrame>,
    coarse: Vec<Code>,
    pub pixel_hash: u64,
}

impl Description {
    /// Without a `coarse_model`, it has no coarse tiles.
    pub fn compute(
        photo: &Photo,
        pixel_hash: u64,
        model: &KeypointModel,
        coarse_model: Option<&Model>,
    ) -> Self {
        let size = photo.image().dimensions();
        let (Features { frames, codes }, coarse) = rayon::join(
            || Features::of(&photo.grey(), Density::stored(size), model),
            || coarse_model.map(|model| coarse::codes(photo, model)).unwrap_or_default(),
        );
        let frames = frames.into_iter().map(|frame| StoredFrame::new(frame, size)).collect();
        Self { codes, frames, coarse, pixel_hash }
    }

    pub fn add_to(&self, writer: &mut Writer) -> Result<FeatureRecord> {
        let ids = open_table(writer).add(&self.codes, bytemuck::cast_slice(&self.frames))?;
        let coarse = coarse::open_table(writer).add(&self.coarse, &[])?;
        Ok(FeatureRecord { ids, coarse, pixel_hash: self.pixel_hash })
    }
}

/// A hash of a photo's size and pixels, with their opacity: white icons differ in nothing else.
pub(crate) fn pixel_hash(photo: &Photo) -> u64 {
    let colours = XxHash3_64::oneshot_with_seed(photo.width().into(), photo.image());
    photo.opacity().map_or(colours, |opacity| XxHash3_64::oneshot_with_seed(colours, opacity))
}

/// What stands for the hash of the pixels of a photo that must not count as a copy of any other.
pub(crate) fn hash_path(path: &Path) -> u64 {
    XxHash3_64::oneshot(path.as_os_str().as_encoded_bytes())
}

/// The table of keypoints, which is made if the index has none.
pub(crate) fn open_table(writer: &mut Writer) -> TableWriter<'_> {
    let mut table = writer.table(TABLE, size_of::<StoredFrame>() as u8);
    table.keep_lookup();
    table
}

/// What a collection holds once its features have been asked for.
pub(crate) struct LoadedFeatures {
    model: KeypointModel,
    /// Where each entry's ids end.
    ends: Vec<Id>,
    photo_ids: IdSet,
    temporary_features: Option<TemporaryFeatures>,
}

/// The features of a collection whose own index has none.
pub(crate) struct TemporaryFeatures {
    pub index: Index,
    pub entries: Vec<Entry>,
    pub _directory: TemporaryDirectory,
}

impl LoadedFeatures {
    pub fn new(
        model: KeypointModel,
        entries: &[Entry],
        temporary_features: Option<TemporaryFeatures>,
    ) -> Self {
        let ends = entries.iter().map(|entry| entry.features.ids.end).collect();
        let photo_ids = collect_ids(entries.iter().filter(|entry| entry.grid().is_some()));
        Self { model, ends, photo_ids, temporary_features }
    }
}

/// The features of a collection's photos, which are known by their entry numbers.
#[derive(Clone, Copy)]
pub(crate) struct FeatureTable<'a> {
    pub table: &'a Table,
    pub coarse: &'a Table,
    pub model: &'a KeypointModel,
    /// The ids of the photos' tiles.
    pub photo_ids: &'a IdSet,
    ends: &'a [Id],
    pub entries: &'a [Entry],
}

impl Snapshot {
    /// The model that makes its keypoint codes.
    pub fn keypoint_model(&self) -> Result<KeypointModel> {
        match self.index.verified_attachment(MODEL)? {
            Some(bytes) => KeypointModel::from_bytes(bytes, &self.index.path().join(MODEL)),
            None => Ok(KeypointModel::default()),
        }
    }

    /// Whether the index holds its features. One of format version 1 does not.
    pub(crate) fn has_features(&self) -> bool {
        self.index.table(TABLE).is_some()
    }

    /// Its features. If the index has none, the first call makes them, which takes about as long as
    /// indexing did.
    pub(crate) fn features(&self, progress: &dyn Progress) -> Result<FeatureTable<'_>> {
        let loaded = match self.features.get() {
            Some(loaded) => loaded,
            None if self.has_features() => {
                let model = self.keypoint_model()?;
                let entries = self.entries()?;
                self.features.get_or_init(|| LoadedFeatures::new(model, entries, None))
            }
            None => {
                let made = version_1::compute_features(self, progress)?;
                self.features.get_or_init(|| made)
            }
        };
        let (index, entries) = match &loaded.temporary_features {
            Some(temporary_features) => {
                (&temporary_features.index, &temporary_features.entries[..])
            }
            None => (&self.index, self.entries()?),
        };
        let missing = |part| Error::file(index.path(), FileError::InconsistentIndex { part });
        let table = index.table(TABLE).ok_or_else(|| missing("keypoints"))?;
        let coarse = index.table(coarse::TABLE).ok_or_else(|| missing("coarse tiles"))?;
        let LoadedFeatures { model, ends, photo_ids, .. } = loaded;
        Ok(FeatureTable { table, coarse, model, photo_ids, ends, entries })
    }
}

impl FeatureTable<'_> {
    /// The numbers of the entries that are photos.
    pub fn photos(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.entries.len()).filter(|&entry| self.entries[entry].grid().is_some())
    }

    /// The ids of an entry's codes in the table.
    pub fn ids(&self, entry: usize) -> Range<Id> {
        self.entries[entry].features.ids.clone()
    }

    /// A hash that is equal for photos with the same pixels.
    pub fn pixel_hash(&self, entry: usize) -> u64 {
        self.entries[entry].features.pixel_hash
    }

    /// The entry that has the code `id`.
    #[inline]
    pub fn entry(&self, id: Id) -> usize {
        self.ends.partition_point(|&end| end <= id)
    }

    /// The frame of the code `id`, which belongs to `entry`.
    #[inline]
    pub fn frame(&self, entry: usize, id: Id) -> Option<Frame> {
        let stored: &StoredFrame = bytemuck::try_from_bytes(self.table.tag(id)?).ok()?;
        Some(stored.frame(self.entries.get(entry)?.size()))
    }

    /// The frames of an entry's codes, in order of id.
    pub fn frames(&self, entry: usize) -> Vec<Frame> {
        let size = self.entries[entry].size();
        let tags = self.table.tags(&self.ids(entry).into());
        bytemuck::cast_slice(&tags).iter().map(|stored: &StoredFrame| stored.frame(size)).collect()
    }

    /// All that is kept of an entry.
    pub fn read_features(&self, entry: usize) -> Result<Features> {
        Ok(Features {
            frames: self.frames(entry),
            codes: self.table.codes(&self.ids(entry).into())?,
        })
    }
}
