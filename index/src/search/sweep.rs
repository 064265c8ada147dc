//! Search for a group of queries in one pass over memory, in order.
//!
//! The pass walks each tree depth first, and carries down the list of queries that a block could still
//! interest. Where the list is long, its queries share vectors as a [`Packet`]. Where it is short, each
//! goes alone.

use fearless_simd::Simd;

use super::Plan;
use super::collector::Collector;
use super::kernel::{self, Approach, Mask, Probe, within};
use super::packet::{Children, Packet, Ticket};
use crate::Code;
use crate::segment::{Block, FAN, Tree};

/// Leaves wait until there are this many, which gives their cache lines time to arrive.
const DELAY: usize = 64;
/// The fewest queries for which a packet is faster, at a node and at a leaf.
const PACKET_AT_NODE: usize = 8;
const PACKET_AT_LEAF: usize = 4;

/// The queries that go through the trees together.
#[derive(Default)]
pub(super) struct Group {
    /// What the walk reads of each, apart from the rest so that it stays in the cache.
    members: Vec<Member>,
    probes: Vec<Probe>,
    collectors: Vec<Collector>,
}

#[derive(Clone, Copy)]
struct Member {
    code: Code,
    /// The largest bound and the largest estimate of a block that it visits.
    limit: u8,
    reach: u8,
    /// The blocks that an approximate search may yet visit. It is negative once they have run out.
    blocks_left: i32,
}

impl Group {
    /// Adds a query whose hits are known to be within `limit`.
    pub fn push(&mut self, plan: &Plan, code: Code, limit: u8) {
        let blocks = plan.budget.blocks.saturating_sub(plan.budget.first_look);
        let blocks_left = blocks.try_into().unwrap_or(i32::MAX);
        self.members.push(Member { code, limit, reach: plan.budget.reach(limit), blocks_left });
        self.probes.push(Probe::new(code));
        self.collectors.push(Collector::new(limit));
    }

    /// Puts `queries` in `packet`.
    #[inline(always)]
    fn pack(&self, queries: &[u32], packet: &mut Packet) {
        packet.fill(queries.iter().map(|&query| {
            let Member { code, limit, reach, .. } = self.members[query as usize];
            (code, Ticket::new(query, reach, limit))
        }));
    }

    /// Each query's collector, or `None` if it ran out of blocks.
    pub fn into_collectors(self) -> impl Iterator<Item = Option<Collector>> {
        let pairs = self.members.into_iter().zip(self.collectors);
        pairs.map(|(member, collector)| (member.blocks_left >= 0).then_some(collector))
    }
}

struct Sweep<'a> {
    plan: &'a Plan<'a>,
    part: usize,
    tree: &'a Tree<'a>,
    group: &'a mut Group,
    /// Nodes to visit, each with the number of queries that it has on top of `carried`.
    stack: Vec<(Block, usize)>,
    carried: Vec<u32>,
    /// Leaves that wait to be offered to a query.
    leaves: Vec<(Block, u32)>,
    /// The queries at the node in hand, and those of them that go on to one child.
    packets: [Packet; 2],
    /// The queries that go on to each child, if they go alone.
    lists: [Vec<u32>; FAN],
}

/// Offers each query the codes that the bounds, and in an approximate search the estimates, leave.
#[inline(always)]
pub(super) fn sweep<S: Simd>(simd: S, plan: &Plan, group: &mut Group) {
    for part in 0..plan.parts.len() {
        let mut sweep = Sweep::new(plan, part, group);
        let mut queries: Vec<u32> = (0..sweep.group.members.len() as u32).collect();
        sweep.send(sweep.tree.root(), queries.drain(..));
        while let Some((node, count)) = sweep.stack.pop() {
            queries.clear();
            queries.extend(sweep.carried.drain(sweep.carried.len() - count..));
            if plan.is_approximate() {
                queries.retain(|&query| sweep.group.members[query as usize].blocks_left >= 0);
            }
            if queries.len() >= PACKET_AT_NODE {
                sweep.visit_as_packet(simd, node, &queries);
            } else {
                sweep.visit_one_by_one(simd, node, &queries);
            }
            if sweep.leaves.len() >= DELAY {
                if plan.cancelled.is_cancelled() {
                    return;
                }
                sweep.offer_leaves(simd);
            }
        }
        sweep.offer_leaves(simd);
    }
}

/// Compares every query with every code. It uses no bound.
#[inline(always)]
pub(super) fn scan<S: Simd>(simd: S, plan: &Plan, group: &mut Group) {
    /// The leaves between two looks at the limits, which fall as hits are found.
    const RUN: usize = 64;
    let queries: Vec<u32> = (0..group.members.len() as u32).collect();
    let mut packet = Packet::default();
    for part in 0..plan.parts.len() {
        let mut sweep = Sweep::new(plan, part, group);
        let tree = sweep.tree;
        for (number, leaf) in tree.leaves().enumerate() {
            if number % RUN == 0 {
                if plan.cancelled.is_cancelled() {
                    return;
                }
                sweep.offer_leaves(simd);
                sweep.group.pack(&queries, &mut packet);
            }
            sweep.sift(simd, leaf, &packet);
        }
        sweep.offer_leaves(simd);
    }
}

impl<'a> Sweep<'a> {
    fn new(plan: &'a Plan, part: usize, group: &'a mut Group) -> Self {
        Self {
            plan,
            part,
            tree: &plan.parts[part].tree,
            stack: Vec::new(),
            carried: Vec::new(),
            leaves: Vec::new(),
            packets: Default::default(),
            lists: std::array::from_fn(|_| Vec::new()),
            group,
        }
    }

    /// Has `queries` visit `block` later, one by one if it is a leaf.
    #[inline(always)]
    fn send(&mut self, block: Block, queries: impl Iterator<Item = u32>) {
        kernel::prefetch(self.tree, block);
        self.tree.touch(block);
        if self.tree.is_leaf(block) {
            self.leaves.extend(queries.map(|query| (block, query)));
        } else {
            let before = self.carried.len();
            self.carried.extend(queries);
            self.stack.push((block, self.carried.len() - before));
        }
    }

    /// Has `leaf` wait for each query of `packet` that may have a hit in it.
    #[inline(always)]
    fn sift<S: Simd>(&mut self, simd: S, leaf: Block, packet: &Packet) {
        if packet.len() < PACKET_AT_LEAF {
            return self.send(leaf, packet.queries());
        }
        self.tree.touch(leaf);
        packet.probe(simd, self.tree, leaf, |query| self.leaves.push((leaf, query)));
    }

    #[inline(always)]
    fn visit_as_packet<S: Simd>(&mut self, simd: S, node: Block, queries: &[u32]) {
        let [mut arrived, mut chosen] = std::mem::take(&mut self.packets);
        self.group.pack(queries, &mut arrived);
        let children = Children::of(simd, self.tree, node);
        let first_pushed = self.stack.len();
        for lane in 0..usize::from(node.len) {
            if self.plan.is_approximate() {
                arrived.choose(simd, &children, lane, true, &mut chosen);
                chosen
                    .queries()
                    .for_each(|query| self.group.members[query as usize].blocks_left -= 1);
            } else {
                arrived.choose(simd, &children, lane, false, &mut chosen);
            }
            if chosen.len() == 0 {
                continue;
            }
            let child = self.tree.child(node, lane);
            if self.tree.is_leaf(child) {
                self.sift(simd, child, &chosen);
            } else {
                self.send(child, chosen.queries());
            }
        }
        self.turn_round(first_pushed);
        self.packets = [arrived, chosen];
    }

    #[inline(always)]
    fn visit_one_by_one<S: Simd>(&mut self, simd: S, node: Block, queries: &[u32]) {
        let mut visited = 0;
        for &query in queries {
            let member = &mut self.group.members[query as usize];
            let approach = Approach::new(simd, self.tree, node, &self.group.probes[query as usize]);
            let mut wanted = within(approach.bounds(), node, member.limit).0;
            if self.plan.is_approximate() {
                wanted &= within(approach.estimates(), node, member.reach).0;
                member.blocks_left -= wanted.count_ones() as i32;
            }
            visited |= wanted;
            for lane in Mask(wanted) {
                self.lists[lane].push(query);
            }
        }
        let first_pushed = self.stack.len();
        for lane in Mask(visited) {
            let mut list = std::mem::take(&mut self.lists[lane]);
            self.send(self.tree.child(node, lane), list.drain(..));
            self.lists[lane] = list;
        }
        self.turn_round(first_pushed);
    }

    /// Reverses the stack from `first` on, so that children come off it in the order of memory.
    #[inline(always)]
    fn turn_round(&mut self, first: usize) {
        let queries: usize = self.stack[first..].iter().map(|&(_, count)| count).sum();
        let first_query = self.carried.len() - queries;
        self.stack[first..].reverse();
        self.carried[first_query..].reverse();
    }

    #[inline(always)]
    fn offer_leaves<S: Simd>(&mut self, simd: S) {
        let Group { members, probes, collectors } = self.group;
        for (leaf, query) in self.leaves.drain(..) {
            let member = &mut members[query as usize];
            let distances = kernel::distances(simd, self.tree, leaf, &probes[query as usize]);
            if within(distances, leaf, member.limit).0 == 0 {
                continue;
            }
            let collector = &mut collectors[query as usize];
            collector.offer_leaf(self.plan, self.part, leaf, distances);
            // An approximate search keeps its limit, so that it counts every block that a descent would.
            if !self.plan.is_approximate() {
                member.limit = collector.limit;
            }
        }
    }
}
