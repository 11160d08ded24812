//! MONEY, which `tiberius` reads as a double. Most amounts survive that. For the others the server is asked to send
//! the same result with decimals, which `WITH RESULT SETS` does without wrapping or changing the query.

use sqlgate_compiler::Command;
use tiberius::{ColumnData, Query};

use super::{Session, read, values};
use crate::dictionary::Record;
use crate::error::{Error, Result};

/// Below this many ten-thousandths, two roundings cannot turn an amount into its neighbour.
const EXACT_UNITS: f64 = (1u64 << 51) as f64;

const DESCRIBE: &str = "SELECT system_type_name, collation_name \
    FROM sys.dm_exec_describe_first_result_set(@P1, @P2, 0) WHERE is_hidden = 0 ORDER BY column_ordinal";

pub(super) fn digits(amount: f64) -> Result<String> {
    if amount.abs() * 1e4 < EXACT_UNITS { Ok(format!("{amount:.4}")) } else { Err(inexact()) }
}

pub(super) fn inexact() -> Error {
    Error::other("An amount is too large to be read exactly as it is").hint("Select it as CAST(... AS DECIMAL(19,4)).")
}

/// The command as a statement whose columns of money arrive as decimals.
pub(super) async fn as_decimals<'a>(session: &mut Session, command: &'a Command) -> Result<Query<'a>> {
    let mut declarations = Vec::new();
    for (number, parameter) in (1..).zip(command.parameters()) {
        declarations.push(format!("@P{number} {}", type_of(&values::parameter(parameter)?)));
    }
    let count = declarations.len();
    let declarations = declarations.join(", ");
    let described = read::records(session, DESCRIBE, &[command.sql(), &declarations]).await?;
    let columns: Option<Vec<_>> = described.iter().enumerate().map(definition).collect();
    let columns = columns.filter(|columns| !columns.is_empty()).ok_or_else(inexact)?.join(", ");
    let arguments: Vec<_> = [count + 1, count + 2].into_iter().chain(1..=count).map(|n| format!("@P{n}")).collect();
    let sql = format!("EXEC sys.sp_executesql {} WITH RESULT SETS (({columns}))", arguments.join(", "));
    let mut statement = read::bound(sql, command)?;
    statement.bind(command.sql());
    statement.bind(declarations);
    Ok(statement)
}

/// `None` unless the type and the collation are spelled as the server's own are.
fn definition((index, column): (usize, &Record)) -> Option<String> {
    let is_plain = |text: &String| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_(),".contains(&byte));
    let ty = column.optional(0).filter(is_plain)?;
    Some(match column.optional(1) {
        _ if ty == "money" => format!("c{index} decimal(19,4)"),
        Some(collation) => format!("c{index} {ty} COLLATE {}", Some(collation).filter(is_plain)?),
        None => format!("c{index} {ty}"),
    })
}

/// The type with which `tiberius` declares a parameter.
fn type_of(parameter: &ColumnData<'_>) -> String {
    match parameter {
        ColumnData::Numeric(Some(number)) => return format!("numeric({},{})", number.precision(), number.scale()),
        ColumnData::Bit(_) => "bit",
        ColumnData::U8(_) => "tinyint",
        ColumnData::I64(_) => "bigint",
        ColumnData::F32(_) => "real",
        ColumnData::F64(_) => "float",
        ColumnData::Date(_) => "date",
        ColumnData::Binary(Some(bytes)) if bytes.len() <= 8000 => "varbinary(8000)",
        ColumnData::Binary(_) => "varbinary(max)",
        ColumnData::String(Some(text)) if text.len() > 4000 => "nvarchar(max)",
        _ => "nvarchar(4000)",
    }
    .to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::notation;

    #[test]
    fn amounts_are_exact_up_to_the_limit() {
        let limit = 1i64 << 51;
        for units in (limit - 20_000..limit - 1).chain(-20_000..20_000).flat_map(|units| [units, -units]) {
            assert_eq!(digits(units as f64 / 1e4).unwrap(), notation::scaled(units.into(), 4));
        }
        assert_eq!(digits((limit + 1) as f64 / 1e4), Err(inexact()));
    }
}
