//! A safetensors file with a JSON description, a format version and a checksum: the form of both
//! models and training checkpoints.

use crate::error::{FileError, ensure};
use std::collections::HashMap;

use bytemuck::Pod;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The only key of the metadata, since safetensors writes several in no fixed order.
const KEY: &str = "patchdex";
const CHECKSUM: &str = "checksum";
const VERSION: u64 = 1;

/// A type of value that a tensor can hold.
pub(crate) trait Element: Pod {
    const DTYPE: Dtype;
}

macro_rules! elements {
    ($($type:ty => $dtype:ident),*) => {$(
        impl Element for $type {
            const DTYPE: Dtype = Dtype::$dtype;
        }
    )*};
}
elements!(u8 => U8, i8 => I8, i16 => I16, i32 => I32, f32 => F32);

/// Collects tensors for a file.
#[derive(Default)]
pub(crate) struct Packer(Vec<(String, Dtype, Vec<usize>, Vec<u8>)>);

impl Packer {
    pub fn add<T: Element>(&mut self, name: &str, shape: &[usize], values: &[T]) {
        self.0.push((name.into(), T::DTYPE, shape.into(), bytemuck::cast_slice(values).into()));
    }

    pub fn finish(mut self, kind: &str, description: &impl Serialize) -> Vec<u8> {
        self.add(CHECKSUM, &[4], &[0u8; 4]);
        let text =
            serde_json::json!({"kind": kind, "version": VERSION, "description": description});
        let views = self.0.iter().map(|(name, dtype, shape, bytes)| {
            (name, TensorView::new(*dtype, shape.clone(), bytes).expect("shapes match values"))
        });
        let metadata = HashMap::from([(KEY.into(), text.to_string())]);
        let mut bytes = safetensors::serialize(views, Some(metadata)).expect("the header is small");
        // safetensors puts `U8` tensors last, so the checksum of the rest ends the file.
        let end = bytes.len() - 4;
        let checksum = crc32fast::hash(&bytes[..end]);
        bytes[end..].copy_from_slice(&checksum.to_le_bytes());
        bytes
    }
}

/// The tensors of a file whose checksum is right.
pub(crate) struct Unpacker<'a>(SafeTensors<'a>);

impl<'a> Unpacker<'a> {
    pub fn open<D: DeserializeOwned>(
        bytes: &'a [u8],
        kind: &'static str,
    ) -> Result<(Self, D), FileError> {
        let foreign = || FileError::WrongFormat { format: kind, cause: None };
        let explain = |cause| FileError::WrongFormat { format: kind, cause: Some(cause) };
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(|e| explain(e.into()))?;
        let text = header.metadata().as_ref().and_then(|map| map.get(KEY)).ok_or_else(foreign)?;
        let mut text: serde_json::Value =
            serde_json::from_str(text).map_err(|e| explain(e.into()))?;
        ensure!(text["kind"] == kind, foreign());
        let actual = text["version"].as_u64().ok_or_else(foreign)?;
        ensure!(actual == VERSION, FileError::Version { expected: VERSION, actual });
        let (body, checksum) = bytes.split_last_chunk().ok_or_else(foreign)?;
        ensure!(crc32fast::hash(body).to_le_bytes() == *checksum, FileError::Damaged);
        let description = serde_json::from_value(text["description"].take());
        let tensors = SafeTensors::deserialize(bytes).map_err(|e| explain(e.into()))?;
        Ok((Self(tensors), description.map_err(|e| explain(e.into()))?))
    }

    /// The size of the first dimension of the tensor `name`, if there is one.
    pub fn get_length(&self, name: &str) -> Option<usize> {
        self.0.tensor(name).ok()?.shape().first().copied()
    }

    pub fn get<T: Element>(&self, name: &str, shape: &[usize]) -> Result<Vec<T>, FileError> {
        let tensor = self.0.tensor(name).ok();
        let tensor = tensor.filter(|t| t.dtype() == T::DTYPE && t.shape() == shape);
        let tensor = tensor
            .ok_or_else(|| FileError::MissingTensor { name: name.into(), shape: shape.into() })?;
        Ok(bytemuck::pod_collect_to_vec(tensor.data()))
    }
}
