//! A float multilayer perceptron over a flat slice of parameters. Training differentiates it.

use std::ops::Range;

use crate::support::matrix::{Matrix, vectorised};

/// The widths of an MLP's layers, input first. ReLU follows every layer but the last.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Mlp(pub Vec<usize>);

/// Where one layer's parameters lie: row-major `(inputs, outputs)` weights, then the biases.
pub(crate) struct Dense {
    pub inputs: usize,
    pub outputs: usize,
    pub weights: Range<usize>,
    pub biases: Range<usize>,
}

impl Mlp {
    pub fn inputs(&self) -> usize {
        self.0[0]
    }

    pub fn outputs(&self) -> usize {
        self.0[self.0.len() - 1]
    }

    pub fn parameters(&self) -> usize {
        self.0.windows(2).map(|pair| (pair[0] + 1) * pair[1]).sum()
    }

    pub fn layers(&self) -> impl Iterator<Item = Dense> {
        self.0.windows(2).scan(0, |start, pair| {
            let inputs = pair[0];
            let outputs = pair[1];
            let weights = *start..*start + inputs * outputs;
            let biases = weights.end..weights.end + outputs;
            *start = biases.end;
            Some(Dense { inputs, outputs, weights, biases })
        })
    }

    /// The activations of every layer for the rows of `input`; the last are the outputs.
    pub fn activations(&self, parameters: &[f32], input: &[f32]) -> Vec<Vec<f32>> {
        let mut activations: Vec<Vec<f32>> = Vec::new();
        for layer in self.layers() {
            let below = Matrix::new(activations.last().map_or(input, |a| a), layer.inputs);
            let mut values = parameters[layer.biases].repeat(input.len() / self.inputs());
            let weights = Matrix::new(&parameters[layer.weights], layer.outputs);
            below.multiply(weights, &mut values, true);
            if activations.len() + 2 < self.0.len() {
                vectorised(
                    #[inline(always)]
                    || values.iter_mut().for_each(|v| *v = if *v < 0.0 { 0.0 } else { *v }),
                );
            }
            activations.push(values);
        }
        activations
    }

    /// The outputs for the rows of `input`.
    pub fn forward(&self, parameters: &[f32], input: &[f32]) -> Vec<f32> {
        self.activations(parameters, input).pop().unwrap_or_default()
    }
}
