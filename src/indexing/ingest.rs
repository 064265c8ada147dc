//! The work of a build: encoding what is new or changed, and committing along the way.

use std::borrow::Borrow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use patchdex_index::{Id, IdSet, SEGMENT_CODES};

use super::coder::PhotoEncoder;
use super::update::Update;
use super::{Summary, estimate};
use crate::codes::Array;
use crate::error::{FileError, RequestError, ensure};
use crate::model::Encoding;
use crate::photo::{Encoded, FileId, HashInput, Reading, SkipReport, SkippedFile, Source, process};
use crate::snapshot::features::{Description, FeatureRecord, hash_path};
use crate::snapshot::shards::ShardSpec;
use crate::snapshot::{Content, Entry};
use crate::{Dataset, Error, Progress, Result};

/// The most work that a killed build loses. A build also commits whenever a segment is full.
const COMMIT_INTERVAL: Duration = Duration::from_secs(60);

/// All that a build is given.
pub(super) struct Work<'a> {
    pub arrays: Vec<Source>,
    /// Which shard of each array's rows to take.
    pub shard: ShardSpec,
    pub dataset: Dataset,
    pub pictures: Option<Box<dyn Iterator<Item = Source> + Send + 'a>>,
}

pub(super) struct Ingest<'a> {
    update: Update,
    summary: Summary,
    /// The files that this build could not read. The catalogue has those of earlier builds too.
    skipped: SkipReport,
    strict: bool,
    /// Whether the index is deleted after this run, so that nothing is worth keeping or announcing.
    is_temporary: bool,
    progress: &'a dyn Progress,
    /// The first ids of the entries of each path, as they were at the start.
    known: HashMap<PathBuf, Vec<Id>>,
    /// Old versions of what has been encoded since the last commit.
    outdated: Vec<Range<Id>>,
    last_commit: LastCommit,
}

/// The last commit of a build, or its start.
struct LastCommit {
    time: Instant,
    /// The first id that it does not hold.
    next_id: Id,
}

impl LastCommit {
    fn now(update: &Update) -> Self {
        Self { time: Instant::now(), next_id: update.writer.next_id() }
    }
}

/// An array, and the rows of it that are not in the index yet.
struct PendingArray {
    source: Source,
    array: Array,
    rows: IdSet,
}

/// What became of a photo that was read.
enum EncodeOutcome<'a> {
    /// The index has a picture of this name and these bytes.
    Known,
    New {
        hash: u64,
        encoding: Box<Encoding<'a>>,
        description: Description,
    },
}

impl<'a> Ingest<'a> {
    pub fn new(
        update: Update,
        summary: Summary,
        strict: bool,
        is_temporary: bool,
        progress: &'a dyn Progress,
    ) -> Self {
        let mut known: HashMap<PathBuf, Vec<Id>> = HashMap::new();
        for entry in &update.catalog.entries {
            known.entry(entry.path.clone()).or_default().push(entry.ids.start);
        }
        let last_commit = LastCommit::now(&update);
        Self {
            update,
            summary,
            skipped: SkipReport::default(),
            strict,
            is_temporary,
            progress,
            known,
            outdated: Vec::new(),
            last_commit,
        }
    }

    pub fn run(mut self, work: Work) -> Result<Summary> {
        match self.add_all(work) {
            Err(Error::Cancelled) if self.summary.added_patches > 0 && !self.is_temporary => {
                self.progress.note("keeping what is encoded; run the same command again to go on");
                self.checkpoint()?;
                Err(Error::Cancelled)
            }
            Err(error) => Err(error),
            Ok(()) => self.finish(),
        }
    }

    fn add_all(&mut self, Work { arrays, shard, mut dataset, pictures }: Work) -> Result<()> {
        let found = arrays.len() + dataset.sources.len();
        let arrays = arrays.into_iter().map(|source| self.open_array(source, shard));
        let mut arrays: Vec<PendingArray> = arrays.collect::<Result<_>>()?;
        for up_to_date in arrays.extract_if(.., |array| array.rows.is_empty()) {
            self.mark_outdated(&up_to_date.source);
        }
        dataset.sources.retain(|source| {
            !self.find_old_entries(source).any(|entry| entry.file_id.is_current(source))
        });
        self.summary.unchanged = (found - arrays.len() - dataset.sources.len()) as u64;
        if !self.is_temporary {
            let rows = arrays.iter().map(|array| array.rows.len()).sum();
            if let Some(text) = estimate::describe_estimate(&self.update, rows, &dataset) {
                self.progress.note(&text);
            }
        }

        for array in &arrays {
            self.add_array(array)?;
        }
        if !dataset.sources.is_empty() {
            self.progress.stage("Encoding photos", dataset.sources.len() as u64);
            self.add_photos(dataset.sources.iter(), dataset.reading())?;
        }
        if let Some(pictures) = pictures {
            self.progress.stage("Encoding pictures", pictures.size_hint().1.unwrap_or(0) as u64);
            self.add_photos(pictures, dataset.reading())?;
            // They may have ended early because whatever made them failed.
            self.progress.tick(0)?;
        }
        let Summary { encoded, unchanged, .. } = self.summary;
        let unread = self.skipped.unread.len();
        ensure!(
            encoded + unchanged > 0 || unread == 0,
            RequestError::NoReadableImages { count: unread }
        );
        Ok(())
    }

    /// The entries that had the path of `source` at the start.
    fn find_old_entries(&self, source: &Source) -> impl Iterator<Item = &Entry> {
        let first_ids = self.known.get(&source.path).into_iter().flatten();
        first_ids.map(|&first| &self.update.catalog.entries[self.find_entry_index(first)])
    }

    /// The number of the entry that begins at `first_id`.
    fn find_entry_index(&self, first_id: Id) -> usize {
        self.update.catalog.entries.partition_point(|entry| entry.ids.start < first_id)
    }

    fn open_array(&self, source: Source, shard: ShardSpec) -> Result<PendingArray> {
        let array = Array::open_for(&source.path, &self.update.model)?;
        if self.update.catalog.settings.pixels && !array.has_pixels() {
            return Err(Error::file(&source.path, FileError::CodesWithoutPixels));
        }
        let assigned = shard.get_range(array.rows());
        let current =
            self.find_old_entries(&source).filter(|entry| entry.file_id.is_current(&source));
        let indexed: IdSet = current.map(Entry::rows).collect();
        let rows = IdSet::from(assigned.start as u64..assigned.end as u64).difference(&indexed);
        Ok(PendingArray { source, array, rows })
    }

    fn add_photos<S: Borrow<Source> + Send>(
        &mut self,
        sources: impl Iterator<Item = S> + Send,
        reading: Reading,
    ) -> Result<()> {
        self.update.writer.keep_lookup();
        let model = self.update.model.clone();
        let coder = PhotoEncoder::new(&model, &self.update, !self.is_temporary);
        let without_files =
            self.update.catalog.entries.iter().filter(|entry| !entry.file_id.has_file());
        let picture_hashes: HashMap<PathBuf, Option<u64>> =
            without_files.map(|entry| (entry.path.clone(), entry.file_id.hash)).collect();
        let code = |source: &Source, encoded: &Encoded| {
            let hash = encoded.hash();
            if !source.has_file() && picture_hashes.get(&source.path) == Some(&Some(hash)) {
                return Ok(EncodeOutcome::Known);
            }
            let photo = encoded.decode(reading)?;
            let is_blank_page = source.is_page() && photo.is_blank();
            let (encoding, mut description) = coder.encode_photo(photo)?;
            if is_blank_page {
                // Unrelated stacks begin or end with such pages, so they must not count as copies.
                description.pixel_hash = hash_path(&source.path);
            }
            Ok(EncodeOutcome::New { hash, encoding: Box::new(encoding), description })
        };
        let mut names = HashSet::new();
        process(sources, reading.max_pixels, code, |source, coded| {
            if !source.has_file() {
                ensure!(
                    names.insert(source.path.clone()),
                    RequestError::DuplicateName(source.path.clone())
                );
                self.update.catalog.skip_report.unread.retain(|file| file.path != source.path);
            }
            match coded {
                Ok(EncodeOutcome::Known) => self.summary.unchanged += 1,
                Ok(EncodeOutcome::New { hash, encoding, description }) => {
                    self.add_photo(source, hash, &encoding, &description)?
                }
                Err(ref error @ Error::Photo { ref fault, .. })
                    if !self.strict || fault.is_exclusion() =>
                {
                    self.progress.skipped(error);
                    let file = SkippedFile::new(&source.path, fault);
                    self.skipped.unread.push(file.clone());
                    self.update.catalog.skip_report.unread.push(file);
                }
                Err(error) => return Err(error),
            }
            self.progress.tick(1)
        })
    }

    fn add_photo(
        &mut self,
        source: &Source,
        hash: u64,
        encoding: &Encoding,
        description: &Description,
    ) -> Result<()> {
        let file_id = FileId::new(source, hash);
        let content = Content::Photo(encoding.grid);
        let has_same_pixels = |entry: &&Entry| {
            entry.content == content && entry.features.pixel_hash == description.pixel_hash
        };
        let same = self
            .find_old_entries(source)
            .find(has_same_pixels)
            .map(|entry| self.find_entry_index(entry.ids.start));
        if let Some(number) = same {
            // Only its metadata has changed.
            self.update.catalog.entries[number].file_id = file_id;
            self.summary.unchanged += 1;
            return Ok(());
        }
        self.commit_if_due(encoding.grid.patches())?;
        let writer = &mut self.update.writer;
        let first = writer.next_id();
        let outcome = encoding.drain(self.progress, |part| {
            Ok(writer.add_tagged(&part.codes, part.get_tags()).map(drop)?)
        });
        if let Err(error) = outcome {
            // A checkpoint may follow, and must not hold a part of a photo.
            writer.remove(&(first..writer.next_id()).into());
            return Err(error);
        }
        self.summary.encoded += 1;
        let ids = first..writer.next_id();
        let features = description.add_to(writer)?;
        let entry =
            Entry { path: source.path.clone(), file_id, ids, content, pixels: None, features };
        self.record(source, entry, &encoding.raster.values)
    }

    fn add_array(&mut self, PendingArray { source, array, rows }: &PendingArray) -> Result<()> {
        self.progress.stage("Adding rows", rows.len());
        self.summary.encoded += 1;
        let file_id = FileId::new(source, HashInput::Array.compute_hash(source)?);
        let parts =
            rows.ranges().flat_map(|rows| Array::parts(rows.start as usize..rows.end as usize));
        for part in parts {
            self.commit_if_due(part.len())?;
            let is_refined = self.update.is_refined();
            let encoded =
                array.encode_rows(&source.path, &self.update.model, part.clone(), is_refined)?;
            let ids = self.update.writer.add_tagged(&encoded.codes, encoded.get_tags())?;
            let pixels = self.update.catalog.settings.pixels.then(|| array.read(part.clone()));
            let content = Content::Rows(part.start as u64);
            let features = FeatureRecord::empty(&mut self.update.writer);
            let entry =
                Entry { path: source.path.clone(), file_id, ids, content, pixels: None, features };
            self.record(source, entry, &pixels.unwrap_or_default())?;
            self.progress.tick(part.len() as u64)?;
        }
        Ok(())
    }

    /// Marks the older versions of `source` to go at the next commit.
    fn mark_outdated(&mut self, source: &Source) {
        let old = self.find_old_entries(source).filter(|entry| !entry.file_id.is_current(source));
        let ids: Vec<Range<Id>> = old.map(|entry| entry.ids.clone()).collect();
        self.outdated.extend(ids);
        self.known.remove(&source.path);
    }

    /// Puts `entry` in the catalogue, in place of older versions of `source`.
    fn record(&mut self, source: &Source, mut entry: Entry, pixels: &[u8]) -> Result<()> {
        self.mark_outdated(source);
        self.summary.added_patches += entry.patches();
        if self.update.catalog.settings.pixels {
            entry.pixels = Some(self.update.store_pixels(pixels)?);
        }
        // The parts of an array between two commits are one entry.
        let continues = |last: &Entry| {
            last.path == entry.path
                && last.ids.start >= self.last_commit.next_id
                && entry.content == Content::Rows(last.rows().end)
        };
        let entries = &mut self.update.catalog.entries;
        match entries.last_mut() {
            Some(last) if continues(last) => last.ids.end = entry.ids.end,
            _ => entries.push(entry),
        }
        Ok(())
    }

    /// Commits if it is time, or if `patches` more would not fit in the segment.
    fn commit_if_due(&mut self, patches: usize) -> Result<()> {
        let uncommitted = self.update.writer.next_id() - self.last_commit.next_id;
        let is_full = uncommitted + patches as u64 > SEGMENT_CODES;
        let is_due = is_full || self.last_commit.time.elapsed() > COMMIT_INTERVAL;
        if uncommitted > 0 && is_due && !self.is_temporary {
            self.progress.status("committing");
            self.checkpoint()?;
            self.progress.status("");
        }
        Ok(())
    }

    fn drop_outdated(&mut self) {
        self.update.remove(&self.outdated.drain(..).collect::<IdSet>());
    }

    fn checkpoint(&mut self) -> Result<()> {
        self.drop_outdated();
        self.update.catalog.is_unfinished = true;
        self.update.checkpoint()?;
        self.last_commit = LastCommit::now(&self.update);
        Ok(())
    }

    fn finish(mut self) -> Result<Summary> {
        self.progress.stage("Building the tree", 0);
        self.drop_outdated();
        self.update.catalog.is_unfinished = false;
        if !self.is_temporary {
            self.update.writer.flush()?;
        }
        match self.update.commit(self.progress) {
            Err(Error::Cancelled) if !self.is_temporary => {
                self.update.checkpoint()?;
                Err(Error::Cancelled)
            }
            Err(error) => Err(error),
            Ok(()) => {
                self.update.check_graphs()?;
                Ok(Summary { skipped: self.skipped.skipped(), ..self.summary })
            }
        }
    }
}
