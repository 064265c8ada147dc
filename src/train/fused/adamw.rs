//! AdamW in one pass over the parameters. Unlike candle's, its state can be saved and restored.

use candle_core::backprop::GradStore;
use candle_core::{DType, Result, Tensor, Var, bail};
use rayon::prelude::*;

use super::{read, write};
use crate::cuda::{Array, TRAINING};
use crate::support::matrix::vectorised;

/// How slowly the means of the gradient and of its square forget.
const BETAS: [f32; 2] = [0.9, 0.999];
const EPSILON: f32 = 1e-8;
/// A moment below this is set to zero: left to decay, it would turn subnormal, which is slow.
const TINY: f32 = 1e-30;
/// The parameters in one thread's task.
const TASK: usize = 1 << 15;

/// Parameters, with the optimiser's two moments for them.
pub(crate) struct AdamW {
    pub parameters: Var,
    pub moments: [Var; 2],
}

/// The factors of one step: `p ← keep · p − rate · m / (√v · unbias + ε)`.
#[derive(Clone, Copy)]
pub(super) struct Factors {
    keep: f32,
    rate: f32,
    unbias: f32,
}

impl AdamW {
    pub fn new(parameters: Var) -> Result<Self> {
        let zeros = || Var::zeros(parameters.shape(), parameters.dtype(), parameters.device());
        Ok(Self { moments: [zeros()?, zeros()?], parameters })
    }

    /// Takes step number `step`, counted from 0.
    pub fn step(
        &self,
        gradients: &GradStore,
        step: u64,
        rate: f32,
        weight_decay: f32,
    ) -> Result<()> {
        let Some(gradient) = gradients.get(&self.parameters) else {
            bail!("the loss does not depend on the parameters")
        };
        let factors = Factors::new(step, rate, weight_decay);
        if !gradient.device().is_cpu() {
            return self.step_on_gpu(gradient, factors);
        }
        let [m, v] = &self.moments;
        write(&self.parameters, |p| {
            write(m, |m| write(v, |v| read(gradient, |g| update(factors, [p, m, v], g))))
        })
    }

    pub(super) fn step_on_gpu(
        &self,
        gradient: &Tensor,
        Factors { keep, rate, unbias }: Factors,
    ) -> Result<()> {
        let factors =
            Tensor::new(&[keep, rate, unbias, BETAS[0], BETAS[1], EPSILON], gradient.device())?;
        let count = self.parameters.elem_count();
        let gradient = gradient.contiguous()?;
        let per_parameter = |tensor| Array(tensor, DType::F32, count);
        let arrays = [
            per_parameter(&self.parameters),
            per_parameter(&self.moments[0]),
            per_parameter(&self.moments[1]),
            per_parameter(&gradient),
            Array(&factors, DType::F32, 6),
        ];
        // SAFETY: each thread touches only its own element of the first four.
        unsafe { TRAINING.run("adamw", count, &[], &arrays) }
    }
}

impl Factors {
    pub fn new(step: u64, rate: f32, weight_decay: f32) -> Self {
        // The moments start at zero. Dividing by these corrects for that.
        let [first, second] = BETAS.map(|beta| 1.0 - beta.powf(step as f32 + 1.0));
        Self { keep: 1.0 - rate * weight_decay, rate: rate / first, unbias: second.sqrt().recip() }
    }
}

/// Updates the parameters `p` and their moments `m` and `v`.
fn update(factors: Factors, [p, m, v]: [&mut [f32]; 3], gradient: &[f32]) {
    let Factors { keep, rate, unbias } = factors;
    let flush = |value: f32| if value.abs() < TINY { 0.0 } else { value };
    let parts = (p.par_chunks_mut(TASK), m.par_chunks_mut(TASK), v.par_chunks_mut(TASK));
    parts.into_par_iter().zip(gradient.par_chunks(TASK)).for_each(|((p, m, v), gradient)| {
        vectorised(
            #[inline(always)]
            || {
                for (((p, m), v), g) in p.iter_mut().zip(m).zip(v).zip(gradient) {
                    *m = flush(BETAS[0] * *m + (1.0 - BETAS[0]) * g);
                    *v = flush(BETAS[1] * *v + (1.0 - BETAS[1]) * g * g);
                    *p = keep * *p - rate * *m / (v.sqrt() * unbias + EPSILON);
                }
            },
        );
    });
}
