//! Finding sets that pass the audit.
//!
//! Comparing a dataset with itself tries other candidates than comparing its sets does, and may miss a weak
//! pair that those find. So the sets are audited as `overlap` would audit the written files. Each pair between
//! them joins two groups, and the assignment is repaired until none is found.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::Split;
use super::classes::SampleClasses;
use crate::audit::assign::{AssignmentRequest, assign_sets, repair_sets};
use crate::audit::given::{Decision, Given};
use crate::audit::groups::build_groups;
use crate::audit::labels::SetLabels;
use crate::audit::{Overlap, run_audit};
use crate::dataset::{LabeledDataset, OutputLayout, Role};
use crate::error::{Counts, DatasetError, LargeGroup, ensure};
use crate::indexing::Builder;
use crate::photo::SkipReport;
use crate::region::{Comparison, Pair};
use crate::snapshot::Snapshot;
use crate::{Dataset, Progress, Result};

/// The name of the set of the samples that have no labels.
pub(super) const UNLABELED_SET: &str = "unlabeled";
const MAX_ROUND_COUNT: usize = 50;
/// The groups that an imbalance names.
const NAMED_GROUP_COUNT: usize = 3;

/// Two samples that must be in one set, and why.
type Link = ([usize; 2], &'static str);

/// A temporary index of some images, and the image and the file of each of its entries.
struct IndexedImages {
    snapshot: Snapshot,
    images: Vec<usize>,
    files: Vec<usize>,
}

/// A dataset that was compared with itself.
pub(super) struct Partitioner<'a> {
    pub split: &'a Split,
    pub images: &'a Dataset,
    pub dataset: &'a LabeledDataset,
    pub progress: &'a dyn Progress,
    pub classes: SampleClasses<'a>,
    /// For each file, whether it goes to a set.
    pub is_written: Vec<bool>,
    pub duplicates: HashSet<usize>,
    pub skipped: SkipReport,
    links: Vec<Link>,
    /// By the indices of the dataset's sources.
    given: Given,
}

pub(super) struct Partition<'a> {
    /// The labelled samples that are written, by group.
    pub groups: Vec<Vec<usize>>,
    /// The samples of each set, and its files. That of the unlabelled samples is last, if there are any.
    pub members: Vec<Vec<usize>>,
    pub layouts: Vec<OutputLayout<'a>>,
}

impl<'a> Partitioner<'a> {
    pub fn new(
        split: &'a Split,
        images: &'a Dataset,
        dataset: &'a LabeledDataset,
        progress: &'a dyn Progress,
    ) -> Result<Self> {
        let files = &dataset.image_files;
        let paths: Vec<&Path> = images.sources.iter().map(|source| &*source.path).collect();
        let given =
            Given::from_options(&split.audit, &[SetLabels { dataset, files }], &paths, progress)?;
        let mut this = Self {
            split,
            images,
            dataset,
            progress,
            classes: SampleClasses::from_dataset(dataset),
            is_written: vec![false; dataset.files.len()],
            duplicates: HashSet::new(),
            skipped: SkipReport::default(),
            links: Vec::new(),
            given: Given { decisions: given.decisions.clone(), ..Given::default() },
        };
        let compared: Vec<usize> = (0..images.sources.len())
            .filter(|&image| dataset.files[dataset.image_files[image]].role == Role::Image)
            .collect();
        for group in &given.groups {
            group
                .iter()
                .for_each(|&member| this.add_link([files[group[0]], files[member]], "user group"));
        }
        for (ends, _) in given.decisions.iter().filter(|own| *own.1 == Decision::Same) {
            this.add_link(ends.map(|image| files[image]), "decision");
        }
        dataset.links.iter().for_each(|&ends| this.add_link(ends, "label"));

        let indexed = this.index_images(&compared)?;
        let overlap = this.audit_sets(&[&indexed], split.unique)?;
        for pair in &overlap.pairs {
            this.add_link(
                [&pair.a, &pair.b].map(|side| indexed.files[side.entry]),
                pair.kind.name(),
            );
        }
        if let count @ 1.. = overlap.count_conflicts() {
            progress.warn(&format!(
                "{count} pair(s) of copies have different classes; `overlap` lists them"
            ));
        }
        overlap
            .removals
            .iter()
            .for_each(|removal| progress.note(&format!("leaving out {removal}")));
        let removed: HashSet<&Path> = overlap.drop.iter().copied().collect();
        for (entry, &file) in indexed.snapshot.entries()?.iter().zip(&indexed.files) {
            let is_removed = removed.contains(indexed.snapshot.name(entry));
            this.is_written[file] |= !is_removed;
            this.duplicates.extend(is_removed.then_some(file));
        }
        // A stack stays whole.
        this.duplicates.retain(|&file| !this.is_written[file]);
        for sample in &dataset.samples {
            let has_image = sample.files.iter().any(|&file| this.is_written[file]);
            let labels =
                sample.files.iter().filter(|&&file| dataset.files[file].role != Role::Image);
            labels.for_each(|&file| this.is_written[file] = has_image);
        }
        this.skipped.unread = overlap.account.unread;
        Ok(this)
    }

    fn add_link(&mut self, files: [usize; 2], cause: &'static str) {
        if let [Some(a), Some(b)] = files.map(|file| self.dataset.files[file].sample) {
            self.links.extend((a != b).then_some(([a, b], cause)));
        }
    }

    /// Indexes `images`, which are indices of the dataset's sources, in this order.
    fn index_images(&self, images: &[usize]) -> Result<IndexedImages> {
        let sources = images.iter().map(|&image| &self.images.sources[image]);
        let builder =
            Builder::temporary()?.max_pixels(self.images.max_pixels).range(self.images.range);
        let snapshot = builder
            .progress(self.progress)
            .add_pictures(sources.clone().cloned())
            .build_snapshot()?;
        let indices: HashMap<&Path, usize> =
            sources.map(|source| &*source.path).zip(images.iter().copied()).collect();
        let images: Vec<usize> =
            snapshot.entries()?.iter().map(|entry| indices[entry.path()]).collect();
        let files = images.iter().map(|&image| self.dataset.image_files[image]).collect();
        Ok(IndexedImages { snapshot, images, files })
    }

    fn audit_sets<'s>(&self, sets: &[&'s IndexedImages], drop: bool) -> Result<Overlap<'s>> {
        let snapshots: Vec<_> = sets.iter().map(|set| vec![&set.snapshot]).collect();
        let labels: Vec<_> =
            sets.iter().map(|set| SetLabels { dataset: self.dataset, files: &set.files }).collect();
        let options = Comparison { drop, groups: false, ..self.split.audit.comparison };
        let indices: HashMap<usize, usize> =
            sets.iter().flat_map(|set| set.images.iter().copied()).zip(0..).collect();
        let given = self.given.renumber(|image| indices.get(&image).copied());
        run_audit(&snapshots, &labels, &given, &options.into(), self.progress, |matcher| {
            matcher.find_pairs()
        })
    }

    /// Pairs between the sets of `layouts`. It is empty only if there are none, whichever of two sets is named first.
    fn find_leaks(&self, layouts: &[OutputLayout]) -> Result<Vec<Link>> {
        let LabeledDataset { image_files, files, .. } = self.dataset;
        let mut sets = Vec::new();
        for layout in layouts {
            let is_indexed =
                |file: usize| layout.contains(file) && files[file].role != Role::Companion;
            let mut images: Vec<usize> =
                (0..image_files.len()).filter(|&image| is_indexed(image_files[image])).collect();
            images.sort_by_key(|&image| layout.get_outer_path(image_files[image]));
            sets.push(self.index_images(&images)?);
        }
        // The later set's images are the queries, so the order that ends in the training set finds most.
        for order in [sets.iter().rev().collect(), Vec::from_iter(&sets)] {
            let to_link = |pair: &Pair| {
                let [a, b] =
                    [&pair.a, &pair.b].map(|side| files[order[side.set].files[side.entry]].sample);
                Some(([a?, b?], pair.kind.name()))
            };
            let leaks: Vec<Link> =
                self.audit_sets(&order, false)?.pairs.iter().filter_map(to_link).collect();
            if !leaks.is_empty() {
                return Ok(leaks);
            }
        }
        Ok(Vec::new())
    }

    pub fn find_partition(&self) -> Result<Partition<'a>> {
        let samples = &self.dataset.samples;
        let is_written =
            |&sample: &usize| samples[sample].files.iter().any(|&file| self.is_written[file]);
        let (unlabeled, labeled): (Vec<usize>, Vec<usize>) =
            (0..samples.len()).filter(is_written).partition(|&sample| samples[sample].is_unlabeled);
        let (names, fractions): (Vec<&str>, Vec<f64>) =
            self.split.ratios.sets.iter().map(|(name, fraction)| (&**name, *fraction)).unzip();
        let mut links = self.links.clone();
        let mut previous_sets: Option<Vec<usize>> = None;
        for _ in 0..MAX_ROUND_COUNT {
            let groups = build_groups(
                samples.len(),
                links.iter().map(|link| link.0),
                labeled.iter().copied(),
            );
            let request = AssignmentRequest {
                groups: &groups,
                classes: &self.classes.of_samples,
                is_required: &self.classes.is_directory,
                fractions: &fractions,
                seed: self.split.seed,
            };
            let mut members = vec![Vec::new(); names.len()];
            let mut sample_sets = vec![0; samples.len()];
            let group_sets = previous_sets
                .map_or_else(|| assign_sets(request), |sets| repair_sets(request, &sets));
            for (group, set) in groups.iter().zip(group_sets) {
                members[set].extend(group);
                group.iter().for_each(|&sample| sample_sets[sample] = set);
            }
            members.iter_mut().for_each(|members| members.sort_unstable());
            self.check_balance(&groups, &members, &links)?;

            let create_layout = |(name, members): (&'a str, &Vec<usize>)| {
                OutputLayout::new(self.dataset, name, members, &self.is_written, self.progress)
            };
            let mut layouts = names
                .iter()
                .copied()
                .zip(&members)
                .map(create_layout)
                .collect::<Result<Vec<_>>>()?;
            let leaks = if names.len() > 1 { self.find_leaks(&layouts)? } else { Vec::new() };
            if leaks.is_empty() {
                if !unlabeled.is_empty() {
                    layouts.push(create_layout((UNLABELED_SET, &unlabeled))?);
                    members.push(unlabeled);
                }
                return Ok(Partition { groups, members, layouts });
            }
            self.progress.note(&format!(
                "comparing the sets found {} more pair(s); moving their groups",
                leaks.len()
            ));
            links.extend(leaks);
            previous_sets = Some(sample_sets);
        }
        Err(DatasetError::UnsettledLeaks { round_count: MAX_ROUND_COUNT }.into())
    }

    /// Fails if one of the sets, whose samples are `members`, is empty or has under half of its fraction.
    fn check_balance(
        &self,
        groups: &[Vec<usize>],
        members: &[Vec<usize>],
        links: &[Link],
    ) -> Result<()> {
        let total: usize = members.iter().map(Vec::len).sum();
        let describe_group = |group: &&Vec<usize>| {
            let samples: HashSet<&usize> = group.iter().collect();
            let mut counts = Counts::new();
            for (_, cause) in links.iter().filter(|link| samples.contains(&link.0[0])) {
                *counts.entry((*cause).into()).or_default() += 1;
            }
            let example = self.dataset.files[self.dataset.samples[group[0]].files[0]].path.clone();
            LargeGroup { size: group.len(), example, links: counts }
        };
        let list_largest = || {
            let mut large: Vec<&Vec<usize>> =
                groups.iter().filter(|group| group.len() > 1).collect();
            large.sort_by_key(|group| Reverse(group.len()));
            large.iter().take(NAMED_GROUP_COUNT).map(describe_group).collect()
        };
        for ((set, fraction), members) in self.split.ratios.sets.iter().zip(members) {
            let (actual, expected) = (members.len(), fraction * total as f64);
            ensure!(
                actual > 0 && 2.0 * actual as f64 >= expected,
                DatasetError::Imbalance {
                    set: set.clone(),
                    actual,
                    expected,
                    total,
                    largest: list_largest()
                }
            );
        }
        Ok(())
    }
}
