//! Why a dataset cannot be split.

use std::path::PathBuf;

use super::Source;

/// Why a dataset cannot be split, or its groups cannot be read.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message documents its variant and fields")]
#[non_exhaustive]
pub enum DatasetError {
    #[error("{path}: cannot be parsed: {cause}")]
    Syntax { path: PathBuf, cause: Source },
    #[error("{path}: is a table of over {limit} bytes")]
    TableTooLarge { path: PathBuf, limit: u64 },
    #[error("{path}: may hold labels, in a form that cannot be divided among the sets")]
    UnknownLabels { path: PathBuf },
    #[error(
        "{path}: is one of {count} file(s) that look like labels, but whose names fit no image"
    )]
    UnpairedLabels { path: PathBuf, count: usize },
    #[error("{path}: names {name}, which could be {first} or {second}")]
    AmbiguousLabel { path: PathBuf, name: String, first: PathBuf, second: PathBuf },
    #[error("{path}: either of the columns {:?} and {:?} may name the images; call that one `image`", .columns[0], .columns[1])]
    AmbiguousColumn { path: PathBuf, columns: [String; 2] },
    #[error("{path}: record {number} names no image, though the others do")]
    UnassignedRecord { path: PathBuf, number: usize },
    #[error("{path}: gives the id {id} to two images")]
    RepeatedId { path: PathBuf, id: String },
    #[error("{path}: names other classes than {other}, so their labels cannot share a set")]
    DifferentClasses { path: PathBuf, other: PathBuf },
    #[error("{path}: has another structure than {other}, so their records cannot share a file")]
    DifferentSchema { path: PathBuf, other: PathBuf },
    #[error("{path}: occurs twice in its archive")]
    RepeatedMember { path: PathBuf },
    #[error("{path}: lies in a container from which a split does not write it; unpack that")]
    PackedFile { path: PathBuf },
    #[error("{path}: needs a header with the columns {}", .columns.join(", "))]
    MissingColumns { path: PathBuf, columns: Vec<&'static str> },
    #[error("{path}: names no image of the sets")]
    UnusedGroups { path: PathBuf },
    #[error("{path}: row {number} has the decision {value:?}, not `same` or `different`")]
    UnknownDecision { path: PathBuf, number: usize, value: String },
    #[error("{path}: row {number} contradicts an earlier row about the same two images")]
    ContradictoryDecision { path: PathBuf, number: usize },
    #[error("the pattern {pattern} matches the path of no image, such as {example}")]
    UnusedPattern { pattern: String, example: PathBuf },
    #[error("the set {set} would get {actual} of {total} samples, where its ratio asks for {expected:.1}{}", format_groups(.largest))]
    Imbalance { set: String, actual: usize, expected: f64, total: usize, largest: Vec<LargeGroup> },
    #[error("the sets still share content after {round_count} rounds of moving groups")]
    UnsettledLeaks { round_count: usize },
}

/// A group of samples that cannot be divided.
#[derive(Debug)]
pub struct LargeGroup {
    /// The number of its samples.
    pub size: usize,
    /// One of its images.
    pub example: PathBuf,
    /// What holds it together: kinds of pair, `user group`, `decision` or `label`, each with its number of links.
    pub links: super::Counts,
}

fn format_groups(groups: &[LargeGroup]) -> String {
    let format_group = |LargeGroup { size, example, links }: &LargeGroup| {
        let links: Vec<String> =
            links.iter().map(|(kind, count)| format!("{count} {kind}")).collect();
        format!("{size} samples with {} (links: {})", example.display(), links.join(", "))
    };
    let parts: Vec<String> = groups.iter().map(format_group).collect();
    if parts.is_empty() {
        String::new()
    } else {
        format!(". The largest groups: {}", parts.join("; "))
    }
}

impl DatasetError {
    /// Whether the assignment to sets is possible all the same, since only the labels cannot be written.
    pub fn concerns_labels(&self) -> bool {
        !matches!(
            self,
            Self::MissingColumns { .. }
                | Self::UnusedGroups { .. }
                | Self::UnknownDecision { .. }
                | Self::ContradictoryDecision { .. }
                | Self::UnusedPattern { .. }
                | Self::Imbalance { .. }
                | Self::UnsettledLeaks { .. }
        )
    }
}
