//! The even-coding loss: the mean of `-log(‖a − b‖₁ + ε)` over all pairs of rows. On samples it is
//! the paper's Eq. 21, and on their transpose, the nodes, it is Eq. 22.
//!
//! Equal rows cost `-log ε` and have no gradient, so that 1/ε, which nearly overflows, never arises.

use candle_core::{DType, Result, Tensor};
use fearless_simd::{Level, dispatch, prelude::*};
use rayon::prelude::*;

use super::{read, record_device_loss, record_loss};
use crate::cuda::{Array, TRAINING};
use crate::support::matrix::add_scaled;

/// Rows are padded with zeros to a multiple of this, the widest vector.
const PAD: usize = 16;
/// Each task takes every `TASKS`-th row and pairs it with all later rows.
const TASKS: usize = 4;
/// Rows that meet one row at a time, sharing its loads.
const BLOCK: usize = 4;
/// One logarithm serves this many pairs: the product of their distances fits an `f64`.
const PAIRS_PER_LOG: usize = 8;

/// The loss of the rows of `values`.
pub(crate) fn repulsion(values: &Tensor, epsilon: f32) -> Result<Tensor> {
    if !values.device().is_cpu() {
        return on_gpu(values, epsilon);
    }
    let width = values.dim(1)?;
    record_loss(values, read(values, |values| on_cpu(values, width, epsilon))?)
}

pub(super) fn on_gpu(input: &Tensor, epsilon: f32) -> Result<Tensor> {
    let values = input.detach().contiguous()?;
    let (rows, width) = input.dims2()?;
    let constants = Tensor::new(&[epsilon, epsilon.ln()], input.device())?;
    let logs = Tensor::zeros((rows, rows), DType::F32, input.device())?;
    let slopes = logs.zeros_like()?;
    let gradient = values.zeros_like()?;
    let per_value = |tensor| Array(tensor, DType::F32, rows * width);
    let per_pair = |tensor| Array(tensor, DType::F32, rows * rows);
    let of_pairs =
        [per_value(&values), Array(&constants, DType::F32, 2), per_pair(&logs), per_pair(&slopes)];
    let of_values = [per_value(&values), per_pair(&slopes), per_value(&gradient)];
    // SAFETY: the arrays have an element for each pair, or for each value.
    unsafe {
        TRAINING.run("repulsion_pairs", rows * rows, &[rows, width], &of_pairs)?;
        TRAINING.run("repulsion_gradient", rows * width, &[rows, width], &of_values)?;
    }
    let scale = -1.0 / (rows * (rows - 1)) as f64;
    record_device_loss(input, &(logs.sum(1)?.sum(0)? * scale)?, &(gradient * (2.0 * scale))?)
}

/// The twin of [`repulsion`].
#[cfg(test)]
pub(super) fn plain(values: &Tensor, epsilon: f32) -> Result<Tensor> {
    let rows = values.dim(0)? as f64;
    let differences = values.unsqueeze(1)?.broadcast_sub(&values.unsqueeze(0)?)?;
    // Not `abs`, whose gradient at zero is 1.
    let distances = (&differences * differences.sign()?.detach())?.sum(2)?;
    let equal = distances.eq(0.0)?.to_dtype(DType::F32)?;
    let apart =
        (distances.affine(1.0, epsilon.into())? + equal.affine(1.0 - f64::from(epsilon), 0.0)?)?;
    let ties = equal.sum_all()?.affine(1.0, -rows)?.affine(f64::from(epsilon).ln(), 0.0)?;
    (apart.log()?.sum_all()? + ties)?.affine(-1.0 / (rows * (rows - 1.0)), 0.0)
}

/// The loss and its gradient.
fn on_cpu(values: &[f32], width: usize, epsilon: f32) -> (f32, Vec<f32>) {
    let rows = values.len() / width;
    let pitch = width.next_multiple_of(PAD);
    // Spare rows let the last block be whole.
    let mut padded = vec![0.0; (rows + BLOCK) * pitch];
    for (padded, row) in padded.chunks_mut(pitch).zip(values.chunks(width)) {
        padded[..width].copy_from_slice(row);
    }
    let run = |task| dispatch!(Level::new(), simd => run_task(simd, &padded, pitch, task, epsilon));
    let shares: Vec<(f64, Vec<f32>)> = (0..TASKS).into_par_iter().map(run).collect();
    let scale = -2.0 / (rows * (rows - 1)) as f32;
    let mut gradient = vec![0.0; values.len()];
    for (_, share) in &shares {
        for (total, share) in gradient.chunks_mut(width).zip(share.chunks(pitch)) {
            add_scaled(total, share, scale);
        }
    }
    (scale * shares.iter().map(|(logs, _)| logs).sum::<f64>() as f32, gradient)
}

/// The sum of `log(distance + ε)` over one task's pairs, and its gradient.
#[inline(always)]
fn run_task<S: Simd>(
    simd: S,
    padded: &[f32],
    pitch: usize,
    task: usize,
    epsilon: f32,
) -> (f64, Vec<f32>) {
    let lanes = S::f32s::LEN;
    let zero = S::f32s::splat(simd, 0.0);
    let rows = padded.len() / pitch - BLOCK;
    // From here on, rows are measured in vectors.
    let pitch = pitch / lanes;
    let mut values = Vec::with_capacity(padded.len() / lanes);
    for chunk in padded.chunks_exact(lanes) {
        values.push(S::f32s::from_slice(simd, chunk));
    }
    let mut gradient = vec![zero; values.len()];
    // For each later row: first its distance, and then the derivative of the logarithm there.
    let mut weights = vec![0.0; rows + BLOCK];
    let mut logs = 0.0;
    for i in (task..rows).step_by(TASKS) {
        let own = &values[i * pitch..][..pitch];
        let others = values[(i + 1) * pitch..].chunks_exact(BLOCK * pitch);
        let weights = &mut weights[i + 1..];

        // The distances from this row to all later ones.
        for (block, distances) in others.clone().zip(weights.as_chunks_mut::<BLOCK>().0) {
            let block: [_; BLOCK] = std::array::from_fn(|b| &block[b * pitch..][..pitch]);
            let mut sums = [zero; BLOCK];
            for k in 0..pitch {
                for b in 0..BLOCK {
                    sums[b] += (own[k] - block[b][k]).abs();
                }
            }
            for b in 0..BLOCK {
                distances[b] = sums[b].reduce_sum();
            }
        }
        let (distances, spare) = weights.split_at_mut(rows - i - 1);
        spare.fill(0.0);

        // Their logarithms, and the derivatives of those.
        for group in distances.chunks(PAIRS_PER_LOG) {
            logs += group.iter().map(|d| f64::from(*d) + f64::from(epsilon)).product::<f64>().ln();
        }
        for distance in distances {
            *distance = if *distance == 0.0 { 0.0 } else { 1.0 / (*distance + epsilon) };
        }

        // Each pair adds to the gradient of one row what it takes from the other.
        let (mine, theirs) = gradient[i * pitch..].split_at_mut(pitch);
        let blocks = others.zip(theirs.chunks_exact_mut(BLOCK * pitch));
        for ((block, theirs), weights) in blocks.zip(weights.as_chunks::<BLOCK>().0) {
            for ((other, theirs), &weight) in
                block.chunks_exact(pitch).zip(theirs.chunks_exact_mut(pitch)).zip(weights)
            {
                let weight = S::f32s::splat(simd, weight);
                for k in 0..pitch {
                    let difference = own[k] - other[k];
                    let push = difference.simd_eq(zero).select(zero, weight.copysign(difference));
                    mine[k] += push;
                    theirs[k] -= push;
                }
            }
        }
    }
    let mut flat = Vec::with_capacity(padded.len());
    for vector in &gradient {
        flat.extend_from_slice(vector.as_slice());
    }
    (logs, flat)
}
