//! The samples that the images of a set belong to.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};

use super::files::follow_links;
use super::listing::{Grounds, LabelFile};
use crate::dataset::{self, Images, LabeledDataset, Role, find_common_directory};
use crate::photo::{Fault, SkipReport, find_containing_file};
use crate::snapshot::{Entry, Snapshot};
use crate::{Progress, Result};

pub(super) struct SetLabels<'a> {
    pub dataset: &'a LabeledDataset,
    /// The index of the file of each entry of the set's shards.
    pub files: &'a [usize],
}

/// The dataset of the set that `shards` hold. Its images begin with their entries.
pub(super) fn scan_set(shards: &[&Snapshot], progress: &dyn Progress) -> Result<LabeledDataset> {
    let mut entries: Vec<(&Snapshot, &Entry)> = Vec::new();
    let mut unread = Vec::new();
    for &shard in shards {
        entries.extend(shard.entries()?.iter().map(|entry| (shard, entry)));
        unread.extend(
            shard
                .account()?
                .unread
                .iter()
                .filter(|file| file.cause != Fault::Hidden.cause())
                .filter_map(|file| std::path::absolute(&file.path).ok()),
        );
    }
    let mut paths: Vec<&Path> = entries.iter().map(|(_, entry)| entry.path()).collect();
    let named_root = shards.first().and_then(|shard| shard.root());
    let root = named_root.unwrap_or_else(|| find_common_directory(paths.iter().copied()));
    let root = find_containing_file(root).map_or(root, |(file, _)| file);
    paths.extend(
        unread
            .iter()
            .map(PathBuf::as_path)
            .filter(|path| root.is_absolute() && path.starts_with(root)),
    );
    let load = |index: usize| entries.get(index).and_then(|(shard, entry)| shard.original(entry));
    dataset::scan(
        &[root.into()],
        Images {
            paths: &paths,
            load: &load,
            read_count: entries.len(),
            is_complete: named_root.is_some(),
        },
        progress,
    )
}

impl<'a> SetLabels<'a> {
    pub fn list_files(&self) -> impl Iterator<Item = &'a dataset::File> + use<'a> {
        self.files.iter().map(|&file| &self.dataset.files[file])
    }

    /// The classes of `entry`, as one name.
    pub fn get_class(&self, entry: usize) -> Option<String> {
        let sample = &self.dataset.samples[self.dataset.files[self.files[entry]].sample?];
        Some(self.dataset.list_classes(sample).join("|")).filter(|class| !class.is_empty())
    }

    /// A hash of the kinds of label that `entry` has. It is the entry's own if its labels serve other images too.
    pub fn hash_label_kinds(&self, entry: usize) -> u64 {
        let LabeledDataset { files, samples, .. } = self.dataset;
        let Some(sample) = files[self.files[entry]].sample.map(|sample| &samples[sample]) else {
            return 0;
        };
        let members = || sample.files.iter().map(|&index| &files[index]);
        let get_kind = |file: &dataset::File| {
            if file.role == Role::Mask { "mask".into() } else { file.get_extension() }
        };
        let kinds: BTreeSet<String> =
            members().filter(|file| file.is_label()).map(get_kind).collect();
        let is_shared = members().filter(|file| file.role == Role::Image).count() > 1
            && (sample.has_label_record || !kinds.is_empty());
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        hasher.hash_one((
            kinds,
            sample.has_label_record,
            (is_shared || sample.is_linked).then_some(entry),
        ))
    }

    /// Counts the set's labels as such in its `report`, whether they were taken for images or passed over.
    pub fn count_labels(&self, report: &mut SkipReport) {
        let files = &self.dataset.files;
        let is_label = |role| matches!(role, Role::Mask | Role::Companion | Role::Table);
        let labels: HashSet<&Path> =
            files.iter().filter(|file| is_label(file.role)).map(|file| &*file.path).collect();
        let images: HashSet<usize> = self.dataset.image_files.iter().copied().collect();
        let unread_count = report.unread.len();
        report.unread.retain(|file| {
            !std::path::absolute(&file.path).is_ok_and(|path| labels.contains(&*path))
        });
        let other_count = report.passed_over.remove("other").unwrap_or(0);
        let label_count = (0..files.len())
            .filter(|index| is_label(files[*index].role) && !images.contains(index))
            .count();
        let label_count = other_count.min(label_count as u64);
        let mask_count = self.files.iter().filter(|&&file| is_label(files[file].role)).count();
        let counts = [
            ("other", other_count - label_count),
            ("label", label_count + (unread_count - report.unread.len()) as u64),
            ("mask", mask_count as u64),
        ];
        report.passed_over.extend(
            counts.into_iter().filter(|own| own.1 > 0).map(|(kind, count)| (kind.into(), count)),
        );
    }
}

/// The label files of the samples whose images all have `grounds`. One that another file is a link to is left out.
pub(super) fn list_label_files(sets: &[SetLabels], grounds: &Grounds) -> Vec<LabelFile> {
    let mut labels = Vec::new();
    let mut indices = 0..;
    for set in sets {
        let mut owners: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (file, index) in
            set.list_files().zip(indices.by_ref()).filter(|own| own.0.role == Role::Image)
        {
            file.sample
                .into_iter()
                .for_each(|sample| owners.entry(sample).or_default().push(index));
        }
        for (sample, images) in
            owners.into_iter().filter(|own| own.1.iter().all(|image| grounds.contains_key(image)))
        {
            let sample = &set.dataset.samples[sample];
            // A duplicate's caption may say what that of the kept file does not.
            let own = sample
                .files
                .iter()
                .filter(|&&file| set.dataset.is_certain_label(file, sample, sets.len() > 1));
            labels.extend(own.map(|&file| (set.dataset.files[file].path.clone(), images.clone())));
        }
    }
    if !labels.is_empty() {
        let mut counts: HashMap<PathBuf, usize> = HashMap::new();
        let paths: HashSet<&Path> =
            sets.iter().flat_map(|set| &set.dataset.files).map(|file| &*file.path).collect();
        paths
            .into_iter()
            .flat_map(follow_links)
            .for_each(|entry| *counts.entry(entry).or_default() += 1);
        labels.retain(|(path, _)| {
            follow_links(path).first().is_some_and(|entry| counts.get(entry) == Some(&1))
        });
    }
    labels
}
