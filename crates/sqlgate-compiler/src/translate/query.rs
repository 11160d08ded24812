//! Queries, set operations and VALUES.

use super::Translator;
use super::order::Sorting;
use super::output::{Output, numbered};
use super::value::{Flaw, Term, Writer, one_of};
use crate::diagnostic::Result;
use crate::dialect::meaning::{Meaning, Topic};
use crate::dialect::{Feature, Op};
use crate::tree::bound::{Body, Expr, Query, Select, SetOperation};
use crate::tree::expr::{Distinct, SetOperator};
use crate::types::Type;

impl<'a> Translator<'a, '_> {
    pub(super) fn query(&mut self, query: &'a Query<'a>) -> Result<Output<'a>> {
        self.query_of(query, &[])
    }

    pub(super) fn query_of(&mut self, query: &'a Query<'a>, assigned: &[Type]) -> Result<Output<'a>> {
        let w = self.writer(query.span);
        if query.order_siblings || !query.serialize.is_empty() {
            return Err(w.refuse(Topic::Documents, "FOR XML, FOR JSON or ORDER SIBLINGS BY"));
        }
        let outermost = self.nesting == 0;
        self.nesting += 1;
        self.queries += 1;
        let translate = |this: &mut Self| {
            let with = this.with(w, query.with)?;
            let (output, sorting) = match query.body {
                Body::Select(select) => this.select(select, query.order_by, assigned)?,
                body => {
                    let output = this.body(w, body)?;
                    let sorting = Sorting::by_place(w, query.order_by, output.columns.len())?;
                    (output, sorting)
                }
            };
            let limit = query.limit.map(|limit| this.limit(w, limit)).transpose()?.flatten();
            let mut output = this.arrange(w, output, sorting, limit, outermost)?;
            if with.is_some() {
                if output.query.with.is_some() {
                    output = this.wrap(w, output)?;
                }
                output.query.with = with;
            }
            // VALUES names its columns itself.
            let names: Vec<_> = query.columns.iter().map(|field| field.rendered).collect();
            if outermost { this.renamed(w, output, &names) } else { Ok(output) }
        };
        let (output, _) = w.build.meter.descend(|| self.reaching(translate))?;
        self.nesting -= 1;
        Ok(output)
    }

    pub(super) fn body(&mut self, w: Writer<'a>, body: Body<'a>) -> Result<Output<'a>> {
        match body {
            Body::Select(select) => {
                let (output, sorting) = self.select(select, &[], &[])?;
                let limit = select.top.map(|limit| self.limit(w, limit)).transpose()?.flatten();
                self.arrange(w, output, sorting, limit, false)
            }
            Body::Values(rows) => self.values(w, rows),
            Body::Nested(query) => self.query(query),
            Body::SetOperation(operation) => w.build.meter.descend(|| {
                let w = self.writer(operation.span);
                let (left, right) = (self.body(w, operation.left)?, self.body(w, operation.right)?);
                self.set_operation(w, operation.operator, operation.all, [left, right])
            }),
        }
    }

    pub(super) fn set_operation(
        &mut self,
        w: Writer<'a>,
        operator: SetOperator,
        all: bool,
        [left, right]: [Output<'a>; 2],
    ) -> Result<Output<'a>> {
        let pairs = left.columns.iter().zip(&right.columns);
        let shared = pairs.map(|(a, b)| w.shared(&[*a, *b])).collect::<Result<Vec<_>>>()?;
        let compares = !all || operator != SetOperator::Union;
        let conform = |place: usize, column| match w.conform(column, shared[place])? {
            column if compares && w.is_unfit_key(column) => w.key(column),
            column => Ok(column),
        };
        let (left, right) = (self.project(w, left, conform)?, self.project(w, right, conform)?);
        let left = self.project(w, left, |place, column| {
            let meets_null = operator != SetOperator::Union && right.columns[place].nullable && !column.is_null();
            let expr = if meets_null { w.say(Meaning::Nullable, column.ty, &[column])?.expr } else { column.expr };
            Ok(Term { expr, ..column })
        })?;
        let native = match operator {
            SetOperator::Union => true,
            SetOperator::Intersect => w.has(Feature::Intersect),
            SetOperator::Except => w.has(Feature::Except) || w.has(Feature::Minus),
        };
        if all && operator != SetOperator::Union && !w.has(Feature::IntersectExceptAll) {
            return Err(w.refuse(Topic::Queries, "INTERSECT ALL or EXCEPT ALL"));
        }
        let is_trimmed = left.columns.iter().chain(&right.columns).any(|column| w.needs_trimming(*column));
        match (native, compares) {
            (_, true) if is_trimmed && operator == SetOperator::Union => {
                let rows = self.combine(w, operator, true, [left, right])?;
                let rows = self.wrap(w, rows)?;
                self.distinct(w, rows)
            }
            (_, true) if is_trimmed && !all => self.by_membership(w, operator, [left, right]),
            (true, true) => self.combine_strictly(w, operator, all, [left, right]),
            (true, false) => self.combine(w, operator, all, [left, right]),
            (false, _) => self.by_membership(w, operator, [left, right]),
        }
    }

    /// As [`Translator::combine`], with a further column for each one in which the target would merge different texts.
    fn combine_strictly(
        &mut self,
        w: Writer<'a>,
        operator: SetOperator,
        all: bool,
        [left, right]: [Output<'a>; 2],
    ) -> Result<Output<'a>> {
        let pairs = left.columns.iter().zip(&right.columns);
        let keys: Vec<_> = pairs.map(|(a, b)| Term { constant: false, ..one_of(*a, &[*a, *b]) }).collect();
        self.labels.grouped |= keys.iter().any(|key| w.needs_folding(*key));
        let flaws = keys.iter().map(|key| w.flaw_as_key(*key)).collect::<Result<Vec<_>>>()?;
        if flaws.iter().all(|flaw| *flaw == Flaw::NONE) {
            return self.combine(w, operator, all, [left, right]);
        }
        let strict = |columns: &[Term<'a>]| {
            let flawed = flaws.iter().zip(columns).filter(|(flaw, _)| **flaw != Flaw::NONE);
            flawed.map(|(flaw, column)| w.strict_column(*flaw, *column)).collect()
        };
        let sides = [self.widen(w, left, strict)?, self.widen(w, right, strict)?];
        let wide = self.combine(w, operator, all, sides)?;
        self.narrow(w, wide, keys.len())
    }

    /// The target's own set operation, over columns that already have the same types.
    pub(super) fn combine(
        &mut self,
        w: Writer<'a>,
        operator: SetOperator,
        all: bool,
        sides: [Output<'a>; 2],
    ) -> Result<Output<'a>> {
        let [left, right] = sides.map(|side| match side.is_bare() && !matches!(side.query.body, Body::Values(_)) {
            true => Ok(side),
            false => self.wrap(w, side),
        });
        let (left, right) = (left?, right?);
        let columns: Vec<_> = left.columns.iter().zip(&right.columns).map(|(a, b)| one_of(*a, &[*a, *b])).collect();
        let operation =
            SetOperation { operator, all, left: left.query.body, right: right.query.body, span: w.build.span };
        Ok(Output::compound(w, Body::SetOperation(w.build.alloc(operation)), &columns, &left.names()))
    }

    /// `SELECT DISTINCT * FROM left WHERE [NOT] EXISTS (the same row in right)`.
    fn by_membership(
        &mut self,
        w: Writer<'a>,
        operator: SetOperator,
        [left, right]: [Output<'a>; 2],
    ) -> Result<Output<'a>> {
        let names = left.names();
        let ((from, columns), (other, candidates)) = (self.derive(w, left)?, self.derive(w, right)?);
        let mut pairs = columns.iter().zip(candidates);
        let same = pairs.try_fold(w.truth(true), |all, (a, b)| w.and(all, w.compare(Op::NotDistinct, *a, b)?))?;
        let found = Output::select(w, &[w.int(1)], &[], Some(other), Some(w.condition(same)?)).exists(w);
        let select = w.build.select(&[], Some(from), Some(w.negated_if(operator == SetOperator::Except, found)?.expr));
        self.distinct(w, Output::of(w, Select { distinct: Distinct::Rows, ..select }, &columns, &names))
    }

    fn values(&mut self, w: Writer<'a>, rows: &'a [&'a [Expr<'a>]]) -> Result<Output<'a>> {
        let width = rows.first().map_or(0, |row| row.len());
        let mut columns: Vec<Vec<Term<'a>>> = Vec::with_capacity(width);
        for place in 0..width {
            let column = self.exprs(rows.iter().filter_map(|row| row.get(place).copied()))?;
            self.labels.note(column.iter().copied());
            let column = w.unified(&column)?;
            columns.push(column.into_iter().map(|value| w.stored(value)).collect::<Result<_>>()?);
        }
        if rows.iter().any(|row| row.len() != width) || rows.len() > 250 && !w.build.dialect.spelling.values_query {
            return Err(w.refuse(Topic::Queries, "VALUES with uneven rows or more than 250"));
        }
        let row = |place| w.exprs(&columns.iter().map(|column| column[place]).collect::<Vec<_>>());
        let rows = w.build.slice(&(0..rows.len()).map(row).collect::<Vec<_>>());
        let columns: Vec<_> = columns.iter().map(|column| one_of(column[0], column)).collect();
        Ok(Output::compound(w, Body::Values(rows), &columns, &numbered(w, width)))
    }
}
