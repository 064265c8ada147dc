//! The contact sheet: each query's patch and its nearest, enlarged, each above its surroundings.
//!
//! ```text
//! query 0      3 bits    5 bits
//! [patch]      [patch]   [patch]
//! [around]     [around]  [around]
//!              cat       dog
//! ```

use std::collections::BTreeMap;

use super::Canvas;
use crate::index::Id;
use crate::photo::{Patch, Position};
use crate::search::{Hit, Queries};
use crate::snapshot::Snapshot;
use crate::support::macros::impl_debug;
use crate::{Model, Photo, Result};

/// The most queries that a sheet shows.
pub const SHEET_ROWS: usize = 32;
/// The most hits that it shows for each.
pub const SHEET_COLUMNS: usize = 24;

/// The side of a picture, and the pixels of a photo that are shown around a patch.
const CELL: u32 = 100;
const SURROUNDINGS: u32 = 50;
const GAP: u32 = 8;

/// A patch, and the part of its photo around it, with the patch's position in that.
#[derive(Clone)]
struct View {
    patch: Patch,
    around: Option<(Photo, Position)>,
}

impl View {
    fn alone(patch: Patch) -> Self {
        Self { patch, around: None }
    }

    fn of(photo: &Photo, at: Position, side: u32) -> Result<Self> {
        // The start and size of the surroundings along one axis: centred, but within the photo.
        let span = |at: u32, length: u32| {
            let size = SURROUNDINGS.min(length);
            ((at + side / 2).saturating_sub(size / 2).min(length - size), size)
        };
        let patch = photo.crop(at, side, side)?;
        let (x, width) = span(at.x, photo.width());
        let (y, height) = span(at.y, photo.height());
        let around = photo.crop(Position { x, y }, width, height)?;
        Ok(Self { patch, around: Some((around, Position { x: at.x - x, y: at.y - y })) })
    }

    fn draw(&self, canvas: &mut Canvas, (x, y): (u32, u32)) {
        canvas.paste(&self.patch, (x, y), CELL / self.patch.width());
        if let Some((around, at)) = &self.around {
            let zoom = CELL / SURROUNDINGS;
            let top = y + CELL + GAP / 2;
            canvas.paste(around, (x, top), zoom);
            let side = self.patch.width() * zoom;
            canvas.frame((x + at.x * zoom, top + at.y * zoom), (side, side), Canvas::MARK, 2);
        }
    }
}

/// One query of a sheet.
pub struct SheetRow<'a> {
    view: View,
    /// Its hits, best first.
    pub hits: Vec<Hit<'a>>,
}

impl_debug!(SheetRow<'_> { hits });

impl SheetRow<'_> {
    /// Whether its query or any hit lies in a photo, and not in an array of patches.
    fn has_surroundings(&self) -> bool {
        self.view.around.is_some() || self.hits.iter().any(|hit| hit.row.is_none())
    }

    /// The row of the patch of `side` pixels at `at` in `photo`, with no hits yet.
    pub fn of_photo(photo: &Photo, at: Position, side: usize) -> Result<Self> {
        Ok(Self { view: View::of(photo, at, side as u32)?, hits: Vec::new() })
    }

    /// The rows of the first `most` queries, with no hits yet. Codes are drawn as they decode.
    pub(crate) fn of_queries(model: &Model, queries: &Queries, most: usize) -> Result<Vec<Self>> {
        let shown = match queries {
            Queries::Patch(patch) => vec![patch.clone()],
            Queries::Patches(values) => {
                patches(model, &values[..values.len().min(most * model.shape().values())])?
            }
            Queries::Codes(codes) => {
                patches(model, &model.decode_patches(&codes[..codes.len().min(most)]))?
            }
        };
        Ok(shown
            .into_iter()
            .map(|patch| Self { view: View::alone(patch), hits: Vec::new() })
            .collect())
    }
}

/// The pictures of patches that lie one after another.
fn patches(model: &Model, values: &[u8]) -> Result<Vec<Patch>> {
    let side = model.shape().side as u32;
    values
        .chunks(model.shape().values())
        .map(|patch| Photo::from_pixels(side, side, patch.into()))
        .collect()
}

/// A grid of cells, with the queries in column 0.
struct Layout {
    /// The height of a cell's pictures, without its two lines of text.
    pictures_height: u32,
}

impl Layout {
    fn corner(&self, row: u32, column: u32) -> (u32, u32) {
        let after_query = if column == 0 { 0 } else { 2 * GAP };
        let x = GAP + column * (CELL + GAP) + after_query;
        let y = GAP + row * (self.pictures_height + 2 * Canvas::LINE + GAP);
        (x, y)
    }

    fn draw(
        &self,
        canvas: &mut Canvas,
        row: u32,
        column: u32,
        view: &View,
        above: &str,
        below: &str,
    ) {
        let (x, y) = self.corner(row, column);
        let text_width = CELL + GAP / 2;
        canvas.text(above, (x, y), text_width);
        view.draw(canvas, (x, y + Canvas::LINE));
        canvas.text(below, (x, y + Canvas::LINE + self.pictures_height), text_width);
    }
}

/// A hit, and where the sheet shows it.
struct Cell<'a> {
    row: u32,
    column: u32,
    hit: &'a Hit<'a>,
}

/// Draws a sheet like the paper's Fig. 4. Hits whose photos are gone are drawn from their codes.
pub fn contact_sheet(snapshot: &Snapshot, rows: &[SheetRow]) -> Result<Photo> {
    let rows = &rows[..rows.len().min(SHEET_ROWS)];
    // Hits are drawn by entry, so that each photo is read once.
    let mut by_entry: BTreeMap<usize, Vec<Cell>> = BTreeMap::new();
    for (row, SheetRow { hits, .. }) in (0..).zip(rows) {
        for (column, hit) in (1..).zip(hits.iter().take(SHEET_COLUMNS)) {
            by_entry.entry(hit.entry).or_default().push(Cell { row, column, hit });
        }
    }
    let has_surroundings = rows.iter().any(SheetRow::has_surroundings);
    let layout =
        Layout { pictures_height: if has_surroundings { 2 * CELL + GAP / 2 } else { CELL } };
    let last_column = by_entry.values().flatten().map(|cell| cell.column).max().unwrap_or(0);
    let (width, height) = layout.corner(rows.len() as u32, last_column + 1);
    let mut canvas = Canvas::new(width, height);

    for (row, SheetRow { view, .. }) in (0..).zip(rows) {
        layout.draw(&mut canvas, row, 0, view, &format!("query {row}"), "");
    }
    let from_arrays = array_patches(snapshot, by_entry.values().flatten().map(|cell| cell.hit))?;
    let side = snapshot.model().shape().side as u32;
    for (entry, cells) in by_entry {
        let entry = snapshot.entry(entry);
        let photo = if entry.grid().is_some() { Some(snapshot.picture(entry)?) } else { None };
        for Cell { row, column, hit } in cells {
            let view = match &photo {
                Some(photo) => View::of(photo, hit.position, side)?,
                None => View::alone(from_arrays[&hit.id].clone()),
            };
            layout.draw(&mut canvas, row, column, &view, &distance_label(hit), &source_label(hit));
        }
    }
    Ok(canvas.finish())
}

/// The patches of those `hits` that lie in arrays, and so have no photo to be cut from.
fn array_patches<'a>(
    snapshot: &Snapshot,
    hits: impl Iterator<Item = &'a Hit<'a>>,
) -> Result<BTreeMap<Id, Patch>> {
    let ids: Vec<Id> = hits.filter(|hit| hit.row.is_some()).map(|hit| hit.id).collect();
    let pictures = patches(snapshot.model(), &snapshot.patches(&ids, 0, &())?.values)?;
    Ok(ids.into_iter().zip(pictures).collect())
}

fn distance_label(hit: &Hit) -> String {
    match hit.rmse {
        Some(rmse) if hit.estimated => format!("rmse ~{rmse:.1}"),
        Some(rmse) => format!("rmse {rmse:.1}"),
        None if hit.hamming == 1 => "1 bit".into(),
        None => format!("{} bits", hit.hamming),
    }
}

fn source_label(hit: &Hit) -> String {
    match hit.row {
        Some(row) => format!("row {row}"),
        None => hit.path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
    }
}
