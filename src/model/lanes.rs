//! The layout in which the decoders hold a batch of patches: one patch in each lane.

use patchdex_index::Code;

use super::kernel::WORD;

/// The patches in a batch: a whole number of vectors at every width.
pub(crate) const LANES: usize = 64;

/// One value of each patch in a batch.
pub(crate) type Lanes<T> = [T; LANES];
/// A row of bytes for each patch in a batch, in little-endian words of four.
pub(crate) type Batch = Vec<Lanes<i32>>;

/// Transposes up to [`LANES`] `rows` of `width` bytes into a batch. Unused lanes are zero.
pub(crate) fn pack_rows(rows: &[u8], width: usize) -> Batch {
    let mut batch = vec![[0; LANES]; width.div_ceil(WORD)];
    for (lane, row) in rows.chunks(width).take(LANES).enumerate() {
        let (words, rest) = row.as_chunks::<WORD>();
        for (lanes, word) in batch.iter_mut().zip(words) {
            lanes[lane] = i32::from_le_bytes(*word);
        }
        if let Some(lanes) = batch.get_mut(words.len()) {
            lanes[lane] = rest.iter().rev().fold(0, |word, &byte| word << 8 | i32::from(byte));
        }
    }
    batch
}

/// The inverse of [`pack_rows`], for as many lanes as `rows` has room for.
pub(crate) fn unpack_rows(batch: &[Lanes<i32>], width: usize, rows: &mut [u8]) {
    for (lane, row) in rows.chunks_mut(width).take(LANES).enumerate() {
        let (words, rest) = row.as_chunks_mut::<WORD>();
        for (word, lanes) in words.iter_mut().zip(batch) {
            *word = lanes[lane].to_le_bytes();
        }
        for (index, byte) in rest.iter_mut().enumerate() {
            *byte = (batch[words.len()][lane] >> (8 * index)) as u8;
        }
    }
}

/// The batch whose rows are the bits of up to [`LANES`] `codes`, as bytes of 0 or 1.
#[inline(always)]
pub(crate) fn expand_bits(codes: &[Code]) -> Batch {
    /// Multiplying four bits by this, and masking, gives each a byte.
    const SPREAD: i32 = 0x0020_4081;
    const LOW_BITS: i32 = 0x0101_0101;
    let mut batch = Vec::with_capacity(Code::BITS / WORD);
    for packed in pack_rows(bytemuck::cast_slice(codes), Code::BYTES) {
        for shift in (0..i32::BITS).step_by(WORD) {
            batch.push(map_lanes(|lane| ((packed[lane] >> shift & 0xf) * SPREAD) & LOW_BITS));
        }
    }
    batch
}

/// Byte number `index` of each row.
#[inline(always)]
pub(crate) fn get_bytes(batch: &[Lanes<i32>], index: usize) -> Lanes<i32> {
    let words = &batch[index / WORD];
    map_lanes(|lane| words[lane] >> (8 * (index % WORD)) & 0xff)
}

/// Sets byte number `index` of each row, which must be zero, to `bytes`.
#[inline(always)]
pub(crate) fn set_bytes(batch: &mut [Lanes<i32>], index: usize, bytes: Lanes<i32>) {
    for (word, byte) in batch[index / WORD].iter_mut().zip(bytes) {
        *word |= byte << (8 * (index % WORD));
    }
}

/// Like `array::from_fn`, but always inlined, so that it vectorises with its caller's instructions.
#[inline(always)]
pub(crate) fn map_lanes<T: Copy + Default>(compute: impl Fn(usize) -> T) -> Lanes<T> {
    let mut values = [T::default(); LANES];
    for (lane, value) in values.iter_mut().enumerate() {
        *value = compute(lane);
    }
    values
}
