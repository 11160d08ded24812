//! Appending to the trail, and its signed head.

use super::block::{Batch, sign};
use super::event::Event;
use super::index::segment_of;
use crate::keyring::Keyring;
use crate::sql::{Conn, Tx, params};
use crate::{Error, Result, Store};

/// The one row of `audit_head`. The trail holds the events from `first_id` up to but not including `next_id`.
#[derive(Clone, Copy)]
pub(super) struct Head {
    pub first_id: i64,
    pub next_id: i64,
    /// The value that `next_id` had when the head was found altered, if it ever was. It is carried along so that the
    /// next append, which signs the head anew, does not hide that.
    pub broken_at: Option<i64>,
}

impl Head {
    /// The column holds no NULL, so it is 0 for a head that was never altered.
    fn stored_broken_at(self) -> i64 {
        self.broken_at.unwrap_or(0)
    }

    fn sign(self, keyring: &Keyring) -> Vec<u8> {
        sign(keyring.audit_signer(), &[self.first_id, self.next_id, self.stored_broken_at()], &[b"head"])
    }
}

impl Conn {
    pub(super) async fn head(&mut self) -> Result<Head> {
        let row = self.query_small("SELECT first_id, next_id, broken_at, mac FROM audit_head", params![]).await?;
        let mut row = row.ok_or_else(|| Error::Damaged("its table audit_head is empty".into()))?;
        let head =
            Head { first_id: row.int()?, next_id: row.int()?, broken_at: Some(row.int()?).filter(|id| *id != 0) };
        if row.blob()? == head.sign(&self.keyring) {
            return Ok(head);
        }
        // The head was altered. Take the bounds from the blocks, so that the trail can still be read and appended to.
        let sql = "SELECT coalesce(min(id), 1), coalesce(max(id + events), 1) FROM audit_blocks";
        let Some(mut row) = self.query_one(sql, params![]).await? else { return Ok(head) };
        let first_id = row.int()?;
        let next_id = row.int()?;
        Ok(Head { first_id, next_id, broken_at: Some(next_id.max(1)) })
    }

    /// The id of the newest event, or 0.
    pub async fn last_audit_id(&mut self) -> Result<i64> {
        Ok(self.head().await?.next_id - 1)
    }
}

impl Tx {
    pub(crate) async fn start_audit(&mut self) -> Result<()> {
        self.query("INSERT INTO audit_head VALUES (0, 0, 0, $1)", params![Vec::new()]).await?;
        self.set_head(Head { first_id: 1, next_id: 1, broken_at: None }).await
    }

    pub(super) async fn set_head(&mut self, head: Head) -> Result<()> {
        let sql = "UPDATE audit_head SET first_id = $1, next_id = $2, broken_at = $3, mac = $4";
        let mac = head.sign(&self.keyring);
        self.query_small(sql, params![head.first_id, head.next_id, head.stored_broken_at(), mac]).await.map(drop)
    }
}

impl Store {
    /// Appends one event within `tx`, so that it is durable exactly if the rest of `tx` is.
    pub async fn append_event(&self, tx: &mut Tx, event: &Event) -> Result<()> {
        let mut batch = Batch::default();
        batch.push(event);
        self.append_batch(tx, &mut batch).await
    }

    /// Appends a batch within `tx`. If the commit fails, pass the same batch again: it is never stored twice.
    pub async fn append_batch(&self, tx: &mut Tx, batch: &mut Batch) -> Result<()> {
        if let Some((id, mac)) = batch.attempt.clone() {
            let sql = "SELECT id FROM audit_blocks WHERE id = $1 AND mac = $2";
            if tx.query_one(sql, params![id, mac]).await?.is_some() {
                return Ok(());
            }
        }
        let before = tx.head().await?;
        let sql = "SELECT id, mac FROM audit_blocks WHERE chain = $1 ORDER BY id DESC LIMIT 1";
        let mut previous = match tx.query_small(sql, params![self.chain()]).await? {
            Some(mut row) => (row.int()?, row.blob()?),
            None => (0, Vec::new()),
        };
        let mut head = before;
        for block in &mut batch.blocks {
            block.id = head.next_id;
            block.chain = self.chain();
            (block.previous_id, block.previous_mac) = previous;
            block.mac = block.sign(&tx.keyring);
            previous = (block.id, block.mac.clone());
            head.next_id += block.events;
        }
        batch.attempt = batch.blocks.first().map(|block| (block.id, block.mac.clone()));
        let sql = "INSERT INTO audit_blocks VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)";
        match batch.blocks.as_slice() {
            [only] => drop(tx.query_small(sql, only.to_row()).await?),
            blocks => drop(tx.query_each(sql, blocks.iter().map(|block| block.to_row()).collect()).await?),
        }
        tx.store_texts(&batch.blocks).await?;
        for segment in segment_of(before.next_id)..segment_of(head.next_id) {
            tx.index_segment(segment).await?;
        }
        tx.set_head(head).await
    }
}
