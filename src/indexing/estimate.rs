//! How much a build will add to an index.

use super::update::Update;
use crate::Dataset;
use crate::keypoint::Density;
use crate::photo::Grid;
use crate::snapshot::coarse;
use crate::support::names;

/// Bytes for a patch when all codes are distinct, and for reading a photo's codes back.
const BYTES_PER_PATCH: f64 = 17.7;
const BYTES_PER_LOOKUP: f64 = 4.0;
/// Bytes for a sketch and for a keypoint, each with its fraction of its tree.
const BYTES_PER_SKETCH: f64 = 31.0;
const BYTES_PER_KEYPOINT: f64 = 27.7;
/// A merge on disk holds each patch in its temporary files, and then in the new tree beside the old.
const BYTES_WHILE_MERGING: f64 = 40.0;
/// New patches are merged with the old ones unless those are this many times more.
const MERGED_RATIO: f64 = 4.0;
/// The most patches of a tree that is built in memory, with no temporary files.
const BUILT_IN_MEMORY: f64 = (1 << 24) as f64;
/// The photos whose headers are read. The rest are taken to be like them.
const SAMPLED: usize = 32;

/// A sentence on what some `rows` of arrays and a `dataset` will add, if that is anything.
pub(super) fn describe_estimate(update: &Update, rows: u64, dataset: &Dataset) -> Option<String> {
    let shape = update.model.shape();
    let settings = update.catalog.settings;
    let sizes = dataset.sample_sizes(SAMPLED);
    let scale = dataset.sources.len() as f64 / sizes.len().max(1) as f64;
    let extrapolate = |count: &dyn Fn(u32, u32) -> usize| {
        scale * sizes.iter().map(|&(width, height)| count(width, height) as f64).sum::<f64>()
    };
    let pixels = extrapolate(&|width, height| width as usize * height as usize);
    let tiles = extrapolate(&|width, height| {
        Grid::new(width, height, shape, settings.stride).map_or(0, |grid| grid.patches())
    });
    let coarse_tiles = extrapolate(&|width, height| {
        coarse::list_levels((width, height), shape, 0).map(|level| level.grid.patches()).sum()
    });
    let keypoints = extrapolate(&|width, height| Density::stored((width, height)).count);
    let patches = tiles + rows as f64;
    let mut bytes =
        patches * BYTES_PER_PATCH + tiles * BYTES_PER_LOOKUP + keypoints * BYTES_PER_KEYPOINT;
    bytes += coarse_tiles * (BYTES_PER_PATCH + BYTES_PER_LOOKUP);
    bytes += patches * f64::from(update.writer.tag_bytes());
    if settings.pixels {
        bytes += patches * BYTES_PER_SKETCH;
        bytes += pixels * shape.channels as f64 + rows as f64 * shape.values() as f64;
    }
    let mut text = format!(
        "about {} patches to add, in about {}",
        names::count(patches as u64),
        names::size(bytes as u64)
    );
    let old_patches: f64 = update.catalog.entries.iter().map(|entry| entry.patches() as f64).sum();
    let in_new_tree =
        if old_patches < MERGED_RATIO * patches { patches + old_patches } else { patches };
    if in_new_tree > BUILT_IN_MEMORY {
        let room = names::size((in_new_tree * BYTES_WHILE_MERGING) as u64);
        text += &format!("; up to {room} more are needed while trees are merged");
    }
    (bytes > 0.0).then_some(text)
}
