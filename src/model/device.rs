//! The choice between the CPU and a GPU.

use crate::{Result, cuda};

/// Where to compute. Codes and hits are the same on all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Device {
    /// The CPU, since no GPU has been measured to be faster.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The first NVIDIA GPU, in a build with the `cuda` feature.
    Cuda,
}

impl Device {
    /// The GPU, if it is the choice; an error if it is and cannot be used.
    pub(crate) fn gpu(self) -> Result<Option<cuda::Card>> {
        (self == Self::Cuda).then(cuda::open).transpose()
    }
}
