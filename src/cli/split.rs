//! `patchdex split`

use std::path::PathBuf;

use super::Context;
use super::audit_options::AuditArgs;
use super::inputs::{Limit, check_named};
use super::overlap::check_outside_sets;
use super::table::{aligned, print_rows, save_csv};
use crate::audit::split::{ClassCount, Outcome, Ratios, Split};
use crate::photo::SkipReport;
use crate::{Progress, Result};

/// The classes whose counts are printed.
const MAX_PRINTED_CLASSES: usize = 1000;

/// Write a new dataset in which photos that share content are all on one side
///
/// Masks, label files, tables and COCO files follow their photos, and Parquet and tar files keep
/// their format. If a label cannot be assigned, nothing is written. The input is never changed.
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("destination").required(true),
    after_help = "Example:\n  patchdex split dataset/ -o clean/ --ratios train=80,test=20 --unique"
)]
pub(super) struct Args {
    /// The directories or files of the dataset
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The new dataset's directory
    #[arg(short, long, value_name = "DIRECTORY", group = "destination")]
    output: Option<PathBuf>,
    /// Write only each photo's set, group and class, to a CSV file
    #[arg(long, value_name = "OUT.csv", group = "destination")]
    manifest: Option<PathBuf>,
    /// The sets and their shares
    #[arg(long, value_name = "SET=SHARE,...", default_value = Ratios::USUAL)]
    ratios: Ratios,
    /// Make K equal sets for cross-validation: fold0, fold1 and so on
    #[arg(long, value_name = "K", conflicts_with = "ratios", value_parser = parse_folds)]
    folds: Option<Ratios>,
    /// Leave out each duplicate that a file as good or better replaces
    #[arg(long)]
    unique: bool,
    /// Write photos as hard links. Editing one in place then changes the input too
    #[arg(long, conflicts_with = "manifest")]
    link: bool,
    /// The seed of the assignment
    #[arg(long, value_name = "N", default_value_t = Split::default().seed)]
    seed: u64,
    #[command(flatten)]
    limit: Limit,
    #[command(flatten)]
    audit: AuditArgs,
}

fn parse_folds(text: &str) -> Result<Ratios, Box<dyn std::error::Error + Send + Sync>> {
    Ok(Ratios::from_fold_count(text.parse()?)?)
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let Self { paths, output, manifest, unique, link, seed, .. } = self;
        let Limit { max_pixels, range } = self.limit;
        let (ratios, audit) = (self.folds.unwrap_or(self.ratios), self.audit.to_options());
        let split = Split { ratios, audit, unique, link, seed, max_pixels, range };
        let console = &context.console;
        check_named(manifest.as_deref(), "csv", paths.iter().chain(self.audit.list_inputs()))?;
        manifest.iter().try_for_each(|path| {
            check_outside_sets(path, Some("path,set,group,class\n"), &paths)
        })?;
        let outcome = match &output {
            Some(output) => split.run(&paths, output, console),
            None => split.plan(&paths, console),
        };
        // The search for photos passed over the labels, which the outcome accounts for.
        console.close_with("", &SkipReport::default());
        let Outcome { sets, dropped, account, classes, omitted, assignments } = outcome?;
        manifest.iter().try_for_each(|path| save_csv(path, assignments.iter().cloned()))?;
        console.clear();

        omitted.iter().for_each(|omission| console.warn(&format!("left out {omission}")));
        if !classes.is_empty() {
            let columns: Vec<&str> =
                ["class"].into_iter().chain(sets.iter().map(|set| &*set.set)).collect();
            let to_row = |ClassCount { class, counts }: &ClassCount| {
                [class.clone()]
                    .into_iter()
                    .chain(counts.iter().map(usize::to_string))
                    .collect::<Vec<_>>()
            };
            aligned(&columns, classes.iter().take(MAX_PRINTED_CLASSES).map(to_row))
                .iter()
                .for_each(|line| console.note(line));
        }
        if let Some(count @ 1..) = classes.len().checked_sub(MAX_PRINTED_CLASSES) {
            console.note(&format!("and {count} more classes; --manifest lists each photo's"));
        }
        let photo_count: usize = sets.iter().map(|set| set.photos).sum();
        let mut verdict =
            format!("{}: {photo_count} photos", output.or(manifest).unwrap_or_default().display());
        if let Some(unlabeled) = sets.get(split.ratios.count_sets()) {
            verdict += &format!(
                ", of which {} have no label and stay apart in {}",
                unlabeled.photos, unlabeled.set
            );
        }
        if unique {
            verdict += &format!(", without {dropped} copies");
        }
        if !omitted.is_empty() {
            verdict += &format!("; left out {} file(s) or record(s)", omitted.len());
        }
        if !account.is_empty() {
            verdict += &format!("; {account}");
        }
        print_rows(context.format, sets)?;
        console.close_with(&verdict, &account);
        Ok(())
    }
}
