//! Hough voting over translations: the votes that put the picture at the same offset in the same
//! photo make one peak.
//!
//! The accumulator is sparse. Its cells are squares as wide as the tolerance, so the votes that can
//! agree with one lie in the 3×3 cells around its own. With the votes sorted by photo, column and row,
//! those are three runs of the list, one for each column:
//!
//! ```text
//! cell - COLUMN - 1    cell - 1    cell + COLUMN - 1
//! cell - COLUMN        cell        cell + COLUMN
//! cell - COLUMN + 1    cell + 1    cell + COLUMN + 1
//! ```
//!
//! Each vote in turn, heaviest first, is the *seed* of a peak, and takes the votes near it that no
//! earlier seed took.

use std::cmp::Reverse;
use std::ops::Range;

use super::warp::Change;
use crate::region::geometry::{Point, Pose};

/// The most votes that a seed looks at in one column, which bounds the time on repeating patterns.
const MAX_PER_COLUMN: usize = 256;
/// Less support than this is one vote that hardly stands out.
const MIN_SUPPORT: f32 = 2.0;

/// A pose that some votes agree on.
#[derive(Clone, Copy)]
pub(super) struct Peak {
    pub entry: usize,
    /// The middle of its heaviest vote's tile, in the photo and in the picture.
    pub from: Point,
    pub to: Point,
    pub change: Change,
    pub support: f32,
}

impl Peak {
    pub fn pose(&self) -> Pose {
        Pose::affine(self.change.linear, self.from, self.to)
    }
}

pub(super) struct Vote {
    pub entry: usize,
    pub anchor: usize,
    /// The middle of the tile, in the photo and in the picture.
    pub from: Point,
    pub to: Point,
    /// Where it puts the middle of its hypothesis's anchors in the photo.
    pub middle: Point,
    pub weight: f32,
}

/// A cell of the accumulator, numbered by entry, then column, then row.
type Cell = u64;
/// The cells in one column, and the columns of one photo. Offset zero is in the middle.
const COLUMN: Cell = 1 << 18;

fn cell_of(vote: &Vote, side: f32) -> Cell {
    // The outermost cells stay empty, so that no cell's neighbour is in another column or photo.
    let index = |at: f32| ((at / side + (COLUMN / 2) as f32) as Cell).clamp(1, COLUMN - 2);
    (vote.entry as Cell * COLUMN + index(vote.middle.x)) * COLUMN + index(vote.middle.y)
}

/// A vote that may start a peak. Both fields are positions in the list that is sorted by cell.
struct Seed {
    position: usize,
    /// The votes in the 3×3 cells around it, a column at a time.
    neighbours: [Range<usize>; 3],
}

/// The peaks of `votes`. Two agree if they are within `tolerance` pixels along both axes.
pub(super) fn peaks(votes: Vec<Vote>, tolerance: f32, change: Change) -> Vec<Peak> {
    let mut by_cell: Vec<(Cell, usize)> =
        votes.iter().map(|vote| cell_of(vote, tolerance)).zip(0..).collect();
    by_cell.sort_unstable_by_key(|&(cell, _)| cell);
    let vote_at = |position: usize| &votes[by_cell[position].1];
    let mut seeds = seeds(&votes, &by_cell);
    // Weights are positive, so their bits have the order of their values.
    seeds.sort_by_cached_key(|seed| Reverse(vote_at(seed.position).weight.to_bits()));

    let mut taken = vec![false; votes.len()];
    let mut peaks = Vec::new();
    let mut members = Vec::new();
    for seed in seeds {
        if taken[seed.position] {
            continue;
        }
        let Vote { entry, from, to, middle, .. } = *vote_at(seed.position);
        members.clear();
        for column in seed.neighbours {
            for position in column.take(MAX_PER_COLUMN) {
                let vote = vote_at(position);
                if !taken[position] && (vote.middle - middle).amax() <= tolerance {
                    taken[position] = true;
                    members.push((vote.anchor, vote.weight));
                }
            }
        }
        let support = support(&mut members);
        if support >= MIN_SUPPORT {
            peaks.push(Peak { entry, from, to, change, support });
        }
    }
    peaks
}

/// The votes that have a neighbour, or enough weight alone. Most have neither, and so are passed
/// over before the sort by weight.
fn seeds(votes: &[Vote], by_cell: &[(Cell, usize)]) -> Vec<Seed> {
    let mut seeds = Vec::new();
    // Cells only rise along the list, so the three runs only move forwards.
    let mut neighbours = [0..0, 0..0, 0..0];
    for (position, &(cell, number)) in by_cell.iter().enumerate() {
        let tops = [cell - COLUMN - 1, cell - 1, cell + COLUMN - 1];
        for (run, top) in neighbours.iter_mut().zip(tops) {
            let bottom = top + 2;
            run.start += by_cell[run.start..].iter().take_while(|other| other.0 < top).count();
            run.end += by_cell[run.end..].iter().take_while(|other| other.0 <= bottom).count();
        }
        let has_neighbour = neighbours.iter().map(Range::len).sum::<usize>() > 1;
        if has_neighbour || votes[number].weight >= MIN_SUPPORT {
            seeds.push(Seed { position, neighbours: neighbours.clone() });
        }
    }
    seeds
}

/// The total weight of a peak's `(anchor, weight)` votes. Only the heaviest of each anchor counts.
fn support(members: &mut Vec<(usize, f32)>) -> f32 {
    members.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
    members.dedup_by_key(|(anchor, _)| *anchor);
    members.iter().map(|(_, weight)| weight).sum()
}
