//! A few drawing operations: photos, frames and labels on a light ground.

use image::{Rgb, RgbImage, imageops};
use imageproc::drawing::{BresenhamLineIter, draw_filled_rect_mut, draw_hollow_rect_mut};
use imageproc::pixelops::interpolate;
use imageproc::rect::Rect;
use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};

use crate::Photo;

const GROUND: Rgb<u8> = Rgb([250, 250, 248]);
const INK: [u8; 3] = [40, 44, 52];
/// The pixels above a glyph, which centre it in its line.
const GLYPH_TOP: u32 = 2;

pub(crate) struct Canvas(RgbImage);

impl Canvas {
    /// The height of a line of text, and the width of a character.
    pub const LINE: u32 = 20;
    pub const CHARACTER: u32 = get_raster_width(FontWeight::Regular, RasterHeight::Size16) as u32;
    /// The colour that marks a patch or a region in a photo.
    pub const MARK: [u8; 3] = [255, 40, 90];

    pub fn new(width: u32, height: u32) -> Self {
        Self(RgbImage::from_pixel(width, height, GROUND))
    }

    /// Draws `photo` with each pixel `zoom` times as wide.
    pub fn paste(&mut self, photo: &Photo, (x, y): (u32, u32), zoom: u32) {
        let source = photo.image();
        if zoom <= 1 {
            imageops::replace(&mut self.0, source, x.into(), y.into());
            return;
        }
        let pixel = |x: u32, y: u32| source[(x / zoom, y / zoom)];
        let enlarged = RgbImage::from_fn(photo.width() * zoom, photo.height() * zoom, pixel);
        imageops::replace(&mut self.0, &enlarged, x.into(), y.into());
    }

    /// Draws a frame just outside a rectangle.
    pub fn frame(
        &mut self,
        (x, y): (u32, u32),
        (width, height): (u32, u32),
        colour: [u8; 3],
        thickness: u32,
    ) {
        for ring in 1..=thickness {
            let corner = Rect::at(x as i32 - ring as i32, y as i32 - ring as i32);
            let rect = corner.of_size(width + 2 * ring, height + 2 * ring);
            draw_hollow_rect_mut(&mut self.0, rect, Rgb(colour));
        }
    }

    /// Draws a closed line through `corners`. At the canvas's edge it moves inwards, to stay in sight.
    pub fn outline(&mut self, corners: &[[f64; 2]], colour: [u8; 3], thickness: u32) {
        let (width, height) = self.0.dimensions();
        // The pen is a square, which is drawn from its top left corner.
        let pen_start = |at: f64, length: u32| {
            let last = length.saturating_sub(thickness);
            (at - f64::from(thickness / 2)).round().clamp(0.0, last.into()) as f32
        };
        let pen = |&[x, y]: &[f64; 2]| (pen_start(x, width), pen_start(y, height));
        for (start, end) in corners.iter().zip(corners.iter().cycle().skip(1)) {
            for (x, y) in BresenhamLineIter::new(pen(start), pen(end)) {
                let dot = Rect::at(x, y).of_size(thickness, thickness);
                draw_filled_rect_mut(&mut self.0, dot, Rgb(colour));
            }
        }
    }

    /// Writes one line, shortened to `width` pixels. One that is cut short ends in `~`.
    pub fn text(&mut self, text: &str, (x, y): (u32, u32), width: u32) {
        let room = (width / Self::CHARACTER) as usize;
        let cut = text.chars().count() > room;
        let shown = text.chars().take(room.saturating_sub(cut.into())).chain(cut.then_some('~'));
        for (character, left) in shown.zip((x..).step_by(Self::CHARACTER as usize)) {
            self.character(character, (left, y));
        }
    }

    /// Draws one character of a line, or `?` if the font lacks it.
    fn character(&mut self, character: char, (left, top): (u32, u32)) {
        let raster = |character| get_raster(character, FontWeight::Regular, RasterHeight::Size16);
        let Some(glyph) = raster(character).or_else(|| raster('?')) else { return };
        for (row, y) in glyph.rows().zip(top + GLYPH_TOP..) {
            for (&cover, x) in row.iter().zip(left..) {
                if let Some(pixel) = self.0.get_pixel_mut_checked(x, y) {
                    *pixel = interpolate(Rgb(INK), *pixel, f32::from(cover) / 255.0);
                }
            }
        }
    }

    pub fn finish(self) -> Photo {
        self.0.into()
    }
}

/// Photos in a row, each under its label.
pub fn side_by_side(panels: &[(&str, &Photo)]) -> Photo {
    const MARGIN: u32 = 10;
    let width = |(label, photo): &(&str, &Photo)| {
        photo.width().max(label.chars().count() as u32 * Canvas::CHARACTER)
    };
    let height = panels.iter().map(|(_, photo)| photo.height()).max().unwrap_or(0);
    let total: u32 = panels.iter().map(|panel| width(panel) + MARGIN).sum();
    let mut canvas = Canvas::new(total + MARGIN, height + Canvas::LINE + 2 * MARGIN);
    let mut x = MARGIN;
    for panel @ (label, photo) in panels {
        canvas.text(label, (x, MARGIN / 2), width(panel));
        canvas.paste(photo, (x, MARGIN + Canvas::LINE), 1);
        x += width(panel) + MARGIN;
    }
    canvas.finish()
}

/// Pictures one above another.
pub(crate) fn stacked(pictures: &[Photo]) -> Photo {
    let width = pictures.iter().map(Photo::width).max().unwrap_or(0);
    let height = pictures.iter().map(Photo::height).sum();
    let mut canvas = Canvas::new(width, height);
    let mut y = 0;
    for picture in pictures {
        canvas.paste(picture, (0, y), 1);
        y += picture.height();
    }
    canvas.finish()
}
