//! Brings a value in a preview as near as a SELECT can to what its column would store, so that an approver sees
//! `11.06` where `11.055` is assigned. The command that runs leaves such conversions to the engine.

use super::freeze::type_name;
use crate::diagnostic::Result;
use crate::dialect::Op;
use crate::dialect::writes::Conversion;
use crate::schema::{Column, Table};
use crate::tree::bound::Expr;
use crate::tree::build::Build;
use crate::tree::expr::{Kind, Literal, TypeHead};
use crate::types::Family;

/// A value with the column that it is for.
pub(super) type Assigned<'a> = (Expr<'a>, &'a Column);

/// The family that decides how a value is converted.
pub(super) fn family_of(value: Expr<'_>) -> Family {
    match (value.ty.family, value.kind) {
        // Such as 0x1F.
        (Family::Unknown, Kind::Literal(Literal::Number(_))) => Family::Other,
        (family, _) => family,
    }
}

pub(super) fn converted<'a>(
    build: Build<'a>,
    table: &'a Table,
    value: Expr<'a>,
    column: &'a Column,
) -> Result<Expr<'a>> {
    if matches!(value.kind, Kind::Literal(Literal::Null)) {
        return Ok(value);
    }
    let cast =
        |operand, head| build.node(Kind::Cast { operand, to: type_name(build, head, column.ty), or_null: false });
    let steps = (build.dialect.writes.conversion)(column, family_of(value));
    steps.into_iter().try_fold(value, |value, step| match step {
        Conversion::Call(name) => build.call(name, &[value]),
        Conversion::Cast(name) => Ok(cast(value, TypeHead::Catalog(build.meter.arena.alloc_str(&name)))),
        Conversion::CastToColumn => Ok(cast(value, TypeHead::OfColumn(&table.id.name, &column.name))),
        Conversion::Plus(number) => build.binary(Op::Add, value, build.node(Kind::Literal(Literal::Number(number)))),
    })
}
