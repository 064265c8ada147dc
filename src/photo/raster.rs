//! Pixels as a model reads them.

use std::borrow::Cow;

use super::{PatchShape, Position};

/// A photo's pixels in the channels of a patch shape. Rows of loose patches are a raster too: one
/// that is a single patch wide.
pub(crate) struct Raster<'a> {
    pub values: Cow<'a, [u8]>,
    pub shape: PatchShape,
    /// The number of values in a row of pixels.
    pub pitch: usize,
}

impl<'a> Raster<'a> {
    pub fn new(values: impl Into<Cow<'a, [u8]>>, width: u32, shape: PatchShape) -> Self {
        Self { values: values.into(), shape, pitch: width as usize * shape.channels }
    }

    /// Its width and height, in pixels.
    pub fn get_size(&self) -> (u32, u32) {
        ((self.pitch / self.shape.channels) as u32, (self.values.len() / self.pitch) as u32)
    }

    /// Where the values of the patch at `position` begin.
    #[inline]
    pub fn origin(&self, position: Position) -> usize {
        position.y as usize * self.pitch + position.x as usize * self.shape.channels
    }

    /// The rows of the patch that begins at `origin`.
    #[inline]
    pub fn rows(&self, origin: usize) -> impl Iterator<Item = &[u8]> {
        let row = move |y: usize| &self.values[origin + y * self.pitch..][..self.shape.row()];
        (0..self.shape.side).map(row)
    }

    /// Appends the patch at `position` with `margin` more pixels on each side. Past an edge, the last
    /// pixel repeats.
    pub fn copy_around(&self, position: Position, margin: usize, squares: &mut Vec<u8>) {
        let channels = self.shape.channels;
        let span = |start: u32, length: usize| {
            let steps = 0..self.shape.side + 2 * margin;
            steps.map(move |step| (start as usize + step).saturating_sub(margin).min(length - 1))
        };
        for y in span(position.y, self.values.len() / self.pitch) {
            for x in span(position.x, self.pitch / channels) {
                squares
                    .extend_from_slice(&self.values[y * self.pitch + x * channels..][..channels]);
            }
        }
    }

    /// Appends the patch at `position` to `patches`.
    pub fn copy(&self, position: Position, patches: &mut Vec<u8>) {
        for row in self.rows(self.origin(position)) {
            patches.extend_from_slice(row);
        }
    }
}
