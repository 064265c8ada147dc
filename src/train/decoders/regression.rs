//! Fitting float networks with Muon, and quantising them for the byte kernel.

use std::ops::Range;

use candle_core::{DType, Device, Tensor};

use crate::error::ensure;
use crate::model::Mlp;
use crate::model::network::{Network as IntegerNetwork, Topology};
use crate::model::pca::Moments;
use crate::model::weights::Unit;
use crate::support::random::{Generator, stream};
use crate::train::fused::Network;
use crate::train::muon::Muon;
use crate::train::quantise::{Refit, activations, usual_range};
use crate::{Progress, Result, TrainingError};

/// The patches in a batch.
const BATCH_SIZE: usize = 2048;
/// The peak learning rate is this over the square root of the number of steps.
const RATE_FACTOR: f32 = 0.4;
/// The rate rises during this fraction of the steps, and falls in a line to zero.
const WARM_UP_FRACTION: f32 = 0.02;
/// The fraction of a hidden unit's values that may be clipped. A clipped one shows in the picture.
const CLIPPED_FRACTION: f64 = 1e-5;
/// The guide of the quantisation has this many patches for each step, and this many values at most.
const GUIDE_PATCHES_PER_STEP: usize = 64;
const MAX_GUIDE_VALUES: usize = 20_000_000;
/// A network gives pixels as their distance from middle grey, in units of this many levels.
const PIXEL_UNIT: f64 = 64.0;
const MIDDLE_GREY: f64 = 128.0;
/// The outputs that stand for black and for white.
pub(super) const PIXEL_RANGE: Range<f64> =
    -MIDDLE_GREY / PIXEL_UNIT..(255.0 - MIDDLE_GREY) / PIXEL_UNIT;

/// The settings that all the fits of one model share.
pub(super) struct Fitter<'a> {
    pub steps: u64,
    pub seed: u64,
    /// The values in a patch.
    pub value_count: usize,
    pub device: &'a Device,
    pub progress: &'a dyn Progress,
}

/// A chain of layers to fit.
pub(super) struct Problem {
    /// The name of its stage of progress.
    pub stage: &'static str,
    pub topology: Topology,
    /// What it outputs before the first step, whatever the input.
    pub initial_outputs: Vec<f32>,
    /// The outputs that the bytes 0 and 255 stand for.
    pub output_range: Range<f64>,
}

/// The same rows of values in the float network and in the integer one.
pub(super) struct Values {
    pub floats: Vec<f32>,
    pub bytes: Vec<u8>,
}

/// How a layer's sums become its values.
pub(super) enum Activation {
    Rectified,
    /// They are kept, over their usual range.
    Linear,
    /// They are kept, over this range.
    Bounded(Range<f64>),
}

/// The mean over rows of `log(squared_errors + floor)`, for mean squared errors in grey levels. So rows
/// count by their PSNR, and those with errors far below `floor` count less.
pub(super) fn compute_log_loss(squared_errors: &Tensor, floor: f64) -> candle_core::Result<Tensor> {
    (squared_errors + floor)?.log()?.mean_all()
}

/// [`compute_log_loss`] of a network's `outputs`, whose rows should be those of `pixels`.
pub(super) fn compute_pixel_loss(outputs: &Tensor, pixels: Vec<u8>, floor: f64) -> Result<Tensor> {
    let expected = Tensor::from_vec(pixels, outputs.shape(), outputs.device())?;
    let expected = expected.to_dtype(DType::F32)?.affine(PIXEL_UNIT.recip(), PIXEL_RANGE.start)?;
    let factor = PIXEL_UNIT.powi(2) / outputs.dim(1)? as f64;
    Ok(compute_log_loss(&((outputs - expected)?.sqr()?.sum(1)? * factor)?, floor)?)
}

impl Fitter<'_> {
    /// The number of patches that guide a quantisation.
    pub fn get_guide_size(&self) -> usize {
        let by_steps =
            GUIDE_PATCHES_PER_STEP.saturating_mul(self.steps as usize).max(2 * BATCH_SIZE);
        by_steps.min(MAX_GUIDE_VALUES / self.value_count.max(75))
    }

    /// Minimises `compute_loss` over the `parameters` of `networks`, and returns the fitted ones.
    pub fn minimise(
        &self,
        stage: &'static str,
        networks: &[Network],
        parameters: Vec<Vec<f32>>,
        mut compute_loss: impl FnMut(&[Muon], &mut Generator) -> Result<Tensor>,
    ) -> Result<Vec<Vec<f32>>> {
        let states = parameters.into_iter().map(|values| Muon::new(values, self.device));
        let mut states = states.collect::<candle_core::Result<Vec<_>>>()?;
        let random = &mut stream(self.seed, stage, 0);
        let peak_rate = RATE_FACTOR / (self.steps as f32).sqrt();
        self.progress.stage(stage, self.steps);
        for step in 0..self.steps {
            let gradients = compute_loss(&states, random)?.backward()?;
            let done = (step as f32 + 0.5) / self.steps as f32;
            let rate = peak_rate * (done / WARM_UP_FRACTION).min(1.0) * (1.0 - done);
            for (state, network) in states.iter_mut().zip(networks) {
                state.step(&network.mlp, &gradients, rate)?;
            }
            self.progress.tick(1)?;
        }
        let fitted = states.iter().map(|state| state.parameters.to_vec1::<f32>());
        let fitted = fitted.collect::<candle_core::Result<Vec<_>>>()?;
        ensure!(
            fitted.iter().flatten().all(|value| value.is_finite()),
            TrainingError::WeightsDiverged
        );
        Ok(fitted)
    }

    /// Fits and quantises the network of `problem`. `draw` gives so many rows of input, and the target
    /// with which `compute_loss` compares their outputs.
    pub fn fit_network<Target>(
        &self,
        Problem { stage, topology, initial_outputs, output_range }: Problem,
        draw: impl Fn(usize, &mut Generator) -> (Vec<u8>, Target),
        compute_loss: impl Fn(&Tensor, Target) -> Result<Tensor>,
    ) -> Result<IntegerNetwork> {
        let input_count = topology.layers[0][0];
        let widths = [input_count].into_iter().chain(topology.layers.iter().map(|layer| layer[1]));
        let network = Network::single(Mlp(widths.collect()));
        let random = &mut stream(self.seed, stage, 1);
        let mut parameters: Vec<f32> = network.initial(random, &Device::Cpu)?.to_vec1()?;
        if let Some(last) = network.mlp.layers().last() {
            parameters[last.weights].fill(0.0);
            parameters[last.biases].copy_from_slice(&initial_outputs);
        }
        let (guide, _) = draw(self.get_guide_size(), random);
        let standardiser = Standardiser::new(&guide, input_count);
        let networks = [network];
        let fitted = self.minimise(stage, &networks, vec![parameters], |states, random| {
            let (inputs, target) = draw(BATCH_SIZE, random);
            let inputs =
                Tensor::from_vec(standardiser.apply(&inputs), ((), input_count), self.device)?;
            compute_loss(&networks[0].forward(&states[0].parameters, &inputs)?, target)
        })?;

        let mut quantiser = LayerQuantiser::new(&topology, &fitted[0]);
        let mut values = Values { floats: standardiser.apply(&guide), bytes: guide };
        for _ in 1..topology.layers.len() {
            values = quantiser.quantise_next(&values, Activation::Rectified)?;
        }
        quantiser.quantise_next(&values, Activation::Bounded(output_range))?;
        Ok(quantiser.finish())
    }
}

/// Maps rows of bytes to floats whose columns have a mean of 0, and on average a variance of 1.
struct Standardiser {
    means: Vec<f32>,
    factor: f32,
}

impl Standardiser {
    fn new(rows: &[u8], width: usize) -> Self {
        /// A floor under the variance, for inputs that never change.
        const MIN_VARIANCE: f64 = 0.01;
        let Moments { mean, covariance } = Moments::of(rows, width);
        let variance = (covariance.trace() / width as f64).max(MIN_VARIANCE);
        Self {
            means: mean.iter().map(|&mean| mean as f32).collect(),
            factor: variance.sqrt().recip() as f32,
        }
    }

    fn apply(&self, rows: &[u8]) -> Vec<f32> {
        let mut floats = Vec::with_capacity(rows.len());
        for row in rows.chunks(self.means.len()) {
            let centred = row.iter().zip(&self.means).map(|(&byte, mean)| f32::from(byte) - mean);
            floats.extend(centred.map(|value| value * self.factor));
        }
        floats
    }
}

/// Quantises float layers in order. Each is refitted to give the float sums from the bytes below it.
pub(super) struct LayerQuantiser<'a> {
    topology: &'a Topology,
    /// Those of the layers that remain.
    parameters: &'a [f32],
    layers: Vec<Vec<Unit>>,
}

impl<'a> LayerQuantiser<'a> {
    pub fn new(topology: &'a Topology, parameters: &'a [f32]) -> Self {
        Self { topology, parameters, layers: Vec::new() }
    }

    /// Quantises the next layer, and returns its values for `inputs`.
    pub fn quantise_next(&mut self, inputs: &Values, activation: Activation) -> Result<Values> {
        let [input_count, output_count] = self.topology.layers[self.layers.len()];
        let wiring = self.topology.get_wiring(self.layers.len());
        let layer = Mlp(vec![input_count, output_count]);
        let parameters;
        (parameters, self.parameters) = self.parameters.split_at(layer.parameters());
        let mut sums = layer.forward(parameters, &inputs.floats);
        let refit = Refit::new(&inputs.bytes, &sums, input_count, wiring)?;
        let quantise_unit = |output: usize| {
            let column = sums[output..].iter().step_by(output_count).copied();
            let range = match &activation {
                Activation::Rectified => 0.0..usual_range(column.collect(), CLIPPED_FRACTION).end,
                Activation::Linear => usual_range(column.collect(), CLIPPED_FRACTION),
                Activation::Bounded(range) => range.clone(),
            };
            Ok(refit.output(output)?.spanning(range, wiring))
        };
        let units: Vec<Unit> = (0..output_count).map(quantise_unit).collect::<Result<_>>()?;
        if matches!(activation, Activation::Rectified) {
            sums.iter_mut().for_each(|sum| *sum = sum.max(0.0));
        }
        let values = Values { floats: sums, bytes: activations(&units, &inputs.bytes) };
        self.layers.push(units);
        Ok(values)
    }

    pub fn finish(self) -> IntegerNetwork {
        IntegerNetwork::new(self.topology, self.layers)
    }
}
