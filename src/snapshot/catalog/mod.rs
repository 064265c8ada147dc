//! The catalogue: which photo or array each id came from.
//!
//! Its entries lie in *pages* of a few hundred, which are read when they are first needed. A small
//! *directory* says where each page is. A commit writes the directory and the pages that changed.
//! The pages that one commit writes lie together in an attachment, a *volume*.

mod stored;

use std::fs;
use std::path::PathBuf;
use std::sync::OnceLock;

use bstr::ByteSlice;
use patchdex_index::{Id, IdSet, Index};
use rkyv::rancor::Failure;

pub(crate) use self::stored::{Directory, Page, StoredEntry, StoredSkipReport, encode_path};
use super::moved::Move;
use super::{Entry, Snapshot, features, version_1};
use crate::error::{At, FileError, RequestError};
use crate::photo::{PatchShape, SkipReport, Stride, ValueRange};
use crate::{Error, KeypointModel, Model, Result, Setting};

/// The names of its attachments.
pub(crate) const DIRECTORY: &str = "directory";
pub(crate) const SKIP_REPORT: &str = "account";
pub(crate) const VOLUME: &str = "entries-";

/// What is fixed when a collection is made, beside its models.
#[derive(Clone, Copy, PartialEq, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub(crate) struct Settings {
    pub stride: Stride,
    /// Whether the pixels of every entry are kept.
    pub pixels: bool,
    pub range: Option<ValueRange>,
}

impl Settings {
    /// All that is fixed for a collection that has these settings and models.
    pub fn list(self, model: &Model, keypoint_model: &KeypointModel) -> [Setting; 5] {
        [
            ("keypoint model", Some(keypoint_model.name())),
            ("model", Some(model.name())),
            ("stride", Some(self.stride.to_string())),
            ("range", self.range.map(|range| range.to_string())),
            ("pixels", self.pixels.then(|| "kept".into())),
        ]
        .map(|(name, value)| Setting { name, value })
    }
}

pub(crate) struct Catalog {
    pub directory: Directory,
    /// The number of each page's first entry, and last the count of all entries.
    page_starts: Vec<usize>,
    pages: Vec<OnceLock<Vec<Entry>>>,
    all_entries: OnceLock<AllEntries>,
    pub moved: Option<Move>,
}

/// Every entry, for the calls that concern them all.
struct AllEntries {
    entries: Vec<Entry>,
    /// The first id of each.
    starts: Vec<Id>,
}

pub(crate) fn catalog_error(index: &Index) -> Error {
    Error::file(index.path(), FileError::InconsistentIndex { part: "catalogue" })
}

/// The ids of `entries`.
pub(crate) fn collect_ids<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> IdSet {
    entries.into_iter().map(|entry| entry.ids.clone()).collect()
}

impl Catalog {
    pub fn open(index: &Index, shape: PatchShape) -> Result<Self> {
        let (directory, entries) = match index.verified_attachment(DIRECTORY)? {
            Some(bytes) => {
                let directory = rkyv::from_bytes::<Directory, Failure>(bytes);
                (directory.map_err(|_| catalog_error(index))?, None)
            }
            // Format version 1 has no pages, so its entries are all read now.
            None => {
                let (directory, entries) = version_1::read_catalog(index, shape)?;
                (directory, Some(entries))
            }
        };
        let index_path = fs::canonicalize(index.path()).at(index.path())?;
        let mut page_starts = vec![0];
        for page in &directory.pages {
            page_starts.push(page_starts[page_starts.len() - 1] + page.entries as usize);
        }
        let catalog = Self {
            moved: Move::between(PathBuf::from(directory.index_path.to_path_lossy()), index_path),
            pages: directory.pages.iter().map(|_| OnceLock::new()).collect(),
            all_entries: OnceLock::new(),
            page_starts,
            directory,
        };
        if let Some(mut entries) = entries {
            catalog.follow_move(&mut entries);
            catalog.cache_entries(index, entries)?;
        }
        Ok(catalog)
    }

    /// Corrects the paths of those `entries` whose photos have moved with the index.
    fn follow_move(&self, entries: &mut [Entry]) {
        if let Some(moved) = &self.moved {
            moved.follow(entries);
        }
    }

    /// Keeps `entries` as the whole catalogue, if they have exactly the ids of `index`.
    fn cache_entries(&self, index: &Index, entries: Vec<Entry>) -> Result<&AllEntries> {
        let is_valid = entries.is_sorted_by(|a, b| a.ids.end <= b.ids.start)
            && collect_ids(&entries) == index.ids()
            && index
                .table(features::TABLE)
                .is_none_or(|table| features::covers_table(&entries, table));
        if !is_valid {
            return Err(catalog_error(index));
        }
        let starts = entries.iter().map(|entry| entry.ids.start).collect();
        Ok(self.all_entries.get_or_init(|| AllEntries { entries, starts }))
    }

    /// The page that has the entry `number`.
    fn find_page(&self, number: usize) -> usize {
        self.page_starts.partition_point(|&first| first <= number) - 1
    }
}

impl Snapshot {
    pub(crate) fn settings(&self) -> Settings {
        self.catalog.directory.settings
    }

    /// The first of its settings that differs from `others`, and that other one.
    pub(crate) fn find_difference(
        &self,
        others: [Setting; 5],
    ) -> Result<Option<[Box<Setting>; 2]>> {
        let own = self.settings().list(&self.model, &self.keypoint_model()?);
        Ok(own
            .into_iter()
            .zip(others)
            .find(|(own, other)| own != other)
            .map(|(own, other)| [own, other].map(Box::new)))
    }

    fn read_page(&self, number: usize) -> Result<Vec<Entry>> {
        let mismatch = || catalog_error(&self.index);
        let page = self.catalog.directory.pages[number];
        let volume = self.index.checked_attachment(&format!("{VOLUME}{}", page.volume));
        let start = page.offset as usize;
        let end = start.saturating_add(page.length as usize);
        let bytes = volume.ok_or_else(mismatch)?.get(start..end)?;
        let stored =
            rkyv::from_bytes::<Vec<StoredEntry>, Failure>(bytes).map_err(|_| mismatch())?;
        let entries =
            stored.into_iter().map(|entry| entry.into_entry(self.model.shape(), self.settings()));
        let entries: Option<Vec<Entry>> = entries.collect();
        let mut entries =
            entries.filter(|all| all.len() == page.entries as usize).ok_or_else(mismatch)?;
        self.catalog.follow_move(&mut entries);
        Ok(entries)
    }

    fn load_all_entries(&self) -> Result<&AllEntries> {
        if let Some(all_entries) = self.catalog.all_entries.get() {
            return Ok(all_entries);
        }
        let mut entries = Vec::new();
        for page in 0..self.catalog.pages.len() {
            entries.extend(self.read_page(page)?);
        }
        self.catalog.cache_entries(&self.index, entries)
    }

    /// Its photos and arrays, in order of id. The first call reads the whole catalogue.
    pub fn entries(&self) -> Result<&[Entry]> {
        Ok(&self.load_all_entries()?.entries)
    }

    /// The first id of each entry.
    pub(crate) fn starts(&self) -> Result<&[Id]> {
        Ok(&self.load_all_entries()?.starts)
    }

    /// The number of its entries.
    pub fn entry_count(&self) -> usize {
        let Catalog { all_entries, page_starts, .. } = &self.catalog;
        all_entries
            .get()
            .map_or(page_starts[page_starts.len() - 1], |all_entries| all_entries.entries.len())
    }

    /// The entry that has the patch `id`, with its number among the [entries](Self::entries).
    #[inline]
    pub fn entry_of(&self, id: Id) -> Result<(usize, &Entry)> {
        let found = match self.catalog.all_entries.get() {
            Some(AllEntries { entries, starts }) => {
                let number = starts.partition_point(|&start| start <= id).checked_sub(1);
                number.map(|number| (number, &entries[number]))
            }
            None => self.find_in_page(id)?,
        };
        let found = found.filter(|(_, entry)| entry.ids.contains(&id));
        found.ok_or_else(|| RequestError::UnknownId(id).into())
    }

    fn find_in_page(&self, id: Id) -> Result<Option<(usize, &Entry)>> {
        let Catalog { directory, pages, page_starts, .. } = &self.catalog;
        let page = directory.pages.partition_point(|page| page.first_id <= id).checked_sub(1);
        let Some(page) = page else { return Ok(None) };
        let entries = match pages[page].get() {
            Some(entries) => entries,
            None => {
                let entries = self.read_page(page)?;
                pages[page].get_or_init(|| entries)
            }
        };
        let in_page = entries.partition_point(|entry| entry.ids.end <= id);
        Ok(entries.get(in_page).map(|entry| (page_starts[page] + in_page, entry)))
    }

    /// The entry `number`. A number comes only from a call that has read its entry.
    #[inline]
    pub(crate) fn entry(&self, number: usize) -> &Entry {
        if let Some(all_entries) = self.catalog.all_entries.get() {
            return &all_entries.entries[number];
        }
        let page = self.catalog.find_page(number);
        let entries = self.catalog.pages[page].get().expect("the entry has been read");
        &entries[number - self.catalog.page_starts[page]]
    }

    /// The pictures that its builds could not read, and what the last one passed over.
    pub(crate) fn stored_skip_report(&self) -> Result<SkipReport> {
        let Some(bytes) = self.index.verified_attachment(SKIP_REPORT)? else {
            return Ok(SkipReport::default());
        };
        let stored = rkyv::from_bytes::<StoredSkipReport, Failure>(bytes);
        let mut skip_report = SkipReport::from(stored.map_err(|_| catalog_error(&self.index))?);
        if let Some(moved) = &self.catalog.moved {
            for file in &mut skip_report.unread {
                moved.follow_if_there(&mut file.path);
            }
        }
        Ok(skip_report)
    }
}
