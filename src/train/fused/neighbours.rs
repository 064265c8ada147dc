//! The neighbour loss, which keeps patches that are close in pixels close in code.
//!
//! For each anchor it is the cross-entropy, over all other patches of the batch, between a target
//! ∝ `(SSD + 25)^-6` and a prediction ∝ `(h + 3)^-11`. SSD is the squared pixel distance, and `h`
//! the expected Hamming distance between outputs taken as probabilities.

use candle_core::{DType, Result, Tensor};
use rayon::prelude::*;

use super::{read, record_device_loss, record_loss};
use crate::cuda::{Array, TRAINING};
use crate::support::matrix::{Matrix, dot, sum, vectorised};

/// The floors and powers in the target and the prediction.
const PIXEL_FLOOR: f32 = 25.0;
const PIXEL_POWER: i32 = 6;
const CODE_FLOOR: f32 = 3.0;
const CODE_POWER: i32 = 11;
/// Typical distances. Dividing by them keeps the powers within the range of `f32`.
const PIXEL_SCALE: f32 = 2000.0;
const CODE_SCALE: f32 = 16.0;
/// A pair with less target and prediction than this is left out. Most are, once codes spread.
const NEGLIGIBLE: f32 = 1e-5;
/// Anchors in one thread's task.
const TASK: usize = 64;
/// The pairs that are tested at once, each for one bit of a mask.
const MASK_BITS: usize = u32::BITS as usize;

/// The loss of `outputs`, whose first `anchors` rows are the anchors. `pixels` are in 8-bit units.
pub(crate) fn neighbour_loss(outputs: &Tensor, pixels: &Tensor, anchors: usize) -> Result<Tensor> {
    if !outputs.device().is_cpu() {
        return on_gpu(outputs, pixels, anchors);
    }
    let rows = outputs.dim(0)?;
    let loss =
        read(outputs, |outputs| read(pixels, |pixels| on_cpu(outputs, pixels, rows, anchors)))??;
    record_loss(outputs, loss)
}

pub(super) fn on_gpu(input: &Tensor, pixels: &Tensor, anchors: usize) -> Result<Tensor> {
    let outputs = input.detach().contiguous()?;
    let (rows, bits) = input.dims2()?;
    let device = input.device();
    let constants =
        [PIXEL_FLOOR, PIXEL_SCALE, PIXEL_POWER as f32, CODE_FLOOR, CODE_SCALE, CODE_POWER as f32];
    let constants = Tensor::new(&constants, device)?;
    // For each pair: its target and prediction, not yet normalised, and its closeness in code.
    let planes = Tensor::zeros((3, anchors, rows), DType::F32, device)?;
    let width = pixels.dim(1)?;
    let arrays = [
        Array(&outputs, DType::F32, rows * bits),
        Array(pixels, DType::F32, rows * width),
        Array(&constants, DType::F32, 6),
        Array(&planes, DType::F32, 3 * anchors * rows),
    ];
    // SAFETY: outputs and pixels have `rows` rows, and `planes` has three elements for each pair.
    unsafe { TRAINING.run("neighbour_pairs", anchors * rows, &[rows, bits, width], &arrays) }?;

    let totals = planes.sum_keepdim(2)?;
    let shares = planes.broadcast_div(&totals)?;
    let target = shares.get(0)?;
    let prediction = shares.get(1)?;
    let closeness = planes.get(2)?;
    let power = f64::from(CODE_POWER);
    let log_normalisers = totals.get(1)?.log()?.sum_all()?;
    let expected_logits = ((&target * closeness.log()?)?.sum_all()? * power)?;
    let value = (log_normalisers - expected_logits)?;

    // The derivative by each pair's code distance, which passes to both of its ends as in `gradient`.
    let scale = power / f64::from(CODE_SCALE) / anchors as f64;
    let slopes = (((target - prediction)? * closeness)? * scale)?;
    let opposite = outputs.affine(-2.0, 1.0)?;
    let of_anchors = slopes.matmul(&opposite)?.pad_with_zeros(0, 0, rows - anchors)?;
    let of_others = slopes.t()?.matmul(&opposite.narrow(0, 0, anchors)?)?;
    let gradient = (of_others + of_anchors)?;
    record_device_loss(input, &(value / anchors as f64)?, &gradient)
}

/// The twin of [`neighbour_loss`].
#[cfg(test)]
pub(super) fn plain(outputs: &Tensor, pixels: &Tensor, anchors: usize) -> Result<Tensor> {
    let columns = Tensor::arange(0, outputs.dim(0)? as u32, outputs.device())?;
    let others = columns.narrow(0, 0, anchors)?.unsqueeze(1)?.broadcast_ne(&columns)?;
    let others = others.to_dtype(DType::F32)?;
    let log_kernel = |rows: &Tensor, norms: Tensor, floor: f32, scale: f32, power: i32| {
        let products = rows.narrow(0, 0, anchors)?.matmul(&rows.t()?)?;
        let distances =
            norms.narrow(0, 0, anchors)?.broadcast_add(&norms.t()?)? - (products * 2.0)?;
        let scaled = distances?.affine(scale.recip().into(), (floor / scale).into())?;
        scaled.log()?.affine((-power).into(), 0.0)
    };
    let squares = pixels.sqr()?.sum_keepdim(1)?;
    let target =
        (log_kernel(pixels, squares, PIXEL_FLOOR, PIXEL_SCALE, PIXEL_POWER)?.exp()? * &others)?;
    let target = target.broadcast_div(&target.sum_keepdim(1)?)?;
    let logits = log_kernel(outputs, outputs.sum_keepdim(1)?, CODE_FLOOR, CODE_SCALE, CODE_POWER)?;
    let normaliser = (logits.exp()? * others)?.sum(1)?.log()?;
    (normaliser - (target * logits)?.sum(1)?)?.mean_all()
}

/// An anchor and another patch, by their rows.
#[derive(Clone, Copy)]
struct Pair {
    anchor: usize,
    other: usize,
    /// The derivative of the anchor's loss by their distance in code.
    slope: f32,
}

/// The loss and its gradient. Both kinds of distance come from dot products, which are matrix products.
fn on_cpu(outputs: &[f32], pixels: &[f32], rows: usize, anchors: usize) -> (f32, Vec<f32>) {
    let bits = outputs.len() / rows;
    let values = pixels.len() / rows;
    let (counts, squares): (Vec<f32>, Vec<f32>) = rayon::join(
        || outputs.chunks(bits).map(sum).collect(),
        || pixels.chunks(values).map(|row| dot(row, row)).collect(),
    );
    let tasks = (0..anchors).into_par_iter().step_by(TASK).map(|first| {
        let count = TASK.min(anchors - first);
        let products = |all: &[f32], width: usize| {
            let own = Matrix::new(&all[first * width..][..count * width], width);
            own.times(Matrix::new(all, width).t())
        };
        let mut pixel_products = products(pixels, values);
        let mut output_products = products(outputs, bits);
        let mut loss = 0.0;
        let mut pairs = Vec::new();
        let by_anchor = pixel_products.chunks_mut(rows).zip(output_products.chunks_mut(rows));
        for (i, (of_pixels, of_outputs)) in by_anchor.enumerate() {
            loss += vectorised(
                #[inline(always)]
                || anchor_loss(first + i, of_pixels, of_outputs, &squares, &counts, &mut pairs),
            );
        }
        (loss, pairs)
    });
    let (losses, pairs): (Vec<f32>, Vec<Vec<Pair>>) = tasks.unzip();

    (sum(&losses) / anchors as f32, gradient(outputs, bits, &pairs.concat(), anchors))
}

/// The gradient of the outputs. Each thread takes some rows, and every pair that ends in one.
fn gradient(outputs: &[f32], bits: usize, pairs: &[Pair], anchors: usize) -> Vec<f32> {
    let mut gradient = vec![0.0; outputs.len()];
    // The anchors are one end of every pair, so they are half of the work.
    let (first, rest) = gradient.split_at_mut(anchors * bits);
    let add = |row: &mut [f32], from: usize, slope: f32| {
        // h = Σ a + Σ b − 2 a·b, so its gradient at one end is 1 − 2 × the other end.
        let slope = slope / anchors as f32;
        for (value, other) in row.iter_mut().zip(&outputs[from * bits..][..bits]) {
            *value += slope - 2.0 * slope * other;
        }
    };
    [(0, first), (anchors, rest)].into_par_iter().for_each(|(start, rows)| {
        vectorised(
            #[inline(always)]
            || {
                let own = start..start + rows.len() / bits;
                for &Pair { anchor, other, slope } in pairs {
                    for (to, from) in [(anchor, other), (other, anchor)] {
                        if own.contains(&to) {
                            add(&mut rows[(to - start) * bits..], from, slope);
                        }
                    }
                }
            },
        )
    });
    gradient
}

/// One anchor's loss. Its pairs that are not negligible are added to `pairs`.
///
/// `target` and `closeness` come in as its dot products with every patch, in pixels and in outputs, and
/// are overwritten. `squares` has each patch's sum of squared pixels, and `counts` its sum of outputs.
#[inline(always)]
fn anchor_loss(
    anchor: usize,
    target: &mut [f32],
    closeness: &mut [f32],
    squares: &[f32],
    counts: &[f32],
    pairs: &mut Vec<Pair>,
) -> f32 {
    let own_square = squares[anchor] + PIXEL_FLOOR;
    let own_count = counts[anchor] + CODE_FLOOR;
    for (value, square) in target.iter_mut().zip(squares) {
        *value = (PIXEL_SCALE / (own_square + square - 2.0 * *value)).powi(PIXEL_POWER);
    }
    for (value, count) in closeness.iter_mut().zip(counts) {
        *value = CODE_SCALE / (own_count + count - 2.0 * *value);
    }
    // An anchor is not its own neighbour.
    target[anchor] = 0.0;
    closeness[anchor] = 0.0;
    let mut prediction = closeness.to_vec();
    prediction.iter_mut().for_each(|value| *value = value.powi(CODE_POWER));
    let normaliser = sum(&prediction);
    let per_target = sum(target).recip();
    let per_prediction = normaliser.recip();

    let mut loss = normaliser.ln();
    let blocks = target.chunks(MASK_BITS).zip(prediction.chunks(MASK_BITS));
    for (block, (targets, predictions)) in blocks.enumerate() {
        // The pairs that matter, as bits: testing each with a branch would often be mispredicted.
        let mut mask = 0u32;
        for (i, (t, p)) in targets.iter().zip(predictions).enumerate() {
            mask |= u32::from(t * per_target + p * per_prediction > NEGLIGIBLE) << i;
        }
        while mask != 0 {
            let other = block * MASK_BITS + mask.trailing_zeros() as usize;
            mask &= mask - 1;
            let t = target[other] * per_target;
            let p = prediction[other] * per_prediction;
            loss -= CODE_POWER as f32 * t * closeness[other].ln();
            let slope = CODE_POWER as f32 * (t - p) * closeness[other] / CODE_SCALE;
            pairs.push(Pair { anchor, other, slope });
        }
    }
    loss
}
