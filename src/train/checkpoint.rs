//! The state of an unfinished run. Batches depend only on the seed and the step, so the parameters,
//! their moments and the step are all that there is.

use std::path::Path;

use candle_core::{Tensor, Var};
use serde::{Deserialize, Serialize};

use super::Recipe;
use super::fused::AdamW;
use crate::error::FileError;
use crate::model::container::{Packer, Unpacker};
use crate::photo::Dataset;
use crate::support::files;
use crate::{Error, Result};

const KIND: &str = "checkpoint";

/// Which run a checkpoint belongs to, and how far it got.
#[derive(Serialize, Deserialize)]
pub(super) struct Run {
    recipe: Recipe,
    /// A checksum of the photos' names and sizes.
    photos: u32,
    pub step: u64,
}

/// Each variable's parameters and two moments, with their names in the file.
fn tensors(variables: &[AdamW]) -> impl Iterator<Item = (String, &Var)> {
    let parts = variables.iter().flat_map(|v| [&v.parameters, &v.moments[0], &v.moments[1]]);
    parts.enumerate().map(|(i, variable)| (format!("state.{i}"), variable))
}

impl Run {
    pub fn new(recipe: &Recipe, dataset: &Dataset) -> Self {
        let mut photos = crc32fast::Hasher::new();
        for source in &dataset.sources {
            photos.update(source.path.file_name().unwrap_or_default().as_encoded_bytes());
            photos.update(&source.size().to_le_bytes());
        }
        Self { recipe: recipe.clone(), photos: photos.finalize(), step: 0 }
    }

    pub fn save(&self, path: &Path, variables: &[AdamW]) -> Result<()> {
        let mut file = Packer::default();
        for (name, variable) in tensors(variables) {
            file.add(&name, variable.dims(), &variable.to_vec1::<f32>()?);
        }
        files::write(path, &file.finish(KIND, self))
    }

    /// Continues from the checkpoint at `path`. With no `variables`, it only checks that it can.
    pub fn restore(&mut self, path: &Path, variables: &[AdamW]) -> Result<()> {
        let bytes = files::map(path)?;
        let wrong = |problem: FileError| Error::file(path, problem);
        let (file, saved): (_, Self) = Unpacker::open(&bytes, KIND).map_err(wrong)?;
        if saved.recipe != self.recipe || saved.photos != self.photos {
            let differing = if saved.photos == self.photos { "settings" } else { "photos" };
            return Err(wrong(FileError::OtherRun { differing }));
        }
        for (name, variable) in tensors(variables) {
            let values = file.get::<f32>(&name, variable.dims()).map_err(wrong)?;
            variable.set(&Tensor::new(values, variable.device())?)?;
        }
        self.step = saved.step;
        Ok(())
    }
}
