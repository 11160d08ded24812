//! A foreign key holds copies of the values that it refers to, so a column's rule follows foreign keys.
//!
//! With `visit.holder -> badge.holder -> staff.email`, a mask on `staff.email` holds for all three. A rule of its own
//! on `badge.holder` takes that mask's place there, and on `visit.holder`.

use super::rules::Rule;
use super::{Grant, Visibility, same_ignoring_case};
use crate::schema::{ForeignKey, Snapshot, Table, TableName};

/// A table and one of its columns.
type ColumnId<'t> = (&'t TableName, &'t str);

impl Grant {
    /// What the column `copy` inherits through foreign keys. Each chain of keys is followed to the first column that
    /// has a rule, and the strictest of those rules holds. `copy` belongs to `shown`, or to a table that it exposes.
    pub(super) fn inherited<'t>(&self, shown: &'t Table, copy: ColumnId<'t>, snapshot: &Snapshot) -> Visibility {
        let mut strictest = Visibility::Visible;
        let mut seen = Vec::new();
        let mut pending = Vec::from_iter(originals(shown, copy));
        while let Some(original) = pending.pop() {
            if seen.contains(&original) {
                continue;
            }
            seen.push(original);
            match self.own_visibility(original.0, original.1, snapshot) {
                Visibility::Visible => pending.extend(originals(shown, original)),
                ruled => strictest = strictest.combined_with(ruled),
            }
        }
        strictest
    }

    /// Whether a column of `holder` inherits a rule. `holder` is `shown`, or a table that it exposes.
    pub(super) fn holds_copies(&self, shown: &Table, holder: &TableName, snapshot: &Snapshot) -> bool {
        if !self.has_column_rules() {
            return false;
        }
        let mut referring = keys(shown).filter(|key| key.table == *holder).flat_map(|key| &key.columns);
        referring.any(|column| self.inherited(shown, (holder, column), snapshot) != Visibility::Visible)
    }

    /// This grant, with an explicit rule for each column in `described` that inherits one. The result can judge a table
    /// from a listing, which has names and sources but no foreign keys.
    #[must_use]
    pub fn with_copies(&self, described: &Snapshot) -> Grant {
        let mut grant = self.clone();
        for table in described.tables().filter(|table| self.holds_copies(table, &table.id, described)) {
            for column in &table.columns {
                let visibility = self.visibility(table, column, described);
                if visibility != Visibility::Visible {
                    grant.restrictions.push(Rule::for_copy(&table.id, &column.name, visibility));
                }
            }
        }
        grant
    }
}

fn keys(shown: &Table) -> impl Iterator<Item = &ForeignKey> {
    shown.foreign_keys.iter().chain(&shown.distant_keys)
}

/// The columns that `column` refers to directly. MySQL keeps a key's names in the letter case that was typed.
fn originals<'t>(shown: &'t Table, (table, column): ColumnId<'t>) -> impl Iterator<Item = ColumnId<'t>> {
    keys(shown).filter(move |key| key.table == *table).flat_map(move |key| {
        let pairs = key.columns.iter().zip(&key.referenced_columns);
        let own = pairs.filter(move |(referring, _)| same_ignoring_case(referring, column));
        own.map(|(_, referenced)| (&key.referenced_table, referenced.as_str()))
    })
}
