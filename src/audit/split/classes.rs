//! The classes that a split balances: those in the labels, and those of the directories.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::Path;

use crate::Result;
use crate::dataset::{ClassNames, LabeledDataset, OutputLayout};
use crate::error::At;

/// From this many directories of one sample each, they are no classes.
const MIN_SAMPLE_DIRECTORY_COUNT: usize = 8;

pub(super) struct SampleClasses<'a> {
    pub names: Vec<String>,
    /// The distinct classes of each sample.
    pub of_samples: Vec<Vec<usize>>,
    /// For each class, whether it is an outermost directory. `ImageFolder` numbers those in each set by itself.
    pub is_directory: Vec<bool>,
    directories: BTreeSet<&'a Path>,
}

impl<'a> SampleClasses<'a> {
    pub fn from_dataset(dataset: &'a LabeledDataset) -> Self {
        let labeled = || dataset.samples.iter().filter(|sample| !sample.is_unlabeled);
        let all_directories = || labeled().filter_map(|sample| sample.directories.as_ref());
        let directories: BTreeSet<&Path> = all_directories().map(|own| &*own.outer).collect();
        let images = labeled().map(|sample| dataset.files[sample.files[0]].get_directory());
        // A directory for each sample is no class.
        let has_inner_classes = 2 * images.collect::<HashSet<_>>().len() <= labeled().count();
        let has_label_classes = labeled().any(|sample| !sample.classes.is_empty());
        let is_per_sample = directories.len() >= MIN_SAMPLE_DIRECTORY_COUNT
            && directories.len() == labeled().count();
        let has_outer_classes = !is_per_sample && (directories.len() > 1 || !has_label_classes);
        let mut names = ClassNames::default();
        let mut outer_classes = HashSet::new();
        let mut of_samples = Vec::new();
        for sample in &dataset.samples {
            let mut classes: Vec<usize> = sample
                .classes
                .iter()
                .map(|&class| names.intern(&dataset.class_names.names[class]))
                .collect();
            if let Some(own) = sample.directories.as_ref().filter(|_| !sample.is_unlabeled) {
                let outer = has_outer_classes.then(|| {
                    names.intern(&own.outer.file_name().unwrap_or_default().to_string_lossy())
                });
                outer_classes.extend(outer);
                classes.extend(outer);
                classes.extend(
                    (has_inner_classes && !own.outer.ends_with(&own.inner))
                        .then(|| names.intern(&own.inner)),
                );
            }
            classes.sort_unstable();
            classes.dedup();
            of_samples.push(classes);
        }
        let is_directory =
            (0..names.names.len()).map(|class| outer_classes.contains(&class)).collect();
        Self { names: names.names, of_samples, is_directory, directories }
    }

    /// Creates below `root` the directory of each class in each set that has no image of it, so that every
    /// set lists the same classes. If most directories are not in every set, they are no classes.
    pub fn create_missing_directories(&self, root: &Path, layouts: &[OutputLayout]) -> Result<()> {
        let list_missing = |directory: &&Path| {
            let sets = layouts.iter().filter(|layout| !layout.is_unlabeled);
            let paths = sets.map(|layout| root.join(layout.name).join(directory));
            paths
                .filter(|path| !path.exists() && path.parent().is_some_and(Path::is_dir))
                .collect::<Vec<_>>()
        };
        let missing: Vec<_> =
            self.directories.iter().map(list_missing).filter(|paths| !paths.is_empty()).collect();
        if 2 * missing.len() > self.directories.len() {
            return Ok(());
        }
        missing.iter().flatten().try_for_each(|path| fs::create_dir(path).at(path))
    }
}
