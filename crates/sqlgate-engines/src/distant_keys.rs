//! Follows foreign keys onwards from a table, so that a column's rule can reach every copy of its values.
//!
//! If `lines.order_id` refers to `shipments.order_id`, which refers to `orders.id`, then `lines` holds values of
//! `orders.id`. The key from `shipments` to `orders` is a *distant key* of `lines`.

use sqlgate_compiler::authorize::same_ignoring_case;
use sqlgate_compiler::schema::{ForeignKey, Table, TableName};

/// What [`Table::distant_keys`] holds, in an order that depends only on the schema. `keys_of` gives the foreign keys
/// that start at a table.
pub(crate) fn distant_keys<'k>(
    table: &Table,
    mut keys_of: impl FnMut(&TableName) -> &'k [ForeignKey],
) -> Vec<ForeignKey> {
    let mut found: Vec<&ForeignKey> = table.foreign_keys.iter().collect();
    for exposed in &table.exposes {
        found.extend(keys_of(exposed).iter());
    }
    let mut next = 0;
    while let Some(&key) = found.get(next) {
        let is_referenced = |column: &String| key.referenced_columns.iter().any(|it| same_ignoring_case(it, column));
        for onward in keys_of(&key.referenced_table) {
            if onward.columns.iter().any(is_referenced) && !found.contains(&onward) {
                found.push(onward);
            }
        }
        next += 1;
    }
    found.into_iter().filter(|key| key.table != table.id).cloned().collect()
}
