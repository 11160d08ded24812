//! Checking that the trail is whole and unaltered.

use foldhash::HashMap;
use serde::Serialize;
use utoipa::ToSchema;

use super::append::Head;
use super::block::Block;
use super::index::{Bitmap, ids_of, segment_of};
use crate::sql::{Conn, params};
use crate::{Result, Store};

const MAX_PROBLEMS: usize = 100;

/// What a check of the trail found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Verification {
    /// Whether nothing is wrong.
    pub intact: bool,
    /// The events checked.
    pub events: i64,
    /// The processes that wrote them.
    pub chains: usize,
    /// The id of the newest event. It never falls, unless an older copy of the whole store is put back.
    pub last_id: i64,
    /// What is wrong, up to 100 findings.
    pub problems: Vec<String>,
}

impl Store {
    /// Checks every signature, link and index row of the events that are retained.
    pub async fn verify_audit(&self) -> Result<Verification> {
        let mut conn = self.snapshot().await?;
        let head = conn.head().await?;
        let mut report = Verification { last_id: head.next_id - 1, ..Verification::default() };
        if let Some(broken_at) = head.broken_at {
            report.problem(format!("the trail's bounds were altered: events before {broken_at} may be missing"));
        }
        report.check_blocks(&mut conn, head).await?;
        // Against damaged blocks the index would only repeat the finding.
        if report.problems.is_empty() {
            for segment in segment_of(head.first_id)..segment_of(head.next_id) {
                report.check_index(&mut conn, segment).await?;
            }
        }
        report.intact = report.problems.is_empty();
        Ok(report)
    }
}

impl Verification {
    fn problem(&mut self, text: String) {
        if self.problems.len() < MAX_PROBLEMS {
            self.problems.push(text);
        }
    }

    async fn check_blocks(&mut self, conn: &mut Conn, head: Head) -> Result<()> {
        // For each chain, the signature of its latest block so far.
        let mut chains = HashMap::<i64, Vec<u8>>::default();
        let mut after = i64::MIN;
        let mut expected = head.first_id;
        loop {
            let rows =
                conn.query("SELECT * FROM audit_blocks WHERE id > $1 ORDER BY id LIMIT 256", params![after]).await?;
            if rows.is_empty() {
                break;
            }
            for row in rows {
                let block = Block::from_row(row)?;
                let id = block.id;
                let end = block.id.saturating_add(block.events);
                let linked = match chains.get(&block.chain) {
                    Some(previous_mac) => *previous_mac == block.previous_mac,
                    None => block.previous_id < head.first_id,
                };
                if id > expected {
                    self.problem(format!("{} missing", events(expected, id)));
                }
                let is_signed = block.mac == block.sign(&conn.keyring);
                if is_signed {
                    for lost in conn.lost_texts(&block).await? {
                        self.problem(format!("the SQL and values of event {lost} were altered or removed"));
                    }
                }
                if !is_signed {
                    self.problem(format!("{} altered", events(id, end)));
                } else if id < expected || end > head.next_id {
                    self.problem(format!("{} out of place", events(id, end)));
                } else if !linked && self.problems.is_empty() {
                    self.problem(format!("{} not linked to what the same process wrote before", events(id, end)));
                }
                self.events = self.events.saturating_add(block.events);
                chains.insert(block.chain, block.mac);
                after = id;
                expected = end;
            }
        }
        if expected < head.next_id {
            self.problem(format!("{} missing", events(expected, head.next_id)));
        }
        self.chains = chains.len();
        Ok(())
    }

    /// An altered index would hide events from filters. It may list more: retention leaves a segment's rows until all
    /// of its events are gone.
    async fn check_index(&mut self, conn: &mut Conn, segment: i64) -> Result<()> {
        let computed = conn.compute_index(segment).await?;
        let sql = "SELECT segment FROM audit_segments WHERE segment = $1 AND earliest <= $2 AND latest >= $3";
        let spans = conn.query_one(sql, params![segment, *computed.times.start(), *computed.times.end()]).await?;
        let rows = conn.query("SELECT term, postings FROM audit_postings WHERE segment = $1", params![segment]).await?;
        let stored =
            rows.into_iter().map(|mut row| Ok((row.int()?, row.blob()?))).collect::<Result<HashMap<_, _>>>()?;
        let listed = |(term, needed): &(i64, Vec<u8>)| {
            stored.get(term).is_some_and(|list| list == needed || Bitmap::decode(list).covers(&Bitmap::decode(needed)))
        };
        if spans.is_none() || !computed.postings.iter().all(listed) {
            let ids = ids_of(segment);
            self.problem(format!("the index of events {} to {} was altered", ids.start().max(&1), ids.end()));
        }
        Ok(())
    }
}

/// Names the ids from `first` up to but not including `end`, with the verb that suits.
fn events(first: i64, end: i64) -> String {
    let last = end.saturating_sub(1);
    if last <= first { format!("event {first} is") } else { format!("events {first} to {last} are") }
}
