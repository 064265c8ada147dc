//! The options that `overlap`, `split` and `serve` share.

use std::path::PathBuf;

use crate::audit::{AuditOptions, GroupPattern};
use crate::region::{Comparison, KindSet};

#[derive(clap::Args)]
#[command(next_help_heading = "Audit options")]
pub(super) struct AuditArgs {
    /// The kinds of pair that count, of identical, copy, variant, part and backdrop
    #[arg(long, value_name = "KIND,...", default_value_t = Comparison::default().kinds)]
    kinds: KindSet,
    /// Count only pairs with this score, from 0 to 16
    #[arg(long, value_name = "N", value_parser = parse_up_to::<16>, default_value_t = Comparison::default().min_score)]
    min_score: f32,
    /// Count only regions that cover this fraction of one of the two photos
    #[arg(long, value_name = "FRACTION", value_parser = parse_up_to::<1>, default_value_t = Comparison::default().min_overlap)]
    min_overlap: f32,
    /// Remove a duplicate only if the kept file shows this fraction of its content
    #[arg(long, value_name = "FRACTION", value_parser = parse_up_to::<1>, default_value_t = Comparison::default().min_coverage)]
    min_coverage: f32,
    /// Look harder for small and faint regions; several times slower
    #[arg(long)]
    thorough: bool,
    /// Photos belong together if the first capture group finds the same text in their paths
    #[arg(long, value_name = "REGEX")]
    group_by: Option<GroupPattern>,
    /// Photos belong together if this file, with the columns path and group, says so
    #[arg(long, value_name = "CSV")]
    groups_from: Option<PathBuf>,
    /// The pairs that were marked same or different, as the report exports them
    #[arg(long, value_name = "CSV")]
    decisions: Option<PathBuf>,
}

fn parse_up_to<const MAX: u8>(text: &str) -> Result<f32, String> {
    let value = text.parse().ok().filter(|value| (0.0..=MAX.into()).contains(value));
    value.ok_or_else(|| format!("expected a number from 0 to {MAX}"))
}

impl AuditArgs {
    pub fn to_options(&self) -> AuditOptions {
        let Self { kinds, min_score, min_overlap, min_coverage, thorough, .. } = *self;
        AuditOptions {
            comparison: Comparison {
                kinds,
                min_score,
                min_overlap,
                min_coverage,
                thorough,
                ..Comparison::default()
            },
            group_by: self.group_by.clone(),
            groups_from: self.groups_from.clone(),
            decisions: self.decisions.clone(),
            review: false,
        }
    }

    /// The files that it names, which no output may replace.
    pub fn list_inputs(&self) -> impl Iterator<Item = &PathBuf> {
        self.groups_from.iter().chain(&self.decisions)
    }
}
