//! The path of each file in one set of a new split.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::directories::find_common_directory;
use super::lookup::list_cores;
use super::{File, LabeledDataset, Sample, words};
use crate::{Progress, Result};

pub(crate) struct OutputLayout<'a> {
    pub dataset: &'a LabeledDataset,
    pub name: &'a str,
    /// Whether it is the set of the samples without labels.
    pub is_unlabeled: bool,
    /// The path below the set of each of its files. One in a container has none of its own.
    pub(super) paths: HashMap<usize, Option<PathBuf>>,
}

/// The paths that are taken, without their extensions and in lower case, since some file systems ignore case.
#[derive(Default)]
struct PathAllocator {
    taken: HashSet<String>,
    /// The last number that was given to each first key.
    numbers: HashMap<String, u64>,
}

impl PathAllocator {
    /// Reserves the `keys` for the first suffix, of none, `-2`, `-3` and so on, with which all are free.
    fn reserve_suffix(&mut self, list_keys: impl Fn(&str) -> Vec<String>) -> String {
        let mut suffix = String::new();
        let mut keys = list_keys(&suffix);
        let first = keys[0].clone();
        while keys.iter().any(|key| self.taken.contains(key)) {
            let number = self.numbers.entry(first.clone()).or_insert(1);
            *number += 1;
            suffix = format!("-{number}");
            keys = list_keys(&suffix);
        }
        self.taken.extend(keys);
        suffix
    }
}

fn to_key(path: &Path) -> String {
    path.with_extension("").to_string_lossy().to_lowercase()
}

/// `path` with `suffix` after its stem.
pub(super) fn append_to_stem(path: &Path, suffix: &str) -> PathBuf {
    let mut name = OsString::from(path.file_stem().unwrap_or_default());
    name.push(suffix);
    path.with_file_name(name).with_added_extension(path.extension().unwrap_or_default())
}

impl<'a> OutputLayout<'a> {
    /// The layout of the set `name`, which has those files of `samples` that are `is_written`.
    pub fn new(
        dataset: &'a LabeledDataset,
        name: &'a str,
        samples: &[usize],
        is_written: &[bool],
        progress: &dyn Progress,
    ) -> Result<Self> {
        let is_unlabeled =
            samples.first().is_some_and(|&sample| dataset.samples[sample].is_unlabeled);
        let mut layout = Self { dataset, name, is_unlabeled, paths: HashMap::new() };
        let mut allocator = PathAllocator::default();
        for sample in samples.iter().map(|&sample| &dataset.samples[sample]) {
            progress.tick(0)?;
            let files = sample.files.iter().copied().filter(|&index| is_written[index]);
            let (packed, plain): (Vec<usize>, Vec<usize>) =
                files.partition(|&index| dataset.files[index].container.is_some());
            layout.paths.extend(packed.iter().map(|&index| (index, None)));
            for container in packed.iter().filter_map(|&index| dataset.files[index].container) {
                if !layout.paths.contains_key(&container) {
                    let path = layout.rename_for_set(&dataset.files[container]);
                    let suffix = allocator
                        .reserve_suffix(|suffix| vec![to_key(&append_to_stem(&path, suffix))]);
                    layout.paths.insert(container, Some(append_to_stem(&path, &suffix)));
                }
            }
            if !plain.is_empty() {
                layout.add_files(sample, &plain, &mut allocator);
            }
        }
        Ok(layout)
    }

    /// Adds the `files` of `sample`. If a path is taken, they all get one number: `cat-2.jpg` and `cat-2_mask.png`.
    fn add_files(&mut self, sample: &Sample, files: &[usize], allocator: &mut PathAllocator) {
        let dataset = self.dataset;
        let list_paths = |suffix: &str| -> Vec<PathBuf> {
            files
                .iter()
                .map(|&index| insert_suffix(dataset, sample, &dataset.files[index], suffix))
                .collect()
        };
        let list_keys = |suffix: &str| {
            let paths = list_paths(suffix);
            // A table that names images without their directories needs their names to differ.
            let bare_keys = files.iter().zip(&paths).filter_map(|(&index, path)| {
                let scope =
                    dataset.files[dataset.facts[index].bare_reference?].get_relative_directory();
                Some(format!("{}\0{}", scope.display(), to_key(path.file_name()?.as_ref())))
            });
            paths.iter().map(|path| to_key(path)).chain(bare_keys).collect()
        };
        let paths = list_paths(&allocator.reserve_suffix(list_keys));
        self.paths.extend(files.iter().copied().zip(paths.into_iter().map(Some)));
    }

    pub fn contains(&self, file: usize) -> bool {
        self.paths.contains_key(&file)
    }

    pub fn get_path(&self, file: usize) -> Option<&Path> {
        self.paths.get(&file)?.as_deref()
    }

    /// The path of the file at `index`, or of its container.
    pub fn get_outer_path(&self, index: usize) -> Option<&Path> {
        self.get_path(self.dataset.files[index].container.unwrap_or(index))
    }

    /// The path of `file`, with this set's name in place of any earlier split's in its own.
    pub(super) fn rename_for_set(&self, file: &File) -> PathBuf {
        let mut name = file.get_name().into_owned();
        let Some((_, word)) = words::find_split_word(&name) else {
            return file.relative_path.clone();
        };
        // VOC's loaders know no other name for it.
        let is_voc_list =
            file.relative_path.iter().any(|name| name.eq_ignore_ascii_case("imagesets"));
        let is_validation = is_voc_list && ["valid", "validation", "dev"].contains(&self.name);
        name.replace_range(word, if is_validation { "val" } else { self.name });
        file.relative_path.with_file_name(name)
    }
}

/// The path of a `file` of `sample`, with `suffix` after the part that all its files have: in their names, or
/// else in their directory.
fn insert_suffix(dataset: &LabeledDataset, sample: &Sample, file: &File, suffix: &str) -> PathBuf {
    let path = &file.relative_path;
    if suffix.is_empty() {
        return path.clone();
    }
    let files = || sample.files.iter().map(|&index| &dataset.files[index]);
    let stem = dataset.files[sample.files[0]].get_stem().to_ascii_lowercase();
    let find_key = |file: &File, key: &str| {
        let own = file.get_stem().to_ascii_lowercase();
        own.starts_with(key).then_some(0).or(own.rfind(key))
    };
    let mut keys = [&*stem].into_iter().chain(list_cores(&stem));
    let key = keys.find(|key| files().all(|file| find_key(file, key).is_some()));
    let directory = find_common_directory(files().map(|file| &*file.relative_path));
    match key.and_then(|key| Some(find_key(file, key)? + key.len())) {
        Some(end) => {
            let mut name = file.get_name().into_owned();
            name.insert_str(end, suffix);
            path.with_file_name(name)
        }
        None if directory.as_os_str().is_empty() => append_to_stem(path, suffix),
        None => {
            let mut renamed = OsString::from(directory);
            renamed.push(suffix);
            Path::new(&renamed).join(path.strip_prefix(directory).unwrap_or(path))
        }
    }
}
