//! The values bound to a statement. Each is sent as what it is, and the server converts it to its placeholder's type.

use std::borrow::Cow;

use sqlgate_compiler::Value;

use super::blr;
use super::wire::{Field, Kind, Message, Wire, pad};
use crate::error::{Error, Result};

/// In bytes. A longer value is sent as a blob.
const LONGEST_STRING: u16 = 32_765;
const SECOND_DECIMALS: usize = 4;

pub(super) async fn message(wire: &mut Wire, fields: &[Field], values: &[&Value]) -> Result<Message> {
    if fields.len() != values.len() {
        return Err(Error::other(format!("The statement takes {} values, not {}", fields.len(), values.len())));
    }
    let mut nulls = vec![0; values.len().div_ceil(8)];
    let mut types = Vec::new();
    let mut cells = Vec::new();
    for (index, (field, value)) in fields.iter().zip(values).enumerate() {
        nulls[index / 8] |= u8::from(**value == Value::Null) << (index % 8);
        let (ty, bytes) = match value {
            Value::Null => (blr::text(0, 0), Vec::new()),
            Value::Boolean(flag) => (blr::BOOLEAN.into(), vec![u8::from(*flag)]),
            Value::Integer(number) => (blr::BIGINT.into(), number.to_be_bytes().into()),
            Value::Float(number) => (blr::DOUBLE.into(), number.to_be_bytes().into()),
            Value::Decimal(text) | Value::Text(text) => {
                let charset = wire.charset();
                string(wire, field, charset.id, charset.encode(&normalize_time(field, text))?.into_owned()).await?
            }
            Value::Binary(bytes) => string(wire, field, blr::OCTETS, bytes.clone()).await?,
        };
        types.push(ty);
        pad(&mut cells, &bytes);
    }
    let mut data = Vec::new();
    pad(&mut data, &nulls);
    data.extend(cells);
    Ok(Message { types: blr::message(&types)?, data })
}

/// Refuses a number that its placeholder would round: with an integer `a`, `a = ?` given 1.4 would match 1.
pub(super) fn check_exact(fields: &[Field], values: &[&Value]) -> Result<()> {
    let exact = |field: &&Field| matches!(field.kind, Kind::Smallint | Kind::Integer | Kind::Bigint | Kind::Int128);
    for (field, value) in fields.iter().zip(values).filter(|(field, _)| exact(field)) {
        let numeral = match value {
            Value::Decimal(text) | Value::Text(text) => text.clone(),
            Value::Float(number) => number.to_string(),
            _ => continue,
        };
        let decimals = numeral.split_once('.').map_or(0, |(_, fraction)| fraction.trim_end_matches('0').len());
        if decimals > usize::try_from(-field.scale).unwrap_or(0) {
            return Err(Error::other("An argument has more decimal places than the value that it is used with")
                .hint("Firebird would round it. Cast the parameter to a type that holds it."));
        }
    }
    Ok(())
}

async fn string(wire: &mut Wire, field: &Field, character_set: u8, bytes: Vec<u8>) -> Result<(Vec<u8>, Vec<u8>)> {
    match u16::try_from(bytes.len()) {
        Ok(length) if length <= LONGEST_STRING => Ok((blr::text(character_set, length), bytes)),
        _ if field.kind == Kind::Blob => Ok((blr::blob(character_set), wire.write_blob(&bytes).await?.into())),
        _ => Err(Error::other(format!("A value is longer than {LONGEST_STRING} bytes, the most that a string holds"))),
    }
}

/// Firebird accepts no `T` in a timestamp, and no more than four decimals of a second even if the rest are zeros.
fn normalize_time<'a>(field: &Field, text: &'a str) -> Cow<'a, str> {
    if !matches!(field.kind, Kind::Time | Kind::TimeTz | Kind::Timestamp | Kind::TimestampTz) {
        return text.into();
    }
    let mut respelled = text.to_owned();
    let separator = "2024-07-01".len().."2024-07-01T".len();
    if text.get(separator.clone()) == Some("T") {
        respelled.replace_range(separator, " ");
    }
    if let Some(start) = text.rfind('.').map(|point| point + 1) {
        let end = start + text[start..].bytes().take_while(u8::is_ascii_digit).count();
        let needed = text[start..end].trim_end_matches('0').len().max(SECOND_DECIMALS);
        respelled.drain(end.min(start + needed)..end);
    }
    respelled.into()
}
