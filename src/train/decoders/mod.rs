//! Fitting a model's integer decoders and its refinement encoder, once its encoder is fixed.
//!
//! Each network is quantised before the next is fitted, so that the next corrects its rounding errors.

mod examples;
mod graphics;
mod refinement;
mod regression;
mod tiles;

use candle_core::Device;
use patchdex_index::Code;

use self::examples::{Examples, Sample};
use self::regression::{Fitter, PIXEL_RANGE, Problem, compute_pixel_loss};
use super::sampler::Sampler;
use crate::model::container::Packer;
use crate::model::decoders::{Decoders, KIND, PatchDecoder};
use crate::model::lanes::{LANES, expand_bits, unpack_rows};
use crate::support::random::{Generator, stream};
use crate::{Dataset, Model, Progress, Result};

/// The floor of the patch decoder's loss, as a mean squared error in grey levels.
const ERROR_FLOOR: f64 = 100.0;
/// One graphic is generated for each step, up to this many.
const MAX_GRAPHIC_COUNT: u64 = 6000;

/// Fits the decoders of `model` to the photos of `sampler`, with `steps` steps for each network.
pub(super) fn fit_decoders(
    model: &Model,
    sampler: &Sampler,
    steps: u64,
    seed: u64,
    device: &Device,
    progress: &dyn Progress,
) -> Result<Decoders> {
    let value_count = model.shape().values();
    let graphic_count = steps.min(MAX_GRAPHIC_COUNT) as usize;
    let examples = Examples::load(model, sampler, graphic_count, &mut stream(seed, "examples", 0))?;
    let fitter = Fitter { steps, seed, value_count, device, progress };
    let patch = fit_patch_decoder(&fitter, &examples)?;
    let residual = refinement::fit_residual_coder(&fitter, &examples, &patch)?;
    let correction = refinement::fit_correction(&fitter, &examples, &patch, &residual)?;
    let tile = tiles::fit_tile_decoder(&fitter, &examples)?;
    Ok(Decoders { value_count, patch, residual, correction, tile })
}

/// Fits the decoders of `model` to `dataset` on the CPU, with `steps` steps for each network. Returns
/// the content of a file like those that are compiled in beside the bundled models.
pub fn fit_bundled_decoders(
    model: &Model,
    dataset: &Dataset,
    steps: u64,
    progress: &dyn Progress,
) -> Result<Vec<u8>> {
    let sampler = Sampler::new(dataset, model.shape(), progress);
    let decoders =
        rayon::scope(|_| fit_decoders(model, &sampler, steps, 0, &Device::Cpu, progress))?;
    let mut file = Packer::default();
    decoders.write(&mut file);
    Ok(file.finish(KIND, &serde_json::json!({"model": model.name()})))
}

fn fit_patch_decoder(fitter: &Fitter, examples: &Examples) -> Result<PatchDecoder> {
    let draw = |count, random: &mut Generator| {
        let Sample { patches, codes } = examples.draw(count, 1, random);
        let mut bits = vec![0; count * Code::BITS];
        for (codes, bits) in codes.chunks(LANES).zip(bits.chunks_mut(LANES * Code::BITS)) {
            unpack_rows(&expand_bits(codes), Code::BITS, bits);
        }
        (bits, patches)
    };
    let problem = Problem {
        stage: "Fitting the patch decoder",
        topology: PatchDecoder::get_topology(fitter.value_count),
        initial_outputs: vec![0.0; fitter.value_count],
        output_range: PIXEL_RANGE,
    };
    let network = fitter.fit_network(problem, draw, |outputs, patches| {
        compute_pixel_loss(outputs, patches, ERROR_FLOOR)
    });
    network.map(PatchDecoder)
}
