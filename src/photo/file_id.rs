//! Whether a file is the one that was indexed. An equal fingerprint shows that without reading the
//! file; otherwise the hash of its content decides.

use std::fs::{self, Metadata};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use rkyv::{Archive, Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::Source;
use crate::Result;
use crate::support::files;

/// The identity of an indexed file.
#[derive(Clone, Copy, Debug, PartialEq, Archive, Serialize, Deserialize)]
pub(crate) struct FileId {
    /// `None` for an image that had no file.
    pub fingerprint: Option<FileFingerprint>,
    /// The hash of its content, which format version 1 did not store.
    pub hash: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Archive, Serialize, Deserialize)]
pub(crate) struct FileFingerprint {
    /// The size in bytes; 0 for a page or a row.
    pub size: u64,
    /// A hash of the size, times and inode of the containing file. In format version 1, its
    /// modification time or a zip member's checksum.
    pub version: u64,
}

/// Which content of a source is hashed.
#[derive(Clone, Copy)]
pub(crate) enum HashInput {
    /// The whole `.npy` file.
    Array,
    /// The encoded image.
    Image { max_pixels: u64 },
}

impl HashInput {
    pub fn compute_hash(self, source: &Source) -> Result<u64> {
        Ok(match self {
            Self::Array => XxHash3_64::oneshot(&files::map(&source.path)?),
            Self::Image { max_pixels } => {
                source.read(max_pixels).map_err(|fault| fault.of(&source.path))?.hash()
            }
        })
    }
}

impl FileId {
    pub fn new(source: &Source, hash: u64) -> Self {
        Self { fingerprint: source.has_file().then_some(source.fingerprint), hash: Some(hash) }
    }

    /// An id of the same size that matches no file, so that the next build reads the file again.
    pub fn invalidate(self) -> Self {
        Self {
            fingerprint: Some(FileFingerprint { size: self.get_size(), version: 0 }),
            hash: None,
        }
    }

    pub fn has_file(&self) -> bool {
        self.fingerprint.is_some()
    }

    pub fn get_size(&self) -> u64 {
        self.fingerprint.map_or(0, |fingerprint| fingerprint.size)
    }

    /// Whether a build can skip `source` without reading it.
    pub fn is_current(&self, source: &Source) -> bool {
        self.fingerprint == Some(source.fingerprint) && self.hash.is_some()
    }

    /// Whether the file that contains `path` is unchanged, if it has this `metadata`.
    pub fn matches_metadata(&self, path: &Path, metadata: &Metadata) -> bool {
        self.fingerprint.is_some_and(|FileFingerprint { size, version }| {
            let matches_version_1 = || {
                version == nanoseconds(metadata.modified().ok())
                    && (metadata.len() == size || !path.is_file())
            };
            version == FileFingerprint::from_metadata(metadata).version
                || (self.hash.is_none() && matches_version_1())
        })
    }

    /// Whether `source` has the hash of this id, which is `None` if that has no hash.
    pub fn matches_content(&self, source: &Source, input: HashInput) -> Option<bool> {
        self.hash.map(|hash| input.compute_hash(source).is_ok_and(|actual| actual == hash))
    }
}

impl FileFingerprint {
    pub fn from_metadata(metadata: &Metadata) -> Self {
        let modified = nanoseconds(metadata.modified().ok());
        let facts = [[metadata.len(), modified], get_inode_and_time(metadata)];
        Self { size: metadata.len(), version: XxHash3_64::oneshot(bytemuck::bytes_of(&facts)) }
    }
}

pub(crate) fn nanoseconds(time: Option<SystemTime>) -> u64 {
    let since_1970 = time.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    since_1970.map_or(0, |time| time.as_nanos() as u64)
}

/// What differs when another file takes this one's name, or when its time is set back.
#[cfg(unix)]
fn get_inode_and_time(metadata: &Metadata) -> [u64; 2] {
    use std::os::unix::fs::MetadataExt;
    let changed = metadata.ctime().wrapping_mul(1_000_000_000).wrapping_add(metadata.ctime_nsec());
    [metadata.ino(), changed as u64]
}

/// When the file last changed or was moved, in nanoseconds since 1970.
pub(crate) fn get_change_time(metadata: &Metadata) -> u64 {
    let [_, time] = get_inode_and_time(metadata);
    time
}

#[cfg(not(unix))]
fn get_inode_and_time(metadata: &Metadata) -> [u64; 2] {
    [0, nanoseconds(metadata.created().ok())]
}

/// The file at `path`, or the archive, stack or table that `path` leads into.
pub(crate) fn find_containing_file(path: &Path) -> Option<(&Path, Metadata)> {
    let nearest = path.ancestors().find_map(|path| Some((path, fs::metadata(path).ok()?)));
    nearest.filter(|(_, metadata)| !metadata.is_dir())
}
