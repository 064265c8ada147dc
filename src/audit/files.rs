//! What deleting a path would do on disk.

use std::fs;
use std::path::{Path, PathBuf};

use crate::photo::find_containing_file;
use crate::snapshot::{Entry, FileState, Snapshot};
use crate::support::paths::absolute;

/// The most symbolic links that are followed, as on Linux.
const MAX_LINK_COUNT: usize = 40;

/// The directory entries that reading an image goes through: its own, and then the target of each symbolic
/// link. Deleting its path removes the first, and the image survives only if none of them is removed.
/// It is empty if the image has no file now that holds what was indexed.
pub(super) type LinkChain = Vec<PathBuf>;

pub(super) fn resolve_links(snapshot: &Snapshot, entry: &Entry) -> LinkChain {
    if !entry.file_id.has_file() {
        // An image in memory has a name, which no other entry depends on.
        return vec![snapshot.index().path().join(entry.path())];
    }
    if snapshot.file_state(entry) != FileState::Current {
        return Vec::new();
    }
    follow_links(entry.path())
}

pub(super) fn follow_links(path: &Path) -> LinkChain {
    let follow_link = |path: &PathBuf| {
        // The file that holds a member or a page comes after it.
        if let Some((file, _)) = find_containing_file(path).filter(|(file, _)| file != path) {
            return Some(file.into());
        }
        let target = fs::read_link(path).ok()?;
        absolute(&path.parent().unwrap_or(Path::new("")).join(target)).ok()
    };
    std::iter::successors(absolute(path).ok(), follow_link).take(MAX_LINK_COUNT).collect()
}
