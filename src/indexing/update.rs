//! A change in progress: the index's writer, with the catalogue and pixels that go with its codes.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use patchdex_index::{IdSet, Index, NewFile, Writer};

use super::catalog::{self, Changes};
use super::sketches::complete_trees;
use crate::error::At;
use crate::snapshot::catalog::Settings;
use crate::snapshot::entry::PackLocation;
use crate::snapshot::features;
use crate::snapshot::pixels::{Packs, VECTOR_BYTES, format_pack_name};
use crate::snapshot::{MODEL, Snapshot, coarse, refinements, sketches, version_1};
use crate::{Error, KeypointModel, Model, Progress, Result};

/// Packs of pixels below this many bytes are joined once there are too many of them.
const SMALL_PACK: u64 = 1 << 24;
const MAX_SMALL_PACKS: usize = 32;

pub(super) struct Update {
    pub writer: Writer,
    pub model: Model,
    pub keypoint_model: KeypointModel,
    /// Whether the index has a copy of that. One without photos needs none.
    keeps_keypoint_model: bool,
    pub catalog: Changes,
    /// The index's directory, as an absolute path.
    index_path: PathBuf,
    /// The file that takes new pixels until the next commit, and the number that it has or will have.
    pack: Option<NewFile>,
    pack_number: u64,
}

impl Update {
    /// Locks the collection at `path`, and returns it as it stands if there is one.
    pub fn lock(path: &Path) -> Result<(Writer, Option<Snapshot>)> {
        let writer = Writer::open(path)?;
        match Snapshot::open(path) {
            Err(Error::Index(patchdex_index::Error::Missing(_))) => Ok((writer, None)),
            snapshot => Ok((writer, Some(snapshot?))),
        }
    }

    /// Begins a collection.
    pub fn start(
        path: &Path,
        mut writer: Writer,
        model: Model,
        keypoint_model: KeypointModel,
        settings: Settings,
    ) -> Result<Self> {
        writer.attach_bytes(MODEL, model.bytes())?;
        let catalog = Changes::new(settings);
        Ok(Self {
            writer,
            model,
            keypoint_model,
            keeps_keypoint_model: false,
            catalog,
            index_path: fs::canonicalize(path).at(path)?,
            pack: None,
            pack_number: 0,
        })
    }

    /// Goes on from `base`, and adds what its format version lacks.
    pub fn resume(mut writer: Writer, base: &Snapshot, progress: &dyn Progress) -> Result<Self> {
        let path = base.index.path();
        let mut catalog = Changes::from_snapshot(base, progress)?;
        if !base.has_features() {
            // This makes the table, even if no photo adds to it.
            features::open_table(&mut writer);
            catalog.entries = version_1::upgrade_entries(base, &mut writer, progress)?;
        }
        let locations = catalog.entries.iter().filter_map(|entry| entry.pixels);
        let pack_number = locations.map(|location| location.pack + 1).max().unwrap_or(0);
        let index_path = fs::canonicalize(path).at(path)?;
        let mut update = Self {
            writer,
            model: base.model.clone(),
            keypoint_model: base.keypoint_model()?,
            keeps_keypoint_model: base.index.attachment(features::MODEL).is_some(),
            catalog,
            index_path,
            pack: None,
            pack_number,
        };
        let small = update.select_packs(|_, used| used < SMALL_PACK);
        if small.len() > MAX_SMALL_PACKS {
            update.repack(base, &small)?;
        }
        Ok(update)
    }

    /// Locks a collection that must exist, and goes on from it.
    pub fn open_existing(path: &Path, progress: &dyn Progress) -> Result<(Self, Snapshot)> {
        // Opening a writer would make a new index.
        if !Index::exists(path) {
            return Err(patchdex_index::Error::Missing(path.into()).into());
        }
        let writer = Writer::open(path)?;
        let base = Snapshot::open(path)?;
        Ok((Self::resume(writer, &base, progress)?, base))
    }

    /// Whether each patch has a refinement code.
    pub fn is_refined(&self) -> bool {
        self.writer.tag_bytes() == refinements::TAG_BYTES
    }

    /// Empties the table of patches, and gives those that are added from now on refinement codes.
    pub fn begin_refining(&mut self) -> Result<()> {
        self.model.require_decoders()?;
        self.writer.reset(refinements::TAG_BYTES);
        Ok(())
    }

    /// Appends pixels to the pack, and tells where they begin.
    pub fn store_pixels(&mut self, pixels: &[u8]) -> Result<PackLocation> {
        let pack = match &mut self.pack {
            Some(pack) => pack,
            none => none.insert(self.writer.new_attachment()?),
        };
        let location = PackLocation { pack: self.pack_number, offset: pack.position() };
        pack.put(pixels)?;
        Ok(location)
    }

    /// The bytes in use in each pack.
    fn measure_packs(&self) -> HashMap<u64, u64> {
        let mut used = HashMap::new();
        for entry in &self.catalog.entries {
            if let Some(location) = entry.pixels {
                *used.entry(location.pack).or_insert(0) += entry.pixel_bytes(self.model.shape());
            }
        }
        used
    }

    /// The packs that satisfy `predicate`, given their number and their bytes in use.
    pub fn select_packs(&self, predicate: impl Fn(u64, u64) -> bool) -> HashSet<u64> {
        self.measure_packs()
            .into_iter()
            .filter(|&(pack, used)| predicate(pack, used))
            .map(|(pack, _)| pack)
            .collect()
    }

    /// Moves the pixels in `packs`, which belong to `base`, into the new pack.
    pub fn repack(&mut self, base: &Snapshot, packs: &HashSet<u64>) -> Result<()> {
        let Ok(kept) = Packs::open(base) else { return Ok(()) };
        for index in 0..self.catalog.entries.len() {
            let entry = &self.catalog.entries[index];
            if entry.pixels.is_some_and(|location| packs.contains(&location.pack)) {
                let location = self.store_pixels(kept.values(entry)?)?;
                self.catalog.entries[index].pixels = Some(location);
            }
        }
        Ok(())
    }

    /// Removes the entries whose patches are `ids`.
    pub fn remove(&mut self, ids: &IdSet) {
        let removed = self.catalog.entries.extract_if(.., |entry| ids.contains(entry.ids.start));
        let (keypoints, coarse): (Vec<_>, Vec<_>) =
            removed.map(|entry| (entry.features.ids, entry.features.coarse)).unzip();
        coarse::open_table(&mut self.writer).remove(&coarse.into_iter().collect());
        features::open_table(&mut self.writer).remove(&keypoints.into_iter().collect());
        self.writer.remove(ids);
    }

    /// Commits. If `progress` cancels, that may or may not have happened.
    pub fn commit(&mut self, progress: &dyn Progress) -> Result<()> {
        self.attach_all()?;
        self.writer.commit_unless(&progress)?;
        if self.catalog.settings.pixels {
            complete_trees(&mut self.writer, &Snapshot::open(&self.index_path)?, progress)?;
        }
        Ok(())
    }

    /// Commits what a build has done so far.
    pub fn checkpoint(&mut self) -> Result<()> {
        self.attach_all()?;
        Ok(self.writer.checkpoint()?)
    }

    /// Fails if the commit has gone without the graphs that were asked for.
    pub fn check_graphs(&self) -> Result<()> {
        if !self.writer.lacks_graphs() {
            return Ok(());
        }
        Err(Error::TooManyForGraph(self.index_path.clone()))
    }

    /// Attaches to the next commit all that goes with its codes.
    fn attach_all(&mut self) -> Result<()> {
        self.attach_pack()?;
        self.drop_unused_attachments();
        // A collection has both tables, even while they are empty.
        coarse::open_table(&mut self.writer);
        let has_keypoints = features::open_table(&mut self.writer).next_id() > 0;
        let needs_model = has_keypoints || self.keypoint_model != KeypointModel::default();
        if needs_model && !self.keeps_keypoint_model {
            self.writer.attach_bytes(features::MODEL, self.keypoint_model.bytes())?;
            self.keeps_keypoint_model = true;
        }
        self.catalog.write(&mut self.writer, &self.index_path)
    }

    fn attach_pack(&mut self) -> Result<()> {
        if let Some(mut pack) = self.pack.take() {
            pack.put(&[0; VECTOR_BYTES])?;
            self.writer.attach(&format_pack_name(self.pack_number), pack)?;
            self.pack_number += 1;
        }
        Ok(())
    }

    fn drop_unused_attachments(&mut self) {
        let packs: HashSet<String> =
            self.measure_packs().into_keys().map(format_pack_name).collect();
        self.writer.retain_attachments(|name| {
            name == MODEL
                || name == features::MODEL
                || catalog::is_attachment(name)
                || sketches::is_attachment(name)
                || packs.contains(name)
        });
    }
}
