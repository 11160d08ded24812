//! How Oracle writes.

use crate::dialect::spelling::numbered;
use crate::dialect::writes::{FrozenAs, InsertedKey, Locking, Writes, own_type_if_rounded, typed_literal};
use crate::types::Family;

pub static WRITES: Writes = Writes {
    locking: Locking::Suffix(" FOR UPDATE"),
    locks_referring_rows: false,
    parameters: 32_767,
    listed_keys: 1000,
    insert_rows: 1,
    // CASE takes no LOB, and no branches of different types.
    case_rows: 1,
    case_names_column: false,
    tuple_lists: true,
    on_conflict: "",
    assigns_in_order: false,
    target_in_from: false,
    takes_value: |_| true,
    short_rows: false,
    default_values: false,
    numbered_by: &[],
    inserted_key: InsertedKey::Unknown,
    last_id_functions: &[],
    cascades_fire_triggers: true,
    moves_by_deleting: false,
    placeholder: |out, number, _, _| numbered(out, ":", number),
    converted_by: |_, _| None,
    stored_as: own_type_if_rounded,
    warns_of_bad_values: false,
    json_numbers_are_doubles: false,
    frozen_as,
};

/// `SYSDATE` is a DATE, which holds a time of day: `SYSDATE - d` is a number, where a TIMESTAMP gives an interval.
fn frozen_as(family: Family, type_name: &str) -> FrozenAs {
    if type_name.eq_ignore_ascii_case("date") {
        FrozenAs { typed: Some("TIMESTAMP"), cast: Some("DATE") }
    } else {
        typed_literal(family, type_name)
    }
}
