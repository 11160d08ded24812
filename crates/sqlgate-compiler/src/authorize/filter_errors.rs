//! Finds row filters whose own errors could quote a row that they hide.
//!
//! A filter runs on every row, so `CAST(code AS integer) = 7` can fail with `invalid input: "a hidden value"`. No fence
//! prevents that, and the engine's words are withheld instead.

use crate::budget::Meter;
use crate::diagnostic::Result;
use crate::dialect::meaning::Meaning;
use crate::dialect::{Op, Volatility};
use crate::tree::bound::{Callee, Expr};
use crate::tree::expr::{Call, Kind};
use crate::tree::map::Map;
use crate::tree::rewrite::{Rewrite, walk_expr};

/// These take any text without an error.
const TOTAL_ON_TEXT: [&str; 6] = ["coalesce", "lower", "ltrim", "rtrim", "trim", "upper"];

/// Whether `filter` converts or computes anything, in its subqueries too.
pub(super) fn can_quote_a_row<'a>(meter: &'a Meter<'a>, filter: Expr<'a>) -> Result<bool> {
    let mut search = Search { meter, found: false };
    search.map_expr(filter)?;
    Ok(search.found)
}

struct Search<'a> {
    meter: &'a Meter<'a>,
    found: bool,
}

impl<'a> Rewrite<'a> for Search<'a> {
    fn meter(&self) -> &'a Meter<'a> {
        self.meter
    }

    fn expr(&mut self, expr: Expr<'a>) -> Result<Expr<'a>> {
        let is_safe = match expr.kind {
            Kind::Literal(_) | Kind::Typed(..) | Kind::Name(_) | Kind::Parameter(_) | Kind::Subquery(..) => true,
            Kind::Postfix(..) => true,
            Kind::Prefix(op, operand) => op.op == Op::Not || is_constant(operand),
            Kind::Cast { operand, .. } | Kind::Interval(operand, _) => is_constant(operand),
            Kind::Binary(op, ..) if matches!(op.op, Op::And | Op::Or) => true,
            Kind::Binary(op, left, right) if op.op.is_test() => !converts_text(left, right),
            Kind::Binary(_, left, right) => is_constant(left) && is_constant(right),
            Kind::Between { subject, low, high, .. } => !converts_text(subject, low) && !converts_text(subject, high),
            Kind::InList(_, subject, list) => !list.iter().any(|item| converts_text(subject, item)),
            Kind::InQuery(_, subject, query) => {
                query.columns.iter().all(|field| field.ty.family.is_text() == subject.ty.family.is_text())
            }
            Kind::Call(Call { function: Callee::Template(Meaning::Uncollated, _), .. }) => true,
            Kind::Call(call) => {
                let takes_text = call.values().all(|value| value.ty.family.is_text());
                is_constant(expr)
                    || takes_text && matches!(call.function, Callee::Builtin(it) if TOTAL_ON_TEXT.contains(&it.name))
            }
            _ => false,
        };
        self.found |= !is_safe;
        walk_expr(self, expr)
    }
}

/// Whether it reads no row: a literal, a parameter or the clock.
fn is_constant(expr: Expr<'_>) -> bool {
    let is_written = |expr: Expr<'_>| matches!(expr.kind, Kind::Literal(_) | Kind::Typed(..) | Kind::Parameter(_));
    match expr.kind {
        Kind::Call(call) => {
            matches!(call.function, Callee::Builtin(function) if function.volatility_of(call) == Volatility::Clock)
                && call.values().all(is_written)
        }
        Kind::Interval(amount, _) => is_written(amount),
        _ => is_written(expr),
    }
}

/// Whether comparing them may convert a row's text to the other's type, as SQL Server, Oracle and Firebird do.
fn converts_text(left: Expr<'_>, right: Expr<'_>) -> bool {
    let converts = |text: Expr<'_>, other: Expr<'_>| {
        text.ty.family.is_text() && !is_constant(text) && (other.ty.family.is_number() || other.ty.family.is_moment())
    };
    converts(left, right) || converts(right, left)
}
