//! Writing the catalogue: the pages that changed, and the directory.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use patchdex_index::Writer;
use rkyv::rancor::Failure;
use rkyv::util::AlignedVec;
use twox_hash::XxHash3_64;

use crate::error::RequestError;
use crate::photo::SkipReport;
use crate::snapshot::catalog::{
    DIRECTORY, Directory, Page, SKIP_REPORT, Settings, StoredEntry, StoredSkipReport, VOLUME,
    encode_path,
};
use crate::snapshot::inputs::{INPUTS, Inputs};
use crate::snapshot::shards::Shard;
use crate::snapshot::{Entry, Snapshot, moved};
use crate::{Progress, Result};

/// The most entries in a page.
const PAGE_ENTRIES: usize = 512;
/// An archive is read in place, from a multiple of this.
const ALIGNMENT: usize = 16;
/// A volume is joined to the new one unless it is this many times its size, so there are few.
const GROWTH: u64 = 2;

/// A catalogue that is being changed.
pub(super) struct Changes {
    pub settings: Settings,
    /// In order of id.
    pub entries: Vec<Entry>,
    pub is_unfinished: bool,
    pub shards: Vec<Shard>,
    pub skip_report: SkipReport,
    pub inputs: Inputs,
    /// What the last commit has.
    pages: Vec<Page>,
    stored_skip_report: SkipReport,
    stored_inputs: Option<Inputs>,
}

fn check_archive(archive: Result<AlignedVec, Failure>) -> Result<AlignedVec> {
    archive.map_err(|_| RequestError::CatalogTooLarge.into())
}

/// Whether an attachment of this `name` may be a part of a catalogue.
pub(super) fn is_attachment(name: &str) -> bool {
    name == SKIP_REPORT || name == INPUTS || name.starts_with(VOLUME)
}

impl Changes {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            entries: Vec::new(),
            is_unfinished: false,
            shards: Vec::new(),
            skip_report: SkipReport::default(),
            pages: Vec::new(),
            stored_skip_report: SkipReport::default(),
            inputs: Inputs::default(),
            stored_inputs: None,
        }
    }

    pub fn from_snapshot(base: &Snapshot, progress: &dyn Progress) -> Result<Self> {
        let Directory { settings, is_unfinished, shards, pages, .. } = &base.catalog.directory;
        let skip_report = base.stored_skip_report()?;
        // After a move, the stored skip_report has old paths and must be written again.
        let has_moved = base.catalog.moved.is_some() && !skip_report.is_empty();
        let inputs = base.load_inputs(progress)?;
        let are_inputs_stored =
            base.catalog.moved.is_none() && base.index.attachment(INPUTS).is_some();
        Ok(Self {
            stored_inputs: are_inputs_stored.then(|| inputs.clone()),
            inputs,
            settings: *settings,
            entries: base.entries()?.to_vec(),
            is_unfinished: *is_unfinished,
            shards: shards.clone(),
            stored_skip_report: if has_moved { SkipReport::default() } else { skip_report.clone() },
            skip_report,
            pages: pages.clone(),
        })
    }

    /// Attaches it to the next commit of the index at `index_path`.
    pub fn write(&mut self, writer: &mut Writer, index_path: &Path) -> Result<()> {
        self.pages = self.write_pages(writer)?;
        let volumes: HashSet<String> =
            self.pages.iter().map(|page| format!("{VOLUME}{}", page.volume)).collect();
        writer.retain_attachments(|name| match name {
            SKIP_REPORT => !self.skip_report.is_empty(),
            _ => !name.starts_with(VOLUME) || volumes.contains(name),
        });
        if self.skip_report != self.stored_skip_report && !self.skip_report.is_empty() {
            let bytes = check_archive(rkyv::to_bytes(&StoredSkipReport::from(&self.skip_report)))?;
            writer.attach_bytes(SKIP_REPORT, &bytes)?;
        }
        self.stored_skip_report = self.skip_report.clone();
        if self.stored_inputs.as_ref() != Some(&self.inputs) {
            writer
                .attach_bytes(INPUTS, &check_archive(rkyv::to_bytes(&self.inputs.to_stored()))?)?;
            self.stored_inputs = Some(self.inputs.clone());
        }
        let directory = Directory {
            settings: self.settings,
            index_path: encode_path(&moved::anonymize_path(index_path, &self.entries)),
            photos: self.entries.iter().filter(|entry| entry.grid().is_some()).count() as u64,
            has_offset_rows: self.entries.iter().any(Entry::has_offset_rows),
            is_unfinished: self.is_unfinished,
            shards: self.shards.clone(),
            pages: self.pages.clone(),
        };
        Ok(writer.attach_bytes(DIRECTORY, &check_archive(rkyv::to_bytes(&directory))?)?)
    }

    /// The entries in pages. Each old page keeps its ids, so that a change stays within one.
    fn split_pages(&self) -> Vec<&[Entry]> {
        let mut pages = Vec::new();
        let mut rest = &self.entries[..];
        for next in self.pages.iter().skip(1) {
            let end = rest.partition_point(|entry| entry.ids.start < next.first_id);
            let (page, after) = rest.split_at(end);
            rest = after;
            pages.extend(page.chunks(PAGE_ENTRIES));
        }
        pages.extend(rest.chunks(PAGE_ENTRIES));
        pages
    }

    /// Writes a new volume with the pages that have changed or must move, and tells where all pages are.
    fn write_pages(&self, writer: &mut Writer) -> Result<Vec<Page>> {
        let archive = |entries: &[Entry]| {
            check_archive(rkyv::to_bytes(
                &entries.iter().map(StoredEntry::from).collect::<Vec<_>>(),
            ))
        };
        let volume = self.pages.iter().map(|page| page.volume + 1).max().unwrap_or(0);
        let old: BTreeMap<u64, Page> = self.pages.iter().map(|page| (page.hash, *page)).collect();
        let chunks = self.split_pages();
        let mut pages = Vec::with_capacity(chunks.len());
        for entries in &chunks {
            let bytes = archive(entries)?;
            let hash = XxHash3_64::oneshot(&bytes);
            let first_id = entries[0].ids.start;
            let new = Page {
                first_id,
                entries: entries.len() as u32,
                volume,
                offset: 0,
                length: bytes.len() as u32,
                hash,
            };
            pages.push(old.get(&hash).copied().unwrap_or(new));
        }
        let rewritten = select_stale_volumes(&pages, volume);
        if pages.iter().any(|page| rewritten.contains(&page.volume)) {
            let mut file = writer.new_attachment()?;
            for (page, entries) in pages.iter_mut().zip(chunks) {
                if !rewritten.contains(&page.volume) {
                    continue;
                }
                *page = Page { volume, offset: file.position(), ..*page };
                let mut bytes = archive(entries)?;
                bytes.resize(bytes.len().next_multiple_of(ALIGNMENT), 0);
                file.put(&bytes)?;
            }
            writer.attach(&format!("{VOLUME}{volume}"), file)?;
        }
        Ok(pages)
    }
}

/// How much of a volume still counts.
#[derive(Default)]
struct Usage {
    /// The bytes of its current pages.
    used: u64,
    /// Where the last of them ends.
    end: u64,
}

/// The `new` volume, and the old ones whose `pages` join it: those that are small beside it, and
/// those that are mostly out of date.
fn select_stale_volumes(pages: &[Page], new: u64) -> HashSet<u64> {
    let mut volumes: BTreeMap<u64, Usage> = BTreeMap::new();
    for page in pages {
        let usage = volumes.entry(page.volume).or_default();
        usage.used += u64::from(page.length);
        usage.end = usage.end.max(page.offset + u64::from(page.length));
    }
    let mut new_size = volumes.remove(&new).map_or(0, |usage| usage.used);
    let mut rewritten = HashSet::from([new]);
    for (volume, Usage { used, end }) in volumes.into_iter().rev() {
        let is_small = used < GROWTH * new_size;
        let is_mostly_stale = 2 * used < end;
        if is_small || is_mostly_stale {
            rewritten.insert(volume);
            new_size += used;
        }
    }
    rewritten
}
