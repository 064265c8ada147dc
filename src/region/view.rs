//! An image as the matcher reads it: luma at full size, and chroma at a reduced one.

use std::sync::Arc;

use image::GrayImage;

use crate::Photo;
use crate::photo::Rect;
use crate::support::matrix::vectorised;

/// The longest side of the chroma planes, in pixels.
const MAX_CHROMA_SIDE: u32 = 512;
/// The value of a chroma plane for grey.
pub(super) const NEUTRAL_CHROMA: f32 = 128.0;
/// The precision of the weights of chroma. A level times 2²² fits an `i32`.
const FRACTION_BITS: u32 = 22;

pub(super) struct View {
    pub grey: Arc<GrayImage>,
    /// Cb and Cr, each the mean over a square of `chroma_step` pixels.
    pub chroma: [GrayImage; 2],
    pub chroma_step: u32,
    /// Whether the pixels were decoded from codes.
    pub is_rebuilt: bool,
}

impl View {
    pub fn from_photo(photo: &Photo, is_rebuilt: bool) -> Self {
        let longest_side = photo.width().max(photo.height());
        let chroma_step = longest_side.div_ceil(MAX_CHROMA_SIDE).max(2);
        let chroma = vectorised(
            #[inline(always)]
            // A constant step lets the loop over squares vectorise.
            || match chroma_step {
                2 => compute_chroma(photo, 2),
                4 => compute_chroma(photo, 4),
                step => compute_chroma(photo, step),
            },
        );
        Self { grey: photo.grey().into(), chroma, chroma_step, is_rebuilt }
    }

    pub fn get_frame(&self) -> Rect {
        Rect::of_size(self.grey.dimensions())
    }

    pub fn count_bytes(&self) -> usize {
        self.grey.len() + 2 * self.chroma[0].len()
    }
}

/// The BT.601 chroma of each square of `step` pixels.
#[inline(always)]
fn compute_chroma(photo: &Photo, step: u32) -> [GrayImage; 2] {
    let (width, height) = (photo.width().div_ceil(step), photo.height().div_ceil(step));
    let [mut blue, mut red] = [(); 2].map(|()| GrayImage::new(width, height));
    let (width, step, pitch) = (width as usize, step as usize, 3 * photo.width() as usize);
    let mut sums = vec![0; 3 * width * step];
    let output_rows = blue.chunks_mut(width).zip(red.chunks_mut(width));
    for (band, (blue, red)) in photo.image().chunks(step * pitch).zip(output_rows) {
        sums.fill(0);
        for row in band.chunks(pitch) {
            sums.iter_mut().zip(row).for_each(|(sum, &value)| *sum += i32::from(value));
        }
        // The last column fills a partial square.
        (pitch..sums.len()).for_each(|index| sums[index] = sums[index - 3]);
        let unit = (1 << FRACTION_BITS) as f32 / (band.len() / pitch * step) as f32;
        let weights = [0.169, 0.331, 0.419, 0.081].map(|weight| (weight * unit) as i32);
        let to_level = |value: i32| {
            ((value + (1 << (FRACTION_BITS - 1))) >> FRACTION_BITS).min(127) + NEUTRAL_CHROMA as i32
        };
        for (columns, (blue, red)) in
            sums.as_chunks::<3>().0.chunks_exact(step).zip(blue.iter_mut().zip(red))
        {
            let add = |[r, g, b]: [i32; 3], column: &[i32; 3]| {
                [r + column[0], g + column[1], b + column[2]]
            };
            let [r, g, b] = columns.iter().fold([0; 3], add);
            *blue = to_level(weights[0] * (b - r) + weights[1] * (b - g)) as u8;
            *red = to_level(weights[2] * (r - g) + weights[3] * (r - b)) as u8;
        }
    }
    [blue, red]
}
