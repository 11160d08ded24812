//! A row's key in a query, and the conditions that find rows by it.
//!
//! `=` does not always tell two keys apart. A NOCASE column may have a BINARY index that holds both `a` and `A`, and
//! two of MySQL's timestamps print alike when daylight saving ends. The dialect's
//! [`ExactKey`](crate::dialect::writes::ExactKey) gives an exact form for such a column. Where even the value does
//! not survive the trip to sqlgate and back, that form is read too, as a further part of the key.

use crate::bind::{Binder, not_a_table};
use crate::diagnostic::{Result, Span};
use crate::dialect::writes::ExactKey;
use crate::dialect::{Dialect, Op};
use crate::schema::Column;
use crate::tree::bound::{Expr, Field, Relation};
use crate::tree::build::Build;
use crate::tree::expr::{self, Kind};
use crate::types::{Family, Type, Value};

/// A column of a table as it is stored, whatever the key may see of it.
pub(super) fn column_of<'a>(build: Build<'a>, relation: &'a Relation<'a>, column: &'a Column) -> Expr<'a> {
    let name = column.name.as_str();
    build.column(relation, build.alloc(Field { name, rendered: name, ty: column.ty, column: Some(column) }))
}

/// A value of `column`, as a parameter.
pub(super) fn parameter<'a>(build: Build<'a>, column: &'a Column, value: &'a Value) -> Expr<'a> {
    build.alloc(expr::Expr { kind: Kind::Value(column, value), span: build.span, ty: column.ty })
}

/// Whether the column adds its exact form to a row's key.
pub(super) fn has_exact_part(dialect: &Dialect, column: &Column) -> bool {
    (dialect.writes.exact_key)(column).is_some_and(|exact| exact.find.is_some())
}

/// The parts of a row's key.
pub(super) fn key_items<'a>(
    binder: &mut Binder<'a>,
    relation: &'a Relation<'a>,
    key: &[&'a Column],
) -> Result<Vec<Expr<'a>>> {
    let build = binder.build_for_target(Span::default());
    let mut items: Vec<_> = key.iter().map(|column| column_of(build, relation, column)).collect();
    for (index, column) in key.iter().enumerate().filter(|(_, column)| has_exact_part(build.dialect, column)) {
        items.extend(told_apart(binder, items[index], column)?);
    }
    Ok(items)
}

/// The exact form of `value`, if its column has one.
pub(super) fn told_apart<'a>(binder: &mut Binder<'a>, value: Expr<'a>, column: &Column) -> Result<Option<Expr<'a>>> {
    let exact = (binder.options.target.writes.exact_key)(column);
    exact.map(|exact| binder.bind_with_names(exact.exact, &[("v", value)])).transpose()
}

/// Holds for exactly the row whose key has these parts.
pub(super) fn same_key<'a>(
    binder: &mut Binder<'a>,
    relation: &'a Relation<'a>,
    key: &[&'a Column],
    parts: &[Expr<'a>],
) -> Result<Expr<'a>> {
    let build = binder.build_for_target(Span::default());
    let mut exact_parts = parts[key.len()..].iter();
    let mut all = None;
    for (column, part) in key.iter().zip(parts) {
        let value = column_of(build, relation, column);
        if let Some(ExactKey { find: Some(find), .. }) = (build.dialect.writes.exact_key)(column)
            && let Some(exact) = exact_parts.next()
        {
            all = Some(build.and(all, binder.bind_with_names(find, &[("v", value), ("s", part), ("x", exact)])?)?);
            continue;
        }
        all = Some(build.and(all, build.binary(Op::Eq, value, part)?)?);
        if !has_exact_part(build.dialect, column)
            && let Some(exact) = told_apart(binder, value, column)?
        {
            all = Some(build.and(all, build.binary(Op::Eq, exact, part)?)?);
        }
    }
    all.ok_or_else(|| not_a_table(build.span))
}

/// Holds for the rows that have one of these keys, and perhaps for others whose keys compare as equal. A key may lack
/// its exact parts.
pub(super) fn has_keys<'a>(
    binder: &mut Binder<'a>,
    relation: &'a Relation<'a>,
    key: &[&'a Column],
    keys: &[&'a [Value]],
) -> Result<Expr<'a>> {
    let build = binder.build_for_target(Span::default());
    if let [column] = key
        && keys.len() > 1
        && keys.iter().all(|parts| parts.len() == 1)
    {
        let list: Vec<_> = keys.iter().map(|parts| parameter(build, column, &parts[0])).collect();
        let subject = column_of(build, relation, column);
        return Ok(build.node(Kind::InList(build.operator(Op::In)?, subject, build.slice(&list))));
    }
    // Not a list of tuples: MySQL compares those as decimals, which fails near the top of BIGINT UNSIGNED.
    let mut any = None;
    for parts in keys {
        let one = if parts.len() > key.len() {
            let shown = key.iter().zip(*parts).map(|(column, part)| parameter(build, column, part));
            let exact = parts[key.len()..].iter().map(|part| parameter(build, exact_column(part), part));
            same_key(binder, relation, key, &shown.chain(exact).collect::<Vec<_>>())?
        } else {
            let mut all = None;
            for (column, part) in key.iter().zip(*parts) {
                let equal = build.binary(Op::Eq, column_of(build, relation, column), parameter(build, column, part))?;
                all = Some(build.and(all, equal)?);
            }
            all.ok_or_else(|| not_a_table(build.span))?
        };
        any = Some(any.map_or(Ok(one), |any| build.binary(Op::Or, any, one))?);
    }
    any.map_or_else(|| build.binary(Op::Eq, build.integer(1), build.integer(0)), Ok)
}

/// Stands for the column of an exact part, which has none.
fn exact_column(part: &Value) -> &'static Column {
    use std::sync::LazyLock;
    fn of(family: Family) -> Column {
        Column { ty: Type::of(family), ..Column::default() }
    }
    static COLUMNS: LazyLock<[Column; 3]> =
        LazyLock::new(|| [Family::Integer, Family::Decimal, Family::Binary].map(of));
    let [integer, decimal, binary] = &*COLUMNS;
    match part {
        Value::Integer(_) => integer,
        Value::Binary(_) => binary,
        _ => decimal,
    }
}
