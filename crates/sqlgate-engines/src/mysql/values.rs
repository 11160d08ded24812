//! Values in the binary protocol, in both directions.

use bytes::BufMut;
use mysql_common::constants::{ColumnFlags, ColumnType as T};
use mysql_common::io::{BufMutExt, ParseBuf};
use mysql_common::packets::Column;
use sqlgate_compiler::Value;
use sqlgate_compiler::types::{Family, Type};

use super::wire::malformed;
use crate::error::Result;
use crate::notation::Clock;
use crate::rows::Rows;

const BINARY_CHARSET: u16 = 63;
/// What MySQL gives as a column's number of decimals when each value has as many as it needs.
const NOT_FIXED: u8 = 31;
const MICROSECOND_DECIMALS: u8 = 6;

pub(super) fn type_name(column: &Column) -> &'static str {
    let text_or = |text, binary| if column.character_set() == BINARY_CHARSET { binary } else { text };
    match column.column_type() {
        _ if column.flags().contains(ColumnFlags::ENUM_FLAG) => "enum",
        _ if column.flags().contains(ColumnFlags::SET_FLAG) => "set",
        T::MYSQL_TYPE_TINY => "tinyint",
        T::MYSQL_TYPE_SHORT => "smallint",
        T::MYSQL_TYPE_INT24 => "mediumint",
        T::MYSQL_TYPE_LONG => "int",
        T::MYSQL_TYPE_LONGLONG => "bigint",
        T::MYSQL_TYPE_DECIMAL | T::MYSQL_TYPE_NEWDECIMAL => "decimal",
        T::MYSQL_TYPE_FLOAT => "float",
        T::MYSQL_TYPE_DOUBLE => "double",
        T::MYSQL_TYPE_BIT => "bit",
        T::MYSQL_TYPE_YEAR => "year",
        T::MYSQL_TYPE_DATE | T::MYSQL_TYPE_NEWDATE => "date",
        T::MYSQL_TYPE_TIME => "time",
        T::MYSQL_TYPE_DATETIME => "datetime",
        T::MYSQL_TYPE_TIMESTAMP => "timestamp",
        T::MYSQL_TYPE_JSON => "json",
        T::MYSQL_TYPE_GEOMETRY => "geometry",
        T::MYSQL_TYPE_VECTOR => "vector",
        T::MYSQL_TYPE_NULL => "null",
        T::MYSQL_TYPE_STRING => text_or("char", "binary"),
        T::MYSQL_TYPE_VARCHAR | T::MYSQL_TYPE_VAR_STRING => text_or("varchar", "varbinary"),
        _ => text_or("text", "blob"),
    }
}

/// Writes the cells of one row.
pub(super) fn row(columns: &[Column], row: &[u8], rows: &mut Rows) -> Result<()> {
    // The map of NULLs starts at its third bit.
    let (nulls, cells) = row.split_at_checked((columns.len() + 2).div_ceil(8)).ok_or_else(malformed)?;
    let mut cells = ParseBuf(cells);
    for (bit, column) in (2..).zip(columns) {
        if nulls[bit / 8] >> (bit % 8) & 1 == 1 {
            rows.null();
        } else {
            cell(column, &mut cells, rows).ok_or_else(malformed)?;
        }
    }
    Ok(())
}

fn cell(column: &Column, cells: &mut ParseBuf<'_>, rows: &mut Rows) -> Option<()> {
    let is_unsigned = column.flags().contains(ColumnFlags::UNSIGNED_FLAG);
    let signedness = if is_unsigned { Signedness::Unsigned } else { Signedness::Signed };
    // MySQL gives `DOUBLE(10,2)` and some functions a number of decimals, to which its own clients round the value.
    let decimals =
        Some(column.decimals()).filter(|decimals| *decimals < NOT_FIXED && !rows.is_exact()).map(usize::from);
    let shown = |value: f64, decimals: usize| format!("{value:.decimals$}").parse().ok();
    match (column.column_type(), decimals) {
        (T::MYSQL_TYPE_TINY, _) => integer(cells.checked_eat(1)?, signedness, rows),
        (T::MYSQL_TYPE_SHORT | T::MYSQL_TYPE_YEAR, _) => integer(cells.checked_eat(2)?, signedness, rows),
        (T::MYSQL_TYPE_INT24 | T::MYSQL_TYPE_LONG, _) => integer(cells.checked_eat(4)?, signedness, rows),
        (T::MYSQL_TYPE_LONGLONG, _) => integer(cells.checked_eat(8)?, signedness, rows),
        (T::MYSQL_TYPE_FLOAT, None) => rows.float32(cells.checked_eat_f32_le()?),
        (T::MYSQL_TYPE_FLOAT, Some(decimals)) => rows.float(shown(cells.checked_eat_f32_le()?.into(), decimals)?),
        (T::MYSQL_TYPE_DOUBLE, None) => rows.float(cells.checked_eat_f64_le()?),
        (T::MYSQL_TYPE_DOUBLE, Some(decimals)) => rows.float(shown(cells.checked_eat_f64_le()?, decimals)?),
        (T::MYSQL_TYPE_DATE | T::MYSQL_TYPE_NEWDATE, _) => rows.text(&date(padded(cells)?)),
        (T::MYSQL_TYPE_DATETIME | T::MYSQL_TYPE_TIMESTAMP, _) => {
            let [y0, y1, month, day, time @ ..] = padded::<11>(cells)?;
            rows.text(&format!("{} {}", date([y0, y1, month, day]), clock(0, time, column.decimals())));
        }
        (T::MYSQL_TYPE_TIME, _) => {
            let [negative, d0, d1, d2, d3, time @ ..] = padded::<12>(cells)?;
            let clock = clock(u32::from_le_bytes([d0, d1, d2, d3]), time, column.decimals());
            rows.text(&format!("{}{clock}", if negative == 0 { "" } else { "-" }));
        }
        (T::MYSQL_TYPE_DECIMAL | T::MYSQL_TYPE_NEWDECIMAL, _) => {
            rows.decimal(str::from_utf8(cells.checked_eat_lenenc_str()?).ok()?);
        }
        // MySQL reads bytes that are compared with a BIT as a numeral, so only a number finds the same row again.
        (T::MYSQL_TYPE_BIT, _) if rows.is_exact() => {
            let bytes: Vec<u8> = cells.checked_eat_lenenc_str()?.iter().rev().take(8).copied().collect();
            integer(&bytes, Signedness::Unsigned, rows);
        }
        (kind, _) => {
            let bytes = cells.checked_eat_lenenc_str()?;
            let binary = column.character_set() == BINARY_CHARSET && kind != T::MYSQL_TYPE_JSON;
            if binary { rows.binary(bytes) } else { rows.utf8(bytes) }
        }
    }
    Some(())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Signedness {
    Signed,
    Unsigned,
}

/// `bytes` are little-endian, and at most eight.
fn integer(bytes: &[u8], signedness: Signedness, rows: &mut Rows) {
    let unsigned = signedness == Signedness::Unsigned;
    let negative = !unsigned && bytes.last().is_some_and(|highest| *highest >= 0x80);
    let mut wide = [if negative { 0xff } else { 0 }; 8];
    wide[..bytes.len()].copy_from_slice(bytes);
    match i64::from_le_bytes(wide) {
        ..0 if unsigned => rows.decimal(itoa::Buffer::new().format(u64::from_le_bytes(wide))),
        value => rows.integer(value),
    }
}

/// A date or time, whose trailing fields the server leaves out when they are zero.
fn padded<const N: usize>(cells: &mut ParseBuf<'_>) -> Option<[u8; N]> {
    let mut fields = [0; N];
    fields.iter_mut().zip(cells.checked_eat_u8_str()?).for_each(|(field, byte)| *field = *byte);
    Some(fields)
}

fn date([y0, y1, month, day]: [u8; 4]) -> String {
    format!("{:04}-{month:02}-{day:02}", u16::from_le_bytes([y0, y1]))
}

fn clock(days: u32, [hour, minute, second, micros @ ..]: [u8; 7], declared: u8) -> Clock {
    let seconds = ((i64::from(days) * 24 + i64::from(hour)) * 60 + i64::from(minute)) * 60 + i64::from(second);
    let micros = u64::from(u32::from_le_bytes(micros));
    let unfixed = if micros == 0 { 0 } else { MICROSECOND_DECIMALS };
    let decimals = if declared <= MICROSECOND_DECIMALS { declared } else { unfixed };
    Clock { seconds, fraction: micros / 10u64.pow((MICROSECOND_DECIMALS - decimals).into()), decimals: decimals.into() }
}

/// The part of an execute request that carries parameters: the map of NULLs, the types, then the values.
pub(super) fn parameters<'a>(parameters: impl ExactSizeIterator<Item = (&'a Value, Type)>) -> Vec<u8> {
    if parameters.len() == 0 {
        return Vec::new();
    }
    let mut head = vec![0; parameters.len().div_ceil(8)];
    let mut values = Vec::new();
    // The flag that says that types follow.
    head.push(1);
    for (index, (value, ty)) in parameters.enumerate() {
        head[index / 8] |= u8::from(*value == Value::Null) << (index % 8);
        let kind = parameter(value, ty, &mut values);
        head.extend([kind as u8, 0]);
    }
    [head, values].concat()
}

fn parameter(value: &Value, ty: Type, out: &mut Vec<u8>) -> T {
    let (bytes, kind) = match value {
        Value::Null => return T::MYSQL_TYPE_NULL,
        Value::Boolean(flag) => return parameter(&Value::Integer((*flag).into()), ty, out),
        Value::Integer(number) => {
            out.put_i64_le(*number);
            return T::MYSQL_TYPE_LONGLONG;
        }
        Value::Float(number) => {
            #[expect(clippy::cast_possible_truncation, reason = "the value was a single before it was kept")]
            let single = (ty.family == Family::Float && ty.size == Some(4)).then_some(*number as f32);
            out.put_f64_le(single.map_or(*number, f64::from));
            return T::MYSQL_TYPE_DOUBLE;
        }
        // MySQL would compare a string with a decimal as a double.
        Value::Decimal(digits) => (digits.as_bytes(), T::MYSQL_TYPE_NEWDECIMAL),
        Value::Text(text) => (text.as_bytes(), T::MYSQL_TYPE_VAR_STRING),
        Value::Binary(bytes) => (bytes.as_slice(), T::MYSQL_TYPE_BLOB),
    };
    out.put_lenenc_str(bytes);
    kind
}
