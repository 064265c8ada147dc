//! Refining a pose on the pixels, by the method of Lucas and Kanade.
//!
//! Each block has its own brightness and contrast, so tone does not matter, and counts by how well
//! it correlates, so whatever differs between the pictures has little effect.

use nalgebra::{Matrix3, SMatrix, SVector};

use super::block::Block;
use super::comparison::Comparison;
use crate::region::geometry::{
    Linear, Point, PointPair, Polygon, Pose, Transform, affine, similarity,
};

/// Blocks that correlate less than this are left out.
const MIN_CORRELATION: f32 = 0.4;
/// The usable blocks that it takes to fit a similarity, affine, or any homography.
const BLOCKS_FOR_SIMILARITY: usize = 2;
const BLOCKS_FOR_AFFINE: usize = 14;
const BLOCKS_FOR_HOMOGRAPHY: usize = 40;
/// The share of the Hessian's diagonal that damps each parameter, in case the blocks do not
/// determine it.
const DAMPING: f32 = 0.002;
/// The factor on the damping of a parameter that is not free, which holds it at zero.
const FROZEN: f32 = 1e9;
/// A block's weight is divided by how far its correlation is below this, so the best count most.
const WEIGHT_POLE: f32 = 1.15;
/// The pose has settled once no block moves by more than this many steps.
const SETTLED: f32 = 0.12;

/// Two shifts, size and turn; aspect and shear; two of perspective.
type Parameters = SVector<f32, 8>;

/// Improves `pose` at most `iterations` times, and returns it with the blocks as it leaves them.
pub(super) fn align(
    comparison: &Comparison,
    mut pose: Pose,
    iterations: usize,
) -> (Pose, Vec<Block>) {
    let mut blocks = comparison.measure(&pose);
    for _ in 0..iterations {
        let Some((correction, farthest)) = correction(&blocks, comparison.step) else { break };
        pose = pose.then(&correction.inverse());
        if farthest < SETTLED * comparison.step {
            break;
        }
        blocks = comparison.measure(&pose);
    }
    (pose, blocks)
}

/// The map from each point of the picture to where the source shows the same, and the farthest that
/// it moves a block.
fn correction(blocks: &[Block], step: f32) -> Option<(Pose, f32)> {
    let usable = || blocks.iter().filter(|block| block.correlation > MIN_CORRELATION);
    let free = match usable().count() {
        BLOCKS_FOR_HOMOGRAPHY.. => 8,
        BLOCKS_FOR_AFFINE.. => 6,
        BLOCKS_FOR_SIMILARITY.. => 4,
        _ => return None,
    };
    // Coordinates count from the middle of those blocks, in units of their spread.
    let extent = Polygon::around(usable().map(|block| block.middle), 4.0 * step);
    let middle = extent.middle();
    let unit = (extent.0[0] - middle).amax();

    let mut hessian = SMatrix::<f32, 8, 8>::zeros();
    let mut rhs = Parameters::zeros();
    for block in usable() {
        let [u, v] = ((block.middle - middle) / unit).into();
        // How each parameter moves the block in x, and in y.
        let jacobian = SMatrix::<f32, 8, 2>::from([
            [1.0, 0.0, u, -v, u, v, u * u, u * v],
            [0.0, 1.0, v, u, -v, u, u * v, v * v],
        ]);
        let weight =
            (block.correlation - MIN_CORRELATION).powi(2) / (WEIGHT_POLE - block.correlation);
        hessian += jacobian * (block.hessian * weight) * jacobian.transpose();
        rhs += jacobian * (block.rhs * weight);
    }
    let damping = DAMPING * (hessian[(0, 0)] + hessian[(1, 1)]);
    for parameter in 0..8 {
        hessian[(parameter, parameter)] += damping * if parameter < free { 1.0 } else { FROZEN };
    }
    let change = hessian.cholesky()?.solve(&rhs) * (step / unit);

    let [x, y, size, turn, aspect, shear, tilt_x, tilt_y] = change.cast::<f64>().into();
    // Each inner array is a column.
    let matrix = Matrix3::from([
        [1.0 + size + aspect, shear + turn, -tilt_x],
        [shear - turn, 1.0 + size - aspect, -tilt_y],
        [x, y, 1.0],
    ]);
    let to_units = Pose::affine(Linear::identity() / unit, middle, Point::zeros());
    let correction = to_units.then(&Pose(matrix)).then(&to_units.inverse());
    let moves = extent.0.iter().map(|&corner| (correction.apply(corner) - corner).norm());
    let farthest = moves.fold(0.0, f32::max);
    change.iter().all(|value| value.is_finite()).then_some((correction, farthest))
}

/// The pose that takes pixels to pixels and is nearest to `pose` at the picture's `point`.
pub(super) fn pixel_to_pixel(pose: Pose, point: Point) -> Pose {
    let in_photo = pose.inverse().apply(point);
    let turn = Transform::nearest(pose.linear_at(in_photo)).linear();
    Pose::affine(turn, Point::zeros(), (point - turn * in_photo).map(f32::round))
}

/// The simplest pose that is within `tolerance` of `pose` over the picture's `area`: one that takes
/// pixels to pixels, the `proposed` one, a similarity, or an affine map.
pub(super) fn simplest(pose: Pose, proposed: Option<Pose>, area: &Polygon, tolerance: f32) -> Pose {
    let inverse = pose.inverse();
    let pairs = area.0.iter().map(|&to| PointPair { from: inverse.apply(to), to, weight: 1.0 });
    let linear = pose.linear_at(inverse.apply(area.middle()));

    let simpler = [
        Some(pixel_to_pixel(pose, area.middle())),
        proposed,
        Some(similarity(pairs.clone(), linear.determinant() < 0.0)),
        affine(pairs.clone()),
    ];
    let is_near = |other: &Pose| {
        pairs.clone().all(|pair| (other.apply(pair.from) - pair.to).amax() <= tolerance)
    };
    simpler.into_iter().flatten().find(is_near).unwrap_or(pose)
}
