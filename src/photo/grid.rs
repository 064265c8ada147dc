//! The shape of a patch, and where the patches of a photo lie.

use std::fmt;
use std::num::NonZeroU8;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The size of a square patch. Its values are `(height, width, channels)` bytes, row-major.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PatchShape {
    /// The height and the width, in pixels.
    pub side: usize,
    /// 1 for grey, 3 for RGB.
    pub channels: usize,
}

impl PatchShape {
    /// The largest side that a model may have.
    pub const MAX_SIDE: usize = 16;

    /// The number of values in a patch.
    pub fn values(self) -> usize {
        self.side * self.row()
    }

    /// The number of values in one row of a patch.
    pub(crate) fn row(self) -> usize {
        self.side * self.channels
    }
}

impl fmt::Display for PatchShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{0}×{0} {1}", self.side, if self.channels == 1 { "grey" } else { "colour" })
    }
}

/// The step between neighbouring patches, in pixels.
pub type Stride = NonZeroU8;

/// A pixel of the upright photo. A patch's position is its top-left pixel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// Columns from the left.
    pub x: u32,
    /// Rows from the top.
    pub y: u32,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{},{}", self.x, self.y)
    }
}

impl FromStr for Position {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(x, y): (&str, &str)| {
            Some(Self { x: x.trim().parse().ok()?, y: y.trim().parse().ok()? })
        };
        text.split_once(',').and_then(parse).ok_or("expected X,Y in whole pixels, such as 120,80")
    }
}

/// The patches of a photo, numbered row by row. They lie every `stride` pixels, except that the
/// last column and row are moved back to end at the photo's edge, so that no pixel is left out.
///
/// In a photo 12 pixels wide, patches of side 5 at stride 5 begin at x = 0, 5 and 7.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    width: u32,
    height: u32,
    side: u32,
    stride: Stride,
    columns: u32,
    rows: u32,
}

impl Grid {
    /// The grid of a `width`×`height` photo, or `None` if a patch does not fit in it.
    pub fn new(width: u32, height: u32, shape: PatchShape, stride: Stride) -> Option<Self> {
        let side = shape.side as u32;
        let count = |length: u32| Some(length.checked_sub(side)?.div_ceil(stride.get().into()) + 1);
        Some(Self { width, height, side, stride, columns: count(width)?, rows: count(height)? })
    }

    /// The photo's width and height.
    pub fn size(&self) -> (u32, u32) {
        (self.width, self.height)
    }

    /// The step between patches.
    pub fn stride(&self) -> Stride {
        self.stride
    }

    /// The number of patches in a row.
    pub fn columns(&self) -> usize {
        self.columns as usize
    }

    /// The number of rows of patches.
    pub fn rows(&self) -> usize {
        self.rows as usize
    }

    /// The number of patches.
    pub fn patches(&self) -> usize {
        self.columns() * self.rows()
    }

    /// Where patch number `index` lies.
    #[inline]
    pub fn position(&self, index: usize) -> Position {
        self.cell(index % self.columns(), index / self.columns())
    }

    /// Where the patch in `column` and `row` lies.
    #[inline]
    pub fn cell(&self, column: usize, row: usize) -> Position {
        let stride = usize::from(self.stride.get());
        let start = |cell: usize, length: u32| (cell * stride).min((length - self.side) as usize);
        Position { x: start(column, self.width) as u32, y: start(row, self.height) as u32 }
    }

    /// The positions of the patches from number `first` on.
    pub fn positions(&self, first: usize) -> impl Iterator<Item = Position> {
        let mut column = first % self.columns();
        let mut row = first / self.columns();
        (first..self.patches()).map(move |_| {
            let position = self.cell(column, row);
            column += 1;
            if column == self.columns() {
                column = 0;
                row += 1;
            }
            position
        })
    }
}
