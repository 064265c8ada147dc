//! Scoring a peak on the codes of the tiles around it. A few tiles show most peaks to be chance before
//! any pixels of their photos are read. Many can confirm a crop whose texture is too faint to
//! outlast decoding.
//!
//! The picture is encoded where the peak puts each tile, and also a few pixels away in eight
//! directions. Flat areas and plain edges match as well when moved, and so score nothing.

use super::hough::Peak;
use super::warp::Colours;
use crate::index::{Id, IdSet};
use crate::photo::{Grid, Position, Raster, Rect};
use crate::region::geometry::{Point, Polygon};
use crate::snapshot::Snapshot;
use crate::{Code, Result};

/// How far a patch is moved, in the photo's pixels.
const SHIFT: usize = 5;
/// The patches that are encoded for each tile: a grid of 3×3, a row at a time.
const PATCHES: usize = 9;
/// The one in the middle, which is not moved.
const UNMOVED: usize = 4;
/// Bits that are added to the divisor of a tile's gain, which keeps it above zero.
const GAIN_DAMPING: f32 = 2.0;

/// How much better the tiles match unmoved than moved, in whichever direction hurts least. They are a
/// square of up to `count` a side, which is also the highest score.
pub(super) fn score(
    snapshot: &Snapshot,
    colours: &Colours,
    peak: &Peak,
    count: usize,
) -> Result<f32> {
    let entry = snapshot.entry(peak.entry);
    let Some(grid) = entry.grid() else { return Ok(f32::MIN) };
    let model = snapshot.model();
    let pose = peak.pose();
    let visible = Polygon::from(Rect::of_size(colours.size)).mapped(&pose.inverse());
    let visible = visible.bounds(0.0, Rect::of_size(grid.size()));
    let tiles = tiles_near(grid, model.shape().side as u32, visible, peak.from, count);
    let id = |&[column, row]: &[usize; 2]| entry.ids.start + (row * grid.columns() + column) as Id;
    let ids: IdSet = tiles.iter().map(id).map(|id| id..id + 1).collect();
    let stored = snapshot.index().codes(&ids)?;

    // The picture is resampled in one square for each tile, with room for the moves.
    let corner = |&[column, row]: &[usize; 2]| {
        let Position { x, y } = grid.cell(column, row);
        pose.apply(Point::new(x as f32, y as f32).add_scalar(-(SHIFT as f32)))
    };
    let side = model.shape().side + 2 * SHIFT;
    let squares = colours.warp(&tiles.iter().map(corner).collect::<Vec<_>>(), peak.change, side);
    let mut positions = Vec::with_capacity(PATCHES * tiles.len());
    for top in (0..tiles.len()).map(|tile| tile * side) {
        for y in [top, top + SHIFT, top + 2 * SHIFT] {
            positions.extend([0, SHIFT, 2 * SHIFT].map(|x| Position { x: x as u32, y: y as u32 }));
        }
    }
    let seen = model.encode_at(&Raster::new(squares, side as u32, model.shape()), &positions);

    let total = |direction: usize| -> f32 {
        let tiles = seen.chunks(PATCHES).zip(&stored);
        tiles.map(|(patches, &code)| gain(code, patches[UNMOVED], patches[direction])).sum()
    };
    let least =
        (0..PATCHES).filter(|&direction| direction != UNMOVED).map(total).fold(f32::MAX, f32::min);
    Ok(least / (stored.len().max(1) as f32).sqrt())
}

/// How much nearer the `stored` code is to the unmoved one than to the moved one, from -1 to 1.
fn gain(stored: Code, unmoved: Code, moved: Code) -> f32 {
    let unmoved = f32::from(unmoved.distance(stored));
    let moved = f32::from(moved.distance(stored));
    // Dividing by the distance makes a faint texture count as much as a bold one.
    (moved - unmoved) / (moved.max(unmoved) + GAIN_DAMPING)
}

/// The columns and rows of the tiles of `side` in `area` that are nearest to `point`, in order of id.
/// They do not overlap, so that their evidence is independent.
fn tiles_near(grid: &Grid, side: u32, area: Rect, point: Point, count: usize) -> Vec<[usize; 2]> {
    let stride = u32::from(grid.stride().get());
    let skip = side.div_ceil(stride) as usize;
    let line = |start: u32, length: u32, near: f32| {
        // The tiles `first..end` lie wholly in the area. The run is centred on `near` as far as it fits.
        let first = start.div_ceil(stride) as usize;
        let end = (start + length + stride).saturating_sub(side) as usize / stride as usize;
        let centred = (near as usize / stride as usize).saturating_sub(count / 2 * skip);
        let latest = end.saturating_sub((count - 1) * skip + 1);
        let first = centred.min(latest).max(first);
        (first..end).step_by(skip).take(count)
    };
    let columns = line(area.x, area.width, point.x);
    let rows = line(area.y, area.height, point.y);
    rows.flat_map(|row| columns.clone().map(move |column| [column, row])).collect()
}
