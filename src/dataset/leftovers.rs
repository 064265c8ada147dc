//! The files that belong to no sample and are no table. Each is shared by the sets, is left out with a
//! reason, or may hold labels that cannot be divided, which stops a split.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use bstr::ByteSlice;

use super::files::{File, Role};
use super::lookup::KeyKind;
use super::{LabeledDataset, OmissionReason, words};
use crate::error::DatasetError;
use crate::support::files::has_extension;
use crate::{Progress, Result};

const PROSE_WORDS: &str = "readme license licence copying citation changelog credit notice";
const PROSE_EXTENSIONS: [&str; 9] = ["md", "rst", "pdf", "html", "py", "ipynb", "sh", "bib", "m"];
/// Formats that hold data and are not read.
const BINARY_EXTENSIONS: [&str; 20] = [
    "mat", "npy", "npz", "pkl", "pickle", "h5", "hdf5", "xlsx", "xls", "ods", "feather", "arrow",
    "db", "sqlite", "rds", "parquet", "zip", "tar", "gz", "tfrecord",
];
const TEXT_EXTENSIONS: [&str; 6] = ["txt", "csv", "tsv", "json", "jsonl", "xml"];
const ID_COLUMNS: [&str; 4] = ["image_id", "img_id", "ImageID", "ImageId"];
/// The start of a file that is searched for the names of images.
const SEARCHED_BYTES: u64 = 1 << 22;
/// A file that names this many images has labels of them.
const MIN_MENTION_COUNT: usize = 3;
/// A file with a line for each of at least this many images has labels in their order.
const MIN_ALIGNED_LINE_COUNT: usize = 10;

impl File {
    pub(super) fn is_prose(&self) -> bool {
        has_extension(&self.path, &PROSE_EXTENSIONS)
            || words::has_word(&self.get_stem(), PROSE_WORDS)
    }

    /// Whether a program derived it from the old dataset, and derives it again.
    fn is_cache(&self) -> bool {
        has_extension(&self.path, &["cache"])
            || ["thumbs.db", "desktop.ini"].contains(&&*self.get_name().to_lowercase())
    }
}

impl LabeledDataset {
    pub(super) fn omit_caches(&mut self) {
        for index in self.select_files(Role::Unclaimed).collect::<Vec<_>>() {
            if self.files[index].is_cache() {
                self.omit_file(index, OmissionReason::Cache);
            }
        }
    }

    fn omit_file(&mut self, index: usize, reason: OmissionReason) {
        self.files[index].role = Role::Omitted;
        self.omit(&self.files[index].path.clone(), reason);
    }

    /// Only writing needs this, so [`scan`](super::scan) leaves it out.
    pub fn settle_leftovers(&mut self, progress: &dyn Progress) -> Result<()> {
        // The numbers of companions and of unclaimed files, for each directory and extension.
        let get_series =
            |file: &File| (file.get_relative_directory().to_owned(), file.get_extension());
        let mut counts: HashMap<(PathBuf, String), [usize; 2]> = HashMap::new();
        let mut image_counts = HashMap::new();
        for file in &self.files {
            match file.role {
                Role::Companion | Role::Unclaimed => {
                    let is_unclaimed = usize::from(file.role == Role::Unclaimed);
                    counts.entry(get_series(file)).or_default()[is_unclaimed] += 1;
                }
                Role::Image => *image_counts.entry(file.split).or_insert(0) += 1,
                _ => {}
            }
        }
        let mut line_counts: HashSet<usize> =
            image_counts.into_values().chain([self.samples.len()]).collect();
        line_counts.retain(|&count| count >= MIN_ALIGNED_LINE_COUNT);
        let is_all_labeled =
            self.samples.iter().all(|sample| sample.has_label_record || sample.files.len() > 1);

        for index in 0..self.files.len() {
            progress.tick(0)?;
            let file = &self.files[index];
            if file.role == Role::Mask && file.sample.is_none() {
                self.omit_file(index, OmissionReason::NoImage);
                continue;
            } else if file.role != Role::Unclaimed {
                continue;
            }
            let path = file.path.clone();
            let [paired_count, unpaired_count] = counts[&get_series(file)];
            let is_legend = file.is_prose() || is_legend_name(&file.get_stem());
            let is_binary = has_extension(&path, &BINARY_EXTENSIONS);
            let text = match self.read_text(index, SEARCHED_BYTES) {
                Ok(text) => text,
                Err(error) => {
                    self.problems.push(error);
                    continue;
                }
            };
            let (found_count, missing_count) = self.count_mentions(&text);
            let line_count = text.lines().filter(|line| !line.trim().is_empty()).count();
            let is_aligned = [line_count, line_count.saturating_sub(1)]
                .iter()
                .any(|count| line_counts.contains(count));
            // Its records may refer to images through ids or directories.
            let is_keyed = has_extension(&path, &TEXT_EXTENSIONS)
                && line_count > 0
                && (ID_COLUMNS.iter().any(|column| text.contains_str(column))
                    || words::find_split_word(&file.get_stem()).is_some()
                    || (!is_legend
                        && !has_extension(&path, &["txt", "json", "xml"])
                        && line_count > self.samples.len()));
            let min_count = MIN_MENTION_COUNT.min(self.samples.len());

            if file.is_prose() {
                self.files[index].role = Role::Shared;
            } else if paired_count >= unpaired_count && !is_legend && found_count < min_count {
                self.omit_file(index, OmissionReason::NoImage);
            } else if unpaired_count > MIN_MENTION_COUNT && 2 * unpaired_count >= self.samples.len()
            {
                self.problems
                    .push(DatasetError::UnpairedLabels { path, count: unpaired_count }.into());
            } else if found_count < min_count
                && missing_count >= MIN_MENTION_COUNT
                && is_all_labeled
            {
                self.omit_file(index, OmissionReason::NoImage);
            } else if is_binary
                || is_aligned
                || is_keyed
                || found_count + missing_count >= min_count
            {
                self.problems.push(DatasetError::UnknownLabels { path }.into());
            } else if line_count == 0 {
                self.omit_file(index, OmissionReason::Empty);
            } else {
                self.files[index].role = Role::Shared;
            }
        }
        Ok(())
    }

    pub(super) fn mentions_images(&self, text: &[u8]) -> bool {
        self.count_mentions(&text[..text.len().min(SEARCHED_BYTES as usize)]).0 >= MIN_MENTION_COUNT
    }

    /// The numbers of distinct words in `text` that name an image of the dataset, and another image.
    fn count_mentions(&self, text: &[u8]) -> (usize, usize) {
        let is_boundary =
            |byte: &u8| byte.is_ascii() && !byte.is_ascii_alphanumeric() && !b"._-".contains(byte);
        let tokens: HashSet<&str> =
            text.split(is_boundary).filter_map(|token| token.to_str().ok()).collect();
        let is_image = |kind, key: &str| {
            let mut bucket = self.names.get_bucket(kind, key).iter();
            bucket.any(|entry| self.files[entry.1].role == Role::Image)
        };
        // A bare number or word may be a class.
        let is_distinctive =
            |token: &str| token.parse::<f64>().is_err() && token.contains(char::is_numeric);
        let (found, rest): (Vec<&str>, Vec<&str>) = tokens.into_iter().partition(|token| {
            is_image(KeyKind::Name, token) && token.contains('.')
                || is_distinctive(token) && is_image(KeyKind::Stem, token)
        });
        (found.len(), rest.into_iter().filter(|token| has_image_extension(token)).count())
    }
}

pub(super) fn has_image_extension(name: &str) -> bool {
    image::ImageFormat::from_path(name).is_ok()
}

/// Whether a file of this `stem` would give the meaning of class numbers or mask values.
pub(super) fn is_legend_name(stem: &str) -> bool {
    words::has_word(stem, "class label labelmap name category categories palette")
}
