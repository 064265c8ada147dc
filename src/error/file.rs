//! Why a file or directory other than an image cannot be used.

use std::fmt;
use std::path::PathBuf;

use super::{RequestError, Source};

/// Why a file or directory other than an image cannot be used. The message follows its path.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message documents its variant and fields")]
#[non_exhaustive]
pub enum FileError {
    #[error("is not a {format}, or is damaged{}", .cause.as_ref().map(|cause| format!(" ({cause})")).unwrap_or_default())]
    WrongFormat { format: &'static str, cause: Option<Source> },
    #[error("has format version {actual}, not {expected}; upgrade patchdex")]
    Version { expected: u64, actual: u64 },
    #[error("is damaged or cut short; restore it from a copy, or make it again")]
    Damaged,
    #[error("is cut short: {actual} of {expected} bytes")]
    Truncated { expected: usize, actual: usize },
    #[error("expected uint8 patches (N, {side}, {side}, {channels}), codes (N, 12 or fewer) or images (N, H, W, 3), \
        found dtype {dtype} and shape ({})", format!("{:?}", .shape).trim_matches(['[', ']']))]
    ArrayShape { side: usize, channels: usize, dtype: String, shape: Vec<usize> },
    #[error("expected a NumPy array of uint8, found one of records")]
    RecordArray,
    #[error(
        "holds codes of the model {actual}, as {table} says, and not of {expected}; encode with the same model"
    )]
    WrongModel { expected: String, actual: String, table: PathBuf },
    #[error("no such model; name `search`, `paper` or a model file")]
    UnknownModel,
    #[error("lacks a tensor {name} of shape {shape:?}")]
    MissingTensor { name: String, shape: Vec<usize> },
    #[error("has weights that could overflow a sum")]
    WeightOverflow,
    #[error("is from a run with other {differing}; repeat that run's command")]
    OtherRun { differing: &'static str },
    #[error("is not a model of the `keypoints` recipe")]
    NotKeypointModel,
    #[error("holds codes, but this index keeps pixels; give patches")]
    CodesWithoutPixels,
    #[error("is not a photo")]
    NotAPhoto,
    #[error("names {count} photos; give more of its path")]
    AmbiguousName { count: usize },
    #[error("has a line break in its name, so a list cannot hold it; rename it")]
    LineBreakInName,

    #[error("its directory does not exist")]
    MissingDirectory,
    #[error("is not a regular file; choose another output name")]
    NotRegularFile,
    #[error("is also an input; choose another output name")]
    OutputIsInput,
    #[error(
        "exists inside a set, and may be one of its labels; delete it, or choose another output name"
    )]
    OutputInSet,
    #[error("lies in the dataset; choose a directory outside it")]
    OutputInDataset,
    #[error("is there already; choose a new directory")]
    OutputExists,
    #[error("is an index already; merge into a new directory")]
    IndexExists,
    #[error("would be replaced by the list of photos; choose another output name")]
    ForeignTable,
    #[error("name this output .{expected}")]
    WrongExtension { expected: &'static str },

    #[error("holds bare codes and no model; open it with the patchdex-index crate")]
    IndexWithoutModel,
    #[error("is damaged: its {part} cannot be read")]
    InconsistentIndex { part: &'static str },
    #[error("its last build stopped before the end; run that command again to finish it")]
    UnfinishedBuild,
    #[error("was built {actual}, not {requested}; to change that, build a new index")]
    FixedSetting { actual: Box<Setting>, requested: Box<Setting> },
    #[error("has another {} than {other}: it was built {actual}, not {expected}", .actual.name)]
    DifferentSetting { actual: Box<Setting>, expected: Box<Setting>, other: PathBuf },
    #[error(
        "is in several inputs, in other versions or overlapping parts; merge shards of one split"
    )]
    ConflictingArray,
    #[error("has neither patches nor refinement codes, which are rows of 24 bytes")]
    CodesWithoutRefinements,
    #[error(
        "is gone or has changed, so its refinement codes cannot be computed; \
        restore it, index it again, or remove it from the index"
    )]
    UnrefinableEntry,
    #[error(
        "has no photos, as if its drive were not mounted, so it is not pruned; \
        remove it from the index if they are gone for good"
    )]
    EmptyRoot,

    #[error(transparent)]
    Request(#[from] RequestError),
    #[error(transparent)]
    Other(Source),
}

/// A setting that is fixed when an index is created.
#[derive(Debug, PartialEq)]
pub struct Setting {
    /// Its name, such as `stride`.
    pub name: &'static str,
    /// Its value, or `None` if it is off.
    pub value: Option<String>,
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            Some(value) => write!(f, "with {} {value}", self.name),
            None => write!(f, "without {}", self.name),
        }
    }
}
