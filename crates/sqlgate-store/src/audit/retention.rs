//! Dropping old events in such a way that the rest still verify.

use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use super::append::Head;
use super::block::Block;
use super::event::Event;
use super::index::segment_of;
use crate::sql::{Conn, params};
use crate::{Result, Store};

/// Few enough that other writers do not wait long.
const BLOCKS_AT_A_TIME: usize = 500;

/// Other processes poll for SQLite's lock, and would never find it free without a pause.
const PAUSE: Duration = Duration::from_millis(50);

impl Store {
    /// Drops the oldest events, up to the first block with an event from `before` or later. Says how many.
    /// If there are any, `notice` is appended as they go, so that the trail tells of its own pruning.
    /// On a full disk it uses the store's reserved space.
    pub async fn prune_audit(&self, before: Timestamp, notice: &Event) -> Result<i64> {
        let dropped = self.drop_blocks(before, notice).await?;
        if dropped > 0
            && let Err(error) = self.restore_reserve().await
        {
            tracing::warn!("the store's reserved space was not restored: {error}");
        }
        Ok(dropped)
    }

    async fn drop_blocks(&self, before: Timestamp, notice: &Event) -> Result<i64> {
        let before = before.min(notice.at);
        let mut dropped = 0;
        loop {
            let mut tx = self.write().await?;
            let head = tx.head().await?;
            let sql = "SELECT * FROM audit_blocks WHERE latest < $1
                AND id IN (SELECT id FROM audit_blocks ORDER BY id LIMIT $2) ORDER BY id";
            let mut first_id = head.first_id;
            for row in tx.query(sql, params![before, BLOCKS_AT_A_TIME]).await? {
                let block = Block::from_row(row)?;
                // Only a signed time is believed, or back-dating a block would get it dropped. A damaged block, or a
                // gap, is passed only when the intact block right after it is old enough.
                if block.mac != block.sign(&tx.keyring) {
                    continue;
                }
                if block.id != first_id && tx.has_block_since(first_id..block.id, before).await? {
                    break;
                }
                first_id = block.id + block.events;
            }
            if first_id <= head.first_id {
                return Ok(dropped);
            }
            self.release_reserve_if_needed();
            tx.query("DELETE FROM audit_blocks WHERE id < $1", params![first_id]).await?;
            tx.query("DELETE FROM audit_texts WHERE event < $1", params![first_id]).await?;
            tx.query("DELETE FROM audit_segments WHERE segment < $1", params![segment_of(first_id)]).await?;
            tx.query("DELETE FROM audit_postings WHERE segment < $1", params![segment_of(first_id)]).await?;
            let broken_at = head.broken_at.filter(|id| *id >= first_id);
            tx.set_head(Head { first_id, broken_at, ..head }).await?;
            if dropped == 0 {
                self.append_event(&mut tx, &Event { detail: Some(json!({ "before": before })), ..notice.clone() })
                    .await?;
            }
            tx.commit().await?;
            dropped += first_id - head.first_id;
            tokio::time::sleep(PAUSE).await;
        }
    }
}

impl Conn {
    async fn has_block_since(&mut self, ids: Range<i64>, time: Timestamp) -> Result<bool> {
        let sql = "SELECT id FROM audit_blocks WHERE id >= $1 AND id < $2 AND latest >= $3 LIMIT 1";
        Ok(self.query_one(sql, params![ids.start, ids.end, time]).await?.is_some())
    }
}
