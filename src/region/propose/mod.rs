//! Proposing candidates: photos and poses that a picture's codes point to.
//!
//! Keypoints (`keypoints.rs`) serve most pictures, whatever was done to them. Whole views (`whole.rs`)
//! tie thumbnails to their photos. Tiles (`tiles/`) see what is too small or thin to hold a keypoint.
//! `repeats.rs` matches a picture's keypoints with each other.

mod consensus;
mod correspondence;
mod keypoints;
mod nearby;
mod rematch;
mod repeats;
#[cfg(test)]
mod tests;
pub(super) mod tiles;
mod whole;

pub(super) use self::consensus::best_candidate;
pub(super) use self::correspondence::Correspondence;
pub(super) use self::keypoints::KeypointSearch;
pub(super) use self::repeats::within_one_picture;
use super::geometry::{Polygon, Pose};
use crate::Result;
use crate::index::IdSet;
use crate::keypoint::Features;
use crate::photo::Rect;
use crate::snapshot::FeatureTable;
use crate::snapshot::Snapshot;

/// How near a candidate's pose is to the truth, if the candidate is true at all.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Precision {
    /// Within a few pixels, and only around its support.
    Rough,
    /// Within a pixel everywhere.
    Exact,
    /// The same, and it makes one picture a whole view of the other.
    Whole,
}

/// A way in which a picture may lie on an indexed photo.
#[derive(Clone, Debug)]
pub(super) struct Candidate {
    /// The photo's number among the collection's entries.
    pub entry: usize,
    pub pose: Pose,
    pub precision: Precision,
    /// The part of the picture whose codes matched.
    pub support: Polygon,
    /// How strongly they did. Chance gives about 1.
    pub strength: f32,
}

/// Which photos may be proposed.
#[derive(Clone, Copy, Default)]
pub(super) struct PhotoFilter<'a> {
    /// Only those with these ids in the table of features.
    pub ids: Option<&'a IdSet>,
    /// Never one with this hash of its pixels.
    pub excluded_hash: Option<u64>,
}

impl PhotoFilter<'_> {
    /// Tests only the hash. The index applies `ids` while it searches.
    fn allows(&self, table: FeatureTable, entry: usize) -> bool {
        self.excluded_hash != Some(table.pixel_hash(entry))
    }
}

/// The candidates of the keypoints and whole views of a picture with this `frame`, strongest first.
pub(super) fn by_features(
    snapshot: &Snapshot,
    table: FeatureTable,
    features: &Features,
    frame: Rect,
    settings: KeypointSearch,
    filter: PhotoFilter,
) -> Result<Vec<Candidate>> {
    let mut candidates = whole::candidates(snapshot, table, features, frame, filter)?;
    candidates.extend(keypoints::candidates(table, features, settings, filter)?);
    strongest_first(&mut candidates);
    Ok(candidates)
}

pub(super) fn strongest_first(candidates: &mut [Candidate]) {
    candidates.sort_by(|a, b| b.strength.total_cmp(&a.strength));
}
