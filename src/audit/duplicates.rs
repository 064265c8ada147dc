//! Gathering the direct evidence that the removal rule needs.
//!
//! A large group lists only enough pairs to connect it. So the images that are likely to be kept are
//! compared with the rest of their groups, from the poses that the known pairs imply.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;

use super::inventory::Inventory;
use super::removal::{Duplicate, RemovalRule};
use crate::region::{Matcher, Pair, Pose, PoseGraph};
use crate::{Progress, Result};

/// The rounds of further comparisons. Each has at most one for each image, and what they leave is kept.
const ROUND_COUNT: usize = 4;
/// The search for images to replace goes on through those of which the kept one shows this fraction.
const MIN_TRAVERSED_COVERAGE: f32 = 0.5;

/// Two images to compare, the earlier first, and the pose from it to the later.
type Proposal = ([usize; 2], Pose);

/// The duplicates among `pairs` and among the images that they connect. New pairs are added to `pairs`.
pub(super) fn gather_duplicates<'a>(
    matcher: &Matcher<'a, '_>,
    inventory: &Inventory,
    rule: &RemovalRule,
    pairs: &mut Vec<Pair<'a>>,
    is_selected: impl Fn(&Pair) -> bool,
    progress: &dyn Progress,
) -> Result<Vec<Duplicate>> {
    let to_proposal = |pair: &Pair| (inventory.get_edge(pair).ends, pair.geometry.get_pose());
    let known = pairs.iter().filter(|pair| pair.kind.is_duplicate() && is_selected(pair));
    let mut proposals: Vec<Proposal> = known.map(to_proposal).collect();
    let graph = PoseGraph::from_edges(proposals.iter().copied());
    let listed: HashSet<[usize; 2]> =
        pairs.iter().map(|pair| inventory.get_edge(pair).ends).collect();
    let mut compared = listed.clone();
    let mut duplicates = Vec::new();
    for round in 0..=ROUND_COUNT {
        if round > 0 {
            proposals = propose_comparisons(rule, &graph, &duplicates, &compared);
        }
        if proposals.is_empty() {
            break;
        }
        progress.stage("Comparing copies", proposals.len() as u64);
        let compare = |&(ends, pose): &Proposal| {
            progress.tick(1)?;
            matcher.compare_copies(ends.map(|index| inventory.get_key(index)), pose, false)
        };
        let results: Vec<_> = proposals.par_iter().map(compare).collect::<Result<_>>()?;
        compared.extend(proposals.iter().map(|&(ends, _)| ends));
        for (pair, evidence) in results.into_iter().flatten().filter(|(pair, _)| is_selected(pair))
        {
            let ends = inventory.get_edge(&pair).ends;
            duplicates.push(Duplicate { ends, evidence });
            pairs.extend((!listed.contains(&ends)).then_some(pair));
        }
    }
    Ok(duplicates)
}

/// The `pairs` as the duplicates that they would be if the user decided that each is the same.
pub(super) fn assess_variants(
    matcher: &Matcher,
    inventory: &Inventory,
    pairs: &[&Pair],
    progress: &dyn Progress,
) -> Result<Vec<Duplicate>> {
    progress.stage("Comparing variants", pairs.len() as u64);
    let assess = |pair: &&Pair| {
        progress.tick(1)?;
        let found = matcher.compare_copies(pair.get_keys(), pair.geometry.get_pose(), true)?;
        Ok(found.map(|(_, evidence)| Duplicate { ends: inventory.get_edge(pair).ends, evidence }))
    };
    pairs.par_iter().map(assess).filter_map(Result::transpose).collect()
}

/// The comparisons that would let the best images replace all that they cover, if each succeeded.
pub(super) fn propose_comparisons(
    rule: &RemovalRule,
    graph: &PoseGraph<usize>,
    duplicates: &[Duplicate],
    compared: &HashSet<[usize; 2]>,
) -> Vec<Proposal> {
    let mut replacements = HashSet::new();
    let mut paddings = HashMap::new();
    for (duplicate, side) in
        duplicates.iter().flat_map(|duplicate| [(duplicate, 0), (duplicate, 1)])
    {
        paddings.insert(duplicate.ends[side], duplicate.evidence.paddings[side]);
        if rule.judge_replacement(duplicate, side).is_some() {
            replacements.insert([duplicate.ends[side], duplicate.ends[1 - side]]);
        }
    }
    let mut proposals = Vec::new();
    let mut is_decided = vec![false; rule.images.len()];
    for kept in rule.rank_images(duplicates) {
        if !rule.is_eligible([kept; 2]) || std::mem::replace(&mut is_decided[kept], true) {
            continue;
        }
        graph.traverse(kept, |other, pose| {
            let coverage = pose
                .inverse()
                .measure_coverage([other, kept].map(|index| rule.images[index].frame));
            let content_fraction = 1.0 - paddings.get(&other).unwrap_or(&0.0);
            let proposal =
                if kept < other { ([kept, other], pose) } else { ([other, kept], pose.inverse()) };
            if !is_decided[other] && rule.is_eligible([kept, other]) {
                let is_proposed = !compared.contains(&proposal.0)
                    && coverage >= rule.min_coverage * content_fraction;
                proposals.extend(is_proposed.then_some(proposal));
                is_decided[other] = is_proposed || replacements.contains(&[kept, other]);
            }
            coverage >= MIN_TRAVERSED_COVERAGE
        });
    }
    proposals
}
