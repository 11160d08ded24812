//! Subqueries inside expressions.

use std::cell::Cell;

use super::Translator;
use super::aggregate::Rows;
use super::expr::row;
use super::output::Output;
use super::value::{BOOLEAN, Flaw, INTEGER, Term, Writer};
use crate::diagnostic::Result;
use crate::dialect::meaning::Topic;
use crate::dialect::{Feature, Op};
use crate::tree::bound::{Expr, Query};
use crate::tree::expr::{Kind, Limit, ListKind, Set, SubqueryUse};

impl<'a> Translator<'a, '_> {
    pub(super) fn scalar_subquery(&mut self, w: Writer<'a>, query: &'a Query<'a>) -> Result<Term<'a>> {
        let before = self.draws;
        let mut output = self.query(query)?;
        if !w.source.takes_first_row {
            output = output.unordered();
        }
        if output.columns.len() != 1 {
            return Err(w.refuse(Topic::Queries, "A subquery of several columns as a value"));
        }
        match (output.single, w.source.takes_first_row, w.target.takes_first_row) {
            (false, true, false) => {
                if output.query.limit.is_some() {
                    output = self.wrap(w, output)?;
                }
                let first = Limit { count: Some(w.int(1).expr), offset: None, percent: false, with_ties: false };
                output.query.limit = Some(w.build.alloc(first));
                output = self.keeping_order(w, output, query)?;
            }
            (false, false, true) => {
                let (from, columns) = self.derive(w, output)?;
                let several = w.test(Op::Gt, Rows::all(w).count(None)?, w.int(1))?;
                let only = w.unless(
                    Rows::all(w).extreme("min", columns[0])?,
                    several,
                    "the subquery gives more than one row",
                )?;
                output = Output::select(w, &[w.stored(only)?], &[], Some(from), None);
            }
            _ => {}
        }
        let (column, query) = (output.columns[0], w.build.alloc(output.query));
        let term = column.through(w.node(Kind::Subquery(SubqueryUse::Scalar, query), column.ty));
        Ok(Term { volatile: self.drawn_since(before), ..term.or_null() })
    }

    /// A target that drops the order of a subquery without a limit has dropped the one that now picks the row.
    fn keeping_order(&self, w: Writer<'a>, output: Output<'a>, written: &Query<'a>) -> Result<Output<'a>> {
        match written.order_by.is_empty() || !output.query.order_by.is_empty() {
            true => Ok(output),
            false => Err(w.refuse(Topic::Queries, "Taking the first row of a subquery that has no LIMIT 1")),
        }
    }

    /// `left op ANY (query)`.
    pub(super) fn quantified(
        &mut self,
        w: Writer<'a>,
        op: Op,
        left: Expr<'a>,
        query: &'a Query<'a>,
    ) -> Result<Term<'a>> {
        let subjects = self.exprs(row(left).map_or_else(|| vec![left], <[_]>::to_vec))?;
        // What the subjects read does not make the subquery a correlated one.
        self.reaching(|this| this.against_rows(w, op, &subjects, query)).map(|(test, _)| test)
    }

    fn against_rows(&mut self, w: Writer<'a>, op: Op, subjects: &[Term<'a>], query: &'a Query<'a>) -> Result<Term<'a>> {
        let before = self.draws;
        let mut output = self.query(query)?.unordered();
        if output.columns.len() != subjects.len() || subjects.len() > 1 && op != Op::Eq {
            return Err(w.refuse(Topic::Queries, "This comparison of a row with a subquery"));
        }
        let converted: Vec<_> = subjects.iter().copied().map(Cell::new).collect();
        let flaws = vec![Cell::new(Flaw::NONE); subjects.len()];
        let convert = |place: usize, column| {
            let mut pair = [subjects[place], column];
            w.check_order(op, &pair)?;
            flaws[place].set(w.comparable(&mut pair)?);
            converted[place].set(pair[0]);
            Ok(pair[1])
        };
        output.columns.iter().enumerate().try_for_each(|(place, column)| convert(place, *column).map(drop))?;
        let native = match subjects.len() {
            1 => op == Op::Eq || w.has(Feature::Quantified),
            _ => w.has(Feature::RowValues),
        };
        let typeless = subjects.iter().chain(&output.columns).any(|term| term.is_null());
        let flawed = flaws.iter().any(|flaw| flaw.get() != Flaw::NONE);
        if !native || typeless || flawed && op != Op::Eq {
            return self.by_existence(w, op, subjects, output, before);
        }
        if output.query.limit.is_some() && !w.target.limit_in_membership {
            output = self.wrap(w, output)?;
        }
        let mut output = self.project(w, output, convert)?;
        let mut subjects: Vec<_> = converted.iter().map(Cell::get).collect();
        let strict = |terms: &[Term<'a>]| -> Result<Vec<_>> {
            flaws.iter().zip(terms).map(|(flaw, term)| w.strict_column(flaw.get(), *term)).collect()
        };
        if flawed && w.has(Feature::RowValues) && subjects.iter().all(|subject| subject.is_column()) {
            // The plain values stay, so that an index can serve the comparison.
            output = self.widen(w, output, strict)?;
            subjects.extend(strict(&subjects)?);
        } else if flawed {
            output = self.project(w, output, |place, column| w.strict_column(flaws[place].get(), column))?;
            subjects = strict(&subjects)?;
        }
        let left = match subjects[..] {
            [only] => only.expr,
            _ => w.node(Kind::List(ListKind::Tuple, w.exprs(&subjects)), BOOLEAN),
        };
        let query = w.build.alloc(output.query);
        let kind = match op {
            Op::Eq => Kind::InQuery(w.operator(Op::In)?, left, query),
            _ => Kind::Quantified { op: w.operator(op)?, all: false, left, set: Set::Query(query) },
        };
        let test = w.predicate(kind, &subjects)?;
        Ok(Term { constant: false, rough: true, volatile: test.volatile | self.drawn_since(before), ..test.or_null() })
    }

    /// True if the comparison holds for a row; otherwise NULL if it is NULL for one.
    fn by_existence(
        &mut self,
        w: Writer<'a>,
        op: Op,
        subjects: &[Term<'a>],
        output: Output<'a>,
        before: u32,
    ) -> Result<Term<'a>> {
        if self.draws > before || subjects.iter().any(|subject| subject.volatile != 0 || subject.aggregated) {
            return Err(w.refuse(Topic::Queries, "ANY or ALL with an aggregate or a random number"));
        }
        let (from, columns) = self.derive(w, output)?;
        let mut pairs = subjects.iter().zip(columns);
        let test =
            pairs.try_fold(w.truth(true), |all, (subject, column)| w.and(all, w.compare(op, *subject, column)?))?;
        let exists = |filter| Ok(Output::select(w, &[w.int(1)], &[], Some(from), Some(w.condition(filter)?)).exists(w));
        if !test.nullable {
            return exists(test);
        }
        let branches = [(exists(test)?, w.int(1)), (exists(w.null_test(Op::IsNull, test)?)?, w.null(INTEGER))];
        Ok(Term { rough: true, ..w.test(Op::Eq, w.case(&branches, w.int(0))?, w.int(1))? })
    }
}
