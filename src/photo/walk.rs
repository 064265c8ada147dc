//! Searching one path for photos, through directories and links.
//!
//! A link is a name of its own: a test photo that is a link to a training photo is a leak.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use super::container::{Listing, Origin};
use super::{Fault, FileFingerprint, Finder, Source, kinds, may_hold_images};
use crate::error::At;
use crate::{Progress, Result};

/// Links may lead to one directory this many times. Directories that all link to each other have more paths
/// than could ever be walked.
const MAX_VISITS: usize = 16;
/// The files that one thread looks at together.
const FILES_PER_TASK: usize = 256;

/// The photos at `root`. Those of `all_roots` that lie below it are left to their own search.
pub(super) fn search(
    root: &Path,
    all_roots: &HashSet<&Path>,
    finder: &Finder,
    progress: &dyn Progress,
) -> Result<Listing> {
    let mut listing = Listing::default();
    match fs::metadata(root) {
        Ok(metadata) if metadata.is_dir() => {
            let files = walk(root, all_roots, &mut listing, progress)?;
            let list = |files: &[PathBuf]| {
                progress.tick(0)?;
                Ok(list_files(root, files))
            };
            let found: Vec<Listing> = if files.len() <= FILES_PER_TASK {
                vec![list(&files)?]
            } else {
                files.par_chunks(FILES_PER_TASK).map(list).collect::<Result<_>>()?
            };
            listing = found.into_iter().fold(listing, Listing::join);
        }
        Ok(metadata) => {
            listing.add_file(root.into(), FileFingerprint::from_metadata(&metadata), Origin::Named)
        }
        Err(error) => {
            listing.sources = finder.below(root);
            if listing.sources.is_empty() {
                return Err(error).at(root);
            }
        }
    }
    Ok(listing)
}

/// The files below the directory `root`. What is passed over or cannot be entered goes to `listing`.
fn walk(
    root: &Path,
    all_roots: &HashSet<&Path>,
    listing: &mut Listing,
    progress: &dyn Progress,
) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    // The real path of the directory at each depth of the walk.
    let mut directories: Vec<PathBuf> = Vec::new();
    let mut visits: HashMap<PathBuf, usize> = HashMap::new();
    let mut walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    while let Some(entry) = walk.next() {
        progress.tick(0)?;
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                add_unreachable(&error, listing);
                continue;
            }
        };
        let is_tool_data = entry.depth() > 0 && kinds::is_tool_data(entry.file_name());
        if entry.depth() > 0 && all_roots.len() > 1 && all_roots.contains(entry.path()) {
            if entry.file_type().is_dir() {
                walk.skip_current_dir();
            }
        } else if entry.file_type().is_dir() {
            directories.truncate(entry.depth());
            let real = resolve_path(&entry, directories.last())?;
            let count = visits.entry(real.clone()).or_default();
            *count += 1;
            let is_loop = directories.contains(&real);
            if is_tool_data || is_loop || *count > MAX_VISITS {
                listing.pass_over(if is_tool_data { "hidden-folder" } else { "link" });
                walk.skip_current_dir();
            }
            directories.push(real);
        } else if entry.file_type().is_file() && !is_tool_data {
            files.push(entry.into_path());
        } else {
            listing.pass_over("other");
        }
    }
    Ok(files)
}

fn resolve_path(directory: &DirEntry, real_parent: Option<&PathBuf>) -> Result<PathBuf> {
    match real_parent {
        Some(parent) if !directory.path_is_symlink() => Ok(parent.join(directory.file_name())),
        _ => fs::canonicalize(directory.path()).at(directory.path()),
    }
}

fn list_files(root: &Path, files: &[PathBuf]) -> Listing {
    let mut listing = Listing::default();
    for path in files {
        let start = listing.sources.len();
        match fs::metadata(path) {
            Ok(metadata) => listing.add_file(
                path.clone(),
                FileFingerprint::from_metadata(&metadata),
                Origin::Found,
            ),
            Err(error) => listing.sources.push(Source::faulty(path.clone(), error.into())),
        }
        listing.exclude_if_hidden(start, path.strip_prefix(root).unwrap_or(path));
    }
    listing
}

/// A directory or photo that the walk could not enter is a faulty source. Loops of links and other dead
/// ones are passed over.
fn add_unreachable(error: &walkdir::Error, listing: &mut Listing) {
    if let Some(path) = error.path()
        && let Some(cause) = error.io_error()
        && !path.file_name().is_some_and(kinds::is_tool_data)
        && (path.is_dir() || may_hold_images(path))
    {
        listing.sources.push(Source::faulty(path.into(), Fault::unreadable(cause)));
    } else {
        listing.pass_over("link");
    }
}
