//! The start of a build: making a new collection, or checking that an existing one has its settings.

use super::Builder;
use crate::error::{FileError, ensure_range};
use crate::indexing::update::Update;
use crate::photo::Stride;
use crate::snapshot::Snapshot;
use crate::snapshot::catalog::Settings;
use crate::{Error, Result};

impl Builder<'_> {
    /// Locks the collection, and begins to change it.
    pub(super) fn begin(&self) -> Result<Update> {
        ensure_range!("the stride", self.stride.unwrap_or(1), 1, u8::MAX);
        let stride = self.stride.and_then(Stride::new);
        let (writer, existing) = Update::lock(&self.path)?;
        let mut update = match existing {
            None => {
                let model = self.model.clone().unwrap_or_default();
                let stride = stride.unwrap_or(model.tiling());
                let keypoint_model = self.keypoint_model.clone().unwrap_or_default();
                let settings = Settings { stride, pixels: self.pixels, range: self.range };
                let mut update =
                    Update::start(&self.path, writer, model, keypoint_model, settings)?;
                if self.refine {
                    update.begin_refining()?;
                }
                update
            }
            Some(base) => {
                self.check_settings(&base, stride)?;
                if self.refine {
                    base.model.require_decoders()?;
                }
                Update::resume(writer, &base, self.progress)?
            }
        };
        update.model = update.model.on(self.device)?;
        if self.keep_old_files {
            update.writer.keep_old_files()?;
        }
        if self.hnsw {
            update.writer.keep_graphs();
        }
        Ok(update)
    }

    /// Fails if a setting was given that `base` was not built with.
    fn check_settings(&self, base: &Snapshot, stride: Option<Stride>) -> Result<()> {
        let keypoint_model = self.keypoint_model.clone().unwrap_or(base.keypoint_model()?);
        let Settings { pixels, range, .. } = base.settings();
        let settings = Settings {
            stride: stride.unwrap_or(base.stride()),
            pixels: pixels || self.pixels,
            range: self.range.or(range),
        };
        let requested = settings.list(self.model.as_ref().unwrap_or(&base.model), &keypoint_model);
        match base.find_difference(requested)? {
            Some([actual, requested]) => {
                Err(Error::file(&self.path, FileError::FixedSetting { actual, requested }))
            }
            None => Ok(()),
        }
    }
}
