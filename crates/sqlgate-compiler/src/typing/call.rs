//! The types of functions' results.

use super::{common_of, decimal, integer, operator};
use crate::dialect::{Dialect, Op, Returns};
use crate::tree::bound::{Bound, Callee};
use crate::tree::expr::{Arg, Call, Kind, Literal};
use crate::types::Family::{Binary, Boolean, Date, Decimal, Float, Integer, Interval, Null, Text, Timestamp};
use crate::types::Type;

pub fn result(dialect: &'static Dialect, call: &Call<'_, Bound>) -> Type {
    let Callee::Builtin(function) = call.function else { return Type::UNKNOWN };
    let rules = dialect.typing;
    let types = || call.values().map(|value| value.ty);
    let argument = |index: u8| types().nth(index.into()).unwrap_or_default();
    let first = argument(0);
    match function.returns {
        Returns::Fixed(Integer) if function.name == "count" => integer(8),
        Returns::Fixed(family) => Type::of(family),
        Returns::Argument(index) => argument(index),
        Returns::Common => common_of(dialect, types()),
        Returns::CommonFrom(index) => common_of(dialect, types().skip(index.into())),
        Returns::Stated(family) => {
            let stated = call.args.iter().find_map(|arg| if let Arg::Type(name) = arg { Some(name.ty) } else { None });
            stated.unwrap_or(Type::of(family))
        }
        Returns::Textual => match first.family {
            family if family.is_text() || family == Null => Type::of(Text),
            Binary => Type::of(Binary),
            _ => Type::UNKNOWN,
        },
        Returns::Sum => sum(dialect, first),
        Returns::Average => match first.family {
            Integer | Boolean => Type::of(rules.integer_average),
            Decimal | Float | Interval => Type::of(first.family),
            _ => Type::UNKNOWN,
        },
        Returns::Inexact => inexact(dialect, types()),
        Returns::Rounded => rounded(dialect, call, first),
        Returns::Moment(index) => match argument(index) {
            Type { family: Date, .. } => Type::of(Timestamp),
            Type { family: Text, .. } => Type::UNKNOWN,
            ty => ty,
        },
        Returns::Shifted if argument(1).family == Integer => first,
        Returns::Shifted => operator::arithmetic(dialect, Op::Add, first, argument(1)),
    }
}

/// The type of `sum` over `operand`.
pub fn sum(dialect: &Dialect, operand: Type) -> Type {
    match (operand.family, dialect.typing.integer_sum) {
        (Integer, None) if operand.size == Some(8) => decimal(Some(0)),
        (Integer | Boolean, Some(Decimal)) => decimal(Some(0)),
        (Integer | Boolean, _) => integer(8),
        (Decimal, _) => decimal(operand.scale),
        (Float | Interval, _) => Type::of(operand.family),
        _ => Type::UNKNOWN,
    }
}

/// The type of a function such as `sqrt`, where that is not always a float.
pub fn inexact(dialect: &'static Dialect, operands: impl IntoIterator<Item = Type>) -> Type {
    match common_of(dialect, operands).family {
        Integer if dialect.typing.integer_rounded == Integer => decimal(None),
        Decimal => decimal(None),
        Integer | Float | Null => Type::of(Float),
        _ => Type::UNKNOWN,
    }
}

fn rounded(dialect: &Dialect, call: &Call<'_, Bound>, operand: Type) -> Type {
    let decimal_places = call.values().nth(1).map(|decimal_places| match decimal_places.kind {
        Kind::Literal(Literal::Number(digits)) => digits.parse().ok(),
        _ => None,
    });
    match (operand.family, decimal_places) {
        (Integer | Boolean, _) if dialect.typing.integer_rounded == Integer => Type::of(Integer),
        (Integer, None) => Type::of(dialect.typing.integer_rounded),
        (Integer | Decimal, decimal_places) => decimal(decimal_places.unwrap_or(Some(0))),
        (family, _) if family.is_text() => Type::UNKNOWN,
        (family, _) => Type::of(family),
    }
}
