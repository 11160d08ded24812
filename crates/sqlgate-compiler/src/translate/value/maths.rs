//! Functions of numbers.

use super::{Emitter, FLOAT, INTEGER, Term, decimal, one_of};
use crate::diagnostic::Result;
use crate::dialect::behaviour::{Decimals, Quotient};
use crate::dialect::construct::Number;
use crate::dialect::meaning::{Meaning, Topic};
use crate::dialect::{Op, Returns};
use crate::types::{Family, Type};
use crate::typing;

impl<'a> Emitter<'a> {
    /// Translates a function of numbers. `returns` is what the source's table says of it. `None` if this form of the
    /// call has no translation.
    pub fn maths(self, function: Number, returns: Returns, args: &[Term<'a>]) -> Result<Option<Term<'a>>> {
        let numbers: Vec<_> = args.iter().map(|arg| self.number(*arg)).collect::<Result<_>>()?;
        if args.iter().any(|arg| arg.string().is_some()) {
            return Ok(None);
        }
        Ok(Some(match (function, &numbers[..]) {
            (Number::Abs, &[x]) => one_of(self.emit_template(Meaning::Abs, x.ty, &[x])?, &[x]),
            (Number::Sign, &[x]) => {
                let sign =
                    self.as_integer(self.emit_template(Meaning::Sign, INTEGER, &[self.round_for_comparison(x)?])?)?;
                self.in_family(
                    sign,
                    if returns == Returns::Argument(0) { x.family() } else { self.result_family(returns, &[x]) },
                )?
            }
            (Number::Floor | Number::Ceiling | Number::Round | Number::Truncate, &[x])
                if x.family() == Family::Integer =>
            {
                self.in_family(x, self.dialect.typing.integer_rounded)?
            }
            (Number::Floor, &[x]) => self.floor_or_ceiling(Meaning::Floor, x)?,
            (Number::Ceiling, &[x]) => self.floor_or_ceiling(Meaning::Ceiling, x)?,
            (Number::Round, &[x]) if x.family() == Family::Decimal => self.round(x, 0)?,
            (Number::Truncate, &[x]) if x.family() == Family::Decimal => self.truncate(x, 0)?,
            (Number::Round | Number::RoundBinary | Number::Truncate, &[x]) => self.round_to_places(function, x, 0)?,
            (Number::Round | Number::RoundBinary | Number::Truncate, &[x, decimal_places]) => {
                match decimal_places.known {
                    Some(decimal_places) => self.round_to_places(function, x, decimal_places)?,
                    None => {
                        return Err(self.refuse(Topic::Numbers, "Rounding to a number of places that is not a literal"));
                    }
                }
            }
            (Number::Remainder, &[a, b]) => self.arithmetic(Op::Modulo, a, b)?,
            (Number::RemainderOrDividend, &[a, b]) => {
                let remainder = self.arithmetic(Op::Modulo, a, b)?;
                self.source_case(&[(self.compare(Op::Eq, b, self.int(0))?, a)], Some(remainder))?
            }
            (Number::Real(meaning, count), _) if numbers.len() == count => {
                self.float_result_as(self.float_function(meaning, &numbers)?, self.result_family(returns, &numbers))
            }
            (Number::Logarithm(meaning), [_]) => {
                self.float_result_as(self.float_function(meaning, &numbers)?, self.result_family(returns, &numbers))
            }
            (Number::Logarithm(_), &[base, x]) if base.known > Some(1) => {
                let [above, below] = [x, base].map(|x| self.float_function(Meaning::Ln, &[x]));
                // PostgreSQL and Oracle compute this in decimals, so that `log(10, 1000)` is 3 and not just under it.
                let exact = self.source.quotient == Quotient::Precise
                    && self.source.decimals == Decimals::Wide
                    && x.family() != Family::Float;
                let family = if exact { Family::Decimal } else { self.result_family(returns, &numbers) };
                self.float_result_as(self.binary(Op::Divide, FLOAT, above?, below?)?, family)
            }
            _ => return Ok(None),
        }))
    }

    fn result_family(self, returns: Returns, args: &[Term<'a>]) -> Family {
        match returns {
            Returns::Fixed(family) => family,
            _ => typing::inexact(self.dialect, args.iter().map(|arg| arg.ty)).family,
        }
    }

    /// A result that the target computes as a float, typed as the source's `family`.
    pub fn float_result_as(self, term: Term<'a>, family: Family) -> Term<'a> {
        if family == Family::Decimal { Term { held_as_float: true, ..term.typed(decimal(None)) } } else { term }
    }

    fn round_to_places(self, function: Number, x: Term<'a>, decimal_places: i64) -> Result<Term<'a>> {
        let result = match (function, x.family()) {
            (Number::RoundBinary, Family::Integer) => return self.as_float(x),
            (Number::RoundBinary, Family::Float) => return self.round_binary(x, decimal_places),
            (Number::RoundBinary, _) => return self.as_float(self.round(x, decimal_places.max(0))?),
            (Number::Truncate, Family::Float) => {
                let cut = self.at_decimal_places(x, decimal_places, |x| {
                    self.emit_template(Meaning::TruncateFloat, FLOAT, &[x])
                })?;
                return Ok(Term { integers: x.integers, ..cut });
            }
            (_, Family::Float) if decimal_places != 0 && !self.source.rounds_floats_scaled => {
                return Err(self.refuse(Topic::Numbers, "Rounding a float to decimal places"));
            }
            (_, Family::Float) => return self.at_decimal_places(x, decimal_places, |x| self.round_float(x)),
            (Number::Truncate, _) => self.truncate(x, decimal_places)?,
            _ => self.round(x, decimal_places)?,
        };
        let scale = typing::scale(x.ty);
        match self.source.quotient {
            _ if x.family() == Family::Integer && self.dialect.typing.integer_rounded == Family::Integer => {
                if decimal_places >= 0 {
                    Ok(x)
                } else {
                    self.as_integer(result)
                }
            }
            Quotient::Precise => Ok(result),
            Quotient::Rounded(_) if scale.is_none() || scale >= result.ty.scale => Ok(result),
            // The result keeps its operand's scale, or gains none.
            _ if scale.is_some() => Ok(result.typed(Type { family: Family::Decimal, ..x.ty })),
            _ => Ok(Term { scale_varies: true, ..result }),
        }
    }

    /// A function of floats, which fails outside its domain as it does in the source.
    pub fn float_function(self, meaning: Meaning, args: &[Term<'a>]) -> Result<Term<'a>> {
        let floats: Vec<_> = args.iter().map(|arg| self.as_float(*arg)).collect::<Result<_>>()?;
        // Firebird takes a negative base only with an exponent of an exact type, so an integer exponent stays one.
        let whole = meaning == Meaning::Power && args[1].family() == Family::Integer;
        let result = if whole {
            self.emit_template(meaning, FLOAT, &[floats[0], args[1]])?
        } else {
            self.emit_template(meaning, FLOAT, &floats)?
        };
        let versus = |index: usize, op, bound| {
            self.compare_natively(op, self.round_for_comparison(args[index])?, self.int(bound))
        };
        let outside = match meaning {
            Meaning::Sqrt => versus(0, Op::Lt, 0)?,
            Meaning::Ln | Meaning::Log10 => versus(0, Op::LtEq, 0)?,
            Meaning::Asin | Meaning::Acos => self.or(versus(0, Op::Lt, -1)?, versus(0, Op::Gt, 1)?)?,
            Meaning::Power => {
                let fractional = match whole {
                    true => self.truth(false),
                    false => self.compare_natively(
                        Op::NotEq,
                        floats[1],
                        self.emit_template(Meaning::Floor, FLOAT, &floats[1..])?,
                    )?,
                };
                let root = self.and(versus(0, Op::Lt, 0)?, fractional)?;
                let undefined = self.or(root, self.and(versus(0, Op::Eq, 0)?, versus(1, Op::Lt, 0)?)?)?;
                return self.fail_if(result, undefined, "the power is not defined");
            }
            _ => return Ok(result),
        };
        match self.source.invalid_is_error {
            true => self.fail_if(result, outside, "the argument is outside the domain of the function"),
            false => self.null_where(outside, result),
        }
    }
}
