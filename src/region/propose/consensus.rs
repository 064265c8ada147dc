//! From correspondences, of which most are chance, to the poses that several agree on.
//!
//! 1. [`clusters`]: one correspondence implies a rough pose. Each of the heaviest few is tried as a
//!    *seed*. The seed with most compatible weight takes those correspondences as its cluster.
//! 2. [`Consensus::of`]: RANSAC fits a similarity and an affine map to a cluster, and keeps the
//!    similarity unless the affine map has clearly more support.

use rand::seq::IndexedRandom;

use super::correspondence::Correspondence;
use super::{Candidate, Precision};
use crate::region::geometry::{Point, PointPair, Polygon, Pose, affine, similarity};
use crate::support::random::stream;

/// The correspondences that are tried as the seed of a cluster.
const MAX_SEEDS: usize = 8;
/// The most correspondences that a cluster keeps.
const MAX_MEMBERS: usize = 40;
/// The samples that RANSAC tries.
const SAMPLES: usize = 16;
/// An affine map has more freedom than a similarity, so it needs this many times the support.
const AFFINE_MARGIN: f32 = 1.25;
/// What a corner's second keypoint adds, as a share of its weight.
const SAME_CORNER: f32 = 0.08;
/// A keypoint's patch reaches about this many pixels of its level.
const PATCH_RADIUS: f32 = 16.0;

/// The total weight of some correspondences, heaviest first, with each corner counted about once.
pub(super) fn support(members: &[Correspondence]) -> f32 {
    let worth = |(index, member): (usize, &Correspondence)| {
        let is_repeat = members[..index].iter().any(|earlier| earlier.is_same_corner(member));
        if is_repeat { SAME_CORNER * member.weight } else { member.weight }
    };
    members.iter().enumerate().map(worth).sum()
}

pub(super) fn heaviest_first(correspondences: &mut [Correspondence]) {
    correspondences.sort_by(|a, b| b.weight.total_cmp(&a.weight));
}

/// Up to `most` clusters of compatible correspondences, best first. No correspondence is in two.
pub(super) fn clusters(mut rest: Vec<Correspondence>, most: usize) -> Vec<Vec<Correspondence>> {
    heaviest_first(&mut rest);
    let mut clusters = Vec::new();
    while clusters.len() < most {
        let Some(seed) = best_seed(&rest) else { break };
        let mut members: Vec<_> = rest.extract_if(.., |other| seed.is_compatible(other)).collect();
        members.truncate(MAX_MEMBERS);
        clusters.push(members);
    }
    clusters
}

/// Of the first few `correspondences`, the one with most compatible weight at other corners.
fn best_seed(correspondences: &[Correspondence]) -> Option<Correspondence> {
    let mut best: Option<(Correspondence, f32)> = None;
    for seed in correspondences.iter().take(MAX_SEEDS) {
        let agreeing = correspondences
            .iter()
            .filter(|other| seed.is_compatible(other) && !seed.is_same_corner(other));
        let total = seed.weight + agreeing.map(|other| other.weight).sum::<f32>();
        if best.is_none_or(|(_, best_total)| total > best_total) {
            best = Some((*seed, total));
        }
    }
    best.map(|(seed, _)| seed)
}

/// The best pose in `entry` that some of `correspondences` agree on.
pub(in crate::region) fn best_candidate(
    entry: usize,
    correspondences: Vec<Correspondence>,
) -> Option<Candidate> {
    let best = Consensus::of(clusters(correspondences, 1).first()?)?;
    let strength = best.support;
    Some(best.into_candidate(entry, strength))
}

/// A pose, and the correspondences that fit it.
pub(super) struct Consensus {
    pub pose: Pose,
    /// Heaviest first.
    pub inliers: Vec<Correspondence>,
    pub support: f32,
}

impl Consensus {
    /// The best pose of some `members`, heaviest first, that all mirror or all do not.
    pub fn of(members: &[Correspondence]) -> Option<Self> {
        let first = members.first()?;
        let mirrored = first.is_mirrored();
        let mut similar = Self::under(first.pose(), members);
        let mut stretched: Option<Self> = None;
        let random = &mut stream(0, "consensus", 0);
        for _ in 0..SAMPLES.min(2 * (members.len() - 1)) {
            // With so few outliers left, an affine map is unlikely to win by the margin.
            if similar.inliers.len() as f32 * AFFINE_MARGIN >= members.len() as f32 {
                break;
            }
            let sample: Vec<_> = members.sample(random, 3).copied().collect();
            let pose =
                similarity(sample[..2].iter().flat_map(Correspondence::point_pairs), mirrored);
            similar = similar.or_better(Self::under(pose, members));
            if let Some(pose) = affine(sample.iter().flat_map(Correspondence::point_pairs)) {
                let tried = Self::under(pose, members);
                stretched = Some(match stretched {
                    Some(best) => best.or_better(tried),
                    None => tried,
                });
            }
        }

        // Each winner is fitted again to all of its inliers.
        let refitted = Self::under(similarity(similar.point_pairs(), mirrored), members);
        let similar = refitted.or_better(similar);
        if let Some(stretched) = stretched
            && let Some(pose) = affine(stretched.point_pairs())
        {
            let refitted = Self::under(pose, members);
            if refitted.support > AFFINE_MARGIN * similar.support {
                return Some(refitted);
            }
        }
        if similar.inliers.is_empty() { None } else { Some(similar) }
    }

    fn point_pairs(&self) -> impl Iterator<Item = PointPair> + Clone {
        self.inliers.iter().flat_map(Correspondence::point_pairs)
    }

    /// `pose`, with those of `members` that fit it.
    fn under(pose: Pose, members: &[Correspondence]) -> Self {
        let linear = pose.linear_at(Point::zeros());
        let inliers: Vec<_> =
            members.iter().filter(|member| member.fits(&pose, &linear)).copied().collect();
        Self { pose, support: support(&inliers), inliers }
    }

    fn or_better(self, other: Self) -> Self {
        if other.support > self.support { other } else { self }
    }

    pub fn into_candidate(self, entry: usize, strength: f32) -> Candidate {
        let smallest = self.inliers.iter().map(|inlier| inlier.scale).fold(f32::MAX, f32::min);
        let positions = self.inliers.iter().map(|inlier| inlier.to);
        // Samples are no closer than either picture's pixels, and a few blocks of them must fit.
        let pixel = self.pose.scale_at(Point::zeros()).max(1.0);
        Candidate {
            entry,
            pose: self.pose,
            precision: Precision::Rough,
            support: Polygon::around(positions, PATCH_RADIUS * smallest.max(pixel)),
            strength,
        }
    }
}
