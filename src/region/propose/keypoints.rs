//! Candidates from keypoint codes.
//!
//! 1. The picture's best few keypoints are looked up in the index, as they are and mirrored. Each
//!    near hit gives a correspondence.
//! 2. The correspondences of each photo are grouped into clusters that agree on a pose, and a pose
//!    is fitted to each of the best clusters (`consensus.rs`).
//! 3. A pose with too little support to be clear is *doubtful*. The keypoints around it are then
//!    compared with each other directly (`rematch.rs`).

use std::ops::RangeInclusive;

use rayon::prelude::*;

use super::consensus::{Consensus, clusters, support};
use super::correspondence::{Correspondence, nearness};
use super::nearby::{KeypointMap, nearest};
use super::rematch::{NEARBY_STORED, rematch};
use super::{Candidate, PhotoFilter};
use crate::index::{Effort, Hit, Id, IdSet, Table};
use crate::keypoint::{Features, Frame, Keypoint, mirrored_code};
use crate::region::geometry::Point;
use crate::region::thresholds::{CLEAR_SUPPORT, SAME_KEYPOINT};
use crate::snapshot::FeatureTable;
use crate::{Code, Progress, Result};

/// The hits of a keypoint. The last also shows how crowded the code's surroundings are.
const HITS: usize = 8;
/// Photos with the same pixels have the same codes, and must not take all of those.
const HITS_PER_CODE: usize = 3;
/// A hit is fully distinctive if it is this many bits nearer than the query's last hit.
const DISTINCTIVE_BITS: f32 = 8.0;
/// The root of a hit's weight has this share in any case.
const BASE_WEIGHT: f32 = 0.4;
/// It has this much more if the hit is fully distinctive.
const DISTINCTIVE_WEIGHT: f32 = 0.6;

/// Only a repeating pattern or a flood of copies has more clear poses than this.
const MAX_CLEAR: usize = 256;
/// A cluster with less than this share of the least support is not fitted.
const MIN_FITTED_SHARE: f32 = 0.25;
/// What the support of rematched keypoints counts. They had no rivals, so common shapes among them
/// look better than they are.
const REMATCHED_SHARE: f32 = 0.45;
/// Rematching never makes a doubtful pose clear.
const MAX_REMATCHED_STRENGTH: f32 = CLEAR_SUPPORT - 0.01;

/// The settings of a search by keypoints.
#[derive(Clone, Copy)]
pub(in crate::region) struct KeypointSearch {
    /// How many of the best keypoints are looked up as they are.
    pub keypoints: usize,
    /// How many are looked up as a mirror shows them.
    pub mirrored: usize,
    /// The index's effort.
    pub effort: u8,
    /// How many doubtful poses are rematched.
    pub doubtful: usize,
    /// The most poses in one photo.
    pub poses: usize,
    /// The support that makes a pose a candidate.
    pub least_support: f32,
}

/// The hits of one keypoint, as it is or mirrored.
pub(super) struct QueryHits {
    pub query: Keypoint,
    pub mirrored: bool,
    hits: Vec<Hit>,
}

impl QueryHits {
    /// The hits that may be true, with their weights. One counts by how near it is, and by how far it
    /// stands out from the rest, since a common shape has near codes in every photo.
    pub fn weighted(&self) -> impl Iterator<Item = (Id, f32)> {
        let farthest = self.hits.last().map_or(0, |hit| hit.distance);
        self.hits.iter().filter(|hit| hit.distance < SAME_KEYPOINT).map(move |hit| {
            let distinctiveness = (f32::from(farthest - hit.distance) / DISTINCTIVE_BITS).min(1.0);
            let factor = (BASE_WEIGHT + DISTINCTIVE_WEIGHT * distinctiveness).powi(2);
            (hit.id, nearness(hit.distance) * factor)
        })
    }
}

/// Correspondences with one photo that roughly agree on a pose, heaviest first.
pub(super) struct Cluster {
    pub entry: usize,
    pub members: Vec<Correspondence>,
}

/// The candidates among a collection's photos, in no order.
pub(super) fn candidates(
    table: FeatureTable,
    features: &Features,
    settings: KeypointSearch,
    filter: PhotoFilter,
) -> Result<Vec<Candidate>> {
    let keypoints: Vec<(Keypoint, Code)> = features.keypoints().collect();
    let mut found = Vec::new();
    for hits in look_up(table.table, &keypoints, settings, filter.ids, &())? {
        for (id, weight) in hits.weighted() {
            let entry = table.entry(id);
            if let Some(Frame::Keypoint(stored)) = table.frame(entry, id)
                && filter.allows(table, entry)
            {
                let correspondence = Correspondence::new(stored, hits.query, hits.mirrored, weight);
                found.push(((entry, hits.mirrored), correspondence));
            }
        }
    }
    let clusters = clusters_by_key(found, settings.poses, |(entry, _)| entry);
    fit(clusters, &KeypointMap::new(&keypoints), settings, |entry, point, levels| {
        stored_near(table, entry, point, levels)
    })
}

/// The keypoints of the photo `entry` on `levels` that are nearest to `point`.
fn stored_near(
    table: FeatureTable,
    entry: usize,
    point: Point,
    levels: RangeInclusive<i8>,
) -> Result<Vec<(Keypoint, Code)>> {
    let frames = table.frames(entry);
    let keypoints = frames.iter().zip(table.ids(entry)).filter_map(|(frame, id)| match frame {
        Frame::Keypoint(keypoint) => Some((*keypoint, id)),
        Frame::Whole { .. } => None,
    });
    let mut near = nearest(keypoints, point, levels, NEARBY_STORED);
    // The table returns codes in order of id.
    near.sort_unstable_by_key(|&(_, id)| id);
    let ids: IdSet = near.iter().map(|&(_, id)| id..id + 1).collect();
    let codes = table.table.codes(&ids)?;
    Ok(near.into_iter().map(|(keypoint, _)| keypoint).zip(codes).collect())
}

/// The hits of the first few of `keypoints`, and then those of the first few mirrored.
pub(super) fn look_up(
    table: &Table,
    keypoints: &[(Keypoint, Code)],
    settings: KeypointSearch,
    only: Option<&IdSet>,
    progress: &dyn Progress,
) -> Result<Vec<QueryHits>> {
    let plain = &keypoints[..settings.keypoints.min(keypoints.len())];
    let mirrored = &keypoints[..settings.mirrored.min(keypoints.len())];
    let mut codes = Vec::with_capacity(plain.len() + mirrored.len());
    codes.extend(plain.iter().map(|&(_, code)| code));
    codes.extend(mirrored.iter().map(|&(_, code)| mirrored_code(code)));
    let hits = table
        .search()
        .k(HITS)
        .per_code(HITS_PER_CODE)
        .effort(Effort::new(settings.effort)?)
        .only(only)
        .unless(&progress)
        .many(&codes)?;
    let mut results = Vec::with_capacity(codes.len());
    for (&(query, _), hits) in plain.iter().chain(mirrored).zip(hits) {
        results.push(QueryHits { query, mirrored: results.len() >= plain.len(), hits });
    }
    Ok(results)
}

/// Up to `most` clusters among the correspondences of each key. `entry_of` gives a key's photo.
pub(super) fn clusters_by_key<K: Ord + Copy + Send + Sync>(
    mut found: Vec<(K, Correspondence)>,
    most: usize,
    entry_of: impl Fn(K) -> usize + Sync,
) -> Vec<Cluster> {
    found.par_sort_by_key(|&(key, _)| key);
    let groups = found.par_chunk_by(|a, b| a.0 == b.0);
    let all = groups.flat_map_iter(|group| {
        let entry = entry_of(group[0].0);
        let correspondences = group.iter().map(|&(_, member)| member).collect();
        clusters(correspondences, most).into_iter().map(move |members| Cluster { entry, members })
    });
    all.collect()
}

/// The candidates of all clear `clusters`, and of the best doubtful ones. `queries` are the picture's
/// keypoints, and `stored_near` gives an entry's keypoints around a point and on some levels.
pub(super) fn fit(
    clusters: Vec<Cluster>,
    queries: &KeypointMap,
    settings: KeypointSearch,
    stored_near: impl Fn(usize, Point, RangeInclusive<i8>) -> Result<Vec<(Keypoint, Code)>> + Sync,
) -> Result<Vec<Candidate>> {
    let mut ranked: Vec<(f32, Cluster)> =
        clusters.into_iter().map(|cluster| (support(&cluster.members), cluster)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let clear = ranked.partition_point(|&(support, _)| support >= CLEAR_SUPPORT).min(MAX_CLEAR);
    ranked.truncate(clear + settings.doubtful);
    ranked.retain(|&(support, _)| support >= MIN_FITTED_SHARE * settings.least_support);

    let levels = queries.all.iter().map(|(keypoint, _)| keypoint.level);
    let finest = levels.clone().min().unwrap_or(0);
    let coarsest = levels.max().unwrap_or(0);
    let candidate = |Cluster { entry, members }: Cluster| {
        let Some(mut best) = Consensus::of(&members) else { return Ok(None) };
        let mut strength = best.support;
        if best.support < CLEAR_SUPPORT {
            // Only the levels that both pictures have can match.
            let seed = best.inliers[0];
            let shift = seed.level_shift();
            let stored = stored_near(entry, seed.from, finest - shift..=coarsest - shift)?;
            best = rematch(best, &stored, queries);
            strength = (strength + REMATCHED_SHARE * best.support).min(MAX_REMATCHED_STRENGTH);
        }
        Ok((strength >= settings.least_support).then(|| best.into_candidate(entry, strength)))
    };
    ranked
        .into_par_iter()
        .map(|(_, cluster)| candidate(cluster))
        .filter_map(Result::transpose)
        .collect()
}
