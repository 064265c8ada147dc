//! The pixels around candidates, decoded from as few tiles as cover them.

use patchdex_index::{Id, Table};

use crate::Result;
use crate::photo::{PatchShape, Position, Raster, Rect};
use crate::snapshot::Snapshot;
use crate::snapshot::coarse::Level;

/// The pixels of each of `areas`, which lie in levels of `table`. All tiles are decoded together.
pub(super) fn decode_areas(
    areas: &[(Level, Rect)],
    table: &Table,
    snapshot: &Snapshot,
) -> Result<Vec<Raster<'static>>> {
    let shape = snapshot.model.shape();
    let side = shape.side as u32;
    let mut ids: Vec<Id> = Vec::new();
    for (level, area) in areas {
        ids.extend(
            list_covering_tiles(level, *area, side).map(|(column, row)| level.id(column, row)),
        );
    }
    ids.sort_unstable();
    ids.dedup();
    let codes = snapshot.read_codes(table, &ids.iter().map(|&id| id..id + 1).collect())?;
    let patches = codes.decode(&snapshot.model)?;

    let mut rasters = Vec::with_capacity(areas.len());
    for (level, area) in areas {
        let mut values = vec![0; area.area() as usize * shape.channels];
        let extent = side.max(level.grid.stride().get().into());
        for (column, row) in list_covering_tiles(level, *area, side) {
            let id = level.id(column, row);
            let patch = &patches[ids.partition_point(|&other| other < id) * shape.values()..];
            paint(&mut values, *area, patch, shape, level.grid.cell(column, row), extent);
        }
        rasters.push(Raster::new(values, area.width, shape));
    }
    Ok(rasters)
}

/// The tiles of `level` that cover `area`, each as its column and row.
fn list_covering_tiles(
    level: &Level,
    area: Rect,
    side: u32,
) -> impl Iterator<Item = (usize, usize)> {
    let stride = u32::from(level.grid.stride().get());
    // Of patches that overlap, so many are passed over that the rest just touch.
    let step = (side / stride).max(1) as usize;
    let span = |start: u32, length: u32, count: usize| {
        let first = (start / stride) as usize;
        let last = (start + length).saturating_sub(side.max(stride)).div_ceil(stride) as usize;
        let steps = last.saturating_sub(first).div_ceil(step);
        (0..=steps).map(move |number| (first + number * step).min(count - 1))
    };
    let columns = span(area.x, area.width, level.grid.columns());
    let rows = span(area.y, area.height, level.grid.rows());
    rows.flat_map(move |row| columns.clone().map(move |column| (column, row)))
}

/// Copies into `values`, the pixels of `area`, what falls there of a `patch` that lies `at`.
///
/// The patch fills a square of `extent` pixels a side. A stride beyond the patch makes that larger than
/// the patch, and its last row and column then fill the gap.
fn paint(
    values: &mut [u8],
    area: Rect,
    patch: &[u8],
    shape: PatchShape,
    at: Position,
    extent: u32,
) {
    let side = shape.side as u32;
    let channels = shape.channels;
    let pitch = area.width as usize * channels;
    let xs = at.x.max(area.x)..(at.x + extent).min(area.x + area.width);
    let ys = at.y.max(area.y)..(at.y + extent).min(area.y + area.height);
    if xs.is_empty() {
        return;
    }
    let covered_pixels = xs.end.min(at.x + side).saturating_sub(xs.start) as usize;
    let first_value = (xs.start - at.x).min(side) as usize * channels;
    for y in ys {
        let source = &patch[(y - at.y).min(side - 1) as usize * shape.row()..];
        let start = (y - area.y) as usize * pitch + (xs.start - area.x) as usize * channels;
        let target = &mut values[start..][..xs.len() * channels];
        let (covered, gap) = target.split_at_mut(covered_pixels * channels);
        covered.copy_from_slice(&source[first_value..][..covered.len()]);
        let last_pixel = &source[shape.row() - channels..shape.row()];
        for pixel in gap.chunks_mut(channels) {
            pixel.copy_from_slice(last_pixel);
        }
    }
}
