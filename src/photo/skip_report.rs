//! The report of the files that were found and not read.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{Counts, Fault};
use crate::error::format_counts;

/// The files that a run met and did not read.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct SkipReport {
    /// The pictures that could not be read.
    pub unread: Vec<SkippedFile>,
    /// What holds no image of its own, by kind: `hidden-folder`, `link`, `thumbnail` or `other`.
    pub passed_over: Counts,
}

/// A picture that could not be read.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct SkippedFile {
    /// Its path.
    #[serde(serialize_with = "crate::support::names::as_text")]
    pub path: PathBuf,
    /// The [cause](Fault::cause).
    pub cause: String,
    /// What is wrong, as the rest of a sentence that begins with its name.
    pub message: String,
}

impl SkippedFile {
    pub(crate) fn new(path: &Path, fault: &Fault) -> Self {
        Self { path: path.into(), cause: fault.cause().into(), message: fault.to_string() }
    }
}

impl SkipReport {
    /// Whether every file was read.
    pub fn is_empty(&self) -> bool {
        self.unread.is_empty() && self.passed_over.is_empty()
    }

    /// How many pictures could not be read, for each cause.
    pub fn skipped(&self) -> Counts {
        let mut counts = Counts::new();
        for file in &self.unread {
            *counts.entry(file.cause.clone()).or_default() += 1;
        }
        counts
    }

    /// Records `file` in order of path. Returns false if its path was recorded already.
    pub(crate) fn insert(&mut self, file: SkippedFile) -> bool {
        let index = self.unread.binary_search_by(|other| other.path.cmp(&file.path)).err();
        index.map(|index| self.unread.insert(index, file)).is_some()
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.unread.extend(other.unread);
        add_counts(&mut self.passed_over, &other.passed_over);
    }
}

pub(crate) fn add_counts(total: &mut Counts, more: &Counts) {
    for (kind, count) in more {
        *total.entry(kind.clone()).or_default() += count;
    }
}

/// Such as `skipped 2: 1 damaged, 1 empty; passed over 1: 1 video`.
impl fmt::Display for SkipReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let clauses = [
            format_counts("skipped", &self.skipped()),
            format_counts("passed over", &self.passed_over),
        ];
        f.write_str(&clauses.into_iter().flatten().collect::<Vec<_>>().join("; "))
    }
}
