//! Stratified assignment of groups of samples to sets, so that each set gets its fraction of every class.
//!
//! A *stratum* is a class, or all samples. The cost of an assignment is the weighted sum, over strata and sets,
//! of the squared error of the set's fraction. A greedy pass deals the groups, largest first, and a local search
//! then moves and swaps them while that lowers the cost.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rand::RngExt;
use rand::seq::SliceRandom;

use crate::support::random::{Generator, stream};

/// The weight of the sets' sizes, over that of all classes together.
const SIZE_WEIGHT: f64 = 8.0;
/// The weight of all classes together that have fewer groups than there are sets.
const RARE_WEIGHT: f64 = 0.1;
/// The cost of a set without a class that it is required to have. It exceeds that of dealing 3 samples as 1, 1, 1.
const ABSENCE_COST: f64 = 0.3;
/// The cost of a set that has under half of its fraction, relative to the weight of the sizes.
const SHORTFALL_COST: f64 = 1.0;
/// The steps of one search for each group, and of all searches of a small dataset together.
const STEPS_PER_GROUP: usize = 40;
const TOTAL_STEPS: usize = 2_000_000;
const MIN_STEPS: usize = 20_000;
/// When an assignment is repaired, a smaller error of a fraction is not worth moving a group.
const REPAIR_TOLERANCE: f64 = 0.008;

/// What is to be assigned.
#[derive(Clone, Copy)]
pub(super) struct AssignmentRequest<'a> {
    /// Indices of samples.
    pub groups: &'a [Vec<usize>],
    /// The distinct classes of each sample.
    pub classes: &'a [Vec<usize>],
    /// For each class, whether every set should have it if that is possible.
    pub is_required: &'a [bool],
    /// Those of the sets, which add up to 1.
    pub fractions: &'a [f64],
    pub seed: u64,
}

#[derive(Clone, Default)]
struct Stratum {
    total: usize,
    weight: f64,
    is_rare: bool,
    /// A set with fewer than this fraction of its expected samples, or with none, costs `shortfall_cost`.
    min_fraction: f64,
    shortfall_cost: f64,
}

struct Solver<'a> {
    fractions: &'a [f64],
    /// The last is that of all samples.
    strata: Vec<Stratum>,
    /// The strata of each group, with its samples in each.
    contents: Vec<Vec<(usize, usize)>>,
    /// The samples of each stratum in each set, by rows.
    counts: Vec<usize>,
    tolerance: f64,
}

/// The index of the set of each group.
pub(super) fn assign_sets(request: AssignmentRequest) -> Vec<usize> {
    let mut solver = Solver::new(request, 0.0);
    let step_count = (STEPS_PER_GROUP * request.groups.len()).max(MIN_STEPS);
    let attempts = (0..(TOTAL_STEPS / step_count).max(1)).map(|attempt| {
        let random = &mut stream(request.seed, "split", attempt as u64);
        let mut sets = solver.deal_groups(random);
        solver.search_locally(&mut sets, step_count, random);
        (solver.get_total_cost(), sets)
    });
    attempts.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, sets)| sets).unwrap_or_default()
}

/// As [`assign_sets`], after groups were joined. It moves few samples from their `previous_sets`.
pub(super) fn repair_sets(request: AssignmentRequest, previous_sets: &[usize]) -> Vec<usize> {
    let mut solver = Solver::new(request, REPAIR_TOLERANCE);
    let find_majority = |group: &Vec<usize>| {
        let count_members =
            |&set: &usize| group.iter().filter(|&&sample| previous_sets[sample] == set).count();
        (0..request.fractions.len()).rev().max_by_key(count_members).unwrap_or(0)
    };
    let mut sets: Vec<usize> = request.groups.iter().map(find_majority).collect();
    sets.iter().enumerate().for_each(|(group, &set)| solver.add_group(group, set));
    let step_count = (STEPS_PER_GROUP * request.groups.len()).max(MIN_STEPS);
    solver.search_locally(&mut sets, step_count, &mut stream(request.seed, "repair", 0));
    sets
}

impl<'a> Solver<'a> {
    fn new(request: AssignmentRequest<'a>, tolerance: f64) -> Self {
        let AssignmentRequest { groups, classes, is_required, fractions, .. } = request;
        let all = is_required.len();
        let count_strata = |group: &Vec<usize>| {
            let mut counts = BTreeMap::from([(all, group.len())]);
            group
                .iter()
                .flat_map(|&sample| &classes[sample])
                .for_each(|&class| *counts.entry(class).or_default() += 1);
            Vec::from_iter(counts)
        };
        let contents: Vec<_> = groups.iter().map(count_strata).collect();
        let mut strata = vec![Stratum::default(); all + 1];
        let mut group_counts = vec![0; all + 1];
        for &(stratum, count) in contents.iter().flatten() {
            strata[stratum].total += count;
            group_counts[stratum] += 1;
        }
        let common_count =
            group_counts[..all].iter().filter(|&&count| count >= fractions.len()).count();
        for (class, stratum) in strata[..all].iter_mut().enumerate() {
            stratum.is_rare = group_counts[class] < fractions.len();
            stratum.weight =
                if stratum.is_rare { RARE_WEIGHT / (all - common_count) as f64 } else { 1.0 };
            stratum.shortfall_cost =
                if is_required[class] && !stratum.is_rare { ABSENCE_COST } else { 0.0 };
        }
        let weight = SIZE_WEIGHT * common_count.max(1) as f64;
        strata[all] = Stratum {
            weight,
            min_fraction: 0.5,
            shortfall_cost: SHORTFALL_COST * weight,
            ..strata[all]
        };
        Self {
            fractions,
            counts: vec![0; strata.len() * fractions.len()],
            strata,
            contents,
            tolerance,
        }
    }

    fn get_cost(&self, stratum: usize, set: usize) -> f64 {
        let Stratum { total, weight, min_fraction, shortfall_cost, .. } = self.strata[stratum];
        let actual = self.counts[stratum * self.fractions.len() + set] as f64 / total.max(1) as f64;
        let error = ((actual - self.fractions[set]).abs() - self.tolerance).max(0.0);
        let is_short = actual == 0.0 || actual < min_fraction * self.fractions[set];
        weight * error * error + if is_short { shortfall_cost } else { 0.0 }
    }

    fn get_total_cost(&self) -> f64 {
        let set_count = self.fractions.len();
        (0..self.counts.len()).map(|cell| self.get_cost(cell / set_count, cell % set_count)).sum()
    }

    fn add_group(&mut self, group: usize, set: usize) {
        for &(stratum, count) in &self.contents[group] {
            self.counts[stratum * self.fractions.len() + set] += count;
        }
    }

    /// Moves `group` between two sets, and returns the change of the cost.
    fn move_group(&mut self, group: usize, from: usize, to: usize) -> f64 {
        let mut change = 0.0;
        for &(stratum, count) in &self.contents[group] {
            change -= self.get_cost(stratum, from) + self.get_cost(stratum, to);
            self.counts[stratum * self.fractions.len() + from] -= count;
            self.counts[stratum * self.fractions.len() + to] += count;
            change += self.get_cost(stratum, from) + self.get_cost(stratum, to);
        }
        change
    }

    /// Starts again, and gives each group to the set where it adds least to the sum, over its strata, of
    /// `samples² / expected samples`. So every set gets groups of every size.
    fn deal_groups(&mut self, random: &mut Generator) -> Vec<usize> {
        self.counts.fill(0);
        let mut order: Vec<usize> = (0..self.contents.len()).collect();
        order.shuffle(random);
        order.sort_by_cached_key(|&group| {
            let contents = &self.contents[group];
            let totals = contents.iter().map(|&(stratum, _)| self.strata[stratum].total);
            (Reverse(contents.last().map(|all| all.1)), totals.min())
        });
        let mut sets = vec![0; order.len()];
        for group in order {
            let get_increase = |set: usize| -> f64 {
                let contents =
                    self.contents[group].iter().filter(|own| !self.strata[own.0].is_rare);
                let increases = contents.map(|&(stratum, count)| {
                    let before = self.counts[stratum * self.fractions.len() + set];
                    (count * (2 * before + count)) as f64
                        / (self.fractions[set] * self.strata[stratum].total as f64)
                });
                increases.sum()
            };
            let best = (0..self.fractions.len())
                .min_by(|&a, &b| get_increase(a).total_cmp(&get_increase(b)));
            sets[group] = best.unwrap_or(0);
            self.add_group(group, sets[group]);
        }
        sets
    }

    /// Tries `step_count` random changes of `sets`: a group moves to another set, and up to two move back.
    fn search_locally(&mut self, sets: &mut [usize], step_count: usize, random: &mut Generator) {
        for step in 0..if sets.is_empty() { 0 } else { step_count } {
            let [first, second, third] = [(); 3].map(|()| random.random_range(0..sets.len()));
            let from = sets[first];
            let to = if step % 3 == 0 {
                random.random_range(0..self.fractions.len())
            } else {
                sets[second]
            };
            if from == to || (step % 3 == 2 && (sets[third] != to || third == second)) {
                continue;
            }
            let moves = &[(first, from, to), (second, to, from), (third, to, from)][..=step % 3];
            let change: f64 =
                moves.iter().map(|&(group, from, to)| self.move_group(group, from, to)).sum();
            for &(group, from, to) in moves {
                if change < -f64::EPSILON {
                    sets[group] = to;
                } else {
                    self.move_group(group, to, from);
                }
            }
        }
    }
}
