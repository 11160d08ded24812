//! What a batch's earlier statements will have done to each row. A preview's SELECTs cannot see it.

use foldhash::HashMap;
use sqlgate_compiler::Value;
use sqlgate_compiler::schema::TableName;
use sqlgate_compiler::write::{Batch, WriteKind};

use super::effect::{Cell, Effect};

#[derive(Default)]
pub(super) struct Ledger<'b>(HashMap<&'b TableName, HashMap<Vec<Value>, Earlier<'b>>>);

/// What will have happened to one row.
#[derive(Default)]
pub(super) struct Earlier<'b> {
    pub deleted: bool,
    /// A trigger may have changed any column.
    triggered: bool,
    columns: HashMap<&'b str, Cell>,
}

impl<'b> Ledger<'b> {
    pub fn record(&mut self, batch: &'b Batch, effect: &Effect) {
        for change in effect.changes() {
            let target = &batch.targets[change.target];
            for row in change.rows.iter().filter(|_| target.kind != WriteKind::Insert) {
                let earlier = self.0.entry(&target.table.id).or_default().entry(row.key.clone()).or_default();
                earlier.deleted |= target.kind == WriteKind::Delete;
                earlier.triggered |= !target.triggers.is_empty();
                let automatic = target.automatic.iter().map(|(column, _)| (column.as_str(), Cell::Later(None)));
                earlier.columns.extend(automatic);
                for (index, cell) in row.new.iter().enumerate().filter(|(index, _)| row.changes(*index)) {
                    let known = if cell.value().is_some() { cell.clone() } else { Cell::Later(None) };
                    earlier.columns.insert(&target.columns[index], known);
                }
            }
        }
    }

    pub fn get(&self, table: &TableName, key: &[Value]) -> Option<&Earlier<'b>> {
        self.0.get(table)?.get(key)
    }

    /// Whether the row will still be there, with the values that these columns have now.
    pub fn keeps(&self, table: &TableName, key: &[Value], columns: &[String]) -> bool {
        let is_assigned =
            |earlier: &Earlier<'_>| columns.iter().any(|column| earlier.columns.contains_key(column.as_str()));
        self.get(table, key).is_none_or(|earlier| !earlier.deleted && !is_assigned(earlier))
    }
}

impl Earlier<'_> {
    /// Whether an expression that reads these columns may give another value by then.
    pub fn unsettles(&self, reads: &[String]) -> bool {
        reads.iter().any(|column| self.triggered || self.columns.contains_key(column.as_str()))
    }

    /// Replaces the cells of the columns that will have changed.
    pub fn overlay(&self, columns: &[String], cells: &mut [Cell]) {
        for (column, cell) in columns.iter().zip(cells) {
            if let Some(earlier) = self.columns.get(column.as_str()) {
                cell.clone_from(earlier);
            }
        }
    }
}
