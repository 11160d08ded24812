//! The audit trail as the gateway writes it, and its export.

pub(crate) mod activity;
pub(crate) mod budget;
mod export;
mod trail;

use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use sqlgate_store::Store;
pub use sqlgate_store::audit::{Entry, Event, Filter, Kind, Verdict, Verification};

pub use self::activity::{Period, Totals, read_activity};
pub(crate) use self::budget::{Budget, start_of};
pub use self::export::{Export, Format};
pub(crate) use self::trail::Trail;
use crate::Gateway;
use crate::identity::Person;

/// The fields of `[audit]`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuditSettings {
    /// Older events are dropped. 0 keeps them all.
    pub retention_days: u16,
}

impl Gateway {
    /// Records an event with the next group. For one that must be durable, use [`Store::append_event`].
    pub fn record(&self, event: &Event) {
        if let Some(control) = &self.control {
            control.trail.record(event);
        }
    }

    /// Records that a credential was not accepted. Anyone can cause that, so beyond a few a second they are counted.
    pub fn record_stranger(&self, action: &str, code: &str, address: Option<std::net::IpAddr>) {
        self.record_turned_away(None, action, code, address);
    }

    /// As [`Gateway::record_stranger`], naming the person if their token was good but gave no access.
    pub fn record_turned_away(
        &self,
        person: Option<&Person>,
        action: &str,
        code: &str,
        address: Option<std::net::IpAddr>,
    ) {
        self.counts.stranger();
        let Some(control) = &self.control else { return };
        let (actor, detail) = (person.map(Person::actor), address.map(|address| json!({ "address": address })));
        let event =
            Event { code: Some(code.into()), actor, detail, ..Event::new(Kind::Auth, action, Verdict::Refused) };
        control.trail.record_stranger(&event);
    }
}

/// Every hour, makes up the store's reserved space, if a full disk took some and now has room again.
pub(crate) async fn keep_reserve(store: Store) {
    loop {
        tokio::time::sleep(Duration::from_hours(1)).await;
        if !store.reserve_space() {
            tracing::warn!("the admin store's disk is too full to reserve all the space that pruning the audit needs");
        }
    }
}

/// Drops the events that have outlived the retention, soon after the start and then every hour.
pub(crate) async fn retain(store: Store, settings: AuditSettings) {
    let (kept, mut pause) = (Duration::from_hours(24) * settings.retention_days.into(), Duration::from_secs(1));
    while !kept.is_zero() {
        tokio::time::sleep(std::mem::replace(&mut pause, Duration::from_hours(1))).await;
        let before = Timestamp::now().checked_sub(kept).unwrap_or(Timestamp::MIN);
        let event = Event { actor: Some("retention".into()), ..Event::new(Kind::Admin, PRUNE, Verdict::Allowed) };
        if let Err(error) = store.prune_audit(before, &event).await {
            tracing::warn!("old audit events were not dropped: {error}");
        }
    }
}

/// The action of the event that says that older ones were dropped.
pub const PRUNE: &str = "audit.prune";
