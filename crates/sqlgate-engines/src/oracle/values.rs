//! The cells of a result.

use std::io::Read;

use oracledb::{
    FromDbValue, JsonValue, Lob, Metadata, OracleIntervalDS, OracleIntervalYM, OracleNumber, OracleTimestamp, Row,
    Vector, VectorData,
};

use crate::error::{Error, Result};
use crate::notation::Clock;
use crate::rows::Rows;

const LOB_CHUNK: usize = 64 << 10;

pub(super) fn type_name(column: &Metadata) -> &'static str {
    match column.db_type() {
        oracledb::DB_TYPE_NUMBER | oracledb::DB_TYPE_BINARY_INTEGER => "number",
        oracledb::DB_TYPE_BINARY_FLOAT => "binary_float",
        oracledb::DB_TYPE_BINARY_DOUBLE => "binary_double",
        oracledb::DB_TYPE_BOOLEAN => "boolean",
        oracledb::DB_TYPE_CHAR => "char",
        oracledb::DB_TYPE_NCHAR => "nchar",
        oracledb::DB_TYPE_VARCHAR => "varchar2",
        oracledb::DB_TYPE_NVARCHAR => "nvarchar2",
        oracledb::DB_TYPE_LONG | oracledb::DB_TYPE_LONG_NVARCHAR => "long",
        oracledb::DB_TYPE_RAW | oracledb::DB_TYPE_LONG_RAW => "raw",
        oracledb::DB_TYPE_CLOB => "clob",
        oracledb::DB_TYPE_NCLOB => "nclob",
        oracledb::DB_TYPE_BLOB => "blob",
        oracledb::DB_TYPE_DATE => "date",
        oracledb::DB_TYPE_TIMESTAMP => "timestamp",
        oracledb::DB_TYPE_TIMESTAMP_TZ => "timestamp with time zone",
        oracledb::DB_TYPE_TIMESTAMP_LTZ => "timestamp with local time zone",
        oracledb::DB_TYPE_INTERVAL_DS => "interval day to second",
        oracledb::DB_TYPE_INTERVAL_YM => "interval year to month",
        oracledb::DB_TYPE_ROWID | oracledb::DB_TYPE_UROWID => "rowid",
        oracledb::DB_TYPE_JSON => "json",
        oracledb::DB_TYPE_VECTOR => "vector",
        oracledb::DB_TYPE_XMLTYPE => "xmltype",
        _ => "",
    }
}

/// Adds a row if it fits.
pub(super) fn row(columns: &[Metadata], mut row: Row, rows: &mut Rows) -> Result<()> {
    if rows.begin_row() {
        for (index, column) in columns.iter().enumerate() {
            cell(Cell { row: &mut row, index, column, rows })?;
            if rows.is_full() {
                rows.reject_row();
                return Ok(());
            }
        }
        rows.end_row();
    }
    Ok(())
}

struct Cell<'a> {
    row: &'a mut Row,
    index: usize,
    column: &'a Metadata,
    rows: &'a mut Rows,
}

impl<'a> Cell<'a> {
    /// Writes NULL, or has `write` write the value.
    fn write<T: FromDbValue<'a>>(self, write: impl FnOnce(&mut Rows, T)) -> Result<()> {
        self.try_write(|rows, value| {
            write(rows, value);
            Ok(())
        })
    }

    fn try_write<T: FromDbValue<'a>>(self, write: impl FnOnce(&mut Rows, T) -> Result<()>) -> Result<()> {
        match self.row.take::<Option<T>>(self.index).map_err(|_| unreadable(self.column))? {
            Some(value) => return write(self.rows, value),
            None => self.rows.null(),
        }
        Ok(())
    }
}

fn cell(cell: Cell<'_>) -> Result<()> {
    let column = cell.column;
    match column.db_type() {
        oracledb::DB_TYPE_NUMBER | oracledb::DB_TYPE_BINARY_INTEGER => {
            cell.write(|rows, value: OracleNumber| number(rows, value.to_string(), column.scale()))
        }
        oracledb::DB_TYPE_BINARY_FLOAT => cell.write(Rows::float32),
        oracledb::DB_TYPE_BINARY_DOUBLE => cell.write(Rows::float),
        oracledb::DB_TYPE_BOOLEAN => cell.write(Rows::boolean),
        oracledb::DB_TYPE_RAW | oracledb::DB_TYPE_LONG_RAW => cell.write(|rows, bytes: Vec<u8>| rows.binary(&bytes)),
        oracledb::DB_TYPE_CLOB | oracledb::DB_TYPE_NCLOB => cell.try_write(|rows, value| lob(rows, value, Rows::utf8)),
        oracledb::DB_TYPE_BLOB => cell.try_write(|rows, value| lob(rows, value, Rows::binary)),
        oracledb::DB_TYPE_DATE
        | oracledb::DB_TYPE_TIMESTAMP
        | oracledb::DB_TYPE_TIMESTAMP_TZ
        | oracledb::DB_TYPE_TIMESTAMP_LTZ => cell.write(|rows, value| rows.text(&timestamp(value))),
        oracledb::DB_TYPE_INTERVAL_DS => cell.write(|rows, value| rows.text(&day_to_second(value))),
        oracledb::DB_TYPE_INTERVAL_YM => cell.write(|rows, value| rows.text(&year_to_month(value))),
        oracledb::DB_TYPE_JSON => cell.write(|rows, value: JsonValue| rows.text(&json(&value))),
        oracledb::DB_TYPE_VECTOR => cell.write(|rows, value: Vector| rows.text(&vector(&value))),
        _ => cell.write(|rows, text: String| rows.text(&text)),
    }
}

fn unreadable(column: &Metadata) -> Error {
    Error::other(format!("The column {} has a type that cannot be shown", column.name()))
        .hint("Select its attributes, or convert it with JSON_OBJECT or XMLSERIALIZE.")
}

/// A NUMBER with no declared scale, as every computed one is, is an integer whenever it has no fraction.
fn number(rows: &mut Rows, mut digits: String, scale: i8) {
    let scale = usize::try_from(scale).unwrap_or(0);
    match (digits.parse(), digits.split_once('.')) {
        (Ok(whole), _) if scale == 0 => return rows.integer(whole),
        (_, None) if scale > 0 => digits += &format!(".{:0<scale$}", ""),
        (_, Some((_, fraction))) => digits += &"0".repeat(scale.saturating_sub(fraction.len())),
        _ => {}
    }
    rows.decimal(&digits);
}

/// Reads a large object only if it can fit.
fn lob(rows: &mut Rows, mut lob: Lob, write: fn(&mut Rows, &[u8])) -> Result<()> {
    if lob.get_size()? > rows.bytes_left() {
        rows.reject_row();
        return Ok(());
    }
    // Each read is a round trip, and its buffer must be large enough for whole characters.
    let mut content = Vec::new();
    let mut chunk = vec![0; LOB_CHUNK];
    while let length @ 1.. = lob.read(&mut chunk)? {
        content.extend_from_slice(&chunk[..length]);
    }
    write(rows, &content);
    Ok(())
}

/// The driver gives a zoned timestamp in UTC, and drops the zone that it was stored with.
fn timestamp(at: OracleTimestamp) -> String {
    let time = clock([at.hour(), at.minute(), at.second()], at.nanoseconds());
    let era = if at.year() < 0 { "-" } else { "" };
    let zone = if at.is_utc() { "+00:00" } else { "" };
    format!("{era}{:04}-{:02}-{:02} {time}{zone}", at.year().unsigned_abs(), at.month(), at.day())
}

fn day_to_second(span: OracleIntervalDS) -> String {
    let parts = [span.hours(), span.minutes(), span.seconds()];
    let negative = span.days() < 0 || span.nanoseconds() < 0 || parts.iter().any(|part| *part < 0);
    let time = clock(parts.map(i8::unsigned_abs), span.nanoseconds().unsigned_abs());
    format!("{}{:02} {time}", if negative { '-' } else { '+' }, span.days().unsigned_abs())
}

fn year_to_month(span: OracleIntervalYM) -> String {
    let sign = if span.years() < 0 || span.months() < 0 { '-' } else { '+' };
    format!("{sign}{:02}-{:02}", span.years().unsigned_abs(), span.months().unsigned_abs())
}

fn clock(parts: [u8; 3], nanoseconds: u32) -> Clock {
    let seconds = parts.into_iter().fold(0, |sum, part| sum * 60 + i64::from(part));
    Clock { seconds, fraction: nanoseconds.into(), decimals: 9 }.trimmed()
}

/// The driver does not keep the order of an object's members, so they are sorted.
fn json(value: &JsonValue) -> String {
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    match value {
        JsonValue::Null => "null".into(),
        JsonValue::Boolean(flag) => flag.to_string(),
        JsonValue::Number(number) => number.to_string(),
        JsonValue::BinaryFloat(number) if number.is_finite() => number.to_string(),
        JsonValue::BinaryFloat(number) => quoted(&number.to_string()),
        JsonValue::BinaryDouble(number) if number.is_finite() => number.to_string(),
        JsonValue::BinaryDouble(number) => quoted(&number.to_string()),
        JsonValue::String(text) => quoted(text),
        JsonValue::Raw(bytes) | JsonValue::JsonId(bytes) => quoted(&hex::encode_upper(bytes)),
        JsonValue::Timestamp(at) => quoted(&timestamp(*at).replace(' ', "T")),
        JsonValue::IntervalDS(span) => quoted(&span.to_string()),
        JsonValue::IntervalYM(span) => quoted(&span.to_string()),
        JsonValue::Vector(value) => vector(value),
        JsonValue::JsonArray(items) => list(items.iter().map(json)),
        JsonValue::JsonObject(members) => {
            let mut members: Vec<_> = members.iter().map(|(name, value)| quoted(name) + ":" + &json(value)).collect();
            members.sort();
            format!("{{{}}}", members.join(","))
        }
    }
}

fn vector(vector: &Vector) -> String {
    let values = |data: &VectorData| match data {
        VectorData::Float32(values) => list(values),
        VectorData::Float64(values) => list(values),
        VectorData::Int8(values) => list(values),
        VectorData::Binary(values) => list(values),
    };
    match vector {
        Vector::Dense(data) => values(data),
        Vector::Sparse(sparse) => {
            format!("[{},{},{}]", sparse.num_dimensions(), list(sparse.indices()), values(sparse.values()))
        }
    }
}

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    format!("[{}]", items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(","))
}

#[cfg(test)]
mod tests {
    use sqlgate_compiler::Value;

    use super::*;
    use crate::rows::Caps;

    fn number_of(digits: &str, scale: i8) -> Value {
        let mut rows = Rows::values(Caps::NONE);
        assert!(rows.begin_row());
        number(&mut rows, digits.parse::<OracleNumber>().unwrap().to_string(), scale);
        rows.end_row();
        rows.into_values_allowing_empty().rows.remove(0).remove(0)
    }

    #[test]
    fn numbers_keep_every_digit_and_their_scale() {
        let decimal = |digits: &str| Value::Decimal(digits.into());
        assert_eq!(number_of("9007199254740993", 0), Value::Integer(9_007_199_254_740_993));
        assert_eq!(number_of("1200", -127), Value::Integer(1200));
        assert_eq!(number_of(&"9".repeat(38), 0), decimal(&"9".repeat(38)));
        assert_eq!(number_of("98765432109876543.1", 2), decimal("98765432109876543.10"));
        assert_eq!(number_of("12", 2), decimal("12.00"));
        assert_eq!(number_of("-0.005", -127), decimal("-0.005"));
    }

    #[test]
    fn moments_and_intervals_have_their_text_forms() {
        assert_eq!(timestamp(OracleTimestamp::new_date(2024, 7, 1)), "2024-07-01 00:00:00");
        assert_eq!(timestamp(OracleTimestamp::new_date(-44, 3, 15)), "-0044-03-15 00:00:00");
        let zoned = OracleTimestamp::new_utc_timestamp(2024, 7, 1, 0, 30, 0, 123_456_000);
        assert_eq!(timestamp(zoned), "2024-07-01 00:30:00.123456+00:00");
        assert_eq!(day_to_second(OracleIntervalDS::new(0, -2, -3, -4, -500_000_000)), "-00 02:03:04.5");
        assert_eq!(year_to_month(OracleIntervalYM::new(1, 2)), "+01-02");
    }

    #[test]
    fn json_numbers_are_not_rounded() {
        let items = vec![JsonValue::Number("9007199254740993.1".parse().unwrap()), JsonValue::Null];
        let members = [("b".into(), JsonValue::JsonArray(items)), ("a\"".into(), JsonValue::String("\n".into()))];
        assert_eq!(json(&JsonValue::JsonObject(members.into())), r#"{"a\"":"\n","b":[9007199254740993.1,null]}"#);
    }
}
