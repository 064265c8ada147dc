//! How far an approximate search goes, for its effort and the size of the index.
//!
//! Its *reach* is the largest estimate of a block that it still visits.

use super::Effort;
use super::plan::Part;
use crate::Code;

/// For each effort, the slope and the offset of [`Budget::reach`], in sixteenths.
const REACH: [(i16, i16); 9] =
    [(8, 0), (10, 0), (12, 0), (14, 0), (16, 0), (17, 8), (17, 16), (18, 24), (20, 40)];
/// At effort 1, a search visits at most this many blocks, and one more for each [`HITS_PER_BLOCK`].
const BASE_BLOCKS: usize = 70;
const HITS_PER_BLOCK: usize = 3;
/// Each effort may visit this many times as many. From effort 3 on, few queries on photos come near that.
const BLOCKS_FACTOR: [f64; 9] = [1.0, 4.0, 48.0, 96.0, 144.0, 192.0, 256.0, 320.0, 400.0];
/// The share of effort 1's blocks in a first look. A longer one gives a tighter limit, but is slow.
const FIRST_LOOK_SHARE: f64 = 0.55;
/// A tree needs the blocks of the whole index, times its share of the codes to this power.
const SHARE_EXPONENT: f64 = 0.3;
/// Up to this many distinct codes, an effort's own number of blocks holds its recall.
const SMALL_INDEX_CODES: f64 = 6e6;
/// Past that, the blocks grow with this power of the size. It was fitted on a billion patches.
const SIZE_EXPONENT: f64 = 0.2;
/// An estimate counts every code of a block, so it promises too much when a filter thins them. The
/// reach grows by this many sixteenths of a bit each time that the allowed rows are halved.
const REACH_PER_HALVING: f64 = 6.0;

#[derive(Clone, Copy)]
pub(super) struct Budget {
    /// The blocks after which the reach stays as it is. From then on, the blocks to visit do not depend
    /// on their order, so a sweep finds the same hits as a descent.
    pub first_look: usize,
    /// The most blocks to visit. Codes with no structure have no useful estimates, and only this keeps
    /// their search short. A search goes on past it until it has `k` hits.
    pub blocks: usize,
    slope: i16,
    offset: i16,
}

impl Budget {
    /// The budget that gives `effort` its recall on `parts`, whatever their number and size.
    pub fn new(effort: Effort, k: usize, parts: &[Part]) -> Self {
        let level = usize::from(effort.get());

        let codes = |part: &Part| f64::from(part.tree.codes);
        let total: f64 = parts.iter().map(codes).sum();
        let trees: f64 = parts.iter().map(|part| (codes(part) / total).powf(SHARE_EXPONENT)).sum();
        let size = (total / SMALL_INDEX_CODES).max(1.0).powf(SIZE_EXPONENT);

        let rows = |part: &Part| part.tree.segment.ids.len();
        let allowed = |part: &Part| part.allowed.map_or(rows(part), |allowed| allowed.len());
        let all_rows: u64 = parts.iter().map(rows).sum();
        let allowed_rows: u64 = parts.iter().map(allowed).sum();
        let thinning = all_rows as f64 / allowed_rows.max(1) as f64;

        let base = (BASE_BLOCKS + k / HITS_PER_BLOCK) as f64 * trees * size * thinning.sqrt();
        let (slope, offset) = REACH[level - 1];
        let further = (thinning.max(1.0).log2() * REACH_PER_HALVING).round() as i16;
        Self {
            first_look: (base * FIRST_LOOK_SHARE) as usize,
            blocks: (base * BLOCKS_FACTOR[level - 1]) as usize,
            slope,
            offset: offset + further,
        }
    }

    /// The budget of the descent that gives an exact search its first limit.
    pub fn before_exact(k: usize, parts: &[Part]) -> Self {
        let budget = Self::new(Effort(2), k, parts);
        Self { first_look: budget.first_look.saturating_mul(2), ..budget }
    }

    /// The largest estimate that is worth a visit, when no hit can be farther than `limit`.
    #[inline(always)]
    pub fn reach(&self, limit: u8) -> u8 {
        ((i16::from(limit) * self.slope + self.offset) / 16).min(Code::BITS as i16) as u8
    }
}
