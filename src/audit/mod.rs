//! Decisions about the images that share content: their groups, which to remove, and how to split them.
//!
//! Each stage returns a plain value. Those that decide read no file:
//!
//! ```text
//! dataset::scan → Inventory → Matcher::find_pairs → gather_duplicates → plan_removal → rows, report, files
//!                                                 → build_groups      → assign_sets
//! ```

mod assign;
mod duplicates;
mod files;
mod given;
mod groups;
mod inventory;
mod labels;
mod listing;
mod options;
mod removal;
mod resolver;
#[cfg_attr(not(feature = "python"), allow(dead_code, reason = "only Ray runs tasks"))]
pub(crate) mod shards;
pub mod split;
mod summary;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use rayon::prelude::*;

pub(crate) use self::given::Decision;
use self::given::Given;
pub(crate) use self::groups::{Group, build_groups, summarize_groups};
use self::inventory::Inventory;
use self::labels::SetLabels;
use self::listing::RemovalTable;
pub(crate) use self::listing::{Ground, ListEntry, check_listable, format_path_list};
pub use self::options::{AuditOptions, GroupPattern};
pub use self::removal::Reason;
use self::removal::RemovalRule;
pub(crate) use self::summary::Review;
pub use self::summary::{Affected, Overlap, Removal};
use crate::region::{Comparison, Kind, Matcher, Pair};
use crate::snapshot::Snapshot;
use crate::{Progress, Result};

/// As [`Collection::overlap`](crate::Collection::overlap) for any number of `sets`. Each is compared
/// with every later one, or the only one with itself.
pub fn find_overlap<'a>(
    sets: &[&'a Snapshot],
    options: &AuditOptions,
    progress: &dyn Progress,
) -> Result<Overlap<'a>> {
    sets.iter().try_for_each(|set| set.check_current(progress))?;
    find_indexed_overlap(sets, options, progress)
}

/// [`find_overlap`] of the images as they were indexed, though their files may have changed since.
pub(crate) fn find_indexed_overlap<'a>(
    sets: &[&'a Snapshot],
    options: &AuditOptions,
    progress: &dyn Progress,
) -> Result<Overlap<'a>> {
    let sets: Vec<Vec<&Snapshot>> = sets.iter().map(|&snapshot| vec![snapshot]).collect();
    scan_and_audit(&sets, options, progress, |matcher| matcher.find_pairs())
}

/// [`run_audit`], with the labels that lie among the files of the `sets`.
fn scan_and_audit<'a>(
    sets: &[Vec<&'a Snapshot>],
    options: &AuditOptions,
    progress: &dyn Progress,
    find_pairs: impl FnOnce(&Matcher<'a, '_>) -> Result<Vec<Pair<'a>>>,
) -> Result<Overlap<'a>> {
    inventory::check_distinct(sets)?;
    let datasets: Vec<_> =
        sets.iter().map(|shards| labels::scan_set(shards, progress)).collect::<Result<_>>()?;
    let labels: Vec<SetLabels> = (datasets.iter().zip(sets))
        .map(|(dataset, shards)| {
            let entry_count = shards.iter().map(|shard| shard.entry_count()).sum();
            SetLabels { dataset, files: &dataset.image_files[..entry_count] }
        })
        .collect();
    let entries = sets.iter().flatten().map(|shard| shard.entries()).collect::<Result<Vec<_>>>()?;
    let paths: Vec<_> = entries.into_iter().flatten().map(|entry| entry.path()).collect();
    let given = Given::from_options(options, &labels, &paths, progress)?;
    run_audit(sets, &labels, &given, options, progress, find_pairs)
}

/// Audits `sets` of shards. `find_pairs` is given a matcher of all the shards in turn.
fn run_audit<'a>(
    sets: &[Vec<&'a Snapshot>],
    labels: &[SetLabels],
    given: &Given,
    &AuditOptions { comparison, review, .. }: &AuditOptions,
    progress: &dyn Progress,
    find_pairs: impl FnOnce(&Matcher<'a, '_>) -> Result<Vec<Pair<'a>>>,
) -> Result<Overlap<'a>> {
    let options = Comparison { drop: comparison.drop || review, ..comparison };
    let mut inventory = Inventory::from_sets(sets, labels)?;
    inventory.given = given.renumber(|index| inventory.images[index].is_compared.then_some(index));
    let shards = sets.concat();
    let is_compared = |key| inventory.images[inventory.get_index(key)].is_compared;
    let matcher = Matcher::new(&shards, is_compared, options, progress)?;
    let mut pairs = find_pairs(&matcher)?;
    pairs.retain(|pair| pair.get_keys().into_iter().all(is_compared));
    pairs.sort_by_key(Pair::get_keys);
    let set_indices = sets.iter().enumerate().flat_map(|(set, shards)| vec![set; shards.len()]);
    matcher.resolve_fixed_cameras(&mut pairs, &set_indices.collect::<Vec<_>>())?;
    // Two images that the user calls the same are a group, if the matcher has no pair of them.
    let paired: HashSet<[usize; 2]> =
        pairs.iter().map(|pair| inventory.get_edge(pair).ends).collect();
    let Given { groups, decisions, .. } = &mut inventory.given;
    let same = decisions.iter().filter(|own| *own.1 == Decision::Same).map(|own| own.0);
    groups.extend(same.filter(|ends| !paired.contains(*ends)).map(Vec::from));
    if !options.drop {
        return Ok(Overlap::from_pairs(inventory, pairs, None, options));
    }

    let resolve_links = |index: usize| {
        let (shard, entry) = inventory.get_key(index);
        progress.tick(0).map(|()| files::resolve_links(shards[shard], shards[shard].entry(entry)))
    };
    let chains: Vec<_> =
        (0..inventory.images.len()).into_par_iter().map(resolve_links).collect::<Result<_>>()?;
    let Inventory { images, given, .. } = &inventory;
    let grounds = if sets.len() > 1 {
        let edges = pairs.iter().map(|pair| inventory.get_edge(pair)).collect();
        removal::list_leak_grounds(images, edges, options.kinds, inventory.list_group_leaks())
    } else {
        let rule = RemovalRule { images, chains: &chains, min_coverage: options.min_coverage };
        let is_selected = |pair: &Pair| options.kinds.contains(pair.kind);
        let found = duplicates::gather_duplicates(
            &matcher,
            &inventory,
            &rule,
            &mut pairs,
            is_selected,
            progress,
        )?;
        let plan = rule.plan_removal(&found);
        let may_be_same =
            review || given.decisions.values().any(|&decision| decision == Decision::Same);
        let is_open = |pair: &&Pair| {
            let ends = inventory.get_edge(pair).ends;
            may_be_same
                && pair.kind <= Kind::Variant
                && (is_selected(pair) || given.get_decision(ends) == Some(Decision::Same))
                && rule.is_eligible(ends)
                && !ends.iter().any(|image| plan.contains_key(image))
        };
        let open: Vec<&Pair> = pairs.iter().filter(is_open).collect();
        let variants = duplicates::assess_variants(&matcher, &inventory, &open, progress)?;
        removal::list_duplicate_grounds(plan, rule.plan_removal(&variants))
    };
    let mut label_files = labels::list_label_files(labels, &grounds);
    label_files.iter_mut().for_each(|(path, _)| *path = shards[0].get_display_path(path).into());
    let table = RemovalTable::new(grounds, images, &chains, label_files);
    Ok(Overlap::from_pairs(inventory, pairs, Some(table), options))
}
