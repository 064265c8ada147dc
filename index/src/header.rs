//! The header that every file of an index begins with.

use std::path::Path;

use crate::{Error, Result};

/// The length of a file's header: its magic, its version, and zeros that align what follows.
pub(crate) const HEADER: usize = 64;
const VERSION: u32 = 2;

pub(crate) fn header(magic: &[u8; 8]) -> [u8; HEADER] {
    let mut header = [0; HEADER];
    header[..8].copy_from_slice(magic);
    header[8..12].copy_from_slice(&VERSION.to_le_bytes());
    header
}

/// The version of a file that this release can read.
pub(crate) fn check_header(path: &Path, bytes: &[u8], magic: &[u8; 8]) -> Result<u32> {
    let version = bytes.strip_prefix(magic).and_then(<[u8]>::first_chunk);
    match version.filter(|_| bytes.len() >= HEADER).map(|version| u32::from_le_bytes(*version)) {
        Some(found @ 1..=VERSION) => Ok(found),
        Some(found) => Err(Error::Version { path: path.into(), found, expected: VERSION }),
        None => Err(Error::damaged(path, "its header is wrong")),
    }
}
