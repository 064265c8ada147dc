//! Turning a photo into all that an index keeps of it.

use std::sync::Arc;

use quick_cache::sync::Cache;

use super::update::Update;
use crate::model::{Encoding, PatchCodes};
use crate::photo::{Fault, Stride};
use crate::snapshot::features::{Description, pixel_hash};
use crate::{KeypointModel, Model, Photo};

/// The codes of this many recent photos are cached. Scraped datasets hold the same placeholder
/// thousands of times, and it is encoded once.
const RECENT_PHOTOS: usize = 32;
/// A photo with more tiles than this is not cached.
const MAX_CACHED_TILES: usize = 1 << 17;

pub(super) struct PhotoEncoder<'a> {
    model: &'a Model,
    keypoint_model: KeypointModel,
    stride: Stride,
    is_refined: bool,
    makes_coarse_tiles: bool,
    /// By the hash of their pixels.
    recent: Cache<u64, Arc<(PatchCodes, Description)>>,
}

impl<'a> PhotoEncoder<'a> {
    pub fn new(model: &'a Model, update: &Update, makes_coarse_tiles: bool) -> Self {
        let (keypoint_model, stride) =
            (update.keypoint_model.clone(), update.catalog.settings.stride);
        let recent = Cache::new(RECENT_PHOTOS);
        Self {
            model,
            keypoint_model,
            stride,
            is_refined: update.is_refined(),
            makes_coarse_tiles,
            recent,
        }
    }

    /// The tiles and the keypoints of `photo`.
    pub fn encode_photo(&self, photo: Photo) -> Result<(Encoding<'a>, Description), Fault> {
        let grid = photo.checked_grid(self.model.shape(), self.stride)?;
        let hash = pixel_hash(&photo);
        if let Some(known) = self.recent.get(&hash) {
            let (tiles, description) = Arc::unwrap_or_clone(known);
            return Ok((
                Encoding::with_head(self.model, photo, grid, self.is_refined, Ok(tiles)),
                description,
            ));
        }
        let coarse_model = self.makes_coarse_tiles.then_some(self.model);
        let describe = || Description::compute(&photo, hash, &self.keypoint_model, coarse_model);
        let (description, head) =
            rayon::join(describe, || Encoding::head(self.model, &photo, &grid, self.is_refined));
        let mut encoding = Encoding::with_head(self.model, photo, grid, self.is_refined, head);
        if let Some(tiles) =
            encoding.all_codes().filter(|tiles| tiles.codes.len() <= MAX_CACHED_TILES)
        {
            self.recent.insert(hash, Arc::new((tiles.clone(), description.clone())));
        }
        Ok((encoding, description))
    }
}
