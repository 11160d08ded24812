//! Tells a timestamp that a trigger has just set from any other value.

use std::time::Instant;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use sqlgate_compiler::Value;

/// The time from a transaction's start until now, by the engine's clock.
pub(super) struct Window {
    /// The start, in the session's zone.
    local: DateTime,
    /// The same in UTC, which some triggers use.
    utc: DateTime,
    read_at: Instant,
}

/// An engine may keep whole seconds, and the transaction began a little before its clock was read.
const SLACK: SignedDuration = SignedDuration::from_secs(2);

impl Window {
    pub fn from_local_time(value: &Value) -> Option<Self> {
        let Value::Text(text) = value else { return None };
        let local: DateTime = text.parse().ok()?;
        // Zones are whole quarters of an hour from UTC, which tells the offset even if the two clocks disagree a little.
        let quarter = SignedDuration::from_mins(15);
        let ahead = local.duration_since(TimeZone::UTC.to_datetime(Timestamp::now()));
        let offset = ahead
            .round(jiff::SignedDurationRound::new().smallest(jiff::Unit::Minute).increment(quarter.as_mins()))
            .ok()?;
        Some(Self { local, utc: local.checked_sub(offset).ok()?, read_at: Instant::now() })
    }

    pub fn holds(&self, value: &Value) -> bool {
        let Value::Text(text) = value else { return false };
        let elapsed = SignedDuration::try_from(self.read_at.elapsed()).unwrap_or_default();
        let is_within =
            |time: DateTime, start: DateTime| (-SLACK..=elapsed + SLACK).contains(&time.duration_since(start));
        match (text.parse::<Timestamp>(), text.parse::<DateTime>()) {
            (Ok(instant), _) => is_within(TimeZone::UTC.to_datetime(instant), self.utc),
            (_, Ok(time)) if text.contains(':') => is_within(time, self.local) || is_within(time, self.utc),
            _ => false,
        }
    }
}
