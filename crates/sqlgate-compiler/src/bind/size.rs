//! Refuses a constant that asks the engine to build a very long value, as in `repeat('x', 400000)`. The engine would
//! build one for each row, and an aggregate or a sort would keep them all.
//!
//! A size that comes from a row cannot be known here. Only the engine's own limits bound that.

use super::Binder;
use super::function::span_of;
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::dialect::{Growth, Op};
use crate::tree::bound::{Bound, Callee, Expr};
use crate::tree::expr::{Arg, Call, Kind, Literal, Path, TypeHead, TypeName, TypePart};
use crate::types::{Family, Value};

/// In characters, bytes or elements.
const MAX_SIZE: f64 = 262_144.0;

fn check(size: f64, span: Span) -> Result<()> {
    if size > MAX_SIZE {
        let message = format!("This would build a value of more than {MAX_SIZE} characters or elements");
        return Err(Diagnostic::new("resource.value_size", message).at(span).hint("Ask for a smaller size."));
    }
    Ok(())
}

/// A cast to a type of fixed length pads its value.
pub(super) fn check_type(name: &TypeName<'_>) -> Result<()> {
    let pads = name.ty.family == Family::Char || matches!(name.head, TypeHead::Builtin("BINARY" | "BIT"));
    if pads { check(stated_size(name), name.span) } else { Ok(()) }
}

fn stated_size(name: &TypeName<'_>) -> f64 {
    if let [TypePart::Sizes([size, ..], _), ..] = name.parts { f64::from(*size) } else { 0.0 }
}

impl<'a> Binder<'a> {
    pub(super) fn check_call_size(&self, call: &Call<'a, Bound>, name: Path<'a>) -> Result<()> {
        self.requested_size(call)?.map_or(Ok(()), |size| check(size, span_of(name)))
    }

    /// The size of result that a call's constants ask for, if its function takes one.
    fn requested_size(&self, call: &Call<'a, Bound>) -> Result<Option<f64>> {
        let Callee::Builtin(function) = call.function else { return Ok(None) };
        let Some(growth) = function.growth else { return Ok(None) };
        let number = |index: usize| call.values().nth(index).map_or(Ok(None), |value| self.constant_number(value));
        Ok(match (growth, call.values().next()) {
            (_, None) => None,
            (Growth::Length(index), _) => number(index.into())?,
            (Growth::Repetition, Some(text)) => Some(self.least_length(text)?.max(1.0) * number(1)?.unwrap_or(1.0)),
            (Growth::Widths(opener), Some(format)) => {
                let format = self.constant_text(format).unwrap_or_default();
                self.meter.charge(format.len() / 16)?;
                let mut size = format.split(opener).skip(1).map(field_width).sum();
                // `%*s` and `{:{}}` take their widths from the arguments.
                if format.contains('*') || format.contains(":{") {
                    for value in call.values().skip(1) {
                        size += self.constant_number(value)?.map_or(0.0, f64::abs);
                    }
                }
                Some(size)
            }
            (Growth::TypeSize, _) => {
                call.args.iter().find_map(|arg| if let Arg::Type(name) = arg { Some(stated_size(name)) } else { None })
            }
        })
    }

    /// How long the constants in `expr` make it.
    fn least_length(&self, expr: Expr<'a>) -> Result<f64> {
        self.meter.descend(|| match expr.kind {
            Kind::Call(call) => Ok(self.requested_size(call)?.unwrap_or(0.0)),
            Kind::Binary(op, left, right) if op.op == Op::Concat => {
                Ok(self.least_length(left)? + self.least_length(right)?)
            }
            Kind::Cast { operand, to, .. } if to.ty.family != Family::Char => self.least_length(operand),
            Kind::Cast { to, .. } => Ok(stated_size(to)),
            _ => Ok(self.constant_text(expr).map_or(0, |text| text.chars().count()) as f64),
        })
    }

    /// The value of arithmetic on constants. An array of dimensions gives their product.
    fn constant_number(&self, expr: Expr<'a>) -> Result<Option<f64>> {
        self.meter.descend(|| {
            Ok(match expr.kind {
                Kind::Literal(Literal::Number(digits)) => numeral(digits),
                Kind::Cast { operand, .. } => self.constant_number(operand)?,
                Kind::Prefix(op, operand) if op.op == Op::Plus => self.constant_number(operand)?,
                Kind::Prefix(op, operand) if op.op == Op::Negate => self.constant_number(operand)?.map(|n| -n),
                Kind::Binary(op, left, right) => {
                    let operands = self.constant_number(left)?.zip(self.constant_number(right)?);
                    operands.and_then(|(left, right)| calculate(op.op, left, right))
                }
                Kind::Array(dimensions) => {
                    dimensions.iter().map(|size| self.constant_number(size)).product::<Result<_>>()?
                }
                Kind::Call(call @ Call { function: Callee::Builtin(function), .. })
                    if matches!(function.name, "pow" | "power") =>
                {
                    let operands: Option<Vec<_>> =
                        call.values().map(|n| self.constant_number(n)).collect::<Result<_>>()?;
                    if let Some(&[base, exponent]) = operands.as_deref() { Some(base.powf(exponent)) } else { None }
                }
                _ => match self.argument_value(expr) {
                    Some(Value::Integer(number)) => Some(*number as f64),
                    Some(Value::Float(number)) => Some(*number),
                    Some(Value::Decimal(digits)) => numeral(digits),
                    // The engines convert `'400000'`, and PostgreSQL `'{1000,1000}'` too.
                    _ => self
                        .constant_text(expr)
                        .and_then(|text| text.trim_matches(['{', '}']).split(',').map(numeral).product()),
                },
            })
        })
    }

    fn constant_text(&self, expr: Expr<'a>) -> Option<&'a str> {
        match (expr.kind, self.argument_value(expr)) {
            (Kind::Literal(Literal::String(text) | Literal::Prefixed(_, text)), _) => Some(text),
            (_, Some(Value::Text(text))) => Some(text),
            _ => None,
        }
    }

    fn argument_value(&self, expr: Expr<'a>) -> Option<&'a Value> {
        let Kind::Parameter(name) = expr.kind else { return None };
        let argument = self.options.arguments.iter().find(|argument| argument.name == name)?;
        argument.values.first().map(|parameter| &parameter.value)
    }
}

fn calculate(op: Op, left: f64, right: f64) -> Option<f64> {
    Some(match op {
        Op::Add => left + right,
        Op::Subtract => left - right,
        Op::Multiply => left * right,
        Op::Divide | Op::IntegerDivide if right != 0.0 => left / right,
        Op::Power => left.powf(right),
        Op::ShiftLeft => left * right.exp2(),
        _ => return None,
    })
}

fn numeral(text: &str) -> Option<f64> {
    let digits = text.trim().replace('_', "").to_ascii_lowercase();
    let radix = match digits.get(..2) {
        Some("0x") => 16,
        Some("0o") => 8,
        Some("0b") => 2,
        _ => return digits.parse().ok(),
    };
    u64::from_str_radix(&digits[2..], radix).ok().map(|number| number as f64)
}

/// The largest number in a format's field, given the text after the character that opens it.
fn field_width(field: &str) -> f64 {
    let specifier = field.split(['s', 'I', 'L', '}']).next().unwrap_or_default();
    specifier.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).fold(0.0, f64::max)
}
