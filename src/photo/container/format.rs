//! What kind of file a path holds: by its extension, or else by its first bytes.

use std::path::Path;

use super::Location;
use crate::photo::{Fault, decode, kinds};
use crate::support::files::has_extension;

/// The offsets of the signatures that do not begin their file.
const DICOM_OFFSET: usize = 128;
const TAR_OFFSET: usize = 257;
/// The bytes at the start of a file that tell its format.
const HEAD_BYTES: u64 = 264;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Tar,
    Zip,
    Npy,
    Npz,
    Parquet,
    Tiff,
    /// One image, which may be in a format that is refused when it is read.
    Image,
    Other,
}

const EXTENSIONS: [(&[&str], Format); 6] = [
    (&["tar"], Format::Tar),
    (&["zip", "cbz"], Format::Zip),
    (&["npy"], Format::Npy),
    (&["npz"], Format::Npz),
    (&["parquet"], Format::Parquet),
    (&["tif", "tiff"], Format::Tiff),
];

/// Whether a file of this name is an image, or may hold some.
pub(crate) fn may_hold_images(path: &Path) -> bool {
    kinds::is_named_as_photo(path) || get_named_format(path).is_some()
}

fn get_named_format(path: &Path) -> Option<Format> {
    EXTENSIONS
        .iter()
        .find(|(extensions, _)| has_extension(path, extensions))
        .map(|&(_, format)| format)
}

/// The format of the file of `size` bytes at `location`, or why the images that it may hold are not read.
pub(super) fn detect_format(path: &Path, size: u64, location: &Location) -> Result<Format, Fault> {
    if let Some(format) = get_named_format(path) {
        return Ok(format);
    }
    if let Some(fault) = kinds::find_refusal(path).filter(Fault::is_exclusion) {
        return Err(fault);
    }
    if kinds::is_named_as_photo(path) {
        return Ok(Format::Image);
    }
    let has_no_extension = path.extension().is_none();
    let mut head = Vec::new();
    // A file that cannot be opened may be an image, unless its extension says otherwise.
    if size > 0
        && let Err(fault) = location.read(HEAD_BYTES, &mut head)
        && has_no_extension
    {
        return Err(fault);
    }
    let has_signature = |offset: usize, signature: &[u8]| {
        head.get(offset..).is_some_and(|rest| rest.starts_with(signature))
    };
    Ok(match &head[..] {
        head if decode::is_tiff(head) => Format::Tiff,
        head if decode::has_signature(head) => Format::Image,
        // A page header follows, which no text begins with.
        [b'P', b'A', b'R', b'1', 0x15, ..] => Format::Parquet,
        // Documents and model weights are zip files too.
        [b'P', b'K', 3, 4, ..] if has_no_extension => Format::Zip,
        _ if has_signature(TAR_OFFSET, b"ustar\0") || has_signature(TAR_OFFSET, b"ustar  \0") => {
            Format::Tar
        }
        _ if has_signature(DICOM_OFFSET, b"DICM\x02\0") => {
            return Err(Fault::Unsupported("DICOM; pass its arrays from Python".into()));
        }
        _ => Format::Other,
    })
}
