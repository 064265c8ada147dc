//! Why the arguments of a call are invalid.

use std::path::PathBuf;

use super::fault::{Counts, Fault, format_counts};

/// Why the arguments of a call are invalid. A `size` is a width and a height in pixels.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message documents its variant and fields")]
#[non_exhaustive]
pub enum RequestError {
    #[error("{name} must be from {min} to {max}, not {actual}")]
    OutOfRange { name: &'static str, min: f64, max: f64, actual: f64 },
    #[error("expected {expected} {name}, not {actual}")]
    WrongCount { name: &'static str, expected: usize, actual: usize },
    #[error("expected a size of {}×{}, not {}×{}", .expected.0, .expected.1, .actual.0, .actual.1)]
    WrongSize { expected: (u32, u32), actual: (u32, u32) },
    #[error("{byte_count} bytes are not whole patches of {patch_bytes} bytes")]
    PartialPatch { byte_count: usize, patch_bytes: usize },
    #[error("{}×{} pixels at {x},{y} do not fit in a photo of {}×{}", .size.0, .size.1, .bounds.0, .bounds.1)]
    OutOfBounds { x: u32, y: u32, size: (u32, u32), bounds: (u32, u32) },
    #[error("the image {0}")]
    Image(Fault),
    #[error("the region is all transparent")]
    TransparentRegion,
    #[error("found no photos in {}", format_search(.paths, .passed_over))]
    NoImages { paths: Vec<PathBuf>, passed_over: Counts },
    #[error("none of the {count} photos could be read")]
    NoReadableImages { count: usize },
    #[error("{operation} needs at least one input")]
    NoInputs { operation: &'static str },
    #[error("{0}: is given as two sets; name it once to compare it with itself")]
    RepeatedSet(PathBuf),
    #[error("two pictures are named {0}")]
    DuplicateName(PathBuf),
    #[error("pictures in memory cannot be divided into shards")]
    ShardedPictures,
    #[error(
        "the shards were built from {count} different lists of photos, so some may be in none; build each shard again"
    )]
    DifferentListings { count: usize },
    #[error("the catalogue is too large")]
    CatalogTooLarge,
    #[error("{first} {} changed since the index was built; `patchdex index DIRECTORY -o {}` brings it up to date",
        if *.count == 1 { "has".into() } else { format!("and {} more have", .count - 1) },
        shlex::try_quote(&.index.to_string_lossy()).unwrap_or_default())]
    FilesChanged { index: PathBuf, first: PathBuf, count: usize },
    #[error("the index is stale: {first} {} added since it was built; `patchdex index DIRECTORY -o {}` brings it up to date",
        if *.count == 1 { "was".into() } else { format!("and {} more were", .count - 1) },
        shlex::try_quote(&.index.to_string_lossy()).unwrap_or_default())]
    FilesAdded { index: PathBuf, first: PathBuf, count: usize },
    #[error("the index has no patch {0}")]
    UnknownId(u64),
    #[error(transparent)]
    Glob(#[from] globset::Error),
    #[error("ranking by pixels needs patches as queries, not codes")]
    QueriesWithoutPixels,
    #[error("only a ranking by pixels has a shortlist")]
    UnusedShortlist,
    #[error("{operation} takes k hits, and no radius")]
    UnsupportedRadius { operation: &'static str },
    #[error("the patches have unequal numbers of hits; lower k")]
    UnequalHitCounts,
    #[error("the index has no patches to paint with")]
    EmptyField,
    #[error("a stride over {side} leaves gaps in the picture")]
    StrideLeavesGaps { side: usize },
    #[error(
        "the model {model} has no refinement encoder; train it again, with at least one decoder step"
    )]
    NoRefinementEncoder { model: String },
    #[error("the grid is not one of patches of {side}×{side} pixels")]
    WrongGrid { side: usize },

    #[error("{name} must be a finite number {bound}, not {actual}")]
    InvalidFloat { name: &'static str, bound: &'static str, actual: f32 },
    #[error("a patch has 1 or 3 channels, not {0}")]
    Channels(usize),
    #[error("{branches} MLPs cannot share {bits} bits evenly")]
    UnevenBranches { branches: usize, bits: usize },
    #[error("a keypoint model has {side}×{side} grey patches, 2 MLPs and 96 bits")]
    KeypointArchitecture { side: usize },
    #[error("no recipe {name:?}; choose from {}", .known.join(", "))]
    UnknownRecipe { name: String, known: &'static [&'static str] },
    #[error("no photo can be read and is {side}×{side} pixels or more")]
    NoLargeImages { side: usize },
    #[error(
        "the photos are too small or too plain: {actual} pairs of keypoints, not {min} or more"
    )]
    TooFewKeypoints { min: usize, actual: usize },
}

fn format_search(paths: &[PathBuf], passed_over: &Counts) -> String {
    let names: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
    let searched = if paths.is_empty() { "the list".into() } else { names.join(", ") };
    [searched]
        .into_iter()
        .chain(format_counts("passed over", passed_over))
        .collect::<Vec<_>>()
        .join("; ")
}
