//! What the index holds: its size, its photos and their groups.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Value, json};

use super::{Call, MAX_HITS, NoParameters};
use crate::audit::Group;
use crate::collection::Entry;
use crate::error::ensure_range;
use crate::photo::Grid;
use crate::serve::groups::{self, AuditResult};
use crate::serve::reply::{HttpError, Reply, reply_json};
use crate::serve::snapshot::Snapshot;

/// The photos or groups in one response: unless a `limit` is given, and at most.
const DEFAULT_PHOTOS: usize = 100;
const DEFAULT_GROUPS: usize = 20;
const MAX_LISTED: usize = 500;

#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub(super) struct ListParameters {
    offset: usize,
    limit: Option<usize>,
    filter: String,
    name: Option<String>,
}

impl ListParameters {
    fn select_page<'a, T>(
        &self,
        items: &'a [T],
        default_limit: usize,
    ) -> crate::Result<impl Iterator<Item = &'a T>> {
        let limit = self.limit.unwrap_or(default_limit);
        ensure_range!("limit", limit, 0, MAX_LISTED);
        Ok(items.iter().skip(self.offset).take(limit))
    }
}

pub(super) fn get_info(Call { snapshot, .. }: &Call, _: NoParameters) -> Reply {
    let collection = &snapshot.collection;
    let mut info = json!(collection.info());
    info["patch"] = collection.model().shape().side.into();
    info["bits"] = collection.model().architecture().bits.into();
    info["version"] = snapshot.version.clone().into();
    reply_json(info)
}

pub(super) fn get_photo(call: &Call, _: NoParameters) -> Reply {
    let mut photo = describe(&call.snapshot, call.find_photo()?.0);
    photo["original"] = call.load_pixels()?.is_original.into();
    reply_json(photo)
}

/// A photo, as every answer gives it.
pub(super) fn describe(snapshot: &Snapshot, entry: &Entry) -> Value {
    let collection = &snapshot.collection;
    let (width, height) = entry.grid().map(Grid::size).unzip();
    let file = collection.file_state(entry).name();

    // The version differs whenever the photo's pictures do, so a browser may keep them.
    let content = match entry.file_hash() {
        Some(hash) => format!("{hash:x}"),
        None => snapshot.version.clone(),
    };
    let model = collection.model().fingerprint();
    let stride = collection.stride();
    let range = collection.range().map(|range| range.to_string()).unwrap_or_default();
    json!({
        "id": entry.ids.start,
        "name": collection.name(entry).to_string_lossy(),
        "width": width,
        "height": height,
        "file": file,
        "version": format!("{content}-{model:x}-{stride}{range}-{file}"),
    })
}

fn describe_all<'a>(snapshot: &Snapshot, entries: impl Iterator<Item = &'a usize>) -> Vec<Value> {
    entries.map(|&entry| describe(snapshot, snapshot.collection.entry(entry))).collect()
}

/// A page of the photos that pass the `filter`, and the position among them of the one called `name`.
pub(super) fn list_photos(Call { snapshot, .. }: &Call, parameters: ListParameters) -> Reply {
    let collection = &snapshot.collection;
    let filter = parameters.filter.trim().to_lowercase();
    let matching = snapshot.listing.iter().filter(|photo| photo.lowercase_name.contains(&filter));
    let matching: Vec<usize> = matching.map(|photo| photo.entry).collect();
    let photos = describe_all(snapshot, parameters.select_page(&matching, DEFAULT_PHOTOS)?);
    let get_name = |entry: usize| collection.name(collection.entry(entry)).to_string_lossy();
    let position =
        parameters.name.and_then(|name| matching.iter().position(|&entry| get_name(entry) == name));
    reply_json(json!({"total": matching.len(), "photos": photos, "position": position}))
}

/// Answers with what `describe_result` makes of the audit, or with its progress while it runs.
fn reply_audit(
    snapshot: &Arc<Snapshot>,
    describe_result: impl Fn(&AuditResult) -> crate::Result<Value>,
) -> Reply {
    match groups::poll_groups(snapshot) {
        None => {
            reply_json(json!({"status": "working", "steps": snapshot.groups.steps.load(Relaxed)}))
        }
        Some(Ok(result)) => reply_json(describe_result(result)?),
        Some(Err(error)) => Err(HttpError::AuditFailed(error.clone())),
    }
}

/// The data of the review view, in which each photo is described as in every answer too.
pub(super) fn get_review(Call { snapshot, .. }: &Call, _: NoParameters) -> Reply {
    reply_audit(snapshot, |AuditResult { review, .. }| {
        let photos = describe_all(snapshot, review.photos.iter().map(|(_, entry)| entry));
        Ok(json!({"status": "done", "review": review.json, "photos": photos}))
    })
}

/// A page of the groups.
pub(super) fn list_groups(Call { snapshot, .. }: &Call, parameters: ListParameters) -> Reply {
    let describe_group = |Group { entries, kinds }: &Group| {
        let photos = describe_all(snapshot, entries.iter().take(MAX_HITS));
        json!({"total": entries.len(), "kinds": kinds, "photos": photos})
    };
    reply_audit(snapshot, |AuditResult { groups, .. }| {
        let page =
            Value::from_iter(parameters.select_page(groups, DEFAULT_GROUPS)?.map(describe_group));
        Ok(json!({"status": "done", "total": groups.len(), "groups": page}))
    })
}
