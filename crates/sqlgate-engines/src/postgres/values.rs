//! Values to and from the wire, and the names and families of types.

use std::collections::HashMap;
use std::io;
use std::str::FromStr;

use bytes::{BufMut, BytesMut};
use sqlgate_compiler::{Family, Parameter, Type, Value};

use super::wire::{Fields, length_prefixed, not_postgres};
use crate::error::Result;
use crate::rows::Rows;

/// As a parameter's type: the server infers it, as it does for a quoted literal.
pub(super) const UNTYPED: u32 = 0;
const BOOL: u32 = 16;
const BYTEA: u32 = 17;
const INT8: u32 = 20;
const INT2: u32 = 21;
const INT4: u32 = 23;
pub(super) const TEXT: u32 = 25;
const FLOAT4: u32 = 700;
const FLOAT8: u32 = 701;
const MONEY: u32 = 790;
const BPCHAR: u32 = 1042;
const VARCHAR: u32 = 1043;
const DATE: u32 = 1082;
const TIMESTAMP: u32 = 1114;
const TIMESTAMPTZ: u32 = 1184;
const INTERVAL: u32 = 1186;
const NUMERIC: u32 = 1700;
const UUID: u32 = 2950;

/// The name and family of the common built-in types, whose numbers are fixed.
fn built_in(oid: u32) -> Option<(&'static str, Family)> {
    Some(match oid {
        BOOL => ("boolean", Family::Boolean),
        BYTEA => ("bytea", Family::Binary),
        19 => ("name", Family::Text),
        INT8 => ("bigint", Family::Integer),
        INT2 => ("smallint", Family::Integer),
        INT4 => ("integer", Family::Integer),
        TEXT => ("text", Family::Text),
        114 => ("json", Family::Json),
        FLOAT4 => ("real", Family::Float),
        FLOAT8 => ("double precision", Family::Float),
        // PostgreSQL neither adds nor compares money and numbers.
        MONEY => ("money", Family::Other),
        BPCHAR => ("character", Family::Char),
        VARCHAR => ("character varying", Family::Text),
        DATE => ("date", Family::Date),
        1083 => ("time without time zone", Family::Time),
        TIMESTAMP => ("timestamp without time zone", Family::Timestamp),
        TIMESTAMPTZ => ("timestamp with time zone", Family::TimestampTz),
        INTERVAL => ("interval", Family::Interval),
        NUMERIC => ("numeric", Family::Decimal),
        UUID => ("uuid", Family::Uuid),
        3802 => ("jsonb", Family::Json),
        _ => return None,
    })
}

/// The compiler's view of a base type with its modifier.
pub(super) fn type_of(oid: u32, modifier: i32, is_array: bool) -> Type {
    let fallback = if is_array { Family::Array } else { Family::Other };
    let family = built_in(oid).map_or(fallback, |(_, family)| family);
    // PostgreSQL stores a declared length or precision plus 4, and -1 if there is none.
    let declared = modifier.checked_sub(4).filter(|declared| *declared >= 0);
    let (size, scale) = match (oid, declared) {
        (INT2, _) => (Some(2), None),
        (INT4 | FLOAT4, _) => (Some(4), None),
        (INT8 | FLOAT8, _) => (Some(8), None),
        (BPCHAR | VARCHAR, Some(length)) => (u16::try_from(length).ok(), None),
        (NUMERIC, Some(both)) => (u16::try_from(both >> 16).ok(), u8::try_from(both & 0xffff).ok()),
        _ => (None, None),
    };
    Type { family, size, scale }
}

/// The names of the types that a session has met.
#[derive(Default)]
pub(super) struct TypeNames(HashMap<u32, String>);

impl TypeNames {
    pub fn get(&self, oid: u32) -> Option<&str> {
        built_in(oid).map(|(name, _)| name).or_else(|| self.0.get(&oid).map(String::as_str))
    }

    pub fn learn(&mut self, names: Vec<(u32, String)>) {
        self.0.extend(names);
    }
}

/// How a column's text becomes a cell.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Boolean,
    Integer,
    Single,
    Double,
    Decimal,
    Money,
    Binary,
    Text,
}

impl Kind {
    pub fn of(oid: u32) -> Self {
        match oid {
            BOOL => Self::Boolean,
            INT2 | INT4 | INT8 => Self::Integer,
            FLOAT4 => Self::Single,
            FLOAT8 => Self::Double,
            NUMERIC => Self::Decimal,
            MONEY => Self::Money,
            BYTEA => Self::Binary,
            _ => Self::Text,
        }
    }
}

/// How the session's locale prints money.
#[derive(Clone, Copy, Default)]
pub(super) struct Money {
    scale: usize,
    /// Whether a plain decimal is read back as the same amount.
    reads_plain: bool,
}

impl Money {
    /// From the text of one unit, such as `$1.00` or `1,00 €`.
    pub fn from_sample(one: &str) -> Self {
        let scale = one.matches('0').count();
        Self { scale, reads_plain: scale == 0 || one.contains("1.0") }
    }

    fn plain(self, text: &[u8]) -> String {
        let mut plain: String =
            text.iter().filter(|byte| byte.is_ascii_digit()).map(|byte| char::from(*byte)).collect();
        if self.scale > 0 && plain.len() > self.scale {
            plain.insert(plain.len() - self.scale, '.');
        }
        if text.iter().any(|byte| matches!(byte, b'-' | b'(')) {
            plain.insert(0, '-');
        }
        plain
    }
}

/// Writes the cells of a DataRow, and ends the row.
pub(super) fn decode_row(body: &[u8], kinds: &[Kind], money: Money, rows: &mut Rows) -> Result<()> {
    let mut fields = Fields(body);
    fields.array::<2>()?;
    for kind in kinds {
        let Ok(length) = usize::try_from(fields.i32()?) else {
            rows.null();
            continue;
        };
        let text = fields.bytes(length)?;
        match kind {
            Kind::Text => rows.utf8(text),
            Kind::Boolean => rows.boolean(text == b"t"),
            Kind::Integer => rows.integer(parse(text)?),
            // NaN and the infinities stay text, which equals itself.
            Kind::Single | Kind::Double if !text.last().is_some_and(u8::is_ascii_digit) => rows.utf8(text),
            Kind::Single => rows.float32(parse(text)?),
            Kind::Double => rows.float(parse(text)?),
            Kind::Decimal => rows.decimal(str::from_utf8(text).map_err(|_| not_postgres())?),
            Kind::Money if rows.is_exact() && !money.reads_plain => rows.utf8(text),
            Kind::Money => rows.text(&money.plain(text)),
            Kind::Binary => {
                rows.binary(&text.strip_prefix(b"\\x").and_then(|hex| hex::decode(hex).ok()).ok_or_else(not_postgres)?);
            }
        }
    }
    rows.end_row();
    Ok(())
}

#[inline]
fn parse<T: FromStr>(text: &[u8]) -> Result<T> {
    str::from_utf8(text).ok().and_then(|text| text.parse().ok()).ok_or_else(not_postgres)
}

/// The type that each parameter would have as a literal. Text stays untyped, so that it takes on the type of the
/// column beside it, be that an enum, an array or an extension's type.
pub(super) fn parameter_types(parameters: &[Parameter]) -> Vec<u32> {
    let of = |Parameter { value, ty }: &Parameter| match (value, ty.family) {
        (Value::Boolean(_), _) => BOOL,
        (Value::Integer(value), _) if i32::try_from(*value).is_ok() && ty.size != Some(8) => INT4,
        (Value::Integer(_), _) => INT8,
        (Value::Float(_), _) if ty.size == Some(4) => FLOAT4,
        (Value::Float(_), _) => FLOAT8,
        (Value::Decimal(_), _) => NUMERIC,
        (Value::Binary(_), _) => BYTEA,
        (_, Family::Date) => DATE,
        (_, Family::Timestamp) => TIMESTAMP,
        (_, Family::TimestampTz) => TIMESTAMPTZ,
        (_, Family::Interval) => INTERVAL,
        (_, Family::Uuid) => UUID,
        _ => UNTYPED,
    };
    parameters.iter().map(of).collect()
}

/// The body of a Bind message for the unnamed portal, with everything in text.
pub(super) fn bind(statement: &str, parameters: &[Parameter], out: &mut BytesMut) -> io::Result<()> {
    out.put_u8(0);
    out.put_slice(statement.as_bytes());
    // The name's end, and no formats.
    out.put_bytes(0, 3);
    out.put_u16(u16::try_from(parameters.len()).map_err(|_| io::Error::other("it has over 65,535 parameters"))?);
    for parameter in parameters {
        if parameter.value == Value::Null {
            out.put_i32(-1);
            continue;
        }
        length_prefixed(out, 0, |out| {
            match &parameter.value {
                Value::Null => {}
                Value::Boolean(value) => out.put_u8(if *value { b't' } else { b'f' }),
                Value::Integer(value) => out.put_slice(itoa::Buffer::new().format(*value).as_bytes()),
                Value::Float(value) => out.put_slice(zmij::Buffer::new().format(*value).as_bytes()),
                Value::Decimal(text) | Value::Text(text) => out.put_slice(text.as_bytes()),
                Value::Binary(bytes) => out.put_slice(format!("\\x{}", hex::encode(bytes)).as_bytes()),
            }
            Ok(())
        })?;
    }
    out.put_u16(0);
    Ok(())
}
