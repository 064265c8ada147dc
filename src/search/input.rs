//! What a search is given: patches or codes.

use std::borrow::Cow;

use patchdex_index::Code;

use crate::Result;
use crate::error::{RequestError, ensure};
use crate::photo::{Patch, PatchShape};

/// What to search for.
#[derive(Clone, Debug)]
pub enum Queries<'a> {
    /// One patch.
    Patch(Patch),
    /// Patches of the model's shape, one after another.
    Patches(Cow<'a, [u8]>),
    /// Codes. They have no pixels to rank by.
    Codes(Cow<'a, [Code]>),
}

impl<'a> Queries<'a> {
    /// The rows of an array: patches if it `has_pixels`, or else codes.
    pub(crate) fn of_rows(rows: &'a [u8], has_pixels: bool) -> Self {
        if has_pixels {
            Self::Patches(rows.into())
        } else {
            let (codes, _) = rows.as_chunks::<{ Code::BYTES }>();
            Self::Codes(bytemuck::cast_slice(codes).into())
        }
    }

    /// Their pixels, if they have any.
    pub(super) fn pixels(&self, shape: PatchShape) -> Result<Option<Cow<'_, [u8]>>> {
        Ok(match self {
            Self::Codes(_) => None,
            Self::Patches(patches) => Some(Cow::from(&**patches)),
            Self::Patch(patch) => {
                let (expected, actual) =
                    ((shape.side as u32, shape.side as u32), patch.image().dimensions());
                ensure!(expected == actual, RequestError::WrongSize { expected, actual });
                Some(patch.raster(shape).values)
            }
        })
    }
}

impl From<Patch> for Queries<'_> {
    fn from(patch: Patch) -> Self {
        Self::Patch(patch)
    }
}

impl<'a> From<&'a [Code]> for Queries<'a> {
    fn from(codes: &'a [Code]) -> Self {
        Self::Codes(codes.into())
    }
}
