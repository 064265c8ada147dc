//! What stands in for libheif in a build without it.

use super::{Fault, Reading, Stored};

pub(super) fn dimensions(_: &[u8]) -> Option<(u32, u32)> {
    None
}

pub(super) fn read(_: &[u8], _: Reading) -> Result<Stored, Fault> {
    Err(Fault::Unsupported(
        "HEIC and AVIF need libheif, and patchdex built with `--features heif`".into(),
    ))
}
