//! How the command line spells the library's enums.

use clap::ValueEnum;
use clap::builder::PossibleValue;

use crate::Device;
use crate::collection::Ranking;

impl ValueEnum for Device {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Auto, Self::Cpu, Self::Cuda]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let (name, help) = match self {
            Self::Auto => ("auto", "The CPU, since no GPU has been measured to be faster"),
            Self::Cpu => ("cpu", "The CPU"),
            Self::Cuda => ("cuda", "The first NVIDIA GPU, in a build with the `cuda` feature"),
        };
        Some(PossibleValue::new(name).help(help))
    }
}

impl ValueEnum for Ranking {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Hamming, Self::Decoded, Self::Pixels]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let (name, help) = match self {
            Self::Hamming => ("hamming", "The distance between codes"),
            Self::Decoded => ("decoded", "The distance to decoded pixels, which is an estimate"),
            Self::Pixels => ("pixels", "The distance between pixels"),
        };
        Some(PossibleValue::new(name).help(help))
    }
}
