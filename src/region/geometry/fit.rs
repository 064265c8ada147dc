//! Least-squares fits of a pose to pairs of points.

use super::{Linear, Point, Pose};

/// A point of the photo, and where the picture has it.
#[derive(Clone, Copy)]
pub(in crate::region) struct PointPair {
    pub from: Point,
    pub to: Point,
    pub weight: f32,
}

/// The weighted means of some pairs, and their second moments about those means.
struct Moments {
    from: Point,
    to: Point,
    from_by_from: Linear,
    to_by_from: Linear,
}

impl Moments {
    fn of(pairs: impl Iterator<Item = PointPair> + Clone) -> Self {
        let total: f32 = pairs.clone().map(|pair| pair.weight).sum();
        let from = pairs.clone().map(|pair| pair.from * pair.weight).sum::<Point>() / total;
        let to = pairs.clone().map(|pair| pair.to * pair.weight).sum::<Point>() / total;
        let mut from_by_from = Linear::zeros();
        let mut to_by_from = Linear::zeros();
        for pair in pairs {
            let weighted = (pair.from - from).transpose() * pair.weight;
            from_by_from += (pair.from - from) * weighted;
            to_by_from += (pair.to - to) * weighted;
        }
        Self { from, to, from_by_from, to_by_from }
    }
}

/// The best pose that only moves, turns and resizes, after mirroring if it is `mirrored`.
pub(in crate::region) fn similarity(
    pairs: impl Iterator<Item = PointPair> + Clone,
    mirrored: bool,
) -> Pose {
    let Moments { from, to, from_by_from, to_by_from } = Moments::of(pairs);
    let mirror = Linear::new(if mirrored { -1.0 } else { 1.0 }, 0.0, 0.0, 1.0);
    let cross = to_by_from * mirror / from_by_from.trace();
    // The cosine and sine of the turn, each times the scale.
    let cos = cross.m11 + cross.m22;
    let sin = cross.m21 - cross.m12;
    Pose::affine(Linear::new(cos, -sin, sin, cos) * mirror, from, to)
}

/// The best affine pose, unless the points lie on one line.
pub(in crate::region) fn affine(pairs: impl Iterator<Item = PointPair> + Clone) -> Option<Pose> {
    let Moments { from, to, from_by_from, to_by_from } = Moments::of(pairs);
    Some(Pose::affine(to_by_from * from_by_from.try_inverse()?, from, to))
}
