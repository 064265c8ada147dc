//! How one picture lies on another, and the outlines of the regions that they share.

mod fit;
mod polygon;
mod pose;
#[cfg(test)]
mod tests;
mod transform;

pub(super) use self::fit::{PointPair, affine, similarity};
pub(super) use self::polygon::{HalfPlane, Polygon};
pub(crate) use self::pose::Pose;
pub use self::transform::Transform;

/// A position in a picture. Pixel `(0, 0)` covers the square from `[0, 0]` to `[1, 1]`.
pub(super) type Point = nalgebra::Vector2<f32>;
/// A turn, a change of size, a shear or a mirroring.
pub(super) type Linear = nalgebra::Matrix2<f32>;

/// The exact shape of a match between a first picture and a second: a photo and a crop of it, or
/// sides `a` and `b` of a pair. Pixel `(0, 0)` covers the square from `[0, 0]` to `[1, 1]`.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Geometry {
    /// How far the second is turned, in degrees clockwise from -180 to 180, after any mirroring of
    /// left and right.
    pub angle: f64,
    /// The corners of the region in the first, in order. It is convex.
    pub corners: Vec<[f64; 2]>,
    /// The matrix that takes a point `(x, y, 1)` of the first to the second, a row at a time.
    pub homography: [[f64; 3]; 3],
}

impl Geometry {
    pub(crate) fn get_pose(&self) -> Pose {
        Pose::of_rows(self.homography)
    }

    /// The corners of the region in the second picture.
    pub fn mapped_corners(&self) -> Vec<[f64; 2]> {
        let pose = self.get_pose();
        let mapped = |&[x, y]: &[f64; 2]| pose.apply(Point::new(x as f32, y as f32)).cast().into();
        self.corners.iter().map(mapped).collect()
    }
}
