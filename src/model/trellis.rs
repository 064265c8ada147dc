//! Trellis-coded quantisation of a residual's coefficients into one code.
//!
//! A coefficient of `b` bits has 2^(b+1) points, of which the trellis state allows the even or the odd
//! ones. The Viterbi search over the four states comes closer than rounding each coefficient to 2^b points.
//!
//! Only IEEE additions, multiplications and divisions are used, in a fixed order, so every CPU agrees.

use patchdex_index::Code;

use super::lanes::{LANES, Lanes, map_lanes, pack_rows, unpack_rows};
use crate::support::matrix::nearest_integer;

/// The first bits of a code select one of [`GAINS`].
const GAIN_BITS: u32 = 2;
/// Factors on all scales of a patch. The encoder tries each.
const GAINS: [f32; 1 << GAIN_BITS] = [1.0, 1.5, 2.25, 3.375];
/// The bits of a code that the coefficients share.
pub(crate) const COEFFICIENT_BITS: usize = Code::BITS - GAIN_BITS as usize;
pub(crate) const MAX_BITS_PER_COEFFICIENT: u8 = 7;
/// How much wider apart the outer points lie: a position `u` in -1..1 is the point `u / (1 - c·|u|)`.
const COMPANDING: f32 = 0.52;
/// For each state, its two predecessors, each with the subset of points (index modulo 4) on that branch.
const BRANCHES: [[(usize, usize); 2]; 4] =
    [[(0, 0), (1, 2)], [(2, 1), (3, 3)], [(0, 2), (1, 0)], [(2, 3), (3, 1)]];

/// The content of the refinement codes of a batch.
pub(crate) struct Symbols {
    gain_indices: Lanes<i32>,
    /// For each coefficient, the index of its point without the low bit, which the state gives.
    levels: Vec<Lanes<i32>>,
}

/// The point at `position`, for a scale of 1.
#[inline(always)]
pub(crate) fn expand_position(position: f32) -> f32 {
    position / (1.0 - COMPANDING * position.abs())
}

/// The position of the point at `index`, among the points of a coefficient of `bit_count` bits.
#[inline(always)]
fn get_position(index: i32, bit_count: u8) -> f32 {
    (2 * index + 1) as f32 * (1.0 / (2 << bit_count) as f32) - 1.0
}

#[inline(always)]
fn get_gain(index: i32) -> f32 {
    let [low, high] = if index & 2 == 0 { [GAINS[0], GAINS[1]] } else { [GAINS[2], GAINS[3]] };
    if index & 1 == 0 { low } else { high }
}

/// The bits of `set` where `masks` has ones, and elsewhere those of `clear`.
#[inline(always)]
fn blend_lanes(masks: &Lanes<i32>, set: &Lanes<i32>, clear: &Lanes<i32>) -> Lanes<i32> {
    map_lanes(|lane| set[lane] & masks[lane] | clear[lane] & !masks[lane])
}

/// One step of the search. Returns a byte for each state: the index of the point on its best branch.
#[inline(always)]
fn extend_paths(
    costs: &mut [Lanes<f32>; 4],
    values: &Lanes<f32>,
    scales: &Lanes<f32>,
    bit_count: u8,
) -> Lanes<i32> {
    let half_count = (1 << bit_count) as f32;
    let last_in_subset = (1 << (bit_count - 1)) - 1;
    let mut chosen = [0; LANES];
    for lane in 0..LANES {
        let (value, scale) = (values[lane], scales[lane]);
        let position = value / (scale + COMPANDING * value.abs());
        let fractional_index = (position + 1.0) * half_count - 0.5;
        let mut indices = [0; 4];
        let mut errors = [0.0; 4];
        for subset in 0..4 {
            let nearest = nearest_integer((fractional_index - subset as f32) * 0.25);
            indices[subset] = 4 * nearest.max(0).min(last_in_subset) + subset as i32;
            let error = value - scale * expand_position(get_position(indices[subset], bit_count));
            errors[subset] = error * error;
        }
        let previous = [costs[0][lane], costs[1][lane], costs[2][lane], costs[3][lane]];
        for state in 0..4 {
            let [(state_a, subset_a), (state_b, subset_b)] = BRANCHES[state];
            let cost_a = previous[state_a] + errors[subset_a];
            let cost_b = previous[state_b] + errors[subset_b];
            costs[state][lane] = if cost_b < cost_a { cost_b } else { cost_a };
            let index = if cost_b < cost_a { indices[subset_b] } else { indices[subset_a] };
            chosen[lane] |= index << (8 * state);
        }
    }
    chosen
}

impl Symbols {
    /// The symbols whose points, times their gain and `scales`, are nearest to `coefficients`.
    #[inline(always)]
    pub fn search(coefficients: &[Lanes<f32>], scales: &[Lanes<f32>], bit_counts: &[u8]) -> Self {
        let mut best_costs = [f32::INFINITY; LANES];
        // The best path so far, as four times the index of its gain plus its last state.
        let mut best_ends = [0; LANES];
        let mut best_steps = vec![[0; LANES]; bit_counts.len()];
        let mut steps = Vec::with_capacity(bit_counts.len());
        for (gain_index, gain) in (0..).zip(GAINS) {
            // Every path starts in state 0.
            let mut costs = [[f32::INFINITY; LANES]; 4];
            costs[0].fill(0.0);
            steps.clear();
            for ((values, scales), &bit_count) in coefficients.iter().zip(scales).zip(bit_counts) {
                let scales = map_lanes(|lane| scales[lane] * gain);
                steps.push(extend_paths(&mut costs, values, &scales, bit_count));
            }
            for (end, costs) in (4 * gain_index..).zip(&costs) {
                let masks = map_lanes(|lane| -i32::from(costs[lane] < best_costs[lane]));
                best_ends = blend_lanes(&masks, &[end; LANES], &best_ends);
                best_costs = map_lanes(|lane| costs[lane].min(best_costs[lane]));
            }
            let masks = map_lanes(|lane| -i32::from(best_ends[lane] >> 2 == gain_index));
            for (best, step) in best_steps.iter_mut().zip(&steps) {
                *best = blend_lanes(&masks, step, best);
            }
        }
        // Tracing the path back replaces each step by its level.
        let mut states = map_lanes(|lane| best_ends[lane] & 3);
        for step in best_steps.iter_mut().rev() {
            let levels = map_lanes(|lane| (step[lane] >> ((8 * states[lane]) & 31) & 0xff) >> 1);
            states =
                map_lanes(|lane| 2 * (states[lane] & 1) + ((states[lane] >> 1 ^ levels[lane]) & 1));
            *step = levels;
        }
        Self { gain_indices: map_lanes(|lane| best_ends[lane] >> 2), levels: best_steps }
    }

    /// The gain of each patch.
    #[inline(always)]
    pub fn get_gains(&self) -> Lanes<f32> {
        map_lanes(|lane| get_gain(self.gain_indices[lane]))
    }

    /// For each coefficient, the position of its point in -1..1.
    #[inline(always)]
    pub fn get_positions(&self, bit_counts: &[u8]) -> Vec<Lanes<f32>> {
        let mut states = [0; LANES];
        let mut positions = Vec::with_capacity(bit_counts.len());
        for (levels, &bit_count) in self.levels.iter().zip(bit_counts) {
            positions.push(map_lanes(|lane| {
                get_position(2 * levels[lane] + (states[lane] >> 1), bit_count)
            }));
            states =
                map_lanes(|lane| 2 * ((states[lane] ^ levels[lane]) & 1) + (states[lane] >> 1));
        }
        positions
    }

    /// Writes the first lanes to `codes`: the gain's index, then each level, from the low bits up.
    #[inline(always)]
    pub fn pack(&self, bit_counts: &[u8], codes: &mut [Code]) {
        let mut words = [self.gain_indices, [0; LANES], [0; LANES], [0; LANES]];
        let mut offset = GAIN_BITS as usize;
        for (levels, &bit_count) in self.levels.iter().zip(bit_counts) {
            let (word, shift) = (offset / 32, offset % 32);
            words[word] = map_lanes(|lane| words[word][lane] | levels[lane] << shift);
            words[word + 1] = map_lanes(|lane| levels[lane] >> 1 >> (31 - shift));
            offset += usize::from(bit_count);
        }
        unpack_rows(&words, Code::BYTES, bytemuck::cast_slice_mut(codes));
    }

    /// The inverse of [`pack`](Self::pack). Every code is valid.
    #[inline(always)]
    pub fn unpack(codes: &[Code], bit_counts: &[u8]) -> Self {
        let mut words = pack_rows(bytemuck::cast_slice(codes), Code::BYTES);
        words.push([0; LANES]);
        let mut levels = Vec::with_capacity(bit_counts.len());
        let mut offset = GAIN_BITS as usize;
        for &bit_count in bit_counts {
            let (low, high, shift) = (&words[offset / 32], &words[offset / 32 + 1], offset % 32);
            levels.push(map_lanes(|lane| {
                let bits = (low[lane] as u32 >> shift) as i32 | high[lane] << 1 << (31 - shift);
                bits & ((1 << bit_count) - 1)
            }));
            offset += usize::from(bit_count);
        }
        Self { gain_indices: map_lanes(|lane| words[0][lane] & ((1 << GAIN_BITS) - 1)), levels }
    }
}
