//! The decoder for patches that tile a photo, which sees their neighbours.
//!
//! Rebuilding each tile alone leaves a grid in smooth areas.
//!
//! ```text
//! a code's 96 bits → 224 → 80 features
//! its 80 features, and the first 16 of each of its 8 neighbours → 160
//! those 160, and its 80 features again → its values
//! ```

use std::ops::Range;

use patchdex_index::Code;

use super::kernel::{Instructions, WORD};
use super::lanes::{Batch, LANES, expand_bits, unpack_rows};
use super::network::{InputKind, Network, Topology};
use crate::Result;
use crate::photo::Grid;

pub(crate) const HIDDEN: usize = 224;
pub(crate) const FEATURES: usize = 80;
/// The features that a tile shows to its neighbours.
pub(crate) const SHARED: usize = 16;
/// A tile's own features, followed by those that its neighbours share.
pub(crate) const CONTEXT: usize = FEATURES + 8 * SHARED;
/// The units that see a tile and its neighbours.
pub(crate) const MIXED: usize = 160;

/// The tiles around number `tile`, where rows of tiles are `pitch` apart.
pub(crate) fn neighbours(tile: usize, pitch: usize) -> [usize; 8] {
    let above = tile - pitch;
    let below = tile + pitch;
    [above - 1, above, above + 1, tile - 1, tile + 1, below - 1, below, below + 1]
}

pub(crate) struct TileDecoder(pub Network);

impl TileDecoder {
    pub fn get_topology(value_count: usize) -> Topology {
        let layers = vec![
            [Code::BITS, HIDDEN],
            [HIDDEN, FEATURES],
            [CONTEXT, MIXED],
            [MIXED + FEATURES, value_count],
        ];
        Topology { name: "tile", input: InputKind::Bits, layers }
    }

    /// The tiles in some `rows` of `grid`, one after another, given the codes of any range of tiles.
    ///
    /// The tiles, margin included, are taken as one long row. So batches stay full in a narrow photo, and
    /// a neighbour is always the same number of tiles away.
    pub fn decode_rows(
        &self,
        instructions: Instructions,
        grid: &Grid,
        rows: Range<usize>,
        read_codes: impl Fn(Range<usize>) -> Result<Vec<Code>>,
    ) -> Result<Vec<u8>> {
        let value_count = self.0.units[3].len();
        let pitch = grid.columns() + 2;
        let codes = read_with_margin(grid, rows.clone(), read_codes)?;
        let planes = self.compute_features(instructions, &codes);
        let mut tiles = vec![0; (rows.len() * pitch - 2) * value_count];
        for (index, tiles) in tiles.chunks_mut(LANES * value_count).enumerate() {
            let first = pitch + 1 + index * LANES;
            let mut context: Batch = Vec::with_capacity(CONTEXT / WORD);
            let around = neighbours(first, pitch).map(|tile| (tile, SHARED));
            for (tile, count) in [(first, FEATURES)].into_iter().chain(around) {
                let planes = planes[..count / WORD].iter();
                context.extend(planes.filter_map(|plane| plane[tile..].first_chunk::<LANES>()));
            }
            let mut mixed = self.0.apply_layer(instructions, 2, &context);
            mixed.extend_from_slice(&context[..FEATURES / WORD]);
            unpack_rows(&self.0.apply_layer(instructions, 3, &mixed), value_count, tiles);
        }
        // Two tiles of margin lie between one row and the next.
        let row_length = grid.columns() * value_count;
        for row in 1..rows.len() {
            let start = row * pitch * value_count;
            tiles.copy_within(start..start + row_length, row * row_length);
        }
        tiles.truncate(rows.len() * row_length);
        Ok(tiles)
    }

    /// For each word of the features, its value for each of `codes`, and then a batch of zeros.
    fn compute_features(&self, instructions: Instructions, codes: &[Code]) -> Vec<Vec<i32>> {
        let mut planes = vec![vec![0; codes.len() + LANES]; FEATURES / WORD];
        for (index, codes) in codes.chunks(LANES).enumerate() {
            let bits = instructions.vectorise(
                #[inline(always)]
                || expand_bits(codes),
            );
            for (plane, words) in
                planes.iter_mut().zip(&self.0.apply_two_layers(instructions, &bits))
            {
                plane[index * LANES..][..LANES].copy_from_slice(words);
            }
        }
        planes
    }
}

/// The codes in some `rows` of tiles, with one more tile on each side. Past an edge, the last repeats.
fn read_with_margin(
    grid: &Grid,
    rows: Range<usize>,
    read_codes: impl Fn(Range<usize>) -> Result<Vec<Code>>,
) -> Result<Vec<Code>> {
    let columns = grid.columns();
    let first = rows.start.saturating_sub(1);
    let last = rows.end.min(grid.rows() - 1);
    let codes = read_codes(first * columns..(last + 1) * columns)?;
    let mut padded = Vec::with_capacity((rows.len() + 2) * (columns + 2));
    for row in [first].into_iter().chain(rows).chain([last]) {
        let row = &codes[(row - first) * columns..][..columns];
        padded.push(row[0]);
        padded.extend_from_slice(row);
        padded.push(row[columns - 1]);
    }
    Ok(padded)
}
