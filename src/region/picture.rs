//! The query side of a comparison: a grey picture, and which of its pixels count.

use std::sync::Arc;

use image::GrayImage;
use imageproc::geometry::convex_hull;

use super::geometry::{Point, Polygon};
use crate::Photo;
use crate::photo::Rect;

/// A pixel of less opacity than this is masked.
const OPAQUE: u8 = 200;
/// The outline of the opaque pixels drops the corners that stick out by fewer pixels than this.
const OUTLINE_TOLERANCE: f32 = 1.5;

/// A picture to be found in others.
pub(super) struct Picture {
    pub grey: Arc<GrayImage>,
    /// The opacity of its pixels, if some do not count.
    mask: Option<GrayImage>,
    /// The smallest convex outline of the pixels that count.
    pub outline: Polygon,
}

impl Picture {
    /// A picture whose pixels all count.
    pub fn new(grey: Arc<GrayImage>) -> Self {
        Self { outline: Rect::of_size(grey.dimensions()).into(), grey, mask: None }
    }

    /// A picture whose transparent pixels do not count.
    pub fn masked(photo: &Photo) -> Self {
        let mut grey = photo.grey();
        let Some(mask) = photo.opacity() else { return Self::new(grey.into()) };
        fill_masked(&mut grey, mask);
        let outline =
            find_convex_outline(mask, |opacity| opacity >= OPAQUE).simplified(OUTLINE_TOLERANCE);
        Self { grey: grey.into(), mask: Some(mask.clone()), outline }
    }

    pub fn frame(&self) -> Rect {
        Rect::of_size(self.grey.dimensions())
    }

    /// The share of its pixels that two narrow bands of brightness hold.
    pub fn share_of_two_tones(&self) -> f32 {
        /// The width of a band, in grey levels.
        const BAND: usize = 16;
        let mut counts = [0usize; 256];
        for &value in self.grey.iter() {
            counts[usize::from(value)] += 1;
        }
        for _ in 0..2 {
            let held = |&start: &usize| counts[start..start + BAND].iter().sum::<usize>();
            let fullest = (0..=256 - BAND).max_by_key(held).unwrap_or(0);
            counts[fullest..fullest + BAND].fill(0);
        }
        1.0 - counts.iter().sum::<usize>() as f32 / self.grey.len() as f32
    }

    /// Whether no pixel is masked in the square that reaches `radius` from `middle`. Only its corners,
    /// its middle and the middles of its sides are tested.
    pub fn shows(&self, middle: Point, radius: f32) -> bool {
        let Some(mask) = &self.mask else { return true };
        let steps = [-radius, 0.0, radius];
        let is_opaque = |dx: f32, dy: f32| {
            let x = ((middle.x + dx) as u32).min(mask.width() - 1);
            let y = ((middle.y + dy) as u32).min(mask.height() - 1);
            mask[(x, y)][0] >= OPAQUE
        };
        steps.iter().all(|&dy| steps.iter().all(|&dx| is_opaque(dx, dy)))
    }
}

/// Spreads the opaque pixels outwards over the masked ones, so that the mask leaves no edge.
fn fill_masked(grey: &mut GrayImage, mask: &GrayImage) {
    let width = grey.width() as usize;
    let values: &mut [u8] = grey;
    let mut known: Vec<bool> = mask.iter().map(|&opacity| opacity >= OPAQUE).collect();
    let mut frontier: Vec<u32> = (0..known.len() as u32).filter(|&i| known[i as usize]).collect();
    while !frontier.is_empty() {
        for pixel in std::mem::take(&mut frontier).into_iter().map(|pixel| pixel as usize) {
            let left = (pixel % width > 0).then(|| pixel - 1);
            let right = (pixel % width + 1 < width).then_some(pixel + 1);
            let above = pixel.checked_sub(width);
            let below = Some(pixel + width).filter(|&below| below < known.len());
            for next in [left, right, above, below].into_iter().flatten() {
                if !known[next] {
                    known[next] = true;
                    values[next] = values[pixel];
                    frontier.push(next as u32);
                }
            }
        }
    }
}

/// The convex hull of the pixels of `image` that are `is_inside`. Only the first and last of each row can
/// be on it.
pub(super) fn find_convex_outline(image: &GrayImage, is_inside: impl Fn(u8) -> bool) -> Polygon {
    let mut ends = Vec::new();
    for (row, y) in image.chunks(image.width() as usize).zip(0i64..) {
        let first = row.iter().position(|&value| is_inside(value));
        let end = first
            .and_then(|_| row.iter().rposition(|&value| is_inside(value)))
            .map(|last| last + 1);
        for x in first.into_iter().chain(end) {
            ends.push(imageproc::point::Point::new(x as i64, y));
            ends.push(imageproc::point::Point::new(x as i64, y + 1));
        }
    }
    let corners = convex_hull(ends).into_iter().map(|at| Point::new(at.x as f32, at.y as f32));
    Polygon(corners.collect())
}
