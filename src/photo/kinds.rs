//! What a file's name says of it.

use std::ffi::OsStr;
use std::path::Path;

use super::{Fault, may_hold_images};
use crate::support::files::has_extension;

const IMAGES: &[&str] = &[
    "jpg", "jpeg", "jpe", "jfif", "png", "apng", "webp", "tif", "tiff", "bmp", "gif", "pnm", "pbm",
    "pgm", "ppm", "pam", "avif", "heic", "heif", "hif",
];
const VIDEOS: &[&str] =
    &["mp4", "m4v", "mov", "avi", "mkv", "webm", "mpg", "mpeg", "wmv", "flv", "mts", "3gp"];
const COMPRESSED: &[&str] = &["gz", "bz2", "xz", "zst", "lz4"];
/// Directories in which tools keep their state, or copies and thumbnails of the files beside them.
const TOOL_DIRECTORIES: &[&str] = &[
    ".git",
    ".hg",
    ".svn",
    ".dvc",
    ".ipynb_checkpoints",
    ".thumbnails",
    ".AppleDouble",
    "__MACOSX",
    "@eaDir",
];

/// Files that hold pictures and are not read, with the cause. Camera raw files also look like TIFF,
/// and would decode to their thumbnail.
const REFUSED: [(&[&str], &str); 5] = [
    (
        &["dng", "cr2", "cr3", "nef", "nrw", "arw", "orf", "rw2", "raf", "pef", "srw"],
        "camera raw; develop it to JPEG or TIFF",
    ),
    (
        &["jxl", "jp2", "j2k", "qoi", "psd", "exr", "hdr", "tga", "svg"],
        "this format; convert it to PNG",
    ),
    (
        &["dcm", "nii", "czi", "nd2", "lif", "fits", "mrc", "nrrd", "mha"],
        "this format; pass its arrays from Python",
    ),
    (&["tgz", "tbz2", "txz", "7z", "rar"], "this kind of archive; repack it as .tar or .zip"),
    (
        &["arrow", "tfrecord", "tfrecords", "mdb", "rec"],
        "this kind of table; write it as Parquet, or pass its images from Python",
    ),
];

pub(super) fn is_named_as_photo(path: &Path) -> bool {
    has_extension(path, IMAGES) || find_refusal(path).is_some()
}

/// Why a file of this name is not read, although it may hold images.
pub(super) fn find_refusal(path: &Path) -> Option<Fault> {
    let stem = Path::new(path.file_stem()?);
    if has_extension(path, COMPRESSED) && !has_extension(stem, COMPRESSED) && may_hold_images(stem)
    {
        let cause = format!("a compressed file; decompress it to .{}", stem.extension()?.display());
        return Some(Fault::Unsupported(cause));
    }
    if has_extension(path, VIDEOS) {
        return Some(Fault::Video);
    }
    if has_extension(path, &["h5", "hdf5"]) {
        return Some(Fault::Array);
    }
    let (_, cause) = REFUSED.iter().find(|(extensions, _)| has_extension(path, extensions))?;
    Some(Fault::Unsupported((*cause).into()))
}

/// Whether a file or directory of this name belongs to the system rather than to the user.
pub(crate) fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".") || name == "__MACOSX" || name == "@eaDir"
}

/// Whether a file or directory of this name holds no image of its own. macOS keeps a file's attributes
/// in a namesake that begins with `._`.
pub(super) fn is_tool_data(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b"._") || TOOL_DIRECTORIES.iter().any(|tool| name == *tool)
}
