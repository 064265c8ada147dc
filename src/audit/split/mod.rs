//! Dividing a dataset into sets so that images that share content are all in one.
//!
//! The input is never modified. The output is written to a temporary directory and then renamed, so it
//! appears atomically.

mod classes;
mod destination;
mod outcome;
mod partition;
mod ratios;

use std::path::{Path, PathBuf};

pub use self::outcome::{Assignment, ClassCount, Outcome, Written};
use self::partition::Partitioner;
pub use self::ratios::Ratios;
use super::AuditOptions;
use crate::dataset::{self, Images, WriteOptions};
pub use crate::dataset::{Omission, OmissionReason};
use crate::photo::{Fault, ValueRange};
use crate::support::paths::absolute;
use crate::{Dataset, Photo, Progress, Result};

/// The settings of a split.
#[derive(Clone, Debug)]
pub struct Split {
    /// The sets.
    pub ratios: Ratios,
    /// How images are compared and grouped. The `groups` and `drop` of its comparison are ignored.
    pub audit: AuditOptions,
    /// Whether to leave out the duplicates that [`Overlap::drop`](super::Overlap::drop) would list.
    pub unique: bool,
    /// Whether to write images as hard links, where that is possible. Editing one then changes the input.
    pub link: bool,
    /// The seed of the shuffle that precedes assigning groups to sets.
    pub seed: u64,
    /// The most pixels that a photo may have.
    pub max_pixels: u64,
    /// The range of deep images' values, if each is not to have its own.
    pub range: Option<ValueRange>,
}

impl Default for Split {
    fn default() -> Self {
        Self {
            ratios: Ratios::default(),
            audit: AuditOptions::default(),
            unique: false,
            link: false,
            seed: 0,
            max_pixels: Photo::MAX_PIXELS,
            range: None,
        }
    }
}

impl Split {
    /// Splits the photos and directories at `paths` into the new directory `output`.
    pub fn run(
        &self,
        paths: &[PathBuf],
        output: &Path,
        progress: &dyn Progress,
    ) -> Result<Outcome> {
        self.divide_dataset(paths, Some(output), progress)
    }

    /// The outcome that [`run`](Self::run) would have, without writing. Labels that cannot be assigned are no error.
    pub fn plan(&self, paths: &[PathBuf], progress: &dyn Progress) -> Result<Outcome> {
        self.divide_dataset(paths, None, progress)
    }

    fn divide_dataset(
        &self,
        paths: &[PathBuf],
        output: Option<&Path>,
        progress: &dyn Progress,
    ) -> Result<Outcome> {
        let roots = paths.iter().map(|path| absolute(path)).collect::<Result<Vec<_>>>()?;
        output.iter().try_for_each(|output| destination::check_output(output, &roots))?;
        progress.stage("Finding photos", 0);
        let mut images = Dataset {
            max_pixels: self.max_pixels,
            range: self.range,
            ..Dataset::find_with(&roots, progress)?
        };
        // The scan names what is hidden.
        images
            .sources
            .retain(|source| source.is_present() || !matches!(source.read(0), Err(Fault::Hidden)));
        let image_paths: Vec<&Path> = images.sources.iter().map(|source| &*source.path).collect();
        let load = |index: usize| images.sources[index].load(images.reading()).ok();
        let mut dataset = dataset::scan(
            &roots,
            Images { paths: &image_paths, load: &load, read_count: 0, is_complete: true },
            progress,
        )?;
        dataset.settle_leftovers(progress)?;
        match (dataset.check_writable(), output) {
            (outcome, Some(_)) => outcome?,
            (Err(problem), None) => {
                progress.warn(&format!("{problem}; the assignment does not need it"))
            }
            (Ok(()), None) => {}
        }

        let partitioner = Partitioner::new(self, &images, &dataset, progress)?;
        let partition = partitioner.find_partition()?;
        if let Some(output) = output {
            let options = WriteOptions { link: self.link, are_folds: self.ratios.are_folds };
            destination::write_atomically(output, |root| {
                dataset.write_sets(root, &partition.layouts, options, progress)?;
                partitioner.classes.create_missing_directories(root, &partition.layouts)
            })?;
        }
        Ok(partitioner.summarize(&partition))
    }
}
