//! The Muon optimiser (Jordan and others, 2024). Its steps are computed on the CPU.
//!
//! It replaces each layer's momentum by the nearest orthogonal matrix, so that weak directions learn as
//! fast as strong ones. A small regression then needs a fraction of Adam's steps.

use candle_core::backprop::GradStore;
use candle_core::{Device, Result, Tensor, Var, bail};

use crate::model::Mlp;
use crate::support::matrix::{Matrix, add_scaled, dot};

const MOMENTUM: f32 = 0.95;
/// Iterating `x ← ax + bx³ + cx⁵` takes every singular value near to 1.
const NEWTON_SCHULZ: [f32; 3] = [3.4445, -4.775, 2.0315];
const ITERATIONS: usize = 5;
/// The root mean square of a step, for a rate of 1. It is about Adam's, so that rates carry over.
const STEP_SIZE: f32 = 0.2;

/// An MLP's parameters, with their momentum. A layer's biases count as one more row of its weights.
pub(super) struct Muon {
    pub parameters: Var,
    momentum: Vec<f32>,
}

impl Muon {
    pub fn new(parameters: Vec<f32>, device: &Device) -> Result<Self> {
        Ok(Self {
            momentum: vec![0.0; parameters.len()],
            parameters: Var::new(parameters, device)?,
        })
    }

    pub fn step(&mut self, mlp: &Mlp, gradients: &GradStore, rate: f32) -> Result<()> {
        let Some(gradient) = gradients.get(&self.parameters) else {
            bail!("the loss does not depend on the parameters")
        };
        // Nesterov's momentum: the step looks one update ahead.
        let mut direction = gradient.to_vec1::<f32>()?;
        for (momentum, gradient) in self.momentum.iter_mut().zip(&mut direction) {
            *momentum = MOMENTUM * *momentum + *gradient;
            *gradient += MOMENTUM * *momentum;
        }
        let mut parameters = self.parameters.to_vec1::<f32>()?;
        for layer in mlp.layers() {
            let own = layer.weights.start..layer.biases.end;
            let step = orthogonalised(&direction[own.clone()], layer.outputs);
            let size = STEP_SIZE * (layer.inputs.max(layer.outputs) as f32).sqrt();
            add_scaled(&mut parameters[own], &step, -rate * size);
        }
        self.parameters.set(&Tensor::new(parameters, self.parameters.device())?)
    }
}

/// A row-major matrix of so many `columns`, with its singular values moved near to 1.
fn orthogonalised(matrix: &[f32], columns: usize) -> Vec<f32> {
    let [linear, cubic, quintic] = NEWTON_SCHULZ;
    let norm = dot(matrix, matrix).sqrt().max(f32::MIN_POSITIVE);
    let mut values: Vec<f32> = matrix.iter().map(|value| value / norm).collect();
    // The Gram matrix is taken on the shorter side.
    let side = columns.min(values.len() / columns);
    let is_wide = side < columns;
    for _ in 0..ITERATIONS {
        let matrix = Matrix::new(&values, columns);
        let gram = if is_wide { matrix.times(matrix.t()) } else { matrix.t().times(matrix) };
        let mut factor = Matrix::new(&gram, side).times(Matrix::new(&gram, side));
        factor
            .iter_mut()
            .zip(&gram)
            .for_each(|(square, gram)| *square = quintic * *square + cubic * gram);
        factor.iter_mut().step_by(side + 1).for_each(|diagonal| *diagonal += linear);
        let factor = Matrix::new(&factor, side);
        values = if is_wide { factor.times(matrix) } else { matrix.times(factor) };
    }
    values
}
