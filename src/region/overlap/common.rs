//! Setting aside what many unrelated photos share: a watermark, a stamp, a border or an app's bar.
//!
//! Most links show by themselves that two photos are *related*: all that they have in common agrees,
//! in its shading too. Any other link is put to a test. The keypoints that its two photos share are
//! looked up, and if several unrelated photos have them too, they belong to a common mark.
//!
//! A photo that was pasted into several collages is in several unrelated photos too. But it is large,
//! and lies at another position in each.

use std::collections::{BTreeMap, HashSet};

use imageproc::union_find::DisjointSetForest;
use rayon::prelude::*;

use super::link::Link;
use super::set::Set;
use crate::index::Effort;
use crate::keypoint::{Frame, Keypoint};
use crate::photo::Rect;
use crate::region::found::{Extent, Match};
use crate::region::geometry::{HalfPlane, Point};
use crate::region::picture::Picture;
use crate::region::propose::{Candidate, Correspondence, best_candidate, strongest_first};
use crate::region::thresholds::{
    CLEAR_SUPPORT, COMMON_AMONG, LARGE_INSET, MARK_RECURRENCE, MARK_SCORE, SAME_MARK, SAME_PICTURE,
    SAME_SHADING,
};
use crate::region::verify::verify_indexed;
use crate::{Code, Progress, Result};

/// The most keypoints of one photo that are sought in the other.
const MAX_TRIED: usize = 500;
/// One is sought within this many pixels of its level from where the pose puts it.
const SEARCH_RADIUS: f32 = 4.0;
/// The most shared keypoints that are then looked up.
const MAX_QUERIES: usize = 48;
/// The hits of each, and the index's effort for them.
const HITS: usize = 24;
const EFFORT: u8 = 2;
/// The most other photos that are verified for a mark.
const MAX_VERIFIED: usize = 6;
/// Two positions are the same within this share of their photos' sides.
const SAME_POSITION: f32 = 0.02;
/// A mark covers no more than this share of a photo.
const LARGEST_MARK: f32 = 0.5;
/// A little more support than one keypoint gives, which weighs 1 here.
const MORE_THAN_ONE: f32 = 1.1;

/// The `links` without those that rest on a common mark. They join photos of the two `sets`, whose
/// entries are numbered from `offsets`.
pub(super) fn without_common(
    links: Vec<Link>,
    sets: [&Set; 2],
    offsets: [usize; 2],
    progress: &dyn Progress,
) -> Result<Vec<Link>> {
    let photos = offsets[1] + sets[1].snapshot.entry_count();
    let mut related = DisjointSetForest::new(photos);
    for link in links.iter().filter(|link| shows_relation(&link.found)) {
        related.union(link.a(), offsets[1] + link.b);
    }
    let groups: Vec<usize> = (0..photos).map(|photo| related.root(photo)).collect();
    let group =
        |side: usize, entry: usize| groups[offsets[side] + sets[side].get_representative(entry)];

    let rests_on_mark = |link: &Link| -> Result<bool> {
        let own_groups = [group(0, link.a()), group(1, link.b)];
        let is_too_large = link.found.has_one_tone && link.overlap() > LARGEST_MARK;
        if own_groups[0] == own_groups[1] || is_too_large {
            return Ok(false);
        }
        let needs_same_position = link.found.has_one_tone && link.overlap() >= LARGE_INSET;
        let shared = shared_keypoints(link, sets)?;
        for (side, entry) in [link.a(), link.b].into_iter().enumerate() {
            let mark = PossibleMark {
                set: sets[side],
                entry,
                keypoints: &shared[side],
                needs_same_position,
            };
            let unrelated_group =
                |entry| Some(group(side, entry)).filter(|group| !own_groups.contains(group));
            if mark.is_common(unrelated_group)? {
                return Ok(true);
            }
        }
        Ok(false)
    };
    let kept = links.into_par_iter().map(|link| {
        progress.tick(0)?;
        Ok(if rests_on_mark(&link)? { None } else { Some(link) })
    });
    kept.filter_map(Result::transpose).collect()
}

fn shows_relation(found: &Match) -> bool {
    let is_recoloured = !found.is_graphic
        && found.shading >= SAME_SHADING
        && 2.0 * found.agreeing_area > found.outline.area();
    found.extent == Extent::Footprint && (found.has_one_tone || is_recoloured)
}

/// Some of the keypoints that both photos have at the same spot of the region, as each has them.
fn shared_keypoints(link: &Link, sets: [&Set; 2]) -> Result<[Vec<(Keypoint, Code)>; 2]> {
    let pose = link.found.pose;
    let of_b: Vec<_> = sets[1].table.read_features(link.b)?.keypoints().collect();
    let sides = link.found.source_outline().sides();
    let mut shared_of_a = Vec::new();
    let mut shared_of_b = Vec::new();
    let of_a = sets[0].table.read_features(link.a())?;
    let inside =
        of_a.keypoints().filter(|(keypoint, _)| HalfPlane::all_contain(&sides, keypoint.at.into()));
    for (keypoint, code) in inside.take(MAX_TRIED) {
        let at = Point::from(keypoint.at);
        if shared_of_a.len() == MAX_QUERIES {
            break;
        }
        let expected = pose.apply(at);
        let linear = pose.linear_at(at);
        let is_same = |(other, _): &&(Keypoint, Code)| {
            let mirrored = linear.determinant() < 0.0;
            (Point::from(other.at) - expected).amax() < SEARCH_RADIUS * other.scale()
                && Correspondence::new(keypoint, *other, mirrored, 1.0).fits(&pose, &linear)
        };
        if let Some(&same) = of_b.iter().find(is_same) {
            shared_of_a.push((keypoint, code));
            shared_of_b.push(same);
        }
    }
    Ok([shared_of_a, shared_of_b])
}

/// The keypoints of a link, as one of its photos has them.
struct PossibleMark<'a> {
    set: &'a Set<'a>,
    entry: usize,
    keypoints: &'a [(Keypoint, Code)],
    /// Whether only photos that have them at the same position count.
    needs_same_position: bool,
}

impl PossibleMark<'_> {
    /// Whether several unrelated photos of its set have the keypoints too. `group` gives an entry's
    /// group, unless that is one of the link's own.
    fn is_common(&self, group: impl Fn(usize) -> Option<usize>) -> Result<bool> {
        let mut unrelated = HashSet::new();
        for candidate in self.other_photos(|entry| group(entry).is_some())? {
            // Its own set may hold copies of the photo that no link has shown.
            let picture = Picture::new(self.set.sources.grey(self.entry)?);
            let found = verify_indexed(&self.set.sources, &picture, &candidate)?;
            let has_only_the_mark = match found {
                Some(found) => found.score >= MARK_SCORE && !shows_relation(&found),
                // Two pages with one letterhead give no match at all.
                None => candidate.strength >= CLEAR_SUPPORT,
            };
            if has_only_the_mark {
                unrelated.insert(group(candidate.entry));
            }
            // The two photos of the link count too.
            if unrelated.len() + 2 >= COMMON_AMONG {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The `wanted` photos that have most of the keypoints, if they have enough.
    fn other_photos(&self, wanted: impl Fn(usize) -> bool) -> Result<Vec<Candidate>> {
        let table = self.set.table;
        let relative = |keypoint: Keypoint, entry: usize| {
            let Rect { width, height, .. } = self.set.sources.frame(entry);
            Point::from(keypoint.at).component_div(&Point::new(width as f32, height as f32))
        };
        let codes: Vec<Code> = self.keypoints.iter().map(|&(_, code)| code).collect();
        let search = table
            .table
            .search()
            .k(HITS)
            .per_code(HITS / 2)
            .radius(SAME_MARK)
            .effort(Effort::new(EFFORT)?);

        let mut by_entry: BTreeMap<usize, Vec<Correspondence>> = BTreeMap::new();
        // The keypoints of which at least half of the hits are very near.
        let mut saturated = 0;
        for (&(own, _), hits) in self.keypoints.iter().zip(search.many(&codes)?) {
            let mut very_near = 0;
            for hit in hits {
                let entry = table.entry(hit.id);
                let Some(Frame::Keypoint(found)) = table.frame(entry, hit.id) else { continue };
                let moved = (relative(found, entry) - relative(own, self.entry)).amax();
                if wanted(entry) && (moved < SAME_POSITION || !self.needs_same_position) {
                    let correspondence = Correspondence::new(found, own, false, 1.0);
                    by_entry.entry(entry).or_default().push(correspondence);
                    very_near += usize::from(hit.distance <= SAME_PICTURE);
                }
            }
            saturated += usize::from(2 * very_near >= HITS);
        }
        // A mark on thousands of photos gives each keypoint other ones of them, but very near.
        let is_ubiquitous = 2 * saturated > self.keypoints.len();
        let enough = if is_ubiquitous {
            1.0
        } else {
            (MARK_RECURRENCE * self.keypoints.len() as f32).max(MORE_THAN_ONE)
        };
        let mut candidates = Vec::new();
        for (entry, found) in by_entry {
            if found.len() as f32 >= enough
                && let Some(candidate) = best_candidate(entry, found)
                && candidate.strength >= enough
            {
                candidates.push(candidate);
            }
        }
        strongest_first(&mut candidates);
        candidates.truncate(MAX_VERIFIED);
        Ok(candidates)
    }
}
