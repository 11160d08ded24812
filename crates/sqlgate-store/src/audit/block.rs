//! Blocks of events: filling them in memory, signing them and reading them back.

use std::ops::RangeInclusive;

use hmac::Mac;

use super::event::{Entry, Event, MAX_SQL_BYTES};
use super::index;
use super::text::{self, PendingText};
use crate::keyring::{Keyring, Signer};
use crate::sql::{Conn, Row, Value, params};
use crate::{Error, Result};

/// A block is closed at either limit, which keeps it cheap to fetch for the sake of one event.
pub(super) const BLOCK_EVENTS: i64 = 128;
const BLOCK_BYTES: usize = 48 * 1024;

/// Events that are encoded and wait to be stored together.
#[derive(Debug, Default)]
pub struct Batch {
    pub(super) blocks: Vec<Block>,
    bytes: usize,
    /// The id and signature that the first block had in an attempt whose commit may have gone through.
    pub(super) attempt: Option<(i64, Vec<u8>)>,
}

impl Batch {
    /// Adds an event.
    pub fn push(&mut self, event: &Event) {
        if let Some(sql) = event.sql.as_deref().filter(|sql| sql.len() > MAX_SQL_BYTES) {
            return self.push(&event.clone().with_sql(sql));
        }
        let time = event.at.as_microsecond();
        if self.blocks.last().is_none_or(|block| block.events == BLOCK_EVENTS || block.bytes() >= BLOCK_BYTES) {
            // After a full block another is likely.
            let body =
                Vec::with_capacity(self.blocks.last().map_or(512, |block| block.body.len().min(BLOCK_BYTES) + 1024));
            self.blocks.push(Block { earliest: time, latest: time, body, ..Block::default() });
        }
        let Some(block) = self.blocks.last_mut() else { return };
        let start = block.bytes();
        let lasting = text::split(event).map(|(lasting, json)| {
            let request_id = event.request_id.clone().unwrap_or_default();
            block.texts.push(PendingText { offset: block.events, request_id, json });
            lasting
        });
        // Every part of an event is plain data, and a vector takes any write.
        let _ = serde_json::to_writer(&mut block.body, lasting.as_ref().unwrap_or(event));
        block.body.push(b'\n');
        index::write_terms(event, &mut block.terms);
        block.earliest = block.earliest.min(time);
        block.latest = block.latest.max(time);
        block.events += 1;
        self.bytes += block.bytes() - start;
    }

    /// The size of its events.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Whether it has no event.
    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }
}

/// A row of `audit_blocks`.
#[derive(Debug, Default)]
pub(super) struct Block {
    /// The id of its first event.
    pub id: i64,
    /// How many events it holds.
    pub events: i64,
    /// The times of its earliest and latest events, in microseconds since 1970.
    pub earliest: i64,
    pub latest: i64,
    /// Names the process that wrote it.
    pub chain: i64,
    /// The id and signature of the chain's block before this one. At its start they are stored as 0 and empty.
    pub previous_id: i64,
    pub previous_mac: Vec<u8>,
    /// Its signature, which covers every other column.
    pub mac: Vec<u8>,
    /// The index terms of each event, as little-endian 32-bit numbers. A 0 ends each event's.
    pub terms: Vec<u8>,
    /// The events, as JSON Lines.
    pub body: Vec<u8>,
    /// Only until it is stored. They are no part of the row.
    pub texts: Vec<PendingText>,
}

impl Block {
    /// The size of its events with their texts.
    fn bytes(&self) -> usize {
        self.body.len() + self.texts.iter().map(|text| text.json.len()).sum::<usize>()
    }

    pub fn sign(&self, keyring: &Keyring) -> Vec<u8> {
        let numbers = [self.id, self.events, self.earliest, self.latest, self.chain, self.previous_id];
        sign(keyring.audit_signer(), &numbers, &[b"block", &self.previous_mac, &self.terms, &self.body])
    }

    pub fn from_row(mut row: Row) -> Result<Self> {
        Ok(Self {
            id: row.int()?,
            events: row.int()?,
            earliest: row.int()?,
            latest: row.int()?,
            chain: row.int()?,
            previous_id: row.int()?,
            previous_mac: row.blob()?,
            mac: row.blob()?,
            terms: row.blob()?,
            body: row.blob()?,
            texts: Vec::new(),
        })
    }

    pub fn to_row(&self) -> Vec<Value> {
        params![
            self.id,
            self.events,
            self.earliest,
            self.latest,
            self.chain,
            self.previous_id,
            self.previous_mac.clone(),
            self.mac.clone(),
            self.terms.clone(),
            self.body.clone(),
        ]
    }
}

/// What a block says of its events without its body.
pub(super) struct Outline {
    pub id: i64,
    pub times: RangeInclusive<i64>,
    pub terms: Vec<u8>,
}

impl Conn {
    /// The blocks that hold any of the events `ids`, in order.
    pub(super) async fn outlines(&mut self, ids: RangeInclusive<i64>) -> Result<Vec<Outline>> {
        let sql = "SELECT id, earliest, latest, terms FROM audit_blocks
            WHERE id > $1 AND id <= $2 AND id + events > $3 ORDER BY id";
        let rows = self.query(sql, params![ids.start() - BLOCK_EVENTS, *ids.end(), *ids.start()]).await?;
        let outline = |mut row: Row| Ok(Outline { id: row.int()?, times: row.int()?..=row.int()?, terms: row.blob()? });
        rows.into_iter().map(outline).collect()
    }
}

/// Decodes one line of a block's body.
pub(super) fn entry(id: i64, line: &[u8]) -> Result<Entry> {
    let event = serde_json::from_slice(line).map_err(|_| Error::Damaged(format!("audit event {id} cannot be read")))?;
    Ok(Entry { id, event })
}

/// Signs `parts` and `numbers`. Each part is preceded by its length, so that no byte can move from one to the next.
pub(super) fn sign(mut signer: Signer, numbers: &[i64], parts: &[&[u8]]) -> Vec<u8> {
    for part in parts {
        signer.update(&(part.len() as u64).to_le_bytes());
        signer.update(part);
    }
    numbers.iter().for_each(|number| signer.update(&number.to_le_bytes()));
    signer.finalize().into_bytes().to_vec()
}
