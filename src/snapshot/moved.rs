//! Following photos that have moved together with their index.
//!
//! The catalogue has absolute paths, and the directory where the index was written. If the index is now
//! elsewhere, each photo is looked for at the same path relative to it:
//!
//! ```text
//! written:  /mnt/a/index   /mnt/a/photos/1.jpg
//! opened:   /data/index    /data/photos/1.jpg, if that is the same file
//! ```

use std::path::{Path, PathBuf};

use super::Entry;
use crate::photo::{FileId, Finder, find_containing_file};
use crate::support::paths;

/// What stands for the name of a directory that leads to the index and to no photo.
const UNNAMED: &str = "?";
/// This many photos of a directory are checked, so that opening does not visit every file.
const SAMPLED_PER_DIRECTORY: usize = 8;

/// The move of an index from one directory to another.
pub(crate) struct Move {
    old: PathBuf,
    new: PathBuf,
    finder: Finder,
}

/// An index's `index_path` with only those names that its `entries` hold anyway. The rest are [`UNNAMED`].
pub(crate) fn anonymize_path(index_path: &Path, entries: &[Entry]) -> PathBuf {
    let directories = entries.chunk_by(|a, b| a.path.parent() == b.path.parent());
    let depths =
        directories.map(|directory| paths::count_common_components(index_path, &directory[0].path));
    let kept = depths.max().unwrap_or(0).max(1);
    index_path
        .iter()
        .enumerate()
        .map(|(depth, name)| if depth < kept { name } else { UNNAMED.as_ref() })
        .collect()
}

impl Move {
    /// `None` if the index is where it was, as far as the names in `old` tell.
    pub fn between(old: PathBuf, new: PathBuf) -> Option<Self> {
        let is_same = old.iter().count() == new.iter().count()
            && old.iter().zip(&new).all(|(old, new)| old == new || old == UNNAMED);
        (!is_same).then(|| Self { old, new, finder: Finder::default() })
    }

    /// Where `path` would be if it had moved too.
    pub fn apply(&self, path: &Path) -> Option<PathBuf> {
        let rest = pathdiff::diff_paths(path, &self.old).filter(|_| path.is_absolute())?;
        Some(paths::extend(self.new.clone(), &rest))
    }

    /// Moves `path` if there is a file at its new one.
    pub fn follow_if_there(&self, path: &mut PathBuf) {
        if let Some(moved) = self.apply(path).filter(|moved| find_containing_file(moved).is_some())
        {
            *path = moved;
        }
    }

    /// Moves the paths of those `entries` whose photos have moved.
    pub fn follow(&self, entries: &mut [Entry]) {
        for directory in entries.chunk_by_mut(|a, b| a.path.parent() == b.path.parent()) {
            let mut sample =
                directory.iter().step_by(directory.len().div_ceil(SAMPLED_PER_DIRECTORY));
            if sample.any(|entry| self.has_moved(entry) == Some(true)) {
                for entry in directory {
                    if let Some(moved) = self.apply(&entry.path) {
                        entry.path = moved;
                    }
                }
            }
        }
    }

    /// Whether the file that `entry` was made from is at the new path, and not only a namesake.
    fn has_moved(&self, entry: &Entry) -> Option<bool> {
        let fingerprint = entry.file_id.fingerprint?;
        let found = self.finder.at(&self.apply(&entry.path)?).ok()?;
        if found.fingerprint.size != fingerprint.size {
            return Some(false);
        }
        // An array is judged by its size alone.
        if found.fingerprint == fingerprint || entry.grid().is_none() {
            return Some(true);
        }
        // Without a hash, the original can tell if it is still there.
        let input = entry.get_hash_input();
        let hash_original = || input.compute_hash(&self.finder.at(&entry.path).ok()?).ok();
        let expected = FileId { hash: entry.file_id.hash.or_else(hash_original), ..entry.file_id };
        Some(expected.matches_content(&found, input).unwrap_or(true))
    }
}
