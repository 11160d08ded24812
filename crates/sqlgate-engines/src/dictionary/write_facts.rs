//! Helpers for each engine's `write_facts` module, which adds checks and privileges to tables that will be written.

use std::collections::{BTreeMap, BTreeSet};

use sqlgate_compiler::schema::{Check, ForeignKey, ReferentialAction, Table, TableName};

use super::{Dictionary, Record, expand};
use crate::error::Result;

/// The rows of `statement` for these names, however many they are.
pub(crate) async fn records_named<D: Dictionary>(
    from: &mut D,
    statement: &str,
    names: BTreeSet<&str>,
) -> Result<Vec<Record>> {
    let names = Vec::from_iter(names);
    let mut records = Vec::new();
    for batch in names.chunks(D::batch_size(names.len())) {
        let (sql, parameters) = expand(statement, Some(batch), D::placeholder);
        records.extend(from.records(&sql, &parameters).await?);
    }
    Ok(records)
}

/// The rows of `statement` for the names of `tables`, by the schema and name that they start with.
pub(crate) async fn records_by_table(
    from: &mut impl Dictionary,
    statement: &str,
    tables: &[Table],
) -> Result<BTreeMap<TableName, Vec<Record>>> {
    let names = tables.iter().map(|table| table.id.name.as_str()).collect();
    let mut by_table: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for record in records_named(from, statement, names).await? {
        by_table.entry(record.table(0)).or_default().push(record);
    }
    Ok(by_table)
}

/// Whether a row of `statement` starts with the schema and name of `table`.
pub(crate) async fn lists(from: &mut impl Dictionary, statement: &str, table: &TableName) -> Result<bool> {
    let records = records_named(from, statement, BTreeSet::from([table.name.as_str()])).await?;
    Ok(records.iter().any(|record| record.table(0) == *table))
}

/// `statement` gives a table's schema and name, and a check's name and condition.
pub(crate) async fn add_checks(from: &mut impl Dictionary, statement: &str, tables: &mut [Table]) -> Result<()> {
    let mut by_table = records_by_table(from, statement, tables).await?;
    for table in tables {
        let records = by_table.remove(&table.id).unwrap_or_default();
        table.checks = records.iter().map(|record| Check { name: record.text(2), condition: record.text(3) }).collect();
    }
    Ok(())
}

/// Marks a key as unenforced, and drops its actions so that no preview can show them.
pub(crate) fn disable(key: &mut ForeignKey) {
    key.unenforced = true;
    key.on_delete = ReferentialAction::None;
    key.on_update = ReferentialAction::None;
    key.set_on_delete.clear();
}
