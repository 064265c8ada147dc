//! The pairs among the images of a fixed camera.
//!
//! Two of its images agree nearly everywhere, whatever they show, so only the whole group can tell. Those
//! exposures whose foregrounds do not agree share only the backdrop. The backdrop's keypoints also crowd out an
//! image's true neighbours, so these are searched for again by their foregrounds.

use std::collections::{BTreeSet, HashMap};

use imageproc::union_find::DisjointSetForest;
use rayon::prelude::*;

use super::duplicates::{Coverage, pairs_between};
use super::foreground::{Foreground, SIDE};
use super::pose_graph::PoseGraph;
use super::{ImageKey, Kind, Matcher, Pair, list_comparisons};
use crate::index::Table;
use crate::keypoint::Plane;
use crate::photo::Rect;
use crate::region::change::resample_plane;
use crate::region::geometry::{Linear, Point, Pose};
use crate::{Code, Result};

/// Fewer distinct images than this are a burst, and give no reliable median.
const MIN_GROUP_SIZE: usize = 12;
/// Each image of a group shows at least this fraction of the first one's frame.
const MIN_COVERAGE: f32 = 0.8;
/// The nearest foregrounds of each image that are looked at.
const NEIGHBOUR_COUNT: usize = 8;

/// An image of a group, with the pose from the group's first image to it.
type Member = (ImageKey, Pose);

struct Group {
    members: Vec<Member>,
    foregrounds: Vec<Foreground>,
    /// The indices of two members of each pair that is no backdrop.
    links: Vec<[usize; 2]>,
}

impl<'a> Matcher<'a, '_> {
    /// Changes to [`Kind::Backdrop`] those variants among `pairs` that share only a fixed camera's scene, and
    /// adds the pairs that their foregrounds lead to. `set_indices` has the set that each snapshot is a shard of.
    pub fn resolve_fixed_cameras(
        &self,
        pairs: &mut Vec<Pair<'a>>,
        set_indices: &[usize],
    ) -> Result<()> {
        let mut groups = self.find_groups(pairs)?;
        let mut positions = HashMap::new();
        for (group_index, group) in groups.iter().enumerate() {
            positions.extend(
                group
                    .members
                    .iter()
                    .enumerate()
                    .map(|(index, member)| (member.0, (group_index, index))),
            );
        }
        for pair in pairs.iter_mut().filter(|pair| pair.kind != Kind::Backdrop) {
            if let [Some(&(group_index, a)), Some(&(other_index, b))] =
                self.get_distinct_keys(pair).map(|key| positions.get(&key))
                && group_index == other_index
            {
                let Group { foregrounds, links, .. } = &mut groups[group_index];
                if pair.has_two_exposures && !foregrounds[a].agrees_with(&foregrounds[b]) {
                    pair.kind = Kind::Backdrop;
                } else {
                    links.push([a, b]);
                }
            }
        }
        let set_count = set_indices.last().map_or(0, |last| last + 1);
        for group in &groups {
            for sets in list_comparisons(set_count, self.options) {
                let proposals = propose_neighbours(group, sets, |key| set_indices[key.0])?;
                let verify = |&[a, b]: &[usize; 2]| {
                    self.verify_members([group.members[a], group.members[b]])
                };
                pairs
                    .extend(proposals.par_iter().map(verify).collect::<Result<Vec<_>>>()?.concat());
            }
        }
        Ok(())
    }

    /// The keys of a pair's images, with the first of any duplicates standing for them all.
    fn get_distinct_keys(&self, pair: &Pair) -> [ImageKey; 2] {
        pair.get_keys().map(|(set, entry)| (set, self.sets[set].get_representative(entry)))
    }

    /// The large groups that the variants among `pairs` lie in.
    fn find_groups(&self, pairs: &[Pair]) -> Result<Vec<Group>> {
        let whole_pairs = pairs.iter().filter(|pair| pair.kind <= Kind::Variant);
        let graph = PoseGraph::from_edges(
            whole_pairs.map(|pair| (self.get_distinct_keys(pair), pair.geometry.get_pose())),
        );
        let variants = pairs.iter().filter(|pair| pair.has_two_exposures);
        let roots: BTreeSet<ImageKey> =
            variants.flat_map(|pair| self.get_distinct_keys(pair)).collect();
        let mut assigned = BTreeSet::new();
        let mut groups = Vec::new();
        for root in roots {
            if !assigned.insert(root) {
                continue;
            }
            let mut members = vec![(root, Pose::IDENTITY)];
            graph.traverse(root, |key, pose| {
                let coverage = pose.measure_coverage([root, key].map(|key| self.get_frame(key)));
                let is_member = coverage >= MIN_COVERAGE && assigned.insert(key);
                members.extend(is_member.then_some((key, pose)));
                is_member
            });
            if members.len() >= MIN_GROUP_SIZE {
                let foregrounds =
                    Foreground::extract_all(&members, |member| self.load_aligned(root, member))?;
                groups.push(Group { members, foregrounds, links: Vec::new() });
            }
        }
        Ok(groups)
    }

    /// The samples of a member over the frame of its group's `root`.
    fn load_aligned(&self, root: ImageKey, &((set, entry), pose): &Member) -> Result<Vec<f32>> {
        self.progress.tick(0)?;
        let Rect { width, height, .. } = self.get_frame(root);
        let cell_size = Point::new(width as f32, height as f32) / SIDE as f32;
        let to_root =
            Pose::affine(Linear::from_diagonal(&cell_size), Point::zeros(), Point::zeros());
        let thumbnail = self.sets[set].sources.load_thumbnail(entry)?;
        let reduction = Pose::scaling(1.0 / (1u32 << thumbnail.octave) as f32);
        let plane = Plane::new(&thumbnail.grey, Rect::of_size(thumbnail.grey.dimensions()), 0);
        Ok(resample_plane(&plane.blurred(1.0), &to_root.then(&pose).then(&reduction), SIDE, SIDE))
    }

    /// The pairs of two members and their duplicates, if they match.
    fn verify_members(&self, mut members: [Member; 2]) -> Result<Vec<Pair<'a>>> {
        self.progress.tick(0)?;
        members.sort_by_key(|member| member.0);
        let [(a, to_a), (b, to_b)] = members;
        let Some(link) = self.verify_pose([a, b], to_a.inverse().then(&to_b))? else {
            return Ok(Vec::new());
        };
        let [duplicates_a, duplicates_b] =
            [a, b].map(|(set, entry)| self.sets[set].duplicates_of(entry));
        let entries = pairs_between(
            duplicates_a,
            duplicates_b,
            Coverage { all_of_a: a.0 != b.0, all_of_b: a.0 != b.0 },
        );
        let links = entries.into_iter().map(|entries| link.between(entries));
        let links = links.map(|link| if a.0 == b.0 { link.in_order() } else { link });
        Ok(links.map(|link| self.to_pair([a.0, b.0], &link)).collect())
    }
}

/// Two members of `group`, one of each of `sets`, whose foregrounds agree and that no pairs connect yet.
fn propose_neighbours(
    group: &Group,
    sets: [usize; 2],
    get_set: impl Fn(ImageKey) -> usize,
) -> Result<Vec<[usize; 2]>> {
    let get_member_set = |index: usize| get_set(group.members[index].0);
    let mut connected = DisjointSetForest::new(group.members.len());
    for &[a, b] in group.links.iter().filter(|link| link.map(get_member_set) == sets) {
        connected.union(a, b);
    }
    let sides = sets.map(|set| {
        (0..group.members.len()).filter(|&index| get_member_set(index) == set).collect::<Vec<_>>()
    });
    let codes: [Vec<Code>; 2] = sides.each_ref().map(|side| {
        side.par_iter().map(|&index| group.foregrounds[index].compute_code()).collect()
    });
    let mut proposals = Vec::new();
    for [indexed, queried] in
        [[0, 1], [1, 0]].into_iter().take(if sets[0] == sets[1] { 1 } else { 2 })
    {
        let hits =
            Table::in_memory(&codes[indexed])?.search().k(NEIGHBOUR_COUNT).many(&codes[queried])?;
        for (&query, hits) in sides[queried].iter().zip(hits) {
            for other in hits.into_iter().map(|hit| sides[indexed][hit.id as usize]) {
                if !connected.find(query, other)
                    && group.foregrounds[query].agrees_with(&group.foregrounds[other])
                {
                    connected.union(query, other);
                    proposals.push([query, other]);
                }
            }
        }
    }
    Ok(proposals)
}
