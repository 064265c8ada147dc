//! Working out what a build has to do.
//!
//! 1. Find the arrays and the photos at its paths, and take its shard of the photos.
//! 2. Match files that have moved or been touched to their entries.
//! 3. Drop, or tell of, the entries whose files are gone.
//! 4. Hand the files to [`Ingest`], which encodes those that are new.
//! 5. Add refinement codes, if an existing collection is to gain them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Builder, Summary};
use crate::codes::Array;
use crate::error::{RequestError, ensure, ensure_range};
use crate::indexing::ingest::{Ingest, Work};
use crate::indexing::prune::ScanResult;
use crate::indexing::reconcile::reconcile;
use crate::indexing::refine::add_refinements;
use crate::indexing::update::Update;
use crate::photo::Source;
use crate::snapshot::catalog::collect_ids;
use crate::snapshot::shards::{Shard, ShardSpec};
use crate::support::names;
use crate::{Dataset, Result};

impl Builder<'_> {
    pub(super) fn build(&mut self) -> Result<Summary> {
        let ShardSpec { number, count } = self.shard;
        ensure_range!("the shard", number, 0, count as f64 - 1.0);
        ensure!(
            self.shard.is_unsharded() || self.pictures.is_none(),
            RequestError::ShardedPictures
        );
        let mut update = self.begin()?;

        self.progress.stage("Finding photos", 0);
        let is_array = |path: &PathBuf| Array::is_at(path, update.model.shape());
        let (mut arrays, roots): (Vec<_>, Vec<_>) = self.roots.iter().cloned().partition(is_array);
        // A listed array that is missing is skipped, as a missing photo is.
        let (listed_arrays, listed): (Vec<_>, Vec<_>) =
            self.listed.iter().cloned().partition(|path| path.exists() && is_array(path));
        arrays.extend(listed_arrays);
        arrays.sort();
        arrays.dedup();
        let arrays = arrays.iter().map(|path| Source::at(path)).collect::<Result<Vec<_>>>()?;
        let mut dataset = Dataset::gather(&roots, &listed, self.progress)?;
        dataset.max_pixels = self.max_pixels;
        dataset.range = update.catalog.settings.range;
        let photos = self.select_shard(&dataset.sources);

        let moved = reconcile(&mut update, &arrays, &photos, self.progress)?;
        let scan = ScanResult::new(&dataset, &roots, &listed);
        let pruned = self.prune_missing(&mut update, &scan)?;
        if arrays.is_empty() && self.pictures.is_none() {
            dataset.check_not_empty(&roots)?;
        }
        update.catalog.skip_report.unread.retain(|file| !scan.covers(&file.path));
        update.catalog.skip_report.passed_over = dataset.passed_over.clone();
        if !self.shard.is_unsharded() && self.assigned.is_none() {
            let paths = arrays.iter().chain(&dataset.sources).map(|source| &*source.path);
            Shard::new(paths, self.shard).add_to(&mut update.catalog.shards);
        } else {
            update.catalog.shards.clear();
        }
        if self.temporary_directory.is_none() {
            self.record_inputs(&mut update, roots.iter().chain(&listed), &dataset, &arrays);
        }
        dataset.sources = photos;

        let passed_over = dataset.passed_over.clone();
        let summary = Summary { moved, pruned, passed_over, ..Summary::default() };
        let is_temporary = self.temporary_directory.is_some();
        let work = Work { arrays, shard: self.shard, dataset, pictures: self.pictures.take() };
        let lacks_refinements = self.refine && !update.is_refined();
        let summary =
            Ingest::new(update, summary, self.strict, is_temporary, self.progress).run(work)?;
        if lacks_refinements {
            add_refinements(&self.path, self.keep_old_files, self.progress)?;
        }
        Ok(summary)
    }

    /// Records what was found below those `roots` that are no images themselves. The first shard keeps
    /// the listing for all, so that a set of shards is searched for new files only once.
    fn record_inputs<'a>(
        &self,
        update: &mut Update,
        roots: impl Iterator<Item = &'a PathBuf>,
        dataset: &Dataset,
        arrays: &[Source],
    ) {
        let paths: HashSet<&Path> =
            dataset.sources.iter().chain(arrays).map(|source| &*source.path).collect();
        if self.shard.number == 0 {
            update.catalog.inputs.reset_roots(roots.filter(|root| !paths.contains(root.as_path())));
        }
        update.catalog.inputs.add_paths(paths.into_iter());
    }

    /// Those of all the `photos` that this build takes.
    fn select_shard(&self, photos: &[Source]) -> Vec<Source> {
        match &self.assigned {
            Some(assigned) => {
                photos.iter().filter(|source| assigned.contains(&source.path)).cloned().collect()
            }
            None => photos[self.shard.get_range(photos.len())].to_vec(),
        }
    }

    /// Drops the photos whose files are gone and returns their number, or else only tells of them.
    fn prune_missing(&self, update: &mut Update, scan: &ScanResult) -> Result<u64> {
        let missing = scan.find_missing(&update.catalog.entries);
        let count = missing.gone.len() as u64;
        if self.prune {
            scan.check_roots(&update.catalog.entries)?;
        }
        for (directory, photos) in &missing.in_emptied_directories {
            self.progress.warn(&format!(
                "{}: has lost all {photos} photo(s), as if its drive were not mounted, so they are \
                 kept; `patchdex remove {} {}` drops them",
                directory.display(),
                names::in_shell(&self.path),
                names::in_shell(directory)
            ));
        }
        if !self.prune {
            if count > 0 {
                self.progress.note(&format!(
                    "{count} indexed photo(s) are gone; prune the index to drop them"
                ));
            }
            return Ok(0);
        }
        update.remove(&collect_ids(missing.gone));
        Ok(count)
    }
}
