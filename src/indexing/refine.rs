//! Adding refinement codes to a collection that was built without them.

use std::path::Path;

use patchdex_index::Writer;

use super::update::Update;
use crate::codes::Array;
use crate::error::{FileError, ensure};
use crate::model::{Encoding, PatchCodes};
use crate::snapshot::pixels::Packs;
use crate::snapshot::{Entry, FileState, Snapshot};
use crate::{Error, Progress, Result};

/// Encodes every entry of the collection at `path` again, from its stored pixels or its file, under the
/// same ids. It commits once, so a failure leaves the collection as it was.
pub(super) fn add_refinements(
    path: &Path,
    keep_old_files: bool,
    progress: &dyn Progress,
) -> Result<()> {
    let (mut update, base) = Update::open_existing(path, progress)?;
    if keep_old_files {
        update.writer.keep_old_files()?;
    }
    update.begin_refining()?;
    let writer = &mut update.writer;
    let entries: Vec<(usize, &Entry)> = base.entries()?.iter().enumerate().collect();
    progress.stage("Adding refinement codes", entries.len() as u64);
    // Photos are decoded and encoded on all threads. An array has no `Encoding`.
    let encode = |&(number, entry): &(usize, &Entry)| {
        progress.tick(0)?;
        let Some(grid) = entry.grid() else { return Ok((number, None)) };
        let photo = base.original(entry).ok_or_else(|| report_missing(entry))?;
        let encoding = Encoding::new(&base.model, photo, grid.stride(), true);
        Ok((number, Some(encoding.map_err(|fault| fault.of(&entry.path))?)))
    };
    base.in_waves(
        &entries,
        |&(number, _)| number,
        encode,
        |(number, encoding)| {
            let entry = base.entry(number);
            writer.skip_ids(entry.ids.start - writer.next_id())?;
            match encoding {
                Some(encoding) => encoding.drain(progress, |part| add_codes(writer, part))?,
                None => add_array_rows(writer, &base, entry, progress)?,
            }
            progress.tick(1)
        },
    )?;
    writer.skip_ids(base.index.next_id().saturating_sub(writer.next_id()))?;
    progress.stage("Building the tree", 0);
    update.commit(progress)
}

fn report_missing(entry: &Entry) -> Error {
    Error::file(&entry.path, FileError::UnrefinableEntry)
}

fn add_codes(writer: &mut Writer, part: &PatchCodes) -> Result<()> {
    writer.add_tagged(&part.codes, part.get_tags())?;
    Ok(())
}

fn add_array_rows(
    writer: &mut Writer,
    base: &Snapshot,
    entry: &Entry,
    progress: &dyn Progress,
) -> Result<()> {
    let model = &base.model;
    if let Ok(packs) = Packs::open(base) {
        let (patches, length) = (packs.values(entry)?, model.shape().values());
        return Array::parts(0..patches.len() / length).try_for_each(|rows| {
            progress.tick(0)?;
            let patches = &patches[rows.start * length..rows.end * length];
            add_codes(writer, &PatchCodes::encode(model, patches, true)?)
        });
    }
    ensure!(base.file_state(entry) == FileState::Current, report_missing(entry));
    let array = Array::open(&entry.path, model.shape())?;
    let rows = entry.rows().start as usize..entry.rows().end as usize;
    ensure!(rows.end <= array.rows(), report_missing(entry));
    Array::parts(rows).try_for_each(|rows| {
        progress.tick(0)?;
        add_codes(writer, &array.encode_rows(&entry.path, model, rows, true)?)
    })
}
