//! The routes of the JSON API. A photo is addressed only by its id, which is that of its first patch.

mod catalogue;
mod images;
mod searches;
mod upload;

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, State};
use axum::routing::{MethodRouter, get, post};
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

use super::reply::{HttpError, Reply};
use super::snapshot::{Latest, Snapshot};
use super::workers::Workers;
use crate::collection::{Entry, Pixels};
use crate::error::ensure_range;
use crate::photo::Grid;
use crate::{Position, Progress};

/// The most hits or matches in one response, and the most photos that it lists of a group.
const MAX_HITS: usize = 200;
/// Decoding and locating each use all threads, so few run at once.
const HEAVY_WORKERS: usize = 2;
/// Other requests get a thread for each core, within these bounds.
const MIN_LIGHT_WORKERS: usize = 4;
const MAX_LIGHT_WORKERS: usize = 16;

/// The state that all requests share.
pub(super) struct Site {
    latest: Latest,
    light: Workers,
    heavy: Workers,
    /// A permit for each byte that uploads may still take.
    upload_budget: Semaphore,
}

impl Site {
    pub fn new(latest: Latest) -> Self {
        let light_count = rayon::current_num_threads().clamp(MIN_LIGHT_WORKERS, MAX_LIGHT_WORKERS);
        let (light, heavy) = (Workers::new(light_count), Workers::new(HEAVY_WORKERS));
        Self { latest, light, heavy, upload_budget: Semaphore::new(upload::MAX_TOTAL_BYTES) }
    }
}

pub(super) fn build_routes() -> Router<Arc<Site>> {
    let light: fn(&Site) -> &Workers = |site| &site.light;
    let heavy: fn(&Site) -> &Workers = |site| &site.heavy;
    Router::new()
        .route("/api/info", get_on(light, catalogue::get_info))
        .route("/api/groups", get_on(light, catalogue::list_groups))
        .route("/api/review", get_on(light, catalogue::get_review))
        .route("/api/photos", get_on(light, catalogue::list_photos))
        .route("/api/photos/{id}", get_on(light, catalogue::get_photo))
        .route("/api/photos/{id}/picture", get_on(light, images::get_picture))
        .route("/api/photos/{id}/crop", get_on(light, images::get_crop))
        .route("/api/photos/{id}/around", get_on(light, images::get_surroundings))
        .route("/api/photos/{id}/decoded", get_on(heavy, images::get_decoded))
        .route("/api/photos/{id}/nearest", get_on(light, searches::find_nearest))
        .route("/api/photos/{id}/similar", get_on(heavy, searches::find_similar))
        .route("/api/photos/{id}/related", get_on(heavy, searches::find_related))
        .route("/api/photos/{id}/locate", get_on(heavy, searches::locate_region))
        .route("/api/locate", post(locate_upload))
}

/// A `GET` route whose `handler` runs on the `workers`, with the query string parsed as `P`.
fn get_on<P: DeserializeOwned + Send + 'static>(
    workers: fn(&Site) -> &Workers,
    handler: fn(&Call, P) -> Reply,
) -> MethodRouter<Arc<Site>> {
    get(
        move |State(site): State<Arc<Site>>,
              id: Option<Path<String>>,
              query: Result<Query<P>, QueryRejection>| async move {
            let (Query(parameters), shared) = (query?, site.clone());
            let id = id.and_then(|Path(id)| id.parse().ok());
            let work = move |client: &dyn Progress| {
                handler(&Call { snapshot: shared.latest.get()?, id, client }, parameters)
            };
            workers(&site).run(work).await
        },
    )
}

async fn locate_upload(State(site): State<Arc<Site>>, body: Body) -> Reply {
    // The permits are held until the response is ready.
    let (bytes, _permits) = upload::read_upload(body, &site.upload_budget).await?;
    let shared = site.clone();
    let work = move |client: &dyn Progress| {
        searches::locate_file(&Call { snapshot: shared.latest.get()?, id: None, client }, bytes)
    };
    site.heavy.run(work).await
}

/// The parameters of a route that has none.
#[derive(serde::Deserialize)]
struct NoParameters {}

/// What a handler is given beside its parameters.
struct Call<'a> {
    snapshot: Arc<Snapshot>,
    /// The `{id}` of the route, if it is a number.
    id: Option<u64>,
    client: &'a dyn Progress,
}

impl Call<'_> {
    fn find_photo(&self) -> Result<(&Entry, &Grid), HttpError> {
        let found = self.id.and_then(|id| self.snapshot.collection.entry_of(id).ok());
        let found = found.filter(|(_, entry)| Some(entry.ids.start) == self.id);
        found.and_then(|(_, entry)| Some((entry, entry.grid()?))).ok_or(HttpError::UnknownPhoto)
    }

    fn load_pixels(&self) -> Result<Arc<Pixels>, HttpError> {
        Ok(self.snapshot.pixels(self.find_photo()?.0, self.client)?)
    }

    /// Fails unless a patch of the photo can have its top-left pixel at `x`, `y`.
    fn check_position(&self, x: u32, y: u32) -> Result<Position, HttpError> {
        let (_, grid) = self.find_photo()?;
        let last = grid.position(grid.patches() - 1);
        ensure_range!("x", x, 0, last.x);
        ensure_range!("y", y, 0, last.y);
        Ok(Position { x, y })
    }
}
