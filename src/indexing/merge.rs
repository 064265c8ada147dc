//! Joining collections without encoding again.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::update::Update;
use crate::error::{FileError, RequestError, ensure};
use crate::index::IdSet;
use crate::snapshot::pixels::Packs;
use crate::snapshot::shards::Gaps;
use crate::snapshot::{Entry, Snapshot, coarse, features, shards};
use crate::{Error, Progress, Result, Setting};

/// Joins the collections at `inputs` into a new one at `output`, numbering their ids consecutively.
pub(crate) fn merge(
    inputs: &[PathBuf],
    output: &Path,
    gaps: Gaps,
    progress: &dyn Progress,
) -> Result<()> {
    let parts = inputs.iter().map(Snapshot::open).collect::<Result<Vec<_>>>()?;
    let first = parts.first().ok_or(RequestError::NoInputs { operation: "a merge" })?;
    let keypoint_model = first.keypoint_model()?;
    for part in &parts {
        let expected = first.settings().list(&first.model, &keypoint_model);
        let refinement = [part, first].map(|snapshot| {
            let value = snapshot.is_refined().then(|| "kept".into());
            Box::new(Setting { name: "refinement codes", value })
        });
        let refinement = Some(refinement).filter(|[actual, expected]| actual != expected);
        if let Some([actual, expected]) = part.find_difference(expected)?.or(refinement) {
            let other = first.index.path().into();
            return Err(Error::file(
                part.index.path(),
                FileError::DifferentSetting { actual, expected, other },
            ));
        }
        part.check_finished()?;
    }
    let all_shards = parts.iter().flat_map(|part| part.catalog.directory.shards.clone());
    let incomplete = shards::find_incomplete(all_shards.collect(), gaps)?;
    let (writer, existing) = Update::lock(output)?;
    ensure!(existing.is_none(), Error::file(output, FileError::IndexExists));
    let mut update =
        Update::start(output, writer, first.model.clone(), keypoint_model, first.settings())?;
    if first.is_refined() {
        update.begin_refining()?;
    }
    update.catalog.shards = incomplete;
    if parts.iter().all(|part| part.index.has_graphs()) {
        update.writer.keep_graphs();
    }

    progress.stage("Merging", parts.len() as u64);
    for part in &parts {
        append(&mut update, part, progress)?;
        progress.tick(1)?;
    }
    let catalog = &mut update.catalog;
    catalog.inputs.add_paths(catalog.entries.iter().map(Entry::path));
    catalog.inputs.add_paths(catalog.skip_report.unread.iter().map(|file| &*file.path));
    let before = update.catalog.entries.len();
    update.remove(&find_superseded(&update.catalog.entries)?);
    let copies = before - update.catalog.entries.len();
    if copies > 0 {
        progress.note(&format!("left out {copies} photo(s) that a later input has too"));
    }
    progress.stage("Building the tree", 0);
    update.commit(progress)?;
    update.check_graphs()
}

/// Adds all of `part` after what `update` has, with its ids shifted.
fn append(update: &mut Update, part: &Snapshot, progress: &dyn Progress) -> Result<()> {
    let shift = update.writer.append_unless(&part.index, &progress)?;
    let packs = Packs::open(part).ok();
    let features = part.features(progress)?;
    let keypoint_shift =
        features::open_table(&mut update.writer).append(features.table, &progress)?;
    let coarse_shift = coarse::open_table(&mut update.writer).append(features.coarse, &progress)?;
    update.catalog.inputs.merge(part.load_inputs(progress)?);
    let skip_report = part.stored_skip_report()?;
    // Each shard has passed over the same files.
    update.catalog.skip_report.unread.extend(skip_report.unread);
    update.catalog.skip_report.passed_over = skip_report.passed_over;
    for entry in features.entries {
        progress.tick(0)?;
        let pixels = match &packs {
            Some(packs) => Some(update.store_pixels(packs.values(entry)?)?),
            None => None,
        };
        let ids = entry.ids.start + shift..entry.ids.end + shift;
        let features = entry.features.shift_ids(keypoint_shift, coarse_shift);
        update.catalog.entries.push(Entry { ids, pixels, features, ..entry.clone() });
    }
    Ok(())
}

/// The ids of the entries that a later one stands in for.
fn find_superseded(entries: &[Entry]) -> Result<IdSet> {
    let mut seen: HashMap<&Path, Vec<&Entry>> = HashMap::new();
    let mut replaced = Vec::new();
    for entry in entries {
        let earlier = seen.entry(&entry.path).or_default();
        for other in earlier.iter() {
            let rows = entry.rows();
            let other_rows = other.rows();
            let same_file = entry.file_id.hash == other.file_id.hash;
            let rows_overlap = rows.start < other_rows.end && other_rows.start < rows.end;
            if entry.grid().is_some() || (rows == other_rows && same_file) {
                replaced.push(other.ids.clone());
            } else if !same_file || rows_overlap {
                return Err(Error::file(&entry.path, FileError::ConflictingArray));
            }
        }
        earlier.push(entry);
    }
    Ok(replaced.into_iter().collect())
}
