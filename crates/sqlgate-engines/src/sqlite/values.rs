//! Values to and from SQLite, and what a declared type suggests.

use rusqlite::types::{FromSql, FromSqlResult, Value as Stored, ValueRef};
use sqlgate_compiler::{Family, Parameter, Type, Value};

use crate::error::{Error, Result};
use crate::rows::Rows;

/// Text of the schema. A file made by an old program may hold other bytes than UTF-8 in a comment or a default.
pub(super) struct Lossy(pub String);

impl FromSql for Lossy {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Ok(Self(String::from_utf8_lossy(value.as_bytes()?).into_owned()))
    }
}

pub(super) fn cell(value: ValueRef<'_>, rows: &mut Rows) -> Result<()> {
    match value {
        ValueRef::Null => rows.null(),
        ValueRef::Integer(value) => rows.integer(value),
        ValueRef::Real(value) => rows.float(value),
        ValueRef::Text(text) if rows.is_exact() && str::from_utf8(text).is_err() => {
            return Err(Error::other("A text value is not valid UTF-8, so it cannot be shown exactly"));
        }
        ValueRef::Text(text) => rows.utf8(text),
        ValueRef::Blob(bytes) => rows.binary(bytes),
    }
    Ok(())
}

pub(super) fn storage_class(value: Option<ValueRef<'_>>) -> &'static str {
    match value {
        Some(ValueRef::Integer(_)) => "INTEGER",
        Some(ValueRef::Real(_)) => "REAL",
        Some(ValueRef::Text(_)) => "TEXT",
        Some(ValueRef::Blob(_)) => "BLOB",
        Some(ValueRef::Null) | None => "ANY",
    }
}

/// The value that the same literal would have. There are no exact decimals.
pub(super) fn parameter(parameter: &Parameter) -> Stored {
    match &parameter.value {
        Value::Null => Stored::Null,
        Value::Boolean(value) => Stored::Integer(i64::from(*value)),
        Value::Integer(value) => Stored::Integer(*value),
        Value::Float(value) => Stored::Real(*value),
        Value::Decimal(digits) => number(digits).unwrap_or_else(|| Stored::Text(digits.clone())),
        Value::Text(text) => Stored::Text(text.clone()),
        Value::Binary(bytes) => Stored::Blob(bytes.clone()),
    }
}

/// The number that all of `text` spells, as SQLite's numeric affinity reads it.
pub(super) fn number(text: &str) -> Option<Stored> {
    let text = text.trim_ascii();
    // Rust would also read `inf` and `nan`.
    let numeric = text.bytes().any(|byte| byte.is_ascii_digit());
    text.parse().map(Stored::Integer).or_else(|_| text.parse().map(Stored::Real)).ok().filter(|_| numeric)
}

/// The type that a declaration such as `DECIMAL(10, 2)` means. Names that SQLite gives no meaning come first, then
/// its rules for affinity: <https://sqlite.org/datatype3.html#determination_of_column_affinity>.
pub(super) fn type_of(declared: &str) -> Type {
    let declared = declared.to_ascii_uppercase();
    let mut parts = declared.split(['(', ',', ')']).map(str::trim);
    let name = parts.next().unwrap_or_default();
    let size = parts.next().and_then(|size| size.parse().ok());
    let scale = parts.next().and_then(|scale| scale.parse().ok());
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    let (family, size, scale) = match name {
        "BOOL" | "BOOLEAN" => (Family::Boolean, None, None),
        "DATE" => (Family::Date, None, None),
        "TIME" => (Family::Time, None, None),
        "JSON" => (Family::Json, None, None),
        "CHAR" | "CHARACTER" | "NCHAR" if size.is_some() => (Family::Char, size, None),
        "DECIMAL" | "NUMERIC" => (Family::Decimal, size, scale.or(size.and(Some(0)))),
        _ if has(&["DATETIME", "TIMESTAMP"]) => (Family::Timestamp, None, None),
        _ if has(&["INTERVAL", "POINT"]) => (Family::Unknown, None, None),
        // Every integer has 64 bits here, but what is declared decides the type of a sum in translated SQL.
        _ if has(&["INT"]) => (Family::Integer, has(&["BIG", "INT8"]).then_some(8), None),
        _ if has(&["CHAR", "CLOB", "TEXT"]) => (Family::Text, size, None),
        _ if has(&["BLOB"]) => (Family::Binary, None, None),
        _ if has(&["REAL", "FLOA", "DOUB"]) => (Family::Float, Some(8), None),
        _ => (Family::Unknown, None, None),
    };
    Type { family, size, scale }
}
