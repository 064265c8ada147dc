//! The contact sheet of similar regions.

use super::{Canvas, SHEET_COLUMNS, SHEET_ROWS};
use crate::search::Lookalike;
use crate::snapshot::Snapshot;
use crate::{Photo, Position, Result};

/// The longest side of a picture, and the room between two.
const CELL: u32 = 128;
const GAP: u32 = 8;

/// Draws each region of `rows` beside its lookalikes. Those whose photos are gone are drawn from codes.
pub fn lookalike_sheet(snapshot: &Snapshot, rows: &[(Photo, Vec<Lookalike>)]) -> Result<Photo> {
    let rows = &rows[..rows.len().min(SHEET_ROWS)];
    let most_hits = rows.iter().map(|(_, hits)| hits.len()).max().unwrap_or(0);
    let columns = 1 + most_hits.min(SHEET_COLUMNS) as u32;
    let height = CELL + 2 * Canvas::LINE + GAP;
    let mut canvas = Canvas::new(GAP + columns * (CELL + GAP), GAP + rows.len() as u32 * height);
    let mut draw = |picture: &Photo, column: u32, row: u32, [above, below]: [&str; 2]| {
        let x = GAP + column * (CELL + GAP);
        let y = GAP + row * height;
        let shown = picture.shrunk(CELL);
        canvas.text(above, (x, y), CELL);
        canvas.paste(&shown, (x, y + Canvas::LINE), CELL / shown.width().max(shown.height()));
        canvas.text(below, (x, y + Canvas::LINE + CELL), CELL);
    };
    for (row, (region, hits)) in (0..).zip(rows) {
        draw(region, 0, row, [&format!("query {row}"), ""]);
        for (column, hit) in (1..columns).zip(hits) {
            let photo = snapshot.picture(snapshot.entry(hit.entry))?;
            let corner = Position { x: hit.area.x, y: hit.area.y };
            let part = photo.crop(corner, hit.area.width, hit.area.height)?;
            let name = hit.path.file_stem().unwrap_or_default().to_string_lossy();
            draw(
                &part,
                column,
                row,
                [&format!("rmse {}{:.1}", if hit.estimated { "~" } else { "" }, hit.rmse), &name],
            );
        }
    }
    Ok(canvas.finish())
}
