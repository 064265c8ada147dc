//! Ordering a shortlist by pixel distance, to stored or to decoded pixels.

use std::collections::HashMap;

use fearless_simd::{Level, dispatch, i16x16, i32x8, prelude::*, u8x16};
use patchdex_index::{Code, Hit, Id};
use prefetch_index::prefetch_index;

use crate::Result;
use crate::snapshot::Snapshot;
use crate::snapshot::pixels::{Packs, PatchView, VECTOR_BYTES};

/// How many candidates ahead of its use a patch is prefetched.
const PREFETCH_AHEAD: usize = 16;
/// The most candidates whose decoded pixels are in memory at a time, on each thread.
const MAX_DECODED: usize = 4096;

/// A hit, with the sum of squared differences between its pixels and the query's.
#[derive(Clone, Copy)]
pub(super) struct Ranked {
    squared_distance: u32,
    pub hit: Hit,
}

impl Ranked {
    /// The root mean square difference, for patches of `patch_len` values.
    pub fn rmse(&self, patch_len: usize) -> f32 {
        (self.squared_distance as f32 / patch_len as f32).sqrt()
    }
}

/// One vector's worth of a row of the query. Its mask clears the bytes past the row's end.
struct Piece {
    row: usize,
    column: usize,
    values: [u8; VECTOR_BYTES],
    mask: [u8; VECTOR_BYTES],
}

/// The nearest `k` of `ranked`, in order, with at most `per_entry` from one photo.
pub(super) fn select_nearest(
    snapshot: &Snapshot,
    mut ranked: Vec<Ranked>,
    k: usize,
    per_entry: Option<usize>,
) -> Result<Vec<Ranked>> {
    let key = |ranked: &Ranked| (ranked.squared_distance, ranked.hit.id);
    if per_entry.is_none() && k < ranked.len() {
        ranked.select_nth_unstable_by_key(k, key);
        ranked.truncate(k);
    }
    ranked.sort_unstable_by_key(key);
    if let Some(limit) = per_entry {
        let starts = snapshot.starts()?;
        let mut counts: HashMap<usize, usize> = HashMap::new();
        ranked.retain(|ranked| {
            let entry = starts.partition_point(|&start| start <= ranked.hit.id);
            let count = counts.entry(entry).or_default();
            *count += 1;
            *count <= limit
        });
    }
    ranked.truncate(k);
    Ok(ranked)
}

/// Each of `shortlist` with the distance from `patch` to its stored pixels, in the same order.
pub(super) fn measure_stored(
    packs: &Packs,
    patch: &[u8],
    row_len: usize,
    shortlist: &[Hit],
) -> Result<Vec<Ranked>> {
    let mut candidates = Vec::with_capacity(shortlist.len());
    for hit in shortlist {
        candidates.push(packs.patch(hit.id)?);
    }
    Ok(measure_views(&split_into_vectors(patch, row_len), &candidates, shortlist))
}

/// The same for the decoded pixels of `shortlist`, whose `codes` these are.
pub(super) fn measure_decoded(
    snapshot: &Snapshot,
    patch: &[u8],
    shortlist: &[Hit],
    codes: &[Code],
) -> Result<Vec<Ranked>> {
    let pieces = split_into_vectors(patch, patch.len());
    let mut ranked = Vec::with_capacity(shortlist.len());
    for (hits, codes) in shortlist.chunks(MAX_DECODED).zip(codes.chunks(MAX_DECODED)) {
        let ids: Vec<Id> = hits.iter().map(|hit| hit.id).collect();
        let mut decoded = snapshot.decode_patches(&ids, codes.to_vec())?;
        decoded.extend([0; VECTOR_BYTES]);
        let get_view =
            |index| PatchView { values: &decoded[index * patch.len()..], pitch: patch.len() };
        ranked.extend(measure_views(&pieces, &Vec::from_iter((0..hits.len()).map(get_view)), hits));
    }
    Ok(ranked)
}

fn measure_views(pieces: &[Piece], candidates: &[PatchView], shortlist: &[Hit]) -> Vec<Ranked> {
    let prefetch = |&PatchView { values, pitch }: &PatchView| {
        for piece in pieces {
            prefetch_index(values, piece.row * pitch + piece.column + VECTOR_BYTES / 2);
        }
    };
    candidates.iter().take(PREFETCH_AHEAD).for_each(prefetch);
    let mut ranked = Vec::with_capacity(shortlist.len());
    dispatch!(Level::new(), simd => {
        for (i, (&candidate, &hit)) in candidates.iter().zip(shortlist).enumerate() {
            if let Some(upcoming) = candidates.get(i + PREFETCH_AHEAD) {
                prefetch(upcoming);
            }
            let squared_distance = squared_distance(simd, pieces, candidate);
            ranked.push(Ranked { squared_distance, hit });
        }
    });
    ranked
}

fn split_into_vectors(patch: &[u8], row_len: usize) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for (row, values) in patch.chunks(row_len).enumerate() {
        for (index, part) in values.chunks(VECTOR_BYTES).enumerate() {
            let mut piece = Piece {
                row,
                column: index * VECTOR_BYTES,
                values: [0; VECTOR_BYTES],
                mask: [0; VECTOR_BYTES],
            };
            piece.values[..part.len()].copy_from_slice(part);
            piece.mask[..part.len()].fill(u8::MAX);
            pieces.push(piece);
        }
    }
    pieces
}

#[inline(always)]
fn squared_distance<S: Simd>(simd: S, pieces: &[Piece], patch: PatchView) -> u32 {
    let PatchView { values, pitch } = patch;
    let mut sums = i32x8::splat(simd, 0);
    for piece in pieces {
        let found =
            u8x16::from_slice(simd, &values[piece.row * pitch + piece.column..][..VECTOR_BYTES]);
        let found = found & u8x16::from_slice(simd, &piece.mask);
        let expected = u8x16::from_slice(simd, &piece.values);
        let (low, high) = (found.max(expected) - found.min(expected)).widen();
        let differences: i16x16<S> = low.combine(high).bitcast();
        sums += differences.pairwise_dot_product(differences);
    }
    sums.reduce_sum() as u32
}
