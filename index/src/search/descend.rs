//! Best-first search for one query: the block with the lowest estimate is always visited next.
//!
//! Run to its end, it is the approximate search. Stopped after a *first look*, it gives a sweep a tight
//! limit to start from.

use fearless_simd::Simd;

use super::Plan;
use super::collector::Collector;
use super::kernel::{self, Approach, Mask, Probe, within};
use crate::Code;
use crate::segment::{Block, FAN};

/// How many blocks ahead of its use a block is fetched.
const AHEAD: usize = 6;
/// A query is left to a sweep only if its budget is this many times the blocks that wait after its
/// first look. Otherwise the sweep would be likely to run out of budget, and be wasted.
const BUDGET_PER_WAITING: usize = 3;

/// How a search goes on once its first look has given it a limit.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum AfterFirstLook {
    /// Alone, to its end.
    Descent,
    /// In a sweep, as every exact search does.
    Sweep,
    /// In a sweep, unless that is likely to use up the query's blocks.
    SweepIfWithinBudget,
}

/// The blocks that wait, by their estimates. A thread keeps one, to use its memory again.
pub(super) struct Queue([Vec<Visit>; Code::BITS + 1]);

impl Default for Queue {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Vec::new()))
    }
}

#[derive(Clone, Copy)]
struct Visit {
    start: u32,
    len: u8,
    bound: u8,
    part: u16,
}

impl Visit {
    #[inline(always)]
    fn new(part: usize, Block { start, len }: Block, bound: u8) -> Self {
        Self { start, len, bound, part: part as u16 }
    }

    #[inline(always)]
    fn block(self) -> Block {
        Block { start: self.start, len: self.len }
    }
}

/// Offers the codes near `probe` to `collector`. Returns whether it left the rest to a sweep.
#[inline(always)]
pub(super) fn descend<S: Simd>(
    simd: S,
    plan: &Plan,
    probe: &Probe,
    next_step: AfterFirstLook,
    collector: &mut Collector,
    Queue(queue): &mut Queue,
) -> bool {
    let budget = plan.budget;
    queue.iter_mut().for_each(Vec::clear);
    for (number, part) in plan.parts.iter().enumerate() {
        queue[0].push(Visit::new(number, part.tree.root(), 0));
    }
    let mut spent = 0;
    let mut is_first_look = true;
    let mut reach = Code::BITS as u8;
    for estimate in 0..=Code::BITS {
        let mut next = 0;
        let mut fetched = 0;
        while let Some(&visit) = queue[estimate].get(next) {
            if is_first_look && (collector.full || plan.is_radial()) {
                reach = budget.reach(collector.limit);
                is_first_look = spent < budget.first_look;
                if !is_first_look && estimate <= reach.into() {
                    let waiting: usize = queue[estimate..=reach.into()].iter().map(Vec::len).sum();
                    let is_within_budget =
                        spent + BUDGET_PER_WAITING * (waiting - next) < budget.blocks;
                    match next_step {
                        AfterFirstLook::Sweep => return true,
                        AfterFirstLook::SweepIfWithinBudget if is_within_budget => return true,
                        _ => {}
                    }
                }
            }
            if estimate > reach.into() || (spent >= budget.blocks && collector.full) {
                return false;
            }
            for later in queue[estimate].iter().take(next + AHEAD).skip(fetched) {
                kernel::prefetch(&plan.parts[usize::from(later.part)].tree, later.block());
                fetched += 1;
            }
            next += 1;
            if visit.bound > collector.limit {
                continue;
            }
            spent += 1;
            let part = usize::from(visit.part);
            let block = visit.block();
            let tree = &plan.parts[part].tree;
            tree.touch(block);
            if tree.is_leaf(block) {
                collector.offer_leaf(
                    plan,
                    part,
                    block,
                    kernel::distances(simd, tree, block, probe),
                );
                continue;
            }
            let approach = Approach::new(simd, tree, block, probe);
            let possible = within(approach.bounds(), block, collector.limit);
            let promising = within(approach.estimates(), block, reach);
            let bounds: [u8; FAN] = approach.bounds().into();
            let estimates: [u8; FAN] = approach.estimates().into();
            for lane in Mask(possible.0 & promising.0) {
                let child = Visit::new(part, tree.child(block, lane), bounds[lane]);
                queue[usize::from(estimates[lane]).max(estimate)].push(child);
            }
        }
    }
    false
}
