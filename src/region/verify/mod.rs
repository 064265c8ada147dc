//! Verifying a candidate on the pixels: refining its pose, outlining its region, and scoring it.
//!
//! 1. The pose is aligned where the candidate was seen, and then on ever larger areas around what
//!    agrees, so that an error is corrected before it has moved the outer blocks out of reach.
//! 2. The *footprint*, which is all that the two pictures have in common under that pose, is
//!    compared. If it mostly agrees, one picture is a crop or copy of the other.
//! 3. If not, the region is an *inset*, like a part of a collage, and is outlined at a closer look.
//!
//! All three steps work on small square *blocks*. `comparison.rs` lays them over an area, `block.rs`
//! measures them, `align.rs` refines the pose on them, and `judge.rs` gives each a verdict. The
//! result is an `Alignment`. `verifier.rs` has the steps themselves.

mod align;
mod alignment;
mod block;
mod comparison;
mod graphic;
mod judge;
mod outline;
#[cfg(test)]
mod tests;
mod tone;
mod verifier;

use std::sync::Arc;

use image::GrayImage;

use self::comparison::{Comparison, EXACT, FINE};
pub(super) use self::comparison::{Estimate, soften_plane};
pub(super) use self::judge::find_median;
use self::verifier::Verifier;
use super::found::Match;
use super::geometry::{Polygon, Pose};
use super::picture::Picture;
use super::propose::Candidate;
use super::source::{Source, Sources};
use crate::Result;

/// The photo is read this many pixels beyond a candidate's footprint.
const READ_MARGIN: f32 = 4.0;
/// A rough pose may have the footprint's size wrong, so one more is read for each so many of its side.
const SIDE_PER_MARGIN: f32 = 6.0;

/// What to look for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    /// Any region that two pictures share.
    TwoPictures,
    /// An inset within one picture, where flat surroundings are alike anyway.
    OnePicture,
}

/// The match that `candidate` leads to, whatever its score; `None` if the pictures do not agree.
pub(super) fn verify(
    source: &Source,
    picture: &Picture,
    candidate: &Candidate,
    scope: Scope,
) -> Option<Match> {
    Verifier { source, picture, candidate, scope }.run()
}

/// Like [`verify`], for a candidate among the photos of a collection.
pub(super) fn verify_indexed(
    sources: &Sources,
    picture: &Picture,
    candidate: &Candidate,
) -> Result<Option<Match>> {
    let inverse = candidate.pose.inverse();
    let frame = sources.frame(candidate.entry);
    let footprint = picture.outline.clipped(inverse.preimage(frame)).mapped(&inverse);
    if footprint.area() < 1.0 || footprint.area().is_nan() {
        return Ok(None);
    }
    let margin = READ_MARGIN + footprint.area().sqrt() / SIDE_PER_MARGIN;
    let source = sources.around(candidate.entry, footprint.bounds(margin, frame))?;
    Ok(verify(&source, picture, candidate, Scope::TwoPictures))
}

/// `estimate` from the first of `images` to the second, aligned more exactly within `area` of the second.
pub(super) fn refine_estimate(
    [first, second]: [Arc<GrayImage>; 2],
    area: &Polygon,
    estimate: Estimate,
) -> Option<Estimate> {
    let comparison =
        Comparison::new(&Source::whole(first), &Picture::new(second), area, estimate, EXACT)?;
    Some(Estimate {
        pose: align::align(&comparison, estimate.pose, EXACT.iterations).0,
        ..estimate
    })
}

/// The score that an exact copy of `picture` would get.
pub(super) fn own_score(picture: &Picture) -> f32 {
    let source = Source::whole(picture.grey.clone());
    let estimate = Estimate { pose: Pose::IDENTITY, blur: 0.0 };
    let Some(comparison) = Comparison::new(&source, picture, &picture.outline, estimate, FINE)
    else {
        return 0.0;
    };
    let blocks = comparison.measure(&estimate.pose);
    let Some(verdicts) = judge::verdicts(&blocks) else { return 0.0 };
    judge::score(blocks.iter().zip(verdicts))
}
