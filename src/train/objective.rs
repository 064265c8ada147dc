//! A recipe's batches and loss: what the encoder minimises at each step.
//!
//! Each [`Loss`] has its own kind of batch, in a module of its own. All add the same sparsity term.

use candle_core::{Device, Tensor};

use super::contrast::Contrast;
use super::even_coding::EvenCoding;
use super::fused::{AdamW, Network};
use super::neighbours::Neighbours;
use super::sampler::Sampler;
use super::views::Pairs;
use super::{Loss, Recipe};
use crate::model::pca::{Strength, Whitening};
use crate::support::random::{Generator, stream};
use crate::{Progress, Result};

/// The number of keypoint patches whose principal components are taken.
const WHITENING_SAMPLE: usize = 50_000;

/// The networks in training, and the data that they learn from.
pub(super) struct Objective<'a> {
    recipe: &'a Recipe,
    sampler: &'a Sampler<'a>,
    encoder: Network,
    /// The fixed linear map from pixels to the encoder's inputs.
    pub whitening: Whitening,
    /// The encoder's parameters, then those of any network that only helps to train it.
    pub variables: Vec<AdamW>,
    method: Method,
}

/// What draws the batches and computes their loss.
enum Method {
    Neighbours(Neighbours),
    Keypoints(Contrast),
    EvenCoding(EvenCoding),
}

impl<'a> Objective<'a> {
    pub fn new(
        recipe: &'a Recipe,
        sampler: &'a Sampler<'a>,
        device: &Device,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let architecture = &recipe.architecture;
        let width = architecture.shape.values();
        // A keypoint model's second branch is the mirror image of its first.
        let branches = if recipe.loss == Loss::Keypoints { 1 } else { architecture.branches };
        let encoder = Network { mlp: architecture.branch(), branches, sigmoid: true };
        let random = &mut stream(recipe.seed, "weights", 0);
        let mut variables = vec![AdamW::new(encoder.initial(random, device)?)?];
        let (method, whitening) = match recipe.loss {
            Loss::Neighbours => {
                let (neighbours, whitening) =
                    Neighbours::new(recipe, sampler, random, device, progress)?;
                variables.push(AdamW::new(neighbours.decoder.initial(random, device)?)?);
                (Method::Neighbours(neighbours), whitening)
            }
            Loss::Keypoints => {
                let pairs = Pairs::draw(sampler, recipe.steps, recipe.seed, progress)?;
                let sample = pairs.sample(WHITENING_SAMPLE, random);
                let whitening = Whitening::of(&sample, width, Strength::KEYPOINTS);
                (Method::Keypoints(Contrast::new(pairs, &whitening, device)?), whitening)
            }
            Loss::SampleWise | Loss::NodeWise => {
                (Method::EvenCoding(EvenCoding::default()), Whitening::none(width))
            }
        };
        Ok(Self { recipe, sampler, encoder, whitening, variables, method })
    }

    /// Up to `count` patches like those that were trained on, in random order.
    pub fn into_patches(self, count: usize, random: &mut Generator) -> Result<Vec<u8>> {
        if let Method::Keypoints(contrast) = &self.method {
            return Ok(contrast.pairs.sample(count, random));
        }
        // The training patches make room for the new ones.
        drop(self.method);
        self.sampler.spread(count, self.recipe.sampling.flip, random)
    }

    /// The loss on the batch of `step`.
    pub fn loss(&mut self, step: u64) -> Result<Tensor> {
        let recipe = self.recipe;
        let encoder = &self.encoder;
        let parameters = &self.variables[0].parameters;
        let (outputs, loss) = match &mut self.method {
            Method::Neighbours(neighbours) => {
                let decoder_parameters = &self.variables[1].parameters;
                neighbours.outputs_and_loss(
                    recipe,
                    step,
                    encoder,
                    parameters,
                    decoder_parameters,
                )?
            }
            Method::Keypoints(contrast) => {
                let random = &mut stream(recipe.seed, "batch", step);
                let outputs = contrast.outputs(encoder, parameters, recipe.batch, random)?;
                let loss = Contrast::loss(&outputs, step as f64 / recipe.steps as f64)?;
                (outputs, loss)
            }
            Method::EvenCoding(even_coding) => {
                let pixels = even_coding.batch(recipe, step, self.sampler, parameters.device())?;
                let outputs = encoder.forward(parameters, &pixels)?;
                let loss = EvenCoding::loss(&outputs, recipe.loss)?;
                (outputs, loss)
            }
        };
        // The second term of Eq. 23.
        let sparsity_weight = f64::from(recipe.alpha) / recipe.batch as f64;
        let sparsity = outputs.sum_all()?.affine(sparsity_weight, 0.0)?;
        Ok((loss + sparsity)?)
    }
}
