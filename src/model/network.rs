//! An integer MLP on the byte kernel. Every decoder and the refinement encoder are built from it.

use fearless_simd::prelude::*;

use super::container::{Packer, Unpacker};
use super::file::{read_units, write_units};
use super::kernel::{Dot, Instructions, Kernel, Layer, zeros};
use super::lanes::{Batch, LANES, Lanes};
use super::weights::{Unit, Wiring};
use crate::error::{FileError, ensure};

/// The most words that are summed in 16 bits. An encoder's longer runs would cost about 0.04 dB.
const LONGEST_RUN: usize = 8;

/// What a network's first layer reads.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum InputKind {
    /// The bits of a code, as bytes of 0 or 1.
    Bits,
    Bytes,
}

/// The name of a network's tensors, and its sizes.
pub(crate) struct Topology {
    pub name: &'static str,
    pub input: InputKind,
    /// The number of inputs and outputs of each layer.
    pub layers: Vec<[usize; 2]>,
}

impl Topology {
    /// That of a chain of layers, whose `widths` begin with the input's.
    pub fn chain(name: &'static str, input: InputKind, widths: &[usize]) -> Self {
        Self { name, input, layers: widths.array_windows().copied().collect() }
    }

    /// How the layer at `depth` reads its inputs.
    pub fn get_wiring(&self, depth: usize) -> Wiring {
        let row = self.layers[depth][0];
        if depth == 0 && self.input == InputKind::Bits {
            // No weights can overflow a sum of so few bits.
            Wiring { row, longest_run: row, peak: 1 }
        } else {
            Wiring { row, longest_run: LONGEST_RUN, peak: u8::MAX }
        }
    }
}

pub(crate) struct Network {
    name: &'static str,
    pub(super) units: Vec<Vec<Unit>>,
    layers: Vec<Layer>,
}

impl Network {
    /// `units` has those of each layer of `topology`. None may be able to overflow.
    pub fn new(topology: &Topology, units: Vec<Vec<Unit>>) -> Self {
        let pack = |depth: usize| Layer::new([&units[depth][..]], topology.get_wiring(depth));
        Self { name: topology.name, layers: (0..units.len()).map(pack).collect(), units }
    }

    pub fn read(file: &Unpacker, topology: &Topology) -> Result<Self, FileError> {
        let mut layers = Vec::new();
        for (depth, &[inputs, outputs]) in topology.layers.iter().enumerate() {
            let name = format!("{}.{depth}", topology.name);
            let units = read_units(file, &name, [1, outputs, inputs])?;
            let wiring = topology.get_wiring(depth);
            ensure!(units.iter().all(|unit| unit.is_safe(wiring)), FileError::WeightOverflow);
            layers.push(units);
        }
        Ok(Self::new(topology, layers))
    }

    pub fn write(&self, file: &mut Packer) {
        for (depth, units) in self.units.iter().enumerate() {
            write_units(file, &format!("{}.{depth}", self.name), 1, &Vec::from_iter(units));
        }
    }

    /// The outputs of the layer at `depth`.
    pub fn apply_layer(
        &self,
        instructions: Instructions,
        depth: usize,
        inputs: &[Lanes<i32>],
    ) -> Batch {
        let layer = &self.layers[depth];
        let mut outputs = vec![[0; LANES]; layer.words()];
        instructions.run(LayerTask { layer, inputs, outputs: &mut outputs });
        outputs
    }

    /// The outputs of the first two layers, applied in turn.
    pub fn apply_two_layers(&self, instructions: Instructions, inputs: &[Lanes<i32>]) -> Batch {
        self.apply_layer(instructions, 1, &self.apply_layer(instructions, 0, inputs))
    }
}

struct LayerTask<'a> {
    layer: &'a Layer,
    inputs: &'a [Lanes<i32>],
    outputs: &'a mut [Lanes<i32>],
}

impl Kernel for LayerTask<'_> {
    #[inline(always)]
    fn run<S: Simd, const VECTORS: usize>(self, simd: S, dot: Dot) {
        let width = S::i32s::LEN;
        let mut inputs = vec![zeros::<S, VECTORS>(simd); self.inputs.len()];
        let mut outputs = vec![zeros::<S, VECTORS>(simd); self.outputs.len()];
        for first in (0..LANES).step_by(VECTORS * width) {
            for (words, lanes) in inputs.iter_mut().zip(self.inputs) {
                for (index, word) in words.iter_mut().enumerate() {
                    *word = S::i32s::from_slice(simd, &lanes[first + index * width..][..width]);
                }
            }
            self.layer.apply(simd, dot, &inputs, &mut outputs);
            for (words, lanes) in outputs.iter().zip(&mut *self.outputs) {
                for (index, word) in words.iter().enumerate() {
                    word.store_slice(&mut lanes[first + index * width..][..width]);
                }
            }
        }
    }
}
