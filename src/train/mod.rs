//! Training a model with candle.
//!
//! 1. The encoder is trained in floats, on the batches and the loss of `objective.rs`.
//! 2. `quantise.rs` rounds it to the integers that define a code.
//! 3. `decoder.rs` fits a network from those codes to the patches that have them.
//! 4. `decoders/` fits the integer decoders and the refinement encoder.
//!
//! Only the first step keeps a checkpoint. `finish.rs` runs the others.

mod changes;
mod checkpoint;
mod contrast;
mod decoder;
mod decoders;
mod even_coding;
mod finish;
pub(crate) mod fused;
mod muon;
mod neighbours;
mod objective;
pub(crate) mod partition;
mod pool;
mod quantise;
mod recipe;
mod recipes;
pub(crate) mod sampler;
mod views;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use candle_core::{DType, Device, Tensor};

pub use self::changes::Changes;
use self::checkpoint::Run;
pub use self::decoders::fit_bundled_decoders;
pub use self::finish::Measurements;
use self::objective::Objective;
pub use self::recipe::{Decay, Fitting, Loss, Recipe, Sampling, Schedule};
use self::sampler::Sampler;
use crate::error::ensure;
use crate::{Dataset, Error, Model, Progress, Result, TrainingError};

/// The loss is read, averaged and checked once in this many steps, since reading it waits for a GPU.
const STEPS_PER_REPORT: u64 = 100;
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(60);

/// A training run. The same photos and recipe give the same model on any number of threads.
#[derive(Debug)]
pub struct Trainer {
    /// What to train.
    pub recipe: Recipe,
    /// A file that keeps the run's state, every minute and when it is cancelled.
    pub checkpoint: Option<PathBuf>,
    /// Whether to continue from that file.
    pub resume: bool,
    /// Where to train. A GPU rounds differently, and so gives another model than the CPU.
    pub device: crate::Device,
}

impl Trainer {
    /// A run of `recipe` that keeps no checkpoint.
    pub fn new(recipe: Recipe) -> Self {
        Self { recipe, checkpoint: None, resume: false, device: crate::Device::Auto }
    }

    /// Trains a model on `dataset`.
    pub fn run(&self, dataset: &Dataset, progress: &dyn Progress) -> Result<Model> {
        let recipe = &self.recipe;
        recipe.check()?;
        let mut run = Run::new(recipe, dataset);
        let resumed = self.checkpoint.as_deref().filter(|_| self.resume);
        if let Some(path) = resumed {
            // The wrong checkpoint is refused now, before any photo is read.
            run.restore(path, &[])?;
        }
        let device = self.device.gpu()?.unwrap_or(Device::Cpu);
        // Inside the pool, each step's many small parallel calls need no hand-over between threads.
        rayon::scope(|_| {
            let sampler = Sampler::new(dataset, recipe.architecture.shape, progress);
            let mut objective = Objective::new(recipe, &sampler, &device, progress)?;
            if let Some(path) = resumed {
                run.restore(path, &objective.variables)?;
            }
            let outcome = self.train_encoder(&mut objective, &mut run, &device, progress);
            if matches!(outcome, Ok(()) | Err(Error::Cancelled)) {
                self.save(&run, &objective)?;
            }
            outcome?;
            finish::finish(recipe, objective, &sampler, &device, progress)
        })
    }

    fn save(&self, run: &Run, objective: &Objective) -> Result<()> {
        match &self.checkpoint {
            Some(path) => run.save(path, &objective.variables),
            None => Ok(()),
        }
    }

    /// Takes the steps that are left of `run`.
    fn train_encoder(
        &self,
        objective: &mut Objective,
        run: &mut Run,
        device: &Device,
        progress: &dyn Progress,
    ) -> Result<()> {
        let Recipe { steps, schedule, .. } = self.recipe;
        progress.stage("Training the encoder", steps);
        progress.tick(run.step)?;
        let mut saved = Instant::now();
        while run.step < steps {
            let first = run.step;
            let mut total = Tensor::zeros((), DType::F32, device)?;
            while run.step < steps.min(first + STEPS_PER_REPORT) {
                let loss = objective.loss(run.step)?;
                let gradients = loss.backward()?;
                let rate = schedule.rate_at(run.step, steps);
                for variable in &objective.variables {
                    variable.step(&gradients, run.step, rate, schedule.weight_decay)?;
                }
                total = (total + loss.detach())?;
                run.step += 1;
                progress.tick(1)?;
            }
            let loss = total.to_scalar::<f32>()? / (run.step - first) as f32;
            ensure!(loss.is_finite(), TrainingError::LossDiverged { step: run.step });
            progress.status(&format!("loss {loss:.3}"));
            if saved.elapsed() > CHECKPOINT_INTERVAL {
                self.save(run, objective)?;
                saved = Instant::now();
            }
        }
        Ok(())
    }
}
