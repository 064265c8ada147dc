//! `patchdex eval`

use std::path::PathBuf;

use super::Context;
use super::inputs::{Limit, ModelChoice};
use super::table::print_record;
use crate::eval::Evaluation;
use crate::{Result, Stride};

/// Measure a model's recall, distinct codes and decoding quality on your photos
///
/// Recall 10@K is the share of a query's 10 nearest patches, by pixel distance, that are among its K
/// nearest codes.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  patchdex eval photos/ --model mine.safetensors")]
pub(super) struct Args {
    /// Photos, or directories or archives of them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    model: ModelChoice,
    /// Take queries from these photos [default: every fifth photo, held out]
    #[arg(long, value_name = "PATH")]
    queries: Option<PathBuf>,
    /// The random patches to search, at most a tenth of those in the photos
    #[arg(long, value_name = "N", default_value_t = 1_000_000)]
    patches: usize,
    /// The stride at which photos are encoded to be decoded [default: the patch's side]
    #[arg(long, value_name = "N")]
    stride: Option<Stride>,
    /// The seed of the random patches
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    limit: Limit,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let model = self.model.open()?.on(context.device)?;
        let queries =
            self.queries.map(|path| self.limit.dataset([path], &context.console)).transpose()?;
        let evaluation = Evaluation {
            photos: &self.limit.dataset(&self.paths, &context.console)?,
            queries: queries.as_ref(),
            patches: self.patches,
            stride: self.stride.unwrap_or(model.tiling()),
            seed: self.seed,
        };
        let report = evaluation.run(&model, &context.console)?;
        context.console.clear();
        print_record(context.format, &report)
    }
}
