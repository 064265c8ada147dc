//! The classes in companion files, and the samples that lack the labels that the others have.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use rayon::prelude::*;

use super::files::{File, Role};
use super::words::{self, SplitName};
use super::{LabeledDataset, Sample};
use crate::{Progress, Result};

/// No more of a companion is searched for classes.
const MAX_COMPANION_BYTES: u64 = 1 << 24;
/// A dataset is labelled by files or records if one in this many samples is.
const LABELED_DIVISOR: usize = 10;
/// Names of directories whose images have no class.
const UNLABELED_WORDS: &str = "unlabeled unlabelled unsup";

/// The names of a dataset's classes. A class is its index here.
#[derive(Default)]
pub(crate) struct ClassNames {
    pub names: Vec<String>,
    indices: HashMap<String, usize>,
}

impl ClassNames {
    pub fn intern(&mut self, name: &str) -> usize {
        self.indices.get(name).copied().unwrap_or_else(|| {
            self.indices.insert(name.into(), self.names.len());
            self.names.push(name.into());
            self.names.len() - 1
        })
    }
}

/// The class numbers of a YOLO label, whose lines are an integer and at least four coordinates.
fn parse_yolo(text: &str) -> Option<Vec<&str>> {
    let lines = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let parse_line = |fields: Vec<_>| {
        let is_numeric = fields.iter().all(|field: &&str| field.parse::<f32>().is_ok());
        (is_numeric && fields.len() > 4 && words::is_number(fields[0])).then(|| fields[0])
    };
    lines.filter(|fields| !fields.is_empty()).map(parse_line).collect()
}

/// The names of the objects in a Pascal VOC annotation.
fn parse_voc(text: &str) -> Option<Vec<String>> {
    let document = roxmltree::Document::parse(text).ok()?;
    let objects = document.root_element().children().filter(|node| node.has_tag_name("object"));
    let names =
        objects.flat_map(|object| object.children()).filter(|node| node.has_tag_name("name"));
    Some(names.filter_map(|name| Some(name.text()?.trim().into())).collect())
}

/// How many samples of a directory have labels.
#[derive(Default)]
struct DirectoryCounts {
    sample_count: usize,
    labeled_count: usize,
    has_label_files: bool,
}

impl LabeledDataset {
    /// Reads the classes in YOLO's `.txt`, VOC's `.xml`, WebDataset's `.cls` and `.json` companions.
    pub(super) fn read_companion_classes(&mut self, progress: &dyn Progress) -> Result<()> {
        let read_classes = |index: usize| -> Option<Vec<String>> {
            let extension = self.files[index].get_extension();
            if !["txt", "xml", "cls", "json"].contains(&&*extension) {
                return None;
            }
            let bytes = self.read_text(index, MAX_COMPANION_BYTES).ok()?;
            let text = String::from_utf8_lossy(&bytes);
            let get_name = |number: &str| {
                let name = self.yolo.as_ref().and_then(|yolo| yolo.get_name(number));
                name.unwrap_or(number).to_owned()
            };
            match &*extension {
                "txt" => Some(parse_yolo(&text)?.into_iter().map(get_name).collect()),
                "xml" => parse_voc(&text),
                "cls" => Some(vec![text.trim().into()]),
                _ => Some(super::tables::list_json_classes(&bytes)),
            }
        };
        let companions: Vec<usize> = self.select_files(Role::Companion).collect();
        let classes: Vec<_> = (companions.par_iter())
            .map(|&index| progress.tick(0).map(|()| read_classes(index).unwrap_or_default()))
            .collect::<Result<_>>()?;
        for (index, names) in companions.into_iter().zip(classes) {
            names.iter().for_each(|name| self.add_class(index, name));
        }
        Ok(())
    }

    /// Gives the class `name` to the sample of the file at `index`.
    pub(super) fn add_class(&mut self, index: usize, name: &str) {
        let class = self.class_names.intern(name);
        let classes = &mut self.facts[index].classes;
        if let Err(position) = classes.binary_search(&class) {
            classes.insert(position, class);
        }
    }

    /// Sets `is_unlabeled` of each sample.
    ///
    /// An image without a label file is a background image if others in its directory have one.
    pub(super) fn find_unlabeled_samples(&mut self) {
        let get_image = |sample: &Sample| -> &File { &self.files[sample.files[0]] };
        let has_label_file =
            |sample: &Sample| sample.files.iter().any(|&index| self.files[index].is_label());
        let has_labels = |sample: &Sample| sample.has_label_record || has_label_file(sample);
        let is_marked = |sample: &Sample| {
            sample.directories.as_ref().is_some_and(|own| {
                let is_in_test = get_image(sample).split == Some(SplitName::Test);
                words::has_word(&own.inner, UNLABELED_WORDS)
                    || (is_in_test && own.inner == "unknown")
            })
        };
        let has_class = |sample: &Sample| sample.directories.is_some() && !is_marked(sample);
        let labeled_count = self.samples.iter().filter(|sample| has_labels(sample)).count();
        let uses_labels = LABELED_DIVISOR * labeled_count >= self.samples.len();
        let is_labeled =
            |sample: &Sample| has_labels(sample) || (!uses_labels && has_class(sample));

        let mut directories: HashMap<&Path, DirectoryCounts> = HashMap::new();
        let mut labeled_splits = HashSet::new();
        for sample in &self.samples {
            let counts = directories.entry(get_image(sample).get_directory()).or_default();
            counts.sample_count += 1;
            counts.labeled_count += usize::from(has_labels(sample));
            counts.has_label_files |= has_label_file(sample);
            labeled_splits.extend(is_labeled(sample).then_some(get_image(sample).split));
        }
        let test_lacks_labels = self.does_test_lack_label_files();
        let is_submitted = |sample: &Sample| self.facts[sample.files[0]].is_in_submission;
        let has_training_images = !self.samples.iter().all(is_submitted);
        let is_unlabeled = |sample: &Sample| {
            let image = get_image(sample);
            let counts = &directories[image.get_directory()];
            let is_in_unlabeled_split =
                image.split.is_some() && !labeled_splits.contains(&image.split);
            let is_withheld = (test_lacks_labels && image.split == Some(SplitName::Test))
                || (has_training_images && is_submitted(sample) && !has_labels(sample));
            if is_withheld && !sample.has_label_record {
                true
            } else if is_labeled(sample) || labeled_splits.is_empty() || counts.has_label_files {
                false
            } else if !uses_labels {
                is_in_unlabeled_split || is_marked(sample)
            } else if has_class(sample) {
                is_in_unlabeled_split && image.split == Some(SplitName::Test)
            } else {
                // A table of a few of a directory's images is a note about those.
                let is_note = (1..counts.sample_count.div_ceil(2)).contains(&counts.labeled_count);
                !is_note || sample.files.iter().any(|&index| self.facts[index].has_record)
            }
        };
        let verdicts: Vec<bool> = self.samples.iter().map(is_unlabeled).collect();
        for (sample, &is_unlabeled) in self.samples.iter_mut().zip(&verdicts) {
            sample.is_unlabeled = is_unlabeled;
        }
        // A label of one of two linked samples is the other's too.
        for (a, b) in self
            .links
            .iter()
            .filter_map(|link| self.files[link[0]].sample.zip(self.files[link[1]].sample))
        {
            self.samples[a].is_unlabeled &= verdicts[b];
            self.samples[b].is_unlabeled &= verdicts[a];
        }
    }

    /// Whether nearly all other samples have a file in a directory of labels, and no test sample has. Those
    /// may still have other companions, such as a camera's calibration.
    fn does_test_lack_label_files(&self) -> bool {
        let is_in_test =
            |sample: &&Sample| self.files[sample.files[0]].split == Some(SplitName::Test);
        let has_label_file = |sample: &&&Sample| {
            sample
                .files
                .iter()
                .map(|&index| &self.files[index])
                .any(|file| file.is_label() && file.is_in_label_directory())
        };
        let (test, others): (Vec<&Sample>, Vec<&Sample>) =
            self.samples.iter().partition(is_in_test);
        let lacking_count = others.len() - others.iter().filter(has_label_file).count();
        LABELED_DIVISOR * lacking_count < others.len()
            && test.iter().filter(has_label_file).count() == 0
    }
}
