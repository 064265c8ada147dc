//! Finding the photos that share a region, between sets or within one.
//!
//! 1. Of photos with the same pixels, only the first is matched (`duplicates.rs`).
//! 2. Each photo of the second set is a query to the first set's index (`query.rs`). A match that is
//!    convincing becomes a *link* (`link.rs`), and `matching.rs` gathers the links of two sets.
//! 3. Links that rest on what many unrelated photos share are set aside (`common.rs`).
//! 4. The rest become pairs. `fixed_camera.rs` finds those that share only the scene of a fixed camera.

mod common;
mod duplicates;
mod fixed_camera;
mod foreground;
mod kind;
mod link;
mod matching;
mod pose_graph;
mod query;
mod set;

use std::collections::HashSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub use self::kind::{Kind, KindSet};
use self::link::Link;
use self::matching::Matching;
pub(crate) use self::pose_graph::PoseGraph;
use self::set::Set;
use super::change::{CopyEvidence, Sensitivity};
use super::found::Report;
use super::geometry::{Geometry, Polygon, Pose, Transform};
use super::propose::{Candidate, Precision};
use super::thresholds::{CLEAR_SUPPORT, MAX_SCORE};
use crate::error::{RequestError, ensure, ensure_range};
use crate::photo::Rect;
use crate::snapshot::Snapshot;
use crate::{Progress, Result};

/// An image, as the index of its snapshot among those of a [`Matcher`], and of its entry there.
pub(crate) type ImageKey = (usize, usize);

/// The settings of [`overlap`](crate::Collection::overlap).
#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    /// Whether to look up many more keypoints and tiles of each photo, which finds smaller and
    /// fainter regions. It takes several times as long.
    pub thorough: bool,
    /// Whether to give [every photo's group](crate::audit::Overlap::groups). Of several sets, each is then compared
    /// with itself too.
    pub groups: bool,
    /// Whether to give [the photos to drop](crate::audit::Overlap::drop). Of several sets, each photo is then a
    /// query, and not only those of the later set.
    pub drop: bool,
    /// The least [`Pair::overlap`], from 0 to 1.
    pub min_overlap: f32,
    /// The kinds of pair that are listed, grouped and counted as affected.
    pub kinds: KindSet,
    /// The least [`Pair::score`], from 0 to 16. The matcher's own thresholds apply in any case.
    pub min_score: f32,
    /// The least fraction of an image's content that a copy must show to replace it, from 0 to 1.
    pub min_coverage: f32,
}

impl Default for Comparison {
    fn default() -> Self {
        Self {
            thorough: false,
            groups: false,
            drop: false,
            min_overlap: 0.05,
            kinds: KindSet::LEAKS,
            min_score: 0.0,
            min_coverage: 0.9,
        }
    }
}

/// One of the two photos of a [`Pair`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Side<'a> {
    /// The number of its set.
    pub set: usize,
    /// The photo's number among its collection's [entries](Snapshot::entries).
    pub entry: usize,
    /// The photo.
    #[serde(skip, default = "get_empty_path")]
    pub path: &'a Path,
    /// The box around the shared region in it.
    pub area: Rect,
    /// The share of it that the region covers.
    pub share: f32,
}

fn get_empty_path() -> &'static Path {
    Path::new("")
}

/// Two photos that share a region.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pair<'a> {
    /// The photo of the earlier set.
    pub a: Side<'a>,
    /// The photo of the later one.
    pub b: Side<'a>,
    /// The share of a photo that the region covers: the larger of the two.
    pub overlap: f32,
    /// The region's size in `b` over its size in `a`.
    pub scale: f32,
    /// The nearest of the eight transforms to what was done to the region of `a` to get that of `b`.
    pub transform: Transform,
    /// The strength of the evidence.
    pub score: f32,
    /// The number of the connected group that both are in.
    pub group: usize,
    /// How much they share.
    pub kind: Kind,
    /// The fraction of the region whose content differs.
    pub changed: f32,
    /// Whether it is a variant or a fixed camera's backdrop whose images have different noise.
    pub has_two_exposures: bool,
    /// Whether they are duplicates that have different classes.
    pub is_label_conflict: bool,
    /// The region's outline in `a`, and the map from `a` to `b`.
    pub geometry: Geometry,
}

impl Pair<'_> {
    pub(crate) fn get_keys(&self) -> [ImageKey; 2] {
        [&self.a, &self.b].map(|side| (side.set, side.entry))
    }
}

/// The indices of the sets to compare, of `set_count`: each with every later one, and with itself if it
/// is the only one or `options.groups` is set.
pub(crate) fn list_comparisons(set_count: usize, options: Comparison) -> Vec<[usize; 2]> {
    let between = (0..set_count).flat_map(|a| (a + 1..set_count).map(move |b| [a, b]));
    let within = (0..set_count).filter(|_| set_count == 1 || options.groups).map(|set| [set, set]);
    between.chain(within).collect()
}

/// Compares the images of some snapshots. `audit` sets the `group` and `is_label_conflict` of its pairs.
pub(crate) struct Matcher<'a, 'b> {
    sets: Vec<Set<'a>>,
    options: Comparison,
    progress: &'b dyn Progress,
}

impl<'a, 'b> Matcher<'a, 'b> {
    /// A matcher of those images of `snapshots` that are `is_included`.
    pub fn new(
        snapshots: &[&'a Snapshot],
        is_included: impl Fn(ImageKey) -> bool,
        options: Comparison,
        progress: &'b dyn Progress,
    ) -> Result<Self> {
        ensure_range!("min_overlap", options.min_overlap, 0, 1);
        ensure_range!("min_coverage", options.min_coverage, 0, 1);
        ensure_range!("min_score", options.min_score, 0, MAX_SCORE);
        ensure!(!snapshots.is_empty(), RequestError::NoInputs { operation: "an overlap" });
        let open_set =
            |(index, snapshot)| Set::new(snapshot, |entry| is_included((index, entry)), progress);
        let sets = snapshots.iter().copied().enumerate().map(open_set).collect::<Result<_>>()?;
        Ok(Self { sets, options, progress })
    }

    /// The pairs of every [comparison](list_comparisons) of the snapshots.
    pub fn find_pairs(&self) -> Result<Vec<Pair<'a>>> {
        let mut pairs = Vec::new();
        for indices in list_comparisons(self.sets.len(), self.options) {
            pairs.extend(self.find_links(indices)?.iter().map(|link| self.to_pair(indices, link)));
        }
        self.sets.iter().try_for_each(|set| set.snapshot.index().check())?;
        Ok(pairs)
    }

    /// The links between the sets of indices `a` and `b`, which may be the same.
    fn find_links(&self, [a, b]: [usize; 2]) -> Result<Vec<Link>> {
        let Self { ref sets, options: settings, progress } = *self;
        let other = (a != b).then(|| &sets[b]);
        let (mut links, crowded) =
            Matching { first: &sets[a], other, settings, progress }.links()?;
        // The backdrop of a fixed camera is found from all its images.
        let has_fixed_camera = links
            .iter()
            .any(|link| link.has_two_exposures && crowded.binary_search(&link.b).is_ok());
        if a != b && (settings.drop || has_fixed_camera) {
            // In a large group, only the images that are queries are sure of a pair.
            let linked: HashSet<[usize; 2]> = links.iter().map(|link| [link.a(), link.b]).collect();
            let duplicates = links.iter().filter(|link| link.kind.is_duplicate());
            let duplicated: HashSet<usize> = duplicates.map(Link::a).collect();
            let is_new = |link: &Link| {
                !duplicated.contains(&link.a()) && !linked.contains(&[link.a(), link.b])
            };
            let reverse = Matching { first: &sets[b], other: Some(&sets[a]), settings, progress };
            links.extend(reverse.links()?.0.into_iter().map(Link::reversed).filter(is_new));
        }
        Ok(links)
    }

    /// Compares two images directly, starting from the `pose` from the first to the second.
    fn verify_pose(&self, keys: [ImageKey; 2], pose: Pose) -> Result<Option<Link>> {
        let [(a_set, a), (b_set, b)] = keys;
        let sets = [&self.sets[a_set], &self.sets[b_set]];
        let frames = keys.map(|key| self.get_frame(key));
        if sets[0].table.pixel_hash(a) == sets[1].table.pixel_hash(b) {
            return Ok(Some(Link::identical([a, b], frames[0])));
        }
        let support = Polygon::from(frames[1]).clipped(pose.inverse().preimage(frames[0]));
        let candidate = Candidate {
            entry: a,
            pose,
            support,
            precision: Precision::Exact,
            strength: CLEAR_SUPPORT,
        };
        Link::verify(sets, b, &candidate, self.options)
    }

    /// The pair of two images and how they differ in quality, if a direct comparison from `pose` shows them to
    /// be duplicates at the finest sensitivity. With `allows_change`, variants will do.
    pub fn compare_copies(
        &self,
        keys: [ImageKey; 2],
        pose: Pose,
        allows_change: bool,
    ) -> Result<Option<(Pair<'a>, CopyEvidence)>> {
        let Some(link) = self.verify_pose(keys, pose)? else { return Ok(None) };
        let evidence = match link.kind {
            Kind::Identical => Some(CopyEvidence::IDENTICAL),
            kind if kind == Kind::Copy || (kind == Kind::Variant && allows_change) => {
                let [first, second] =
                    keys.map(|(set, entry)| self.sets[set].sources.load_view(entry));
                link.measure_change([&*first?, &*second?], Sensitivity::FINE)
                    .filter(|change| allows_change || change.get_fraction() == 0.0)
                    .and_then(|change| change.assess_copies())
            }
            _ => None,
        };
        let Some(mut evidence) = evidence else { return Ok(None) };
        let entries = keys
            .map(|(set, entry)| (self.sets[set].snapshot, self.sets[set].snapshot.entry(entry)));
        let [first_hash, second_hash] = entries.map(|(_, entry)| entry.file_id.hash);
        if first_hash.is_none() || first_hash != second_hash {
            evidence.has_unseen_data = entries.map(|(snapshot, entry)| {
                snapshot.read_file(entry).is_some_and(|(photo, _)| photo.has_unseen_data())
            });
        }
        Ok(Some((self.to_pair(keys.map(|key| key.0), &link), evidence)))
    }

    fn get_frame(&self, (set, entry): ImageKey) -> Rect {
        self.sets[set].sources.frame(entry)
    }

    /// The pair of a `link` between the sets of these `indices`.
    fn to_pair(&self, indices: [usize; 2], link: &Link) -> Pair<'a> {
        let Report { boxes, scale, transform, geometry } = link.found.report(link.frames);
        let shares = link.shares();
        let to_side = |side: usize, entry: usize| {
            let snapshot = self.sets[indices[side]].snapshot;
            let path = snapshot.name(snapshot.entry(entry));
            Side { set: indices[side], entry, path, area: boxes[side], share: shares[side] }
        };
        Pair {
            a: to_side(0, link.a()),
            b: to_side(1, link.b),
            overlap: link.overlap(),
            scale,
            transform,
            score: link.found.score,
            group: 0,
            kind: link.kind,
            changed: link.changed,
            has_two_exposures: link.has_two_exposures,
            is_label_conflict: false,
            geometry,
        }
    }
}
