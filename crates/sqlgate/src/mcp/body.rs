//! Reads an authenticated request's body, within limits on its size, its time and the memory of all bodies together.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::http::StatusCode;
use axum::http::header::CONTENT_LENGTH;
use axum::response::Response;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};
use tokio::time::{Instant, timeout, timeout_at};

use super::MAX_MESSAGE_BYTES;
use super::room::{Portion, Room};
use crate::http::TOO_SLOW;

/// A body up to this size is not even weighed.
const TINY_BYTES: usize = 1 << 10;

/// A body up to this weight never waits for others. Each connection can hold one.
const SMALL_BYTES: usize = 16 << 10;

/// A body up to this weight never waits for the largest.
const MEDIUM_BYTES: usize = 1 << 20;

/// A parsed value can take a hundred times the bytes of the shortest JSON for it, so values are counted first. Each
/// weighs as much as the text that would take the same memory.
const VALUE_BYTES: usize = 160;
const MAX_VALUES: usize = 200_000;

pub(super) type Refusal = (StatusCode, &'static str);
const TOO_LARGE: Refusal = (StatusCode::PAYLOAD_TOO_LARGE, "The request is larger than 32 MiB.");
const TOO_MANY_VALUES: Refusal = (StatusCode::PAYLOAD_TOO_LARGE, "The request has more than 200,000 JSON values.");
const CUT_SHORT: Refusal = (StatusCode::BAD_REQUEST, "The request's body was cut short.");
const BUSY: Refusal = (StatusCode::SERVICE_UNAVAILABLE, "Too many large requests are running. Try again shortly.");

/// A large body's share of the memory, held until its reply has been sent.
#[derive(Default)]
pub(super) struct Share {
    portions: Vec<Portion>,
    bytes: usize,
}

impl Share {
    /// A reply can quote its request, and stays in memory for as long as the client leaves it unread.
    pub fn until_sent(self, mut reply: Response) -> Response {
        struct Held(Bytes, #[expect(dead_code, reason = "it is only held")] Arc<Share>);
        impl AsRef<[u8]> for Held {
            fn as_ref(&self) -> &[u8] {
                &self.0
            }
        }
        let length = reply.body().size_hint().exact();
        if self.portions.is_empty() || length.is_some_and(|length| length <= SMALL_BYTES as u64) {
            return reply;
        }
        reply.headers_mut().extend(length.map(|length| (CONTENT_LENGTH, length.into())));
        let share = Arc::new(self);
        let hold = move |chunk| Bytes::from_owner(Held(chunk, Arc::clone(&share)));
        reply.map(|body| Body::from_stream(body.into_data_stream().map_ok(hold)))
    }
}

pub(super) struct BodyReader {
    timeout: Duration,
    medium: Room,
    large: Room,
}

impl BodyReader {
    pub fn new(timeout: Duration) -> Self {
        // A body takes three times its size while it is parsed, and more in `rmcp`.
        let large = Room::new(MAX_MESSAGE_BYTES, MAX_MESSAGE_BYTES / 2 * 3);
        Self { timeout, medium: Room::new(4 * MEDIUM_BYTES, 8 * MEDIUM_BYTES), large }
    }

    pub async fn read(&self, body: Body, key: &str) -> Result<(Bytes, Share), Refusal> {
        let declared = body.size_hint().exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        if declared > Some(MAX_MESSAGE_BYTES) {
            return Err(TOO_LARGE);
        }
        let (mut chunks, mut bytes, mut share) = (body.into_data_stream(), Vec::new(), Share::default());
        let mut deadline = Instant::now() + self.timeout;
        while let Some(chunk) = timeout_at(deadline, chunks.next()).await.map_err(|_| TOO_SLOW)? {
            let chunk = chunk.map_err(|_| CUT_SHORT)?;
            if declared == Some(chunk.len()) && chunk.len() <= TINY_BYTES {
                return Ok((chunk, share));
            }
            let length = bytes.len() + chunk.len();
            let tier = || [SMALL_BYTES, MEDIUM_BYTES, MAX_MESSAGE_BYTES].into_iter().find(|tier| length <= *tier);
            let expected = declared.or_else(tier).ok_or(TOO_LARGE)?;
            if expected > share.bytes.max(SMALL_BYTES) {
                let asked = Instant::now();
                share.portions.push(Box::pin(self.wait(key, expected, &mut chunks)).await?);
                (share.bytes, deadline) = (expected, deadline + asked.elapsed());
            }
            bytes.reserve_exact(expected - bytes.len());
            bytes.extend_from_slice(&chunk);
        }
        let values = count_values(&bytes);
        if values > MAX_VALUES {
            return Err(TOO_MANY_VALUES);
        }
        // Waiting now, with the body in memory, could keep out those that it waits for.
        let weight = values * VALUE_BYTES;
        if weight > share.bytes.max(SMALL_BYTES) {
            share.portions.push(self.room(weight).try_take(key, weight - share.bytes).ok_or(BUSY)?);
        }
        Ok((bytes.into(), share))
    }

    fn room(&self, weight: usize) -> &Room {
        if weight <= MEDIUM_BYTES { &self.medium } else { &self.large }
    }

    async fn wait(&self, key: &str, bytes: usize, rest: &mut BodyDataStream) -> Result<Portion, Refusal> {
        if let Ok(Some(portion)) = timeout(self.timeout / 2, self.room(bytes).take(key, bytes)).await {
            return Ok(portion);
        }
        // Most clients read no answer until they have sent all.
        timeout(self.timeout, rest.take_while(|chunk| std::future::ready(chunk.is_ok())).count()).await.ok();
        Err(BUSY)
    }
}

/// What stands for the memory that `json` takes once it is parsed.
pub(super) fn weight(json: &[u8]) -> usize {
    json.len().max(count_values(json) * VALUE_BYTES)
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
