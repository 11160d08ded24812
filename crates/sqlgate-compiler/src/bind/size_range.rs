//! What can be proved of a size argument without running it: the range of its value, and whether a row decides it.

use foldhash::HashSet;

use super::Binder;
use crate::budget::Meter;
use crate::diagnostic::Result;
use crate::dialect::{FunctionKind, Op};
use crate::tree::bound::{Body, Bound, Callee, Expr, From, Query, Reference, Select};
use crate::tree::expr::{Call, Kind, Literal, SubqueryUse};
use crate::tree::map::Map;
use crate::tree::rewrite::{Rewrite, walk_expr, walk_from};
use crate::types::{Family, Value};

/// Whole numbers between which a value lies, however the engine rounds. An end that is not known is infinite.
#[derive(Clone, Copy)]
pub(super) struct SizeRange {
    pub low: f64,
    pub high: f64,
}

impl SizeRange {
    const UNKNOWN: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };
    /// Beyond this a float skips whole numbers.
    const LARGEST_EXACT: f64 = 9e15;

    fn spanning(values: &[f64]) -> Self {
        if values.iter().any(|value| value.is_nan() || value.abs() > Self::LARGEST_EXACT) {
            return Self::UNKNOWN;
        }
        let low = values.iter().copied().fold(f64::INFINITY, f64::min);
        let high = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        Self { low: low.floor(), high: high.ceil() }
    }

    fn of_numeral(text: &str) -> Self {
        match numeral(text) {
            // A float may have lost the last digits of a long fraction.
            Some(number) if text.len() > 15 => Self::spanning(&[number - 1.0, number + 1.0]),
            Some(number) => Self::spanning(&[number]),
            None => Self::UNKNOWN,
        }
    }

    pub fn magnitude(self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    /// The range of a function that is monotonic in each operand.
    fn combine(self, other: Self, apply: fn(f64, f64) -> f64) -> Self {
        if self.magnitude().is_infinite() || other.magnitude().is_infinite() {
            return Self::UNKNOWN;
        }
        let corners = [(self.low, other.low), (self.low, other.high), (self.high, other.low), (self.high, other.high)];
        Self::spanning(&corners.map(|(left, right)| apply(left, right)))
    }

    fn calculate(self, op: Op, right: Self) -> Self {
        let neither_is_negative = self.low >= 0.0 && right.low >= 0.0;
        match op {
            Op::Add => self.combine(right, |left, right| left + right),
            Op::Subtract => self.combine(right, |left, right| left - right),
            Op::Multiply => self.combine(right, |left, right| left * right),
            Op::Divide | Op::IntegerDivide if right.low > 0.0 => self.combine(right, |left, right| left / right),
            Op::Modulo => Self::spanning(&[-right.magnitude(), right.magnitude()]),
            Op::Power if neither_is_negative => self.combine(right, f64::powf),
            // A shift can overflow to any smaller value.
            Op::ShiftLeft if neither_is_negative => match self.combine(right, |left, right| left * right.exp2()) {
                shifted if shifted.high <= f64::from(i16::MAX) => shifted,
                shifted => Self { low: -shifted.high, ..shifted },
            },
            _ => Self::UNKNOWN,
        }
    }

    fn product(factors: impl Iterator<Item = Self>) -> Self {
        factors.fold(Self::spanning(&[1.0]), |product, factor| product.calculate(Op::Multiply, factor))
    }
}

impl<'a> Binder<'a> {
    /// The range of `expr` as a number. An array of dimensions gives their product, and NULL counts as small.
    pub(super) fn size_range(&self, expr: Expr<'a>) -> Result<SizeRange> {
        self.meter.descend(|| {
            Ok(match expr.kind {
                Kind::Literal(Literal::Number(digits)) => SizeRange::of_numeral(digits),
                Kind::Literal(Literal::Null | Literal::Boolean(_)) => SizeRange::spanning(&[0.0, 1.0]),
                Kind::Cast { operand, to, .. } if to.ty.family.is_number() || to.ty.family == Family::Array => {
                    // MySQL cuts a value down to fit a decimal, and wraps a negative one that becomes unsigned.
                    match self.size_range(operand)? {
                        range if range.low < 0.0 => SizeRange::UNKNOWN,
                        range if to.ty.family == Family::Decimal => SizeRange { low: 0.0, ..range },
                        range => range,
                    }
                }
                Kind::Prefix(op, operand) if op.op == Op::Plus => self.size_range(operand)?,
                Kind::Prefix(op, operand) if op.op == Op::Negate => {
                    let range = self.size_range(operand)?;
                    SizeRange { low: -range.high, high: -range.low }
                }
                Kind::Binary(op, left, right) => self.size_range(left)?.calculate(op.op, self.size_range(right)?),
                Kind::Array(dimensions) => {
                    SizeRange::product(self.size_ranges(dimensions.iter().copied())?.into_iter())
                }
                Kind::Case(case) => {
                    let results = case.branches.iter().map(|(_, then)| *then).chain(case.otherwise);
                    any_of(&self.size_ranges(results)?)
                }
                Kind::Subquery(SubqueryUse::Scalar, Query { body: Body::Select(Select { items: [item], .. }), .. }) => {
                    self.size_range(item.expr)?
                }
                Kind::Call(call) => self.range_of_call(call)?,
                _ => match (self.argument_value(expr), self.constant_text(expr)) {
                    (Some(Value::Null), _) => SizeRange::spanning(&[0.0]),
                    (Some(Value::Integer(number)), _) => SizeRange::spanning(&[*number as f64]),
                    (Some(Value::Float(number)), _) => SizeRange::spanning(&[*number]),
                    (Some(Value::Decimal(digits)), _) => SizeRange::of_numeral(digits),
                    // The engines convert `'400000'`, and PostgreSQL `'{1000,1000}'` too.
                    (_, Some(text)) => {
                        SizeRange::product(text.trim_matches(['{', '}']).split(',').map(SizeRange::of_numeral))
                    }
                    _ => SizeRange::UNKNOWN,
                },
            })
        })
    }

    fn size_ranges(&self, exprs: impl Iterator<Item = Expr<'a>>) -> Result<Vec<SizeRange>> {
        exprs.map(|expr| self.size_range(expr)).collect()
    }

    fn range_of_call(&self, call: &Call<'a, Bound>) -> Result<SizeRange> {
        let Callee::Builtin(function) = call.function else { return Ok(SizeRange::UNKNOWN) };
        let operands = self.size_ranges(call.values())?;
        let text = call.values().next().and_then(|value| self.constant_text(value));
        Ok(match (function.name, &operands[..]) {
            ("pow" | "power", [base, exponent]) => base.calculate(Op::Power, *exponent),
            ("mod", [dividend, divisor]) => dividend.calculate(Op::Modulo, *divisor),
            ("abs", [value]) => SizeRange { low: 0.0, high: value.magnitude() },
            ("ceil" | "ceiling" | "floor" | "round" | "trunc", [value]) => *value,
            ("rand" | "random", []) => SizeRange::spanning(&[0.0, 1.0]),
            ("coalesce" | "greatest" | "ifnull" | "nvl", _) => any_of(&operands),
            // PostgreSQL skips a NULL here, so only a number that is written out is sure to take part.
            ("least", _) => {
                let written = call
                    .values()
                    .zip(&operands)
                    .filter(|(value, _)| matches!(value.kind, Kind::Literal(Literal::Number(_))));
                let range = any_of(&operands);
                SizeRange { high: written.fold(range.high, |high, (_, bound)| high.min(bound.high)), ..range }
            }
            ("length" | "len" | "char_length" | "character_length", [_]) => {
                text.map_or(SizeRange::UNKNOWN, |text| SizeRange::spanning(&[0.0, text.len() as f64]))
            }
            _ => SizeRange::UNKNOWN,
        })
    }

    /// Whether `expr` reads a table, a row of an enclosing query, or how many rows there are.
    pub(super) fn depends_on_rows(&self, expr: Expr<'a>) -> Result<bool> {
        let mut search = RowSearch { meter: self.meter, own_relations: HashSet::default(), found: false };
        search.map_expr(expr)?;
        Ok(search.found)
    }
}

fn any_of(ranges: &[SizeRange]) -> SizeRange {
    let widen =
        |all: SizeRange, next: SizeRange| SizeRange { low: all.low.min(next.low), high: all.high.max(next.high) };
    ranges.iter().copied().reduce(widen).unwrap_or(SizeRange::UNKNOWN)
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

struct RowSearch<'a> {
    meter: &'a Meter<'a>,
    /// The relations that the expression's own subqueries define.
    own_relations: HashSet<u32>,
    found: bool,
}

impl<'a> Rewrite<'a> for RowSearch<'a> {
    fn meter(&self) -> &'a Meter<'a> {
        self.meter
    }

    fn expr(&mut self, expr: Expr<'a>) -> Result<Expr<'a>> {
        self.found |= match expr.kind {
            Kind::Name(Reference::Column(relation, _) | Reference::Row(relation)) => {
                !self.own_relations.contains(&relation.id)
            }
            Kind::Name(_) => true,
            // `count(*)`, `row_number()`, and Oracle's `LEVEL`.
            Kind::Call(call @ Call { function: Callee::Builtin(function), .. }) => {
                matches!(function.name, "count" | "level" | "rownum")
                    || function.kind_of(call) == FunctionKind::Window && call.values().next().is_none()
            }
            _ => false,
        };
        walk_expr(self, expr)
    }

    fn from(&mut self, from: &'a From<'a>) -> Result<&'a From<'a>> {
        match from {
            From::Table(_) | From::Cte(..) => self.found = true,
            From::Derived(derived) => drop(self.own_relations.insert(derived.relation.id)),
            From::Function(function) => drop(self.own_relations.insert(function.relation.id)),
            From::OneRow(_) | From::Join(_) | From::Pivot(_) => {}
        }
        walk_from(self, from)
    }
}
