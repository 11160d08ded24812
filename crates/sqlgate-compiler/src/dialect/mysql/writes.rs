//! How MySQL and MariaDB write.

use std::borrow::Cow;

use crate::dialect::writes::{InsertedKey, Locking, Writes, typed_literal};
use crate::schema::Column;
use crate::tree::expr::Literal;
use crate::types::Family;

pub static WRITES: Writes = Writes {
    locking: Locking::Suffix(" FOR UPDATE"),
    locks_referring_rows: true,
    parameters: 32_767,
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
    placeholder: |out, _, _, _| out.push('?'),
    stored_as,
    frozen_as: typed_literal,
};

/// In a SELECT a failed cast is only a warning, so only casts that cannot fail are used: 65 digits hold any number.
fn stored_as(column: &Column, family: Family) -> Option<Cow<'_, str>> {
    use Family::{Date, Decimal, Float, Integer, Timestamp, TimestampTz};
    let digits = column.type_name.split(['(', ')']).nth(1).and_then(|digits| digits.parse::<u8>().ok());
    match (column.ty.family, family) {
        (Integer, Decimal | Float) => Some("DECIMAL(65, 0)".into()),
        (Decimal, Integer | Decimal | Float) => Some(format!("DECIMAL(65, {})", column.ty.scale?).into()),
        (Date, Timestamp | TimestampTz) => Some("DATE".into()),
        (Timestamp | TimestampTz, Date | Timestamp | TimestampTz) => {
            Some(format!("DATETIME({})", digits.unwrap_or(0)).into())
        }
        _ => None,
    }
}
