//! Pairing files with images by their stems, after an affix that the dataset uses consistently.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use rayon::prelude::*;

use super::LabeledDataset;
use super::files::{File, Role};
use super::lookup::{KeyKind, Query, list_cores};
use super::words::{self, SEPARATORS, SplitName};
use crate::{Progress, Result};

/// A label that fits more images than this equally well belongs to none.
const MAX_IMAGES_PER_LABEL: usize = 4;
/// The most words that a label's stem may have beyond its image's.
const MAX_AFFIX_WORDS: usize = 3;
/// An affix is consistent if it pairs one in this many images, and at least three.
const CONSISTENCY_DIVISOR: usize = 10;
/// Directories are two views of the same samples if they share this fraction of their stems.
const MIN_SHARED_STEMS: f64 = 0.9;
const MIN_VIEW_SIZE: usize = 5;
/// Names of such directories. Classes share their stems too, if each numbers its files from 1.
const VIEW_WORDS: &str = "a b input target source left right hr lr rgb thermal infrared visible \
    clean noisy sharp blur before after";

/// The images that a file is named after.
pub(super) struct Pairing {
    pub images: Vec<usize>,
    /// What its stem has beyond their key, without digits.
    pub affix: String,
    /// Whether its stem is an image's whole stem or name.
    is_exact: bool,
}

/// The keys that a label with this `stem` may share with its image, longest first, each with its affix.
fn list_keys(stem: &str) -> Vec<(String, String)> {
    let separators: Vec<usize> = stem.match_indices(SEPARATORS).map(|(start, _)| start).collect();
    let split_suffix = |&start: &usize| (stem[..start].to_owned(), stem[start..].to_owned());
    let mut keys = vec![(stem.to_owned(), String::new())];
    keys.extend(separators.iter().rev().take(MAX_AFFIX_WORDS).map(split_suffix));
    let prefixed = list_cores(stem).filter(|core| !stem.starts_with(core));
    keys.extend(prefixed.map(|core| (core.into(), stem[..stem.len() - core.len()].into())));
    let remove_infix = |&[start, end]: &[usize; 2]| {
        (format!("{}{}", &stem[..start], &stem[end..]), stem[start..=end].to_owned())
    };
    keys.extend(separators.array_windows().take(MAX_AFFIX_WORDS).map(remove_infix));
    keys
}

impl LabeledDataset {
    /// The images that the file at `index` is named after. One in an earlier split pairs only within it.
    pub(super) fn find_pairing(&self, index: usize) -> Option<Pairing> {
        let label = &self.files[index];
        let directory = label.get_directory();
        let query = Query { origin: directory, directories: directory, split: label.split };
        let is_eligible = |file: &File| {
            let splits = [file.split, label.split];
            file.role == Role::Image
                && file.path != label.path
                && file.container == label.container
                && self.names.fits_directory(directory, file)
                && (splits[0] == splits[1]
                    || splits.iter().any(|split| matches!(split, None | Some(SplitName::Other))))
        };
        list_keys(&label.get_stem()).into_iter().find_map(|(key, affix)| {
            let (kind, images) = [KeyKind::Name, KeyKind::Stem, KeyKind::Core]
                .into_iter()
                .map(|kind| {
                    (kind, self.names.find_nearest(&self.files, (kind, &key), query, is_eligible))
                })
                .find(|(_, images)| (1..=MAX_IMAGES_PER_LABEL).contains(&images.len()))?;
            let is_exact = affix.is_empty() && kind != KeyKind::Core;
            Some(Pairing {
                images,
                affix: affix.replace(|c: char| c.is_ascii_digit(), ""),
                is_exact,
            })
        })
    }

    /// Makes companions of the unclaimed files whose affix and extension pair many images. It returns the
    /// others that are plainly named after an image, which may yet be tables.
    pub(super) fn attach_companions(
        &mut self,
        progress: &dyn Progress,
    ) -> Result<Vec<(usize, Pairing)>> {
        let unclaimed: Vec<usize> = self.select_files(Role::Unclaimed).collect();
        let pairings: Vec<(usize, Pairing)> = unclaimed
            .into_par_iter()
            .map(|index| {
                progress.tick(0)?;
                Ok(self.find_pairing(index).map(|pairing| (index, pairing)))
            })
            .filter_map(Result::transpose)
            .collect::<Result<_>>()?;
        let get_pattern = |files: &[File], (index, pairing): &(usize, Pairing)| {
            (pairing.affix.clone(), pairing.is_exact, files[*index].get_extension())
        };
        let mut counts = HashMap::new();
        for pairing in &pairings {
            *counts.entry(get_pattern(&self.files, pairing)).or_insert(0) += 1;
        }
        let image_count = self.select_files(Role::Image).count();
        let min_count = (image_count / CONSISTENCY_DIVISOR).max(3).min(image_count);
        let mut deferred = Vec::new();
        for pairing in pairings {
            if counts[&get_pattern(&self.files, &pairing)] >= min_count {
                self.attach(pairing.0, Role::Companion, &pairing.1.images);
            } else if pairing.1.is_exact || words::has_label_word(&pairing.1.affix) {
                deferred.push(pairing);
            }
        }
        Ok(deferred)
    }

    /// Puts the file at `index` in the sample of the first of `images`, and links the others to that.
    pub(super) fn attach(&mut self, index: usize, role: Role, images: &[usize]) {
        self.files[index].role = role;
        self.joins.push([index, images[0]]);
        self.links.extend(images[1..].iter().map(|&image| [images[0], image]));
    }

    /// Attaches those of `files` that lie in or below a subdirectory that has a single image.
    pub(super) fn attach_by_directory(&mut self, files: &[usize], role: Role) {
        let mut images: HashMap<&Path, Vec<usize>> = HashMap::new();
        for index in self.select_files(Role::Image).filter(|_| !files.is_empty()) {
            for directory in self.files[index].get_directory().ancestors() {
                let known = images.entry(directory).or_default();
                known.extend((known.len() < 2).then_some(index));
            }
        }
        let find_image = |&index: &usize| {
            let file = &self.files[index];
            let depth = file.get_relative_directory().iter().count();
            let mut ancestors = file.get_directory().ancestors().take(depth);
            let &[image] = &ancestors.find_map(|path| images.get(path))?[..] else { return None };
            Some((index, image))
        };
        for (index, image) in files.iter().filter_map(find_image).collect::<Vec<_>>() {
            self.attach(index, role, &[image]);
        }
    }

    /// Joins the images of one directory that differ only in their extension, and the members of a tar file
    /// that WebDataset takes for one sample: those whose names are equal up to the first dot.
    pub(super) fn join_equal_stems(&mut self) {
        let get_key = |file: &File| {
            let stem = file.path.file_prefix().filter(|_| file.member.is_some());
            file.get_directory().join(stem.or(file.path.file_stem()).unwrap_or_default())
        };
        let mut firsts = HashMap::new();
        for index in self.select_files(Role::Image).collect::<Vec<_>>() {
            let first = *firsts.entry(get_key(&self.files[index])).or_insert(index);
            self.joins.extend((first != index).then_some([first, index]));
        }
        for index in self.select_files(Role::Unclaimed).collect::<Vec<_>>() {
            let file = &self.files[index];
            if let Some(&image) = file.member.as_ref().and_then(|_| firsts.get(&get_key(file))) {
                self.attach(index, Role::Companion, &[image]);
            }
        }
    }

    /// Links the images of directories that are two views of the same samples, such as `rgb` and `thermal`.
    pub(super) fn link_views(&mut self) {
        let mut sizes: HashMap<&Path, usize> = HashMap::new();
        let mut numbered = HashSet::new();
        let mut shared: HashMap<[&Path; 2], Vec<[usize; 2]>> = HashMap::new();
        for index in self.select_files(Role::Image) {
            let (file, stem) = (&self.files[index], self.files[index].get_stem());
            *sizes.entry(file.get_directory()).or_default() += 1;
            let mut numbers = stem
                .split(|c: char| !c.is_ascii_digit())
                .filter_map(|digits| digits.parse::<u64>().ok());
            numbered.extend(
                (numbers.clone().count() > 0 && numbers.all(|number| number <= 1))
                    .then_some(file.get_directory()),
            );
            // Each side of an earlier split may have the stem in each view.
            let bucket = self.names.get_bucket(KeyKind::Stem, &stem).iter();
            let is_small = bucket.len() <= 3 * MAX_IMAGES_PER_LABEL;
            for &(_, other) in bucket.take_while(|_| is_small) {
                let view = &self.files[other];
                let is_elsewhere = view.get_relative_directory() != file.get_relative_directory();
                if other > index
                    && view.role == Role::Image
                    && view.split == file.split
                    && is_elsewhere
                {
                    let directories = [file, view].map(File::get_directory);
                    shared.entry(directories).or_default().push([index, other]);
                }
            }
        }
        let is_view = |directory: &Path, other: &Path, count: usize| {
            let own = directory.iter().zip(other).find(|(own, other)| own != other);
            let is_named =
                own.is_some_and(|(own, _)| words::has_word(&own.to_string_lossy(), VIEW_WORDS));
            count as f64 >= MIN_SHARED_STEMS * sizes[directory] as f64
                && count >= MIN_VIEW_SIZE
                && (is_named || !numbered.contains(directory))
        };
        shared.retain(|&[a, b], links| is_view(a, b, links.len()) && is_view(b, a, links.len()));
        let links: Vec<_> = shared.into_values().flatten().collect();
        self.links.extend(links);
    }
}
