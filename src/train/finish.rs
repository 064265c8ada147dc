//! The end of a run: quantise the encoder, measure it, and fit its decoders.

use candle_core::Device;
use patchdex_index::Code;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::decoder::{self, Means};
use super::decoders::fit_decoders;
use super::objective::Objective;
use super::quantise::{Rounder, quantise};
use super::sampler::Sampler;
use super::{Loss, Recipe};
use crate::keypoint::mirrored_branch;
use crate::model::pca::Moments;
use crate::model::weights::Wiring;
use crate::model::{Description, Encoder, Instructions, Model};
use crate::support::random::stream;
use crate::{Progress, Result, TrainingError};

/// The patches that guide quantisation; as many again are measured.
const SAMPLE: usize = 50_000;
/// An encoder with fewer distinct codes than this has collapsed, unless it has very few bits.
const MIN_CODES: usize = 16;
/// The decoder's patches are held in memory. Large ones are fewer, to stay within this.
const MAX_PATCH_BYTES: usize = 1 << 30;
const HISTOGRAM_BINS: usize = 50;
/// A float output counts as binary if it is at least this far from 0.5.
const BINARY_MARGIN: f32 = 0.45;

/// What is measured on the training photos at the end of a run, and kept in the model.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Measurements {
    /// The mean number of bits set in a code.
    pub bits_set: f64,
    /// The share of float outputs within 0.05 of 0 or 1.
    pub binary_outputs: f64,
    /// The share of bits that quantisation left as they were.
    pub quantised_agreement: f64,
    /// The patches that the decoder was fitted on.
    pub patches: usize,
    /// The distinct codes among them.
    pub distinct_codes: usize,
    /// How many float outputs fell in each fiftieth of 0..1.
    pub output_histogram: Vec<u64>,
}

impl Measurements {
    /// Those kept in `model`.
    pub fn of(model: &Model) -> Option<Self> {
        Self::deserialize(&model.training()["measured"]).ok()
    }

    /// From each branch's float logits on the first `sample` patches, and the codes of all.
    fn new(logits: &[Vec<f32>], sample: usize, codes: &[Code], distinct_codes: usize) -> Self {
        let mut output_histogram = vec![0; HISTOGRAM_BINS];
        let mut binary = 0;
        let mut agreed = 0;
        let bits_per_branch = logits[0].len() / sample;
        for (branch, logits) in logits.iter().enumerate() {
            for (code, logits) in codes.iter().zip(logits.chunks(bits_per_branch)) {
                for (bit, &logit) in (branch * bits_per_branch..).zip(logits) {
                    let output = 1.0 / (1.0 + (-logit).exp());
                    let bin = (output * HISTOGRAM_BINS as f32) as usize;
                    output_histogram[bin.min(HISTOGRAM_BINS - 1)] += 1;
                    binary += u32::from((output - 0.5).abs() >= BINARY_MARGIN);
                    agreed += u32::from(code.bit(bit) == (logit > 0.0));
                }
            }
        }
        let total = (logits.len() * logits[0].len()) as f64;
        let set: u64 = codes.iter().map(|code| u64::from(code.count_ones())).sum();
        Self {
            bits_set: set as f64 / codes.len() as f64,
            binary_outputs: f64::from(binary) / total,
            quantised_agreement: f64::from(agreed) / total,
            patches: codes.len(),
            distinct_codes,
            output_histogram,
        }
    }
}

/// Makes a model of the trained `objective`.
pub(super) fn finish(
    recipe: &Recipe,
    objective: Objective,
    sampler: &Sampler,
    device: &Device,
    progress: &dyn Progress,
) -> Result<Model> {
    let architecture = recipe.architecture.clone();
    let shape = architecture.shape;
    let width = shape.values();
    let mlp = architecture.branch();
    let trained = objective.variables[0].parameters.to_vec1::<f32>()?;
    // With the whitening folded into its first layer, a branch takes raw bytes.
    let fold = |branch| objective.whitening.fold(&mlp, branch);
    let floats: Vec<Vec<f32>> = trained.chunks(mlp.parameters()).map(fold).collect();

    progress.stage("Quantising", floats.len() as u64);
    let wanted = recipe.fitting.patches.min(MAX_PATCH_BYTES / width);
    let patches = objective.into_patches(wanted, &mut stream(recipe.seed, "finish", 0))?;
    let count = patches.len() / width;
    let sample = SAMPLE.min(count);
    // The first patches are measured, and the last guide the quantisation.
    let inputs: Vec<f32> = patches[..sample * width].iter().map(|&value| value.into()).collect();
    let guides = &patches[(count - sample) * width..];
    let rounder = Rounder::new(Moments::of(guides, width), Wiring::encoder(shape.row()))?;
    let branches = floats.par_iter().map(|parameters| {
        progress.tick(1)?;
        let branch = quantise(&mlp, parameters, guides, &rounder)?;
        let logits = mlp.forward(parameters, &inputs);
        Ok((branch, logits))
    });
    let (mut branches, logits): (Vec<_>, Vec<_>) = branches.collect::<Result<_>>()?;
    if recipe.loss == Loss::Keypoints {
        branches.push(mirrored_branch(&branches[0]));
    }
    let encoder = Encoder::new(shape, &branches).expect("quantised units are safe");

    progress.stage("Averaging patches by code", 0);
    let codes = encoder.encode_patches(Instructions::fastest(), shape, &patches);
    let means = Means::of(&codes, &patches);
    drop(patches);
    let distinct = means.codes.len();
    if distinct < MIN_CODES.min(architecture.bits) {
        return Err(TrainingError::Collapsed { patch_count: count, code_count: distinct }.into());
    }
    let measured = Measurements::new(&logits, sample, &codes, distinct);
    let decoder = decoder::fit(recipe, means, device, progress)?;
    let training = serde_json::json!({"recipe": recipe, "measured": measured});
    let description = Description { name: recipe.name.clone(), architecture, training };
    let model = Model::new(&description, &branches, &decoder, None)?;
    if recipe.decoder_steps == 0 {
        return Ok(model);
    }
    let decoders =
        fit_decoders(&model, sampler, recipe.decoder_steps, recipe.seed, device, progress)?;
    Model::new(&description, &branches, &decoder, Some(&decoders))
}
