//! The cells of a result: the form in which each type is asked for, and how that is read.

use std::borrow::Cow;

use bytes::Buf;

use super::blr;
use super::charset::{self, Charset};
use super::wire::{Field, Kind, Layout, RawRow, Wire, malformed};
use crate::error::{Error, Result};
use crate::notation::{self, Clock};
use crate::rows::Rows;

/// Days from 0001-01-01 to 1858-11-17, from which Firebird counts.
const EPOCH: i64 = 678_575;
/// Firebird counts time in ten-thousandths of a second.
const TICK_DECIMALS: u8 = 4;
/// Enough for any number as text.
const NUMERAL_BYTES: u16 = 64;
const LONGEST_TEXT: u16 = 32_764;
const TEXT_BLOB: i32 = 1;

pub(super) fn layout(fields: &[Field], charset: Charset) -> Result<Layout> {
    let form = |field: &Field| match field.kind {
        Kind::Char => (blr::text(character_set(field), field.length), Some(field.length.into())),
        Kind::Varchar => (blr::varying(character_set(field), field.length), None),
        Kind::Smallint | Kind::Integer | Kind::Bigint => (blr::scaled(field.scale), Some(8)),
        Kind::Int128 | Kind::Decfloat => (blr::varying(blr::UTF8, NUMERAL_BYTES * 4), None),
        Kind::Float => (blr::FLOAT.into(), Some(4)),
        Kind::Double => (blr::DOUBLE.into(), Some(8)),
        Kind::Boolean => (blr::BOOLEAN.into(), Some(1)),
        Kind::Date => (blr::DATE.into(), Some(4)),
        Kind::Time => (blr::TIME.into(), Some(4)),
        Kind::Timestamp => (blr::TIMESTAMP.into(), Some(8)),
        Kind::TimeTz => (blr::TIME_WITH_OFFSET.into(), Some(12)),
        Kind::TimestampTz => (blr::TIMESTAMP_WITH_OFFSET.into(), Some(16)),
        Kind::Blob | Kind::Array => (blr::BLOB_ID.into(), Some(8)),
        Kind::Other => (blr::varying(charset.id, LONGEST_TEXT), None),
    };
    let (types, lengths): (Vec<_>, _) = fields.iter().map(form).unzip();
    Ok(Layout { types: blr::message(&types)?, lengths })
}

pub(super) fn type_name(field: &Field) -> &'static str {
    match field.kind {
        Kind::Smallint | Kind::Integer | Kind::Bigint | Kind::Int128 if is_decimal(field) => "numeric",
        Kind::Char if character_set(field) == blr::OCTETS => "binary",
        Kind::Varchar if character_set(field) == blr::OCTETS => "varbinary",
        Kind::Blob if is_text_blob(field) => "blob sub_type text",
        Kind::Char => "char",
        Kind::Varchar => "varchar",
        Kind::Smallint => "smallint",
        Kind::Integer => "integer",
        Kind::Bigint => "bigint",
        Kind::Int128 => "int128",
        Kind::Decfloat => "decfloat",
        Kind::Float => "float",
        Kind::Double => "double precision",
        Kind::Boolean => "boolean",
        Kind::Date => "date",
        Kind::Time => "time",
        Kind::TimeTz => "time with time zone",
        Kind::Timestamp => "timestamp",
        Kind::TimestampTz => "timestamp with time zone",
        Kind::Blob => "blob",
        Kind::Array => "array",
        Kind::Other => "",
    }
}

/// Adds a row if it fits, fetching its blobs.
pub(super) async fn row(wire: &mut Wire, fields: &[Field], row: RawRow, rows: &mut Rows) -> Result<()> {
    if !rows.begin_row() {
        return Ok(());
    }
    for (field, bytes) in fields.iter().zip(row) {
        match bytes {
            None => rows.null(),
            Some(id) if field.kind == Kind::Blob => match wire.read_blob(&id, rows.bytes_left()).await? {
                Some(content) if is_text_blob(field) => rows.text(&text(field, &content, wire.charset())?),
                Some(content) => rows.binary(&content),
                None => {
                    rows.reject_row();
                    return Ok(());
                }
            },
            Some(bytes) => cell(field, &bytes, wire.charset(), rows)?,
        }
    }
    rows.end_row();
    Ok(())
}

/// `bytes` have the length that [`layout`] gave.
fn cell(field: &Field, mut bytes: &[u8], charset: Charset, rows: &mut Rows) -> Result<()> {
    let day = |bytes: &mut &[u8]| EPOCH + i64::from(bytes.get_i32());
    let clock = |bytes: &mut &[u8]| Clock::of_ticks(bytes.get_u32().into(), TICK_DECIMALS).trimmed();
    // The zone's id comes before the offset.
    let offset = |mut bytes: &[u8]| i16::try_from((bytes.get_i32(), bytes.get_i32()).1).map_err(|_| malformed());
    match field.kind {
        Kind::Char | Kind::Varchar if character_set(field) == blr::OCTETS => rows.binary(bytes),
        Kind::Char => rows.text(unpadded(field, &text(field, bytes, charset)?, charset)),
        Kind::Varchar | Kind::Other => rows.text(&text(field, bytes, charset)?),
        Kind::Smallint | Kind::Integer | Kind::Bigint if is_decimal(field) => {
            let scale = usize::try_from(-field.scale).map_err(|_| malformed())?;
            rows.decimal(&notation::scaled(bytes.get_i64().into(), scale));
        }
        Kind::Smallint | Kind::Integer | Kind::Bigint => rows.integer(bytes.get_i64()),
        Kind::Int128 | Kind::Decfloat => {
            let digits = str::from_utf8(bytes).map_err(|_| malformed())?;
            match digits.parse().ok().filter(|_| field.kind == Kind::Int128 && !is_decimal(field)) {
                Some(number) => rows.integer(number),
                None => rows.decimal(digits),
            }
        }
        Kind::Float => rows.float32(bytes.get_f32()),
        Kind::Double => rows.float(bytes.get_f64()),
        Kind::Boolean => rows.boolean(bytes != [0]),
        Kind::Date => rows.text(&notation::date(day(&mut bytes))?),
        Kind::Time => rows.text(&clock(&mut bytes).to_string()),
        Kind::Timestamp => rows.text(&notation::timestamp(day(&mut bytes), clock(&mut bytes))?),
        Kind::TimeTz => {
            let utc = clock(&mut bytes);
            let minutes = offset(bytes)?;
            rows.text(&format!("{}{}", utc.shifted(minutes).1, notation::offset(minutes)));
        }
        Kind::TimestampTz => rows.text(&notation::zoned_timestamp(day(&mut bytes), clock(&mut bytes), offset(bytes)?)?),
        Kind::Blob | Kind::Array => {
            return Err(Error::other(format!("The column {} is an array, which cannot be shown whole", field.name))
                .hint("Select its elements, as in name[1], or leave it out."));
        }
    }
    Ok(())
}

/// Firebird converts text to the connection's character set, except that of NONE, which it sends as stored.
fn text<'a>(field: &Field, bytes: &'a [u8], charset: Charset) -> Result<Cow<'a, str>> {
    let is_unlabelled = match field.kind {
        Kind::Char | Kind::Varchar => character_set(field) == blr::NONE,
        Kind::Blob => field.scale == i32::from(blr::NONE),
        _ => false,
    };
    if is_unlabelled && !charset.is_stated && !bytes.is_ascii() {
        let message = format!("The column {} has no character set, and holds text beyond ASCII", field.name);
        return Err(Error::other(message).hint(charset::ADVICE));
    }
    charset.decode(bytes).ok_or_else(|| {
        Error::other(format!("The column {} holds text that is not {}", field.name, charset.name)).hint(charset::ADVICE)
    })
}

/// Firebird pads a CHAR to its length in bytes, which is more than its length in characters.
fn unpadded<'a>(field: &Field, text: &'a str, charset: Charset) -> &'a str {
    let width = match character_set(field) {
        id if id == charset.id => charset.width,
        blr::UNICODE_FSS => 3,
        _ => return text,
    };
    let end = text.char_indices().nth(usize::from(field.length) / width).map_or(text.len(), |(index, _)| index);
    &text[..end.max(text.trim_end_matches(' ').len())]
}

fn character_set(field: &Field) -> u8 {
    field.subtype.to_le_bytes()[0]
}

/// Firebird puts a blob's character set in its scale.
fn is_text_blob(field: &Field) -> bool {
    field.subtype == TEXT_BLOB && field.scale != i32::from(blr::OCTETS)
}

fn is_decimal(field: &Field) -> bool {
    field.scale != 0 || field.subtype > 0
}
