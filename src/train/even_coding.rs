//! The batches and the losses of the paper's own recipes (Eq. 21 and 22).
//!
//! Patches are drawn a round at a time, and successive batches use a round up in order.

use candle_core::{DType, Device, Tensor};

use super::fused::repulsion;
use super::sampler::Sampler;
use super::{Loss, Recipe};
use crate::Result;
use crate::support::random::stream;

/// The paper's ε, which lets patches share a code.
const EPSILON: f32 = 1e-38;

#[derive(Default)]
pub(super) struct EvenCoding {
    current: Option<Round>,
}

struct Round {
    number: u64,
    /// A row of bytes for each patch, on the device.
    patches: Tensor,
}

impl EvenCoding {
    /// The patches of `step`, with values from 0 to 1.
    pub fn batch(
        &mut self,
        recipe: &Recipe,
        step: u64,
        sampler: &Sampler,
        device: &Device,
    ) -> Result<Tensor> {
        let Recipe { batch, seed, sampling, .. } = *recipe;
        let batches_per_round = (sampling.photos * sampling.per_photo / batch) as u64;
        let number = step / batches_per_round;
        let round = match &mut self.current {
            Some(round) if round.number == number => round,
            stale => {
                let patches = sampler.draw(sampling, &mut stream(seed, "round", number))?;
                let width = recipe.architecture.shape.values();
                let patches = Tensor::from_vec(patches, ((), width), device)?;
                stale.insert(Round { number, patches })
            }
        };
        let first = (step % batches_per_round) as usize * batch;
        let pixels = round.patches.narrow(0, first, batch)?;
        Ok(pixels.to_dtype(DType::F32)?.affine(1.0 / 255.0, 0.0)?)
    }

    /// The loss on `outputs`, which have a row for each patch and a column for each node.
    pub fn loss(outputs: &Tensor, kind: Loss) -> Result<Tensor> {
        let rows = if kind == Loss::NodeWise { outputs.t()? } else { outputs.clone() };
        Ok(repulsion(&rows, EPSILON)?)
    }
}
