//! The erasable part of an event: the SQL and the values of one that belongs to a write request.
//!
//! A signed block can never change, so such an event is stored without them. It holds their SHA-256 instead, over a
//! random salt too, and they are sealed in `audit_texts`. A purge deletes that row with its salt. The block still
//! verifies, and the hash no longer confirms a guess.

use std::ops::Range;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::block::{Block, entry};
use super::event::{Entry, Event};
use crate::keyring::Keyring;
use crate::sql::{Conn, Tx, params};
use crate::{Result, random_hex};

/// The fields of an event's detail that hold no SQL and no values, and so outlive a purge. Any other is erased.
const LASTING_DETAILS: [&str; 6] = ["route", "fingerprint", "revision", "subject", "revises", "revisedRequestId"];

/// It appears in the JSON of every event that has a text.
const MARK: &[u8] = b"\"textHash\":";

#[derive(Serialize, Deserialize)]
struct Text {
    salt: String,
    sql: Option<String>,
    sql_sha256: Option<String>,
    detail: Map<String, Value>,
}

/// An encoded text that waits to be stored with its block.
#[derive(Debug)]
pub(super) struct PendingText {
    /// How many events come before this text's event in the block.
    pub offset: i64,
    pub request_id: String,
    pub json: Vec<u8>,
}

/// The texts of some events, unsealed, by the events' ids.
#[derive(Default)]
pub(super) struct Texts(HashMap<i64, Vec<u8>>);

fn seal_context(event: i64) -> String {
    format!("text of event {event}")
}

fn hash(json: &[u8]) -> String {
    hex::encode(Sha256::digest(json))
}

/// Whether any event in this JSON may have a text.
pub(super) fn may_have_text(json: &[u8]) -> bool {
    memchr::memmem::find(json, MARK).is_some()
}

/// The event as its block holds it, and its text, unless it has nothing that a purge would erase.
pub(super) fn split(event: &Event) -> Option<(Event, Vec<u8>)> {
    event.request_id.as_ref()?;
    let mut lasting = event.clone();
    let mut detail = Map::new();
    if let Some(Value::Object(fields)) = &mut lasting.detail {
        (*fields, detail) =
            std::mem::take(fields).into_iter().partition(|(name, _)| LASTING_DETAILS.contains(&name.as_str()));
    }
    if event.sql.is_none() && detail.is_empty() {
        return None;
    }
    let text = Text { salt: random_hex(16), sql: lasting.sql.take(), sql_sha256: lasting.sql_sha256.take(), detail };
    let json = serde_json::to_vec(&text).ok()?;
    Some((Event { text_hash: Some(hash(&json)), ..lasting }, json))
}

/// Takes out of an event's JSON what a purge erases, for a copy that is kept elsewhere.
pub fn erase_text(event: &mut Map<String, Value>) {
    event.retain(|name, _| !["sql", "sqlSha256"].contains(&name.as_str()));
    if let Some(Value::Object(detail)) = event.get_mut("detail") {
        detail.retain(|name, _| LASTING_DETAILS.contains(&name.as_str()));
    }
}

impl Texts {
    /// The entry's text, if it is there and is the one that the entry was signed with.
    fn of(&self, entry: &Entry) -> Option<&[u8]> {
        let json = self.0.get(&entry.id)?;
        (entry.event.text_hash.as_ref() == Some(&hash(json))).then_some(json)
    }

    /// Puts an entry's text back into it, and says how long that is. Without one, the entry keeps the hash.
    pub fn restore(&self, entry: &mut Entry) -> Result<usize> {
        let Some(json) = self.of(entry) else { return Ok(0) };
        let text: Text = serde_json::from_slice(json)?;
        let event = &mut entry.event;
        event.text_hash = None;
        event.sql = text.sql;
        event.sql_sha256 = text.sql_sha256;
        if let Some(Value::Object(detail)) = &mut event.detail {
            detail.extend(text.detail);
        }
        Ok(json.len())
    }
}

impl Conn {
    /// The texts of the events `ids`. One that does not match its seal is left out.
    pub(super) async fn texts(&mut self, ids: Range<i64>) -> Result<Texts> {
        let sql = "SELECT event, body FROM audit_texts WHERE event >= $1 AND event < $2";
        let mut texts = Texts::default();
        for mut row in self.query(sql, params![ids.start, ids.end]).await? {
            let id = row.int()?;
            texts.0.extend(self.keyring.open(&seal_context(id), &row.blob()?).ok().map(|json| (id, json)));
        }
        Ok(texts)
    }

    /// The ids of the block's events whose text is altered or gone, though their request was never purged.
    pub(super) async fn lost_texts(&mut self, block: &Block) -> Result<Vec<i64>> {
        let mut lost = Vec::new();
        if !may_have_text(&block.body) {
            return Ok(lost);
        }
        let texts = self.texts(block.id..block.id + block.events).await?;
        for (id, line) in
            (block.id..).zip(block.body.split(|byte| *byte == b'\n')).filter(|(_, line)| may_have_text(line))
        {
            let entry = entry(id, line)?;
            let request_id = entry.event.request_id.as_deref().unwrap_or_default();
            if entry.event.text_hash.is_some() && texts.of(&entry).is_none() && !self.is_purged(request_id).await? {
                lost.push(id);
            }
        }
        Ok(lost)
    }
}

impl Tx {
    /// Stores the texts of blocks that have just got their ids. A call may end after its request was purged.
    pub(super) async fn store_texts(&mut self, blocks: &[Block]) -> Result<()> {
        // A row can be there already only after tampering, which must not stop the trail.
        let sql = "INSERT INTO audit_texts SELECT $1, $2, $3 WHERE NOT EXISTS (SELECT 1 FROM purges WHERE id = $2)
            ON CONFLICT (event) DO UPDATE SET request_id = excluded.request_id, body = excluded.body";
        let mut rows = Vec::new();
        for block in blocks {
            for text in &block.texts {
                let id = block.id + text.offset;
                rows.push(params![id, &text.request_id, self.keyring.seal(&seal_context(id), &text.json)?]);
            }
        }
        match rows.len() {
            0 => Ok(()),
            1 => self.query_small(sql, rows.swap_remove(0)).await.map(drop),
            _ => self.query_each(sql, rows).await.map(drop),
        }
    }

    /// Seals with `new` each text that the present keyring opens.
    pub(crate) async fn reseal_texts(&mut self, new: &Keyring) -> Result<()> {
        let mut after = i64::MIN;
        loop {
            let sql = "SELECT event, body FROM audit_texts WHERE event > $1 ORDER BY event LIMIT 256";
            let rows = self.query(sql, params![after]).await?;
            if rows.is_empty() {
                return Ok(());
            }
            let mut sealed = Vec::new();
            for mut row in rows {
                after = row.int()?;
                if let Ok(json) = self.keyring.open(&seal_context(after), &row.blob()?) {
                    sealed.push(params![new.seal(&seal_context(after), &json)?, after]);
                }
            }
            self.query_each("UPDATE audit_texts SET body = $1 WHERE event = $2", sealed).await?;
        }
    }
}
