//! Views and other objects through which a key could read what its rules hide. A wildcard leaves them out, and only
//! their own name grants them.
//!
//! - With `staff.salary` denied, `*` leaves out a view of `staff`, and one of a table that holds a copy of the column.
//! - It also leaves out a view that calls a function whose reads cannot be known.
//!
//! A table that is merely not granted has no rule: `reporting.*` is how a schema of chosen views is granted.

use std::fmt;

use super::Grant;
use crate::schema::{Snapshot, Table, TableName};

/// How an object gets round a key's rules. It names hidden things, so it is for administrators.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bypass<'t> {
    /// It shows rows of a table that has a column or row rule.
    Restricted(&'t TableName),
    /// It depends on something whose reads cannot be known, which the catalog may name.
    Unknown(Option<&'t str>),
}

impl fmt::Display for Bypass<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Bypass::Restricted(table) => write!(f, "can show rows of {table} without that table's rules"),
            Bypass::Unknown(Some(source)) => write!(f, "may show any table through {source}"),
            Bypass::Unknown(None) => f.write_str("may show any table"),
        }
    }
}

impl Grant {
    /// How `table` would get round a rule, if it would.
    pub(super) fn bypass<'t>(&self, table: &'t Table, snapshot: &Snapshot) -> Option<Bypass<'t>> {
        if table.exposes.is_empty() && !table.exposes_unknown {
            return None;
        }
        self.bypass_of_restrictions(table, snapshot)
    }

    /// Whether `table` shows, or may show, the rows of another that a column or row rule restricts.
    pub fn bypasses_rules(&self, table: &Table, snapshot: &Snapshot) -> bool {
        self.bypass_of_restrictions(table, snapshot).is_some()
    }

    /// Why the key does not see `table`, though one of its wildcards matches it.
    pub fn left_out<'t>(&self, table: &'t Table, snapshot: &Snapshot) -> Option<Bypass<'t>> {
        let bypass = self.bypass(table, snapshot)?;
        (!table.system && self.lists(&table.id, snapshot) && !self.may_read(table, snapshot)).then_some(bypass)
    }

    /// Whether a new definition of `table` could turn it into a way round a rule.
    pub(crate) fn depends_on_definition(&self, table: &Table) -> bool {
        table.is_view() && self.has_restrictions()
    }

    fn bypass_of_restrictions<'t>(&self, table: &'t Table, snapshot: &Snapshot) -> Option<Bypass<'t>> {
        if !self.has_restrictions() {
            return None;
        }
        let is_restricted = |id: &&TableName| {
            **id != table.id && (self.has_rule_naming(id, snapshot) || self.holds_copies(table, id, snapshot))
        };
        table.exposes.iter().find(is_restricted).map(Bypass::Restricted).or_else(|| unknown(table))
    }
}

fn unknown(table: &Table) -> Option<Bypass<'_>> {
    table.exposes_unknown.then_some(Bypass::Unknown(table.opaque_source.as_deref()))
}
