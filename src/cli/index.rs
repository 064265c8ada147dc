//! `patchdex index`

use std::path::PathBuf;
use std::time::Instant;

use super::Context;
use super::inputs::{Limit, ModelChoice, check_named, read_list};
use super::table::{Format, print_record, save_csv};
use crate::collection::Summary;
use crate::rows::IndexRow;
use crate::support::names;
use crate::{Collection, KeypointModel, Progress, Result, Stride};

/// Build an index of photos, patches or codes, or bring one up to date
///
/// On an existing index, only new and changed photos are encoded, and an interrupted build goes on
/// from its last commit.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  patchdex index photos/ more.zip -o photos.pdx")]
pub(super) struct Args {
    /// Photos, directories, tar, zip or Parquet files of photos, or .npy files of images, patches or codes
    #[arg(value_name = "PATH", required_unless_present = "files_from")]
    paths: Vec<PathBuf>,
    /// The index's directory
    #[arg(short, long, value_name = "INDEX")]
    output: PathBuf,
    #[command(flatten)]
    model: ModelChoice,
    /// A model of `train --recipe keypoints`, by which regions are found [default: the bundled one]
    #[arg(long, value_name = "FILE")]
    keypoint_model: Option<PathBuf>,
    /// The step between patches, in pixels [default: their side, 5 for the bundled models]
    #[arg(long, value_name = "N")]
    stride: Option<Stride>,
    /// Keep the pixels too, so that hits can be ranked by true distance
    #[arg(long)]
    pixels: bool,
    /// Keep a refinement code with each patch, for closer decoding, and for ranking without pixels; an existing index gains them
    #[arg(long)]
    refine: bool,
    /// Drop the photos below each PATH whose files are gone
    #[arg(long)]
    prune: bool,
    /// Fail at the first photo that cannot be read, instead of skipping it
    #[arg(long)]
    strict: bool,
    /// Build share I of N, counted from 0, to be joined with `merge`
    #[arg(long, value_name = "I/N", value_parser = parse_shard)]
    shard: Option<(usize, usize)>,
    /// Keep an HNSW graph too, for `query --engine hnsw`
    #[arg(long)]
    hnsw: bool,
    /// Read more paths from FILE, one to a line or ended by NUL; - is standard input
    #[arg(long, value_name = "FILE")]
    files_from: Option<PathBuf>,
    /// Write the skipped files, with their causes, to a CSV file
    #[arg(long, value_name = "OUT.csv")]
    skipped: Option<PathBuf>,
    #[command(flatten)]
    limit: Limit,
}

fn parse_shard(text: &str) -> Result<(usize, usize), &'static str> {
    const EXPECTED: &str = "expected I/N with I from 0 to N-1, such as 0/4";
    let (index, count) = text.split_once('/').ok_or(EXPECTED)?;
    let index: u32 = index.parse().map_err(|_| EXPECTED)?;
    let count: u32 = count.parse().map_err(|_| EXPECTED)?;
    if index < count { Ok((index as usize, count as usize)) } else { Err(EXPECTED) }
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let start = Instant::now();
        let listed = self.files_from.as_deref().map(read_list).transpose()?.unwrap_or_default();
        let inputs = self.paths.iter().chain(&listed).chain(&self.files_from);
        check_named(self.skipped.as_deref(), "csv", inputs)?;
        let (share, shares) = self.shard.unwrap_or((0, 1));
        let mut builder = Collection::builder(&self.output)
            .model(self.model.chosen()?)
            .keypoint_model(self.keypoint_model.as_ref().map(KeypointModel::open).transpose()?)
            .stride(self.stride.map(Stride::get))
            .pixels(self.pixels)
            .refine(self.refine)
            .hnsw(self.hnsw)
            .prune(self.prune)
            .strict(self.strict)
            .shard(share, shares)
            .max_pixels(self.limit.max_pixels)
            .range(self.limit.range)
            .device(context.device)
            .progress(&context.console)
            .add_listed(&listed)?;
        for path in &self.paths {
            builder = builder.add(path)?;
        }
        let outcome = builder.run();
        if let Some(path) = &self.skipped {
            save_csv(path, context.console.get_skip_report().unread)?;
        }
        let summary = outcome?;
        let seconds = start.elapsed().as_secs_f64();
        context.console.clear();
        self.print_summary(summary, seconds, context)
    }

    fn print_summary(&self, summary: Summary, seconds: f64, context: &Context) -> Result<()> {
        let info = Collection::open(&self.output)?.info();
        if context.format == Format::Table {
            let index = self.output.display();
            let patches = names::count(info.patches);
            let size = names::size(info.bytes);
            context.console.note(&format!("{index}: {patches} patches in {size}"));
        }
        let record = IndexRow {
            photos: info.photos,
            patches: info.patches,
            distinct_codes: info.distinct_codes,
            segments: info.segments,
            bytes: info.bytes,
            model: info.model,
            stride: info.stride,
            pixels: info.pixels,
            hnsw: info.hnsw,
            encoded: summary.encoded,
            unchanged: summary.unchanged,
            pruned: summary.pruned,
            skipped: summary.skipped.values().sum(),
            seconds,
            patches_per_second: (summary.added_patches as f64 / seconds) as u64,
            moved: summary.moved,
            skipped_by_cause: summary.skipped,
            passed_over: summary.passed_over,
            keypoints: info.keypoints,
            range: info.range,
            refined: info.refined,
        };
        print_record(context.format, &record)
    }
}
