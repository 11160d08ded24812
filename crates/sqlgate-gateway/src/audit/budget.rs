//! How much one key may add to the audit. A full store would stop every key's calls.
//!
//! A short event of a call that ran is free, since the key's rate bounds how many there are. A long one is charged to
//! the key's hourly budget, and is shortened when that is spent. Nothing bounds the calls that are turned away, so
//! their events are charged however short they are, and are only counted when the budget is spent.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use serde::Serialize;
use serde_json::{Value, json};
use sqlgate_store::audit::Event;

const HOUR_NANOS: u64 = 3_600_000_000_000;

/// What a shortened event keeps of its SQL. This and the other sizes are as stored, where JSON's escapes count.
const SQL_BYTES: usize = 1024;

/// What it keeps of its list of tables.
const TABLES_BYTES: usize = 1024;

/// What it keeps of each field of its detail, such as a custom tool's arguments.
const DETAIL_BYTES: usize = 256;

/// About what an event's fixed fields and its share of a block and of the index take.
const FIXED_BYTES: usize = 512;

/// One key's hourly budget. An hour's bytes may come at once; after that they are allowed at the steady rate.
#[derive(Debug)]
pub(crate) struct Budget {
    bytes_per_hour: u64,
    epoch: Instant,
    /// The time, in nanoseconds after `epoch`, by which the bytes so far are paid for at the steady rate.
    paid_until: AtomicU64,
}

impl Budget {
    /// 0 is unlimited.
    pub fn new(bytes_per_hour: u64) -> Self {
        Self { bytes_per_hour, epoch: Instant::now(), paid_until: AtomicU64::new(0) }
    }

    pub fn bytes_per_hour(&self) -> u64 {
        self.bytes_per_hour
    }

    /// Whether all of it is there to spend.
    pub fn is_whole(&self) -> bool {
        self.paid_until.load(Ordering::Relaxed) <= self.now()
    }

    /// The event of a call that ran. `sql` is the whole statement, of which the event may hold only the start.
    pub fn fit(&self, event: Event, sql: Option<&str>) -> Event {
        if !is_long(&event) || self.spend(stored_bytes(&event), self.now()) { event } else { shortened(event, sql) }
    }

    /// The event of a call that was turned away. It is the `Err` if there is no room even for a short one.
    pub fn fit_turned_away(&self, event: Event, sql: Option<&str>) -> Result<Event, Box<Event>> {
        let event = shortened(event, sql);
        if self.spend(stored_bytes(&event).max(FIXED_BYTES), self.now()) { Ok(event) } else { Err(Box::new(event)) }
    }

    fn now(&self) -> u64 {
        u64::try_from(self.epoch.elapsed().as_nanos()).unwrap_or(u64::MAX)
    }

    /// Takes all of `bytes` or none.
    fn spend(&self, bytes: usize, now: u64) -> bool {
        let Some(cost) = (bytes as u128 * u128::from(HOUR_NANOS)).checked_div(self.bytes_per_hour.into()) else {
            return true;
        };
        let charge = |paid_until: u64| {
            let debt = u64::try_from(u128::from(paid_until.saturating_sub(now)) + cost).ok()?;
            (debt <= HOUR_NANOS).then(|| now.saturating_add(debt))
        };
        self.paid_until.try_update(Ordering::Relaxed, Ordering::Relaxed, charge).is_ok()
    }
}

fn is_long(event: &Event) -> bool {
    let mut details = event.detail.iter().filter_map(Value::as_object).flat_map(|detail| detail.values());
    event.sql.as_deref().is_some_and(|sql| start_of(sql, SQL_BYTES).len() < sql.len())
        || tables_kept(&event.tables) < event.tables.len()
        || details.any(|value| stored_bytes(value) > DETAIL_BYTES)
}

fn shortened(mut event: Event, sql: Option<&str>) -> Event {
    for value in event.detail.iter_mut().filter_map(Value::as_object_mut).flat_map(|detail| detail.values_mut()) {
        if stored_bytes(value) > DETAIL_BYTES {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            *value = start_of(&text, DETAIL_BYTES).into();
        }
    }
    let kept = tables_kept(&event.tables);
    if kept < event.tables.len() {
        event.detail.get_or_insert_with(|| json!({}))["tablesOmitted"] = (event.tables.len() - kept).into();
        event.tables.truncate(kept);
    }
    match sql {
        Some(sql) => event.with_sql_up_to(sql, start_of(sql, SQL_BYTES).len()),
        None => event,
    }
}

/// How many of the first names fit in a shortened event.
fn tables_kept(tables: &[String]) -> usize {
    let mut bytes = 0;
    let fits = |name: &&String| {
        bytes += stored_bytes(name) + 1;
        bytes <= TABLES_BYTES
    };
    tables.iter().take_while(fits).count()
}

/// The longest start of `text` that takes no more than `limit` bytes inside a JSON string.
pub(crate) fn start_of(text: &str, limit: usize) -> &str {
    let mut bytes = 0;
    let overflows = |byte: u8| {
        bytes += match byte {
            b'"' | b'\\' | b'\n' | b'\r' | b'\t' => 2,
            ..0x20 => 6,
            _ => 1,
        };
        bytes > limit
    };
    text.bytes().position(overflows).map_or(text, |end| &text[..text.floor_char_boundary(end)])
}

fn stored_bytes(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_hours_bytes_may_come_at_once_and_then_return_steadily() {
        let budget = Budget::new(6000);
        let minute = HOUR_NANOS / 60;
        let attempts = [(5000, 0), (2000, 0), (1000, 0), (200, 1), (200, 2), (6001, 600), (6000, 600)];
        let allowed = attempts.map(|(bytes, at)| budget.spend(bytes, at * minute));
        assert_eq!(allowed, [true, false, true, false, true, false, true]);
        assert!(Budget::new(0).spend(usize::MAX, 0));
    }

    #[test]
    fn no_part_of_an_event_outgrows_a_spent_budget() {
        let sql = "\u{1}".repeat(1000);
        let tables = (0..2000).map(|number| format!("public.table{number}")).collect();
        let detail = Some(json!({ "arguments": { "note": "\"".repeat(2000) }, "revision": 3 }));
        let event = Budget::new(1).fit(Event { tables, detail, ..Event::default() }.with_sql(&sql), Some(&sql));
        assert!(stored_bytes(&event) < SQL_BYTES + TABLES_BYTES + DETAIL_BYTES + FIXED_BYTES);
        let detail = event.detail.unwrap();
        assert_eq!(detail["tablesOmitted"], 2000 - event.tables.len());
        assert_eq!(detail["revision"], 3);
        assert!(event.sql_sha256.is_some());
    }
}
