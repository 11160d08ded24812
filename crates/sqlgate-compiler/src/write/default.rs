//! A column's default, as a key and its approver are shown it.

use super::Compiler;
use crate::authorize::{Grant, Visibility};
use crate::schema::{Column, Snapshot, Table};

/// The expression of a column's default, unless it may name a column that the key does not see. A computed column's
/// always may, and on MySQL a default can read the row too.
pub fn shown_default<'c>(grant: &Grant, table: &Table, column: &'c Column, snapshot: &Snapshot) -> Option<&'c String> {
    let default = column.default.as_ref().filter(|_| !column.generated)?;
    if !grant.restricts(table, snapshot) {
        return Some(default);
    }
    let mut named = table.columns.iter().filter(|other| has_word(default, &other.name));
    named.all(|other| grant.visibility(table, other, snapshot) != Visibility::Denied).then_some(default)
}

fn has_word(text: &str, word: &str) -> bool {
    let is_part = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(word)
        .any(|(at, _)| !text[..at].ends_with(is_part) && !text[at + word.len()..].starts_with(is_part))
}

impl Compiler<'_> {
    /// What the engine will give a column that is assigned nothing, or `DEFAULT`.
    pub(super) fn default_of(&self, table: &Table, column: &Column) -> String {
        match shown_default(self.options.grant, table, column, self.snapshot).filter(|_| !column.auto_updated) {
            Some(default) => default.clone(),
            None if column.auto_updated || column.generated && !column.identity || column.default.is_some() => {
                "set by the database".into()
            }
            None if column.identity => "the next number".into(),
            None => "NULL".into(),
        }
    }
}
