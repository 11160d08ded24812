//! How PostgreSQL writes.

use std::borrow::Cow;

use crate::dialect::spelling::numbered;
use crate::dialect::writes::{Conversion, FrozenAs, InsertedKey, Locking, Writes};
use crate::schema::Column;
use crate::types::Family;

pub static WRITES: Writes = Writes {
    locking: Locking::Suffix(" FOR UPDATE"),
    locks_referring_rows: false,
    parameters: 32_767,
    listed_keys: 1000,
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
    moves_by_deleting: true,
    placeholder: |out, number, _, _| numbered(out, "$", number),
    converted_by,
    stored_as,
    warns_of_bad_values: false,
    json_numbers_are_doubles: false,
    frozen_as,
};

/// The name of the column's type, or of what its domain stands for, if that is built in.
fn built_in(column: &Column) -> Option<&str> {
    column.base_type.as_deref().or(column.user_type.is_none().then_some(&column.type_name))
}

/// A `name` keeps 63 bytes, and drops the rest without a word.
fn converted_by(column: &Column, _: Family) -> Option<Conversion> {
    (built_in(column) == Some("name")).then_some(Conversion::Cast("name"))
}

/// A cast to `varchar(3)` or `bit(3)` cuts a value that an assignment would refuse, and either may stand inside an
/// array, a domain or a composite type. A value that is not cast is assigned from its text.
fn stored_as(column: &Column, family: Family) -> Option<Cow<'_, str>> {
    let textual = matches!(family, Family::Text | Family::Char);
    let is = |names: &[&str]| names.iter().any(|name| built_in(column).is_some_and(|own| own.starts_with(name)));
    let never_cut =
        ["text[", "name[", "smallint[", "integer[", "bigint[", "numeric", "real[", "double ", "date[", "time"];
    match column.ty.family {
        Family::Char if textual => None,
        // A char(n) loses its padding on the way.
        Family::Text | Family::Char => Some("text".into()),
        Family::Array if is(&["character varying"]) => Some("text[]".into()),
        _ if is(&["character", "bit"]) => None,
        Family::Array | Family::Other if !(textual || family.is_number() || is(&never_cut)) => None,
        _ => Some(Cow::Borrowed(&column.type_name)),
    }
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
