//! An audit of sharded sets, as independent tasks that each compare one shard or two.

use super::{AuditOptions, Overlap, scan_and_audit};
use crate::region::{Comparison, Matcher, Pair, list_comparisons};
use crate::snapshot::Snapshot;
use crate::{Progress, Result};

/// The shards that a task passes to [`run_task`], each as the index of its set and its own there.
pub(crate) type Task = Vec<(usize, usize)>;

/// The tasks for sets that have these `shard_counts`.
pub(crate) fn list_tasks(shard_counts: &[usize], options: Comparison) -> Vec<Task> {
    let mut tasks = Vec::new();
    for [a, b] in list_comparisons(shard_counts.len(), options) {
        for first in (0..shard_counts[a]).map(|shard| (a, shard)) {
            for second in
                (0..shard_counts[b]).map(|shard| (b, shard)).filter(|&second| first <= second)
            {
                tasks.push(if first == second { vec![first] } else { vec![first, second] });
            }
        }
    }
    tasks
}

/// The pairs of the one or two `shards` of a task.
pub(crate) fn run_task<'a>(
    shards: &[&'a Snapshot],
    options: Comparison,
    progress: &dyn Progress,
) -> Result<Vec<Pair<'a>>> {
    shards.iter().try_for_each(|shard| shard.check_current(progress))?;
    Matcher::new(shards, |_| true, Comparison { groups: false, ..options }, progress)?.find_pairs()
}

/// The overlap of the merged shards of each of `sets`, from the `results` of every task.
pub(crate) fn join_tasks<'a>(
    sets: &'a [Vec<Snapshot>],
    results: Vec<(Task, Vec<Pair<'a>>)>,
    options: &AuditOptions,
    progress: &dyn Progress,
) -> Result<Overlap<'a>> {
    let mut joined = Vec::new();
    for (task, mut pairs) in results {
        for side in pairs.iter_mut().flat_map(|pair| [&mut pair.a, &mut pair.b]) {
            let (set, shard) = task[side.set];
            side.set = sets[..set].iter().map(Vec::len).sum::<usize>() + shard;
        }
        joined.append(&mut pairs);
    }
    let sets: Vec<Vec<&Snapshot>> = sets.iter().map(Vec::from_iter).collect();
    scan_and_audit(&sets, options, progress, |_| Ok(joined))
}
