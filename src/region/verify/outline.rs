//! Finding the outline of a region that is only a part of what two pictures could share.
//!
//! Pasted parts are mostly boxes, upright in one of the two pictures. So the outline is a polygon
//! whose sides have a few fixed directions. It starts small, and each side in turn moves to where the
//! blocks inside weigh most, until none moves.

use crate::region::geometry::{HalfPlane, Linear, Point};

/// The most times that every side is moved.
const SWEEPS: usize = 4;

/// The most seeds that are tried.
const MAX_SEEDS: usize = 24;
/// A seed is judged by the blocks within this many block sides of it.
const SEED_REACH: f32 = 2.5;
/// The first outline reaches this many block sides from its seed.
const FIRST_REACH: f32 = 1.6;
/// Two sides have the same direction from this cosine of the angle between them.
const SAME_DIRECTION: f32 = 0.995;
/// Blocks whose distances along a normal differ by no more than this many pixels are in one row.
const SAME_ROW: f32 = 0.01;
/// A side stands only where it gains more weight than this, so that one odd block cuts no corner.
const MIN_GAIN: f32 = 1.5;
/// A side lies this share of the way from the last row inside to the first outside. A block that
/// straddles the region's edge differs, so the edge is near the first that is out.
const EDGE_POSITION: f32 = 0.9;
/// The limit of a side that cuts nothing off.
const OPEN: f32 = f32::MAX;

#[derive(Clone, Copy)]
pub(super) struct WeightedBlock {
    pub middle: Point,
    /// What an outline gains by holding it. It is negative for a block that differs.
    pub weight: f32,
}

/// The one of an even sample of `seeds` whose surroundings weigh most.
pub(super) fn best_seed(
    blocks: &[WeightedBlock],
    seeds: &[Point],
    block_side: f32,
) -> Option<Point> {
    let weight_around = |seed: Point| -> f32 {
        let near =
            blocks.iter().filter(|block| (block.middle - seed).amax() < SEED_REACH * block_side);
        near.map(|block| block.weight).sum()
    };
    let sample = seeds.iter().step_by(seeds.len().div_ceil(MAX_SEEDS).max(1));
    let weighed = sample.map(|&seed| (seed, weight_around(seed)));
    weighed.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(seed, _)| seed)
}

/// The sides of the best outline around `seed`. `axes` are the source's, as the picture shows them.
pub(super) fn best_outline(
    blocks: &[WeightedBlock],
    seed: Point,
    axes: Linear,
    block_side: f32,
) -> Vec<HalfPlane> {
    let mut sides = Vec::new();
    for normal in [Point::x(), -Point::x(), Point::y(), -Point::y()] {
        sides.push(HalfPlane { normal, limit: normal.dot(&seed) + FIRST_REACH * block_side });
    }
    settle(&mut sides, blocks, seed, block_side);

    // The other directions may only cut corners off, and then the first four can move further out.
    let normal_to = |axis: usize| Point::new(-axes[(1, axis)], axes[(0, axis)]).normalize();
    let diagonal = Point::new(1.0, 1.0).normalize();
    let other_diagonal = Point::new(1.0, -1.0).normalize();
    for normal in [normal_to(0), normal_to(1), diagonal, other_diagonal] {
        if sides.iter().all(|known| known.normal.dot(&normal) < SAME_DIRECTION) {
            sides.push(HalfPlane { normal, limit: OPEN });
            sides.push(HalfPlane { normal: -normal, limit: OPEN });
        }
    }
    settle(&mut sides, blocks, seed, block_side);
    sides.retain(|side| side.limit < OPEN);
    sides
}

/// Moves each side in turn to its best limit, given the others, until none moves.
fn settle(sides: &mut [HalfPlane], blocks: &[WeightedBlock], seed: Point, block_side: f32) {
    for _ in 0..SWEEPS {
        let mut has_moved = false;
        for moving in (0..sides.len()).rev() {
            let normal = sides[moving].normal;
            let before = std::mem::replace(&mut sides[moving].limit, OPEN);
            // The side may cut off what lies from the seed's row onwards, within the other sides.
            let ahead = blocks.iter().filter(|block| {
                normal.dot(&(block.middle - seed)) > -1.0
                    && HalfPlane::all_contain(sides, block.middle)
            });
            let projected = ahead.map(|block| (normal.dot(&block.middle), block.weight)).collect();
            sides[moving].limit = best_limit(projected, block_side);
            has_moved |= sides[moving].limit != before;
        }
        if !has_moved {
            break;
        }
    }
}

/// The distance up to which `blocks`, each a `(distance, weight)`, weigh most.
fn best_limit(mut blocks: Vec<(f32, f32)>, block_side: f32) -> f32 {
    blocks.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut total = 0.0;
    let mut best_total = f32::MIN;
    let mut limit = OPEN;
    for (index, &(distance, weight)) in blocks.iter().enumerate() {
        total += weight;
        let Some(&(next_distance, _)) = blocks.get(index + 1) else { break };
        let gap = next_distance - distance;
        if gap > SAME_ROW && total >= best_total {
            best_total = total;
            limit = distance + EDGE_POSITION * gap.min(block_side);
        }
    }
    if best_total > total + MIN_GAIN { limit } else { OPEN }
}
