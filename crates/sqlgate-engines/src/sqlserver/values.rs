//! Values in both directions.

use std::borrow::Cow;

use chrono::{Datelike, NaiveDate};
use sqlgate_compiler::Value;
use sqlgate_compiler::types::{Family, Parameter};
use tiberius::numeric::Numeric;
use tiberius::time::{Date, Time};
use tiberius::{Column, ColumnData as Data, ColumnType, Row};

use super::money;
use crate::error::{Error, Result};
use crate::notation::{self, Clock};
use crate::rows::Rows;

/// Days from 0001-01-01 to 1900-01-01, from which the older types count.
const EPOCH_1900: i64 = 693_595;
const MOST_DIGITS: usize = 38;

pub(super) fn type_name(column: &Column) -> &'static str {
    match column.column_type() {
        ColumnType::Null => "",
        ColumnType::Bit | ColumnType::Bitn => "bit",
        ColumnType::Int1 => "tinyint",
        ColumnType::Int2 => "smallint",
        ColumnType::Int4 | ColumnType::Intn => "int",
        ColumnType::Int8 => "bigint",
        ColumnType::Float4 => "real",
        ColumnType::Float8 | ColumnType::Floatn => "float",
        ColumnType::Money | ColumnType::Money4 => "money",
        ColumnType::Decimaln => "decimal",
        ColumnType::Numericn => "numeric",
        ColumnType::Datetime | ColumnType::Datetimen => "datetime",
        ColumnType::Datetime4 => "smalldatetime",
        ColumnType::Daten => "date",
        ColumnType::Timen => "time",
        ColumnType::Datetime2 => "datetime2",
        ColumnType::DatetimeOffsetn => "datetimeoffset",
        ColumnType::Guid => "uniqueidentifier",
        ColumnType::BigBinary => "binary",
        ColumnType::BigVarBin | ColumnType::Udt => "varbinary",
        ColumnType::Image => "image",
        ColumnType::BigChar => "char",
        ColumnType::BigVarChar => "varchar",
        ColumnType::Text => "text",
        ColumnType::NChar => "nchar",
        ColumnType::NVarchar => "nvarchar",
        ColumnType::NText => "ntext",
        ColumnType::Xml => "xml",
        ColumnType::SSVariant => "sql_variant",
    }
}

/// Adds a row if it fits.
pub(super) fn row(row: &Row, rows: &mut Rows) -> Result<()> {
    if rows.begin_row() {
        row.cells().try_for_each(|(column, data)| cell(column, data, rows))?;
        rows.end_row();
    }
    Ok(())
}

fn cell(column: &Column, data: &Data<'_>, rows: &mut Rows) -> Result<()> {
    let clock = |time: Time| Clock::of_ticks(time.increments(), time.scale());
    match data {
        Data::Bit(Some(flag)) => rows.boolean(*flag),
        Data::U8(Some(number)) => rows.integer((*number).into()),
        Data::I16(Some(number)) => rows.integer((*number).into()),
        Data::I32(Some(number)) => rows.integer((*number).into()),
        Data::I64(Some(number)) => rows.integer(*number),
        Data::F32(Some(number)) => rows.float32(*number),
        Data::F64(Some(number)) => match column.column_type() {
            ColumnType::Money | ColumnType::Money4 => rows.decimal(&money::digits(*number)?),
            // A variant does not say whether it held money.
            ColumnType::SSVariant => money::digits(*number).map(|_| rows.float(*number))?,
            _ => rows.float(*number),
        },
        Data::Numeric(Some(number)) => rows.decimal(&notation::scaled(number.value(), number.scale().into())),
        Data::String(Some(text)) => rows.text(text),
        Data::Xml(Some(xml)) => rows.text(xml.as_ref().as_ref()),
        Data::Guid(Some(guid)) => rows.text(&format!("{guid:X}")),
        Data::Binary(Some(bytes)) => rows.binary(bytes),
        Data::Date(Some(date)) => rows.text(&notation::date(date.days().into())?),
        Data::Time(Some(time)) => rows.text(&clock(*time).to_string()),
        Data::DateTime2(Some(at)) => rows.text(&notation::timestamp(at.date().days().into(), clock(at.time()))?),
        Data::DateTimeOffset(Some(at)) => {
            let utc = at.datetime2();
            rows.text(&notation::zoned_timestamp(utc.date().days().into(), clock(utc.time()), at.offset())?);
        }
        // SQL Server's DATETIME counts in three-hundredths of a second, which it shows as the nearest millisecond.
        Data::DateTime(Some(at)) => {
            let clock = Clock::of_ticks((u64::from(at.seconds_fragments()) * 10 + 1) / 3, 3);
            rows.text(&notation::timestamp(EPOCH_1900 + i64::from(at.days()), clock)?);
        }
        // For a SMALLDATETIME, `seconds_fragments` gives minutes.
        Data::SmallDateTime(Some(at)) => {
            let clock = Clock::of_ticks(u64::from(at.seconds_fragments()) * 60, 0);
            rows.text(&notation::timestamp(EPOCH_1900 + i64::from(at.days()), clock)?);
        }
        Data::Bit(None)
        | Data::U8(None)
        | Data::I16(None)
        | Data::I32(None)
        | Data::I64(None)
        | Data::F32(None)
        | Data::F64(None)
        | Data::Numeric(None)
        | Data::String(None)
        | Data::Xml(None)
        | Data::Guid(None)
        | Data::Binary(None)
        | Data::Date(None)
        | Data::Time(None)
        | Data::DateTime2(None)
        | Data::DateTimeOffset(None)
        | Data::DateTime(None)
        | Data::SmallDateTime(None) => rows.null(),
    }
    Ok(())
}

pub(super) fn parameter(parameter: &Parameter) -> Result<Data<'_>> {
    Ok(match (&parameter.value, parameter.ty.family) {
        // On SQL Server a NULL has a type too, and text does not convert to binary by itself.
        (Value::Null, Family::Binary) => Data::Binary(None),
        (Value::Null, Family::Integer | Family::Decimal | Family::Float | Family::Boolean) => Data::U8(None),
        (Value::Null, _) => Data::String(None),
        (Value::Boolean(flag), _) => Data::Bit(Some(*flag)),
        (Value::Integer(number), _) => Data::I64(Some(*number)),
        #[expect(clippy::cast_possible_truncation, reason = "the value was a single before it was kept")]
        (Value::Float(number), Family::Float) if parameter.ty.size == Some(4) => Data::F32(Some(*number as f32)),
        (Value::Float(number), _) => Data::F64(Some(*number)),
        (Value::Decimal(digits), _) => Data::Numeric(Some(
            numeric(digits)
                .ok_or_else(|| Error::other(format!("A number is no decimal of at most {MOST_DIGITS} digits")))?,
        )),
        (Value::Text(text), Family::Date | Family::Timestamp) => date_or_timestamp(text),
        (Value::Text(text), _) => Data::String(Some(text.into())),
        (Value::Binary(bytes), _) => Data::Binary(Some(bytes.into())),
    })
}

fn numeric(digits: &str) -> Option<Numeric> {
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let needed = whole.trim_start_matches(['-', '+', '0']).len().max(1) + fraction.len();
    let units = [whole, fraction].concat().parse().ok().filter(|_| needed <= MOST_DIGITS)?;
    Some(Numeric::new_with_scale(units, fraction.len().try_into().ok()?))
}

/// A date as a DATE, and a timestamp as text with a `T`. Both mean the same in every session language, whereas in some
/// SQL Server reads `2024-07-01 00:30` as the 7th of January.
fn date_or_timestamp(text: &str) -> Data<'_> {
    let days = text.parse::<NaiveDate>().ok().filter(|date| (1..=9999).contains(&date.year()));
    match days.and_then(|date| u32::try_from(date.num_days_from_ce() - 1).ok()) {
        Some(days) => Data::Date(Some(Date::new(days))),
        None => Data::String(Some(Cow::Owned(text.replacen(' ', "T", 1)))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_are_bound_with_every_digit_or_refused() {
        let bound = numeric("-98765432109876543.10").unwrap();
        assert_eq!((bound.value(), bound.scale()), (-9_876_543_210_987_654_310, 2));
        assert!(numeric(&"9".repeat(39)).is_none() && numeric("1e5").is_none());
    }
}
