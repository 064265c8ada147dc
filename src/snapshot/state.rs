//! Whether the file of an entry is still the one that was indexed.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use rayon::prelude::*;

use super::{Entry, Snapshot, version_1};
use crate::error::{FileError, RequestError, ensure};
use crate::photo::{FileFingerprint, FileId, Reading, SkipReport, find_containing_file};
use crate::support::sync::lock;
use crate::{Error, Photo, Progress, Result};

/// What has become of an indexed photo's file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FileState {
    /// It has the bytes that were indexed.
    Current,
    /// It has others, so the index knows an older picture by its name.
    Changed,
    /// It cannot be reached, or there never was one.
    Gone,
}

impl FileState {
    /// `current`, `changed` or `gone`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Current => "current",
            Self::Changed => "changed",
            Self::Gone => "gone",
        }
    }
}

impl Snapshot {
    /// What has become of the file of `entry`. It is read only if its fingerprint differs, and then once.
    pub fn file_state(&self, entry: &Entry) -> FileState {
        let file = find_containing_file(&entry.path).filter(|_| entry.file_id.has_file());
        let Some((_, metadata)) = file else { return FileState::Gone };
        if entry.file_id.matches_metadata(&entry.path, &metadata) {
            return FileState::Current;
        }
        let version = FileFingerprint::from_metadata(&metadata).version;
        if let Some(&known) = lock(&self.states).get(&(entry.ids.start, version)) {
            return known;
        }
        let state = self.compare_file(entry);
        lock(&self.states).insert((entry.ids.start, version), state);
        state
    }

    /// Reads the file of `entry` to tell what has become of it.
    fn compare_file(&self, entry: &Entry) -> FileState {
        let Ok(source) = self.finder.at(&entry.path) else { return FileState::Gone };
        let is_same = entry.file_id.matches_content(&source, entry.get_hash_input());
        let is_same = is_same.unwrap_or_else(|| self.read_file(entry).is_some());
        if is_same { FileState::Current } else { FileState::Changed }
    }

    /// A photo read from its file, if that is the one that was indexed, and the file's identity now.
    pub(crate) fn read_file(&self, entry: &Entry) -> Option<(Photo, FileId)> {
        let fingerprint = entry.file_id.fingerprint?;
        let source =
            self.finder.at(&entry.path).ok().filter(|found| found.size() == fingerprint.size)?;
        let max_pixels = Photo::MAX_PIXELS.max(entry.pixels());
        let encoded = source.read(max_pixels).ok()?;
        let hash = encoded.hash();
        if entry.file_id.hash.is_some_and(|indexed| indexed != hash) {
            return None;
        }
        let photo = encoded.decode(Reading { max_pixels, range: self.range() }).ok()?;
        let is_same = photo.image().dimensions() == entry.size()
            && (entry.file_id.hash.is_some() || version_1::matches_codes(self, entry, &photo)?);
        is_same.then_some((photo, FileId::new(&source, hash)))
    }

    /// A warning about those of the entries at `indices` whose files have changed, if any have.
    pub(crate) fn describe_changes(
        &self,
        indices: impl IntoIterator<Item = usize>,
    ) -> Option<String> {
        let entries = BTreeSet::from_iter(indices).into_iter().map(|index| self.entry(index));
        let mut changed = entries.filter(|entry| self.file_state(entry) == FileState::Changed);
        let first = changed.next()?;
        Some(self.report_changes(first, 1 + changed.count()).to_string())
    }

    fn report_changes(&self, first: &Entry, count: usize) -> RequestError {
        RequestError::FilesChanged {
            index: self.index.path().into(),
            first: self.name(first).into(),
            count,
        }
    }

    /// The pictures that its builds could not read and that are still there, and what the last build
    /// passed over.
    pub fn account(&self) -> Result<SkipReport> {
        let mut skip_report = self.stored_skip_report()?;
        skip_report.unread.retain(|file| {
            !file.path.is_absolute()
                || file.path.is_symlink()
                || file.path.is_dir()
                || find_containing_file(&file.path).is_some()
        });
        for file in &mut skip_report.unread {
            file.path = self.get_display_path(&file.path).into();
        }
        Ok(skip_report)
    }

    pub(crate) fn check_finished(&self) -> Result<()> {
        let is_finished = !self.catalog.directory.is_unfinished;
        ensure!(is_finished, Error::file(self.index.path(), FileError::UnfinishedBuild));
        Ok(())
    }

    /// Fails if its last build is unfinished, or if a photo has changed or been added since. A changed
    /// photo that a build has found unreadable does not count.
    pub(crate) fn check_current(&self, progress: &dyn Progress) -> Result<()> {
        self.check_finished()?;
        if self.temporary_directory.is_some() {
            return Ok(());
        }
        let skip_report = self.stored_skip_report()?;
        let unread: HashSet<&Path> = skip_report.unread.iter().map(|file| &*file.path).collect();
        progress.stage("Checking files", self.entry_count() as u64);
        let if_changed = |entry| -> Result<Option<&Entry>> {
            progress.tick(1)?;
            let is_changed = self.file_state(entry) == FileState::Changed;
            let counts = entry.grid().is_some() && !unread.contains(entry.path());
            Ok((is_changed && counts).then_some(entry))
        };
        let changed = self.entries()?.par_iter().map(if_changed).filter_map(Result::transpose);
        if let all @ [first, ..] = &changed.collect::<Result<Vec<_>>>()?[..] {
            return Err(self.report_changes(first, all.len()).into());
        }
        progress.stage("Looking for new files", 0);
        let added = self.load_inputs(progress)?.find_added(progress)?;
        let Some(first) = added.first() else { return Ok(()) };
        let (index, first) = (self.index.path().into(), self.get_display_path(first).into());
        Err(RequestError::FilesAdded { index, first, count: added.len() }.into())
    }
}
