//! `patchdex study`

use std::path::PathBuf;

use clap::ValueEnum;

use super::Context;
use super::inputs::Limit;
use super::table::print_rows;
use crate::rows::FindingRow;
use crate::study::{Experiment, Finding, Study};
use crate::{Model, Progress, Result};

/// Reproduce the figures of the even-coding paper on your photos
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  patchdex study photos/ -o figures/\n  \
                        patchdex study photos/ -o figures/ --only tuning,similarity")]
pub(super) struct Args {
    /// Photos, or directories or archives of them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The directory for the figures and index.html
    #[arg(short, long, value_name = "DIRECTORY")]
    output: PathBuf,
    /// The experiments to run [default: all]
    #[arg(long, value_enum, value_delimiter = ',', value_name = "NAME")]
    only: Vec<Experiment>,
    /// The colour model
    #[arg(long, value_name = "M", default_value = "paper")]
    model: PathBuf,
    /// The grey model [default: one trained now by the paper-gray recipe]
    #[arg(long, value_name = "M")]
    gray_model: Option<PathBuf>,
    /// The model of Appendix G [default: one trained now by the paper-decoder recipe]
    #[arg(long, value_name = "M")]
    decoder_model: Option<PathBuf>,
    /// The steps of each network that is trained now [default: 30000; 3000 to 12000 for two pixels]
    #[arg(long, value_name = "N")]
    steps: Option<u64>,
    /// The random patches to measure
    #[arg(long, value_name = "N", default_value_t = 1_000_000)]
    patches: usize,
    /// The seed of every random choice
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    limit: Limit,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let study = Study {
            photos: &self.limit.dataset(&self.paths, &context.console)?,
            color: Model::open(&self.model)?,
            gray: self.gray_model.map(Model::open).transpose()?,
            decoder: self.decoder_model.map(Model::open).transpose()?,
            steps: self.steps,
            patches: self.patches,
            seed: self.seed,
            device: context.device,
        };
        let experiments =
            if self.only.is_empty() { Experiment::value_variants() } else { &self.only };
        let findings = study.run(experiments, &self.output, &context.console)?;
        context.console.clear();
        context
            .console
            .note(&format!("the figures are in {}", self.output.join("index.html").display()));
        let rows = findings.iter().map(|Finding { figure, quantity, paper, measured }| {
            FindingRow { figure, quantity, paper, measured: *measured }
        });
        print_rows(context.format, rows)
    }
}
