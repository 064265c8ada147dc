//! The queries that are about more than patches: `--box` and `--rebuild`.

use std::path::Path;

use crate::cli::Context;
use crate::cli::table::{print_record, print_rows};
use crate::collection::Query;
use crate::photo::Rect;
use crate::render::lookalike_sheet;
use crate::rows::{LookalikeRow, RebuildRow};
use crate::{Collection, Photo, Position, Result, Stride, quality};

/// Prints the regions that look like each of the `boxes` of `photo`.
pub(super) fn similar(
    collection: &Collection,
    query: &Query,
    photo: &Photo,
    boxes: &[Rect],
    sheet: Option<&Path>,
    context: &Context,
) -> Result<()> {
    let mut answers = Vec::new();
    for &Rect { x, y, width, height } in boxes {
        let region = photo.crop(Position { x, y }, width, height)?;
        let hits = query.similar(&region)?;
        answers.push((region, hits));
    }
    if let Some(path) = sheet {
        lookalike_sheet(collection, &answers)?.save(path)?;
    }
    context.console.clear();

    let rows =
        (0..).zip(&answers).flat_map(|(query, (_, hits))| LookalikeRow::from_hits(query, hits));
    print_rows(context.format, rows)?;
    let shown = answers.iter().flat_map(|(_, hits)| hits).map(|hit| hit.entry);
    context.console.warn_of_changes(collection, shown);
    Ok(())
}

/// Paints `photo` from the nearest patches of its own, and prints how close that comes.
pub(super) fn rebuild(
    collection: &Collection,
    query: &Query,
    photo: &Photo,
    stride: Stride,
    output: &Path,
    context: &Context,
) -> Result<()> {
    let field = query.field(photo, stride)?;
    let painted = collection.rebuild(&field, &context.console)?;
    painted.save(output)?;
    context.console.clear();
    let psnr = quality::psnr(&collection.model().as_seen(photo.clone())?, &painted)?;
    let path = output.to_string_lossy();
    print_record(
        context.format,
        &RebuildRow { path, patches: field.grid.patches(), k: field.k, psnr },
    )
}
