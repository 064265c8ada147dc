//! The model that turns keypoint patches into codes.
//!
//! It has two branches of 48 bits, and the second sees the patch in a mirror. So the code of a
//! mirrored patch is the patch's own with its halves exchanged, and needs no second encoding.

use std::path::Path;
use std::sync::LazyLock;

use patchdex_index::Code;

use super::{Patch, SHAPE, mirrored_patch};
use crate::error::FileError;
use crate::model::weights::{Branch, Unit};
use crate::{Error, Model, Result};

pub(crate) const BUNDLED: &[u8] = include_bytes!("../model/bundled/keypoints.safetensors");

/// A model of the `keypoints` recipe. It is cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub struct KeypointModel(Model);

/// The bundled model.
impl Default for KeypointModel {
    fn default() -> Self {
        static MODEL: LazyLock<Model> = LazyLock::new(|| {
            Model::from_bytes(BUNDLED, "keypoints".as_ref()).expect("the bundled model is whole")
        });
        Self(MODEL.clone())
    }
}

impl KeypointModel {
    /// The model in the file at `path`, which `patchdex train --recipe keypoints` wrote.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::from_bytes(&crate::support::files::map(path)?, path)
    }

    /// The model whose file holds `bytes`. Errors call it `name`.
    pub(crate) fn from_bytes(bytes: &[u8], name: &Path) -> Result<Self> {
        if bytes == BUNDLED {
            return Ok(Self::default());
        }
        let model = Model::from_bytes(bytes.to_vec(), name)?;
        let is_mirrored = |branches: &[Branch]| match branches {
            [plain, mirrored] => *mirrored == mirrored_branch(plain),
            _ => false,
        };
        let fits = model.shape() == SHAPE && model.architecture().bits == Code::BITS;
        if !fits || !is_mirrored(&model.branches()?) {
            return Err(Error::file(name, FileError::NotKeypointModel));
        }
        Ok(Self(model))
    }

    /// The recipe's name and the model's fingerprint.
    pub fn name(&self) -> String {
        self.0.name()
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        self.0.bytes()
    }

    pub(super) fn encode(&self, patches: &[Patch]) -> Vec<Code> {
        self.0.encode_on_cpu(patches.as_flattened())
    }
}

/// The branch that gives for a patch what `branch` gives for its mirror image.
pub(crate) fn mirrored_branch(branch: &Branch) -> Branch {
    let mirrored = |unit: &Unit| Unit { weights: mirrored_patch(&unit.weights).collect(), ..*unit };
    Branch { hidden: branch.hidden.iter().map(mirrored).collect(), output: branch.output.clone() }
}

/// The code that a patch would have in a mirror.
#[inline]
pub(crate) fn mirrored_code(mut code: Code) -> Code {
    code.0.rotate_left(Code::BYTES / 2);
    code
}
