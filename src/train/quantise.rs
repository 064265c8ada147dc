//! From trained float layers to the integer ones that the kernel runs.
//!
//! The kernel's 16-bit sums allow only coarse weights. They lose little, because neighbouring inputs
//! are strongly correlated: weights are rounded one at a time, and those not yet rounded make up
//! for each error (the method of GPTQ). A later layer is first refitted to the rounded one below it.

use std::ops::Range;

use nalgebra::{Cholesky, DMatrix, DVector, Dyn};

use crate::model::Mlp;
use crate::model::pca::Moments;
use crate::model::weights::{Branch, SHIFT, Unit, Wiring};
use crate::support::matrix::vectorised;
use crate::{Error, Result, TrainingError};

/// The share of patches on which a hidden unit may exceed its 8 bits and be clipped.
const CLIPPED: f64 = 2e-4;
/// Added to the variance of each input, in 8-bit units, so that covariances can be inverted.
const RIDGE: f64 = 0.05;
/// The largest integer weight, of either sign.
const MAX_WEIGHT: f64 = i8::MAX as f64;
/// Floors under two divisors, for a unit whose weights are all zero or whose value never varies.
const MIN_SCALE: f64 = 1e-12;
const MIN_RANGE: f64 = 1e-6;
/// While rounded weights are too large, their scale grows by this factor and they are rounded again.
const SCALE_GROWTH: f64 = 1.02;
/// While a unit's sum could overflow, its gain is multiplied by this.
const GAIN_BACK_OFF: f64 = 0.8;

/// A float unit as `scale · Σ weight · input + bias`.
pub(super) struct ScaledWeights {
    weights: Vec<i8>,
    scale: f64,
    bias: f64,
}

impl ScaledWeights {
    /// The unit whose byte goes from 0 to 255 as this goes through `range`.
    pub fn spanning(self, range: Range<f64>, wiring: Wiring) -> Unit {
        let one = f64::from(1 << SHIFT);
        let per_unit = one * 255.0 / (range.end - range.start).max(MIN_RANGE);
        let bias = (self.bias - range.start) * per_unit + one / 2.0;
        safe_unit(self.weights, self.scale * per_unit, bias, wiring)
    }
}

/// Rounds weights for inputs of a known distribution.
pub(super) struct Rounder {
    mean: DVector<f64>,
    /// Column `i` tells how the later weights best make up for an error in weight `i`.
    feedback: DMatrix<f64>,
    wiring: Wiring,
}

impl Rounder {
    pub fn new(Moments { mean, covariance }: Moments, wiring: Wiring) -> Result<Self> {
        let factor =
            regularised(covariance, wiring).cholesky().and_then(|c| c.inverse().cholesky());
        Ok(Self { mean: mean.into(), feedback: factor.ok_or_else(diverged)?.unpack(), wiring })
    }

    /// Whole weights, with the scale and bias that bring them closest to `weights` and `bias`.
    fn round(&self, weights: &DVector<f64>, bias: f64) -> Result<ScaledWeights> {
        let mut scale =
            self.wiring.load(weights.as_slice()).max(weights.amax() / MAX_WEIGHT).max(MIN_SCALE);
        while scale.is_finite() {
            let mut whole = weights / scale;
            for i in 0..whole.len() {
                let error = (whole[i] - whole[i].round()) / self.feedback[(i, i)];
                whole.axpy(-error, &self.feedback.column(i), 1.0);
                whole[i] = whole[i].round();
            }
            if self.wiring.load(whole.as_slice()) <= 1.0 && whole.amax() <= MAX_WEIGHT {
                // The bias makes up for the error that is left at the mean input.
                let bias = bias + (weights - &whole * scale).dot(&self.mean);
                return Ok(ScaledWeights {
                    weights: whole.iter().map(|&w| w as i8).collect(),
                    scale,
                    bias,
                });
            }
            scale *= SCALE_GROWTH;
        }
        Err(diverged())
    }
}

fn diverged() -> Error {
    TrainingError::WeightsDiverged.into()
}

/// `covariance` with the ridge on its diagonal, scaled to the range of the inputs.
fn regularised(mut covariance: DMatrix<f64>, wiring: Wiring) -> DMatrix<f64> {
    let ridge = RIDGE * (f64::from(wiring.peak) / 255.0).powi(2);
    covariance.set_diagonal(&covariance.diagonal().add_scalar(ridge));
    covariance
}

/// The unit nearest to `weights · gain + bias`, whose gain is lowered if a sum could overflow.
fn safe_unit(weights: Vec<i8>, gain: f64, bias: f64, wiring: Wiring) -> Unit {
    let mut share = (f64::from(i16::MAX) / gain).min(1.0);
    let mut unit = Unit { weights, ..Unit::default() };
    loop {
        unit.gain = (gain * share).round().max(1.0) as i16;
        unit.bias = (bias * f64::from(unit.gain) / gain) as i32;
        if unit.is_safe(wiring) {
            return unit;
        }
        if unit.gain == 1 {
            // The bias outweighs every input, so the unit is constant.
            return Unit { weights: vec![0; unit.weights.len()], gain: 1, bias: unit.bias / 2 };
        }
        share *= GAIN_BACK_OFF;
    }
}

/// Quantises a branch whose `parameters` take raw bytes, guided by some typical `patches`.
pub(super) fn quantise(
    mlp: &Mlp,
    parameters: &[f32],
    patches: &[u8],
    input_rounder: &Rounder,
) -> Result<Branch> {
    let &[width, hidden, outputs] = &mlp.0[..] else {
        unreachable!("a branch has one hidden layer")
    };
    let inputs: Vec<f32> = patches.iter().map(|&v| v.into()).collect();
    let floats = mlp.activations(parameters, &inputs);
    let hidden_values = &floats[0];
    let logits = &floats[1];
    if !logits.iter().all(|logit| logit.is_finite()) {
        return Err(diverged());
    }

    let hidden_unit = |j: usize| {
        let values = hidden_values.iter().skip(j).step_by(hidden).copied().collect();
        let column = DVector::from_fn(width, |i, _| parameters[i * hidden + j].into());
        let bias = parameters[width * hidden + j].into();
        let rounded = input_rounder.round(&column, bias)?;
        Ok(rounded.spanning(0.0..usual_range(values, CLIPPED).end, input_rounder.wiring))
    };
    let units: Vec<Unit> = (0..hidden).map(hidden_unit).collect::<Result<_>>()?;

    let wiring = Wiring::encoder(hidden);
    let refit = Refit::new(&activations(&units, patches), logits, hidden, wiring)?;
    let output_unit = |k: usize| {
        let ScaledWeights { weights, scale, bias } = refit.output(k)?;
        // A bit is set where the sum is negative, and the logit positive.
        let unit = safe_unit(weights, 1.0, (bias / scale).ceil(), wiring);
        Ok(Unit { gain: -unit.gain, bias: -unit.bias, ..unit })
    };
    let output = (0..outputs).map(output_unit).collect::<Result<_>>()?;
    Ok(Branch { hidden: units, output })
}

/// The range of `values` without the share at each end that may be `clipped`.
pub(super) fn usual_range(mut values: Vec<f32>, clipped: f64) -> Range<f64> {
    let last = values.len() - 1;
    let high = (last as f64 * (1.0 - clipped)) as usize;
    let top = *values.select_nth_unstable_by(high, f32::total_cmp).1;
    let bottom = *values.select_nth_unstable_by(last - high, f32::total_cmp).1;
    bottom.into()..top.into()
}

/// The values of a layer's `units` for the rows of `inputs`.
pub(super) fn activations(units: &[Unit], inputs: &[u8]) -> Vec<u8> {
    let mut values = Vec::new();
    vectorised(
        #[inline(always)]
        || {
            for row in inputs.chunks(units[0].weights.len()) {
                for unit in units {
                    values.push(unit.activation(row));
                }
            }
        },
    );
    values
}

/// The linear regression of a float layer's sums on the integer values below it.
pub(super) struct Refit {
    /// Of the inputs, followed by the sums.
    moments: Moments,
    solver: Cholesky<f64, Dyn>,
    rounder: Rounder,
}

impl Refit {
    /// `inputs` has rows of `width` values, and `sums` a row for each.
    pub fn new(inputs: &[u8], sums: &[f32], width: usize, wiring: Wiring) -> Result<Self> {
        let outputs = sums.len() / (inputs.len() / width);
        let mut joint = Vec::with_capacity(inputs.len() + sums.len());
        for (inputs, sums) in inputs.chunks(width).zip(sums.chunks(outputs)) {
            joint.extend(inputs.iter().map(|&input| f32::from(input)));
            joint.extend_from_slice(sums);
        }
        let moments = Moments::of(&joint, width + outputs);
        let covariance = moments.covariance.view((0, 0), (width, width)).into_owned();
        let solver = regularised(covariance.clone(), wiring).cholesky().ok_or_else(diverged)?;
        let rounder =
            Rounder::new(Moments { mean: moments.mean[..width].into(), covariance }, wiring)?;
        Ok(Self { moments, solver, rounder })
    }

    /// The whole weights that best give sum number `output`.
    pub fn output(&self, output: usize) -> Result<ScaledWeights> {
        let width = self.rounder.mean.len();
        let weights =
            self.solver.solve(&self.moments.covariance.column(width + output).rows(0, width));
        let bias = self.moments.mean[width + output] - weights.dot(&self.rounder.mean);
        self.rounder.round(&weights, bias)
    }
}
