//! Changes other than a build: remove and compact.

use std::path::{Path, PathBuf};

use super::update::Update;
use crate::photo::SkippedFile;
use crate::snapshot::Entry;
use crate::snapshot::pixels::{VECTOR_BYTES, format_pack_name};
use crate::support::paths;
use crate::{Error, Progress, Result};

/// Removes from the collection at `index` each entry at or below one of `paths`, and returns their count.
pub(crate) fn remove_entries(
    index: &Path,
    paths: &[PathBuf],
    progress: &dyn Progress,
) -> Result<usize> {
    let (mut update, base) = Update::open_existing(index, progress)?;
    let mut sorted: Vec<&Entry> = base.entries()?.iter().collect();
    sorted.sort_by_key(|entry| &entry.path);
    let mut ids = Vec::new();
    for path in paths {
        let forms = paths::list_forms(path)?;
        let is_below =
            |file: &mut SkippedFile| forms.iter().any(|form| file.path.starts_with(form));
        let forgotten = update.catalog.skip_report.unread.extract_if(.., is_below).count();
        let mut below: Vec<&Entry> = Vec::new();
        for form in &forms {
            update.catalog.inputs.remove_roots(form);
            below.extend(from_path(&sorted, form).take_while(|entry| entry.path.starts_with(form)));
        }
        // A picture that had no file is known by its bare name.
        below.extend(from_path(&sorted, path).take_while(|entry| entry.path == *path));
        if below.is_empty() && forgotten == 0 {
            return Err(Error::NotIndexed(path.into()));
        }
        ids.extend(below.iter().map(|entry| entry.ids.clone()));
    }
    update.remove(&ids.into_iter().collect());
    update.commit(progress)?;
    Ok(base.entry_count() - update.catalog.entries.len())
}

/// Rewrites the collection at `index` into the fewest segments, without its removed entries.
pub(crate) fn compact(index: &Path, progress: &dyn Progress) -> Result<()> {
    let (mut update, base) = Update::open_existing(index, progress)?;
    progress.stage("Compacting", 0);
    let has_gaps = |pack: u64, used: u64| {
        let pixels = base.index.attachment(&format_pack_name(pack));
        pixels.is_some_and(|pixels| pixels.len() as u64 > used + VECTOR_BYTES as u64)
    };
    let packs = update.select_packs(has_gaps);
    update.repack(&base, &packs)?;
    update.writer.compact_unless(&progress)?;
    update.commit(progress)
}

/// Drops the HNSW graphs of the collection at `index`, which keeps none from then on.
pub(crate) fn drop_hnsw(index: &Path, progress: &dyn Progress) -> Result<()> {
    let (mut update, _) = Update::open_existing(index, progress)?;
    update.writer.drop_graphs();
    update.commit(progress)
}

/// The entries from `path` on, of those that are `sorted` by path.
fn from_path<'a>(sorted: &[&'a Entry], path: &Path) -> impl Iterator<Item = &'a Entry> {
    let first = sorted.partition_point(|entry| entry.path < path);
    sorted[first..].iter().copied()
}
