//! The interface of `cuda` in a build without CUDA. No device can be opened, so every call fails.

#![expect(dead_code, reason = "no kernel reads the arguments")]

use std::ops::Range;

use patchdex_index::{Code, Hit, IdSet, Table};

#[cfg(feature = "train")]
pub(crate) use self::training::{Array, Card, TRAINING, nearest_patches};
use crate::photo::{Grid, PatchShape, Raster};
use crate::{Error, Result};

pub(crate) const MAX_K: usize = 0;

#[cfg(not(feature = "train"))]
pub(crate) struct Card;

pub(crate) fn open() -> Result<Card> {
    Err(Error::BuiltWithoutCuda)
}

pub(crate) struct Encoder(Card);

impl Encoder {
    pub const MIN_PATCHES: usize = 1;

    pub fn new(_: &Card, _: PatchShape, _: [usize; 3], _: Vec<u32>) -> Result<Self> {
        Err(Error::BuiltWithoutCuda)
    }

    pub fn device(&self) -> &Card {
        &self.0
    }

    pub fn encode(&self, _: &Raster, _: &Grid, _: Range<usize>) -> Result<Vec<Code>> {
        Err(Error::BuiltWithoutCuda)
    }
}

#[derive(Default)]
pub(crate) struct CodesOnCard(());

pub(crate) struct Scan<'a> {
    pub device: &'a Card,
    pub index: &'a Table,
    pub on_card: &'a CodesOnCard,
    pub ids: IdSet,
    pub k: usize,
    pub radius: u8,
}

impl Scan<'_> {
    pub const BATCH: usize = 1;
    pub const MIN_QUERIES: usize = 1;

    pub fn run(&self, _: &[Code]) -> Result<Vec<Vec<Hit>>> {
        Err(Error::BuiltWithoutCuda)
    }
}

#[cfg(feature = "train")]
mod training {
    pub(crate) use candle_core::Device as Card;
    use candle_core::{DType, Tensor};

    use crate::support::nearest::Neighbour;
    use crate::{Error, Progress, Result};

    pub(crate) const TRAINING: Program = Program;

    pub(crate) struct Array<'a>(pub &'a Tensor, pub DType, pub usize);

    pub(crate) struct Program;

    impl Program {
        pub unsafe fn run(
            &self,
            _: &str,
            _: usize,
            _: &[usize],
            _: &[Array],
        ) -> candle_core::Result<()> {
            Err(candle_core::Error::NotCompiledWithCudaSupport)
        }
    }

    pub(crate) fn nearest_patches(
        _: &Card,
        _: (&[u8], usize),
        _: usize,
        _: (usize, usize),
        _: &dyn Progress,
    ) -> Result<Vec<Vec<Neighbour>>> {
        Err(Error::BuiltWithoutCuda)
    }
}
