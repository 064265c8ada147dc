//! The directory of an index: immutable files, and the manifest that names those of the last commit.

mod durable;
mod faults;
mod file;
mod manifest;
mod mapped;
mod version_1;

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

pub use self::durable::make_durable;
pub(crate) use self::faults::step;
pub use self::file::NewFile;
pub(crate) use self::file::{Kind, Stored};
pub(crate) use self::manifest::{Manifest, SegmentEntry, TableEntry};
pub use self::mapped::Attachment;
pub(crate) use self::mapped::Mapped;
use crate::error::At;
use crate::{Error, Result};

const MANIFEST: &str = "patchdex.manifest";
const NEXT_MANIFEST: &str = "patchdex.manifest.new";
const LOCK: &str = "patchdex.lock";

/// A directory that this process alone may write to, until it is dropped.
pub(crate) struct Folder {
    pub path: PathBuf,
    /// Whether the directory itself was made for this index.
    created: bool,
    lock: File,
    /// The files that it does not delete, though no commit needs them.
    spared: HashSet<String>,
}

impl Folder {
    /// Locks the index at `path`, making an empty one if the directory is missing or empty.
    pub fn lock(path: &Path) -> Result<(Self, Manifest)> {
        let created = !path.exists();
        let is_new = || !path.join(MANIFEST).exists();
        if !created && is_new() {
            let ours = |name: &String| name == LOCK || name == NEXT_MANIFEST || name == ".DS_Store";
            if !path.is_dir() || !names(path)?.iter().all(ours) {
                return Err(Error::Occupied(path.into()));
            }
        }
        fs::create_dir_all(path).at(path)?;
        // Windows does not lock a file that is open only to append.
        let lock = File::options()
            .create(true)
            .write(true)
            .truncate(false)
            .open(path.join(LOCK))
            .at(path)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::Locked(path.into()),
            TryLockError::Error(source) => Error::Io { path: path.join(LOCK), source },
        })?;
        let directory = Self { path: path.into(), created, lock, spared: HashSet::new() };
        // The manifest comes first, so segments without one are never mistaken for leftovers.
        if is_new() {
            directory.publish(&Manifest::default())?;
        }
        let mut manifest = Manifest::read(path)?;
        if !directory.sweep(&manifest) {
            // Windows keeps a file that some process has mapped, so its name is not free.
            let last = names(path)?.iter().filter_map(|name| Kind::number_in(name)).max();
            manifest.next_file =
                manifest.next_file.max(last.map_or(0, |last| last.saturating_add(1)));
        }
        Ok((directory, manifest))
    }

    pub fn keep_current_files(&mut self) -> Result<()> {
        self.spared = Manifest::read(&self.path)?.files().map(Stored::name).collect();
        Ok(())
    }

    /// The commit itself: everything that `manifest` names is already on disk.
    pub fn publish(&self, manifest: &Manifest) -> Result<()> {
        let next = self.path.join(NEXT_MANIFEST);
        let current = self.path.join(MANIFEST);
        manifest.write(&next)?;
        self.sync()?;
        faults::step().and_then(|()| fs::rename(&next, &current)).at(&current)?;
        self.sync()
    }

    /// Deletes the files of this index that `manifest` does not name, and tells whether all are gone.
    /// Readers keep their maps; Windows refuses while one has the file, and a later sweep takes it.
    pub fn sweep(&self, manifest: &Manifest) -> bool {
        let kept: HashSet<String> =
            manifest.files().map(Stored::name).chain(self.spared.clone()).collect();
        let stale = |name: &&String| {
            *name == NEXT_MANIFEST || (Kind::number_in(name).is_some() && !kept.contains(*name))
        };
        let stays = |name: &&String| {
            faults::step().and_then(|()| fs::remove_file(self.path.join(name))).is_err()
        };
        names(&self.path).is_ok_and(|names| names.iter().filter(stale).filter(stays).count() == 0)
    }

    fn sync(&self) -> Result<()> {
        faults::step().and_then(|()| durable::make_names_durable(&self.path)).at(&self.path)
    }
}

/// Takes away what was not committed, and the whole index if nothing ever was.
impl Drop for Folder {
    fn drop(&mut self) {
        if Manifest::read(&self.path)
            .is_ok_and(|manifest| self.sweep(&manifest) && manifest.commits == 0)
        {
            let _ = [MANIFEST, LOCK].map(|name| fs::remove_file(self.path.join(name)));
            if self.created {
                let _ = fs::remove_dir(&self.path);
            }
        }
        // Closing the file would not do: a child that was forked meanwhile shares the lock.
        let _ = self.lock.unlock();
    }
}

/// Whether `path` is the directory of an index.
pub(crate) fn exists(path: &Path) -> bool {
    path.join(MANIFEST).is_file()
}

fn names(directory: &Path) -> Result<Vec<String>> {
    let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
    fs::read_dir(directory)
        .and_then(|list| list.map(|entry| entry.map(name)).collect())
        .at(directory)
}
