//! The routes that return an image.

use image::{Rgb, RgbImage, imageops};

use super::{Call, NoParameters};
use crate::Position;
use crate::error::{ensure, ensure_range};
use crate::serve::reply::{HttpError, Reply, reply_image};

/// The longest side of an image that is sent, in pixels.
const MAX_SIDE: u32 = 4096;
/// The most patches of a photo that is decoded on request.
const MAX_DECODED_PATCHES: usize = 50_000_000;
/// The pixels that are shown on each side of a patch. `page/app.js` has the same number.
const MARGIN: u32 = 20;
/// The colour of those that lie outside the photo.
const BACKGROUND: Rgb<u8> = Rgb([24, 26, 31]);

#[derive(serde::Deserialize)]
pub(super) struct PictureParameters {
    size: Option<u32>,
}

pub(super) fn get_picture(call: &Call, parameters: PictureParameters) -> Reply {
    let size = parameters.size.unwrap_or(MAX_SIDE);
    ensure_range!("size", size, 0, MAX_SIDE);
    reply_image(&call.load_pixels()?.photo.shrunk(size.max(1)), size == MAX_SIDE)
}

#[derive(serde::Deserialize)]
pub(super) struct CropParameters {
    x: u32,
    y: u32,
    width: u32,
    height: u32,
}

/// A part of the photo, with its true pixels unless it has over `MAX_SIDE` on a side.
pub(super) fn get_crop(
    call: &Call,
    CropParameters { x, y, width, height }: CropParameters,
) -> Reply {
    ensure_range!("the shorter side", width.min(height), 1, u32::MAX);
    reply_image(
        &call.load_pixels()?.photo.crop(Position { x, y }, width, height)?.shrunk(MAX_SIDE),
        true,
    )
}

pub(super) fn get_decoded(call: &Call, _: NoParameters) -> Reply {
    let (entry, grid) = call.find_photo()?;
    ensure!(grid.patches() <= MAX_DECODED_PATCHES, HttpError::TooLargeToDecode);
    reply_image(&call.snapshot.collection.decode(entry, call.client)?.shrunk(MAX_SIDE), true)
}

pub(super) fn get_surroundings(call: &Call, Position { x, y }: Position) -> Reply {
    call.check_position(x, y)?;
    let side = 2 * MARGIN + call.snapshot.collection.model().shape().side as u32;
    let mut view = RgbImage::from_pixel(side, side, BACKGROUND);
    let [left, top] = [x, y].map(|start| i64::from(MARGIN) - i64::from(start));
    imageops::replace(&mut view, call.load_pixels()?.photo.image(), left, top);
    reply_image(&view.into(), true)
}
