//! Telling a floor or wall that two images share from a part of one that was pasted into the other.

use image::GrayImage;

use super::resample_plane;
use crate::keypoint::Plane;
use crate::photo::Rect;
use crate::region::geometry::{HalfPlane, Linear, Point, Polygon, Pose};
use crate::region::view::{NEUTRAL_CHROMA, View};

/// An image is reduced to this many cells a side, of which so many along each edge are its periphery.
const CELL_COUNT: usize = 32;
const PERIPHERY_CELLS: usize = 3;
/// A background region stays this far from the middle, and comes this near to an edge, in cells.
const MIN_MIDDLE_DISTANCE: f32 = 1.5;
const MAX_EDGE_DISTANCE: f32 = 6.0;
/// Two cells are alike within this logarithm of their lumas' ratio, and this difference of chroma over luma.
const LUMA_TOLERANCE: f32 = 0.25;
const CHROMA_TOLERANCE: f32 = 0.03;
/// A cell looks like the region if it is like this fraction of the region's cells.
const MIN_ALIKE_FRACTION: f32 = 0.1;
/// A background continues over at least this fraction of the rest of the periphery.
const MIN_PERIPHERY_FRACTION: f32 = 0.2;

/// Whether `region` is a part of the background of `view`: it lies beside the subject in the middle, and
/// its colours continue around the image's edge.
pub(in crate::region) fn is_shared_background(view: &View, region: &Polygon) -> bool {
    let Rect { width, height, .. } = view.get_frame();
    let cell_size = Point::new(width as f32, height as f32) / CELL_COUNT as f32;
    let to_view = Pose::affine(Linear::from_diagonal(&cell_size), Point::zeros(), Point::zeros());
    let region = region.mapped(&to_view.inverse());
    let sides = region.sides();
    let middle = Point::repeat(CELL_COUNT as f32 / 2.0);
    let get_edge_distance = |point: Point| middle.x - (point - middle).amax();
    if sides.iter().all(|side| side.excess(middle) < MIN_MIDDLE_DISTANCE)
        || region.0.iter().all(|&corner| get_edge_distance(corner) > MAX_EDGE_DISTANCE)
    {
        return false;
    }

    let reduce_image = |image: &GrayImage, reduction: f32| {
        let octave = (cell_size.min() / reduction).log2().max(0.0) as u32;
        let plane = Plane::new(image, Rect::of_size(image.dimensions()), octave);
        resample_plane(
            &plane,
            &to_view.then(&Pose::scaling(reduction.recip())),
            CELL_COUNT,
            CELL_COUNT,
        )
    };
    let luma = reduce_image(&view.grey, 1.0);
    let chroma = view.chroma.each_ref().map(|image| reduce_image(image, view.chroma_step as f32));
    // In units of the tolerances. The offsets keep dark cells from being all noise.
    let get_color = |cell: usize| {
        let scale_chroma =
            |plane: &[f32]| (plane[cell] - NEUTRAL_CHROMA) / (luma[cell] + 32.0) / CHROMA_TOLERANCE;
        nalgebra::Vector3::new(
            (luma[cell] + 16.0).ln() / LUMA_TOLERANCE,
            scale_chroma(&chroma[0]),
            scale_chroma(&chroma[1]),
        )
    };
    let (mut inside, mut periphery) = (Vec::new(), Vec::new());
    for cell in 0..CELL_COUNT * CELL_COUNT {
        let point =
            Point::new((cell % CELL_COUNT) as f32, (cell / CELL_COUNT) as f32).add_scalar(0.5);
        if HalfPlane::all_contain(&sides, point) {
            inside.push(get_color(cell));
        } else if get_edge_distance(point) < PERIPHERY_CELLS as f32 {
            periphery.push(get_color(cell));
        }
    }
    let continued = periphery.iter().filter(|&color| {
        let alike = inside.iter().filter(|&other| (color - other).amax() < 1.0);
        alike.count() as f32 > MIN_ALIKE_FRACTION * inside.len() as f32
    });
    continued.count() as f32 > MIN_PERIPHERY_FRACTION * periphery.len() as f32
}
