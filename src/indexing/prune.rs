//! Which indexed photos are gone, as against out of reach for now.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use crate::error::FileError;
use crate::snapshot::Entry;
use crate::{Dataset, Error, Result};

/// What a search of the `roots`, and of the paths `listed` in a file, has found.
pub(super) struct ScanResult<'a> {
    roots: &'a [PathBuf],
    listed: &'a [PathBuf],
    /// The roots and the listed paths together.
    searched: HashSet<&'a Path>,
    /// The photos that were found, sorted.
    present: Vec<&'a Path>,
    /// Directories and archives that exist but could not be listed.
    unlisted: HashSet<&'a Path>,
}

/// The entries whose files a search did not find.
#[derive(Default)]
pub(super) struct Missing<'a> {
    pub gone: Vec<&'a Entry>,
    /// The directories that are still there but have lost every photo, as the mount point of a drive
    /// does, and how many they had.
    pub in_emptied_directories: BTreeMap<&'a Path, usize>,
}

impl<'a> ScanResult<'a> {
    pub fn new(dataset: &'a Dataset, roots: &'a [PathBuf], listed: &'a [PathBuf]) -> Self {
        let mut present: Vec<&Path> = Vec::new();
        let mut unlisted: HashSet<&Path> = HashSet::new();
        for source in &dataset.sources {
            if source.is_present() {
                present.push(&source.path);
            } else if source.path.exists() {
                unlisted.insert(&source.path);
            }
        }
        present.sort();
        let searched = roots.iter().chain(listed).map(|root| &**root).collect();
        Self { roots, listed, searched, present, unlisted }
    }

    /// Fails if a whole root has no photos, as when its drive is not mounted.
    pub fn check_roots(&self, entries: &[Entry]) -> Result<()> {
        // A listed file may be gone, as long as not all are; a listed directory is like any other.
        let directories: HashSet<&Path> =
            entries.iter().flat_map(|entry| entry.path.ancestors().skip(1)).collect();
        let all_gone = !self.listed.iter().any(|path| self.has_photos(path));
        let required =
            self.listed.iter().filter(|path| all_gone || directories.contains(path.as_path()));
        match self.roots.iter().chain(required).find(|root| !self.has_photos(root)) {
            Some(empty) => Err(Error::file(empty, FileError::EmptyRoot)),
            None => Ok(()),
        }
    }

    /// Whether `path` is at or below a path that was searched.
    pub fn covers(&self, path: &Path) -> bool {
        path.ancestors().any(|ancestor| self.searched.contains(ancestor))
    }

    /// The entries at or below the searched paths whose files are missing.
    pub fn find_missing<'b>(&self, entries: &'b [Entry]) -> Missing<'b> {
        let is_missing = |path: &Path| {
            self.present.binary_search(&path).is_err()
                && self.covers(path)
                && !path.exists()
                && !path.ancestors().skip(1).any(|directory| self.may_hide_photos(directory))
        };
        let mut missing = Missing::default();
        for entry in
            entries.iter().filter(|entry| entry.file_id.has_file() && is_missing(&entry.path))
        {
            let nearest = entry.path.ancestors().find(|directory| directory.exists());
            match nearest.filter(|directory| self.covers(directory) && !self.has_photos(directory))
            {
                Some(directory) => {
                    *missing.in_emptied_directories.entry(directory).or_default() += 1
                }
                None => missing.gone.push(entry),
            }
        }
        missing
    }

    fn has_photos(&self, root: &Path) -> bool {
        let first = self.present.partition_point(|path| *path < root);
        self.present.get(first).is_some_and(|path| path.starts_with(root))
    }

    /// Whether `directory` could not be looked into, so that its photos may still exist.
    fn may_hide_photos(&self, directory: &Path) -> bool {
        let dead_link = directory.is_symlink() && !directory.exists();
        let unread_archive = directory.is_file() && !self.has_photos(directory);
        self.unlisted.contains(directory) || dead_link || unread_archive
    }
}
