//! Fitting the decoder of Appendix G: an MLP from each code to the mean of the patches that have it.

use candle_core::{DType, Device, Tensor};
use patchdex_index::Code;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::Recipe;
use super::fused::{AdamW, Network};
use crate::model::signs;
use crate::support::random::stream;
use crate::{Progress, Result};

/// The network learns pixels centred and in this unit, which suits its initial weights.
pub(super) const UNIT: f64 = 0.25;

/// Bytes, as floats, in the unit that a decoder learns.
pub(super) fn centred(pixels: &Tensor) -> candle_core::Result<Tensor> {
    pixels.affine(1.0 / (255.0 * UNIT), -0.5 / UNIT)
}

/// The distinct codes of some patches, each with the mean of its patches.
pub(super) struct Means {
    pub codes: Vec<Code>,
    patches: Vec<u8>,
}

impl Means {
    pub fn of(codes: &[Code], patches: &[u8]) -> Self {
        let width = patches.len() / codes.len();
        let mut order: Vec<(u128, u32)> = codes.iter().map(|code| code.bits()).zip(0..).collect();
        order.par_sort_unstable();
        let mut means = Self { codes: Vec::new(), patches: Vec::new() };
        let mut sums = vec![0; width];
        for group in order.chunk_by(|a, b| a.0 == b.0) {
            sums.fill(0);
            for &(_, index) in group {
                let patch = &patches[index as usize * width..][..width];
                sums.iter_mut().zip(patch).for_each(|(sum, &value)| *sum += u64::from(value));
            }
            let share = (group.len() as f32).recip();
            means.codes.push(Code::from_bits(group[0].0));
            means.patches.extend(sums.iter().map(|&sum| (sum as f32 * share + 0.5) as u8));
        }
        means
    }
}

/// The decoder's parameters.
pub(super) fn fit(
    recipe: &Recipe,
    means: Means,
    device: &Device,
    progress: &dyn Progress,
) -> Result<Vec<f32>> {
    let fitting = recipe.fitting;
    let count = means.codes.len();
    let network = Network::single(recipe.architecture.decoder());
    let bits = network.mlp.inputs();
    let width = network.mlp.outputs();
    let random = &mut stream(recipe.seed, "decoder", 0);
    let optimiser = AdamW::new(network.initial(random, device)?)?;
    let targets = Tensor::from_vec(means.patches, (count, width), device)?;

    let mut order: Vec<u32> = (0..count as u32).collect();
    let batches = count.div_ceil(fitting.batch);
    let steps = fitting.min_steps.max((fitting.epochs * batches) as u64);
    progress.stage("Fitting the decoder", steps);
    for step in 0..steps {
        let start = step as usize % batches * fitting.batch;
        if start == 0 {
            order.shuffle(random);
        }
        let chosen = &order[start..count.min(start + fitting.batch)];
        let codes: Vec<Code> = chosen.iter().map(|&i| means.codes[i as usize]).collect();
        let inputs = Tensor::from_vec(signs(&codes, bits), ((), bits), device)?;
        let wanted =
            targets.index_select(&Tensor::new(chosen, device)?, 0)?.to_dtype(DType::F32)?;
        let wanted = centred(&wanted)?;
        let found = network.forward(&optimiser.parameters, &inputs)?;
        let loss = candle_nn::loss::mse(&found, &wanted)?;
        let rate = fitting.schedule.rate_at(step, steps);
        optimiser.step(&loss.backward()?, step, rate, fitting.schedule.weight_decay)?;
        progress.tick(1)?;
    }

    // The last layer undoes `centred`, so that the decoder gives pixels from 0 to 1.
    let mut parameters = optimiser.parameters.to_vec1::<f32>()?;
    if let Some(last) = network.mlp.layers().last() {
        parameters[last.weights].iter_mut().for_each(|weight| *weight *= UNIT as f32);
        parameters[last.biases].iter_mut().for_each(|bias| *bias = *bias * UNIT as f32 + 0.5);
    }
    Ok(parameters)
}
