//! What a statement does, in exact values. It is what an approval is of, and what a commit is compared with.

use serde::{Deserialize, Serialize};
use sqlgate_compiler::Value;
use sqlgate_compiler::write::{RowValues, Target};

/// All that one statement changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Effect {
    /// The rows of the statement's own table.
    pub own: Change,
    /// The rows that foreign keys' actions reach.
    pub cascades: Vec<Change>,
}

/// The rows of one of a batch's targets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Change {
    pub target: usize,
    pub rows: Vec<Row>,
}

/// One row. `old` and `new` each follow the target's columns, or are empty: an inserted row has no key yet and
/// nothing old, and a deleted one nothing new.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Row {
    pub key: Vec<Value>,
    pub old: Vec<Cell>,
    pub new: Vec<Cell>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Cell {
    #[serde(rename = "v")]
    Value(Value),
    /// Known only once the earlier statements have run.
    Later,
    Default,
}

impl Cell {
    pub fn value(&self) -> Option<&Value> {
        if let Cell::Value(value) = self { Some(value) } else { None }
    }
}

impl Effect {
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        std::iter::once(&self.own).chain(&self.cascades)
    }

    /// Whether `other` is of exactly the same rows.
    pub fn has_rows_of(&self, other: &Effect) -> bool {
        let same = |(a, b): (&Change, &Change)| a.target == b.target && a.keys() == b.keys();
        self.cascades.len() == other.cascades.len() && self.changes().zip(other.changes()).all(same)
    }

    pub fn new_cells(&self) -> impl Iterator<Item = &Cell> {
        self.changes().flat_map(|change| &change.rows).flat_map(|row| &row.new)
    }
}

impl Change {
    pub fn keys(&self) -> Vec<&[Value]> {
        self.rows.iter().map(|row| row.key.as_slice()).collect()
    }

    /// The rows as the compiler assembles commands from them. No cell may still be [`Cell::Later`].
    pub fn values(&self) -> Vec<RowValues<'_>> {
        self.rows
            .iter()
            .map(|row| RowValues { key: &row.key, values: row.new.iter().map(Cell::value).collect() })
            .collect()
    }
}

impl Row {
    /// Whether the column at this place may be given another value than it has.
    pub fn changes(&self, column: usize) -> bool {
        self.new[column].value().is_none() || self.old[column] != self.new[column]
    }

    /// Each part of the row's key after the change; `None` where the engine chooses it.
    pub fn new_key(&self, target: &Target) -> Vec<Option<Value>> {
        let part = |(index, name)| match target.columns.iter().position(|column| column == name) {
            Some(column) => self.new[column].value().cloned(),
            None => self.key.get(index).cloned(),
        };
        target.key.iter().enumerate().map(part).collect()
    }
}
