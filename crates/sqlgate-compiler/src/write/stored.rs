//! Makes a value what its column would store. An approver then sees `11.06` where `11.055` is assigned, and nothing
//! changes on the value's way through a parameter.

use super::clock::type_name;
use crate::diagnostic::Result;
use crate::dialect::Op;
use crate::dialect::writes::Conversion;
use crate::schema::Column;
use crate::tree::bound::{Body, Expr, Query, Select};
use crate::tree::build::Build;
use crate::tree::expr::{Kind, Literal, TypeHead};
use crate::types::Family;

/// A value with the column that it is for.
pub(super) type Assigned<'a> = (Expr<'a>, &'a Column);

/// Converts the last items of `query`, which give `values`.
pub(super) fn as_stored<'a>(build: Build<'a>, query: &'a Query<'a>, values: &[Assigned<'a>]) -> Result<&'a Query<'a>> {
    let Body::Select(select) = query.body else { return Ok(query) };
    let items = build.meter.arena.alloc_slice_copy(select.items);
    for (item, (_, column)) in items.iter_mut().rev().zip(values.iter().rev()) {
        item.expr = converted(build, item.expr, column)?;
    }
    Ok(build.alloc(Query { body: Body::Select(build.alloc(Select { items, ..*select })), ..*query }))
}

fn converted<'a>(build: Build<'a>, value: Expr<'a>, column: &Column) -> Result<Expr<'a>> {
    let family = match (value.ty.family, value.kind) {
        (Family::Null, _) => return Ok(value),
        // Such as 0x1F.
        (Family::Unknown, Kind::Literal(Literal::Number(_))) => Family::Other,
        (family, _) => family,
    };
    let cast = |operand, name: &str| {
        let to = type_name(build, TypeHead::Catalog(build.meter.arena.alloc_str(name)), column.ty);
        build.node(Kind::Cast { operand, to, or_null: false })
    };
    let facts = build.dialect.writes;
    let value = match (facts.converted_by)(column, family) {
        None => value,
        Some(Conversion::Call(name)) => build.call(name, &[value])?,
        Some(Conversion::Cast(name)) => cast(value, name),
        Some(Conversion::Plus(number)) => {
            build.binary(Op::Add, value, build.node(Kind::Literal(Literal::Number(number))))?
        }
    };
    Ok((facts.stored_as)(column, family).map_or(value, |name| cast(value, &name)))
}

/// Whether a number in this JSON text has digits that a double cannot hold.
pub(super) fn loses_digits(json: &str) -> bool {
    let (mut quoted, mut escaped) = (false, false);
    let mut words = json.split(|c: char| {
        let was_quoted = quoted;
        quoted ^= c == '"' && !escaped;
        escaped = quoted && c == '\\' && !escaped;
        was_quoted || !(c.is_ascii_digit() || "+-.eE".contains(c))
    });
    words.any(|word| {
        let whole = word.parse::<i64>().is_ok() || word.parse::<u64>().is_ok();
        let Some(double) = word.parse::<f64>().ok().filter(|_| !whole) else { return false };
        let written = digits(word);
        let places = written.len().clamp(1, 17) - 1;
        written != digits(&format!("{double:e}")) && written != digits(&format!("{double:.places$e}"))
    })
}

/// A number's significant digits.
fn digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    mantissa.replace(['-', '+', '.'], "").trim_matches('0').into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_numbers_past_a_double_lose_digits() {
        for kept in [
            r#"{"a": 1.50, "b": [true, false, -0.0, 1e-7, 0.10000000000000001, 18446744073709551615]}"#,
            r#"["12345678901234567.89", "\"12345678901234567.89"]"#,
        ] {
            assert!(!loses_digits(kept), "{kept}");
        }
        for lost in ["12345678901234567.89", r#"{"\\": -0.12345678901234567891}"#, "[18446744073709551617]"] {
            assert!(loses_digits(lost), "{lost}");
        }
    }
}
