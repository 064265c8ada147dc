//! The GPU's kernels, and the code that feeds them.
//!
//! Buffers are candle tensors, so all of this compiles without CUDA but for `driver`. In tests that
//! have no GPU, `emulator` takes its place and runs the same kernels on tensors in host memory.
//! Any other build without CUDA has `stub.rs` in place of this module.

#[cfg_attr(not(feature = "cuda"), path = "emulator.rs")]
mod driver;
mod encoder;
mod launch;
mod neighbours;
mod program;
mod search;
#[cfg(test)]
mod tests;

pub(crate) use candle_core::Device as Card;

pub(crate) use self::driver::open;
pub(crate) use self::encoder::Encoder;
pub(crate) use self::launch::Array;
pub(crate) use self::neighbours::nearest_patches;
pub(crate) use self::program::{Program, TRAINING};
pub(crate) use self::search::{CodesOnCard, MAX_K, Scan};
