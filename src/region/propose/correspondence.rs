//! A keypoint of the picture and one of a photo whose codes are near. Each such pair implies a pose.

use crate::keypoint::Keypoint;
use crate::region::geometry::{Linear, Point, PointPair, Pose};
use crate::region::thresholds::SAME_KEYPOINT;

/// A keypoint is found again within this many pixels of its level.
const POSITION_ERROR: f32 = 2.5;
/// The error of the turn and size that one correspondence implies, as a share of any length.
const FRAME_ERROR: f32 = 0.5;
/// The error in where one correspondence puts another, as a share of the distance between them.
const OFFSET_ERROR: f32 = 0.3;
/// Two keypoints within this many pixels of the coarser level are the same corner.
const SAME_CORNER_RADIUS: f32 = 3.0;
/// Added to a correspondence's weight in a fit, so that one whose codes are barely near still counts.
const MIN_FIT_WEIGHT: f32 = 0.1;

#[derive(Clone, Copy, Debug)]
pub(in crate::region) struct Correspondence {
    /// The keypoint in the photo, and in the picture.
    pub from: Point,
    pub to: Point,
    /// What takes the first one's frame to the second's.
    pub linear: Linear,
    /// The size of the picture's keypoint.
    pub scale: f32,
    /// From 0, for codes that are barely near, to about 1.
    pub weight: f32,
}

/// The weight of two codes that are `distance` bits apart.
pub(super) fn nearness(distance: u8) -> f32 {
    /// Codes this far apart weigh 1. It is typical of a keypoint that is found again.
    const NEAR: u8 = 6;
    (f32::from(SAME_KEYPOINT.saturating_sub(distance)) / f32::from(SAME_KEYPOINT - NEAR)).powi(2)
}

impl Correspondence {
    pub fn new(stored: Keypoint, query: Keypoint, mirrored: bool, weight: f32) -> Self {
        let turn = if mirrored { query.angle + stored.angle } else { query.angle - stored.angle };
        let (sin, cos) = turn.sin_cos();
        let linear = if mirrored {
            Linear::new(cos, sin, sin, -cos)
        } else {
            Linear::new(cos, -sin, sin, cos)
        };
        Self {
            from: stored.at.into(),
            to: query.at.into(),
            linear: linear * (query.scale() / stored.scale()),
            scale: query.scale(),
            weight,
        }
    }

    pub fn is_mirrored(&self) -> bool {
        self.linear.determinant() < 0.0
    }

    /// By how many levels of the pyramid the picture's keypoint is coarser than the photo's. Each
    /// level doubles the area.
    pub fn level_shift(&self) -> i8 {
        self.linear.determinant().abs().log2().round() as i8
    }

    pub fn pose(&self) -> Pose {
        Pose::affine(self.linear, self.from, self.to)
    }

    /// Whether it turns and resizes about as `linear` does.
    #[inline]
    fn has_frame(&self, linear: &Linear) -> bool {
        let size = (self.linear.norm_squared() * linear.norm_squared()).sqrt();
        (self.linear - linear).norm_squared() < FRAME_ERROR.powi(2) * size
    }

    /// Whether both could be true together, given how rough the pose of one keypoint is.
    #[inline]
    pub fn is_compatible(&self, other: &Self) -> bool {
        let offset = other.to - self.to;
        let error = (self.linear + other.linear) / 2.0 * (other.from - self.from) - offset;
        other.has_frame(&self.linear)
            && error.norm()
                < OFFSET_ERROR * offset.norm() + POSITION_ERROR * self.scale.max(other.scale)
    }

    /// Whether it is an inlier of the affine `pose`, whose linear part is `linear`.
    #[inline]
    pub fn fits(&self, pose: &Pose, linear: &Linear) -> bool {
        let tolerance = POSITION_ERROR * self.scale + 1.0;
        (pose.apply(self.from) - self.to).norm_squared() < tolerance * tolerance
            && self.has_frame(linear)
    }

    /// Whether both are the same corner, as neighbouring levels of the pyramid find it.
    #[inline]
    pub fn is_same_corner(&self, other: &Self) -> bool {
        (self.to - other.to).norm_squared()
            < (SAME_CORNER_RADIUS * self.scale.max(other.scale)).powi(2)
    }

    /// Its middle and the tips of its two axes, by which a fit takes its frame into account too.
    pub fn point_pairs(&self) -> [PointPair; 3] {
        /// A frame is as exact as two points this many pixels of its level apart.
        const AXIS: f32 = 5.0;
        let length = AXIS * self.scale / self.linear.column(0).norm();
        let weight = (self.weight + MIN_FIT_WEIGHT) / (self.scale * self.scale);
        let pair = |step: Point| PointPair {
            from: self.from + step,
            to: self.to + self.linear * step,
            weight,
        };
        [pair(Point::zeros()), pair(Point::x() * length), pair(Point::y() * length)]
    }
}
