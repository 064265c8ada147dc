//! Why a photo cannot be used.

use std::collections::BTreeMap;

/// The number of files of each kind or cause.
pub type Counts = BTreeMap<String, u64>;

/// Such as `skipped 2: 1 damaged, 1 empty` for the `verb` `skipped`; `None` if `counts` is empty.
pub(crate) fn format_counts(verb: &str, counts: &Counts) -> Option<String> {
    let each: Vec<String> = counts.iter().map(|(kind, count)| format!("{count} {kind}")).collect();
    let total: u64 = counts.values().sum();
    (!counts.is_empty()).then(|| format!("{verb} {total}: {}", each.join(", ")))
}

/// Why a photo cannot be used. The message continues a sentence that begins with its name.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// The operating system would not hand over the bytes.
    #[error("cannot be read: {0}")]
    Unreadable(String),
    /// The file has no bytes.
    #[error("is empty")]
    Empty,
    /// The bytes are in no known image format.
    #[error("is not an image")]
    NotAnImage,
    /// The file breaks the rules of its format, or ends early.
    #[error("is damaged or cut short: {0}")]
    Damaged(String),
    /// The file may be valid, but patchdex does not read its kind.
    #[error("is not supported: {0}")]
    Unsupported(String),
    /// The file or a directory above it is hidden, and was found rather than named.
    #[error("is hidden, so it is not read; rename it, or name it as an input")]
    Hidden,
    /// The file is a video.
    #[error("is a video, so it is not read; pass its frames from Python")]
    Video,
    /// The file holds arrays that may be images, and was found rather than named.
    #[error(
        "may hold images as arrays; name a .npy or .npz file as an input, or pass them from Python"
    )]
    Array,
    /// The values could not be brought to 8 bits without a guess that might lose the picture.
    #[error("has no clear range of values: {0}")]
    Range(String),
    /// The photo has more pixels than allowed.
    #[error("has {width}×{height} pixels, over the limit of {limit}")]
    TooLarge {
        /// The width that it declares.
        width: u32,
        /// The height that it declares.
        height: u32,
        /// The pixels allowed.
        limit: u64,
    },
    /// The file has this many bytes, which is more than a photo within the limit of pixels needs.
    #[error("is a file of {0} bytes, too many for the limit of pixels")]
    FileTooLarge(u64),
    /// The system would not give the bytes that reading it takes.
    #[error("is not read: there is not enough memory for about {} MB", .0.div_ceil(1_000_000))]
    NoMemory(u64),
    /// No patch fits in the photo.
    #[error("is too small: {width}×{height} pixels hold no {side}×{side} patch")]
    TooSmall {
        /// Its width.
        width: u32,
        /// Its height.
        height: u32,
        /// The side of a patch.
        side: usize,
    },
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self::unreadable(error)
    }
}

impl Fault {
    /// A word for the kind of fault, to count them by.
    pub fn cause(&self) -> &'static str {
        match self {
            Self::Unreadable(_) => "unreadable",
            Self::Empty => "empty",
            Self::NotAnImage => "not-an-image",
            Self::Damaged(_) => "damaged",
            Self::Unsupported(_) => "unsupported",
            Self::Hidden => "hidden",
            Self::Video => "video",
            Self::Array => "array",
            Self::Range(_) => "unclear-range",
            Self::TooLarge { .. } | Self::FileTooLarge(_) => "too-large",
            Self::NoMemory(_) => "no-memory",
            Self::TooSmall { .. } => "too-small",
        }
    }

    /// Whether the file was left unread by rule, with no attempt to decode it.
    pub(crate) fn is_exclusion(&self) -> bool {
        matches!(self, Self::Hidden | Self::Video | Self::Array)
    }

    pub(crate) fn damaged(cause: impl ToString) -> Self {
        Self::Damaged(cause.to_string().trim().into())
    }

    pub(crate) fn unreadable(cause: impl ToString) -> Self {
        Self::Unreadable(cause.to_string())
    }
}
