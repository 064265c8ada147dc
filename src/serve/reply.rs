//! Responses: images, and errors as JSON.

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use image::ImageFormat;
use serde_json::{Value, json};

use crate::{Error, Photo, RequestError};

/// PNG is lossless, which matters for an enlarged image. From this many bytes of pixels, it is too slow.
const PNG_BYTES_LIMIT: usize = 12_000_000;

pub(super) type Reply = Result<Response, HttpError>;

pub(super) fn reply_json(value: Value) -> Reply {
    Ok(Json(value).into_response())
}

/// A PNG if `photo` is small and may be enlarged, and otherwise a JPEG.
pub(super) fn reply_image(photo: &Photo, may_enlarge: bool) -> Reply {
    let is_png = may_enlarge && photo.image().len() < PNG_BYTES_LIMIT;
    let format = if is_png { ImageFormat::Png } else { ImageFormat::Jpeg };
    Ok(([(CONTENT_TYPE, format.to_mime_type())], photo.to_bytes(format)?).into_response())
}

#[derive(Debug, thiserror::Error)]
pub(super) enum HttpError {
    #[error(transparent)]
    Library(#[from] Error),
    #[error(transparent)]
    Request(#[from] RequestError),
    #[error(transparent)]
    Query(#[from] QueryRejection),
    #[error(transparent)]
    Body(#[from] axum::Error),
    #[error("a region needs a width and a height")]
    MissingSize,
    #[error("the upload {0}")]
    Upload(crate::photo::Fault),
    #[error("too large to decode here; use `patchdex decode`")]
    TooLargeToDecode,
    #[error("open this page by its IP address, or as localhost")]
    IndirectHost,
    #[error("requests from other sites are refused")]
    ForeignOrigin,
    #[error("no such address")]
    UnknownRoute,
    #[error("this photo is not in the index")]
    UnknownPhoto,
    #[error("this server is read-only")]
    ReadOnly,
    #[error("the upload has stalled")]
    UploadTimeout,
    #[error("{0}")]
    AuditFailed(std::sync::Arc<Error>),
    #[error("an upload may have at most {} MiB", .max_bytes >> 20)]
    UploadTooLarge { max_bytes: usize },
    #[error("too many uploads at once; try again")]
    TooManyUploads,
    #[error("the server failed to answer this")]
    WorkerPanic(#[from] tokio::task::JoinError),
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let status = match self {
            Self::IndirectHost | Self::ForeignOrigin => StatusCode::FORBIDDEN,
            Self::UnknownRoute | Self::UnknownPhoto => StatusCode::NOT_FOUND,
            Self::ReadOnly => StatusCode::METHOD_NOT_ALLOWED,
            Self::UploadTimeout => StatusCode::REQUEST_TIMEOUT,
            Self::AuditFailed(_) => StatusCode::CONFLICT,
            Self::UploadTooLarge { .. } => StatusCode::PAYLOAD_TOO_LARGE,
            Self::TooManyUploads => StatusCode::SERVICE_UNAVAILABLE,
            Self::Library(Error::Invalid(_)) => StatusCode::BAD_REQUEST,
            Self::Library(_) | Self::WorkerPanic(_) => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::BAD_REQUEST,
        };
        (status, Json(json!({"error": self.to_string()}))).into_response()
    }
}
