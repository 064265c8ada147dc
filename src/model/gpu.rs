//! A model's weights, in the layout of the GPU's encoder.

use super::weights::{Branch, Unit};
use crate::photo::PatchShape;
use crate::{Result, cuda};

pub(crate) fn upload_encoder(
    device: &cuda::Card,
    shape: PatchShape,
    branches: &[Branch],
) -> Result<cuda::Encoder> {
    let counts = [branches.len(), branches[0].hidden.len(), branches[0].output.len()];
    cuda::Encoder::new(device, shape, counts, pack_weights(shape, branches))
}

/// The weights in the order that the kernel reads them. Units are padded with zeros to groups of four.
fn pack_weights(shape: PatchShape, branches: &[Branch]) -> Vec<u32> {
    let map_group = |units: &[Unit], value: &dyn Fn(&Unit) -> u32| {
        [0, 1, 2, 3].map(|i| units.get(i).map_or(0, value))
    };
    let get_word = |unit: &Unit, i: usize| {
        u32::from_le_bytes(
            [0, 1, 2, 3].map(|j| unit.weights.get(4 * i + j).map_or(0, |&w| w as u8)),
        )
    };
    let get_scales = |units: &[Unit]| {
        [map_group(units, &|u| i32::from(u.gain) as u32), map_group(units, &|u| u.bias as u32)]
            .concat()
    };
    let word_count = shape.values().div_ceil(16) * 4;
    let mut packed = Vec::new();
    for Branch { hidden, output } in branches {
        for (group, units) in hidden.chunks(4).enumerate() {
            packed.extend(get_scales(units));
            packed.extend((0..4 * word_count).map(|i| {
                units.get(i / word_count).map_or(0, |unit| get_word(unit, i % word_count))
            }));
            packed.extend(
                output.chunks(4).flat_map(|units| map_group(units, &|unit| get_word(unit, group))),
            );
        }
        packed.extend(output.chunks(4).flat_map(get_scales));
    }
    packed
}
