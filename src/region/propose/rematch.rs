//! Guided matching: the keypoints around a doubtful pose are compared with each other directly.
//!
//! That is quick, and finds the correspondences that other photos crowded out of the index's hits.

use super::consensus::{Consensus, heaviest_first};
use super::correspondence::{Correspondence, nearness};
use super::nearby::KeypointMap;
use crate::Code;
use crate::keypoint::{Keypoint, mirrored_code};
use crate::region::thresholds::SAME_KEYPOINT;
use crate::support::matrix::vectorised;

/// How many keypoints of the photo are compared.
pub(super) const NEARBY_STORED: usize = 40;
/// How many of the picture's they are compared with.
const NEARBY_QUERIES: usize = 200;

/// Fits `doubtful` again, with the correspondences around its heaviest inlier. `stored` are the
/// photo's keypoints there, and `queries` are all of the picture's.
pub(super) fn rematch(
    doubtful: Consensus,
    stored: &[(Keypoint, Code)],
    queries: &KeypointMap,
) -> Consensus {
    let seed = doubtful.inliers[0];
    let finest_stored = stored.iter().map(|(keypoint, _)| keypoint.level).min().unwrap_or(0);
    let finest_query = finest_stored.saturating_add(seed.level_shift()) - 1;
    let queries = queries.nearest(seed.to, finest_query..=i8::MAX, NEARBY_QUERIES);

    let mut all = compare(stored, &queries, &seed);
    let rematched = all.len();
    for inlier in &doubtful.inliers {
        if all[..rematched].iter().all(|new| new.from != inlier.from) {
            all.push(*inlier);
        }
    }
    heaviest_first(&mut all);
    Consensus::of(&all).unwrap_or(doubtful)
}

/// For each `stored` keypoint, the one of `queries` with the nearest code, among those that are
/// compatible with `seed`.
fn compare(
    stored: &[(Keypoint, Code)],
    queries: &[(Keypoint, Code)],
    seed: &Correspondence,
) -> Vec<Correspondence> {
    let mirrored = seed.is_mirrored();
    let mut found = Vec::new();
    vectorised(
        #[inline(always)]
        || {
            for &(keypoint, code) in stored {
                let code = if mirrored { mirrored_code(code) } else { code };
                let mut best: Option<Correspondence> = None;
                for &(query, query_code) in queries {
                    let distance = code.distance(query_code);
                    if distance >= SAME_KEYPOINT {
                        continue;
                    }
                    let tried = Correspondence::new(keypoint, query, mirrored, nearness(distance));
                    if seed.is_compatible(&tried)
                        && best.is_none_or(|best| best.weight < tried.weight)
                    {
                        best = Some(tried);
                    }
                }
                found.extend(best);
            }
        },
    );
    found
}
