//! Columns whose values come from a function that reads tables. PostgreSQL lets a generated column call any function
//! that claims to be immutable, and `to_json` runs a user's cast of a column's type.

use super::Grant;
use crate::schema::{ColumnSource, Snapshot, Table};

impl Grant {
    /// The columns of `table` whose functions read, or may read, a table that has a rule.
    pub(super) fn columns_from_restricted<'t>(
        &'t self,
        table: &'t Table,
        snapshot: &'t Snapshot,
    ) -> impl Iterator<Item = &'t str> {
        let is_restricted = move |source: &&ColumnSource| match &source.table {
            Some(id) => self.has_rule_naming(id, snapshot) || self.holds_copies(table, id, snapshot),
            None => self.has_restrictions(),
        };
        table.column_sources.iter().filter(is_restricted).map(|source| source.column.as_str())
    }
}
