//! Regions: where a crop came from, which photos share content, and what repeats in one photo.
//!
//! One matcher serves all three. A picture's codes *propose* candidates: photos, each with a pose
//! (`propose/`). Each candidate is then *verified* on the pixels, which refines the pose, outlines the
//! region and scores it (`verify/`). `thresholds.rs` says what is enough. For a pair of images,
//! `change/` then measures what differs.

mod change;
mod clones;
mod found;
mod geometry;
mod locate;
mod overlap;
mod picture;
mod propose;
mod source;
mod thresholds;
mod verify;
mod view;

pub(crate) use self::change::CopyEvidence;
pub use self::clones::{Repeat, clones};
pub(crate) use self::geometry::Pose;
pub use self::geometry::{Geometry, Transform};
pub(crate) use self::locate::locate_crop;
pub use self::locate::{Location, Place, least_score_beside};
pub use self::overlap::{Comparison, Kind, KindSet, Pair, Side};
pub(crate) use self::overlap::{ImageKey, Matcher, PoseGraph, list_comparisons};
pub use crate::photo::Rect;
