//! The batches and the loss of the `search` recipe.
//!
//! A batch has random patches, the *anchors*, and some of the nearest neighbours of each. Its loss is
//! the sum of four terms:
//!
//! 1. The neighbour loss: patches that are close in pixels get close codes.
//! 2. Evenness: the anchors' codes repel each other (Eq. 21).
//! 3. Distortion: a helper decoder must rebuild each anchor from its code. It is not kept.
//! 4. Softness: outputs are pushed towards 0 and 1, more strongly as the run goes on.

use candle_core::{DType, Device, Tensor};

use super::Recipe;
use super::decoder::{UNIT, centred};
use super::fused::{Network, neighbour_loss, repulsion};
use super::pool::Pool;
use super::sampler::Sampler;
use crate::model::Mlp;
use crate::model::pca::{Strength, Whitening};
use crate::support::random::{Generator, stream};
use crate::{Progress, Result};

/// The weights of the terms, where the neighbour loss has 1. The last is reached at the end of the run.
const EVENNESS_WEIGHT: f64 = 3.0;
const DISTORTION_WEIGHT: f64 = 2.0;
const SOFTNESS_WEIGHT: f64 = 2.0;
/// Added to a distance in bits before its logarithm is taken.
const EVENNESS_FLOOR: f32 = 0.01;
/// Added to a mean squared error, of pixels from 0 to 1, before its logarithm is taken.
const DISTORTION_FLOOR: f64 = 1e-3;
/// The helper decoder's hidden units.
const DECODER_HIDDEN: usize = 256;

pub(super) struct Neighbours {
    /// A row of bytes for each patch of the pool, on the device.
    patches: Tensor,
    pool: Pool,
    whitening: Network,
    whitening_parameters: Tensor,
    /// The helper decoder.
    pub decoder: Network,
}

impl Neighbours {
    /// Draws the pool and finds its neighbours. Also returns the whitening of its patches.
    pub fn new(
        recipe: &Recipe,
        sampler: &Sampler,
        random: &mut Generator,
        device: &Device,
        progress: &dyn Progress,
    ) -> Result<(Self, Whitening)> {
        let architecture = &recipe.architecture;
        let width = architecture.shape.values();
        progress.stage("Reading photos", 0);
        let patches = Pool::draw(sampler, architecture.shape, recipe.steps, random)?;
        let pool = Pool::new(&patches, width, recipe.steps, device, progress)?;
        let whitening = Whitening::of(&patches, width, Strength::TILES);
        let neighbours = Self {
            patches: Tensor::from_vec(patches, ((), width), device)?,
            pool,
            whitening: Network::single(whitening.mlp.clone()),
            whitening_parameters: Tensor::new(&whitening.parameters[..], device)?,
            decoder: Network::single(Mlp(vec![architecture.bits, DECODER_HIDDEN, width])),
        };
        Ok((neighbours, whitening))
    }

    /// The encoder's outputs for the anchors of `step`, and the loss of its batch.
    pub fn outputs_and_loss(
        &self,
        recipe: &Recipe,
        step: u64,
        encoder: &Network,
        encoder_parameters: &Tensor,
        decoder_parameters: &Tensor,
    ) -> Result<(Tensor, Tensor)> {
        let count = recipe.batch;
        let chosen = self.pool.batch(count, &mut stream(recipe.seed, "batch", step));
        let chosen = Tensor::new(chosen, self.patches.device())?;
        let pixels = self.patches.index_select(&chosen, 0)?.to_dtype(DType::F32)?;
        let inputs = self.whitening.forward(&self.whitening_parameters, &pixels)?;
        let outputs = encoder.forward(encoder_parameters, &inputs)?;
        let anchors = outputs.narrow(0, 0, count)?;

        let decoded = self.decoder.forward(decoder_parameters, &hard_signs(&anchors)?)?;
        let wanted = centred(&pixels.narrow(0, 0, count)?)?;
        let errors = (decoded - wanted)?.sqr()?.mean(1)?;
        let distortion = errors.affine(UNIT * UNIT, DISTORTION_FLOOR)?.log()?.mean_all()?;
        // y · (1 − y) is zero at 0 and at 1.
        let softness = (&anchors * anchors.affine(-1.0, 1.0)?)?.mean_all()?;
        let terms = [
            neighbour_loss(&outputs, &pixels, count)?,
            (repulsion(&anchors, EVENNESS_FLOOR)? * EVENNESS_WEIGHT)?,
            (distortion * DISTORTION_WEIGHT)?,
            (softness * (SOFTNESS_WEIGHT * step as f64 / recipe.steps as f64))?,
        ];
        Ok((anchors, Tensor::stack(&terms, 0)?.sum_all()?))
    }
}

/// The outputs rounded to -1 or 1, with the gradient that they would have unrounded.
fn hard_signs(outputs: &Tensor) -> candle_core::Result<Tensor> {
    let soft = outputs.affine(2.0, -1.0)?;
    (soft.sign()? - &soft)?.detach() + soft
}
