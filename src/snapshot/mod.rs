//! One read-only commit of an index of images: its catalogue, models, pixels and tables.
//!
//! Each image is an [`Entry`] of the `catalog`, and owns a range of ids. The catalogue, the models and
//! any stored `pixels` are attachments of the index, so one commit covers them and the codes.

pub(crate) mod catalog;
pub(crate) mod coarse;
pub(crate) mod entry;
pub(crate) mod features;
mod info;
pub(crate) mod inputs;
pub(crate) mod moved;
mod naming;
mod patches;
pub(crate) mod pixels;
pub(crate) mod refinements;
pub(crate) mod shards;
pub(crate) mod sketches;
pub(crate) mod state;
pub(crate) mod version_1;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use patchdex_index::{Id, Index};

use self::catalog::Catalog;
pub use self::entry::{Content, Entry};
pub(crate) use self::features::FeatureTable;
pub use self::info::Info;
pub use self::patches::{Patches, Pixels};
pub use self::state::FileState;
use crate::error::FileError;
use crate::photo::{Finder, Stride, ValueRange};
use crate::support::macros::impl_debug;
use crate::support::temporary::TemporaryDirectory;
use crate::{Device, Error, Model, Progress, Result, cuda};

/// The name of the attachment that holds the model.
pub(crate) const MODEL: &str = "model";

/// An index of photos as it was at one commit, with its model.
pub struct Snapshot {
    pub(crate) index: Index,
    pub(crate) model: Model,
    pub(crate) catalog: Catalog,
    pub(crate) on_card: cuda::CodesOnCard,
    features: OnceLock<features::LoadedFeatures>,
    /// The directory from which names are shown.
    working_directory: PathBuf,
    finder: Finder,
    /// What was found of the files that had to be read, by first id and version.
    states: Mutex<HashMap<(Id, u64), FileState>>,
    /// The path that a temporary collection was made of, if that was one.
    root: Option<PathBuf>,
    /// The directory of a temporary collection. It comes last, to be deleted once its files are closed.
    temporary_directory: Option<TemporaryDirectory>,
}

impl_debug!(Snapshot { index, model });

impl Snapshot {
    /// Opens the collection at `path`. This reads neither its codes nor its entries.
    pub(crate) fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let index = Index::open(path)?;
        let no_model = || Error::file(path, FileError::IndexWithoutModel);
        let model = index.verified_attachment(MODEL)?.ok_or_else(no_model)?;
        let model = Model::from_bytes(model.to_vec(), &path.join(MODEL))?;
        Ok(Self {
            catalog: Catalog::open(&index, model.shape())?,
            index,
            model,
            on_card: cuda::CodesOnCard::default(),
            features: OnceLock::new(),
            working_directory: fs::canonicalize(".").unwrap_or_default(),
            finder: Finder::default(),
            states: Mutex::default(),
            root: None,
            temporary_directory: None,
        })
    }

    /// Reads every file, and fails with the name of one that is damaged.
    pub fn verify(&self, progress: &dyn Progress) -> Result<()> {
        progress.stage("Verifying", 0);
        self.index.verify_unless(&progress)?;
        self.entries().map(drop)
    }

    /// The snapshot, encoding and searching on `device`.
    pub(crate) fn with_device(self, device: Device) -> Result<Self> {
        Ok(Self { model: self.model.on(device)?, on_card: cuda::CodesOnCard::default(), ..self })
    }

    /// The snapshot as the owner of its temporary `directory`. `root` is its only input path, if it had one.
    pub(crate) fn into_temporary(
        self,
        directory: TemporaryDirectory,
        root: Option<PathBuf>,
    ) -> Self {
        Self { root, temporary_directory: Some(directory), ..self }
    }

    /// The snapshot, showing absolute paths, which are independent of the working directory.
    #[cfg(feature = "python")]
    pub(crate) fn with_absolute_paths(self) -> Self {
        Self { working_directory: PathBuf::new(), ..self }
    }

    /// The Hamming index beneath it.
    pub fn index(&self) -> &Index {
        &self.index
    }

    /// The model that made its codes.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The step between its photos' patches.
    pub fn stride(&self) -> Stride {
        self.settings().stride
    }

    /// The range of its deep images' values, if each does not have its own. Read queries with it too.
    pub fn range(&self) -> Option<ValueRange> {
        self.settings().range
    }

    pub(crate) fn root(&self) -> Option<&Path> {
        self.root.as_deref()
    }

    /// Whether it has rows of an array that are not their own ids.
    pub(crate) fn has_offset_rows(&self) -> bool {
        self.catalog.directory.has_offset_rows
    }
}
