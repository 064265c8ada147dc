//! Patches of a whole picture, which are the same at any size and aspect.

use std::f32::consts::FRAC_PI_2;

use fearless_simd::{Level, dispatch};
use image::GrayImage;

use super::patch::{self, OUTER_RADIUS};
use super::{Frame, Patch, Plane};
use crate::photo::Rect;

/// A view is squashed to a square of this side, and then sampled as a keypoint in its middle is.
const SIDE: usize = 32;
/// The outer ring keeps this many of the square's pixels from its edges.
const MARGIN: f32 = 1.5;
/// The picture is halved first, for as long as its short side keeps this many pixels.
const MIN_SHRUNK_SIDE: u32 = 3 * SIDE as u32 / 2;
/// The variance of the square's blur, in its pixels, which is that of an octave's first level.
const BLUR: f32 = 2.0;

/// What a thumbnail shows of a photo.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum View {
    Picture,
    MiddleSquare,
}

impl View {
    /// Its box in a photo of `size`.
    pub fn area(self, (width, height): (u32, u32)) -> Rect {
        let side = width.min(height);
        match self {
            Self::Picture => Rect::of_size((width, height)),
            Self::MiddleSquare => {
                Rect { x: (width - side) / 2, y: (height - side) / 2, width: side, height: side }
            }
        }
    }
}

/// The frames and patches of each view of `grey`, in its four quarter turns.
pub(super) fn patches(grey: &GrayImage) -> (Vec<Frame>, Vec<Patch>) {
    let (width, height) = grey.dimensions();
    let octave = (width.min(height) / MIN_SHRUNK_SIDE).max(1).ilog2();
    let plane = Plane::new(grey, Rect::of_size((width, height)), octave);
    let views: &[View] =
        if width == height { &[View::Picture] } else { &[View::Picture, View::MiddleSquare] };

    let mut frames = Vec::new();
    let mut patches = Vec::new();
    for &view in views {
        let square = squashed(&plane, view.area((width, height)));
        let middle = SIDE as f32 / 2.0;
        let scale = (middle - MARGIN) / OUTER_RADIUS;
        for turns in 0..4 {
            let angle = f32::from(turns) * FRAC_PI_2;
            frames.push(Frame::Whole { view, turns });
            patches.push(
                dispatch!(Level::new(), simd => patch::sample(simd, &square, [middle; 2], scale, angle)),
            );
        }
    }
    (frames, patches)
}

/// The picture's `area` as a blurred square.
fn squashed(plane: &Plane, area: Rect) -> Plane {
    let stretched = |plane: &Plane, area: Rect, side: usize| {
        let step_x = area.width as f32 / side as f32;
        let step_y = area.height as f32 / side as f32;
        let map = [[step_x, 0.0, area.x as f32], [0.0, step_y, area.y as f32]];
        plane.warped(side, side, map)
    };
    if area.width.max(area.height) as usize <= SIDE {
        return stretched(plane, area, SIDE).blurred(BLUR);
    }
    // Taking the mean of four samples for each pixel keeps fine detail from aliasing.
    let fine = stretched(plane, area, 2 * SIDE);
    stretched(&fine, Rect::of_size((2 * SIDE as u32, 2 * SIDE as u32)), SIDE).blurred(BLUR)
}
