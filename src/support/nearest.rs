//! True nearest neighbours by squared pixel distance: the ground truth for training and evaluation.
//!
//! Two patches of `n` values whose sums differ by `g` are at least `g² / n` apart. So:
//!
//! 1. Patches and queries are sorted by that sum, their *brightness*, and cut into blocks.
//! 2. A block of queries visits the blocks of patches, the closest in brightness first. One matrix
//!    product gives all distances between two blocks, as `|a|² + |b|² - 2 a·b`.
//! 3. It stops once the bound rules out the next block for every query.

use rayon::prelude::*;

use crate::support::matrix::{Matrix, vectorised};
use crate::{Progress, Result};

/// Queries, and patches, that meet in one matrix product.
const BLOCK: usize = 256;
/// The distances that are tested together, without a branch, for one that is within the limit.
const LANES: usize = 32;

/// A patch's brightness, and its index.
type Ranked = (u32, u32);

/// Patches to search, in order of brightness.
pub(crate) struct Neighbourhood<'a> {
    patches: &'a [u8],
    /// The number of values in a patch.
    width: usize,
    order: Vec<Ranked>,
}

/// A squared distance, and the index of the patch at that distance.
pub(crate) type Neighbour = (u32, u32);

/// The sum of squared differences.
#[inline(always)]
pub(crate) fn squared_distance(a: &[u8], b: &[u8]) -> u32 {
    a.iter().zip(b).map(|(&a, &b)| (i32::from(a) - i32::from(b)).pow(2)).sum::<i32>() as u32
}

/// The sum of each patch's values with its index, darkest first.
pub(crate) fn by_brightness(patches: &[u8], width: usize) -> Vec<Ranked> {
    let brightness = |patch: &[u8]| patch.iter().map(|&v| u32::from(v)).sum();
    let mut order: Vec<Ranked> = patches.chunks(width).map(brightness).zip(0..).collect();
    order.par_sort_unstable();
    order
}

/// Some patches as floats around zero, which keeps their products exact, and their squared norms.
#[inline(always)]
fn centred(patches: &[u8], width: usize, chosen: &[Ranked]) -> (Vec<f32>, Vec<f32>) {
    let mut values = Vec::with_capacity(chosen.len() * width);
    let mut norms = Vec::new();
    for &(_, index) in chosen {
        let patch = &patches[index as usize * width..][..width];
        values.extend(patch.iter().map(|&v| f32::from(v) - 128.0));
        norms.push(patch.iter().map(|&v| (i32::from(v) - 128).pow(2)).sum::<i32>() as f32);
    }
    (values, norms)
}

impl<'a> Neighbourhood<'a> {
    pub fn new(patches: &'a [u8], width: usize) -> Self {
        Self { patches, width, order: by_brightness(patches, width) }
    }

    /// The `k` nearest patches of each query, nearest first. A query meets about `reach` patches at
    /// most, those closest in brightness; the result is exact if that is all of them.
    pub fn nearest(
        &self,
        queries: &[u8],
        k: usize,
        reach: usize,
        progress: &dyn Progress,
    ) -> Result<Vec<Vec<Neighbour>>> {
        let order = by_brightness(queries, self.width);
        let blocks = order.par_chunks(BLOCK).map(|block| {
            progress.tick(block.len() as u64)?;
            Ok(vectorised(
                #[inline(always)]
                || self.search(queries, block, k, reach),
            ))
        });
        let blocks: Vec<_> = blocks.collect::<Result<_>>()?;
        let mut found = vec![Vec::new(); order.len()];
        for (&(_, query), neighbours) in order.iter().zip(blocks.into_iter().flatten()) {
            found[query as usize] = neighbours;
        }
        Ok(found)
    }

    /// The neighbours of one `block` of the `queries`.
    #[inline(always)]
    fn search(
        &self,
        queries: &[u8],
        block: &[Ranked],
        k: usize,
        reach: usize,
    ) -> Vec<Vec<Neighbour>> {
        let width = self.width;
        let (values, norms) = centred(queries, width, block);
        let (darkest, _) = block[0];
        let (median, _) = block[block.len() / 2];
        let (brightest, _) = block[block.len() - 1];
        // The least difference in brightness between a query and a patch of `part`.
        let gap = |part: &[Ranked]| {
            let (part_darkest, _) = part[0];
            let (part_brightest, _) = part[part.len() - 1];
            part_darkest.saturating_sub(brightest).max(darkest.saturating_sub(part_brightest))
        };
        let mut parts: Vec<_> = self.order.chunks(BLOCK).collect();
        parts.sort_by_key(|part| (gap(part), part[0].0.abs_diff(median)));

        let mut found = vec![Vec::<Neighbour>::new(); block.len()];
        // For each query, the distance that a patch must be below to be among its nearest.
        let mut limits = vec![f32::INFINITY; block.len()];
        let mut products = Vec::new();
        for part in parts.into_iter().take(reach.div_ceil(BLOCK)) {
            let lower_bound = (gap(part) as f32).powi(2) / width as f32;
            if limits.iter().all(|&limit| limit < lower_bound) {
                break;
            }
            let (others, other_norms) = centred(self.patches, width, part);
            products.resize(block.len() * part.len(), 0.0);
            let transposed = Matrix::new(&others, width).t();
            Matrix::new(&values, width).multiply(transposed, &mut products, false);
            for (query, row) in products.chunks_mut(part.len()).enumerate() {
                for (value, norm) in row.iter_mut().zip(&other_norms) {
                    *value = norms[query] + norm - 2.0 * *value;
                }
                let neighbours = &mut found[query];
                push_within(limits[query], row, part, neighbours);
                if neighbours.len() >= 2 * k {
                    let (_, &mut (kth_distance, _), _) = neighbours.select_nth_unstable(k - 1);
                    limits[query] = kth_distance as f32;
                    neighbours.truncate(k);
                }
            }
        }
        for neighbours in &mut found {
            neighbours.sort_unstable();
            *neighbours = neighbours[..k.min(neighbours.len())].to_vec();
        }
        found
    }
}

/// Adds to `neighbours` those of the `patches` whose `distances` are below `limit`.
#[inline(always)]
fn push_within(limit: f32, distances: &[f32], patches: &[Ranked], neighbours: &mut Vec<Neighbour>) {
    for (distances, patches) in distances.chunks(LANES).zip(patches.chunks(LANES)) {
        let has_near = distances.iter().fold(false, |any, &distance| any | (distance < limit));
        if has_near {
            for (&distance, &(_, index)) in distances.iter().zip(patches) {
                if distance < limit {
                    neighbours.push((distance as u32, index));
                }
            }
        }
    }
}
