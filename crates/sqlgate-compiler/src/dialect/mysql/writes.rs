//! How MySQL and MariaDB write.

use std::borrow::Cow;

use crate::dialect::writes::{Conversion, InsertedKey, Locking, Writes, typed_literal};
use crate::schema::Column;
use crate::tree::expr::Literal;
use crate::types::Family;

pub static WRITES: Writes = Writes {
    locking: Locking::Suffix(" FOR UPDATE"),
    locks_referring_rows: true,
    parameters: 32_767,
    listed_keys: 1000,
    insert_rows: 1000,
    case_rows: 100,
    case_names_column: false,
    tuple_lists: true,
    on_conflict: "",
    assigns_in_order: true,
    target_in_from: true,
    takes_value: |_| true,
    short_rows: false,
    default_values: false,
    numbered_by: &[Literal::Null, Literal::Number("0")],
    inserted_key: InsertedKey::Query("SELECT LAST_INSERT_ID()"),
    last_id_functions: &[("last_insert_id", 0)],
    cascades_fire_triggers: false,
    moves_by_deleting: false,
    placeholder: |out, _, _, _| out.push('?'),
    converted_by,
    stored_as,
    warns_of_bad_values: true,
    json_numbers_are_doubles: true,
    frozen_as: typed_literal,
};

/// `0x31`, `b'1'` and an enum are numbers to a numeric column, and strings to a SELECT.
fn converted_by(column: &Column, family: Family) -> Option<Conversion> {
    use Family::{Binary, Char, Date, Decimal, Float, Integer, Other, Text, Timestamp};
    match (column.ty.family, family) {
        // A double's half goes to the even neighbour, where a cast takes it away from zero.
        (Integer, Float) => Some(Conversion::Call("round")),
        // A quotient has more digits than a SELECT shows.
        (Float, Decimal | Binary | Other) => Some(Conversion::Plus("0e0")),
        (Float, Float) if column.ty.size == Some(8) => Some(Conversion::Plus("0e0")),
        // A FLOAT is widened before it is printed.
        (Text | Char, Float) => Some(Conversion::Plus("0e0")),
        (Other, Other) if column.type_name.starts_with("bit") => Some(Conversion::Cast("UNSIGNED")),
        // The seconds are rounded first, which may reach the next day.
        (Date, Timestamp) => Some(Conversion::Cast("DATETIME(0)")),
        _ => None,
    }
}

/// In a SELECT a failed cast is only a warning, so only casts that cannot fail are used: 65 digits hold any number.
fn stored_as(column: &Column, family: Family) -> Option<Cow<'_, str>> {
    use Family::{Binary, Char, Date, Decimal, Float, Integer, Other, Text, Time, Timestamp, TimestampTz};
    let digits = column.type_name.split(['(', ')']).nth(1).and_then(|digits| digits.parse::<u8>().ok());
    match (column.ty.family, family) {
        (Integer, Decimal | Float | Binary | Other) => Some("DECIMAL(65, 0)".into()),
        (Decimal, Integer | Decimal | Float | Binary | Other) => {
            Some(format!("DECIMAL(65, {})", column.ty.scale?).into())
        }
        // The bytes are those of the text's own character set.
        (Binary, Text | Char) => Some("BINARY".into()),
        (Date, Time | Timestamp | TimestampTz) => Some("DATE".into()),
        (Timestamp | TimestampTz, Date | Time | Timestamp | TimestampTz) => {
            Some(format!("DATETIME({})", digits.unwrap_or(0)).into())
        }
        _ => None,
    }
}
