//! How much one key may put in the store with nobody's approval. A full store would stop every key's calls.

use sqlgate_store::{ApprovalFilter, Conn};

use super::request::{Status, store_failure};
use crate::ToolError;

/// The most requests of one key that may wait for a decision.
const MAX_WAITING: usize = 1000;

/// A smaller request takes about as much room as its audit events can, and the rate limit bounds both.
const LARGE_BYTES: usize = 256 << 10;

/// Once a key's large requests that nobody approved take this much, it may make no more of them.
const UNAPPROVED_BYTES: i64 = 1 << 30;

/// Refuses one more request, of `bytes`, if the key has no room for it.
pub(super) async fn check_room(conn: &mut Conn, key_id: &str, bytes: usize) -> Result<(), ToolError> {
    let unapproved = [Status::Asking, Status::Pending, Status::Rejected, Status::Expired].map(Status::name);
    let with =
        |statuses| ApprovalFilter { statuses: Some(statuses), key_id: Some(key_id), ..ApprovalFilter::default() };
    let waiting = conn.count_approvals(with(&unapproved[..2])).await.map_err(store_failure)?;
    if usize::try_from(waiting).is_ok_and(|waiting| waiting >= MAX_WAITING) {
        let message = format!("This key already has {MAX_WAITING} writes waiting for a decision");
        return Err(ToolError::new("limit.busy", message).retryable());
    }
    if bytes >= LARGE_BYTES
        && conn.large_intent_bytes(with(&unapproved[..]), LARGE_BYTES).await.map_err(store_failure)? >= UNAPPROVED_BYTES
    {
        let message = format!("This key's large writes that nobody approved take {} GiB", UNAPPROVED_BYTES >> 30);
        return Err(ToolError::new("limit.evidence", message).hint("Change fewer rows at a time."));
    }
    Ok(())
}
