//! Layers of byte weights on vectors, written once for every instruction set.
//!
//! Each 32-bit lane is one patch and holds a *word* of four inputs; weights are broadcast. A CPU without
//! a dot product of bytes sums a *run* of words in two 16-bit halves before it widens them, which halves
//! the multiplications. [`Wiring::load`] is the bound on weights that makes this exact.
#![expect(clippy::needless_range_loop, reason = "an index serves several arrays")]

mod instructions;

use fearless_simd::prelude::*;

use self::instructions::activate;
pub(crate) use self::instructions::{Dot, Instructions, Kernel};
use crate::model::weights::{Unit, Wiring};

/// The bytes in a word, which is also how many units are computed together.
pub(super) const WORD: usize = 4;
/// The bytes of a patch that are moved between memory and lanes together.
pub(super) const CHUNK: usize = 16;

/// One word for each of the patches that are in hand.
pub(super) type Words<S, const VECTORS: usize> = [<S as Simd>::i32s; VECTORS];

#[inline(always)]
pub(super) fn zeros<S: Simd, const VECTORS: usize>(simd: S) -> Words<S, VECTORS> {
    [S::i32s::splat(simd, 0); VECTORS]
}

/// `UNITS` units that are computed together.
pub(super) struct Group<const UNITS: usize> {
    /// For each word of input, each unit's four weights.
    weights: Vec<[i32; UNITS]>,
    /// The words that may be summed in 16 bits.
    run: usize,
    total_weights: [i32; UNITS],
    gains: [i32; UNITS],
    biases: [i32; UNITS],
}

impl<const UNITS: usize> Group<UNITS> {
    /// Pads fewer than `UNITS` units with ones that are always zero.
    pub fn new(units: &[Unit], wiring: Wiring) -> Self {
        let words = wiring.words(&units[0].weights).len();
        let mut group = Self {
            weights: vec![[0; UNITS]; words],
            run: wiring.run_length(words),
            total_weights: [0; UNITS],
            gains: [0; UNITS],
            biases: [0; UNITS],
        };
        for (number, unit) in units.iter().enumerate() {
            for (weights, word) in group.weights.iter_mut().zip(wiring.words(&unit.weights)) {
                weights[number] = bytemuck::cast(word);
            }
            group.total_weights[number] =
                unit.weights.iter().map(|&weight| i32::from(weight)).sum();
            group.gains[number] = unit.gain.into();
            group.biases[number] = unit.bias;
        }
        group
    }

    /// Each unit's `gain · Σ weight · input + bias`.
    #[inline(always)]
    pub fn sums<S: Simd, const VECTORS: usize>(
        &self,
        simd: S,
        dot: Dot,
        inputs: &[Words<S, VECTORS>],
    ) -> [Words<S, VECTORS>; UNITS] {
        let words = self.weights.len();
        let run = if dot == Dot::Halves { self.run } else { words };
        // The first run is apart, so that no totals compete for registers while it is summed.
        let mut totals = self.products(simd, dot, &self.weights[..run], &inputs[..run]);
        for unit in 0..UNITS {
            for vector in 0..VECTORS {
                totals[unit][vector] =
                    dot.scale(simd, totals[unit][vector], self.gains[unit]) + self.biases[unit];
            }
        }
        let mut start = run;
        while start < words {
            let end = words.min(start + run);
            let sums = self.products(simd, dot, &self.weights[start..end], &inputs[start..end]);
            for unit in 0..UNITS {
                for vector in 0..VECTORS {
                    totals[unit][vector] += dot.scale(simd, sums[unit][vector], self.gains[unit]);
                }
            }
            start = end;
        }
        totals
    }

    /// The sums of the products of one run.
    #[inline(always)]
    fn products<S: Simd, const VECTORS: usize>(
        &self,
        simd: S,
        dot: Dot,
        weights: &[[i32; UNITS]],
        inputs: &[Words<S, VECTORS>],
    ) -> [Words<S, VECTORS>; UNITS] {
        let mut sums = [zeros(simd); UNITS];
        for unit in 0..UNITS {
            sums[unit] = [S::i32s::splat(simd, dot.start(self.total_weights[unit])); VECTORS];
        }
        let (weight_fours, last_weights) = weights.as_chunks::<4>();
        let (input_fours, last_inputs) = inputs.as_chunks::<4>();
        for (weights, inputs) in weight_fours.iter().zip(input_fours) {
            add_word(simd, dot, &mut sums, &weights[0], &inputs[0]);
            add_word(simd, dot, &mut sums, &weights[1], &inputs[1]);
            add_word(simd, dot, &mut sums, &weights[2], &inputs[2]);
            add_word(simd, dot, &mut sums, &weights[3], &inputs[3]);
        }
        for (weights, inputs) in last_weights.iter().zip(last_inputs) {
            add_word(simd, dot, &mut sums, weights, inputs);
        }
        sums
    }
}

#[inline(always)]
fn add_word<S: Simd, const VECTORS: usize, const UNITS: usize>(
    simd: S,
    dot: Dot,
    sums: &mut [Words<S, VECTORS>; UNITS],
    weights: &[i32; UNITS],
    inputs: &Words<S, VECTORS>,
) {
    for unit in 0..UNITS {
        let weights = S::i32s::splat(simd, weights[unit]);
        for vector in 0..VECTORS {
            sums[unit][vector] = dot.accumulate(simd, sums[unit][vector], inputs[vector], weights);
        }
    }
}

/// Units whose values are bytes.
pub(super) struct Layer(Vec<Group<WORD>>);

impl Layer {
    /// Each of `rows` of units starts a new word of the output.
    pub fn new<'a>(rows: impl IntoIterator<Item = &'a [Unit]>, wiring: Wiring) -> Self {
        let groups = rows.into_iter().flat_map(|row| row.chunks(WORD));
        Self(groups.map(|units| Group::new(units, wiring)).collect())
    }

    /// The words of its output.
    pub fn words(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    pub fn apply<S: Simd, const VECTORS: usize>(
        &self,
        simd: S,
        dot: Dot,
        inputs: &[Words<S, VECTORS>],
        outputs: &mut [Words<S, VECTORS>],
    ) {
        for (output, group) in outputs.iter_mut().zip(&self.0) {
            let [a, b, c, d] = group.sums(simd, dot, inputs);
            for vector in 0..VECTORS {
                output[vector] = activate(simd, [a[vector], b[vector], c[vector], d[vector]]);
            }
        }
    }
}

/// Turns a chunk of each patch into four words of them all.
#[inline(always)]
pub(super) fn to_lanes<S: Simd, const VECTORS: usize>(
    simd: S,
    chunks: &[[i32; 4]],
    words: &mut [Words<S, VECTORS>; 4],
) {
    let lanes = S::i32s::LEN;
    for vector in 0..VECTORS {
        let values = chunks[vector * lanes..][..lanes].as_flattened();
        let a = S::i32s::from_slice(simd, &values[..lanes]);
        let b = S::i32s::from_slice(simd, &values[lanes..2 * lanes]);
        let c = S::i32s::from_slice(simd, &values[2 * lanes..3 * lanes]);
        let d = S::i32s::from_slice(simd, &values[3 * lanes..]);
        let (front_even, front_odd) = a.deinterleave(b);
        let (back_even, back_odd) = c.deinterleave(d);
        (words[0][vector], words[2][vector]) = front_even.deinterleave(back_even);
        (words[1][vector], words[3][vector]) = front_odd.deinterleave(back_odd);
    }
}

/// The inverse of [`to_lanes`].
#[inline(always)]
pub(super) fn from_lanes<S: Simd, const VECTORS: usize>(
    words: &[Words<S, VECTORS>; 4],
    chunks: &mut [[i32; 4]],
) {
    let lanes = S::i32s::LEN;
    for vector in 0..VECTORS {
        let (front_even, back_even) = words[0][vector].interleave(words[2][vector]);
        let (front_odd, back_odd) = words[1][vector].interleave(words[3][vector]);
        let (a, b) = front_even.interleave(front_odd);
        let (c, d) = back_even.interleave(back_odd);
        let values = chunks[vector * lanes..][..lanes].as_flattened_mut();
        a.store_slice(&mut values[..lanes]);
        b.store_slice(&mut values[lanes..2 * lanes]);
        c.store_slice(&mut values[2 * lanes..3 * lanes]);
        d.store_slice(&mut values[3 * lanes..]);
    }
}
