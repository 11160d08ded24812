//! Versions as HTTP has them: `ETag` on an answer, and `If-Match` on a change.

use axum::Json;
use axum::http::HeaderMap;
use axum::http::header::{ETAG, IF_MATCH};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use sqlgate_admin::Versioned;

use super::problem::Problem;

/// What a route answers with, when that is one thing that can be edited.
pub(super) type VersionedAnswer<T> = Result<Tagged<T>, Problem>;

/// JSON with a version in its `ETag`.
pub(super) struct Tagged<T> {
    pub version: String,
    pub body: T,
}

pub(super) fn tagged<T: Versioned>(view: T) -> Tagged<T> {
    Tagged { version: view.version(), body: view }
}

impl<T: Serialize> IntoResponse for Tagged<T> {
    fn into_response(self) -> Response {
        ([(ETAG, format!("\"{}\"", self.version))], Json(self.body)).into_response()
    }
}

/// The versions that `If-Match` names, unless it is absent or `*`. What cannot be read matches no version.
pub(super) fn expected(headers: &HeaderMap) -> Option<Vec<String>> {
    let lists = headers.get_all(IF_MATCH).iter().map(|list| list.to_str().unwrap_or_default());
    let tags: Vec<_> = lists.flat_map(|list| list.split(',')).map(str::trim).collect();
    // A proxy that compresses an answer marks its tag as weak. The version in it is still exact.
    let version = |tag: &&str| tag.trim_start_matches("W/").trim_matches('"').to_owned();
    (!tags.is_empty() && tags != ["*"]).then(|| tags.iter().map(version).collect())
}
