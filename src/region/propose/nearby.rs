//! Finding the keypoints around a point.

use std::ops::RangeInclusive;

use crate::Code;
use crate::keypoint::Keypoint;
use crate::region::geometry::Point;

/// Among up to this many keypoints, a pass over all of them is quicker than sorting them first.
const FEW_KEYPOINTS: usize = 8192;
/// A search begins this many pixels around its point, on the level of scale 1, and doubles that.
const FIRST_RADIUS: f32 = 32.0;
/// No picture is as wide as this many pixels.
const LAST_RADIUS: f32 = 1e9;

/// A picture's keypoints, for many searches.
pub(super) struct KeypointMap<'a> {
    pub all: &'a [(Keypoint, Code)],
    /// Those of each level, from top to bottom. It is empty if there are few.
    levels: Vec<Vec<(Keypoint, Code)>>,
}

impl<'a> KeypointMap<'a> {
    pub fn new(all: &'a [(Keypoint, Code)]) -> Self {
        let mut sorted = if all.len() > FEW_KEYPOINTS { all.to_vec() } else { Vec::new() };
        sorted.sort_by(|(a, _), (b, _)| a.level.cmp(&b.level).then(a.at[1].total_cmp(&b.at[1])));
        let levels = sorted.chunk_by(|(a, _), (b, _)| a.level == b.level).map(Vec::from).collect();
        Self { all, levels }
    }

    /// The same as [`nearest`] among all of them.
    pub fn nearest(
        &self,
        point: Point,
        levels: RangeInclusive<i8>,
        count: usize,
    ) -> Vec<(Keypoint, Code)> {
        if self.levels.is_empty() {
            return nearest(self.all.iter().copied(), point, levels, count);
        }
        let mut radius = FIRST_RADIUS;
        loop {
            let mut within = Vec::new();
            for level in self.levels.iter().filter(|level| levels.contains(&level[0].0.level)) {
                let reach = radius * level[0].0.scale().sqrt();
                let first = level.partition_point(|(keypoint, _)| keypoint.at[1] < point.y - reach);
                let band = level[first..]
                    .iter()
                    .take_while(|(keypoint, _)| keypoint.at[1] <= point.y + reach);
                within.extend(band.filter(|(keypoint, _)| {
                    (Point::from(keypoint.at) - point).norm_squared() <= reach * reach
                }));
            }
            if within.len() >= count || radius > LAST_RADIUS {
                return nearest(within.into_iter(), point, levels, count);
            }
            radius *= 2.0;
        }
    }
}

/// The `count` of `keypoints` on `levels` that are nearest to `point`, for their size.
pub(super) fn nearest<T>(
    keypoints: impl Iterator<Item = (Keypoint, T)>,
    point: Point,
    levels: RangeInclusive<i8>,
    count: usize,
) -> Vec<(Keypoint, T)> {
    // The bits of floats that are not negative have the order of their values.
    let distance_key = |keypoint: &Keypoint| {
        let squared = (Point::from(keypoint.at) - point).norm_squared();
        (squared / keypoint.scale()).to_bits()
    };
    let capacity = 4 * count;
    let mut kept: Vec<(u32, (Keypoint, T))> = Vec::with_capacity(capacity);
    // Trimming now and then gives a limit that nearly all of the rest fail at once.
    let mut limit = u32::MAX;
    for item in keypoints {
        let key = distance_key(&item.0);
        if key < limit && levels.contains(&item.0.level) {
            kept.push((key, item));
            if kept.len() == capacity {
                limit = keep_least(&mut kept, count);
            }
        }
    }
    if kept.len() > count {
        keep_least(&mut kept, count);
    }
    kept.into_iter().map(|(_, item)| item).collect()
}

/// Keeps the `count` items of least key, out of more. Returns the least key that it dropped.
fn keep_least<T>(items: &mut Vec<(u32, T)>, count: usize) -> u32 {
    let (_, &mut (first_dropped, _), _) = items.select_nth_unstable_by_key(count, |&(key, _)| key);
    items.truncate(count);
    first_dropped
}
