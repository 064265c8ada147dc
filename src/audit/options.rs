//! The settings that every audit shares.

use std::path::PathBuf;
use std::str::FromStr;

use regex::Regex;

use crate::region::Comparison;

/// How images are compared, and which of them the user knows to belong together.
#[derive(Clone, Debug, Default)]
pub struct AuditOptions {
    /// What makes a pair, and which results are computed.
    pub comparison: Comparison,
    /// Images are in one group if this finds the same text in their paths.
    pub group_by: Option<GroupPattern>,
    /// A CSV file with the columns `path` and `group`.
    pub groups_from: Option<PathBuf>,
    /// A CSV file with the columns `path_a`, `path_b` and `decision`, which is `same` or `different`.
    pub decisions: Option<PathBuf>,
    /// Whether to work out what to remove for any decisions, as [the report](crate::render::overlap_page)
    /// needs it. It implies the comparison's `drop`.
    pub review: bool,
}

impl From<Comparison> for AuditOptions {
    fn from(comparison: Comparison) -> Self {
        Self { comparison, ..Self::default() }
    }
}

/// A regular expression whose first capture group is the name of an image's group.
#[derive(Clone, Debug)]
pub struct GroupPattern(pub(super) Regex);

impl FromStr for GroupPattern {
    type Err = regex::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let regex = Regex::new(text)?;
        let advice = "expected a capture group around the name of the group, as in 'patient(\\d+)'";
        if regex.captures_len() > 1 {
            Ok(Self(regex))
        } else {
            Err(regex::Error::Syntax(advice.into()))
        }
    }
}
