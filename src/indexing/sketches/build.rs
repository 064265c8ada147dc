//! Building a tree of sketches: they are parted in two, again and again, across the line between the
//! means of two clusters.

use rayon::prelude::*;

use crate::snapshot::sketches::block::{AXES, Block, FAN, Kind, Sketch, mean};
use crate::support::matrix::vectorised;
use crate::{Progress, Result};

/// The sketches that choose a split, and the rounds of two-means on them.
const SAMPLE: usize = 96;
const ROUNDS: usize = 3;
/// Below this many sketches, a split is not worth a thread.
const MIN_PARALLEL: usize = 1 << 13;
/// The leaves that are made, and then written, at a time.
const LEAVES_PER_WRITE: usize = 1 << 12;
/// Each side of a split gets about one in this many sketches or more, which bounds the depth.
const MAX_IMBALANCE: usize = 5;
/// The largest value of a split's direction: small enough that no dot product with it overflows.
const DIRECTION_SCALE: f32 = 1000.0;

/// A patch on its way into the tree.
#[derive(Clone, Copy)]
pub(super) struct Item {
    pub sketch: Sketch,
    /// Counted from the tree's first.
    pub id: u32,
    /// Its dot product with the direction of the last split.
    pub projection: i32,
}

/// Hands every block of the tree over `items` to `put`: the leaves, and then each level up to the root.
pub(super) fn build(
    items: &mut [Item],
    progress: &dyn Progress,
    mut put: impl FnMut(&[Block]) -> Result<()>,
) -> Result<()> {
    order(items, progress)?;
    // The centre and the number of each block of the last level.
    let mut level: Vec<(Sketch, u32)> = Vec::new();
    let mut block_numbers = 0..;
    for items in items.chunks(FAN * LEAVES_PER_WRITE) {
        let leaf = |items: &[Item]| {
            let members: Vec<_> = items.iter().map(|item| (item.sketch, item.id)).collect();
            Block::new(&members, Kind::Leaf)
        };
        let leaves: Vec<Block> = items.par_chunks(FAN).map(leaf).collect();
        level.extend(leaves.iter().map(Block::centre).zip(&mut block_numbers));
        put(&leaves)?;
    }
    while level.len() > 1 {
        let nodes: Vec<Block> =
            level.chunks(FAN).map(|children| Block::new(children, Kind::Node)).collect();
        level = nodes.iter().map(Block::centre).zip(&mut block_numbers).collect();
        put(&nodes)?;
    }
    Ok(())
}

/// Orders `items` so that each run of 32, of 32², and so on is a cluster.
fn order(items: &mut [Item], progress: &dyn Progress) -> Result<()> {
    if items.len() <= FAN {
        return Ok(());
    }
    let (direction, threshold) = run_two_means(items);
    let below = vectorised(
        #[inline(always)]
        || {
            for item in items.iter_mut() {
                item.projection = dot(&item.sketch, &direction);
            }
            items.iter().filter(|item| item.projection < threshold).count()
        },
    );
    let middle = choose_split(items.len(), below);
    items.select_nth_unstable_by_key(middle, |item| item.projection);
    let is_large = items.len() >= MIN_PARALLEL;
    let (low, high) = items.split_at_mut(middle);
    if is_large {
        progress.tick(0)?;
        let (low, high) = rayon::join(|| order(low, progress), || order(high, progress));
        return low.and(high);
    }
    order(low, progress)?;
    order(high, progress)
}

/// Where to split `len` items of which `below` lie on the low side: at the nearest edge of a full
/// subtree that leaves neither side too small.
fn choose_split(len: usize, below: usize) -> usize {
    let below = below.clamp(len / MAX_IMBALANCE, (MAX_IMBALANCE - 1) * len / MAX_IMBALANCE);
    let subtree_len = FAN.pow((len - 1).ilog(FAN));
    let subtrees = (below + subtree_len / 2) / subtree_len;
    subtrees.clamp(1, (len - 1) / subtree_len) * subtree_len
}

#[inline(always)]
fn dot(sketch: &Sketch, direction: &Sketch) -> i32 {
    sketch.iter().zip(direction).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum()
}

/// The direction from one cluster of `items` to the other, and the projection on it that parts them.
fn run_two_means(items: &[Item]) -> (Sketch, i32) {
    let mut sample: Vec<&Sketch> =
        items.iter().step_by(items.len().div_ceil(SAMPLE)).map(|item| &item.sketch).collect();
    vectorised(
        #[inline(always)]
        || {
            let middle = mean(sample.iter().copied());
            let distance = |sketch: &&Sketch| {
                sketch.iter().zip(middle).map(|(a, b)| u32::from(a.abs_diff(b))).sum::<u32>()
            };
            // The first split is across the line from the mean to the sketch farthest from it.
            let farthest = sample.iter().copied().max_by_key(distance).unwrap_or(&middle);
            let mut direction = between(&middle, farthest);
            let mut threshold = dot(&middle, &direction);
            for _ in 0..ROUNDS {
                // Moves the `count` sketches below the threshold to the front, without a branch.
                let mut count = 0;
                for next in 0..sample.len() {
                    let is_below = dot(sample[next], &direction) < threshold;
                    sample.swap(next, count);
                    count += usize::from(is_below);
                }
                if count == 0 || count == sample.len() {
                    break;
                }
                let low = mean(sample[..count].iter().copied());
                let high = mean(sample[count..].iter().copied());
                direction = between(&low, &high);
                threshold = dot(&low, &direction).midpoint(dot(&high, &direction));
            }
            (direction, threshold)
        },
    )
}

/// The direction from one sketch to another, scaled to [`DIRECTION_SCALE`].
#[inline(always)]
fn between(from: &Sketch, to: &Sketch) -> Sketch {
    let longest = from.iter().zip(to).map(|(a, b)| a.abs_diff(*b)).max().unwrap_or(0);
    let scale = DIRECTION_SCALE / f32::from(longest.max(1));
    std::array::from_fn::<_, AXES, _>(|axis| {
        ((f32::from(to[axis]) - f32::from(from[axis])) * scale) as i16
    })
}
