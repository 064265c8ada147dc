//! The summary of what a collection holds.

use super::{Snapshot, features};
use crate::photo::Stride;

/// The size of a collection.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Info {
    /// The photos in it.
    pub photos: u64,
    /// Its patches, of photos and arrays.
    pub patches: u64,
    /// The codes that it stores; each segment keeps equal ones once.
    pub distinct_codes: u64,
    /// Its segments.
    pub segments: usize,
    /// The size of its files.
    pub bytes: u64,
    /// Its model's name.
    pub model: String,
    /// The step between its photos' patches.
    pub stride: Stride,
    /// Whether it keeps pixels.
    pub pixels: bool,
    /// Whether it has HNSW graphs.
    pub hnsw: bool,
    /// The keypoint codes of its photos. An index of format version 1 has none until it is written to.
    pub keypoints: u64,
    /// The range of its deep images' values, as `LOW,HIGH`, if each does not have its own.
    pub range: Option<String>,
    /// Whether it keeps refinement codes.
    pub refined: bool,
}

impl Snapshot {
    /// Its size.
    pub fn info(&self) -> Info {
        Info {
            photos: self.catalog.directory.photos,
            patches: self.index.len(),
            distinct_codes: self.index.distinct_codes(),
            segments: self.index.segments(),
            bytes: self.index.bytes(),
            model: self.model.name(),
            stride: self.stride(),
            pixels: self.settings().pixels,
            hnsw: self.index.has_graphs(),
            keypoints: self.index.table(features::TABLE).map_or(0, |table| table.len()),
            range: self.range().map(|range| range.to_string()),
            refined: self.is_refined(),
        }
    }
}
