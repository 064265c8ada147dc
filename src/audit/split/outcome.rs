//! What a split did.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::partition::{Partition, Partitioner};
use super::{Omission, OmissionReason};
use crate::dataset::Role;
use crate::photo::SkipReport;
use crate::support::{names, paths};

/// A set whose fraction of all samples is further than this from its ratio gets a warning.
const FRACTION_TOLERANCE: f64 = 0.02;
/// The classes that a warning names.
const NAMED_CLASS_COUNT: usize = 10;

/// One set of the new dataset.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Written {
    /// Its name, and that of its directory.
    pub set: String,
    /// Its samples. A stack counts as one.
    pub photos: usize,
    /// Their percentage of all labelled samples; for the unlabelled ones, of all samples.
    pub percent: f64,
    /// Their groups.
    pub groups: usize,
}

/// The samples that have one class.
#[derive(Clone, Debug, Serialize)]
pub struct ClassCount {
    /// Its name.
    pub class: String,
    /// Their number in each of [`Outcome::sets`].
    pub counts: Vec<usize>,
}

/// The set of one image: a row of a manifest.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Assignment {
    /// The image in the input, from the working directory if it lies below that.
    #[serde(serialize_with = "names::as_text")]
    pub path: PathBuf,
    /// The name of its set.
    pub set: String,
    /// The number of its group.
    pub group: usize,
    /// Its classes, separated by `|`.
    pub class: String,
}

/// What a split wrote.
#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    /// The sets. Samples that lack the labels of the others are in a last one, `unlabeled`.
    pub sets: Vec<Written>,
    /// The copies that [`Split::unique`](super::Split::unique) left out.
    pub dropped: usize,
    /// The images that could not be read.
    pub account: SkipReport,
    /// The classes, in order of name.
    pub classes: Vec<ClassCount>,
    /// Every file and record that is not in the new dataset.
    pub omitted: Vec<Omission>,
    /// Every image that is in it, in order of path.
    #[serde(skip)]
    pub assignments: Vec<Assignment>,
}

impl Partitioner<'_> {
    pub(super) fn summarize(&self, Partition { groups, members, layouts }: &Partition) -> Outcome {
        let dataset = self.dataset;
        let working_directory = paths::absolute(Path::new(".")).unwrap_or_default();
        let shorten =
            |path: &Path| path.strip_prefix(&working_directory).unwrap_or(path).to_owned();
        // An unlabelled sample is a group of its own.
        let mut sample_groups: Vec<usize> = (groups.len()..).take(dataset.samples.len()).collect();
        for (number, group) in groups.iter().enumerate() {
            group.iter().for_each(|&sample| sample_groups[sample] = number);
        }
        let create_count =
            |class: &String| ClassCount { class: class.clone(), counts: vec![0; members.len()] };
        let mut classes: Vec<ClassCount> = self.classes.names.iter().map(create_count).collect();
        let mut sample_sets = vec![None; dataset.samples.len()];
        let labeled_count: usize = groups.iter().map(Vec::len).sum();
        let mut sets = Vec::new();
        for (set, (samples, layout)) in members.iter().zip(layouts).enumerate() {
            for &sample in samples {
                sample_sets[sample] = Some(layout.name);
                self.classes.of_samples[sample]
                    .iter()
                    .for_each(|&class| classes[class].counts[set] += 1);
            }
            let total = labeled_count + if layout.is_unlabeled { samples.len() } else { 0 };
            sets.push(Written {
                set: layout.name.into(),
                photos: samples.len(),
                percent: 100.0 * samples.len() as f64 / total as f64,
                groups: samples
                    .iter()
                    .map(|&sample| sample_groups[sample])
                    .collect::<HashSet<_>>()
                    .len(),
            });
        }
        self.warn_of_imbalance(&sets, &classes, groups);
        classes.retain(|class| class.counts.iter().any(|&count| count > 0));
        classes.sort_by(|a, b| a.class.cmp(&b.class));

        let to_assignment = |(source, &file): (&crate::photo::Source, &usize)| {
            let is_listed = self.is_written[file] && dataset.files[file].role == Role::Image;
            let sample = dataset.files[file].sample.filter(|_| is_listed)?;
            let mut names: Vec<&str> = self.classes.of_samples[sample]
                .iter()
                .map(|&class| &*self.classes.names[class])
                .collect();
            names.sort_unstable();
            let set = sample_sets[sample]?.into();
            Some(Assignment {
                path: shorten(&source.path),
                set,
                group: sample_groups[sample],
                class: names.join("|"),
            })
        };
        let assignments = self
            .images
            .sources
            .iter()
            .zip(&dataset.image_files)
            .filter_map(to_assignment)
            .collect();
        let get_reason = |file: usize| {
            if self.duplicates.contains(&file) {
                OmissionReason::Duplicate
            } else {
                OmissionReason::Unreadable
            }
        };
        let mut omitted = dataset.list_omissions(&self.is_written, get_reason);
        omitted.iter_mut().for_each(|omission| omission.path = shorten(&omission.path));
        Outcome {
            sets,
            dropped: self.duplicates.len(),
            account: self.skipped.clone(),
            classes,
            omitted,
            assignments,
        }
    }

    fn warn_of_imbalance(&self, sets: &[Written], classes: &[ClassCount], groups: &[Vec<usize>]) {
        let ratios = &self.split.ratios.sets;
        let total: usize = groups.iter().map(Vec::len).sum();
        // Rounding to whole samples explains an error of one.
        let is_off = |(set, (_, fraction)): (&Written, &(String, f64))| {
            (set.photos as f64 - fraction * total as f64).abs()
                > (FRACTION_TOLERANCE * total as f64).max(1.0)
        };
        if sets.iter().zip(ratios).any(is_off) {
            let size = groups.iter().map(Vec::len).max().unwrap_or(0);
            self.progress.warn(&format!(
                "the ratios cannot be met, since no group is divided: the largest has {size} of the {total} samples"
            ));
        }
        let is_missing = |(class, is_directory): &(&ClassCount, &bool)| {
            **is_directory && class.counts[..ratios.len()].contains(&0)
        };
        let missing: Vec<&str> = classes
            .iter()
            .zip(&self.classes.is_directory)
            .filter(is_missing)
            .map(|own| &*own.0.class)
            .collect();
        if !missing.is_empty() {
            self.progress.warn(&format!(
                "{} class(es) have too few groups to be in every set, so a loader that numbers each set's \
                 directories must be given the list of classes: {}",
                missing.len(),
                missing[..missing.len().min(NAMED_CLASS_COUNT)].join(", ")
            ));
        }
    }
}
