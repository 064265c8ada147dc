//! Everything that can go wrong.

mod dataset;
mod fault;
mod file;
mod request;

use std::io;
use std::path::{Path, PathBuf};

use patchdex_index::MAX_GRAPH_CODES;

pub use self::dataset::{DatasetError, LargeGroup};
pub(crate) use self::fault::format_counts;
pub use self::fault::{Counts, Fault};
pub use self::file::{FileError, Setting};
pub use self::request::RequestError;

/// A result with patchdex's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error of another crate.
type Source = Box<dyn std::error::Error + Send + Sync>;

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
    /// A photo cannot be used.
    #[error("{path}: {fault}")]
    Photo {
        /// The photo.
        path: PathBuf,
        /// What is wrong with it.
        fault: Fault,
    },
    /// A file other than a photo is damaged, or is not what the call needs.
    #[error("{path}: {problem}")]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it, and what to do.
        problem: FileError,
    },
    /// The arguments of the call are invalid.
    #[error(transparent)]
    Invalid(#[from] RequestError),
    /// A dataset cannot be split as it is.
    #[error(transparent)]
    Dataset(#[from] DatasetError),
    /// A query's filters leave no photo to search.
    #[error("the filters leave no photo of the index")]
    NothingSelected,
    /// The collection has no photo at this path.
    #[error("{0}: is not in the index")]
    NotIndexed(PathBuf),
    /// The call needs a collection that keeps pixels.
    #[error("this index keeps no pixels")]
    NoPixels,
    /// A merge lacks one of the shards of a build.
    #[error("shard {number}/{count} is missing")]
    MissingShard {
        /// The first that it lacks, from 0.
        number: u64,
        /// The shards that the build had.
        count: u64,
    },
    /// A file of codes was made by a model that is not at hand.
    #[error("{path}: needs the model whose name ends in {fingerprint:08x}")]
    OtherModel {
        /// The file.
        path: PathBuf,
        /// The end of the model's name.
        fingerprint: u32,
    },
    /// The collection at this path is whole, but has too many codes for its HNSW graph.
    #[error("{0}: its codes are committed, but an HNSW graph holds at most {most} distinct ones", most = indicatif::HumanCount(MAX_GRAPH_CODES))]
    TooManyForGraph(PathBuf),
    /// A GPU was asked for in a build without the `cuda` feature.
    #[error("this patchdex was built without CUDA")]
    BuiltWithoutCuda,
    /// A GPU was asked for, and the driver gave this reason for having none.
    #[error("found no usable NVIDIA GPU ({0})")]
    NoGpu(String),
    /// Training ran, but gave no usable model.
    #[error(transparent)]
    Training(#[from] TrainingError),
    /// The Hamming index failed.
    #[error(transparent)]
    Index(patchdex_index::Error),
    /// candle or the GPU failed, as when the card is out of memory.
    #[cfg(feature = "train")]
    #[error("{0}{advice}", advice = gpu_advice(.0))]
    Tensor(#[from] candle_core::Error),
    /// A dependency failed, or a closure of the caller's did.
    #[error(transparent)]
    Other(Source),
    /// The [`Progress`](crate::Progress) sink asked to stop.
    #[error("interrupted")]
    Cancelled,
}

/// Why training gave no usable model.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message documents its variant and fields")]
#[non_exhaustive]
pub enum TrainingError {
    #[error("training diverged by step {step}: the loss is not finite; lower the learning rate")]
    LossDiverged { step: u64 },
    #[error("training diverged: the weights are not finite; lower the learning rate")]
    WeightsDiverged,
    #[error(
        "training collapsed: {patch_count} patches have {code_count} distinct code(s); \
        lower α or the learning rate, or train for longer on more varied photos"
    )]
    Collapsed { patch_count: usize, code_count: usize },
}

impl From<patchdex_index::Error> for Error {
    fn from(error: patchdex_index::Error) -> Self {
        match error {
            patchdex_index::Error::Cancelled => Self::Cancelled,
            other => Self::Index(other),
        }
    }
}

/// candle passes CUDA's errors on as text alone.
#[cfg(feature = "train")]
fn gpu_advice(error: &candle_core::Error) -> &'static str {
    let text = error.to_string();
    if text.contains("OUT_OF_MEMORY") || text.contains("ALLOC_FAILED") {
        "; free the GPU's memory, or use the CPU"
    } else if text.contains("UNSUPPORTED_PTX_VERSION") {
        "; candle's kernels were built by a CUDA toolkit that is newer than the driver: update the driver, or build with an older toolkit"
    } else {
        ""
    }
}

impl Fault {
    /// The fault as an error that names the photo.
    pub fn of(self, path: impl Into<PathBuf>) -> Error {
        Error::Photo { path: path.into(), fault: self }
    }
}

impl Error {
    pub(crate) fn file(path: &Path, problem: impl Into<FileError>) -> Self {
        Self::File { path: path.into(), problem: problem.into() }
    }

    /// Wraps `error` as [`Error::Other`].
    pub fn other(error: impl Into<Source>) -> Self {
        Self::Other(error.into())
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

/// Returns `$error` unless `$condition` holds.
macro_rules! ensure {
    ($condition:expr, $error:expr) => {
        let holds: bool = $condition;
        if !holds {
            return Err($error.into());
        }
    };
}

/// Returns [`RequestError::OutOfRange`] unless the argument `$name` is from `$min` to `$max`.
macro_rules! ensure_range {
    ($name:literal, $actual:expr, $min:expr, $max:expr) => {
        let (min, max, actual) = ($min as f64, $max as f64, $actual as f64);
        let error = || $crate::RequestError::OutOfRange { name: $name, min, max, actual };
        $crate::error::ensure!((min..=max).contains(&actual), error());
    };
}
pub(crate) use {ensure, ensure_range};
