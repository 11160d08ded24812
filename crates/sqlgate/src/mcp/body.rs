//! Reads an authenticated request's body, within limits on its size, its time and the memory of all bodies together.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::MAX_MESSAGE_BYTES;

/// A body up to this size never waits for others.
const SMALL_BYTES: usize = 128 << 10;

/// The larger bodies that are being read or answered take no more than this together.
const SHARED_BYTES: usize = 2 * MAX_MESSAGE_BYTES;

/// A parsed value takes some fifty times the bytes of the shortest JSON for it, so values are counted first.
const MAX_VALUES: usize = 200_000;

pub(super) type Refusal = (StatusCode, &'static str);
const TOO_LARGE: Refusal = (StatusCode::PAYLOAD_TOO_LARGE, "The request is larger than 32 MiB.");
const TOO_MANY_VALUES: Refusal = (StatusCode::PAYLOAD_TOO_LARGE, "The request has more than 200,000 JSON values.");
const TOO_SLOW: Refusal = (StatusCode::REQUEST_TIMEOUT, "The request did not arrive in time.");
const CUT_SHORT: Refusal = (StatusCode::BAD_REQUEST, "The request's body was cut short.");
const BUSY: Refusal = (StatusCode::SERVICE_UNAVAILABLE, "Too many large requests are running. Try again shortly.");

/// A large body's share of the memory, held until its call ends.
pub(super) type Share = Option<Arc<OwnedSemaphorePermit>>;

pub(super) struct BodyReader {
    timeout: Duration,
    memory: Arc<Semaphore>,
}

impl BodyReader {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, memory: Arc::new(Semaphore::new(SHARED_BYTES)) }
    }

    pub async fn read(&self, body: Body) -> Result<(Bytes, Share), Refusal> {
        let declared = body.size_hint().exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        if declared > Some(MAX_MESSAGE_BYTES) {
            return Err(TOO_LARGE);
        }
        let (mut chunks, mut bytes, mut share) = (body.into_data_stream(), Vec::new(), None);
        let deadline = tokio::time::Instant::now() + self.timeout;
        while let Some(chunk) = tokio::time::timeout_at(deadline, chunks.next()).await.map_err(|_| TOO_SLOW)? {
            let chunk = chunk.map_err(|_| CUT_SHORT)?;
            if declared == Some(chunk.len()) && chunk.len() <= SMALL_BYTES {
                return Ok((chunk, None));
            }
            let length = bytes.len() + chunk.len();
            if length > MAX_MESSAGE_BYTES {
                return Err(TOO_LARGE);
            }
            if length > SMALL_BYTES && share.is_none() {
                share = Some(Box::pin(self.share(declared.unwrap_or(MAX_MESSAGE_BYTES))).await?);
            }
            bytes.extend_from_slice(&chunk);
        }
        if count_values(&bytes) > MAX_VALUES { Err(TOO_MANY_VALUES) } else { Ok((bytes.into(), share)) }
    }

    async fn share(&self, bytes: usize) -> Result<Arc<OwnedSemaphorePermit>, Refusal> {
        let wanted = Arc::clone(&self.memory).acquire_many_owned(u32::try_from(bytes).map_err(|_| TOO_LARGE)?);
        tokio::time::timeout(self.timeout / 2, wanted).await.ok().and_then(Result::ok).map(Arc::new).ok_or(BUSY)
    }
}

/// The values inside the arrays and objects of `json`, with an empty one counting as holding one.
fn count_values(json: &[u8]) -> usize {
    let (mut count, mut in_string, mut escaped) = (0, false, false);
    for byte in json {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b',' | b'[' | b'{' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}
