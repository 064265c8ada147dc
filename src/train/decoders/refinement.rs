//! Fitting the refinement code: its axes, the network that predicts their scales, and the correction.

use std::f64::consts::LN_2;

use candle_core::Tensor;
use patchdex_index::Code;

use super::examples::{Examples, Sample};
use super::regression::{Fitter, Problem, compute_log_loss};
use crate::Result;
use crate::model::Instructions;
use crate::model::decoders::{CONTEXT_WIDTH, CORRECTION_STEP, Decoders, PatchDecoder};
use crate::model::lanes::{LANES, Lanes, unpack_rows};
use crate::model::network::Network;
use crate::model::pca::Moments;
use crate::model::residual::{Basis, LOG_SCALE_RANGE, ResidualCoder};
use crate::model::trellis::{COEFFICIENT_BITS, MAX_BITS_PER_COEFFICIENT, Symbols, expand_position};
use crate::support::matrix::{Matrix, dot, vectorised};
use crate::support::random::{Generator, stream};

/// The floor of the loss, as a mean squared error in grey levels. A higher one favours the PSNR of whole
/// photos, and a lower one the ranking of smooth patches.
const ERROR_FLOOR: f64 = 10.0;
/// Refinement divides a patch's squared error by about this.
const EXPECTED_GAIN: f32 = 10.0;
/// The correction network's float outputs are in units of this many steps of its bytes.
const STEPS_PER_OUTPUT: f32 = 16.0;

/// The patch decoder's context for each patch of a sample, and the patch less the decoded one.
fn compute_residuals(
    decoder: &PatchDecoder,
    Sample { patches, codes }: &Sample,
) -> (Vec<u8>, Vec<f32>) {
    let value_count = patches.len() / codes.len();
    let mut contexts = vec![0; codes.len() * CONTEXT_WIDTH];
    let mut decoded = vec![0; patches.len()];
    for (index, codes) in codes.chunks(LANES).enumerate() {
        let prediction = decoder.predict(Instructions::fastest(), codes);
        unpack_rows(
            &prediction.context,
            CONTEXT_WIDTH,
            &mut contexts[index * LANES * CONTEXT_WIDTH..],
        );
        unpack_rows(&prediction.patches, value_count, &mut decoded[index * LANES * value_count..]);
    }
    (contexts, patches.iter().zip(decoded).map(|(&a, b)| f32::from(a) - f32::from(b)).collect())
}

/// The principal axes of `residuals`, each weighted as the loss will weight it, with the bits shared
/// among them; and the typical size of each coefficient.
fn fit_basis(mut residuals: Vec<f32>, value_count: usize) -> (Basis, Vec<f32>) {
    /// A floor under the variances, for residuals that span fewer axes than there are bits for.
    const MIN_VARIANCE: f64 = 1e-3;
    /// One more bit divides an axis's squared error by this. The limit at high rates, 4, gave 0.16 dB less.
    const ERROR_RATIO_PER_BIT: f64 = 3.0;
    for residual in residuals.chunks_mut(value_count) {
        let error = dot(residual, residual) / (value_count as f32 * EXPECTED_GAIN);
        let weight = (1.0 + error / ERROR_FLOOR as f32).sqrt().recip();
        residual.iter_mut().for_each(|value| *value *= weight);
    }
    let eigen = Moments::of(&residuals, value_count).covariance.symmetric_eigen();
    let variances = eigen.eigenvalues.map(|variance| variance.max(MIN_VARIANCE));
    let mut bit_counts = vec![0; value_count];
    for _ in 0..COEFFICIENT_BITS {
        // Each bit goes to the axis whose squared error is largest.
        let get_error =
            |axis: usize| variances[axis] / ERROR_RATIO_PER_BIT.powi(i32::from(bit_counts[axis]));
        let open_axes =
            (0..value_count).filter(|&axis| bit_counts[axis] < MAX_BITS_PER_COEFFICIENT);
        if let Some(axis) = open_axes.max_by(|&a, &b| get_error(a).total_cmp(&get_error(b))) {
            bit_counts[axis] += 1;
        }
    }
    let mut order: Vec<usize> = (0..value_count).filter(|&axis| bit_counts[axis] > 0).collect();
    order.sort_by(|&a, &b| variances[b].total_cmp(&variances[a]));
    let mut axes = Vec::new();
    for &axis in &order {
        let weights = eigen.eigenvectors.column(axis);
        axes.extend(weights.iter().map(|&weight| weight.clamp(-1.0, 1.0) as f32));
    }
    let basis = Basis { axes, bit_counts: order.iter().map(|&axis| bit_counts[axis]).collect() };
    (basis, order.iter().map(|&axis| variances[axis].sqrt() as f32).collect())
}

/// For each coefficient, the point with its gain that the encoder chooses at `scales`. All three have a
/// row for each patch.
fn choose_points(coefficients: &[f32], scales: &[f32], bit_counts: &[u8]) -> Vec<f32> {
    let axis_count = bit_counts.len();
    let transpose = |rows: &[f32]| {
        let mut columns: Vec<Lanes<f32>> = vec![[1.0; LANES]; axis_count];
        for (lane, row) in rows.chunks(axis_count).enumerate() {
            columns.iter_mut().zip(row).for_each(|(column, &value)| column[lane] = value);
        }
        columns
    };
    let mut points = Vec::with_capacity(coefficients.len());
    for (coefficients, scales) in
        coefficients.chunks(LANES * axis_count).zip(scales.chunks(LANES * axis_count))
    {
        let symbols = vectorised(
            #[inline(always)]
            || Symbols::search(&transpose(coefficients), &transpose(scales), bit_counts),
        );
        let positions = symbols.get_positions(bit_counts);
        for (lane, gain) in symbols.get_gains().iter().enumerate().take(scales.len() / axis_count) {
            points
                .extend(positions.iter().map(|positions| gain * expand_position(positions[lane])));
        }
    }
    points
}

/// Fits the axes and the scale network. The encoder's choice of points minimises the same error as the
/// loss, so the gradient that holds them fixed is exact.
pub(super) fn fit_residual_coder(
    fitter: &Fitter,
    examples: &Examples,
    decoder: &PatchDecoder,
) -> Result<ResidualCoder> {
    let value_count = fitter.value_count;
    let draw = |count, random: &mut Generator| {
        compute_residuals(decoder, &examples.draw(count, 1, random))
    };
    let (_, residuals) = draw(fitter.get_guide_size(), &mut stream(fitter.seed, "axes", 0));
    let (basis, deviations) = fit_basis(residuals, value_count);
    let compute_loss = |log_scales: &Tensor, residuals: Vec<f32>| {
        let to_tensor = |rows| Tensor::from_vec(rows, log_scales.shape(), fitter.device);
        let coefficients =
            Matrix::new(&residuals, value_count).times(Matrix::new(&basis.axes, value_count).t());
        let uncoded_errors: Vec<f32> = (residuals.chunks(value_count))
            .zip(coefficients.chunks(basis.get_axis_count()))
            .map(|(all, coded)| (dot(all, all) - dot(coded, coded)).max(0.0))
            .collect();
        let scales = (log_scales * LN_2)?.exp()?;
        let points =
            choose_points(&coefficients, &scales.flatten_all()?.to_vec1()?, &basis.bit_counts);
        let coded_errors =
            ((scales * to_tensor(points)?)? - to_tensor(coefficients)?)?.sqr()?.sum(1)?;
        let errors = (coded_errors + Tensor::new(uncoded_errors, fitter.device)?)?;
        Ok(compute_log_loss(&(errors / value_count as f64)?, ERROR_FLOOR)?)
    };
    let problem = Problem {
        stage: "Fitting the refinement encoder",
        topology: basis.get_scale_topology(),
        initial_outputs: deviations.iter().map(|deviation| (deviation / 2.0).log2()).collect(),
        output_range: LOG_SCALE_RANGE,
    };
    let scale_network = fitter.fit_network(problem, draw, compute_loss)?;
    Ok(ResidualCoder { basis, scale_network })
}

/// Fits the network that predicts what `coder` leaves of the residual.
pub(super) fn fit_correction(
    fitter: &Fitter,
    examples: &Examples,
    decoder: &PatchDecoder,
    coder: &ResidualCoder,
) -> Result<Network> {
    let value_count = fitter.value_count;
    let topology = Decoders::get_correction_topology(&coder.basis, value_count);
    let feature_count = topology.layers[0][0];
    let instructions = Instructions::fastest();
    let draw = |count, random: &mut Generator| {
        let Sample { patches, codes } = examples.draw(count, 1, random);
        let mut features = vec![0; count * feature_count];
        // The errors of each patch in units of its outputs, and the square of that unit.
        let mut errors = Vec::with_capacity(patches.len());
        let mut weights = Vec::with_capacity(count);
        let batches = codes.chunks(LANES).zip(patches.chunks(LANES * value_count));
        for ((codes, patches), features) in batches.zip(features.chunks_mut(LANES * feature_count))
        {
            let prediction = decoder.predict(instructions, codes);
            let mut refinements = [Code::default(); LANES];
            coder.encode(instructions, &prediction, patches, &mut refinements);
            let linear = coder.decode(instructions, prediction, &refinements);
            unpack_rows(&linear.features, feature_count, features);
            for (lane, patch) in patches.chunks(value_count).enumerate() {
                let unit = linear.amplitudes[lane] * CORRECTION_STEP * STEPS_PER_OUTPUT;
                let pairs = patch.iter().zip(&linear.values);
                errors.extend(
                    pairs.map(|(&actual, values)| (f32::from(actual) - values[lane]) / unit),
                );
                weights.push(unit * unit / value_count as f32);
            }
        }
        (features, (errors, weights))
    };
    let compute_loss = |outputs: &Tensor, (errors, weights): (Vec<f32>, Vec<f32>)| {
        let errors = (outputs - Tensor::from_vec(errors, outputs.shape(), fitter.device)?)?;
        let errors = (errors.sqr()?.sum(1)? * Tensor::new(weights, fitter.device)?)?;
        Ok(compute_log_loss(&errors, ERROR_FLOOR)?)
    };
    let problem = Problem {
        stage: "Fitting the refinement decoder",
        topology,
        initial_outputs: vec![0.0; value_count],
        output_range: f64::from(-128.0 / STEPS_PER_OUTPUT)..f64::from(127.0 / STEPS_PER_OUTPUT),
    };
    fitter.fit_network(problem, draw, compute_loss)
}
