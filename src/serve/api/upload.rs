//! Reading an upload. axum's body limit is for one request, but uploads also share a budget of memory.

use std::time::Duration;

use axum::body::Body;
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use crate::error::ensure;
use crate::serve::reply::HttpError;

/// The largest upload, and the size of all uploads together.
const MAX_BYTES: usize = 32 << 20;
pub(super) const MAX_TOTAL_BYTES: usize = 8 * MAX_BYTES;
/// An upload fails if no byte of it arrives for this long.
const READ_TIMEOUT: Duration = Duration::from_secs(20);

/// The bytes of `body`, and a permit of `budget` for each.
pub(super) async fn read_upload(
    mut body: Body,
    budget: &Semaphore,
) -> Result<(Vec<u8>, Vec<SemaphorePermit<'_>>), HttpError> {
    let mut upload = Ok((Vec::new(), Vec::new()));
    let mut length = 0;
    // An upload that is refused is drained for a while, since a client that still sends misses the response.
    while length <= MAX_TOTAL_BYTES
        && let Some(frame) =
            timeout(READ_TIMEOUT, body.frame()).await.map_err(|_| HttpError::UploadTimeout)?
    {
        let chunk = frame?.into_data().unwrap_or_default();
        length += chunk.len();
        upload = upload.and_then(|(mut bytes, mut permits)| {
            ensure!(length <= MAX_BYTES, HttpError::UploadTooLarge { max_bytes: MAX_BYTES });
            let permit = budget.try_acquire_many(chunk.len() as u32);
            permits.push(permit.map_err(|_| HttpError::TooManyUploads)?);
            bytes.extend_from_slice(&chunk);
            Ok((bytes, permits))
        });
    }
    upload
}
