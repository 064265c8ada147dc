//! The paths of indexed photos, which must mean the same from any directory.

use std::fs;
use std::path::{Component, Path, PathBuf};

use crate::Result;
use crate::error::At;

/// The absolute form of a path that may not exist. Links to directories are resolved; a link to a file
/// keeps its own name, which is the one that its user knows.
pub(crate) fn absolute(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path).at(path)?;
    let directory = path.ancestors().find(|ancestor| ancestor.is_dir()).unwrap_or(&path);
    let rest = path.strip_prefix(directory).unwrap_or(&path);
    Ok(extend(fs::canonicalize(directory).at(directory)?, rest))
}

/// The forms that `path` may have in a catalogue: a build does not resolve the links that it comes
/// upon inside a directory.
pub(crate) fn list_forms(path: &Path) -> Result<[PathBuf; 2]> {
    Ok([absolute(path)?, extend(fs::canonicalize(".").at(path)?, path)])
}

/// Appends `rest`, taking its `..` literally.
pub(crate) fn extend(mut path: PathBuf, rest: &Path) -> PathBuf {
    for component in rest.components() {
        match component {
            Component::ParentDir => drop(path.pop()),
            Component::CurDir => {}
            other => path.push(other),
        }
    }
    path
}

/// The number of leading components that two paths share.
pub(crate) fn count_common_components(a: &Path, b: &Path) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}
