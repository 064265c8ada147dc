//! Ordering codes so that neighbours in the order share many bits.
//!
//! Codes are split in two by one bit, again and again. The bit is the one that most reduces the
//! variance of all bits, so that many others become constant with it.

use fearless_simd::{Level, dispatch};

use super::FAN;
use crate::{Cancelled, Code};

/// A code in the high 96 bits, and a row or slot in the low 32.
pub(super) type Entry = u128;

#[inline(always)]
pub(super) fn code_of(entry: Entry) -> Code {
    Code::from_bits(entry >> 32)
}

/// Neighbours in the order that stay together.
#[derive(Clone, Copy)]
pub(super) struct Group {
    pub len: u8,
    /// The depth of the split that parted it from the group before: the lower, the more they differ.
    pub depth: u8,
}

/// Below this many codes, a split is not worth a thread.
const PARALLEL: usize = 1 << 14;

/// Reorders distinct `entries`, and returns the leaves that they then form: only some of them,
/// if it is `cancelled`.
pub(super) fn leaves(entries: &mut [Entry], cancelled: Cancelled) -> Vec<Group> {
    let mut groups = Vec::new();
    split(entries, 0, 0, cancelled, &mut groups);
    groups
}

fn split(
    entries: &mut [Entry],
    depth: u8,
    parted: u8,
    cancelled: Cancelled,
    groups: &mut Vec<Group>,
) {
    if entries.len() <= FAN {
        return add(groups, Group { len: entries.len() as u8, depth: parted });
    }
    let (_, middle) = in_two(entries);
    let parallel = entries.len() >= PARALLEL;
    let (low, high) = entries.split_at_mut(middle);
    if parallel {
        if cancelled.is_cancelled() {
            return;
        }
        let mut later = Vec::new();
        rayon::join(
            || split(low, depth + 1, parted, cancelled, groups),
            || split(high, depth + 1, depth, cancelled, &mut later),
        );
        groups.append(&mut later);
    } else {
        split(low, depth + 1, parted, cancelled, groups);
        split(high, depth + 1, depth, cancelled, groups);
    }
}

/// Splits `entries` on the best bit. Returns that, and the number that have it clear, which come first.
#[inline]
pub(super) fn in_two(entries: &mut [Entry]) -> (usize, usize) {
    dispatch!(Level::new(), _simd => {
        let bit = match entries.len() {
            ..=64 => best_bit::<1>(entries),
            65..=512 => best_bit::<2>(entries),
            513..=8192 => best_bit::<4>(entries),
            _ => best_bit::<16>(entries),
        };
        (bit, partition(entries, bit))
    })
}

/// Appends a group, or joins it to the last if both fit: a vector costs the same, full or not.
fn add(groups: &mut Vec<Group>, group: Group) {
    match groups.last_mut() {
        Some(last) if usize::from(last.len + group.len) <= FAN => last.len += group.len,
        _ => groups.push(group),
    }
}

/// The nodes over one level of the tree, cut where the splits were shallowest.
pub(super) fn nodes(level: &[Group]) -> Vec<Group> {
    fn cut(level: &[Group], nodes: &mut Vec<Group>) {
        match (1..level.len()).filter(|_| level.len() > FAN).min_by_key(|&i| level[i].depth) {
            Some(middle) => {
                [&level[..middle], &level[middle..]].into_iter().for_each(|l| cut(l, nodes))
            }
            None => add(nodes, Group { len: level.len() as u8, depth: level[0].depth }),
        }
    }
    let mut nodes = Vec::new();
    cut(level, &mut nodes);
    nodes
}

/// Moves the entries whose `bit` is clear to the front, and returns their number.
#[inline(always)]
pub(super) fn partition(entries: &mut [Entry], bit: usize) -> usize {
    let mask = 1 << (32 + bit);
    let mut clear = 0;
    for i in 0..entries.len() {
        let is_clear = entries[i] & mask == 0;
        entries.swap(i, clear);
        clear += usize::from(is_clear);
    }
    clear
}

/// The bit to split on, judged on up to `64 · WORDS` entries. They are distinct, so some bit varies.
#[inline(always)]
fn best_bit<const WORDS: usize>(entries: &[Entry]) -> usize {
    let total = entries.len().min(64 * WORDS);
    let step = (entries.len() << 16) / total;
    let mut columns = [[0u64; WORDS]; Code::BITS];
    for word in 0..total.div_ceil(64) {
        let mut rows = [[0; 2]; 64];
        for (row, i) in rows.iter_mut().zip(word * 64..total) {
            let code = entries[(i * step) >> 16] >> 32;
            *row = [code as u64, (code >> 64) as u64];
        }
        transpose(&mut rows);
        for (bit, column) in columns.iter_mut().enumerate() {
            column[word] = rows[bit % 64][bit / 64];
        }
    }

    let common = |a: &[u64; WORDS], b: &[u64; WORDS]| -> i32 {
        (0..WORDS).map(|word| (a[word] & b[word]).count_ones() as i32).sum()
    };
    let total = total as i32;
    let mut varying = 0;
    let mut bits = [0; Code::BITS];
    let mut ones = [0; Code::BITS];
    for bit in 0..Code::BITS {
        let count = common(&columns[bit], &columns[bit]);
        columns[varying] = columns[bit];
        bits[varying] = bit;
        ones[varying] = count;
        varying += usize::from(count > 0 && count < total);
    }
    // The variance that splitting on `i` removes is Σⱼ cov(i, j)² / var(i). Only the most even bits
    // are tried: that is faster, and gives a shallower tree that prunes as well.
    let variance = |i: usize| ones[i] * (total - ones[i]);
    let least = (0..varying).map(variance).max().unwrap_or(0) * 9 / 10;
    let mut best = (0.0, 0);
    for i in (0..varying).filter(|&i| variance(i) >= least) {
        let mut squares = [0.0; Code::BITS];
        for ((square, other), others) in squares.iter_mut().zip(&columns[..varying]).zip(ones) {
            *square = ((common(&columns[i], other) * total - ones[i] * others) as f32).powi(2);
        }
        let mut lanes = [0.0; 8];
        for eight in squares.as_chunks::<8>().0 {
            lanes = std::array::from_fn(|lane| lanes[lane] + eight[lane]);
        }
        let gain = lanes.iter().sum::<f32>() / variance(i) as f32;
        if gain > best.0 {
            best = (gain, bits[i]);
        }
    }
    best.1
}

/// Transposes two 64×64 matrices of bits, by swapping ever smaller corners.
#[inline(always)]
fn transpose(rows: &mut [[u64; 2]; 64]) {
    #[inline(always)]
    fn swap<const SIZE: usize>(rows: &mut [[u64; 2]; 64]) {
        let mask = u64::MAX / ((1 << SIZE) + 1);
        for square in rows.chunks_exact_mut(2 * SIZE) {
            let (upper, lower) = square.split_at_mut(SIZE);
            for (upper, lower) in upper.as_flattened_mut().iter_mut().zip(lower.as_flattened_mut())
            {
                let change = ((*upper >> SIZE) ^ *lower) & mask;
                *upper ^= change << SIZE;
                *lower ^= change;
            }
        }
    }
    swap::<32>(rows);
    swap::<16>(rows);
    swap::<8>(rows);
    swap::<4>(rows);
    swap::<2>(rows);
    swap::<1>(rows);
}
