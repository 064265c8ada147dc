//! The searches: for a patch's nearest, for similar regions, and for the matches of a crop.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::catalogue::describe;
use super::{Call, MAX_HITS, NoParameters};
use crate::collection::{Entry, Queries, Query};
use crate::error::ensure_range;
use crate::photo::{Encoded, Reading, Rect};
use crate::region::Place;
use crate::rows::{HitRow, LookalikeRow, PlaceRow};
use crate::serve::reply::{HttpError, Reply, reply_json};
use crate::{Photo, Position};

/// The hits in a response, unless a `k` is given.
const DEFAULT_NEAREST: usize = 24;
const DEFAULT_LOOKALIKES: usize = 12;
const MAX_UPLOAD_PIXELS: u64 = 50_000_000;

#[derive(Deserialize)]
pub(super) struct SearchParameters {
    x: u32,
    y: u32,
    width: Option<u32>,
    height: Option<u32>,
    k: Option<usize>,
    /// 0 is no limit.
    #[serde(default)]
    per_image: usize,
}

impl SearchParameters {
    fn crop_region(&self, call: &Call) -> Result<Photo, HttpError> {
        let (width, height) = self.width.zip(self.height).ok_or(HttpError::MissingSize)?;
        Ok(call.load_pixels()?.photo.crop(call.check_position(self.x, self.y)?, width, height)?)
    }

    fn configure<'a, Input: Sync>(
        &self,
        query: Query<'a, Input>,
        default_k: usize,
    ) -> crate::Result<Query<'a, Input>> {
        let k = self.k.unwrap_or(default_k);
        ensure_range!("k", k, 0, MAX_HITS);
        ensure_range!("per_image", self.per_image, 0, MAX_HITS);
        Ok(query.k(k).per_image((self.per_image > 0).then_some(self.per_image)))
    }
}

/// A `row` with the `photo` of its `entry`, and with its `area` as `box` if it has one.
fn extend_row(call: &Call, row: impl Serialize, entry: usize, area: Option<Rect>) -> Value {
    let mut row = json!(row);
    row["photo"] = describe(&call.snapshot, call.snapshot.collection.entry(entry));
    if let Some(area) = area {
        row["box"] = json!(area);
    }
    row
}

pub(super) fn find_nearest(call: &Call, parameters: SearchParameters) -> Reply {
    let model = call.snapshot.collection.model();
    let side = model.shape().side as u32;
    let at = call.check_position(parameters.x, parameters.y)?;
    let patch =
        model.cut(&call.load_pixels()?.photo.crop(at, side, side)?, &[Position::default()])?;
    let code = model.encode_patches(&patch)?[0];
    let query = call.snapshot.collection.nearest(Queries::Patches(patch.into()));
    let hits = parameters.configure(query, DEFAULT_NEAREST)?.run()?;
    let hits = hits.iter().map(|hit| extend_row(call, HitRow::from(hit), hit.entry, None));
    reply_json(json!({"code": format!("{code:?}"), "hits": Value::from_iter(hits)}))
}

pub(super) fn find_similar(call: &Call, parameters: SearchParameters) -> Reply {
    let query = parameters.configure(call.snapshot.collection.query(), DEFAULT_LOOKALIKES)?;
    let hits = query.progress(call.client).similar(&parameters.crop_region(call)?)?;
    let rows = LookalikeRow::from_hits(0, &hits).zip(&hits);
    let rows = rows.map(|(row, hit)| extend_row(call, row, hit.entry, Some(hit.area)));
    reply_json(json!({"hits": Value::from_iter(rows)}))
}

pub(super) fn find_related(call: &Call, _: NoParameters) -> Reply {
    locate_crop(call, &call.load_pixels()?.photo, Some(call.find_photo()?.0))
}

pub(super) fn locate_region(call: &Call, parameters: SearchParameters) -> Reply {
    locate_crop(call, &parameters.crop_region(call)?, None)
}

pub(super) fn locate_file(call: &Call, content: Vec<u8>) -> Reply {
    let reading =
        Reading { max_pixels: MAX_UPLOAD_PIXELS, range: call.snapshot.collection.range() };
    locate_crop(call, &Encoded::file(content).decode(reading).map_err(HttpError::Upload)?, None)
}

/// The matches of `crop`, except those in the `excluded` photo.
fn locate_crop(call: &Call, crop: &Photo, excluded: Option<&Entry>) -> Reply {
    let collection = &call.snapshot.collection;
    let location = collection.locate_with(crop, call.client)?;
    let is_included = |place: &&Place| {
        excluded.is_none_or(|excluded| collection.entry(place.entry).ids != excluded.ids)
    };
    let places = location.places().iter().filter(is_included);
    let to_row =
        |place: &Place| extend_row(call, PlaceRow::from(place), place.entry, Some(place.area));
    let best = Value::from_iter(places.clone().take(MAX_HITS).map(to_row));
    reply_json(json!({"status": location.status(), "total": places.count(), "places": best}))
}
