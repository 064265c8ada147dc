//! The map from one picture's points to another's.

use nalgebra::{Matrix3, Vector3};

use super::{HalfPlane, Linear, Point, Polygon};
use crate::photo::Rect;

/// A homography. Unless it is called an inverse, it takes an indexed photo's points to those of the
/// picture that is matched with it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Pose(pub Matrix3<f64>);

impl Pose {
    pub const IDENTITY: Self = Self(Matrix3::new(1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0));

    /// The map that applies `linear` around the point `from`, and puts that point at `to`.
    pub fn affine(linear: Linear, from: Point, to: Point) -> Self {
        let linear = linear.cast::<f64>();
        let shift = to.cast::<f64>() - linear * from.cast::<f64>();
        let mut matrix = linear.to_homogeneous();
        matrix.fixed_view_mut::<2, 1>(0, 2).copy_from(&shift);
        Self(matrix)
    }

    /// The map that multiplies coordinates by `factor`.
    pub fn scaling(factor: f32) -> Self {
        Self::affine(Linear::identity() * factor, Point::zeros(), Point::zeros())
    }

    /// The fraction of the first of `frames` that it takes into the second.
    pub fn measure_coverage(&self, frames: [Rect; 2]) -> f32 {
        Polygon::from(frames[0]).clipped(self.preimage(frames[1])).area() / frames[0].area() as f32
    }

    pub fn of_rows(rows: [[f64; 3]; 3]) -> Self {
        Self(Matrix3::from(rows).transpose())
    }

    /// Its matrix a row at a time, scaled so that its last value is 1 or -1 unless that is 0.
    pub fn rows(&self) -> [[f64; 3]; 3] {
        let last = self.0[(2, 2)].abs();
        let matrix = if last > f64::EPSILON { self.0 / last } else { self.0 };
        // Adding zero turns -0 into 0.
        matrix.add_scalar(0.0).transpose().into()
    }

    #[inline]
    pub fn apply(&self, point: Point) -> Point {
        let mapped = self.0 * Vector3::new(point.x.into(), point.y.into(), 1.0);
        (mapped.xy() / mapped.z).cast()
    }

    /// The inverse map. That of a singular one takes every point to NaN.
    pub fn inverse(&self) -> Self {
        Self(self.0.try_inverse().unwrap_or(Matrix3::repeat(f64::NAN)))
    }

    /// This map, followed by `next`.
    pub fn then(&self, next: &Self) -> Self {
        Self(next.0 * self.0)
    }

    /// What it does to small steps from `point`.
    pub fn linear_at(&self, point: Point) -> Linear {
        let mapped = self.0 * Vector3::new(point.x.into(), point.y.into(), 1.0);
        let perspective = mapped.xy() / mapped.z * self.0.fixed_view::<1, 2>(2, 0);
        ((self.0.fixed_view::<2, 2>(0, 0) - perspective) / mapped.z).cast()
    }

    /// How much it enlarges lengths around `point`, on average over the directions.
    pub fn scale_at(&self, point: Point) -> f32 {
        self.linear_at(point).determinant().abs().sqrt()
    }

    /// How far it turns things around `point`, in degrees clockwise after any mirroring.
    pub fn angle_at(&self, point: Point) -> f32 {
        let mut linear = self.linear_at(point);
        if linear.determinant() < 0.0 {
            linear.column_mut(0).neg_mut();
        }
        (linear.m21 - linear.m12 + 0.0).atan2(linear.m11 + linear.m22).to_degrees()
    }

    /// How much more it stretches one direction than the other around `point`: 1 or more.
    pub fn squeeze_at(&self, point: Point) -> f32 {
        let linear = self.linear_at(point);
        // For the ratio r of the two singular values, this is (r + 1/r) / 2.
        let half = linear.norm_squared() / (2.0 * linear.determinant().abs());
        half + (half * half - 1.0).max(0.0).sqrt()
    }

    /// The four half-planes whose common points it takes into `area`.
    pub(in crate::region) fn preimage(&self, area: Rect) -> [HalfPlane; 4] {
        // A point lands right of `left` if x / w ≥ left, which is linear in the point: x - w · left ≥ 0.
        let x = self.0.row(0).transpose();
        let y = self.0.row(1).transpose();
        let w = self.0.row(2).transpose();
        let left = f64::from(area.x);
        let top = f64::from(area.y);
        let right = left + f64::from(area.width);
        let bottom = top + f64::from(area.height);
        [x - w * left, w * right - x, y - w * top, w * bottom - y].map(|line| {
            let line = (line / line.xy().norm()).cast::<f32>();
            HalfPlane { normal: -line.xy(), limit: line.z }
        })
    }
}
