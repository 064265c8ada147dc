//! Everything that can go wrong with an index.

use std::io;
use std::path::{Path, PathBuf};

/// A result with the index's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A long call polls this, from any thread, to learn whether to stop. A closure that returns
/// `bool` implements it.
pub trait Cancellation: Sync {
    /// Whether to stop.
    fn is_cancelled(&self) -> bool;

    /// Fails with [`Error::Cancelled`] if the call should stop.
    fn check_cancelled(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }
}

impl<F: Fn() -> bool + Sync> Cancellation for F {
    fn is_cancelled(&self) -> bool {
        self()
    }
}

/// How a long call takes its [`Cancellation`].
pub type Cancelled<'a> = &'a dyn Cancellation;

/// For work that nothing cancels.
pub(crate) const NEVER: Cancelled = &|| false;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The operating system refused to read or write a file.
    #[error("{path}: {source}")]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// There is no index at the path.
    #[error("{0}: no index here; build one first")]
    Missing(PathBuf),
    /// A new index would have to share its directory.
    #[error(
        "{0}: is a file, or a directory that holds other files, and not an index; name a new or empty directory"
    )]
    Occupied(PathBuf),
    /// Another writer has the index.
    #[error("{0}: another process is writing to this index; wait for it to finish")]
    Locked(PathBuf),
    /// A file is not as it was written.
    #[error("{path}: is damaged ({problem}); restore it from a copy, or build the index again")]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What is wrong.
        problem: String,
    },
    /// A file is from another release.
    #[error("{path}: has format version {found}, not {expected}; upgrade patchdex")]
    Version {
        /// The file.
        path: PathBuf,
        /// The version in the file.
        found: u32,
        /// The version that this release reads.
        expected: u32,
    },
    /// The HNSW engine was asked for, and some segment has no graph.
    #[error("this index has {} HNSW graph", if *has_part { "only a part of its" } else { "no" })]
    NoGraph {
        /// Whether the index is meant to have graphs.
        has_part: bool,
    },
    /// The request cannot be met as it stands.
    #[error(transparent)]
    Invalid(#[from] RequestError),
    /// The caller asked to stop.
    #[error("interrupted")]
    Cancelled,
}

/// Why the arguments of a call are invalid.
#[derive(Debug, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "each message documents its variant and fields")]
#[non_exhaustive]
pub enum RequestError {
    #[error("effort is 1 to 9, not {0}")]
    Effort(u8),
    #[error("the HNSW engine serves no radius, filter or limit per image; use the default engine")]
    UnsupportedByGraph,
    #[error("{count} of the ids are not in the index")]
    UnknownIds { count: u64 },
    #[error("an index holds at most {} codes, not {first} and {count} more", crate::MAX_IDS)]
    TooManyCodes { first: u64, count: u64 },
    #[error("expected {expected} bytes of tags, not {actual}")]
    TagLength { expected: usize, actual: usize },
    #[error("the manifest is too large")]
    ManifestTooLarge,
    #[error("an earlier write failed; open the index again")]
    FailedWriter,
}

impl Error {
    pub(crate) fn damaged(path: &Path, problem: impl ToString) -> Self {
        Self::Damaged { path: path.into(), problem: problem.to_string() }
    }
}

/// Names the file in an I/O error.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> At<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io { path: path.into(), source: source.into() })
    }
}
