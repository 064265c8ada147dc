//! The names by which users know photos: showing an entry's path, and finding the entry of a path.

use std::path::{MAIN_SEPARATOR_STR, Path};

use bstr::ByteSlice;

use super::{Entry, Snapshot};
use crate::error::FileError;
use crate::support::paths;
use crate::{Error, Result};

impl Snapshot {
    /// An entry's path as it is shown: from the working directory, if it lies below that.
    pub fn name<'a>(&self, entry: &'a Entry) -> &'a Path {
        self.get_display_path(&entry.path)
    }

    pub(crate) fn get_display_path<'a>(&self, path: &'a Path) -> &'a Path {
        strip_directory(path, &self.working_directory).unwrap_or(path)
    }

    /// The photo at `path`, or else the only one whose path ends in it. Its file may be gone.
    pub fn find(&self, path: &Path) -> Result<&Entry> {
        let forms = paths::list_forms(path)?;
        let photos = self.entries()?.iter().filter(|entry| entry.grid().is_some());
        let is_at_path = |entry: &&Entry| forms.contains(&entry.path) || entry.path == path;
        if let Some(entry) = photos.clone().find(is_at_path) {
            return Ok(entry);
        }
        let matches: Vec<&Entry> = photos.filter(|entry| entry.path.ends_with(path)).collect();
        match matches[..] {
            [entry] => Ok(entry),
            [] => Err(Error::NotIndexed(path.into())),
            _ => Err(Error::file(path, FileError::AmbiguousName { count: matches.len() })),
        }
    }
}

/// The rest of `path`, if it lies below `directory`.
fn strip_directory<'a>(path: &'a Path, directory: &Path) -> Option<&'a Path> {
    // Both are normalised, so comparing bytes will do, and is much faster than by components.
    let directory = directory.as_os_str().as_encoded_bytes();
    if directory.is_empty() {
        return None;
    }
    let rest = path.as_os_str().as_encoded_bytes().strip_prefix(directory)?;
    rest.strip_prefix(MAIN_SEPARATOR_STR.as_bytes())?.to_path().ok()
}
