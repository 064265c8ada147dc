//! Which images to remove, so that no leak or duplicate remains and nothing else is lost.

use std::cmp::{Ordering, Reverse};
use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;

use super::files::LinkChain;
use super::inventory::{Edge, Image};
use super::listing::{Condition, Ground, Grounds};
use crate::region::{CopyEvidence, KindSet};

/// Coverages and paddings within this fraction of each other are equal.
const AREA_TOLERANCE: f32 = 0.02;

/// Why an image is kept in place of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Reason {
    /// It is in a later set, into which the other leaks.
    Leak,
    /// Its file holds more: deeper samples, further bands or frames, or transparency.
    Data,
    /// It has colour that the other lacks.
    Color,
    /// It has the higher true resolution: the other is smaller, enlarged, blurred, more compressed or noisy.
    Resolution,
    /// It lacks a border or filled corners that the other has.
    Border,
    /// It shows more.
    Coverage,
    /// The two are equally good.
    Equal,
}

impl Reason {
    /// A clause about the image that is kept.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Leak => "is in a later set",
            Self::Data => "holds more depth, frames or transparency",
            Self::Color => "has more colour",
            Self::Resolution => "has the higher true resolution",
            Self::Border => "has no added border",
            Self::Coverage => "shows more",
            Self::Equal => "is as good",
        }
    }
}

/// Two images of one set that were compared directly and are duplicates.
#[derive(Clone, Copy)]
pub(super) struct Duplicate {
    pub ends: [usize; 2],
    pub evidence: CopyEvidence,
}

/// For each image to remove, the image that is kept for it, and why.
pub(super) type Plan = BTreeMap<usize, (usize, Reason)>;

/// The grounds of each image of an earlier set that one of `edges` or of `group_leaks` joins to a later set.
/// Results are reported on the later ones. The best is that of the latest set, and there of the closest kind.
pub(super) fn list_leak_grounds(
    images: &[Image],
    mut edges: Vec<Edge>,
    kinds: KindSet,
    group_leaks: impl Iterator<Item = [usize; 2]>,
) -> Grounds {
    edges.retain(|edge| images[edge.ends[0]].set != images[edge.ends[1]].set);
    edges.sort_by_key(|edge| (Reverse(images[edge.ends[1]].set), edge.kind));
    let get_condition = |edge: &Edge| {
        if kinds.contains(edge.kind) { Condition::UnlessDifferent } else { Condition::IfSame }
    };
    let leaks = edges.iter().map(|edge| (edge.ends, get_condition(edge)));
    let mut grounds = Grounds::new();
    for ([image, kept], condition) in leaks.chain(group_leaks.map(|ends| (ends, Condition::Always)))
    {
        grounds.entry(image).or_default().push(Ground { kept, reason: Reason::Leak, condition });
    }
    grounds
}

/// The grounds of the `plan` for duplicates, and of the `variant_plan` for images that it leaves alone. No image
/// that is kept for another has one, so every decision leaves it in place.
pub(super) fn list_duplicate_grounds(plan: Plan, mut variant_plan: Plan) -> Grounds {
    let kept: HashSet<usize> = plan.values().map(|&(kept, _)| kept).collect();
    variant_plan.retain(|image, _| !kept.contains(image));
    let plans = [(plan, Condition::UnlessDifferent), (variant_plan, Condition::IfSame)];
    let to_grounds = |(plan, condition): (Plan, Condition)| {
        plan.into_iter()
            .map(move |(image, (kept, reason))| (image, vec![Ground { kept, reason, condition }]))
    };
    plans.into_iter().flat_map(to_grounds).collect()
}

/// The removal rule within one set.
pub(super) struct RemovalRule<'a> {
    pub images: &'a [Image<'a>],
    pub chains: &'a [LinkChain],
    pub min_coverage: f32,
}

impl RemovalRule<'_> {
    /// Whether both images exist and have one class and the same kinds of label, so that one might stand for the other.
    pub fn is_eligible(&self, [a, b]: [usize; 2]) -> bool {
        self.images[a].class == self.images[b].class
            && self.images[a].label_kinds == self.images[b].label_kinds
            && !self.chains[a].is_empty()
            && !self.chains[b].is_empty()
    }

    /// Why the image at `side` of `duplicate` may be kept in place of the other, if it may.
    pub fn judge_replacement(
        &self,
        &Duplicate { ends, evidence }: &Duplicate,
        side: usize,
    ) -> Option<Reason> {
        let CopyEvidence { coverages, paddings, lacks_color, has_unseen_data, detail } = evidence;
        let list_advantages = |own: usize, other: usize| {
            let higher_detail = [Ordering::Greater, Ordering::Less][own];
            [
                (has_unseen_data[own], Reason::Data),
                (lacks_color[other], Reason::Color),
                (detail == higher_detail, Reason::Resolution),
                (paddings[other] > paddings[own] + AREA_TOLERANCE, Reason::Border),
                (coverages[other] > coverages[own] + AREA_TOLERANCE, Reason::Coverage),
            ]
            .into_iter()
            .filter_map(|(holds, reason)| holds.then_some(reason))
        };
        let other = 1 - side;
        let advantage = list_advantages(side, other).next();
        // Showing a little less is made up for by any advantage. Nothing else is.
        let is_as_good = list_advantages(other, side)
            .all(|reason| reason == Reason::Coverage && advantage.is_some());
        let covers_other = coverages[other] >= self.min_coverage.min(1.0 - f32::EPSILON.sqrt());
        (self.is_eligible(ends) && covers_other && is_as_good)
            .then(|| advantage.unwrap_or(Reason::Equal))
    }

    /// The images of `duplicates`, those to keep first: the fewest better duplicates, a file before a link to
    /// it, and then the largest.
    pub fn rank_images(&self, duplicates: &[Duplicate]) -> Vec<usize> {
        let mut better_counts: BTreeMap<usize, usize> = BTreeMap::new();
        for (duplicate, side) in
            duplicates.iter().flat_map(|duplicate| [(duplicate, 0), (duplicate, 1)])
        {
            let is_better = self
                .judge_replacement(duplicate, side)
                .is_some_and(|reason| reason != Reason::Equal);
            *better_counts.entry(duplicate.ends[1 - side]).or_default() += usize::from(is_better);
        }
        let mut order: Vec<usize> = better_counts.keys().copied().collect();
        order.sort_by_key(|&index| {
            let Image { frame, file_size, .. } = self.images[index];
            (better_counts[&index], self.chains[index].len(), Reverse((frame.area(), file_size)))
        });
        order
    }

    /// Keeps each image in order of rank, unless one that is kept may replace it.
    pub fn plan_removal(&self, duplicates: &[Duplicate]) -> Plan {
        let mut replaceable: HashMap<usize, Vec<(usize, Reason)>> = HashMap::new();
        for (duplicate, side) in
            duplicates.iter().flat_map(|duplicate| [(duplicate, 0), (duplicate, 1)])
        {
            let replacement = self
                .judge_replacement(duplicate, side)
                .map(|reason| (duplicate.ends[1 - side], reason));
            replaceable.entry(duplicate.ends[side]).or_default().extend(replacement);
        }
        let mut plan = Plan::new();
        let mut is_decided = vec![false; self.images.len()];
        for kept in self.rank_images(duplicates) {
            if !std::mem::replace(&mut is_decided[kept], true) {
                for &(other, reason) in &replaceable[&kept] {
                    if !std::mem::replace(&mut is_decided[other], true) {
                        plan.insert(other, (kept, reason));
                    }
                }
            }
        }
        plan
    }
}
