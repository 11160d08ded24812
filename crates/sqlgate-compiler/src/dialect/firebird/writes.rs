//! How Firebird writes.

use std::borrow::Cow;

use crate::dialect::writes::{InsertedKey, Locking, Writes, own_type_if_rounded, typed_literal};
use crate::schema::Column;
use crate::types::Family;

pub static WRITES: Writes = Writes {
    locking: Locking::Suffix(" WITH LOCK"),
    locks_referring_rows: false,
    // A placeholder takes the whole declared length of its column in the message.
    parameters: 1000,
    // Each row that is found is compared with every key of the list.
    listed_keys: 100,
    insert_rows: 1,
    case_rows: 50,
    case_names_column: true,
    tuple_lists: false,
    on_conflict: "",
    assigns_in_order: false,
    target_in_from: false,
    takes_value: |column| !column.generated,
    short_rows: false,
    default_values: true,
    numbered_by: &[],
    inserted_key: InsertedKey::Returning,
    last_id_functions: &[],
    cascades_fire_triggers: true,
    moves_by_deleting: false,
    placeholder: |out, _, _, _| out.push('?'),
    converted_by: |_, _| None,
    stored_as,
    warns_of_bad_values: false,
    json_numbers_are_doubles: false,
    frozen_as: typed_literal,
};

/// The engine's own text for a float or a time has other digits than a result gives it.
fn stored_as(column: &Column, family: Family) -> Option<Cow<'_, str>> {
    use Family::{Binary, Char, Float, Text, Time, Timestamp, TimestampTz};
    match (column.ty.family, family) {
        (Text | Char | Binary, Float | Time | Timestamp | TimestampTz) => Some("VARCHAR(100)".into()),
        _ => own_type_if_rounded(column, family),
    }
}
