//! Generated training images with what photos lack: saturated colours, flat shapes and text.

use image::{Rgb, RgbImage};
use imageproc::drawing::{draw_filled_ellipse_mut, draw_filled_rect_mut};
use imageproc::rect::Rect;
use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster};
use rand::RngExt;

use crate::photo::{Position, Raster};
use crate::support::random::Generator;

/// The width and the height of an image, in pixels.
const SIDE: u32 = 128;
/// The most shapes, and the most lines of text, in an image.
const MAX_SHAPE_COUNT: usize = 5;
const MAX_LINE_COUNT: usize = 2;

/// Shapes and text on a flat colour or, one time in four, a part of `photo` with more saturation.
pub(super) fn generate_graphic(photo: &Raster, random: &mut Generator) -> RgbImage {
    if random.random_ratio(1, 4) {
        return saturate_crop(photo, random);
    }
    let mut image = RgbImage::from_pixel(SIDE, SIDE, draw_color(random));
    for _ in 0..random.random_range(0..=MAX_SHAPE_COUNT) {
        let [x, y, width, height] = [(); 4].map(|()| random.random_range(1..SIDE as i32));
        let color = draw_color(random);
        if random.random_ratio(1, 3) {
            draw_filled_ellipse_mut(&mut image, (x, y), width / 2, height / 2, color);
        } else {
            let area = Rect::at(x - width, y - height).of_size(2 * width as u32, 2 * height as u32);
            draw_filled_rect_mut(&mut image, area, color);
        }
    }
    for _ in 0..random.random_range(0..=MAX_LINE_COUNT) {
        draw_text(&mut image, random);
    }
    image
}

/// A colour each of whose channels is at one end of its range half of the time.
fn draw_color(random: &mut Generator) -> Rgb<u8> {
    Rgb([(); 3].map(|()| random.random_range(-128..384).clamp(0, 255) as u8))
}

/// Draws one line of random characters across `image`.
fn draw_text(image: &mut RgbImage, random: &mut Generator) {
    let color = draw_color(random);
    let top = random.random_range(0..SIDE);
    let mut left = random.random_range(0..SIDE);
    while left < SIDE {
        let character = random.random_range('!'..='z');
        let Some(glyph) = get_raster(character, FontWeight::Regular, RasterHeight::Size16) else {
            return;
        };
        for (y, row) in (top..SIDE).zip(glyph.rows()) {
            for (x, &opacity) in (left..SIDE).zip(row) {
                for (value, ink) in image[(x, y)].0.iter_mut().zip(color.0) {
                    let change = (i32::from(ink) - i32::from(*value)) * i32::from(opacity) / 255;
                    *value = (i32::from(*value) + change) as u8;
                }
            }
        }
        left += glyph.width() as u32;
    }
}

fn saturate_crop(photo: &Raster, random: &mut Generator) -> RgbImage {
    let (width, height) = photo.get_size();
    let left = random.random_range(0..=width.saturating_sub(SIDE));
    let top = random.random_range(0..=height.saturating_sub(SIDE));
    let factor = random.random_range(2.0..5.0);
    let hue_shift = random.random_range(0..3);
    RgbImage::from_fn(SIDE, SIDE, |x, y| {
        let position = Position { x: (left + x).min(width - 1), y: (top + y).min(height - 1) };
        let pixel = &photo.values[photo.origin(position)..][..photo.shape.channels];
        let color = [0, 1, 2].map(|channel| f32::from(pixel[(channel + hue_shift) % pixel.len()]));
        let grey = color.iter().sum::<f32>() / 3.0;
        Rgb(color.map(|value| (grey + factor * (value - grey)) as u8))
    })
}
