//! The model file: which tensors hold the encoder and the decoder.

use serde::{Deserialize, Serialize};

use super::container::{Packer, Unpacker};
use super::decoders::Decoders;
use super::{Architecture, Decoder};
use crate::error::FileError;
use crate::model::weights::{Branch, Unit};

const KIND: &str = "model";

/// What a model file says of itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Description {
    pub name: String,
    pub architecture: Architecture,
    /// How it was trained and what was measured then, for people to read.
    pub training: serde_json::Value,
}

pub(super) fn write(
    description: &Description,
    branches: &[Branch],
    decoder: &[f32],
    decoders: Option<&Decoders>,
) -> Vec<u8> {
    let mut file = Packer::default();
    let hidden: Vec<&Unit> = branches.iter().flat_map(|branch| &branch.hidden).collect();
    let output: Vec<&Unit> = branches.iter().flat_map(|branch| &branch.output).collect();
    write_units(&mut file, "encoder.hidden", branches.len(), &hidden);
    write_units(&mut file, "encoder.output", branches.len(), &output);
    for (i, layer) in description.architecture.decoder().layers().enumerate() {
        let shape = [layer.inputs, layer.outputs];
        file.add(&format!("decoder.{i}.weight"), &shape, &decoder[layer.weights]);
        file.add(&format!("decoder.{i}.bias"), &shape[1..], &decoder[layer.biases]);
    }
    if let Some(decoders) = decoders {
        decoders.write(&mut file);
    }
    file.finish(KIND, description)
}

pub(super) fn read(
    bytes: &[u8],
) -> Result<(Description, Vec<Branch>, Decoder, Option<Decoders>), FileError> {
    let (file, description): (_, Description) = Unpacker::open(bytes, KIND)?;
    let architecture = &description.architecture;
    architecture.check()?;
    let &Architecture { shape, branches, hidden, bits, .. } = architecture;

    let outputs = bits / branches;
    let hidden_units = read_units(&file, "encoder.hidden", [branches, hidden, shape.values()])?;
    let output_units = read_units(&file, "encoder.output", [branches, outputs, hidden])?;
    let branches = (hidden_units.chunks(hidden).zip(output_units.chunks(outputs)))
        .map(|(hidden, output)| Branch { hidden: hidden.into(), output: output.into() })
        .collect();

    let mlp = architecture.decoder();
    let mut parameters = Vec::new();
    for (i, layer) in mlp.layers().enumerate() {
        let shape = [layer.inputs, layer.outputs];
        parameters.extend(file.get::<f32>(&format!("decoder.{i}.weight"), &shape)?);
        parameters.extend(file.get::<f32>(&format!("decoder.{i}.bias"), &shape[1..])?);
    }
    let decoders = Decoders::read(&file, shape.values())?;
    Ok((description, branches, Decoder::new(mlp, parameters), decoders))
}

/// Adds one layer of so many `branches`, whose `units` follow one another.
pub(super) fn write_units(file: &mut Packer, name: &str, branches: usize, units: &[&Unit]) {
    let shape = [branches, units.len() / branches, units[0].weights.len()];
    let weights: Vec<i8> = units.iter().flat_map(|unit| unit.weights.clone()).collect();
    let gains: Vec<i16> = units.iter().map(|unit| unit.gain).collect();
    let biases: Vec<i32> = units.iter().map(|unit| unit.bias).collect();
    file.add(&format!("{name}.weight"), &shape, &weights);
    file.add(&format!("{name}.gain"), &shape[..2], &gains);
    file.add(&format!("{name}.bias"), &shape[..2], &biases);
}

/// The units of one layer, whose `shape` is its branches, the units in each, and their inputs.
pub(super) fn read_units(
    file: &Unpacker,
    name: &str,
    shape: [usize; 3],
) -> Result<Vec<Unit>, FileError> {
    let weights = file.get::<i8>(&format!("{name}.weight"), &shape)?;
    let gains = file.get(&format!("{name}.gain"), &shape[..2])?;
    let biases = file.get(&format!("{name}.bias"), &shape[..2])?;
    let units = weights.chunks(shape[2]).zip(gains).zip(biases);
    Ok(units.map(|((weights, gain), bias)| Unit { weights: weights.into(), gain, bias }).collect())
}
