//! Arithmetic with the source's types, its digits and its answer to a divisor of zero.
//!
//! | Source | `7 / 2` | Scale of a decimal quotient | `1 / 0` |
//! |---|---|---|---|
//! | PostgreSQL | 3 | Fifteen digits or more | An error |
//! | MySQL | 3.5000 | The dividend's and four more | NULL |
//! | SQLite | 3 | It is a float | NULL |
//! | Firebird | 3 | The sum of both scales | An error |
//! | SQL Server | 3 | Six or more, by precision | An error |
//! | Oracle | 3.5 | Fifteen digits or more | An error |

use super::{BIGINT, Emitter, ExcessDigits, FLOAT, INTEGER, Integers, Term, decimal};
use crate::diagnostic::Result;
use crate::dialect::behaviour::{Decimals, Quotient};
use crate::dialect::meaning::{Meaning, Topic};
use crate::dialect::{MixedText, Op};
use crate::tree::bound::{Callee, Expr};
use crate::tree::expr::{Kind, Literal};
use crate::types::{Family, Type};
use crate::typing;

/// On Firebird and SQL Server, a decimal with a larger scale has too few digits before the point, so it is computed as
/// a float.
const MAX_NARROW_SCALE: u8 = 6;

impl<'a> Emitter<'a> {
    /// `+`, `-` or `*` on integers that translation itself computes with.
    pub fn calculate(self, op: Op, left: Term<'a>, right: Term<'a>) -> Result<Term<'a>> {
        let folded = left.known.zip(right.known).and_then(|(a, b)| match op {
            Op::Add => a.checked_add(b),
            Op::Subtract => a.checked_sub(b),
            _ => a.checked_mul(b),
        });
        match folded {
            Some(value) => Ok(self.int(value)),
            None if right.known == Some((op == Op::Multiply).into()) => Ok(left),
            None => self.binary(op, INTEGER, self.signed(left)?, self.signed(right)?),
        }
    }

    pub fn plus(self, term: Term<'a>, value: i64) -> Result<Term<'a>> {
        self.calculate(if value < 0 { Op::Subtract } else { Op::Add }, term, self.int(value.saturating_abs()))
    }

    pub fn minus(self, left: Term<'a>, right: Term<'a>) -> Result<Term<'a>> {
        self.calculate(Op::Subtract, left, right)
    }

    pub fn times(self, term: Term<'a>, value: i64) -> Result<Term<'a>> {
        self.calculate(Op::Multiply, term, self.int(value))
    }

    /// The whole quotient or the remainder of an integer by a positive constant.
    pub fn divide_by_constant(self, meaning: Meaning, term: Term<'a>, divisor: i64) -> Result<Term<'a>> {
        self.emit_template(meaning, term.ty, &[term, self.int(divisor)])
    }

    pub fn at_least(self, term: Term<'a>, floor: i64) -> Result<Term<'a>> {
        self.if_else(self.compare_natively(Op::Lt, term, self.int(floor))?, self.int(floor), term)
    }

    fn signed(self, term: Term<'a>) -> Result<Term<'a>> {
        if term.unsigned { Ok(self.as_integer(term)?.typed(term.ty)) } else { Ok(term) }
    }

    /// An integer in a type that has room for whatever the source's has.
    fn wide(self, term: Term<'a>) -> Result<Term<'a>> {
        let short = self.target.narrow_integers && (!self.source.narrow_integers || term.ty.size != Some(4));
        if short { self.emit_template(Meaning::AsInteger, term.ty, &[term]) } else { Ok(term) }
    }

    /// An operand of arithmetic. MySQL and Firebird read a string there as a float, and the others as the number that
    /// it spells.
    fn operand(self, term: Term<'a>) -> Result<Term<'a>> {
        let float = term.string().is_some() && self.dialect.typing.mixed_text == MixedText::Wins;
        if float { self.as_float(term) } else { self.signed(self.number(term)?) }
    }

    /// Unary `-` or `+`.
    pub fn sign(self, op: Op, term: Term<'a>) -> Result<Term<'a>> {
        let term = self.operand(term)?;
        match term.known.and_then(i64::checked_neg) {
            _ if op == Op::Plus || term.is_null() => Ok(term),
            Some(value) => Ok(self.int(value).typed(term.ty)),
            None => Ok(Term { expr: self.node(Kind::Prefix(self.operator(op)?, term.expr), term.ty), ..term }),
        }
    }

    /// The source's binary operator on numbers.
    pub fn arithmetic(self, op: Op, left: Term<'a>, right: Term<'a>) -> Result<Term<'a>> {
        let left = self.operand(left)?;
        let right = self.operand(right)?;
        let ty = typing::arithmetic(self.dialect, op, left.ty, right.ty);
        let whole = left.family() == Family::Integer && right.family() == Family::Integer;
        let integers = left.integers().min(right.integers());
        match op {
            Op::Add | Op::Subtract | Op::Multiply if whole => {
                let wide = if left.known.is_some() && right.known.is_some() { left } else { self.wide(left)? };
                match self.calculate(op, wide, right)? {
                    folded if folded.known.is_some() || left.known.is_none() => {
                        Ok(Term { as_stored: false, ..folded.typed(ty) })
                    }
                    _ => self.binary(op, ty, self.wide(left)?, right),
                }
            }
            Op::Add | Op::Subtract | Op::Multiply if ty.family == Family::Float => {
                let result = self.binary(op, ty, self.beside_float(left)?, self.beside_float(right)?)?;
                let sums = op != Op::Multiply && integers != Integers::None;
                Ok(Term { integers: if sums { left.integers().max(right.integers()) } else { integers }, ..result })
            }
            Op::Add | Op::Subtract | Op::Multiply => self.on_decimals(op, ty, left, right),
            Op::Divide if !whole && integers == Integers::Any && self.source.decimals == Decimals::Floats => {
                let refusal = self.refuse(Topic::Numbers, "Dividing a value that is an integer only in some rows");
                Err(refusal.hint("It would be cut to an integer there. Multiply the dividend by 1.0 first."))
            }
            Op::Divide if ty.family == Family::Float => {
                let left = self.as_float(left)?;
                let result = self.divide(left, self.beside_float(right)?, |a, b| self.binary(op, FLOAT, a, b))?;
                Ok(Term { integers, ..result })
            }
            Op::Divide if ty.family == Family::Decimal => {
                self.divide(left, right, |a, b| self.source_quotient(a, b, self.quotient_scale(left, right)))
            }
            Op::Divide | Op::IntegerDivide if whole => {
                let ty = Type { family: Family::Integer, ..ty };
                self.divide(left, right, |a, b| self.emit_template(Meaning::WholeQuotient, ty, &[a, b]))
            }
            Op::IntegerDivide if left.family() != Family::Float && right.family() != Family::Float => {
                self.divide(left, right, |a, b| self.as_integer(self.truncate(self.quotient(a, b)?, 0)?))
            }
            Op::Modulo if whole => self.divide(left, right, |a, b| self.emit_template(Meaning::Remainder, ty, &[a, b])),
            // The last digit of a quotient can decide between no remainder and nearly the whole divisor.
            Op::Modulo
                if ty.family == Family::Decimal
                    && self.source.fraction_remainders
                    && [left, right].iter().all(|term| term.as_stored || typing::scale(term.ty).is_some()) =>
            {
                self.divide(self.round_to_scale(left)?, self.round_to_scale(right)?, |a, b| {
                    self.decimal_remainder(ty, a, b)
                })
            }
            Op::BitAnd | Op::BitOr if whole => {
                // An unsigned result differs only if both operands of AND, or either of OR, can be negative.
                let positive = [left, right].map(|term| term.known.is_some_and(|value| value >= 0));
                if self.source.unsigned_results && !(positive.contains(&true) && op == Op::BitAnd) {
                    return Err(self.refuse(Topic::Numbers, "A bit operation with an unsigned result"));
                }
                self.emit_template(
                    if op == Op::BitAnd { Meaning::BitAnd } else { Meaning::BitOr },
                    BIGINT,
                    &[left, right],
                )
            }
            _ => Err(self.mismatch(Topic::Numbers, "This operator", &[left, right])),
        }
    }

    fn beside_float(self, term: Term<'a>) -> Result<Term<'a>> {
        if term.family() == Family::Decimal { self.as_float(term) } else { Ok(term) }
    }

    fn on_decimals(self, op: Op, ty: Type, left: Term<'a>, right: Term<'a>) -> Result<Term<'a>> {
        let leaves_too_few_digits = self.target.decimals == Decimals::Narrow && ty.scale > Some(MAX_NARROW_SCALE);
        // A decimal of scale 0 may be held as an integer, which could overflow where the source's decimal cannot.
        let first = match leaves_too_few_digits
            || left.held_as_float != right.held_as_float && self.target.decimals == Decimals::Wide
        {
            true => self.floating(left)?,
            false if ty.scale == Some(0) && self.target.narrow_integers => {
                self.emit_template(Meaning::AsDecimal, left.ty, &[left, self.int(0)])?
            }
            false => left,
        };
        let result = self.binary(op, Type { size: result_precision(op, left, right), ..ty }, first, right)?;
        let float_error =
            if result.held_as_float && ty.scale.is_some() { ExcessDigits::FloatError } else { ExcessDigits::None };
        Ok(Term {
            excess_digits: float_error.max(left.excess_digits).max(right.excess_digits),
            scale_varies: left.scale_varies || right.scale_varies,
            ..result
        })
    }

    /// A decimal, held as a float.
    pub fn floating(self, term: Term<'a>) -> Result<Term<'a>> {
        if term.held_as_float {
            return Ok(term);
        }
        Ok(Term {
            held_as_float: true,
            ..self.emit_template(Meaning::AsFloat, decimal(typing::scale(term.ty)), &[term])?
        })
    }

    /// Runs `operation`, giving a zero divisor the effect that it has in the source.
    pub fn divide(
        self,
        left: Term<'a>,
        right: Term<'a>,
        operation: impl FnOnce(Term<'a>, Term<'a>) -> Result<Term<'a>>,
    ) -> Result<Term<'a>> {
        let right = self.round_for_comparison(right)?;
        if is_never_zero(right.expr) || right.is_null() || self.source.invalid_is_error && self.target.invalid_is_error
        {
            return operation(left, right);
        }
        let result = operation(left, self.null_at(right, 0)?)?;
        if !self.source.invalid_is_error {
            return Ok(result);
        }
        let zero = self.compare_natively(Op::Eq, right, self.int(0))?;
        let fails = if left.nullable { self.and(zero, self.null_test(Op::IsNotNull, left)?)? } else { zero };
        self.fail_if(result, fails, "division by zero")
    }

    /// A quotient of exact numbers, to fifteen digits or more.
    pub fn quotient(self, left: Term<'a>, right: Term<'a>) -> Result<Term<'a>> {
        let float = left.held_as_float || right.held_as_float || self.target.decimals != Decimals::Wide;
        // Whole numbers are exact as floats, so that equal quotients come out as equal floats.
        let decimal_places =
            [left, right].map(|term| typing::scale(term.ty).filter(|_| term.excess_digits != ExcessDigits::Kept));
        let operands = match decimal_places {
            [Some(a), Some(b)] if float && (1..=9).contains(&a.max(b)) => {
                let whole = |term: Term<'a>| match term.known {
                    Some(_) => self.times(term, 10_i64.pow(a.max(b).into())),
                    None => self.emit_template(
                        Meaning::RoundFloat,
                        FLOAT,
                        &[self.shifted(term, 10_f64.powi(a.max(b).into()))?],
                    ),
                };
                [whole(left)?, whole(right)?]
            }
            _ => [left, right],
        };
        if self.target.decimals == Decimals::Wide && float {
            return self.binary(Op::Divide, decimal(None), self.floating(operands[0])?, operands[1]);
        }
        Ok(Term { held_as_float: float, ..self.emit_template(Meaning::Quotient, decimal(None), &operands)? })
    }

    /// A quotient with the digits that the source keeps.
    pub fn source_quotient(self, left: Term<'a>, right: Term<'a>, scale: Option<u8>) -> Result<Term<'a>> {
        let quotient = self.quotient(left, right)?;
        match (scale.filter(|scale| *scale < 15), self.source.quotient) {
            (None, _) | (_, Quotient::Precise) => Ok(quotient),
            // MySQL divides nine digits at a time. At a scale of nine it has no further digit to round by, and
            // truncates.
            (Some(scale), Quotient::Rounded(_)) if scale != 9 || typing::scale(right.ty) != Some(0) => {
                self.round(quotient, scale.into())
            }
            (Some(scale), _) => self.truncate(quotient, scale.into()),
        }
    }

    pub fn quotient_scale(self, left: Term<'a>, right: Term<'a>) -> Option<u8> {
        let own = typing::scale(left.ty)?;
        match self.source.quotient {
            Quotient::Precise => None,
            Quotient::Rounded(more) => own.checked_add(more),
            Quotient::Cut => own.checked_add(typing::scale(right.ty)?),
            // https://learn.microsoft.com/sql/t-sql/data-types/precision-scale-and-length-transact-sql
            Quotient::ByPrecision => {
                let wanted = (u16::from(own) + precision(right)? + 1).max(6);
                let before = precision(left)?.checked_sub(own.into())? + u16::from(typing::scale(right.ty)?);
                wanted.min(38_u16.saturating_sub(before).max(6)).try_into().ok()
            }
        }
    }

    fn decimal_remainder(self, ty: Type, left: Term<'a>, right: Term<'a>) -> Result<Term<'a>> {
        if self.target.fraction_remainders && !left.held_as_float && !right.held_as_float {
            return Ok(Term {
                scale_varies: left.scale_varies || right.scale_varies,
                ..self.emit_template(Meaning::Remainder, ty, &[left, right])?
            });
        }
        let times = self.truncate(self.quotient(left, right)?, 0)?;
        self.arithmetic(Op::Subtract, left, self.arithmetic(Op::Multiply, times, right)?)
    }
}

fn is_never_zero(divisor: Expr<'_>) -> bool {
    let value = |expr: Expr<'_>| match expr.kind {
        Kind::Literal(Literal::Number(digits)) => digits.parse::<f64>().ok(),
        _ => None,
    };
    match divisor.kind {
        Kind::Call(call) if matches!(call.function, Callee::Builtin(function) if function.name == "nullif") => {
            call.values().nth(1).and_then(value) == Some(0.0)
        }
        Kind::Prefix(_, operand) => value(operand).is_some_and(|value| value != 0.0),
        _ => value(divisor).is_some_and(|value| value != 0.0),
    }
}

/// The digits that an exact number's type holds.
pub(super) fn precision(term: Term<'_>) -> Option<u16> {
    match (term.family(), term.known, term.ty.size) {
        (Family::Decimal, _, size) => size,
        (_, Some(value), _) => (value.unsigned_abs().checked_ilog10().unwrap_or(0) + 1).try_into().ok(),
        (_, _, Some(1)) => Some(3),
        (_, _, Some(2)) => Some(5),
        (_, _, Some(8)) => Some(19),
        _ => Some(10),
    }
}

fn result_precision(op: Op, left: Term<'_>, right: Term<'_>) -> Option<u16> {
    let digits = |term: Term<'_>| precision(term).zip(typing::scale(term.ty).map(u16::from));
    let (p, s) = digits(left)?;
    let (q, t) = digits(right)?;
    let sum = p.saturating_sub(s).max(q.saturating_sub(t)) + s.max(t);
    Some(if op == Op::Multiply { p.saturating_add(q) } else { sum }.min(37) + 1)
}
