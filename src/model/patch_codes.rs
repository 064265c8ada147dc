//! The codes of some patches, with their refinement codes if they have any.

use std::borrow::Cow;

use patchdex_index::Code;

use super::Model;
use crate::Result;

#[derive(Clone, Debug, Default)]
pub(crate) struct PatchCodes {
    pub codes: Vec<Code>,
    /// One for each of `codes`.
    pub refinements: Option<Vec<Code>>,
}

impl PatchCodes {
    /// The bytes that files and arrays hold for each patch: its code, then any refinement code.
    pub const fn get_row_length(is_refined: bool) -> usize {
        if is_refined { 2 * Code::BYTES } else { Code::BYTES }
    }

    /// Encodes `patches`, which lie one after another.
    pub fn encode(model: &Model, patches: &[u8], is_refined: bool) -> Result<Self> {
        let codes = model.encode_patches(patches)?;
        let refinements = is_refined.then(|| model.refine_patches(patches, &codes)).transpose()?;
        Ok(Self { codes, refinements })
    }

    /// The patches that they stand for, one after another.
    pub fn decode(&self, model: &Model) -> Result<Vec<u8>> {
        match &self.refinements {
            Some(refinements) => model.decode_refined_patches(&self.codes, refinements),
            None => Ok(model.decode_patches(&self.codes)),
        }
    }

    /// From whole rows of [`get_row_length`](Self::get_row_length) bytes.
    pub fn from_rows(rows: &[u8], is_refined: bool) -> Self {
        let all: &[Code] = bytemuck::cast_slice(rows);
        if !is_refined {
            return Self { codes: all.to_vec(), refinements: None };
        }
        let (codes, refinements) =
            all.as_chunks().0.iter().map(|&[code, refinement]| (code, refinement)).unzip();
        Self { codes, refinements: Some(refinements) }
    }

    /// The inverse of [`from_rows`](Self::from_rows).
    pub fn to_rows(&self) -> Cow<'_, [u8]> {
        let Some(refinements) = &self.refinements else {
            return bytemuck::cast_slice(&self.codes).into();
        };
        let pairs =
            self.codes.iter().zip(refinements).map(|(&code, &refinement)| [code, refinement]);
        bytemuck::cast_vec(pairs.collect()).into()
    }

    /// The bytes of the refinement codes, which an index keeps as tags.
    pub fn get_tags(&self) -> &[u8] {
        bytemuck::cast_slice(self.refinements.as_deref().unwrap_or_default())
    }
}
