//! An image without its padding: a plain border, or the corners that were filled when it was turned.

use image::GrayImage;

use crate::photo::Rect;
use crate::region::geometry::{Point, Polygon};
use crate::region::picture::find_convex_outline;

/// The grey levels by which compression makes padding vary.
const PADDING_TOLERANCE: u8 = 12;
/// The outline drops the corners that stick out by less than this fraction of the image's side.
const OUTLINE_TOLERANCE: f32 = 0.02;
/// A frame that was turned or sheared, and cut by the new frame, has at most this many corners.
const MAX_CORNER_COUNT: usize = 8;
/// A smaller fraction of an image than this is a plain corner, and no padding.
const MIN_PADDING_FRACTION: f32 = 0.002;
/// The points that are tested along each side of an outline.
const PROBE_COUNT: usize = 16;
/// Content fills its outline, so at least this fraction of the points just inside are not padding. An
/// object or text on a plain background touches its outline in few places.
const MIN_FILLED_FRACTION: f32 = 0.7;

/// The part of an image that is not padding.
pub(super) struct Content {
    pub outline: Polygon,
    /// What is compared with another image. It leaves out filled corners, with a margin, but not padding
    /// all around the outline, which may as well be the plain background of an object.
    pub interior: Polygon,
}

impl From<Rect> for Content {
    fn from(frame: Rect) -> Self {
        Self { outline: frame.into(), interior: frame.into() }
    }
}

/// The content of `grey`, which is its whole frame if it has no padding.
pub(super) fn find_content(grey: &GrayImage) -> Content {
    let (width, height) = grey.dimensions();
    let corners = [(0, 0), (width - 1, 0), (0, height - 1), (width - 1, height - 1)];
    let mut levels = corners.map(|corner| grey[corner][0]).to_vec();
    levels.sort_unstable();
    levels.dedup_by(|a, b| a.abs_diff(*b) <= PADDING_TOLERANCE / 2);
    let contents = levels.into_iter().filter_map(|level| strip_padding(grey, level));
    let smallest = contents.min_by(|a, b| a.outline.area().total_cmp(&b.outline.area()));
    smallest.unwrap_or_else(|| Rect::of_size((width, height)).into())
}

/// What is not padding of grey `level`, if it has the shape of a frame and leaves some padding.
fn strip_padding(grey: &GrayImage, level: u8) -> Option<Content> {
    let is_content = |value: u8| value.abs_diff(level) > PADDING_TOLERANCE;
    let tolerance = (OUTLINE_TOLERANCE * grey.width().min(grey.height()) as f32).max(1.5);
    let outline = find_convex_outline(grey, is_content).simplified(tolerance);
    let has_padding = outline.area() < (1.0 - MIN_PADDING_FRACTION) * grey.len() as f32;
    if !has_padding || !(4..=MAX_CORNER_COUNT).contains(&outline.0.len()) {
        return None;
    }
    // The ringing of compression lies outside the true edge, so the outline moves in by its tolerance.
    let interior = outline.shrink(tolerance);
    let is_filled = |point: Point| {
        grey.get_pixel_checked(point.x as u32, point.y as u32)
            .is_some_and(|pixel| is_content(pixel[0]))
    };
    let (mut filled_length, mut total_length) = (0.0, 0.0);
    for (start, end) in interior.edges() {
        let probes = (0..PROBE_COUNT)
            .map(|probe| start.lerp(&end, (probe as f32 + 0.5) / PROBE_COUNT as f32));
        filled_length +=
            (end - start).norm() * probes.filter(|&point| is_filled(point)).count() as f32;
        total_length += (end - start).norm() * PROBE_COUNT as f32;
    }
    let frame = Rect::of_size(grey.dimensions());
    let bounds = outline.bounds(tolerance, frame);
    let touches = [
        bounds.x == 0,
        bounds.y == 0,
        bounds.x + bounds.width == frame.width,
        bounds.y + bounds.height == frame.height,
    ];
    let interior = if touches.into_iter().filter(|&touches| touches).count() >= 2 {
        interior
    } else {
        frame.into()
    };
    (filled_length > MIN_FILLED_FRACTION * total_length).then_some(Content { outline, interior })
}
