//! Arguments that parse, but that a command cannot run with. The library's errors name no option.

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub(super) enum UsageError {
    #[error("{work} runs only on the CPU; leave out --device cuda")]
    CpuOnly { work: &'static str },
    #[error("{0}: is the index, so it comes first")]
    IndexNotFirst(PathBuf),
    #[error("{0}: is a model, not a photo; name it with --model")]
    ModelAsPhoto(PathBuf),
    #[error("{0}: has no photos")]
    EmptySet(PathBuf),
    #[error("--output draws one image, not {count}; use --html for several")]
    OutputOfSeveral { count: usize },
    #[error("--at chooses a patch of a photo, not a row of a .npy file")]
    PositionInArray,
    #[error("a .pdxc file holds one photo; name the output .npy")]
    CodeFileOfSeveral,
    #[error("a .npy file does not say where its codes lie; encode the photo to .pdxc")]
    DecodingArray,
    #[error("--image chooses from an index; a .pdxc file holds one photo")]
    UnusedImage,
    #[error("{0}: is an index; choose a photo with --image")]
    MissingImage(PathBuf),
    #[error("{0}: holds an unfinished run; add --resume, or delete it")]
    CheckpointExists(PathBuf),
    #[error("{0}: does not exist, so there is no run to resume")]
    MissingCheckpoint(PathBuf),
}

impl From<UsageError> for crate::Error {
    fn from(error: UsageError) -> Self {
        Self::other(error)
    }
}
