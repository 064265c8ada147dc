//! Resampling small squares of a picture as they would have looked in the photo that it came from.

use crate::photo::Raster;
use crate::region::geometry::{Linear, Point};
use crate::support::matrix::{add_scaled, nearest_integer, vectorised};

/// A picture of less than this scale is sharpened as it is resampled.
const SHRUNK: f32 = 0.9;
/// The parameters `(b, c)` of the cubic for such a picture, and for any other.
const SHARPENING_CUBIC: (f32, f32) = (-0.7, 1.1);
const PLAIN_CUBIC: (f32, f32) = (0.0, 0.75);

/// A picture in the channels of the tiles' model.
pub(super) struct Colours<'a> {
    pub raster: Raster<'a>,
    pub size: (u32, u32),
}

/// How a picture may have been made from a photo.
#[derive(Clone, Copy)]
pub(super) struct Change {
    /// What it did to the photo's steps: one of the eight transforms, times a scale.
    pub linear: Linear,
    /// What takes the picture's values back to the photo's.
    pub gain: f32,
}

impl Change {
    pub fn scale(&self) -> f32 {
        self.linear.amax()
    }
}

/// Four neighbouring pixels along one axis, as offsets into the raster, and their cubic weights.
#[derive(Clone, Copy)]
struct Taps {
    offsets: [usize; 4],
    weights: [f32; 4],
}

impl Colours<'_> {
    /// For each of `corners` in the picture, the `side`×`side` pixels of the photo that begin there.
    /// Past the picture's edges, its last pixels repeat.
    pub fn warp(&self, corners: &[Point], change: Change, side: usize) -> Vec<u8> {
        let channels = self.raster.shape.channels;
        // Pixels are written four bytes at a time, so the last needs some to spare.
        let mut out = vec![0; corners.len() * side * side * channels + 4];
        let mut written = 0;
        vectorised(
            #[inline(always)]
            || {
                for &corner in corners {
                    let columns = self.taps(corner, change, 0, side);
                    for row in self.taps(corner, change, 1, side) {
                        for column in &columns {
                            let pixel = self.interpolate(&row, column);
                            let shade = |value: f32| (value * change.gain).clamp(0.0, 255.0);
                            let bytes = pixel.map(|value| nearest_integer(shade(value)) as u8);
                            out[written..written + 4].copy_from_slice(&bytes);
                            written += channels;
                        }
                    }
                }
            },
        );
        out.truncate(written);
        out
    }

    /// The taps of `count` pixels from `corner` on, along the photo's `axis`.
    #[inline(always)]
    fn taps(&self, corner: Point, change: Change, axis: usize, count: usize) -> Vec<Taps> {
        let step = change.linear.column(axis);
        let along = step.iamax();
        let (length, stride) = match along {
            0 => (self.size.0, self.raster.shape.channels),
            _ => (self.size.1, self.raster.pitch),
        };
        let taps = |pixel: usize| {
            let at = corner[along] + (pixel as f32 + 0.5) * step[along] - 0.5;
            let before = at.floor();
            let offset =
                |tap: i32| (before as i32 + tap).clamp(0, length as i32 - 1) as usize * stride;
            Taps { offsets: [-1, 0, 1, 2].map(offset), weights: cubic(at - before, change.scale()) }
        };
        (0..count).map(taps).collect()
    }

    #[inline(always)]
    fn interpolate(&self, row: &Taps, column: &Taps) -> [f32; 4] {
        // A point on the middle of a pixel needs no other.
        if row.weights[1] == 1.0 && column.weights[1] == 1.0 {
            return self.pixel(row.offsets[1] + column.offsets[1]);
        }
        let mut sum = [0.0; 4];
        for (&start, &row_weight) in row.offsets.iter().zip(&row.weights) {
            let mut line = [0.0; 4];
            for (&offset, &weight) in column.offsets.iter().zip(&column.weights) {
                add_scaled(&mut line, &self.pixel(start + offset), weight);
            }
            add_scaled(&mut sum, &line, row_weight);
        }
        sum
    }

    /// The pixel whose values begin at `offset`, as a vector. Lanes past its channels mean nothing.
    #[inline(always)]
    fn pixel(&self, offset: usize) -> [f32; 4] {
        let rest = &self.raster.values[offset..];
        match rest.first_chunk::<4>() {
            Some(four) => four.map(f32::from),
            None => std::array::from_fn(|i| rest.get(i).map_or(0.0, |&value| value.into())),
        }
    }
}

/// The weights of the cubic of Mitchell and Netravali, at the share `t` of the way between two pixels.
/// For a picture that was shrunk, its `b` is negative, which gives back some of the lost sharpness.
#[inline(always)]
fn cubic(t: f32, scale: f32) -> [f32; 4] {
    let (b, c) = if scale < SHRUNK { SHARPENING_CUBIC } else { PLAIN_CUBIC };
    let near = |d: f32| ((2.0 - 1.5 * b - c) * d + 2.0 * b + c - 3.0) * d * d + 1.0 - b / 3.0;
    let far = |d: f32| {
        (((-b / 6.0 - c) * d + b + 5.0 * c) * d - 2.0 * b - 8.0 * c) * d + 4.0 * (b / 3.0 + c)
    };
    [far(1.0 + t), near(t), near(1.0 - t), far(2.0 - t)]
}
