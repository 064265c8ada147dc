//! Measuring how alike two pictures are in small square blocks.
//!
//! A block is 9×9 samples of each picture, which give 8×8 values and gradients. Sixteen blocks are
//! measured at once, one in each lane, so that no sum runs across lanes.

use fearless_simd::{f32x16, prelude::*};
use nalgebra::Matrix2;

use crate::keypoint::Plane;
use crate::region::geometry::{Point, Pose};

/// A block's side, in steps between samples.
pub(super) const SIDE: usize = 8;
pub(super) const LANES: usize = 16;
/// Added to a block's variance and squared gradient, so that two flat blocks do not correlate.
const ROUNDING_NOISE: f32 = 0.02;
/// This share of a block's gradients may leak into its weakest direction, as on a jagged edge.
const EDGE_LEAK: f32 = 0.01;

/// One picture's samples of sixteen blocks.
pub(super) type Samples = [[[f32; LANES]; SIDE + 1]; SIDE + 1];

/// What one of the two pictures shows in a block, in grey levels and steps.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stats {
    pub mean: f32,
    pub variance: f32,
    /// The mean squared gradient, less that of an even slope.
    pub texture: f32,
    /// The share of that in its weakest direction: 0 for a straight edge, and at most a half.
    pub roundness: f32,
    pub darkest: f32,
}

/// A square of the picture, compared with what the pose puts there.
#[derive(Clone, Copy, Debug)]
pub(super) struct Block {
    pub middle: Point,
    pub source: Stats,
    pub picture: Stats,
    /// The correlation of the two's values.
    pub correlation: f32,
    /// That of their gradients, which smooth shading does not sway.
    pub texture_correlation: f32,
    /// That of their gradients in the direction where those are weakest. Any two edges can be laid on
    /// each other, but only the same thing also varies in the same way along its edges.
    pub fine_correlation: f32,
    /// The normal equations of Lucas and Kanade, `hessian · shift = rhs`, for the shift in steps at which
    /// the source would fit best.
    pub hessian: Matrix2<f32>,
    /// Their right-hand side.
    pub rhs: Point,
}

/// The samples of the blocks at `middles`, which lie `step` apart in the picture. `to_plane` takes
/// the picture's points to those of the `plane`'s.
#[inline(always)]
pub(super) fn sample<S: Simd>(
    simd: S,
    plane: &Plane,
    to_plane: &Pose,
    middles: &[Point],
    step: f32,
) -> Samples {
    let middle = |lane: usize| middles[lane.min(middles.len() - 1)];
    let across = f32x16::from_fn(simd, |lane| middle(lane).x);
    let down = f32x16::from_fn(simd, |lane| middle(lane).y);
    let map = to_plane.0.cast::<f32>();
    let offset = |index: usize| (index as f32 - SIDE as f32 / 2.0) * step;
    let mut samples = [[[0.0; LANES]; SIDE + 1]; SIDE + 1];
    for (row, samples) in samples.iter_mut().enumerate() {
        let y = down + offset(row);
        let values: [_; SIDE + 1] = plane.sample(
            simd,
            #[inline(always)]
            |column| {
                let x = across + offset(column);
                let depth = (x * map.m31 + (y * map.m32 + map.m33)).recip();
                let plane_x = (x * map.m11 + (y * map.m12 + map.m13)) * depth;
                [plane_x, (x * map.m21 + (y * map.m22 + map.m23)) * depth]
            },
        );
        for (sample, value) in samples.iter_mut().zip(values) {
            *sample = value.to_array();
        }
    }
    samples
}

/// The value, and the gradient in x and in y, of the source and then of the picture.
const SIGNALS: usize = 6;
/// Where each picture's three begin among those.
const SOURCE: usize = 0;
const PICTURE: usize = 3;

/// Compares the samples of the blocks at `middles`, and appends the results to `blocks`.
#[inline(always)]
pub(super) fn measure<S: Simd>(
    simd: S,
    source: &Samples,
    picture: &Samples,
    middles: &[Point],
    blocks: &mut Vec<Block>,
) {
    let zero = f32x16::splat(simd, 0.0);
    let mut sums = [zero; SIGNALS];
    let mut products = [[zero; SIGNALS]; SIGNALS];
    for row in 0..SIDE {
        for column in 0..SIDE {
            let [a, a_x, a_y] = signals(simd, source, row, column);
            let [b, b_x, b_y] = signals(simd, picture, row, column);
            let values = [a, a_x, a_y, b, b_x, b_y];
            for i in 0..SIGNALS {
                sums[i] += values[i];
                for j in 0..=i {
                    products[i][j] += values[i] * values[j];
                }
            }
        }
    }
    // The sums become means, and the products covariances.
    let share = ((SIDE * SIDE) as f32).recip();
    for i in 0..SIGNALS {
        sums[i] *= share;
        for j in 0..=i {
            products[i][j] = products[i][j] * share - sums[i] * sums[j];
            products[j][i] = products[i][j];
        }
    }
    let darkest = [least(simd, source), least(simd, picture)];
    for (lane, &middle) in middles.iter().enumerate() {
        let means =
            [sums[SOURCE][lane] + source[0][0][lane], sums[PICTURE][lane] + picture[0][0][lane]];
        let covariance = |i: usize, j: usize| products[i][j][lane];
        blocks.push(Block::new(middle, means, [darkest[0][lane], darkest[1][lane]], covariance));
    }
}

/// The value and the gradient amid four samples. The value counts from the block's first sample,
/// which keeps its square small.
#[inline(always)]
fn signals<S: Simd>(simd: S, samples: &Samples, row: usize, column: usize) -> [f32x16<S>; 3] {
    let top_left = f32x16::from_slice(simd, &samples[row][column]);
    let top_right = f32x16::from_slice(simd, &samples[row][column + 1]);
    let bottom_left = f32x16::from_slice(simd, &samples[row + 1][column]);
    let bottom_right = f32x16::from_slice(simd, &samples[row + 1][column + 1]);
    let total = top_left + top_right + bottom_left + bottom_right;
    let falling = bottom_right - top_left;
    let rising = top_right - bottom_left;
    let first = f32x16::from_slice(simd, &samples[0][0]);
    [total * 0.25 - first, (falling + rising) * 0.5, (falling - rising) * 0.5]
}

#[inline(always)]
fn least<S: Simd>(simd: S, samples: &Samples) -> f32x16<S> {
    let mut least = f32x16::splat(simd, f32::MAX);
    for sample in samples.as_flattened() {
        least = least.min(f32x16::from_slice(simd, sample));
    }
    least
}

impl Block {
    /// From the `covariance` of any two of the [`SIGNALS`].
    #[inline(always)]
    fn new(
        middle: Point,
        means: [f32; 2],
        darkest: [f32; 2],
        covariance: impl Fn(usize, usize) -> f32,
    ) -> Self {
        // Below, `a` is the source and `b` the picture. SOURCE tensor has the covariances of two gradients.
        let tensor = |i: usize, j: usize| Matrix2::from_fn(|r, c| covariance(i + 1 + r, j + 1 + c));
        let aa = tensor(SOURCE, SOURCE);
        let bb = tensor(PICTURE, PICTURE);
        let ab = tensor(SOURCE, PICTURE);
        let stats = |side: usize, signal: usize, tensor: &Matrix2<f32>| Stats {
            mean: means[side],
            variance: covariance(signal, signal).max(0.0) + ROUNDING_NOISE,
            texture: tensor.trace().max(0.0) + ROUNDING_NOISE,
            roundness: weakest_direction(*tensor).dot(tensor) / (tensor.trace() + ROUNDING_NOISE),
            darkest: darkest[side],
        };
        let source = stats(0, SOURCE, &aa);
        let picture = stats(1, PICTURE, &bb);

        let projector = weakest_direction(aa / source.texture + bb / picture.texture);
        let weak_a = projector.dot(&aa) + EDGE_LEAK * source.texture + ROUNDING_NOISE;
        let weak_b = projector.dot(&bb) + EDGE_LEAK * picture.texture + ROUNDING_NOISE;

        // Each picture is scaled to a deviation of 1, and the gradient is the mean of the two.
        let unit_a = source.variance.sqrt().recip();
        let unit_b = picture.variance.sqrt().recip();
        let both = (ab + ab.transpose()) * (unit_a * unit_b);
        let with_value = |value: usize| {
            let gradient =
                |i: usize| Point::new(covariance(i + 1, value), covariance(i + 2, value));
            (gradient(SOURCE) * unit_a + gradient(PICTURE) * unit_b) * 0.5
        };
        Self {
            middle,
            source,
            picture,
            correlation: covariance(SOURCE, PICTURE) * unit_a * unit_b,
            texture_correlation: ab.trace() / (source.texture * picture.texture).sqrt(),
            fine_correlation: projector.dot(&ab) / (weak_a * weak_b).sqrt(),
            hessian: (aa / source.variance + bb / picture.variance + both) * 0.25,
            rhs: with_value(PICTURE) * unit_b - with_value(SOURCE) * unit_a,
        }
    }

    /// The share of the block's variance that still differs once the source has moved a little.
    pub fn misfit(&self) -> f32 {
        /// Added to the diagonal of the Hessian, which keeps the move to about a step.
        const DAMPING: f32 = 0.02;
        let hessian = self.hessian + Matrix2::identity() * DAMPING;
        let shift = hessian.try_inverse().map_or(Point::zeros(), |inverse| inverse * self.rhs);
        1.0 - self.correlation - self.rhs.dot(&shift) / 2.0
    }
}

/// The matrix that projects on the direction in which a structure `tensor` is weakest.
#[inline(always)]
fn weakest_direction(tensor: Matrix2<f32>) -> Matrix2<f32> {
    let twice_angle = Point::new(tensor.m11 - tensor.m22, 2.0 * tensor.m12);
    let [cos, sin] = (twice_angle / (twice_angle.norm() + f32::EPSILON)).into();
    Matrix2::new(1.0 - cos, -sin, -sin, 1.0 + cos) * 0.5
}
