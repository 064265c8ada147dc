//! Fig. 4: the nearest patches of random patches.

use super::{Outcome, Study};
use crate::index::Table;
use crate::render::Canvas;
use crate::support::nearest::squared_distance;
use crate::{Photo, Progress, Result};

/// The sheet has a row for each query, with this many of its nearest patches.
const QUERIES: usize = 16;
const NEAREST: usize = 9;
/// In pixels: the step between patches, and the least room between two.
const CELL: u32 = 48;
const GAP: u32 = 3;
/// The room left of the queries, and between them and their hits.
const MARGIN: u32 = 6;
const QUERY_GAP: u32 = 16;
const HEADER: u32 = 2 * Canvas::LINE + 4;

/// The top left corner of a cell. Column 0 has the queries.
fn corner(row: usize, column: usize) -> (u32, u32) {
    let gap = if column == 0 { 0 } else { QUERY_GAP };
    (MARGIN + column as u32 * CELL + gap, HEADER + row as u32 * CELL)
}

pub(super) fn run(study: &Study, progress: &dyn Progress) -> Result<Outcome> {
    let shape = study.color.shape();
    let patches = study.sample(shape, progress)?;
    let patch = |index: usize| &patches[index * shape.values()..][..shape.values()];
    let codes = study.color.encode_patches(&patches)?;
    let index = Table::in_memory(&codes[QUERIES..])?;

    let (width, height) = corner(QUERIES, NEAREST + 1);
    let mut canvas = Canvas::new(width, height);
    canvas.text("Fig. 4a: nearest patches by Hamming distance", (MARGIN, 0), width);
    canvas.text("query", (MARGIN, Canvas::LINE), width);
    canvas.text("nearest first", (corner(0, 1).0, Canvas::LINE), width);
    let side = shape.side as u32;
    let mut total_rmse = 0.0;
    for (row, hits) in index.search().k(NEAREST).many(&codes[..QUERIES])?.iter().enumerate() {
        let found = hits.iter().map(|hit| hit.id as usize + QUERIES);
        for (column, shown) in [row].into_iter().chain(found).enumerate() {
            let picture = Photo::from_pixels(side, side, patch(shown).into())?;
            canvas.paste(&picture, corner(row, column), (CELL - GAP) / side);
            let squares = f64::from(squared_distance(patch(row), patch(shown)));
            total_rmse += (squares / shape.values() as f64).sqrt();
        }
    }
    let mut outcome = Outcome::default();
    let rmse = total_rmse / (QUERIES * NEAREST) as f64;
    outcome.find("Fig. 4", "RMSE of the nine nearest patches", "not given", rmse);
    let caption =
        format!("Sixteen random patches, and the nine nearest of each among {}.", codes.len());
    outcome.picture("fig04", &canvas.finish(), &caption)?;
    Ok(outcome)
}
