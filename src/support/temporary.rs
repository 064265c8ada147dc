//! Temporary directories that a killed process does not leave behind for long.
//!
//! The owner holds a lock on a file in its directory, which the system releases however the owner ends.
//! Each new temporary directory first deletes its siblings whose lock is free.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::error::At;

const PREFIX: &str = ".patchdex-";
const LOCK_FILE: &str = "owner.lock";

/// An empty directory that is deleted when this is dropped.
pub(crate) struct TemporaryDirectory {
    /// It holds the lock file, and `path`.
    root: PathBuf,
    path: PathBuf,
    lock: Option<File>,
    /// A forked child must not delete its parent's directory.
    process_id: u32,
}

impl TemporaryDirectory {
    pub fn create_in(parent: &Path) -> Result<Self> {
        remove_abandoned(parent);
        let root = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent).at(parent)?.keep();
        let path = root.join("content");
        let mut directory = Self { root, path, lock: None, process_id: std::process::id() };
        // Without a lock, as on some network drives, no other process deletes the directory.
        directory.lock = create_lock(&directory.root).ok();
        fs::create_dir(&directory.path).at(parent)?;
        Ok(directory)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl AsRef<Path> for TemporaryDirectory {
    fn as_ref(&self) -> &Path {
        &self.path
    }
}

impl Drop for TemporaryDirectory {
    fn drop(&mut self) {
        if self.process_id == std::process::id() {
            self.lock = None;
            let _ = fs::remove_dir_all(&self.root);
        }
    }
}

/// The file gets its name only once it is locked, so that no other process finds it free.
fn create_lock(root: &Path) -> io::Result<File> {
    let file = tempfile::NamedTempFile::new_in(root)?;
    file.as_file().try_lock()?;
    Ok(file.persist(root.join(LOCK_FILE))?)
}

fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let lock_path = entry.path().join(LOCK_FILE);
        let is_abandoned = entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && lock_path.is_file()
            && File::options()
                .write(true)
                .open(lock_path)
                .is_ok_and(|file| file.try_lock().is_ok());
        if is_abandoned {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
