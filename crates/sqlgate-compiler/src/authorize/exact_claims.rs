//! Makes a row filter's `=` and `IN` with a text claim exact. On a column that ignores case, the tenant `acme` would
//! otherwise see the rows of `ACME`.
//!
//! `tenant = claim` becomes `tenant = claim AND exact(tenant) = claim`, of which an index serves the first half.
//! A negated test is left alone, since there the collation hides more rows.

use super::claims::unusable_claim;
use super::uses::Uses;
use crate::budget::Meter;
use crate::compile::Options;
use crate::diagnostic::Result;
use crate::dialect::behaviour::Padding;
use crate::dialect::meaning::Meaning;
use crate::dialect::{Op, SQLITE};
use crate::schema::Collation;
use crate::tree::bound::{Callee, Expr, Reference};
use crate::tree::build::Build;
use crate::tree::expr::{self, Arg, Call, Kind, Literal};
use crate::tree::map::Map;
use crate::tree::rewrite::{Rewrite, walk_expr};
use crate::types::{Family, Type};
use crate::{Argument, CLAIM_PREFIX, Value};

/// Firebird has no form for text of any length, which a translation would need. No claim is longer than this.
const FIREBIRD_UNCOLLATED: &str = "(CAST($1 AS VARCHAR(8191) CHARACTER SET UTF8) COLLATE UCS_BASIC)";

/// `filter` with its comparisons of text claims made exact.
pub(crate) fn with_exact_claims<'a>(build: Build<'a>, options: &'a Options<'a>, filter: Expr<'a>) -> Result<Expr<'a>> {
    if options.grant.claims.is_empty() {
        return Ok(filter);
    }
    ExactClaims { build, options }.map_expr(filter)
}

struct ExactClaims<'a> {
    build: Build<'a>,
    options: &'a Options<'a>,
}

impl<'a> ExactClaims<'a> {
    fn text_claim(&self, expr: Expr<'a>) -> Option<&'a Argument> {
        let Kind::Parameter(name) = expr.kind else { return None };
        self.options.grant.claims.iter().find(|claim| claim.name == name && expr.ty.family.is_text())
    }

    /// Whether the engine may take different texts of `subject` for equal, apart from its own padding.
    fn is_loose(&self, subject: Expr<'a>) -> Result<bool> {
        let default = self.build.dialect.behaviour.collation;
        let collation_of = |expr: Expr<'a>| match expr.kind {
            Kind::Name(Reference::Column(_, field)) => field.column.and_then(|column| column.collation),
            _ => None,
        };
        if let Some(collation) = collation_of(subject) {
            return Ok(collation != Collation::Exact);
        }
        let columns = Uses::of(self.build.meter, subject)?.columns;
        let has_loose_column = columns.iter().any(|(column, _)| match column.kind {
            Kind::Name(Reference::Column(_, field)) if field.column.is_none() => true,
            _ => collation_of(column).is_some_and(|collation| collation != Collation::Exact),
        });
        // SQLite does not tell the collation of a view's column.
        let may_be_loose = default != Collation::Exact || self.build.dialect == &SQLITE || has_loose_column;
        Ok(subject.ty.family.is_text() && may_be_loose)
    }

    fn uncollated(&self, subject: Expr<'a>) -> Expr<'a> {
        let template = (self.build.dialect.behaviour.template)(Meaning::Uncollated, self.options.server());
        let call = Call {
            function: Callee::Template(Meaning::Uncollated, template.unwrap_or(FIREBIRD_UNCOLLATED)),
            parentheses: true,
            distinct: false,
            args: self.build.slice(&[Arg::Value(subject)]),
            clauses: &[],
            filter: None,
            over: None,
        };
        let kind = Kind::Call(self.build.alloc(call));
        self.build.alloc(expr::Expr { kind, span: subject.span, ty: Type::of(Family::Text) })
    }

    /// `test`, which finds `subject` among `values`, with further conditions if a text claim is among those.
    fn exactly(&self, test: Expr<'a>, subject: Expr<'a>, values: &'a [Expr<'a>]) -> Result<Expr<'a>> {
        let build = self.build;
        let (claimed, others): (Vec<_>, Vec<_>) = values.iter().partition(|value| self.text_claim(value).is_some());
        // A collation that the filter states is the administrator's choice.
        if claimed.is_empty() || matches!(subject.kind, Kind::Collate(..)) {
            return Ok(test);
        }
        let is_in = |subject, list: &[Expr<'a>]| {
            build.operator(Op::In).map(|op| build.node(Kind::InList(op, subject, build.slice(list))))
        };
        let mut exact = None;
        if self.is_loose(subject)? {
            exact = Some(is_in(self.uncollated(subject), &claimed)?);
        }
        // No collation of these engines heeds trailing spaces, so neither side may have any.
        if build.dialect.behaviour.padding == Padding::Always && subject.ty.family.is_text() {
            let is_padded = |claim: &&Argument| {
                claim.values.iter().any(|it| matches!(&it.value, Value::Text(text) if text.ends_with(' ')))
            };
            if let Some(claim) = claimed.iter().filter_map(|value| self.text_claim(value)).find(is_padded) {
                return Err(unusable_claim(claim.name.trim_start_matches(CLAIM_PREFIX)));
            }
            if subject.ty.family == Family::Text {
                let padded = build.node(Kind::Literal(Literal::String("% ")));
                exact = Some(build.and(exact, build.binary(Op::NotLike, subject, padded)?)?);
            }
        }
        let Some(mut exact) = exact else { return Ok(test) };
        if !others.is_empty() {
            exact = build.binary(Op::Or, exact, is_in(subject, &others)?)?;
        }
        build.and(Some(test), exact)
    }
}

impl<'a> Rewrite<'a> for ExactClaims<'a> {
    fn meter(&self) -> &'a Meter<'a> {
        self.build.meter
    }

    fn expr(&mut self, expr: Expr<'a>) -> Result<Expr<'a>> {
        match expr.kind {
            Kind::Prefix(op, _) | Kind::InQuery(op, ..) if matches!(op.op, Op::Not | Op::NotIn) => Ok(expr),
            Kind::Binary(op, left, right) if op.op == Op::Eq && self.text_claim(right).is_some() => {
                self.exactly(expr, left, self.build.slice(&[right]))
            }
            Kind::Binary(op, left, right) if op.op == Op::Eq && self.text_claim(left).is_some() => {
                self.exactly(expr, right, self.build.slice(&[left]))
            }
            Kind::InList(op, subject, list) if op.op == Op::In => self.exactly(expr, subject, list),
            _ => walk_expr(self, expr),
        }
    }
}
