//! Candidates within one picture: its keypoints are looked up in a table of themselves.
//!
//! Correspondences are clustered in spatial bins. Over all of the picture, chance would outvote a
//! small region.

use super::correspondence::Correspondence;
use super::keypoints::{KeypointSearch, clusters_by_key, fit, look_up};
use super::nearby::KeypointMap;
use super::rematch::NEARBY_STORED;
use super::{Candidate, strongest_first};
use crate::index::Table;
use crate::keypoint::{Features, Keypoint};
use crate::region::geometry::Point;
use crate::{Code, Progress, Result};

/// The side of a bin for the finest keypoints, in pixels.
const BIN_SIDE: f32 = 48.0;
/// Four levels of the pyramid share their bins. Those of the next four have four times the side.
const LEVELS_PER_BAND: i8 = 4;
/// About this many keypoints are looked up at a time. The correspondences of all would fill memory.
const BATCH: usize = 1 << 14;
/// The two keypoints of a correspondence lie at least this many pixels of the coarser level apart.
const MIN_SEPARATION: f32 = 6.0;

/// A square of the picture, on one band of levels.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Bin {
    band: i8,
    column: u32,
    row: u32,
}

impl Bin {
    fn of(keypoint: Keypoint) -> Self {
        let band = keypoint.level.max(0) / LEVELS_PER_BAND;
        let [column, row] = keypoint.at.map(|at| (at / BIN_SIDE) as u32 >> (2 * band));
        Self { band, column, row }
    }
}

/// The candidates for regions that repeat within the picture of `features`, strongest first. The two
/// sides of each lie at least `apart` pixels from each other, and its entry is 0.
pub(in crate::region) fn within_one_picture(
    features: &Features,
    settings: KeypointSearch,
    apart: f32,
    progress: &dyn Progress,
) -> Result<Vec<Candidate>> {
    let keypoints: Vec<(Keypoint, Code)> = features.keypoints().collect();
    let table = Table::in_memory(&keypoints.iter().map(|&(_, code)| code).collect::<Vec<_>>())?;
    let mut queries: Vec<_> = keypoints.iter().take(settings.keypoints).copied().collect();
    queries.sort_by_key(|&(keypoint, _)| Bin::of(keypoint));

    let mut clusters = Vec::new();
    let mut rest = &queries[..];
    while !rest.is_empty() {
        let (batch, later) = rest.split_at(batch_length(rest));
        rest = later;
        let mut found = Vec::new();
        for hits in look_up(&table, batch, settings, None, progress)? {
            let query = hits.query;
            for (id, weight) in hits.weighted() {
                let (stored, _) = keypoints[id as usize];
                let distance = (Point::from(stored.at) - Point::from(query.at)).norm();
                if distance >= apart.max(MIN_SEPARATION * query.scale().max(stored.scale())) {
                    let correspondence = Correspondence::new(stored, query, hits.mirrored, weight);
                    found.push(((Bin::of(query), hits.mirrored), correspondence));
                }
            }
        }
        clusters.extend(clusters_by_key(found, settings.poses, |_| 0));
    }

    let map = KeypointMap::new(&keypoints);
    let mut candidates = fit(clusters, &map, settings, |_, point, levels| {
        progress.tick(0)?;
        Ok(map.nearest(point, levels, 2 * NEARBY_STORED))
    })?;
    strongest_first(&mut candidates);
    Ok(candidates)
}

/// How many of `queries`, which are in order of bin, make the next batch. It ends with a whole bin.
fn batch_length(queries: &[(Keypoint, Code)]) -> usize {
    let (last, _) = queries[BATCH.min(queries.len()) - 1];
    let last_bin = Bin::of(last);
    queries.partition_point(|&(keypoint, _)| Bin::of(keypoint) <= last_bin)
}
