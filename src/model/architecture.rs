//! The sizes of a model's networks, and their limits.

use patchdex_index::Code;
use serde::{Deserialize, Serialize};

use super::Mlp;
use crate::Result;
use crate::error::{RequestError, ensure, ensure_range};
use crate::photo::PatchShape;

const MAX_WIDTH: usize = 1024;
const MAX_DECODER_LAYERS: usize = 4;

/// The sizes of a model's networks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Architecture {
    /// The patches that it encodes.
    pub shape: PatchShape,
    /// The encoder's parallel MLPs, which share the bits evenly: from 1 to `bits`.
    pub branches: usize,
    /// The hidden units of each of them.
    pub hidden: usize,
    /// The length of a code; the rest of its 96 bits are zero.
    pub bits: usize,
    /// The widths of the decoder's hidden layers.
    pub decoder_hidden: Vec<usize>,
}

impl Architecture {
    /// Fails if a size is out of range.
    pub(crate) fn check(&self) -> Result<(), RequestError> {
        let Self { shape: PatchShape { side, channels }, branches, hidden, bits, .. } = *self;
        ensure_range!("a patch's side", side, 1, PatchShape::MAX_SIDE);
        ensure!(channels == 1 || channels == 3, RequestError::Channels(channels));
        ensure_range!("the bits of a code", bits, 2, Code::BITS);
        ensure!(bits.is_multiple_of(branches), RequestError::UnevenBranches { branches, bits });
        for &width in self.decoder_hidden.iter().chain([&hidden]) {
            ensure_range!("the units of a hidden layer", width, 1, MAX_WIDTH);
        }
        ensure_range!(
            "the decoder's hidden layers",
            self.decoder_hidden.len(),
            0,
            MAX_DECODER_LAYERS
        );
        Ok(())
    }

    /// One branch of the encoder.
    pub(crate) fn branch(&self) -> Mlp {
        Mlp(vec![self.shape.values(), self.hidden, self.bits / self.branches])
    }

    pub(crate) fn decoder(&self) -> Mlp {
        Mlp([&[self.bits], &self.decoder_hidden[..], &[self.shape.values()]].concat())
    }
}
