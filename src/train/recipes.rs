//! The built-in recipes.

use super::{Decay, Fitting, Loss, Recipe, Sampling, Schedule};
use crate::Result;
use crate::error::RequestError;
use crate::model::Architecture;
use crate::photo::PatchShape;

impl Recipe {
    /// The names of the built-in recipes.
    pub const NAMES: [&str; 6] =
        ["search", "keypoints", "paper", "paper-color", "paper-gray", "paper-decoder"];

    /// The built-in recipe called `name`.
    pub fn named(name: &str) -> Result<Self> {
        let recipes = [search, keypoints, paper, paper_color, paper_gray, paper_decoder];
        let Some(index) = Self::NAMES.iter().position(|&known| known == name) else {
            return Err(
                RequestError::UnknownRecipe { name: name.into(), known: &Self::NAMES }.into()
            );
        };
        let recipe = recipes[index]();
        Ok(Self { name: name.into(), ..recipe })
    }
}

fn adamw(rate: f32, decay: Decay) -> Schedule {
    Schedule { rate, decay, weight_decay: 0.01 }
}

fn search() -> Recipe {
    let color = paper_color();
    Recipe {
        architecture: Architecture {
            shape: PatchShape { side: 5, channels: 3 },
            branches: 1,
            hidden: 128,
            bits: 96,
            decoder_hidden: vec![256, 256],
        },
        loss: Loss::Neighbours,
        alpha: 0.0,
        steps: 180_000,
        batch: 128,
        schedule: adamw(3e-2, Decay::Cosine(0.02)),
        fitting: Fitting { patches: 8_000_000, ..color.fitting },
        ..color
    }
}

fn keypoints() -> Recipe {
    let color = paper_color();
    Recipe {
        architecture: Architecture {
            shape: PatchShape { side: 16, channels: 1 },
            branches: 2,
            hidden: 128,
            bits: 96,
            decoder_hidden: vec![],
        },
        loss: Loss::Keypoints,
        alpha: 0.0,
        steps: 18_000,
        batch: 1536,
        schedule: Schedule { rate: 8e-3, decay: Decay::Cosine(0.005), weight_decay: 0.02 },
        fitting: Fitting { patches: 400_000, epochs: 1, min_steps: 1000, ..color.fitting },
        decoder_steps: 0,
        ..color
    }
}

/// The colour model on the author's public schedule.
fn paper() -> Recipe {
    let color = paper_color();
    Recipe {
        steps: 300_000,
        batch: 100,
        schedule: adamw(2e-4, Decay::Cosine(0.25)),
        sampling: Sampling { shuffle: true, ..color.sampling },
        ..color
    }
}

/// The colour model as the paper describes it.
fn paper_color() -> Recipe {
    let large_batches = Schedule { rate: 4e-3, decay: Decay::Cosine(0.005), weight_decay: 0.0 };
    Recipe {
        name: String::new(),
        architecture: Architecture {
            shape: PatchShape { side: 5, channels: 3 },
            branches: 96,
            hidden: 48,
            bits: 96,
            decoder_hidden: vec![256],
        },
        loss: Loss::NodeWise,
        alpha: 0.0625,
        steps: 100_000,
        batch: 500,
        schedule: adamw(2e-4, Decay::Halve),
        sampling: Sampling { photos: 500, per_photo: 100, shuffle: false, flip: true },
        fitting: Fitting {
            patches: 4_000_000,
            batch: 1024,
            epochs: 4,
            min_steps: 6000,
            schedule: large_batches,
        },
        decoder_steps: 10_000,
        seed: 0,
    }
}

fn paper_gray() -> Recipe {
    Recipe {
        architecture: Architecture {
            shape: PatchShape { side: 4, channels: 1 },
            branches: 1,
            hidden: 100,
            bits: 64,
            decoder_hidden: vec![100],
        },
        loss: Loss::SampleWise,
        alpha: 0.05,
        steps: 200_000,
        schedule: Schedule::ADAM,
        sampling: Sampling { photos: 1000, per_photo: 1000, shuffle: true, flip: false },
        ..paper_color()
    }
}

/// The model of Appendix G.
fn paper_decoder() -> Recipe {
    Recipe {
        architecture: Architecture {
            shape: PatchShape { side: 4, channels: 3 },
            branches: 1,
            hidden: 100,
            bits: 64,
            decoder_hidden: vec![100],
        },
        alpha: 0.03,
        fitting: Fitting {
            patches: 10_000_000,
            batch: 128,
            epochs: 100,
            min_steps: 0,
            schedule: Schedule::ADAM,
        },
        decoder_steps: 0,
        ..paper_gray()
    }
}
