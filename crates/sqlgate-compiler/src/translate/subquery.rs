//! Subqueries inside expressions.

use std::cell::Cell;

use super::Translator;
use super::aggregate::AggregateInput;
use super::expr::row;
use super::output::Output;
use super::value::{BOOLEAN, Emitter, INTEGER, IgnoredDifferences, Term};
use crate::diagnostic::Result;
use crate::dialect::meaning::Topic;
use crate::dialect::{Feature, Op};
use crate::tree::bound::{Expr, Query};
use crate::tree::expr::{Kind, Limit, ListKind, Set, SubqueryUse};

impl<'a> Translator<'a, '_> {
    /// A subquery as a value. Of several rows SQLite takes the first, and the other engines fail, so a translation from
    /// or to SQLite adds a limit or a check.
    pub(super) fn scalar_subquery(&mut self, emitter: Emitter<'a>, query: &'a Query<'a>) -> Result<Term<'a>> {
        let before = self.volatile_call_count;
        let mut output = self.query(query)?;
        if !emitter.source.takes_first_row {
            output = output.unordered();
        }
        if output.columns.len() != 1 {
            return Err(emitter.refuse(Topic::Queries, "A subquery of several columns as a value"));
        }
        match (output.at_most_one_row, emitter.source.takes_first_row, emitter.target.takes_first_row) {
            (false, true, false) => {
                if output.query.limit.is_some() {
                    output = self.wrap_in_select(emitter, output)?;
                }
                let first = Limit { count: Some(emitter.int(1).expr), offset: None, percent: false, with_ties: false };
                output.query.limit = Some(emitter.build.alloc(first));
                output = self.keeping_order(emitter, output, query)?;
            }
            (false, false, true) => {
                let (from, columns) = self.as_derived_table(emitter, output)?;
                let several =
                    emitter.compare_natively(Op::Gt, AggregateInput::all(emitter).count(None)?, emitter.int(1))?;
                let only = emitter.fail_if(
                    AggregateInput::all(emitter).extreme("min", columns[0])?,
                    several,
                    "the subquery gives more than one row",
                )?;
                output = Output::select(emitter, &[emitter.result_value(only)?], &[], Some(from), None);
            }
            _ => {}
        }
        let column = output.columns[0];
        let query = emitter.build.alloc(output.query);
        let term = column.read_through(emitter.node(Kind::Subquery(SubqueryUse::Scalar, query), column.ty));
        Ok(Term { volatile_calls: self.volatile_calls_since(before), ..term.or_null() })
    }

    /// Refuses a subquery whose ORDER BY was dropped for having no limit, as it is on SQL Server, now that the order
    /// must choose its first row.
    fn keeping_order(&self, emitter: Emitter<'a>, output: Output<'a>, written: &Query<'a>) -> Result<Output<'a>> {
        match written.order_by.is_empty() || !output.query.order_by.is_empty() {
            true => Ok(output),
            false => Err(emitter.refuse(Topic::Queries, "Taking the first row of a subquery that has no LIMIT 1")),
        }
    }

    /// `left op ANY (query)`.
    pub(super) fn quantified(
        &mut self,
        emitter: Emitter<'a>,
        op: Op,
        left: Expr<'a>,
        query: &'a Query<'a>,
    ) -> Result<Term<'a>> {
        let subjects = self.exprs(row(left).map_or_else(|| vec![left], <[_]>::to_vec))?;
        // The left operands are translated first, so that what they read does not make the subquery count as
        // correlated.
        self.tracking_scopes_read(|this| this.against_rows(emitter, op, &subjects, query)).map(|(test, _)| test)
    }

    fn against_rows(
        &mut self,
        emitter: Emitter<'a>,
        op: Op,
        subjects: &[Term<'a>],
        query: &'a Query<'a>,
    ) -> Result<Term<'a>> {
        let before = self.volatile_call_count;
        let mut output = self.query(query)?.unordered();
        if output.columns.len() != subjects.len() || subjects.len() > 1 && op != Op::Eq {
            return Err(emitter.refuse(Topic::Queries, "This comparison of a row with a subquery"));
        }
        let converted: Vec<_> = subjects.iter().copied().map(Cell::new).collect();
        let ignored_by_column = vec![Cell::new(IgnoredDifferences::NONE); subjects.len()];
        let convert = |index: usize, column| {
            let mut pair = [subjects[index], column];
            emitter.check_order(op, &pair)?;
            ignored_by_column[index].set(emitter.comparable(&mut pair)?);
            converted[index].set(pair[0]);
            Ok(pair[1])
        };
        output.columns.iter().enumerate().try_for_each(|(index, column)| convert(index, *column).map(drop))?;
        let native = match subjects.len() {
            1 => op == Op::Eq || emitter.has(Feature::Quantified),
            _ => emitter.has(Feature::RowValues),
        };
        let typeless = subjects.iter().chain(&output.columns).any(|term| term.is_null());
        let inexact = ignored_by_column.iter().any(|ignored| ignored.get() != IgnoredDifferences::NONE);
        if !native || typeless || inexact && op != Op::Eq {
            return self.quantified_with_exists(emitter, op, subjects, output, before);
        }
        if output.query.limit.is_some() && !emitter.target.limit_in_membership {
            output = self.wrap_in_select(emitter, output)?;
        }
        let mut output = self.project(emitter, output, convert)?;
        let mut subjects: Vec<_> = converted.iter().map(Cell::get).collect();
        let strict = |terms: &[Term<'a>]| -> Result<Vec<_>> {
            ignored_by_column
                .iter()
                .zip(terms)
                .map(|(ignored, term)| emitter.strict_column(ignored.get(), *term))
                .collect()
        };
        if inexact && emitter.has(Feature::RowValues) && subjects.iter().all(|subject| subject.is_column()) {
            // The plain values stay, so that an index can serve the comparison.
            output = self.widen(emitter, output, strict)?;
            subjects.extend(strict(&subjects)?);
        } else if inexact {
            output = self.project(emitter, output, |index, column| {
                emitter.strict_column(ignored_by_column[index].get(), column)
            })?;
            subjects = strict(&subjects)?;
        }
        let left = match subjects[..] {
            [only] => only.expr,
            _ => emitter.node(Kind::List(ListKind::Tuple, emitter.exprs(&subjects)), BOOLEAN),
        };
        let query = emitter.build.alloc(output.query);
        let kind = match op {
            Op::Eq => Kind::InQuery(emitter.operator(Op::In)?, left, query),
            _ => Kind::Quantified { op: emitter.operator(op)?, all: false, left, set: Set::Query(query) },
        };
        let test = emitter.predicate(kind, &subjects)?;
        Ok(Term {
            constant: false,
            confuses_null_and_false: true,
            volatile_calls: test.volatile_calls | self.volatile_calls_since(before),
            ..test.or_null()
        })
    }

    /// `ANY` written with EXISTS: true if the comparison holds for some row, else NULL if it is NULL for some row, else
    /// false.
    fn quantified_with_exists(
        &mut self,
        emitter: Emitter<'a>,
        op: Op,
        subjects: &[Term<'a>],
        output: Output<'a>,
        before: u32,
    ) -> Result<Term<'a>> {
        if self.volatile_call_count > before
            || subjects.iter().any(|subject| subject.volatile_calls != 0 || subject.aggregated)
        {
            return Err(emitter.refuse(Topic::Queries, "ANY or ALL with an aggregate or a random number"));
        }
        let (from, columns) = self.as_derived_table(emitter, output)?;
        let mut pairs = subjects.iter().zip(columns);
        let test = pairs.try_fold(emitter.truth(true), |all, (subject, column)| {
            emitter.and(all, emitter.compare(op, *subject, column)?)
        })?;
        let exists = |filter| {
            Ok(Output::select(emitter, &[emitter.int(1)], &[], Some(from), Some(emitter.condition(filter)?))
                .exists(emitter))
        };
        if !test.nullable {
            return exists(test);
        }
        let branches =
            [(exists(test)?, emitter.int(1)), (exists(emitter.null_test(Op::IsNull, test)?)?, emitter.null(INTEGER))];
        Ok(Term {
            confuses_null_and_false: true,
            ..emitter.compare_natively(Op::Eq, emitter.case(&branches, emitter.int(0))?, emitter.int(1))?
        })
    }
}
