//! Convex polygons: the outlines of regions.

use std::ops::Range;

use super::{Point, Pose};
use crate::photo::Rect;

/// Rounding may put a corner this many pixels outside a line that it lies on.
const ROUNDING: f32 = 0.01;

/// The points whose product with `normal`, of length 1, is at most `limit`.
#[derive(Clone, Copy, Debug)]
pub(in crate::region) struct HalfPlane {
    pub normal: Point,
    pub limit: f32,
}

impl HalfPlane {
    /// How far outside `point` is.
    #[inline]
    pub fn excess(&self, point: Point) -> f32 {
        self.normal.dot(&point) - self.limit
    }

    /// Whether `point` lies in each of `sides`, with no allowance for rounding.
    #[inline]
    pub fn all_contain(sides: &[Self], point: Point) -> bool {
        sides.iter().all(|side| side.excess(point) <= 0.0)
    }
}

/// A convex polygon. Its corners may run either way round, and an empty one has none.
#[derive(Clone, Debug, Default, PartialEq)]
pub(in crate::region) struct Polygon(pub Vec<Point>);

impl From<Rect> for Polygon {
    fn from(Rect { x, y, width, height }: Rect) -> Self {
        let left = x as f32;
        let top = y as f32;
        let right = (x + width) as f32;
        let bottom = (y + height) as f32;
        let corners = [[left, top], [right, top], [right, bottom], [left, bottom]];
        Self(corners.map(Point::from).into())
    }
}

impl Polygon {
    pub fn edges(&self) -> impl Iterator<Item = (Point, Point)> {
        self.0.iter().copied().zip(self.0.iter().copied().cycle().skip(1))
    }

    /// Positive if the corners run clockwise.
    fn signed_area(&self) -> f32 {
        let Some(&first) = self.0.first() else { return 0.0 };
        self.edges().map(|(a, b)| (a - first).perp(&(b - first))).sum::<f32>() / 2.0
    }

    pub fn area(&self) -> f32 {
        self.signed_area().abs()
    }

    /// The mean of its corners.
    pub fn middle(&self) -> Point {
        self.0.iter().sum::<Point>() / self.0.len() as f32
    }

    pub fn mapped(&self, pose: &Pose) -> Self {
        Self(self.0.iter().map(|&corner| pose.apply(corner)).collect())
    }

    /// The half-planes whose intersection it is.
    pub fn sides(&self) -> Vec<HalfPlane> {
        let outward = self.signed_area().signum();
        let side = |(a, b): (Point, Point)| {
            let normal = Point::new(b.y - a.y, a.x - b.x).try_normalize(ROUNDING)? * outward;
            Some(HalfPlane { normal, limit: normal.dot(&a) })
        };
        self.edges().filter_map(side).collect()
    }

    /// Its part that lies in all of `sides`, by the method of Sutherland and Hodgman.
    pub fn clipped(&self, sides: impl IntoIterator<Item = HalfPlane>) -> Self {
        let mut polygon = self.clone();
        for side in sides {
            polygon = polygon.clipped_by(side);
        }
        polygon
    }

    fn clipped_by(&self, side: HalfPlane) -> Self {
        let mut corners = Vec::with_capacity(self.0.len() + 1);
        for (a, b) in self.edges() {
            let a_excess = side.excess(a);
            let b_excess = side.excess(b);
            let a_is_inside = a_excess <= ROUNDING;
            let b_is_inside = b_excess <= ROUNDING;
            if a_is_inside {
                corners.push(a);
            }
            if a_is_inside != b_is_inside {
                let crossing = (a_excess / (a_excess - b_excess)).clamp(0.0, 1.0);
                corners.push(a.lerp(&b, crossing));
            }
        }
        Self(corners)
    }

    /// Its points that are at least `margin` inside.
    pub fn shrink(&self, margin: f32) -> Self {
        self.clipped(
            self.sides().into_iter().map(|side| HalfPlane { limit: side.limit - margin, ..side }),
        )
    }

    /// Those of `axis_count` × `axis_count` evenly spaced points in its box that lie in it.
    pub fn spread_points(&self, axis_count: u32) -> Vec<Point> {
        let [low, _, high, _] = Self::around(self.0.iter().copied(), 0.0).0[..] else {
            return Vec::new();
        };
        let sides = self.sides();
        let points = (0..axis_count.pow(2)).map(|index| {
            let cell = Point::new((index % axis_count) as f32, (index / axis_count) as f32)
                .add_scalar(0.5);
            low + (high - low).component_mul(&cell) / axis_count as f32
        });
        points.filter(|&point| HalfPlane::all_contain(&sides, point)).collect()
    }

    /// The range of x that it covers at `y`, which is empty if it covers none.
    pub fn intersect_row(&self, y: f32) -> Range<f32> {
        let crossing_edges = self.edges().filter(|(a, b)| (a.y <= y) != (b.y <= y));
        let crossings = crossing_edges.map(|(a, b)| a.x + (b.x - a.x) * (y - a.y) / (b.y - a.y));
        crossings.fold(f32::MAX..0.0, |range, x| range.start.min(x)..range.end.max(x))
    }

    /// The area that both cover.
    pub fn shared(&self, other: &Self) -> f32 {
        if other.area() > 0.0 { self.clipped(other.sides()).area() } else { 0.0 }
    }

    /// Whether more than half of the smaller of the two lies in the other.
    pub fn mostly_meets(&self, other: &Self) -> bool {
        2.0 * self.shared(other) > self.area().min(other.area())
    }

    pub fn contains(&self, point: Point) -> bool {
        !self.0.is_empty() && self.sides().iter().all(|side| side.excess(point) <= ROUNDING)
    }

    /// Without the corners that lie within `tolerance` of the line between their neighbours.
    pub fn simplified(mut self, tolerance: f32) -> Self {
        while self.0.len() > 3 {
            let count = self.0.len();
            let bulge = |i: usize| {
                let before = self.0[(i + count - 1) % count];
                let chord = self.0[(i + 1) % count] - before;
                chord.perp(&(self.0[i] - before)).abs() / chord.norm().max(ROUNDING)
            };
            match (0..count).min_by(|&a, &b| bulge(a).total_cmp(&bulge(b))) {
                Some(flattest) if bulge(flattest) < tolerance => self.0.remove(flattest),
                _ => break,
            };
        }
        self
    }

    /// The box around it and `margin` more, to the nearest pixel, cut to `frame`.
    pub fn bounds(&self, margin: f32, frame: Rect) -> Rect {
        let span = |axis: usize, start: u32, length: u32| {
            let values = self.0.iter().map(|corner| corner[axis]);
            let low = values.clone().fold(f32::MAX, f32::min) - margin;
            let high = values.fold(f32::MIN, f32::max) + margin;
            let low = (low.round() as u32).clamp(start, start + length);
            let high = (high.round() as u32).clamp(start, start + length);
            (low, high.saturating_sub(low))
        };
        let (x, width) = span(0, frame.x, frame.width);
        let (y, height) = span(1, frame.y, frame.height);
        Rect { x, y, width, height }
    }

    /// The box around `points` and `margin` more.
    pub fn around(points: impl IntoIterator<Item = Point>, margin: f32) -> Self {
        let mut points = points.into_iter();
        let Some(first) = points.next() else { return Self::default() };
        let mut low = first;
        let mut high = first;
        for point in points {
            low = low.inf(&point);
            high = high.sup(&point);
        }
        let low = low.add_scalar(-margin);
        let high = high.add_scalar(margin);
        Self(vec![low, Point::new(high.x, low.y), high, Point::new(low.x, high.y)])
    }
}
