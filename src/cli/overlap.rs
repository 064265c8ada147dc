//! `patchdex overlap`

use std::path::{Path, PathBuf};

use serde_json::json;

use super::audit_options::AuditArgs;
use super::inputs::{Limit, check_named};
use super::table::{aligned, print_rows, save_csv};
use super::usage::UsageError;
use super::{Context, DONE, OVER_THE_LIMIT};
use crate::audit::{self, Affected, Overlap};
use crate::error::{FileError, ensure};
use crate::index::Index;
use crate::render::overlap_page;
use crate::rows::{GroupRow, OverlapSummary, PairRow};
use crate::snapshot::Snapshot;
use crate::support::{files, paths};
use crate::{Collection, Error, Progress, Result};

/// Find the photos that share a region, between sets or within one
///
/// It finds copies, crops and pasted parts at any angle, size, tone or view. A watermark, letterhead
/// or border that unrelated photos share makes no pair.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  patchdex overlap train/ test/ --html leaks.html --fail-over 0")]
pub(super) struct Args {
    /// Directories or archives of photos, or indexes. Each is compared with every later one, or the only
    /// one with itself
    #[arg(value_name = "SET", required = true)]
    sets: Vec<PathBuf>,
    /// Write one page on which to review the pairs
    #[arg(long, value_name = "OUT.html")]
    html: Option<PathBuf>,
    /// Write every photo's connected group to a CSV file. Each set is then compared with itself too
    #[arg(long, value_name = "OUT.csv")]
    groups: Option<PathBuf>,
    /// List what to remove: each photo that leaks into a later set, or in one set each duplicate
    /// that a file as good or better replaces
    #[arg(long, value_name = "OUT.txt")]
    drop: Option<PathBuf>,
    /// Write the counts, and the files that were not read, as JSON
    #[arg(long, value_name = "OUT.json")]
    summary: Option<PathBuf>,
    /// Exit with code 3 if more than this percentage of the later sets' photos is affected. Pictures that cannot
    /// be read count as affected
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    fail_over: Option<f64>,
    #[command(flatten)]
    limit: Limit,
    #[command(flatten)]
    audit: AuditArgs,
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    text.trim_end_matches('%')
        .parse()
        .ok()
        .filter(|p| (0.0..=100.0).contains(p))
        .ok_or("expected a number from 0 to 100")
}

/// How every HTML page that patchdex writes begins.
const REPORT_START: &str =
    "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta name=\"viewport\"";
/// The removals that are explained on standard error.
const MAX_PRINTED_REMOVALS: usize = 20;

/// Fails if `output` is a file inside one of `sets`, unless an earlier run wrote it, in which case it
/// begins with `signature`. It might be a label.
pub(super) fn check_outside_sets(
    output: &Path,
    signature: Option<&str>,
    sets: &[PathBuf],
) -> Result<()> {
    let Ok(target) = output.canonicalize() else { return Ok(()) };
    let forms = [target, paths::absolute(output)?];
    let mut roots = sets.iter().filter_map(|set| set.canonicalize().ok());
    let is_inside = roots.any(|root| forms.iter().any(|path| path.starts_with(&root)));
    let is_earlier_output = |signature: &str| {
        files::map(output).is_ok_and(|bytes| bytes.starts_with(signature.as_bytes()))
    };
    ensure!(
        !is_inside || signature.is_some_and(is_earlier_output),
        Error::file(output, FileError::OutputInSet)
    );
    Ok(())
}

impl Args {
    pub fn run(self, context: &Context) -> Result<u8> {
        let console = &context.console;
        let outputs = [
            (&self.html, "html", Some(REPORT_START)),
            (&self.groups, "csv", Some("path,group\n")),
            // A dataset's own lists of images look like this one.
            (&self.drop, "txt", None),
            (&self.summary, "json", Some("{\n  \"sets\": [")),
        ];
        for (path, extension, signature) in outputs {
            check_named(
                path.as_deref(),
                extension,
                self.sets.iter().chain(self.audit.list_inputs()),
            )?;
            path.iter().try_for_each(|path| check_outside_sets(path, signature, &self.sets))?;
        }
        let collections = self.open_sets(console)?;
        let sets: Vec<&Snapshot> = collections.iter().map(|set| &**set).collect();
        if self.drop.is_some() {
            for set in &sets {
                audit::check_listable(set.entries()?.iter().map(|entry| set.name(entry)))?;
            }
        }
        let mut options = self.audit.to_options();
        options.comparison.groups = self.groups.is_some();
        options.comparison.drop = self.drop.is_some();
        options.review = self.html.is_some();
        let overlap = audit::find_overlap(&sets, &options, console)?;

        let names: Vec<String> =
            self.sets.iter().map(|path| path.to_string_lossy().into()).collect();
        self.write_outputs(&overlap, &sets, &names, console)?;
        console.clear();

        let is_over_limit = self.fail_over.is_some_and(|limit| overlap.at_risk_percent() > limit);
        let printed = print_rows(context.format, overlap.pairs.iter().map(PairRow::from));
        // The verdict stands even if whoever reads the pairs has stopped.
        if !is_over_limit {
            printed?;
        }
        let removals = if self.drop.is_some() { &overlap.removals[..] } else { &[] };
        for removal in removals.iter().take(MAX_PRINTED_REMOVALS) {
            console.note(&format!("listed {removal}"));
        }
        if let Some(count @ 1..) = removals.len().checked_sub(MAX_PRINTED_REMOVALS) {
            console.note(&format!("listed {count} more; --summary and --html explain each"));
        }
        let rows = overlap.table.iter().map(|affected| affected.cells(&names));
        for line in aligned(&Affected::COLUMNS, rows) {
            console.note(&line);
        }
        // The verdict is about all sets but the first, or about the only one.
        let judged = if names.len() > 1 { &names[1..] } else { &names[..] };
        console.close_with(&format!("{}: {overlap}", judged.join(", ")), &overlap.account);
        Ok(if is_over_limit { OVER_THE_LIMIT } else { DONE })
    }

    /// The index of each set. Where a set is not one, a temporary one is made as the first index was.
    fn open_sets(&self, progress: &dyn Progress) -> Result<Vec<Collection>> {
        let first_index = self.sets.iter().find(|path| Index::exists(path));
        let template = first_index.map(Collection::open).transpose()?;
        let mut collections = Vec::new();
        for path in &self.sets {
            let collection = if Index::exists(path) {
                Collection::open(path)?
            } else {
                Collection::temporary()?
                    .range(self.limit.range)
                    .inherit_settings(template.as_deref())?
                    .max_pixels(self.limit.max_pixels)
                    .progress(progress)
                    .add(path)?
                    .commit()?
            };
            ensure!(collection.info().photos > 0, UsageError::EmptySet(path.clone()));
            collections.push(collection);
        }
        Ok(collections)
    }

    /// Writes the files that were asked for.
    fn write_outputs(
        &self,
        overlap: &Overlap,
        sets: &[&Snapshot],
        names: &[String],
        progress: &dyn Progress,
    ) -> Result<()> {
        if let Some(path) = &self.drop {
            files::write(path, &audit::format_path_list(&overlap.list_removed_paths())?)?;
        }
        if let Some(path) = &self.summary {
            let summary = json!(OverlapSummary::new(names, overlap));
            files::write(path, format!("{summary:#}\n").as_bytes())?;
        }
        if let Some(path) = &self.groups {
            let to_row = |&(path, group)| GroupRow { path: Path::to_string_lossy(path), group };
            save_csv(path, overlap.groups.iter().map(to_row))?;
        }
        // It comes last, since it alone has a limit of size.
        if let Some(path) = &self.html {
            files::write(path, overlap_page(sets, names, overlap, progress)?.as_bytes())?;
        }
        Ok(())
    }
}
