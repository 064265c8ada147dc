//! Coarse tiles: the codes of each photo shrunk 4, 8, 16 or more times, by which large regions are
//! compared. They are a third table of the index. A photo's tiles are stored level by level, the finest first.

use std::ops::Range;

use patchdex_index::{Code, Id, TableWriter, Writer};

use crate::photo::{Grid, PatchShape, Raster, Stride};
use crate::{Model, Photo};

pub(crate) const TABLE: &str = "coarse";
/// Shrinking by 2 would add a quarter to the index, and helps no size of region.
pub(crate) const FINEST_SHRINK: u32 = 4;

/// One level of a photo.
#[derive(Clone, Copy)]
pub(crate) struct Level {
    /// The photo's pixels along one of the level's.
    pub shrink: u32,
    pub grid: Grid,
    /// The id of its first tile.
    pub first_id: Id,
}

impl Level {
    /// The ids of its tiles.
    pub fn ids(&self) -> Range<Id> {
        self.first_id..self.first_id + self.grid.patches() as Id
    }

    /// The id of one tile.
    pub fn id(&self, column: usize, row: usize) -> Id {
        self.first_id + (row * self.grid.columns() + column) as Id
    }
}

/// The levels of a photo of this size whose tiles begin at `first_id`: all that hold a tile.
pub(crate) fn list_levels(
    (width, height): (u32, u32),
    shape: PatchShape,
    mut first_id: Id,
) -> impl Iterator<Item = Level> {
    let shrinks = std::iter::successors(Some(FINEST_SHRINK), |shrink| shrink.checked_mul(2));
    shrinks.map_while(move |shrink| {
        let tiling = Stride::new(shape.side as u8)?;
        let grid = Grid::new(width / shrink, height / shrink, shape, tiling)?;
        let level = Level { shrink, grid, first_id };
        first_id = level.ids().end;
        Some(level)
    })
}

/// The mean of each `factor` pixels square, of rows of `width` pixels. What is left over is dropped.
/// `factor` is a power of two.
pub(crate) fn shrink_values(
    values: &[u8],
    width: usize,
    channels: usize,
    factor: usize,
) -> Vec<u8> {
    let pitch = width * channels;
    let count = (factor * factor) as u32;
    let mut means = Vec::with_capacity(values.len() / factor / factor);
    let mut sums = vec![0u32; pitch];
    for rows in values.chunks_exact(factor * pitch) {
        // The columns of a square start with half its count between them, so that its mean is rounded.
        sums.fill(count / 2 / factor as u32);
        for row in rows.chunks_exact(pitch) {
            for (sum, &value) in sums.iter_mut().zip(row) {
                *sum += u32::from(value);
            }
        }
        for square in sums.chunks_exact(factor * channels) {
            let mean =
                |channel| square[channel..].iter().step_by(channels).sum::<u32>() >> count.ilog2();
            means.extend((0..channels).map(|channel| mean(channel) as u8));
        }
    }
    means
}

/// The codes of all levels of `photo`.
pub(crate) fn codes(photo: &Photo, model: &Model) -> Vec<Code> {
    let shape = model.shape();
    let mut raster = photo.raster(shape);
    let mut shrink = 1;
    let mut patches = Vec::new();
    for level in list_levels(photo.image().dimensions(), shape, 0) {
        // Each level is made from the one before.
        let width = raster.pitch / shape.channels;
        let factor = (level.shrink / shrink) as usize;
        let values = shrink_values(&raster.values, width, shape.channels, factor);
        raster = Raster::new(values, level.grid.size().0, shape);
        shrink = level.shrink;
        level.grid.positions(0).for_each(|at| raster.copy(at, &mut patches));
    }
    model.encode_on_cpu(&patches)
}

/// The table of coarse tiles, which is made if the index has none.
pub(crate) fn open_table(writer: &mut Writer) -> TableWriter<'_> {
    let mut table = writer.table(TABLE, 0);
    table.keep_lookup();
    table
}
