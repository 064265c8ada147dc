//! The loss of the `keypoints` recipe: in a batch of pairs, each view must pick out its partner.
//!
//! It is the cross-entropy of a softmax over the batch's soft Hamming distances. As in even coding,
//! that pushes the codes of different patches apart until they fill the space evenly.

use candle_core::{DType, Device, Tensor};
use rand::RngExt;

use super::fused::Network;
use super::views::Pairs;
use crate::keypoint::{SHAPE, mirrored_patch};
use crate::model::pca::Whitening;
use crate::support::random::Generator;
use crate::{Code, Result};

/// What one differing bit takes off a partner's logit.
const LOGIT_PER_BIT: f64 = 0.45;
/// The weight of the push of outputs towards 0 and 1, at the end of the run. It grows from nothing.
const SOFTNESS_WEIGHT: f64 = 1.5;

pub(super) struct Contrast {
    pub pairs: Pairs,
    whitening: Network,
    whitening_parameters: Tensor,
}

impl Contrast {
    pub fn new(pairs: Pairs, whitening: &Whitening, device: &Device) -> Result<Self> {
        Ok(Self {
            pairs,
            whitening: Network::single(whitening.mlp.clone()),
            whitening_parameters: Tensor::new(&whitening.parameters[..], device)?,
        })
    }

    /// The 96 outputs of the first views of `count` random pairs, and then of the second views.
    /// `branch` gives half of them for a patch, and the other half for its mirror image.
    pub fn outputs(
        &self,
        branch: &Network,
        parameters: &Tensor,
        count: usize,
        random: &mut Generator,
    ) -> Result<Tensor> {
        let Pairs { patches, pairs } = &self.pairs;
        let chosen: Vec<[u32; 2]> =
            (0..count).map(|_| pairs[random.random_range(0..pairs.len())]).collect();
        let mut bytes = Vec::with_capacity(4 * count * SHAPE.values());
        for view in 0..2 {
            for pair in &chosen {
                let patch = &patches[pair[view] as usize];
                bytes.extend_from_slice(patch);
                mirrored_patch(patch).for_each(|value| bytes.push(value));
            }
        }
        let pixels = Tensor::from_vec(bytes, ((), SHAPE.values()), parameters.device())?;
        let inputs =
            self.whitening.forward(&self.whitening_parameters, &pixels.to_dtype(DType::F32)?)?;
        Ok(branch.forward(parameters, &inputs)?.reshape(((), Code::BITS))?)
    }

    /// The loss on the [`outputs`](Self::outputs), when the share `done` of the run is over.
    pub fn loss(outputs: &Tensor, done: f64) -> Result<Tensor> {
        let count = outputs.dim(0)? / 2;
        let signs = outputs.affine(2.0, -1.0)?;
        // The product of two codes of ±1 falls by 2 for each bit that differs.
        let first = (signs.narrow(0, 0, count)? * (LOGIT_PER_BIT / 2.0))?;
        let second = signs.narrow(0, count, count)?;
        let partner_logits = (&first * &second)?.sum(1)?;
        // No logit is beyond ±22, so the exponentials cannot overflow.
        let log_totals = first.matmul(&second.t()?)?.exp()?.sum(1)?.log()?;
        let softness = signs.sqr()?.mean_all()?.affine(-1.0, 1.0)?;
        let cross_entropy = (log_totals - partner_logits)?.mean_all()?;
        Ok((cross_entropy + (softness * (SOFTNESS_WEIGHT * done))?)?)
    }
}
