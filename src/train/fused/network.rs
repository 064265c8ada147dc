//! Parallel MLPs on a shared input, as one operation.
//!
//! A pass is cut into tasks, each of some rows through one branch. A task keeps its activations for the
//! backward pass. The cuts depend only on sizes, and the tasks' gradients are added in order, so the
//! number of threads does not change a result.

use std::ops::Range;

use candle_core::{Device, Result, Tensor, Var};
use rand::RngExt;
use rayon::prelude::*;

use super::{read, record};
use crate::model::Mlp;
use crate::support::matrix::{Matrix, add_scaled, nearest_integer, sum, vectorised};

/// Logits are clamped here before the sigmoid, which keeps every later product a normal float.
const MAX_LOGIT: f32 = 30.0;
/// A pass of fewer multiplications than this is not worth a second thread.
const MIN_PARALLEL_WORK: usize = 1 << 20;
/// This many branches are enough tasks by themselves, and each is cut only to keep within so many rows.
const MANY_BRANCHES: usize = 8;
const MAX_TASK_ROWS: usize = 512;
/// Fewer branches are each cut into an even number of tasks: two for up to this many rows.
const ROWS_PER_TWO_TASKS: usize = 600;

/// MLPs of one shape, whose outputs are concatenated. Their parameters lie in one flat tensor.
#[derive(Clone)]
pub(crate) struct Network {
    pub mlp: Mlp,
    pub branches: usize,
    /// Whether the outputs go through a sigmoid.
    pub sigmoid: bool,
}

/// One thread's share of a pass: some rows through one branch.
struct Task {
    branch: usize,
    rows: Range<usize>,
    activations: Vec<Vec<f32>>,
}

impl Network {
    pub fn single(mlp: Mlp) -> Self {
        Self { mlp, branches: 1, sigmoid: false }
    }

    /// Fresh parameters, uniform in ±1/√inputs as in PyTorch.
    pub fn initial(&self, random: &mut impl RngExt, device: &Device) -> Result<Var> {
        let mut values = Vec::new();
        for layer in (0..self.branches).flat_map(|_| self.mlp.layers()) {
            let bound = (layer.inputs as f32).sqrt().recip();
            let count = layer.weights.len() + layer.biases.len();
            values.extend((0..count).map(|_| random.random_range(-bound..bound)));
        }
        Var::from_vec(values, self.branches * self.mlp.parameters(), device)
    }

    /// The outputs for the rows of `input`.
    pub fn forward(&self, parameters: &Tensor, input: &Tensor) -> Result<Tensor> {
        if !input.device().is_cpu() {
            return self.plain(parameters, input);
        }
        let rows = input.dim(0)?;
        let width = self.mlp.outputs();
        let tasks = read(parameters, |p| read(input, |x| self.run(p, x)))??;
        let mut output = vec![0.0; rows * self.branches * width];
        for task in &tasks {
            let values = &task.activations[task.activations.len() - 1];
            for (row, values) in task.rows.clone().zip(values.chunks(width)) {
                // A lone value is copied without a call to `memcpy`.
                match (&mut output[self.cells(task, row)], values) {
                    ([cell], [value]) => *cell = *value,
                    (cells, values) => cells.copy_from_slice(values),
                }
            }
        }
        let network = self.clone();
        let shape = (rows, self.branches * width).into();
        record(parameters, input, output, shape, move |parameters, input, gradient| {
            let needs_input = input.track_op();
            let (by_parameter, by_input) = read(parameters, |p| {
                read(input, |x| read(gradient, |g| network.backward(&tasks, p, x, g, needs_input)))
            })???;
            let by_parameter = Tensor::from_vec(by_parameter, parameters.shape(), &Device::Cpu)?;
            if !needs_input {
                return Ok((Some(by_parameter), None));
            }
            let by_input = Tensor::from_vec(by_input, input.shape(), &Device::Cpu)?;
            Ok((Some(by_parameter), Some(by_input)))
        })
    }

    /// The twin of [`forward`](Self::forward).
    pub fn plain(&self, parameters: &Tensor, input: &Tensor) -> Result<Tensor> {
        let parameters = parameters.reshape((self.branches, ()))?;
        let mut values = input.broadcast_left(self.branches)?.contiguous()?;
        for (depth, layer) in self.mlp.layers().enumerate() {
            let part = |range: Range<usize>| {
                let values = parameters.narrow(1, range.start, range.len())?;
                values.reshape((self.branches, (), layer.outputs))
            };
            let below = if depth == 0 { values } else { values.relu()? };
            values = below.matmul(&part(layer.weights)?)?.broadcast_add(&part(layer.biases)?)?;
        }
        let logits = values.transpose(0, 1)?.flatten_from(1)?;
        if !self.sigmoid {
            return Ok(logits);
        }
        // Clamped in value, with the gradient passing through.
        let fixed = logits.detach();
        candle_nn::ops::sigmoid(&((logits - &fixed)? + fixed.clamp(-MAX_LOGIT, MAX_LOGIT)?)?)
    }

    /// Where a task's outputs for `row` lie among all the outputs.
    fn cells(&self, task: &Task, row: usize) -> Range<usize> {
        let start = (row * self.branches + task.branch) * self.mlp.outputs();
        start..start + self.mlp.outputs()
    }

    /// The parameters of a task's branch, and its rows of the input.
    fn slices<'a>(&self, task: &Task, parameters: &'a [f32], input: &'a [f32]) -> [&'a [f32]; 2] {
        let size = self.mlp.parameters();
        let width = self.mlp.inputs();
        [
            &parameters[task.branch * size..][..size],
            &input[task.rows.start * width..task.rows.end * width],
        ]
    }

    fn tasks_per_branch(&self, rows: usize) -> usize {
        if rows * self.mlp.parameters() < MIN_PARALLEL_WORK {
            1
        } else if self.branches >= MANY_BRANCHES {
            rows.div_ceil(MAX_TASK_ROWS)
        } else {
            rows.div_ceil(ROWS_PER_TWO_TASKS) * 2
        }
    }

    /// The forward pass, as its tasks in order of branch and then of rows.
    fn run(&self, parameters: &[f32], input: &[f32]) -> Vec<Task> {
        let rows = input.len() / self.mlp.inputs();
        let parts = self.tasks_per_branch(rows);
        let run = |index: usize| {
            let branch = index / parts;
            let part = index % parts;
            let rows = rows * part / parts..rows * (part + 1) / parts;
            let mut task = Task { branch, rows, activations: Vec::new() };
            let [parameters, input] = self.slices(&task, parameters, input);
            task.activations = self.mlp.activations(parameters, input);
            if self.sigmoid
                && let Some(logits) = task.activations.last_mut()
            {
                vectorised(
                    #[inline(always)]
                    || logits.iter_mut().for_each(|x| *x = sigmoid(*x)),
                );
            }
            task
        };
        (0..self.branches * parts).into_par_iter().map(run).collect()
    }

    /// The gradients of the parameters and, if `needs_input` is set, of the input.
    fn backward(
        &self,
        tasks: &[Task],
        parameters: &[f32],
        input: &[f32],
        gradient: &[f32],
        needs_input: bool,
    ) -> (Vec<f32>, Vec<f32>) {
        let parts = tasks.len() / self.branches;
        let mut by_parameter = vec![0.0; parameters.len()];
        let branches =
            by_parameter.par_chunks_mut(self.mlp.parameters()).zip(tasks.par_chunks(parts));
        let by_task = branches.flat_map_iter(|(total, tasks)| {
            // The first task writes in place; the others' shares are added to it in order.
            let mut shares = vec![0.0; (parts - 1) * total.len()];
            let size = total.len();
            let targets: Vec<&mut [f32]> =
                [&mut *total].into_iter().chain(shares.chunks_mut(size)).collect();
            let by_input = tasks.par_iter().zip(targets).map(|(task, target)| {
                let delta = self.output_gradient(task, gradient);
                let slices = self.slices(task, parameters, input);
                vectorised(
                    #[inline(always)]
                    || self.propagate(task, slices, delta, target, needs_input),
                )
            });
            let by_input: Vec<Vec<f32>> = by_input.collect();
            shares.chunks(size).for_each(|share| add_scaled(total, share, 1.0));
            by_input
        });
        let by_task: Vec<Vec<f32>> = by_task.collect();
        if !needs_input {
            return (by_parameter, Vec::new());
        }
        let mut by_input = vec![0.0; input.len()];
        for (task, share) in tasks.iter().zip(by_task) {
            add_scaled(&mut by_input[task.rows.start * self.mlp.inputs()..], &share, 1.0);
        }
        (by_parameter, by_input)
    }

    /// A task's part of the `gradient` of all outputs.
    fn output_gradient(&self, task: &Task, gradient: &[f32]) -> Vec<f32> {
        let mut own = Vec::with_capacity(task.rows.len() * self.mlp.outputs());
        for row in task.rows.clone() {
            match &gradient[self.cells(task, row)] {
                [one] => own.push(*one),
                many => own.extend_from_slice(many),
            }
        }
        own
    }

    /// Carries `delta`, the gradient of a task's outputs, back through its layers into
    /// `gradient`, and returns that of its input if `needs_input` is set.
    #[inline(always)]
    fn propagate(
        &self,
        task: &Task,
        [parameters, input]: [&[f32]; 2],
        mut delta: Vec<f32>,
        gradient: &mut [f32],
        needs_input: bool,
    ) -> Vec<f32> {
        let layers: Vec<_> = self.mlp.layers().collect();
        if self.sigmoid {
            for (delta, y) in delta.iter_mut().zip(&task.activations[layers.len() - 1]) {
                *delta *= y * (1.0 - y);
            }
        }
        for (depth, layer) in layers.into_iter().enumerate().rev() {
            let below = if depth == 0 { input } else { &task.activations[depth - 1] };
            let weights = &parameters[layer.weights.clone()];
            if layer.outputs == 1 && depth > 0 {
                // With one output the products are of vectors, and one pass does them all.
                gradient[layer.biases.start] = sum(&delta);
                let by_weight = &mut gradient[layer.weights];
                let mut next = vec![0.0; below.len()];
                let rows =
                    next.chunks_exact_mut(layer.inputs).zip(below.chunks_exact(layer.inputs));
                for ((next, below), &delta) in rows.zip(&delta) {
                    add_scaled(by_weight, below, delta);
                    for ((next, below), weight) in next.iter_mut().zip(below).zip(weights) {
                        *next = if *below > 0.0 { delta * weight } else { 0.0 };
                    }
                }
                delta = next;
                continue;
            }
            let above = Matrix::new(&delta, layer.outputs);
            Matrix::new(below, layer.inputs).t().multiply(
                above,
                &mut gradient[layer.weights],
                false,
            );
            let by_bias = &mut gradient[layer.biases];
            for row in delta.chunks_exact(layer.outputs) {
                add_scaled(by_bias, row, 1.0);
            }
            let needed = depth > 0 || needs_input;
            let weights = Matrix::new(weights, layer.outputs);
            delta = if needed { above.times(weights.t()) } else { Vec::new() };
            if depth > 0 {
                // The derivative of the ReLU.
                for (delta, below) in delta.iter_mut().zip(below) {
                    *delta = if *below > 0.0 { *delta } else { 0.0 };
                }
            }
        }
        delta
    }
}

/// The logistic function, without a library call, so that loops over it vectorise.
#[inline(always)]
fn sigmoid(logit: f32) -> f32 {
    let x = -logit.clamp(-MAX_LOGIT, MAX_LOGIT);
    // eˣ = 2ⁿ · eʳ, with r small enough for six terms of its series.
    let n = nearest_integer(x * std::f32::consts::LOG2_E);
    let r = x - n as f32 * std::f32::consts::LN_2;
    let terms = [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    let series = terms.iter().fold(1.0 / 720.0, |total, term| total * r + term);
    // 2ⁿ, written straight into the exponent of a float.
    let power = f32::from_bits((n.wrapping_add(127) as u32) << 23);
    1.0 / (1.0 + power * series)
}
