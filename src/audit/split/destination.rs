//! The directory of a new dataset, which appears whole or not at all.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{At, FileError, ensure};
use crate::support::temporary::TemporaryDirectory;
use crate::support::{files, paths};
use crate::{Error, Result};

/// Fails unless `output` is outside the `roots`, and is absent or an empty directory.
pub(super) fn check_output(output: &Path, roots: &[PathBuf]) -> Result<()> {
    let absolute_output = paths::absolute(output)?;
    let is_inside = roots.iter().any(|root| absolute_output.starts_with(root));
    ensure!(!is_inside, Error::file(output, FileError::OutputInDataset));
    let exists = output.symlink_metadata().is_ok();
    let is_empty_directory = fs::read_dir(output).is_ok_and(|mut files| files.next().is_none());
    ensure!(!exists || is_empty_directory, Error::file(output, FileError::OutputExists));
    Ok(())
}

/// Lets `write` fill a temporary directory, and renames that to `output`.
pub(super) fn write_atomically(
    output: &Path,
    write: impl FnOnce(&Path) -> Result<()>,
) -> Result<()> {
    let target = paths::absolute(output)?;
    let parent = target.ancestors().skip(1).find(|path| path.is_dir()).unwrap_or(Path::new("."));
    let staging = TemporaryDirectory::create_in(parent)?;
    let root = staging.path();
    write(root).map_err(|error| match error {
        // The temporary directory is gone by the time that the message is read.
        Error::Io { path, source } if path.starts_with(root) => {
            Error::Io { path: output.join(path.strip_prefix(root).unwrap_or(&path)), source }
        }
        other => other,
    })?;
    fs::create_dir_all(files::parent(&target)).at(output)?;
    // An empty directory of that name is replaced.
    let _ = fs::remove_dir(&target);
    fs::rename(root, &target).at(output)
}
