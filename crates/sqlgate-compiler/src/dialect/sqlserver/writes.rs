//! How SQL Server writes.

use std::borrow::Cow;

use crate::dialect::spelling::numbered;
use crate::dialect::writes::{FrozenAs, InsertedKey, Locking, Writes, own_type_if_rounded};
use crate::schema::Column;
use crate::types::{Family, Value};

pub static WRITES: Writes = Writes {
    locking: Locking::Hint(" WITH (UPDLOCK, HOLDLOCK)"),
    locks_referring_rows: true,
    parameters: 2000,
    listed_keys: 1000,
    insert_rows: 1000,
    case_rows: 100,
    case_names_column: false,
    tuple_lists: false,
    on_conflict: "",
    assigns_in_order: false,
    target_in_from: true,
    takes_value: |column| !(column.generated || column.identity),
    short_rows: false,
    default_values: true,
    numbered_by: &[],
    inserted_key: InsertedKey::Output,
    // Each command is a scope of its own, so SCOPE_IDENTITY() would be NULL.
    last_id_functions: &[],
    cascades_fire_triggers: true,
    moves_by_deleting: false,
    placeholder,
    converted_by: |_, _| None,
    stored_as,
    warns_of_bad_values: false,
    json_numbers_are_doubles: false,
    frozen_as,
};

/// An nvarchar parameter would convert a varchar column and lose its index, but only ASCII survives every code page.
/// A `datetime` ticks in 300ths of a second, so it equals its own text only as a `datetime`.
fn placeholder(out: &mut String, number: usize, column: &Column, value: &Value) {
    let cast = match column.type_name.split('(').next().unwrap_or_default() {
        "char" | "varchar" if matches!(value, Value::Text(text) if text.is_ascii()) => "varchar(max)",
        "datetime" => "datetime",
        _ => return numbered(out, "@P", number),
    };
    numbered(out, "CAST(@P", number);
    out.extend([" AS ", cast, ")"]);
}

fn stored_as(column: &Column, family: Family) -> Option<Cow<'_, str>> {
    let textual = |family| matches!(family, Family::Text | Family::Char);
    match column.ty.family {
        Family::Boolean | Family::Uuid => Some(Cow::Borrowed(&column.type_name)),
        own if textual(own) && !textual(family) => Some(Cow::Borrowed("nvarchar(max)")),
        _ => own_type_if_rounded(column, family),
    }
}

/// `GETDATE() - 1` needs a `datetime`; the newer types have no arithmetic.
fn frozen_as(family: Family, type_name: &str) -> FrozenAs {
    let cast = match family {
        Family::Date => "date",
        Family::Timestamp if type_name == "datetime" => "datetime",
        Family::Timestamp => "datetime2",
        Family::TimestampTz => "datetimeoffset",
        _ => return FrozenAs::default(),
    };
    FrozenAs { typed: None, cast: Some(cast) }
}
