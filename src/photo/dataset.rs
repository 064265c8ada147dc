//! The photos of a job: those in some files, directories and archives, each name once.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::container::Listing;
use super::walk::search;
use super::{Counts, Fault, Finder, Photo, Reading, Source, ValueRange};
use crate::error::{RequestError, ensure};
use crate::support::files;
use crate::{Error, Progress, Result};

/// Photos to read, in order of path.
#[derive(Clone, Debug)]
pub struct Dataset {
    /// The photos.
    pub sources: Vec<Source>,
    /// The most pixels that one may have.
    pub max_pixels: u64,
    /// The range of deep images' values, if each is not to have its own.
    pub range: Option<ValueRange>,
    /// What else was found, by [kind](super::SkipReport::passed_over).
    pub passed_over: Counts,
}

impl Dataset {
    /// The photos at `paths`: files, archives, stacks, Parquet files, and directories, which are searched
    /// to any depth. A path that does not exist is an error, and so is finding no photo.
    pub fn find(paths: impl IntoIterator<Item: AsRef<Path>>) -> Result<Self> {
        Self::find_with(paths, &())
    }

    /// The same, telling `progress` what is passed over.
    pub fn find_with(
        paths: impl IntoIterator<Item: AsRef<Path>>,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let paths: Vec<PathBuf> = paths.into_iter().map(|path| path.as_ref().into()).collect();
        let dataset = Self::gather(&paths, &[], progress)?;
        dataset.check_not_empty(&paths)?;
        Ok(dataset)
    }

    pub(crate) fn check_not_empty(&self, paths: &[PathBuf]) -> Result<()> {
        let passed_over = self.passed_over.clone();
        ensure!(
            !self.sources.is_empty(),
            RequestError::NoImages { paths: paths.into(), passed_over }
        );
        Ok(())
    }

    /// Like [`find`](Self::find), but perhaps empty, and with more paths from a list. One of those
    /// that does not exist is a photo that cannot be read.
    pub(crate) fn gather(
        paths: &[PathBuf],
        listed: &[PathBuf],
        progress: &dyn Progress,
    ) -> Result<Self> {
        let dataset = Self::search(paths, listed, progress)?;
        progress.passed_over(&dataset.passed_over);
        Ok(dataset)
    }

    /// The same, without telling `progress` what is passed over.
    pub(crate) fn search(
        paths: &[PathBuf],
        listed: &[PathBuf],
        progress: &dyn Progress,
    ) -> Result<Self> {
        let finder = Finder::default();
        let all_roots: HashSet<&Path> = paths.iter().chain(listed).map(|path| &**path).collect();
        let search_root = |path: &PathBuf| search(path, &all_roots, &finder, progress);
        let search_listed = |path: &PathBuf| match search_root(path) {
            Err(Error::Io { source, .. }) => {
                let sources = vec![Source::faulty(path.clone(), Fault::unreadable(source))];
                Ok(Listing { sources, ..Listing::default() })
            }
            outcome => outcome,
        };
        let mut found: Vec<Listing> = match paths {
            [path] => vec![search_root(path)?],
            _ => paths.par_iter().map(search_root).collect::<Result<_>>()?,
        };
        found.extend(listed.par_iter().map(search_listed).collect::<Result<Vec<_>>>()?);
        if found.len() > 1 {
            keep_each_name_once(paths.iter().chain(listed).zip(&mut found));
        }
        let Listing { mut sources, passed_over } =
            found.into_iter().fold(Listing::default(), Listing::join);
        sources.par_sort_by(|a, b| a.order().cmp(&b.order()));
        sources.dedup_by(|a, b| a.path == b.path);
        Ok(Self { sources, max_pixels: Photo::MAX_PIXELS, range: None, passed_over })
    }

    /// Other photos, to be read as these are.
    pub(crate) fn with_sources(&self, sources: Vec<Source>) -> Self {
        Self { sources, passed_over: Counts::new(), ..*self }
    }

    pub(crate) fn reading(&self) -> Reading {
        Reading { max_pixels: self.max_pixels, range: self.range }
    }

    /// The sizes of up to `count` photos spread over the dataset, read from their headers.
    pub(crate) fn sample_sizes(&self, count: usize) -> Vec<(u32, u32)> {
        let step = self.sources.len().div_ceil(count).max(1);
        let mut sample: Vec<&Source> = self.sources.iter().step_by(step).collect();
        // Reaching a row reads its whole batch, so the first speaks for each table.
        sample.dedup_by(|a, b| a.size() == 0 && a.order().0 == b.order().0);
        let allowed = |&(w, h): &(u32, u32)| u64::from(w) * u64::from(h) <= self.max_pixels;
        sample
            .iter()
            .filter_map(|source| source.dimensions(self.max_pixels))
            .filter(allowed)
            .collect()
    }
}

/// Drops the photos that an earlier root has too, however the two roots are spelt.
fn keep_each_name_once<'a>(roots: impl Iterator<Item = (&'a PathBuf, &'a mut Listing)>) {
    let mut seen = HashSet::new();
    for (root, listing) in roots {
        let directory = if root.is_dir() { root } else { root.parent().unwrap_or(root) };
        // A bare file name has an empty `directory`, which cannot be resolved.
        let resolvable = if root.is_dir() { root } else { files::parent(root) };
        let real = fs::canonicalize(resolvable).unwrap_or_else(|_| directory.into());
        let real_path = |source: &Source| {
            real.join(source.path.strip_prefix(directory).unwrap_or(&source.path))
        };
        listing.sources.retain(|source| seen.insert(real_path(source)));
    }
}
