//! The sets of a split, and their fractions.

use std::collections::HashSet;
use std::str::FromStr;

use super::partition::UNLABELED_SET;
use crate::error::ensure_range;

/// The name of each set with its fraction, as in `train=80,valid=10,test=10`. The fractions need not add up
/// to 100.
#[derive(Clone, Debug, PartialEq)]
pub struct Ratios {
    pub(super) sets: Vec<(String, f64)>,
    pub(super) are_folds: bool,
}

impl Ratios {
    /// The usual ones.
    pub const USUAL: &str = "train=80,valid=10,test=10";
    const MAX_FOLD_COUNT: usize = 100;

    /// `fold_count` equal sets for cross-validation, from 2 to 100, which are named `fold0`, `fold1` and so on.
    pub fn from_fold_count(fold_count: usize) -> crate::Result<Self> {
        ensure_range!("the number of folds", fold_count, 2, Self::MAX_FOLD_COUNT);
        let sets = (0..fold_count).map(|fold| (format!("fold{fold}"), 1.0 / fold_count as f64));
        Ok(Self { sets: sets.collect(), are_folds: true })
    }

    /// The number of sets.
    pub fn count_sets(&self) -> usize {
        self.sets.len()
    }
}

impl Default for Ratios {
    fn default() -> Self {
        Self::USUAL.parse().expect("they are well formed")
    }
}

impl FromStr for Ratios {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str =
            "expected different names with their shares, such as train=80,valid=10,test=10";
        let mut sets: Vec<(String, f64)> =
            text.split(',').map(parse_set).collect::<Option<_>>().ok_or(EXPECTED)?;
        sets.retain(|&(_, fraction)| fraction > 0.0);
        let total: f64 = sets.iter().map(|(_, fraction)| fraction).sum();
        // The names become directories, and some file systems know no case.
        let names: HashSet<String> = sets.iter().map(|(name, _)| name.to_lowercase()).collect();
        if sets.is_empty() || names.len() != sets.len() || !total.is_finite() {
            return Err(EXPECTED);
        }
        if names.contains(UNLABELED_SET) {
            return Err("the name unlabeled is kept for the samples that have no label");
        }
        for (_, fraction) in &mut sets {
            *fraction /= total;
        }
        Ok(Self { sets, are_folds: false })
    }
}

/// The name and fraction in `train=80` or `train=80%`.
fn parse_set(text: &str) -> Option<(String, f64)> {
    let (name, fraction) = text.split_once('=')?;
    let name = name.trim();
    let fraction: f64 = fraction.trim().trim_end_matches('%').parse().ok()?;
    let is_word = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    (is_word && fraction.is_finite() && fraction >= 0.0).then(|| (name.to_owned(), fraction))
}
