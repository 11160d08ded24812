//! How SQLite writes.

use crate::dialect::writes::{FrozenAs, InsertedKey, Locking, Writes};
use crate::tree::expr::Literal;

pub static WRITES: Writes = Writes {
    locking: Locking::Database,
    locks_referring_rows: false,
    parameters: 32_766,
    listed_keys: 1000,
    insert_rows: 500,
    case_rows: 25,
    case_names_column: false,
    tuple_lists: false,
    on_conflict: " OR ABORT",
    assigns_in_order: false,
    target_in_from: false,
    takes_value: |column| !column.generated,
    short_rows: false,
    default_values: true,
    numbered_by: &[Literal::Null],
    inserted_key: InsertedKey::Returning,
    last_id_functions: &[("last_insert_rowid", 0)],
    cascades_fire_triggers: true,
    moves_by_deleting: false,
    placeholder: |out, _, _, _| out.push('?'),
    converted_by: |_, _| None,
    // A column's affinity never rounds or cuts a value.
    stored_as: |_, _| None,
    warns_of_bad_values: false,
    json_numbers_are_doubles: false,
    frozen_as: |_, _| FrozenAs::default(),
};
