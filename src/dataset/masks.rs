//! Images that are the labels of other images.
//!
//! Images of one directory, extension and affix are a *series*. Names make a series a candidate, the pixels
//! of a few of its files confirm it, and it stands if most of its files then belong to an image.

use std::collections::BTreeMap;
use std::path::PathBuf;

use image::ImageFormat;
use rayon::prelude::*;

use super::LabeledDataset;
use super::files::Role;
use super::words;
use crate::error::DatasetError;
use crate::{Photo, Progress, Result};

/// The files of a series whose pixels are tested.
const PROBE_COUNT: usize = 5;
/// In an image that is named as a label, this fraction of the pixels are within [`JPEG_NOISE`] of their left neighbour.
const MIN_SMOOTH_FRACTION: f32 = 0.9;
const JPEG_NOISE: u8 = 1;
/// In any other mask, this fraction equal one of their four neighbours.
const MIN_CONSTANT_FRACTION: f32 = 0.985;
/// The aspect ratios of such a mask and its image differ by at most this fraction.
const ASPECT_TOLERANCE: f32 = 0.02;

/// Decodes the image file at an index, if it can be read.
pub(super) type Loader<'a> = &'a (dyn Fn(usize) -> Option<Photo> + Sync);

/// A series that may be labels.
pub(super) struct Series {
    files: Vec<usize>,
    /// Masks, or companions if they cannot be decoded.
    role: Role,
    is_named: bool,
}

fn is_smooth(image: &Photo) -> bool {
    let pixels = image.image().as_chunks::<3>().0;
    let is_near = |[a, b]: &&[[u8; 3]; 2]| (0..3).all(|c| a[c].abs_diff(b[c]) <= JPEG_NOISE);
    pixels.array_windows().filter(is_near).count() as f32
        >= MIN_SMOOTH_FRACTION * pixels.len() as f32
}

fn is_piecewise_constant(image: &Photo) -> bool {
    let (pixels, width) = (image.image().as_chunks::<3>().0, image.width() as usize);
    let has_equal_neighbour = |&index: &usize| {
        let neighbours = [1, width].map(|step| [index.wrapping_sub(step), index + step]);
        neighbours.as_flattened().iter().any(|&other| pixels.get(other) == Some(&pixels[index]))
    };
    let constant_count = (0..pixels.len()).filter(has_equal_neighbour).count();
    constant_count as f32 >= MIN_CONSTANT_FRACTION * pixels.len() as f32
}

/// Whether `holds` is true of most of a few of `files`, which are spread evenly.
fn holds_for_most(files: &[usize], holds: impl Fn(usize) -> bool) -> bool {
    let probes = files.iter().step_by(files.len().div_ceil(PROBE_COUNT));
    let needed = probes.len() / 2 + 1;
    probes.filter(|&&index| holds(index)).take(needed).count() == needed
}

impl LabeledDataset {
    /// Takes the series that may be labels out of the images, and attaches those of their files that are
    /// named after an image. [`settle_masks`](Self::settle_masks) finishes the returned series.
    pub(super) fn attach_masks(
        &mut self,
        load: Loader,
        is_unreadable: &(dyn Fn(usize) -> bool + Sync),
        progress: &dyn Progress,
    ) -> Result<Vec<Series>> {
        let images: Vec<usize> = self.select_files(Role::Image).collect();
        let get_series = |index: usize| {
            progress.tick(0)?;
            let file = &self.files[index];
            let affix = Some(self.get_label_words(index))
                .filter(|words| !words.is_empty() || file.is_in_label_directory())
                .or_else(|| self.find_pairing(index).map(|pairing| pairing.affix));
            let directory = file.get_relative_directory();
            Ok(affix.map(|affix| ((directory.to_owned(), file.get_extension(), affix), index)))
        };
        let keys: Vec<_> = images.into_par_iter().map(get_series).collect::<Result<_>>()?;
        let mut by_key: BTreeMap<(PathBuf, String, String), Vec<usize>> = BTreeMap::new();
        for (key, index) in keys.into_iter().flatten() {
            by_key.entry(key).or_default().push(index);
        }
        let test_series =
            |((directory, extension, affix), files): ((PathBuf, String, String), Vec<usize>)| {
                progress.tick(0)?;
                let name = format!("{} {affix}", directory.display());
                let is_named = words::has_label_word(&name);
                let format =
                    ImageFormat::from_extension(extension).filter(ImageFormat::reading_enabled);
                let passes = |test: fn(&Photo) -> bool| {
                    holds_for_most(&files, |index| load(index).is_some_and(|image| test(&image)))
                };
                let role = if format.is_none() && holds_for_most(&files, is_unreadable) {
                    Some(Role::Companion)
                } else if is_named {
                    (words::has_depth_word(&name)
                        || passes(|image| is_smooth(image) || is_piecewise_constant(image)))
                    .then_some(Role::Mask)
                } else {
                    (format != Some(ImageFormat::Jpeg) && passes(is_piecewise_constant))
                        .then_some(Role::Mask)
                };
                Ok(role.map(|role| Series { files, role, is_named }))
            };
        let tested: Vec<_> = by_key.into_par_iter().map(test_series).collect::<Result<_>>()?;
        let mut candidates: Vec<Series> = tested.into_iter().flatten().collect();
        self.set_roles(&candidates, |series| series.role);
        if self.select_files(Role::Image).next().is_none() {
            // Photos on a plain ground look like masks too, so the names decide.
            self.set_roles(
                &candidates,
                |series| if series.is_named { series.role } else { Role::Image },
            );
            candidates.retain(|series| series.is_named);
        }

        self.names.count_images(&self.files);

        let pair_series = |series: &Series| {
            progress.tick(0)?;
            let is_confirmed = series.is_named
                || holds_for_most(&series.files, |index| self.fits_image(index, load));
            let pair = |&index: &usize| Some((index, self.find_pairing(index)?.images));
            Ok(is_confirmed.then(|| series.files.iter().filter_map(pair).collect::<Vec<_>>()))
        };
        let pairings: Vec<_> = candidates.par_iter().map(pair_series).collect::<Result<_>>()?;
        let mut unsettled = Vec::new();
        for (series, pairings) in candidates.into_iter().zip(pairings) {
            match pairings {
                Some(pairings) => {
                    pairings
                        .iter()
                        .for_each(|(index, images)| self.attach(*index, series.role, images));
                    unsettled.push(series);
                }
                None => self.set_roles(&[series], |_| Role::Image),
            }
        }
        self.names.count_images(&self.files);
        Ok(unsettled)
    }

    /// The words of a file's stem that mark it as a label.
    fn get_label_words(&self, index: usize) -> String {
        let stem = self.files[index].get_stem();
        let parts = stem.split(|c: char| !c.is_alphabetic());
        parts.filter(|part| words::has_label_word(part)).collect::<Vec<_>>().join(" ")
    }

    fn set_roles(&mut self, all_series: &[Series], get_role: impl Fn(&Series) -> Role) {
        for series in all_series {
            series.files.iter().for_each(|&index| self.files[index].role = get_role(series));
        }
    }

    /// Whether a file that no name marks as a label is one: a mask with the shape of an image that has
    /// texture, or a file that cannot be decoded and lies beside its image.
    fn fits_image(&self, index: usize, load: Loader) -> bool {
        let Some(image) = self.find_pairing(index).map(|pairing| pairing.images[0]) else {
            return false;
        };
        if self.files[index].role == Role::Companion {
            return self.files[index].get_directory() == self.files[image].get_directory();
        }
        let get_aspect = |image: &Photo| image.width() as f32 / image.height() as f32;
        load(index).zip(load(image)).is_some_and(|(mask, image)| {
            (get_aspect(&mask) / get_aspect(&image) - 1.0).abs() <= ASPECT_TOLERANCE
                && !is_piecewise_constant(&image)
        })
    }

    /// Attaches the remaining files of `all_series` by their directories. A file that still has no image
    /// is compared as one, unless the rest of its series shows it to be a stale label.
    pub(super) fn settle_masks(&mut self, all_series: &[Series], load: Loader) {
        let list_orphans = |dataset: &Self| {
            let mut is_orphan = vec![true; dataset.files.len()];
            dataset.joins.iter().flatten().for_each(|&index| is_orphan[index] = false);
            is_orphan
        };
        let is_orphan = list_orphans(self);
        let masks: Vec<usize> =
            self.select_files(Role::Mask).filter(|&index| is_orphan[index]).collect();
        self.attach_by_directory(&masks, Role::Mask);
        let is_orphan = list_orphans(self);
        let has_images = self.select_files(Role::Image).next().is_some();
        for series in all_series {
            let orphans: Vec<usize> =
                series.files.iter().copied().filter(|&index| is_orphan[index]).collect();
            if series.role == Role::Mask && 2 * orphans.len() <= series.files.len() {
                continue;
            }
            orphans.iter().for_each(|&index| self.files[index].role = Role::Image);
            let is_mask = |index| load(index).is_some_and(|image| is_piecewise_constant(&image));
            if has_images && series.role == Role::Mask && holds_for_most(&orphans, is_mask) {
                let path = self.files[orphans[0]].path.clone();
                self.problems
                    .push(DatasetError::UnpairedLabels { path, count: orphans.len() }.into());
            }
        }
    }
}
