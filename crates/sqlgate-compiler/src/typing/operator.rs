//! The types of operators' results.

use super::{BOOLEAN, common, decimal, scale};
use crate::dialect::{Dialect, Op};
use crate::tree::bound::Expr;
use crate::tree::expr::Kind;
use crate::types::Family::{
    Boolean, Date, Decimal, Float, Integer, Interval, Json, Null, Text, Time, Timestamp, TimestampTz,
};
use crate::types::Type;

pub fn unary(op: Op, operand: Type) -> Type {
    match op {
        _ if op.is_test() || op.is_logical() => BOOLEAN,
        Op::Negate | Op::Plus | Op::BitNot if operand.family == Boolean => Type::of(Integer),
        Op::Negate | Op::Plus | Op::BitNot if !operand.family.is_text() => operand,
        Op::OuterJoin => operand,
        _ => Type::UNKNOWN,
    }
}

pub fn binary(dialect: &'static Dialect, op: Op, left: Expr<'_>, right: Expr<'_>) -> Type {
    let a = left.ty.family;
    let b = right.ty.family;
    match op {
        _ if op.is_test() || op.is_logical() => BOOLEAN,
        Op::Add | Op::Subtract | Op::Multiply | Op::Divide | Op::Modulo => {
            arithmetic(dialect, op, operand(left, right), operand(right, left))
        }
        Op::IntegerDivide => Type::of(Integer),
        Op::Power if a != Float && b != Float && (a == Decimal || b == Decimal) => decimal(None),
        Op::Power => Type::of(Float),
        // `||` also joins arrays, documents and search vectors, and then a string beside it is read as one of those.
        Op::Concat => {
            let plain = |ty: Type| {
                matches!(ty.family, Null | Boolean | Time)
                    || ty.family.is_text()
                    || ty.family.is_number()
                    || ty.family.is_moment()
            };
            match (plain(left.ty), plain(right.ty)) {
                (true, true) => Type::of(Text),
                (false, false) if a == b => Type::of(a),
                _ => Type::UNKNOWN,
            }
        }
        Op::BitAnd | Op::BitOr | Op::BitXor | Op::ShiftLeft | Op::ShiftRight if a == Integer => left.ty,
        Op::JsonGet if a == Json => left.ty,
        Op::JsonGetText if dialect.typing.mixed_text != crate::dialect::MixedText::Stays => Type::of(Text),
        Op::AtTimeZone if a == Timestamp => Type::of(TimestampTz),
        _ => Type::UNKNOWN,
    }
}

/// A string literal beside a number is that number's type; what another string is depends on its content.
fn operand(this: Expr<'_>, other: Expr<'_>) -> Type {
    let adopts = this.ty.family == Text && other.ty.family.is_number() && matches!(this.kind, Kind::Literal(_));
    if adopts { Type::of(other.ty.family) } else { this.ty }
}

/// The type of `+`, `-`, `*`, `/` or `%`.
pub fn arithmetic(dialect: &'static Dialect, op: Op, left: Type, right: Type) -> Type {
    let rules = dialect.typing;
    let number = |ty: Type| if ty.family == Boolean { Type::of(Integer) } else { ty };
    let left = number(left);
    let right = number(right);
    let sum = matches!(op, Op::Add | Op::Subtract);
    match (left.family, right.family) {
        (Null, _) => right,
        (_, Null) => left,
        (Integer, Integer) if op == Op::Divide && rules.integer_quotient != Integer => Type::of(rules.integer_quotient),
        (Integer, Integer) | (Float, Float) => common(dialect, left, right),
        (Integer | Decimal, Integer | Decimal) => {
            let scales = scale(left).zip(scale(right));
            decimal(match op {
                Op::Divide => None,
                Op::Multiply => scales.and_then(|(a, b)| a.checked_add(b)),
                _ => scales.map(|(a, b)| a.max(b)),
            })
        }
        (a, b) if a.is_number() && b.is_number() => Type::of(Float),
        (a, b) if a.is_text() && b.is_text() && op == Op::Add && rules.plus_concatenates => Type::of(Text),
        (Date, Date) if op == Op::Subtract => Type::of(rules.date_difference),
        (a, b) if a.is_moment() && b.is_moment() && op == Op::Subtract => Type::of(rules.timestamp_difference),
        (Date, Interval) | (Interval, Date) if sum => {
            let whole_days = left.scale == Some(0) || right.scale == Some(0);
            Type::of(if whole_days && rules.days_keep_dates { Date } else { Timestamp })
        }
        (Date, Time) | (Time, Date) if op == Op::Add => Type::of(Timestamp),
        (moment @ (Timestamp | TimestampTz | Time), Interval) | (Interval, moment @ (Timestamp | TimestampTz))
            if sum =>
        {
            Type::of(moment)
        }
        // On MySQL, SQLite and SQL Server, a date plus a number is not known to be a date: MySQL takes the date for the
        // number 20240701.
        (moment, days) | (days, moment)
            if sum && moment.is_moment() && days.is_number() && rules.date_difference.is_number() =>
        {
            Type::of(moment)
        }
        (Interval, Interval) if sum => Type::of(Interval),
        (Interval, factor) | (factor, Interval) if !sum && factor.is_number() => Type::of(Interval),
        _ => Type::UNKNOWN,
    }
}
