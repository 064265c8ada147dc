//! Finding the file that a label's name or a table's cell means, in logarithmic time however many files
//! have that name.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::Path;

use rayon::prelude::*;
use twox_hash::XxHash3_64;

use super::files::{File, Role};
use super::words::{self, SEPARATORS, SplitName};
use crate::support::paths::count_common_components;

/// Of many files with one key, this many on each side of the query's directory are scored, in each order.
const WINDOW_RADIUS: usize = 8;

/// The part of a file's name that a key is compared with. Letter case never counts.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum KeyKind {
    /// The name of any file.
    Name,
    /// The stem of an image.
    Stem,
    /// The stem of an image without [an affix](list_cores), or without leading zeros.
    Core,
}

#[derive(Clone, Copy)]
pub(super) struct Query<'a> {
    /// The directory of the file that asks.
    pub origin: &'a Path,
    /// The directories that the path of the result should end in.
    pub directories: &'a Path,
    /// The side of the earlier split that the result should be in.
    pub split: Option<SplitName>,
}

#[derive(Default)]
pub(super) struct NameIndex {
    /// The hash of each key with its file, in order of hash and then of directory.
    forward: Vec<(u64, usize)>,
    /// The same, with directories compared from their ends.
    backward: Vec<(u64, usize)>,
    /// The names of the directories that hold images directly, and the splits that hold any.
    directory_names: HashSet<OsString>,
    splits: HashSet<SplitName>,
    pub image_count: usize,
}

fn hash_key(kind: KeyKind, key: &str) -> u64 {
    // As a seed, the kind would make keys of three bytes collide.
    let mut text = key.to_lowercase().into_bytes();
    text.push(kind as u8);
    XxHash3_64::oneshot(&text)
}

/// `stem` without its last word and without its first, where those are no numbers: `a_1` for `a_1_left`,
/// and `001` for `img001`.
pub(super) fn list_cores(stem: &str) -> impl Iterator<Item = &str> {
    let without_suffix = stem.rsplit_once(SEPARATORS).filter(|(_, word)| !words::is_number(word));
    let rest = stem.trim_start_matches(char::is_alphabetic);
    let without_prefix = rest.strip_prefix(SEPARATORS).or(words::is_number(rest).then_some(rest));
    let cores = [without_suffix.map(|(core, _)| core), without_prefix];
    cores.into_iter().flatten().filter(move |core| !core.is_empty() && core.len() < stem.len())
}

/// The number of trailing components that two paths share.
pub(super) fn count_common_suffix(a: &Path, b: &Path) -> usize {
    a.iter().rev().zip(b.iter().rev()).take_while(|(a, b)| a.eq_ignore_ascii_case(b)).count()
}

impl NameIndex {
    pub fn from_files(files: &[File]) -> Self {
        let mut index = Self::default();
        for (number, file) in files.iter().enumerate() {
            index.forward.push((hash_key(KeyKind::Name, &file.get_name()), number));
            if file.role == Role::Image {
                let stem = file.get_stem();
                let unpadded = stem.starts_with('0').then(|| stem.trim_start_matches('0'));
                let unpadded = unpadded.map(|rest| if rest.is_empty() { "0" } else { rest });
                let cores = list_cores(&stem).chain(unpadded.filter(|_| words::is_number(&stem)));
                index.forward.extend(cores.map(|core| (hash_key(KeyKind::Core, core), number)));
                index.forward.push((hash_key(KeyKind::Stem, &stem), number));
            }
        }
        index.backward = index.forward.clone();
        let get_parts = |number: usize| files[number].get_directory().iter();
        index.forward.par_sort_unstable_by(|a, b| {
            a.0.cmp(&b.0).then_with(|| get_parts(a.1).cmp(get_parts(b.1))).then(a.1.cmp(&b.1))
        });
        index.backward.par_sort_unstable_by(|a, b| {
            let by_directory = || get_parts(a.1).rev().cmp(get_parts(b.1).rev());
            a.0.cmp(&b.0).then_with(by_directory).then(a.1.cmp(&b.1))
        });
        index
    }

    /// Records what it knows of the images among `files`, whose roles may have changed.
    pub fn count_images(&mut self, files: &[File]) {
        let images = || files.iter().filter(|file| file.role == Role::Image);
        let names: HashSet<_> =
            images().filter_map(|file| file.get_directory().file_name()).collect();
        self.directory_names = names.into_iter().map(OsString::from).collect();
        self.splits = images().filter_map(|file| file.split).collect();
        self.image_count = images().count();
    }

    /// Whether a path that ends in `directories` may mean `file`. If they name a directory of images, it must be in one such.
    pub fn fits_directory(&self, directories: &Path, file: &File) -> bool {
        directories.file_name().is_none_or(|last| !self.directory_names.contains(last))
            || count_common_suffix(file.get_directory(), directories) > 0
    }

    /// The files that have `key`, in order of directory.
    pub fn get_bucket(&self, kind: KeyKind, key: &str) -> &[(u64, usize)] {
        let hash = hash_key(kind, key);
        let start = self.forward.partition_point(|entry| entry.0 < hash);
        let length = self.forward[start..].partition_point(|entry| entry.0 == hash);
        &self.forward[start..][..length]
    }

    /// Those of the files with `key` that are `is_eligible` and fit `query` best.
    pub fn find_nearest(
        &self,
        files: &[File],
        (kind, key): (KeyKind, &str),
        Query { origin, directories, split }: Query,
        is_eligible: impl Fn(&File) -> bool,
    ) -> Vec<usize> {
        let forward = self.get_bucket(kind, key);
        let get_directory = |entry: &(u64, usize)| files[entry.1].get_directory();
        let mut candidates: Vec<usize> = match forward.first() {
            Some(&(hash, _)) if forward.len() > 2 * WINDOW_RADIUS => {
                let start = self.backward.partition_point(|entry| entry.0 < hash);
                let backward = &self.backward[start..][..forward.len()];
                let joined = origin.join(directories);
                let by_start = forward.partition_point(|entry| get_directory(entry) < &*joined);
                let by_end = backward.partition_point(|entry| {
                    get_directory(entry).iter().rev().lt(joined.iter().rev())
                });
                let windows = [(forward, by_start), (backward, by_end)].into_iter();
                let entries = windows.flat_map(|(bucket, center)| {
                    bucket[center.saturating_sub(WINDOW_RADIUS)..].iter().take(2 * WINDOW_RADIUS)
                });
                entries.map(|entry| entry.1).collect()
            }
            _ => forward.iter().map(|entry| entry.1).collect(),
        };
        candidates.sort_unstable();
        candidates.dedup();
        candidates.retain(|&index| is_eligible(&files[index]));
        if candidates.len() < 2 {
            return candidates;
        }
        let score = |&index: &usize| {
            let file = &files[index];
            (
                count_common_suffix(file.get_directory(), directories),
                split.is_some() && file.split == split,
                count_common_components(file.get_directory(), origin),
                file.get_name().contains(key),
            )
        };
        let best = candidates.iter().map(score).max();
        candidates.retain(|index| Some(score(index)) == best);
        // A name that is relative to a directory leaves out none of its subdirectories.
        let paths = candidates.iter().map(|&index| &*files[index].path);
        let common = super::directories::find_common_directory(paths);
        if candidates.iter().any(|&index| files[index].get_directory() == common) {
            candidates.retain(|&index| files[index].get_directory() == common);
        }
        candidates
    }

    /// The files that a `cell` of a table in `origin` may mean. Its directories may be stale and its
    /// extension may be missing. A table of one `split` means that split's images, if there are any.
    pub fn resolve_cell(
        &self,
        files: &[File],
        cell: &str,
        origin: &Path,
        split: Option<SplitName>,
    ) -> Vec<usize> {
        let cell = cell.replace('\\', "/");
        let path = if is_url(&cell) { cell.split('?').next().unwrap_or(&cell) } else { &cell };
        let (directories, name) = path.rsplit_once('/').unwrap_or(("", path));
        let directories = Path::new(directories.trim_start_matches("./"));
        let split = split.filter(|split| *split != SplitName::Other && self.splits.contains(split));
        let is_consistent = |file: &File| {
            count_common_suffix(file.get_directory(), directories) > 0
                || (self.fits_directory(directories, file)
                    && file.split.zip(split).is_none_or(|(own, split)| own == split))
        };
        let kinds = [KeyKind::Name, KeyKind::Stem, KeyKind::Core];
        let kinds = &kinds[..2 + usize::from(words::is_number(name))];
        let find = |&kind: &KeyKind| {
            let is_eligible = |file: &File| {
                is_consistent(file)
                    && (kind == KeyKind::Name || file.role == Role::Image)
                    && (kind != KeyKind::Core || words::is_number(&file.get_stem()))
            };
            self.find_nearest(
                files,
                (kind, name),
                Query { origin, directories, split },
                is_eligible,
            )
        };
        kinds.iter().map(find).find(|found| !found.is_empty()).unwrap_or_default()
    }
}

pub(super) fn is_url(cell: &str) -> bool {
    cell.contains("://")
}
