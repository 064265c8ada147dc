//! Finding where a crop came from: the public calls and their results. `search.rs` does the work.

mod search;

use std::path::Path;

use self::search::Search;
use super::found::{Match, Report};
use super::geometry::{Geometry, Transform};
use super::picture::Picture;
use super::thresholds::{FAINT_DETAIL, LOOKALIKE_SHARE, MIN_DETAIL, WEAK_SCORE};
use super::verify::own_score;
use crate::photo::Rect;
use crate::snapshot::FileState;
use crate::snapshot::Snapshot;
use crate::{Photo, Progress, Result};

/// A crop is a mere pattern or bar if two tones hold this share of it.
const TWO_TONE: f32 = 0.95;

/// One place where a crop appears.
#[derive(Clone, Debug, PartialEq)]
pub struct Place<'a> {
    /// The photo's number among the collection's [entries](Snapshot::entries).
    pub entry: usize,
    /// The photo.
    pub path: &'a Path,
    /// What has become of its file.
    pub file: FileState,
    /// The box around the region in it.
    pub area: Rect,
    /// The crop's size over the region's.
    pub scale: f32,
    /// The nearest of the eight transforms to what was done to the region to get the crop.
    pub transform: Transform,
    /// The strength of the evidence. It grows with the detail that matches.
    pub score: f32,
    /// The region's outline in the photo, and the map from the photo to the crop.
    pub geometry: Geometry,
}

/// The answer to [`locate`](crate::Collection::locate).
#[derive(Clone, Debug, PartialEq)]
pub enum Location<'a> {
    /// Every place that was found, best first.
    Found(Vec<Place<'a>>),
    /// The crop has enough detail to be found, and was not.
    NoMatch,
    /// The crop is too flat or too small to tell one place from another.
    TooLittleDetail,
}

impl<'a> Location<'a> {
    /// `match`, `no-match` or `too-little-detail`.
    pub fn status(&self) -> &'static str {
        match self {
            Self::Found(_) => "match",
            Self::NoMatch => "no-match",
            Self::TooLittleDetail => "too-little-detail",
        }
    }

    /// The places, if there are any.
    pub fn places(&self) -> &[Place<'a>] {
        if let Self::Found(places) = self { places } else { &[] }
    }
}

/// Finds every position of `crop` in the images of `snapshot`.
pub(crate) fn locate_crop<'a>(
    snapshot: &'a Snapshot,
    crop: &Photo,
    progress: &dyn Progress,
) -> Result<Location<'a>> {
    let picture = Picture::masked(crop);
    let detail = own_score(&picture);
    if detail < MIN_DETAIL {
        return Ok(Location::TooLittleDetail);
    }
    let mut search = Search::new(snapshot, &picture, detail, progress)?;
    search.run(crop)?;
    let matches = search.into_matches();
    snapshot.index().check()?;
    if !matches.is_empty() {
        let places = matches.iter().map(|found| to_place(snapshot, found, picture.frame()));
        return Ok(Location::Found(places.collect()));
    }
    // A copy keeps only part of a crop's own detail, so with little of it a miss proves nothing.
    let is_faint = detail < FAINT_DETAIL || picture.share_of_two_tones() > TWO_TONE;
    Ok(if is_faint { Location::TooLittleDetail } else { Location::NoMatch })
}

fn to_place<'a>(snapshot: &'a Snapshot, found: &Match, crop: Rect) -> Place<'a> {
    let entry = snapshot.entry(found.entry);
    let Report { boxes: [area, _], scale, transform, geometry } =
        found.report([Rect::of_size(entry.size()), crop]);
    Place {
        entry: found.entry,
        path: snapshot.name(entry),
        file: snapshot.file_state(entry),
        area,
        scale,
        transform,
        score: found.score,
        geometry,
    }
}

/// The least score of a place that is reported beside the `best`. Beside a better match, one that barely
/// passes is only a lookalike. It is for joining the answers of several collections.
pub fn least_score_beside(best: f32) -> f32 {
    WEAK_SCORE.min(LOOKALIKE_SHARE * best)
}
