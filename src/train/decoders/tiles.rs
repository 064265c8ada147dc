//! Fitting and quantising the decoder that sees a tile's neighbours.

use candle_core::{Device, Tensor, WithDType};
use patchdex_index::Code;

use super::examples::{Examples, Sample};
use super::regression::{
    Activation, Fitter, LayerQuantiser, PIXEL_RANGE, Values, compute_pixel_loss,
};
use crate::Result;
use crate::model::tiles::{CONTEXT, FEATURES, HIDDEN, MIXED, SHARED, TileDecoder, neighbours};
use crate::model::{Mlp, signs};
use crate::support::matrix::add_scaled;
use crate::support::random::stream;
use crate::train::fused::Network;

const STAGE: &str = "Fitting the tile decoder";
/// A batch has this many square crops, each this many tiles wide with its margin of one.
const CROP_COUNT: usize = 40;
const CROP_SIDE: usize = 10;
/// The floor of the loss, as a crop's mean squared error in grey levels.
const ERROR_FLOOR: f64 = 60.0;

/// Where the tiles to decode lie among those of some crops. The margins have codes, but are not decoded.
struct Layout {
    inner_tiles: Vec<u32>,
    /// Eight for each inner tile.
    neighbours: Vec<u32>,
}

impl Layout {
    fn new(crop_count: usize) -> Self {
        let is_inner = |index: usize| (1..CROP_SIDE - 1).contains(&(index % CROP_SIDE));
        let tiles = (0..crop_count * CROP_SIDE * CROP_SIDE)
            .filter(|&tile| is_inner(tile) && is_inner(tile / CROP_SIDE));
        let around = tiles.clone().flat_map(|tile| neighbours(tile, CROP_SIDE));
        Self {
            inner_tiles: tiles.map(|tile| tile as u32).collect(),
            neighbours: around.map(|tile| tile as u32).collect(),
        }
    }

    /// The inner tiles' own features, and their contexts, given the `features` of all tiles.
    fn gather(&self, features: &Tensor) -> candle_core::Result<[Tensor; 2]> {
        let own =
            features.index_select(&Tensor::new(&self.inner_tiles[..], features.device())?, 0)?;
        let shared = features.narrow(1, 0, SHARED)?.contiguous()?;
        let around =
            shared.index_select(&Tensor::new(&self.neighbours[..], features.device())?, 0)?;
        let context = Tensor::cat(&[&own, &around.reshape((self.inner_tiles.len(), ()))?], 1)?;
        Ok([own, context])
    }

    /// The contexts, for features in a slice.
    fn gather_contexts<T: WithDType>(&self, features: &[T]) -> Result<Vec<T>> {
        let [_, context] =
            self.gather(&Tensor::from_slice(features, ((), FEATURES), &Device::Cpu)?)?;
        Ok(context.flatten_all()?.to_vec1()?)
    }
}

pub(super) fn fit_tile_decoder(fitter: &Fitter, examples: &Examples) -> Result<TileDecoder> {
    let parameters = fit_parameters(fitter, examples)?;
    let crop_count = fitter.get_guide_size() / (CROP_SIDE * CROP_SIDE);
    let guide = examples.draw(crop_count, CROP_SIDE, &mut stream(fitter.seed, STAGE, 2));
    let layout = Layout::new(crop_count);
    let topology = TileDecoder::get_topology(fitter.value_count);
    let mut quantiser = LayerQuantiser::new(&topology, &parameters);

    let floats = signs(&guide.codes, Code::BITS);
    let bits = Values { bytes: floats.iter().map(|&sign| u8::from(sign > 0.0)).collect(), floats };
    let hidden = quantiser.quantise_next(&bits, Activation::Rectified)?;
    let features = quantiser.quantise_next(&hidden, Activation::Linear)?;
    let context = Values {
        floats: layout.gather_contexts(&features.floats)?,
        bytes: layout.gather_contexts(&features.bytes)?,
    };
    let mixed = quantiser.quantise_next(&context, Activation::Rectified)?;
    let last_inputs = Values {
        floats: append_own_features(&mixed.floats, &context.floats),
        bytes: append_own_features(&mixed.bytes, &context.bytes),
    };
    quantiser.quantise_next(&last_inputs, Activation::Bounded(PIXEL_RANGE))?;
    Ok(TileDecoder(quantiser.finish()))
}

/// The float parameters of the four layers, one after another.
fn fit_parameters(fitter: &Fitter, examples: &Examples) -> Result<Vec<f32>> {
    let value_count = fitter.value_count;
    // From a code to features, from a context to pixels, and the shortcut from features to pixels.
    let networks = [
        vec![Code::BITS, HIDDEN, FEATURES],
        vec![CONTEXT, MIXED, value_count],
        vec![FEATURES, value_count],
    ]
    .map(|widths| Network::single(Mlp(widths)));
    let random = &mut stream(fitter.seed, STAGE, 1);
    let initial = networks.iter().map(|network| network.initial(random, &Device::Cpu)?.to_vec1());
    let initial = initial.collect::<candle_core::Result<_>>()?;
    let layout = Layout::new(CROP_COUNT);
    let fitted = fitter.minimise(STAGE, &networks, initial, |states, random| {
        let Sample { patches, codes } = examples.draw(CROP_COUNT, CROP_SIDE, random);
        let forward = |index: usize, input: &Tensor| {
            networks[index].forward(&states[index].parameters, input)
        };
        let inputs = Tensor::from_vec(signs(&codes, Code::BITS), ((), Code::BITS), fitter.device)?;
        let [own, context] = layout.gather(&forward(0, &inputs)?)?;
        let outputs = (forward(1, &context)? + forward(2, &own)?)?.reshape((CROP_COUNT, ()))?;
        let get_tile = |&tile: &u32| &patches[tile as usize * value_count..][..value_count];
        let expected = layout.inner_tiles.iter().map(get_tile).collect::<Vec<_>>().concat();
        compute_pixel_loss(&outputs, expected, ERROR_FLOOR)
    })?;
    // The shortcut joins the last layer: its weights follow that one's, and their biases add up.
    let (weights, biases) = fitted[1].split_at(fitted[1].len() - value_count);
    let mut parameters = [&fitted[0], weights, &fitted[2]].concat();
    let first_bias = parameters.len() - value_count;
    add_scaled(&mut parameters[first_bias..], biases, 1.0);
    Ok(parameters)
}

/// Each row of `mixed`, followed by the tile's own features, with which its `context` begins.
fn append_own_features<T: Copy>(mixed: &[T], context: &[T]) -> Vec<T> {
    let rows = mixed.chunks(MIXED).zip(context.chunks(CONTEXT));
    rows.flat_map(|(mixed, context)| mixed.iter().chain(&context[..FEATURES])).copied().collect()
}
