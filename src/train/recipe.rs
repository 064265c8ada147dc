//! Recipes: everything that decides what a training run does.

use serde::{Deserialize, Serialize};

use crate::error::{RequestError, ensure, ensure_range};
use crate::model::Architecture;
use crate::{Code, Result, keypoint};

const MAX_BATCH: usize = 4096;
/// A run of fewer steps than this fits its decoder on fewer patches, down to the least.
const FULL_FITTING_STEPS: f64 = 30_000.0;
const MIN_FITTING_PATCHES: usize = 20_000;
/// A run has at least this many steps of its encoder for each step of an integer decoder.
const STEPS_PER_DECODER_STEP: u64 = 5;
/// With fewer steps than this the integer decoders would be poor, so a run fits none.
const MIN_DECODER_STEPS: u64 = 200;

/// What the encoder is trained to minimise. Each adds the sparsity term of Eq. 23.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Loss {
    /// Even coding, with terms that keep similar patches close and make codes decodable
    Neighbours,
    /// The codes of different patches repel each other (Eq. 21)
    SampleWise,
    /// The responses of different nodes repel each other (Eq. 22)
    NodeWise,
    /// Two views of a keypoint get nearer codes than other keypoints do
    Keypoints,
}

/// How the learning rate changes over a run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Decay {
    /// It stays.
    Constant,
    /// It halves in the middle.
    Halve,
    /// It falls by a half cosine to this share.
    Cosine(f32),
}

/// The settings of AdamW, which is Adam when the weight decay is zero.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    /// The first learning rate.
    pub rate: f32,
    /// How it changes.
    pub decay: Decay,
    /// The decoupled weight decay.
    pub weight_decay: f32,
}

impl Schedule {
    pub(crate) const ADAM: Self = Self { rate: 1e-3, decay: Decay::Constant, weight_decay: 0.0 };

    /// The learning rate at `step` of `steps`.
    pub(crate) fn rate_at(&self, step: u64, steps: u64) -> f32 {
        let done = step as f32 / steps as f32;
        let share = match self.decay {
            Decay::Halve if done >= 0.5 => 0.5,
            Decay::Constant | Decay::Halve => 1.0,
            Decay::Cosine(end) => {
                end + (1.0 - end) * (1.0 + (done * std::f32::consts::PI).cos()) / 2.0
            }
        };
        self.rate * share
    }
}

/// How the paper's losses draw patches: a round at a time, which batches then use up.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sampling {
    /// Photos in a round, drawn at random.
    pub photos: usize,
    /// Random patches from each.
    pub per_photo: usize,
    /// Whether a round is shuffled, or a batch holds the patches of a few photos.
    pub shuffle: bool,
    /// Whether half of the photos are mirrored.
    pub flip: bool,
}

/// How the decoder is fitted once the encoder is fixed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fitting {
    /// The random patches that are averaged by code.
    pub patches: usize,
    /// Codes in a batch.
    pub batch: usize,
    /// Passes over the distinct codes.
    pub epochs: usize,
    /// The fewest steps to take, for encoders with so few distinct codes that an epoch is short.
    pub min_steps: u64,
    /// The optimiser.
    pub schedule: Schedule,
}

/// A complete description of a training run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    /// The name of the recipe that this one started from.
    pub name: String,
    /// The sizes of the networks.
    pub architecture: Architecture,
    /// The loss.
    pub loss: Loss,
    /// The weight of the sparsity term: α in Eq. 23.
    pub alpha: f32,
    /// The encoder's optimiser steps.
    pub steps: u64,
    /// Patches in a batch. With [`Loss::Neighbours`], each brings eight companions, and with
    /// [`Loss::Keypoints`] its other view.
    pub batch: usize,
    /// The encoder's optimiser.
    pub schedule: Schedule,
    /// How the paper's losses draw patches.
    pub sampling: Sampling,
    /// How the decoder is fitted.
    pub fitting: Fitting,
    /// The steps of each integer decoder, and of the refinement encoder. With 0 the model has none of
    /// them, and decodes with the network of `fitting`.
    #[serde(default)]
    pub decoder_steps: u64,
    /// The seed of every random choice.
    pub seed: u64,
}

impl Recipe {
    /// The recipe at another length. A shorter run spends less on its decoders too.
    #[must_use]
    pub fn with_steps(mut self, steps: u64) -> Self {
        let share = (steps as f64 / FULL_FITTING_STEPS).min(1.0);
        self.fitting.patches =
            ((self.fitting.patches as f64 * share) as usize).max(MIN_FITTING_PATCHES);
        self.fitting.min_steps = (self.fitting.min_steps as f64 * share.sqrt()) as u64;
        let decoder_steps = self.decoder_steps.min(steps / STEPS_PER_DECODER_STEP);
        self.decoder_steps = if decoder_steps < MIN_DECODER_STEPS { 0 } else { decoder_steps };
        self.steps = steps;
        self
    }

    /// Fails if a setting is out of range.
    pub(crate) fn check(&self) -> Result<()> {
        self.architecture.check()?;
        let Self { alpha, batch, sampling, fitting, .. } = *self;
        let Architecture { shape, branches, bits, .. } = self.architecture;
        ensure!(
            self.loss != Loss::Keypoints
                || (shape, branches, bits) == (keypoint::SHAPE, 2, Code::BITS),
            RequestError::KeypointArchitecture { side: keypoint::SHAPE.side }
        );
        ensure_range!("the number of steps", self.steps, 1, 1e15);
        ensure!(
            alpha.is_finite() && alpha >= 0.0,
            RequestError::InvalidFloat { name: "α", bound: "of 0 or more", actual: alpha }
        );
        check_optimiser(batch, self.schedule)?;
        check_optimiser(fitting.batch, fitting.schedule)?;
        ensure_range!("the batch", batch, 2, sampling.photos * sampling.per_photo);
        ensure_range!("the decoder's patches", fitting.patches, 1, 1e15);
        Ok(())
    }
}

fn check_optimiser(batch: usize, Schedule { rate, .. }: Schedule) -> Result<()> {
    ensure_range!("the batch", batch, 2, MAX_BATCH);
    ensure!(
        rate.is_finite() && rate > 0.0,
        RequestError::InvalidFloat { name: "the learning rate", bound: "above 0", actual: rate }
    );
    Ok(())
}
