//! A dataset on disk as *samples*: each an image with its companion files, records and classes.
//!
//! Three mechanisms cover the layouts: companions that are paired by stem (`companions.rs`, `masks.rs`),
//! and tables and documents whose records name images (`tables/`). [`scan`] gives every file one
//! [`Role`]. What it cannot assign is a *problem*, which stops the writing of a split, but no comparison.

mod classes;
mod companions;
mod directories;
mod files;
mod layout;
mod leftovers;
mod lookup;
mod masks;
mod output;
mod tables;
mod words;
mod yolo;

use std::fmt;
use std::path::{Path, PathBuf};

use imageproc::union_find::DisjointSetForest;
use serde::Serialize;

pub(crate) use self::classes::ClassNames;
use self::directories::ClassDirectories;
pub(crate) use self::directories::find_common_directory;
pub(crate) use self::files::{File, Role};
pub(crate) use self::layout::OutputLayout;
use self::lookup::NameIndex;
pub(crate) use self::output::WriteOptions;
use self::tables::Table;
pub(crate) use self::tables::read_columns;
use crate::support::names;
use crate::{Error, Photo, Progress, Result};

/// The result of [`scan`].
#[derive(Default)]
pub(crate) struct LabeledDataset {
    pub files: Vec<File>,
    /// The index of the file of each image that was scanned.
    pub image_files: Vec<usize>,
    pub samples: Vec<Sample>,
    /// Files of different samples that must stay in one set, such as those that one record names.
    pub links: Vec<[usize; 2]>,
    pub class_names: ClassNames,
    pub problems: Vec<Error>,
    pub omissions: Vec<Omission>,
    tables: Vec<Table>,
    yolo: Option<yolo::Description>,
    names: NameIndex,
    /// Files that are in one sample.
    joins: Vec<[usize; 2]>,
    /// What labels say of each file, until the samples are formed.
    facts: Vec<FileFacts>,
}

#[derive(Clone, Default)]
struct FileFacts {
    classes: Vec<usize>,
    has_record: bool,
    /// Whether a competition's sample submission lists it.
    is_in_submission: bool,
    has_label_record: bool,
    /// The index of a table's file that names it without its directory.
    bare_reference: Option<usize>,
}

#[derive(Default)]
pub(crate) struct Sample {
    /// Indices of files. The first is an image.
    pub files: Vec<usize>,
    /// The classes in its companions and records, in order.
    pub classes: Vec<usize>,
    pub directories: Option<ClassDirectories>,
    /// Whether a record does more than list it.
    pub has_label_record: bool,
    /// Whether it shares a label or a record with another sample, or is another view of one.
    pub is_linked: bool,
    /// Whether it lacks the labels that the other samples have.
    pub is_unlabeled: bool,
}

/// An input that a split does not write.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Omission {
    /// The file, or the table that has the record.
    #[serde(serialize_with = "names::as_text")]
    pub path: PathBuf,
    /// The image that the record names, or its number from 1. It is `None` for a whole file.
    pub record: Option<String>,
    /// Why it is not written.
    pub reason: OmissionReason,
}

/// Why a split does not write an input.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum OmissionReason {
    /// It cannot be read, or belongs to an image that cannot.
    Unreadable,
    /// It is a duplicate, or belongs to one.
    Duplicate,
    /// It is a label whose image is not in the dataset.
    NoImage,
    /// It is a hidden file or directory.
    Hidden,
    /// A program derived it from the old layout.
    Cache,
    /// It has no content.
    Empty,
}

impl fmt::Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let record = self.record.as_ref().map(|record| format!(", record {record}"));
        let reason = match self.reason {
            OmissionReason::Unreadable => "it or its image cannot be read",
            OmissionReason::Duplicate => "it is, or belongs to, a duplicate",
            OmissionReason::NoImage => "it belongs to no image of the dataset",
            OmissionReason::Hidden => "it is hidden",
            OmissionReason::Cache => "it is a cache of the old layout",
            OmissionReason::Empty => "it is empty",
        };
        write!(f, "{}{}: {reason}", self.path.display(), record.unwrap_or_default())
    }
}

/// The images of a dataset.
pub(crate) struct Images<'a> {
    pub paths: &'a [&'a Path],
    /// Decodes the image at an index of `paths`, if it can be read.
    pub load: &'a (dyn Fn(usize) -> Option<Photo> + Sync),
    /// The number of them, from the first, that were read before, even if `load` fails now.
    pub read_count: usize,
    /// Whether they are all the images below the roots, rather than a selection.
    pub is_complete: bool,
}

/// Finds the samples of `images`, and their labels below the absolute paths `roots`.
pub(crate) fn scan(
    roots: &[PathBuf],
    images: Images,
    progress: &dyn Progress,
) -> Result<LabeledDataset> {
    progress.stage("Reading labels", 0);
    let mut dataset = LabeledDataset::default();
    dataset.list_files(roots, images.paths, images.is_complete, progress)?;
    dataset.resolve_relative_paths(roots);
    dataset.names = NameIndex::from_files(&dataset.files);
    dataset.facts = vec![FileFacts::default(); dataset.files.len()];
    // The middle page stands for a stack, whose first may be blank.
    let mut pages = vec![0..0; dataset.files.len()];
    for (image, &file) in dataset.image_files.iter().enumerate() {
        pages[file] = if pages[file].is_empty() { image } else { pages[file].start }..image + 1;
    }
    let load = |file: usize| (images.load)(pages[file].start + pages[file].len() / 2);

    dataset.omit_caches();
    let is_unreadable =
        |file: usize| pages[file].start >= images.read_count && load(file).is_none();
    let masks = dataset.attach_masks(&load, &is_unreadable, progress)?;
    dataset.join_equal_stems();
    let deferred = dataset.attach_companions(progress)?;
    dataset.find_description()?;
    dataset.read_tables(progress)?;
    dataset.tables.iter_mut().try_for_each(Table::spill_text)?;
    for (index, pairing) in deferred {
        if dataset.files[index].role == Role::Unclaimed {
            dataset.attach(index, Role::Companion, &pairing.images);
        }
    }
    let unclaimed: Vec<usize> = dataset.select_files(Role::Unclaimed).collect();
    dataset.attach_by_directory(&unclaimed, Role::Companion);
    dataset.settle_masks(&masks, &load);
    dataset.link_views();
    dataset.read_companion_classes(progress)?;
    dataset.form_samples();
    dataset.find_class_directories();
    dataset.find_unlabeled_samples();
    Ok(dataset)
}

impl LabeledDataset {
    /// The indices of the files that have `role`.
    pub fn select_files(&self, role: Role) -> impl Iterator<Item = usize> {
        (0..self.files.len()).filter(move |&index| self.files[index].role == role)
    }

    /// The names of the classes in a sample's labels, after that of its innermost directory.
    pub fn list_classes<'a>(&'a self, sample: &'a Sample) -> Vec<&'a str> {
        let mut names: Vec<&str> =
            sample.classes.iter().map(|&class| &*self.class_names.names[class]).collect();
        names.extend(sample.directories.as_ref().map(|directories| &*directories.inner));
        names.sort_unstable();
        names.dedup();
        names
    }

    /// The images that a `cell` of a table in the directory `origin` may mean.
    pub fn find_images(&self, cell: &str, origin: &Path) -> impl Iterator<Item = &File> + use<'_> {
        self.names
            .resolve_cell(&self.files, cell, origin, None)
            .into_iter()
            .map(|index| &self.files[index])
    }

    /// Whether the file at `index` is a label that is plainly of `sample` alone: in a directory of labels, or beside
    /// its image. A caption or the like there counts only with `includes_sidecars`.
    pub fn is_certain_label(&self, index: usize, sample: &Sample, includes_sidecars: bool) -> bool {
        let (file, image) = (&self.files[index], &self.files[sample.files[0]]);
        let is_beside = file.get_directory() == image.get_directory()
            && (file.get_stem() == image.get_stem() || file.get_stem() == image.get_name())
            && (includes_sidecars || !self.facts[index].classes.is_empty());
        let is_named = file.is_in_label_directory() || words::has_label_word(&file.get_stem());
        file.is_label() && !sample.is_linked && (file.role == Role::Mask || is_beside || is_named)
    }

    fn omit(&mut self, path: &Path, reason: OmissionReason) {
        self.omissions.push(Omission { path: path.into(), record: None, reason });
    }

    /// Keeps the error of `outcome` as a problem, unless it is a cancellation.
    fn record_problem(&mut self, outcome: Result<()>) -> Result<()> {
        match outcome {
            Err(Error::Cancelled) => return outcome,
            outcome => self.problems.extend(outcome.err()),
        }
        Ok(())
    }

    /// Makes a sample of each image and the files that are joined to it.
    fn form_samples(&mut self) {
        let mut forest = DisjointSetForest::new(self.files.len());
        self.joins.iter().for_each(|&[a, b]| forest.union(a, b));
        let (images, others): (Vec<usize>, Vec<usize>) =
            (0..self.files.len()).partition(|&index| self.files[index].role == Role::Image);
        let mut sample_of_root = vec![None; self.files.len()];
        for index in images.into_iter().chain(others) {
            let own = &mut sample_of_root[forest.root(index)];
            if own.is_none() && self.files[index].role == Role::Image {
                *own = Some(self.samples.len());
                self.samples.push(Sample::default());
            }
            self.files[index].sample = *own;
            if let Some(sample) = own.map(|own| &mut self.samples[own]) {
                sample.files.push(index);
                sample.classes.extend(&self.facts[index].classes);
                sample.has_label_record |= self.facts[index].has_label_record;
            }
        }
        let linked = self
            .links
            .iter()
            .filter_map(|link| self.files[link[0]].sample.zip(self.files[link[1]].sample));
        for (a, b) in linked.filter(|(a, b)| a != b) {
            (self.samples[a].is_linked, self.samples[b].is_linked) = (true, true);
        }
        for sample in &mut self.samples {
            sample.classes.sort_unstable();
            sample.classes.dedup();
        }
    }
}
