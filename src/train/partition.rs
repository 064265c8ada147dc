//! Even partitions of a plane by MLPs with softmax outputs: the paper's two-pixel case.

use candle_core::{D, Device, Tensor};
use rand::RngExt;

use super::fused::{AdamW, Network};
use super::{Decay, Schedule};
use crate::model::Mlp;
use crate::support::random::stream;
use crate::{Progress, Result};

/// The paper's `k`, which weighs sharp outputs against even ones.
const SHARPNESS: f64 = 2.0 / 3.0;
const BATCH: usize = 2000;
const SCHEDULE: Schedule = Schedule { decay: Decay::Cosine(0.01), ..Schedule::ADAM };

/// A logit counts as at most this far below the greatest. That keeps logarithms finite, and later
/// products normal floats.
const LOGIT_RANGE: f64 = 30.0;
/// The pairs that go through the network at once when their states are read.
const PAIRS_PER_PASS: usize = 1 << 14;
/// The network's inputs are the sum and the difference of a pair, in units of this many grey levels.
const INPUT_UNIT: f32 = 32.0;
/// Neighbouring pixels differ so little that a second dimension needs their difference enlarged.
const FINE_DIFFERENCE_UNIT: f32 = 8.0;

/// The intensities of two pixels.
pub(crate) type Pair = [u8; 2];

/// One MLP for each output dimension.
pub(crate) struct Partition {
    network: Network,
    parameters: Tensor,
}

/// The loss of `logits`, which are `(samples, dimensions, states)`. With one dimension it is E_OOD
/// (Eq. 16), and with more E_MIOD (Eq. 20).
pub(super) fn partition_loss(logits: &Tensor) -> candle_core::Result<Tensor> {
    let (samples, dimensions, _) = logits.dims3()?;
    let greatest = logits.detach().max_keepdim(D::Minus1)?;
    let shifted = logits.broadcast_sub(&greatest)?.maximum(-LOGIT_RANGE)?;
    let exponentials = shifted.exp()?;
    let totals = exponentials.sum_keepdim(D::Minus1)?;
    let outputs = exponentials.broadcast_div(&totals)?;
    // The entropies of the softmaxes, summed. It is zero if each picks a single state.
    let entropy = (totals.log()?.sum_all()? - (&outputs * shifted)?.sum_all()?)?;

    // How often each state occurs, or with several dimensions, each pair of states of two of them.
    let dimension = |d: usize| outputs.get_on_dim(1, d)?.contiguous();
    let mut shares = Vec::new();
    for d in 0..dimensions {
        for other in 0..d {
            shares.push((dimension(d)?.t()?.matmul(&dimension(other)?)? / samples as f64)?);
        }
    }
    let shares =
        if shares.is_empty() { outputs.mean_keepdim(0)? } else { Tensor::stack(&shares, 0)? };
    let unevenness = ((&shares * shares.log()?)?.sum_all()? / shares.dim(0)? as f64)?;
    unevenness + (entropy * (SHARPNESS / (samples * dimensions) as f64))?
}

impl Partition {
    /// Learns to divide `pairs` evenly among `states` in each of `dimensions`.
    pub fn train(
        pairs: &[Pair],
        dimensions: usize,
        states: usize,
        steps: u64,
        seed: u64,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let network =
            Network { mlp: Mlp(vec![2, 200, 100, states]), branches: dimensions, sigmoid: false };
        let random = &mut stream(seed, "partition", 0);
        let optimiser = AdamW::new(network.initial(random, &Device::Cpu)?)?;
        let partition = Self { network, parameters: optimiser.parameters.as_tensor().clone() };
        for step in 0..steps {
            let batch: Vec<Pair> =
                (0..BATCH).map(|_| pairs[random.random_range(0..pairs.len())]).collect();
            let gradients = partition_loss(&partition.logits(&batch)?)?.backward()?;
            optimiser.step(&gradients, step, SCHEDULE.rate_at(step, steps), 0.0)?;
            progress.tick(1)?;
        }
        Ok(partition)
    }

    /// Each pair's state in each dimension.
    pub fn states(&self, pairs: &[Pair]) -> Result<Vec<Vec<u32>>> {
        let mut states = Vec::with_capacity(pairs.len());
        for pairs in pairs.chunks(PAIRS_PER_PASS) {
            states.extend(self.logits(pairs)?.argmax(D::Minus1)?.to_vec2::<u32>()?);
        }
        Ok(states)
    }

    fn logits(&self, pairs: &[Pair]) -> candle_core::Result<Tensor> {
        let dimensions = self.network.branches;
        let difference_unit = if dimensions > 1 { FINE_DIFFERENCE_UNIT } else { INPUT_UNIT };
        let inputs = pairs.iter().flat_map(|pair| {
            let [a, b] = pair.map(f32::from);
            [(a + b - 255.0) / INPUT_UNIT, (a - b) / difference_unit]
        });
        let inputs = Tensor::from_iter(inputs, &Device::Cpu)?.reshape(((), 2))?;
        let logits = self.network.forward(&self.parameters, &inputs)?;
        logits.reshape((pairs.len(), dimensions, ()))
    }
}
