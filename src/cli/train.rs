//! `patchdex train`

use std::path::PathBuf;
use std::time::Instant;

use clap::builder::PossibleValuesParser;

use super::Context;
use super::inputs::{Limit, check_named, check_output};
use super::table::print_record;
use super::usage::UsageError;
use crate::error::ensure;
use crate::rows::TrainRow;
use crate::support::files;
use crate::train::{Changes, Measurements, Recipe, Trainer};
use crate::{Error, Progress, Result};

/// Train a model on your photos
///
/// The run keeps a checkpoint beside the model, which --resume continues after Ctrl-C or a crash.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  patchdex train photos/ -o mine.safetensors --steps 3000")]
pub(super) struct Args {
    /// Photos, or directories or archives of them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The model to write
    #[arg(short, long, value_name = "MODEL.safetensors")]
    output: PathBuf,
    /// What to train, and how
    #[arg(long, value_name = "R", default_value = "search", value_parser = PossibleValuesParser::new(Recipe::NAMES))]
    recipe: String,
    /// The optimiser's steps; 3000 give a useful model in about a minute [default: the recipe's, 180000
    /// for `search`]
    #[arg(long, value_name = "N")]
    steps: Option<u64>,
    /// The seed of every random choice
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Go on from the checkpoint of the same command
    #[arg(long)]
    resume: bool,
    #[command(flatten)]
    limit: Limit,
    #[command(flatten)]
    changes: Changes,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let start = Instant::now();
        let recipe = self.recipe()?;
        let dataset = self.limit.dataset(&self.paths, &context.console)?;
        check_output(&self.output, &dataset, &self.paths)?;
        check_named(Some(&self.output), "safetensors", &self.paths)?;
        let checkpoint = self.checkpoint()?;
        let trainer = Trainer {
            recipe,
            checkpoint: Some(checkpoint.clone()),
            resume: self.resume,
            device: context.device,
        };
        let outcome = trainer.run(&dataset, &context.console).and_then(|model| {
            model.save(&self.output)?;
            Ok(model)
        });
        match outcome {
            // There is nothing to resume after a run that has ended, or whose training itself failed.
            Ok(_) | Err(Error::Training(_)) => drop(std::fs::remove_file(&checkpoint)),
            Err(_) if checkpoint.exists() => {
                context.console.note("the run is saved; add --resume to go on")
            }
            Err(_) => {}
        }
        let model = outcome?;
        context.console.clear();
        let Measurements { bits_set, binary_outputs, patches, distinct_codes, .. } =
            Measurements::of(&model).unwrap_or_default();
        let record = TrainRow {
            path: self.output.to_string_lossy(),
            model: model.name(),
            steps: trainer.recipe.steps,
            bits_set,
            binary_outputs,
            patches,
            distinct_codes,
            seconds: start.elapsed().as_secs_f64(),
        };
        print_record(context.format, &record)
    }

    fn recipe(&self) -> Result<Recipe> {
        let mut recipe = Recipe { seed: self.seed, ..Recipe::named(&self.recipe)? };
        if let Some(steps) = self.steps {
            recipe = recipe.with_steps(steps);
        }
        self.changes.apply(&mut recipe);
        Ok(recipe)
    }

    /// The checkpoint's path. One must exist for --resume, and for nothing else.
    fn checkpoint(&self) -> Result<PathBuf> {
        let path = self.output.with_added_extension("checkpoint");
        files::check_output(&path, &self.paths)?;
        ensure!(self.resume || !path.exists(), UsageError::CheckpointExists(path));
        ensure!(!self.resume || path.exists(), UsageError::MissingCheckpoint(path));
        Ok(path)
    }
}
