//! How PostgreSQL writes.

use std::borrow::Cow;

use crate::dialect::spelling::numbered;
use crate::dialect::writes::{FrozenAs, InsertedKey, Locking, Writes};
use crate::schema::Column;
use crate::types::Family;

pub static WRITES: Writes = Writes {
    locking: Locking::Suffix(" FOR UPDATE"),
    locks_referring_rows: false,
    parameters: 32_767,
    insert_rows: 1000,
    case_rows: 100,
    case_names_column: true,
    tuple_lists: false,
    on_conflict: "",
    assigns_in_order: false,
    target_in_from: false,
    takes_value: |_| true,
    short_rows: true,
    default_values: true,
    numbered_by: &[],
    inserted_key: InsertedKey::Returning,
    last_id_functions: &[("lastval", 0), ("currval", 1), ("pg_get_serial_sequence", 2)],
    cascades_fire_triggers: true,
    placeholder: |out, number, _, _| numbered(out, "$", number),
    stored_as,
    frozen_as,
};

/// A cast to `varchar(3)` or `bit(3)`, or to an array of them, cuts a value that an assignment would refuse.
fn stored_as(column: &Column, family: Family) -> Option<Cow<'_, str>> {
    let textual = |family| matches!(family, Family::Text | Family::Char);
    if textual(column.ty.family) {
        return (!textual(family)).then_some(Cow::Borrowed("text"));
    }
    let cuts = ["character", "bit"].iter().any(|name| column.type_name.starts_with(name));
    (!cuts).then_some(Cow::Borrowed(&column.type_name))
}

fn frozen_as(family: Family, type_name: &str) -> FrozenAs {
    let cast = match family {
        Family::Date => "date",
        _ if matches!(type_name, "timetz" | "time with time zone") => "timetz",
        Family::Time => "time",
        Family::Timestamp => "timestamp",
        Family::TimestampTz => "timestamptz",
        Family::Interval => "interval",
        _ => "text",
    };
    FrozenAs { typed: None, cast: Some(cast) }
}
