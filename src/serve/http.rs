//! The router: the page's files, the API, and the guards around both.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, HOST, ORIGIN};
use axum::http::{HeaderMap, HeaderValue};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use super::api::{self, Site};
use super::reply::HttpError;
use crate::error::ensure;
use crate::render::{REVIEW_MODULES, REVIEW_STYLE};

/// The address, content type and text of each of the page's files.
const PAGE: [(&str, &str, &str); 12] = [
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/style.css", "text/css", include_str!("page/style.css")),
    ("/render/review/review.css", "text/css", REVIEW_STYLE),
    ("/detail.js", "text/javascript", include_str!("page/detail.js")),
    ("/groups.js", "text/javascript", include_str!("page/groups.js")),
    ("/app.js", "text/javascript", include_str!("page/app.js")),
    ("/gallery.js", "text/javascript", include_str!("page/gallery.js")),
    ("/parts.js", "text/javascript", include_str!("page/parts.js")),
    ("/results.js", "text/javascript", include_str!("page/results.js")),
    ("/stage.js", "text/javascript", include_str!("page/stage.js")),
    ("/state.js", "text/javascript", include_str!("page/state.js")),
    ("/uploads.js", "text/javascript", include_str!("page/uploads.js")),
];
/// The page loads nothing from elsewhere, and no other site may embed it or its pictures.
const SECURITY_HEADERS: [(&str, &str); 3] = [
    (
        "content-security-policy",
        "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

pub(super) fn build_router(site: Site) -> Router {
    let mut router = api::build_routes();
    for (path, content_type, text) in PAGE {
        router = router.route(path, get(([(CONTENT_TYPE, content_type)], text)));
    }
    for (name, text) in REVIEW_MODULES {
        router = router.route(
            &format!("/render/review/{name}"),
            get(([(CONTENT_TYPE, "text/javascript")], text)),
        );
    }
    let refuse_method = async || HttpError::ReadOnly;
    router
        .method_not_allowed_fallback(refuse_method)
        .fallback_service(get(async || HttpError::UnknownRoute).fallback(refuse_method))
        .layer(middleware::from_fn(apply_guards))
        .with_state(Arc::new(site))
}

async fn apply_guards(request: Request, next: Next) -> Response {
    let has_version = request.uri().query().is_some_and(|query| query.contains("version="));
    let mut response = match check_sender(request.headers()) {
        Ok(()) => next.run(request).await,
        Err(error) => error.into_response(),
    };
    let headers = response.headers_mut();
    let is_image =
        headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"image/"));
    // Without a version, an id may name another photo after the next commit.
    let caching = if is_image && has_version { "private, max-age=3600" } else { "no-store" };
    headers.insert(CACHE_CONTROL, HeaderValue::from_static(caching));
    for (name, value) in SECURITY_HEADERS {
        headers.insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Refuses a request that another site may have made a browser send.
fn check_sender(headers: &HeaderMap) -> Result<(), HttpError> {
    let host = headers.get(HOST).and_then(|host| host.to_str().ok());
    let host = host.filter(|host| is_direct(host)).ok_or(HttpError::IndirectHost)?;
    let is_own = |origin: &HeaderValue| *origin == format!("http://{host}");
    ensure!(headers.get(ORIGIN).is_none_or(is_own), HttpError::ForeignOrigin);
    Ok(())
}

/// Whether `host` names this machine without DNS, which another site could point at it.
fn is_direct(host: &str) -> bool {
    let name = match host.rsplit_once(':') {
        Some((name, port)) if port.parse::<u16>().is_ok() => name,
        _ => host,
    };
    name.eq_ignore_ascii_case("localhost")
        || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
}
