//! Queries, set operations and VALUES.

use super::Translator;
use super::order::{Nesting, Sorting};
use super::output::{Output, numbered};
use super::value::{Emitter, IgnoredDifferences, Term, one_of};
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
        let emitter = self.emitter(query.span);
        if query.order_siblings || !query.serialize.is_empty() {
            return Err(emitter.refuse(Topic::Documents, "FOR XML, FOR JSON or ORDER SIBLINGS BY"));
        }
        let nesting = if self.nesting == 0 { Nesting::Outermost } else { Nesting::Inner };
        self.nesting += 1;
        self.query_count += 1;
        let translate = |this: &mut Self| {
            let with = this.with(emitter, query.with)?;
            let (output, sorting) = match query.body {
                Body::Select(select) => this.select(select, query.order_by, assigned)?,
                body => {
                    let output = this.body(emitter, body)?;
                    let sorting = Sorting::of_set_operation(emitter, query.order_by, output.columns.len())?;
                    (output, sorting)
                }
            };
            let limit = query.limit.map(|limit| this.limit(emitter, limit)).transpose()?.flatten();
            let mut output = this.sort_and_limit(emitter, output, sorting, limit, nesting)?;
            if with.is_some() {
                if output.query.with.is_some() {
                    output = this.wrap_in_select(emitter, output)?;
                }
                output.query.with = with;
            }
            // VALUES names its columns itself.
            let names: Vec<_> = query.columns.iter().map(|field| field.rendered).collect();
            if nesting == Nesting::Outermost { this.renamed(emitter, output, &names) } else { Ok(output) }
        };
        let (output, _) = emitter.build.meter.descend(|| self.tracking_scopes_read(translate))?;
        self.nesting -= 1;
        Ok(output)
    }

    pub(super) fn body(&mut self, emitter: Emitter<'a>, body: Body<'a>) -> Result<Output<'a>> {
        match body {
            Body::Select(select) => {
                let (output, sorting) = self.select(select, &[], &[])?;
                let limit = select.top.map(|limit| self.limit(emitter, limit)).transpose()?.flatten();
                self.sort_and_limit(emitter, output, sorting, limit, Nesting::Inner)
            }
            Body::Values(rows) => self.values(emitter, rows),
            Body::Nested(query) => self.query(query),
            Body::SetOperation(operation) => emitter.build.meter.descend(|| {
                let emitter = self.emitter(operation.span);
                let left = self.body(emitter, operation.left)?;
                let right = self.body(emitter, operation.right)?;
                self.set_operation(emitter, operation.operator, operation.all, [left, right])
            }),
        }
    }

    pub(super) fn set_operation(
        &mut self,
        emitter: Emitter<'a>,
        operator: SetOperator,
        all: bool,
        [left, right]: [Output<'a>; 2],
    ) -> Result<Output<'a>> {
        let pairs = left.columns.iter().zip(&right.columns);
        let shared = pairs.map(|(a, b)| emitter.shared(&[*a, *b])).collect::<Result<Vec<_>>>()?;
        let compares = !all || operator != SetOperator::Union;
        let conform = |index: usize, column| match emitter.conform(column, shared[index])? {
            column if compares && emitter.needs_key_conversion(column) => emitter.key(column),
            column => Ok(column),
        };
        let left = self.project(emitter, left, conform)?;
        let right = self.project(emitter, right, conform)?;
        let left = self.project(emitter, left, |index, column| {
            let meets_null = operator != SetOperator::Union && right.columns[index].nullable && !column.is_null();
            let expr = if meets_null {
                emitter.emit_template(Meaning::Nullable, column.ty, &[column])?.expr
            } else {
                column.expr
            };
            Ok(Term { expr, ..column })
        })?;
        let native = match operator {
            SetOperator::Union => true,
            SetOperator::Intersect => emitter.has(Feature::Intersect),
            SetOperator::Except => emitter.has(Feature::Except) || emitter.has(Feature::Minus),
        };
        if all && operator != SetOperator::Union && !emitter.has(Feature::IntersectExceptAll) {
            return Err(emitter.refuse(Topic::Queries, "INTERSECT ALL or EXCEPT ALL"));
        }
        let is_trimmed = left.columns.iter().chain(&right.columns).any(|column| emitter.needs_trimming(*column));
        match (native, compares) {
            (_, true) if is_trimmed && operator == SetOperator::Union => {
                let rows = self.union_all(emitter, [left, right])?;
                let rows = self.wrap_in_select(emitter, rows)?;
                self.distinct(emitter, rows)
            }
            (_, true) if is_trimmed && !all => self.emulate_with_exists(emitter, operator, [left, right]),
            (true, true) => self.combine_strictly(emitter, operator, all, [left, right]),
            (true, false) => self.combine(emitter, operator, all, [left, right]),
            (false, _) => self.emulate_with_exists(emitter, operator, [left, right]),
        }
    }

    /// As [`Translator::combine`], with a further column for each one in which the target would merge different texts.
    fn combine_strictly(
        &mut self,
        emitter: Emitter<'a>,
        operator: SetOperator,
        all: bool,
        [left, right]: [Output<'a>; 2],
    ) -> Result<Output<'a>> {
        let pairs = left.columns.iter().zip(&right.columns);
        let keys: Vec<_> = pairs.map(|(a, b)| Term { constant: false, ..one_of(*a, &[*a, *b]) }).collect();
        self.result_literals.grouped |= keys.iter().any(|key| emitter.needs_folding(*key));
        let ignored_by_column = keys.iter().map(|key| emitter.ignored_in_key(*key)).collect::<Result<Vec<_>>>()?;
        if ignored_by_column.iter().all(|ignored| *ignored == IgnoredDifferences::NONE) {
            return self.combine(emitter, operator, all, [left, right]);
        }
        let strict = |columns: &[Term<'a>]| {
            let inexact =
                ignored_by_column.iter().zip(columns).filter(|(ignored, _)| **ignored != IgnoredDifferences::NONE);
            inexact.map(|(ignored, column)| emitter.strict_column(*ignored, *column)).collect()
        };
        let sides = [self.widen(emitter, left, strict)?, self.widen(emitter, right, strict)?];
        let wide = self.combine(emitter, operator, all, sides)?;
        self.narrow(emitter, wide, keys.len())
    }

    /// The target's own set operation, over columns that already have the same types.
    pub(super) fn combine(
        &mut self,
        emitter: Emitter<'a>,
        operator: SetOperator,
        all: bool,
        sides: [Output<'a>; 2],
    ) -> Result<Output<'a>> {
        let [left, right] = sides.map(|side| match side.is_bare() && !matches!(side.query.body, Body::Values(_)) {
            true => Ok(side),
            false => self.wrap_in_select(emitter, side),
        });
        let left = left?;
        let right = right?;
        let columns: Vec<_> = left.columns.iter().zip(&right.columns).map(|(a, b)| one_of(*a, &[*a, *b])).collect();
        let operation =
            SetOperation { operator, all, left: left.query.body, right: right.query.body, span: emitter.build.span };
        Ok(Output::compound(emitter, Body::SetOperation(emitter.build.alloc(operation)), &columns, &left.names()))
    }

    pub(super) fn union_all(&mut self, emitter: Emitter<'a>, sides: [Output<'a>; 2]) -> Result<Output<'a>> {
        let all = true;
        self.combine(emitter, SetOperator::Union, all, sides)
    }

    /// `SELECT DISTINCT * FROM left WHERE [NOT] EXISTS (the same row in right)`.
    fn emulate_with_exists(
        &mut self,
        emitter: Emitter<'a>,
        operator: SetOperator,
        [left, right]: [Output<'a>; 2],
    ) -> Result<Output<'a>> {
        let names = left.names();
        let (from, columns) = self.as_derived_table(emitter, left)?;
        let (other, candidates) = self.as_derived_table(emitter, right)?;
        let mut pairs = columns.iter().zip(candidates);
        let same = pairs
            .try_fold(emitter.truth(true), |all, (a, b)| emitter.and(all, emitter.compare(Op::NotDistinct, *a, b)?))?;
        let found = Output::select(emitter, &[emitter.int(1)], &[], Some(other), Some(emitter.condition(same)?))
            .exists(emitter);
        let select = emitter.build.select(
            &[],
            Some(from),
            Some(emitter.negated_if(operator == SetOperator::Except, found)?.expr),
        );
        self.distinct(emitter, Output::of(emitter, Select { distinct: Distinct::Rows, ..select }, &columns, &names))
    }

    fn values(&mut self, emitter: Emitter<'a>, rows: &'a [&'a [Expr<'a>]]) -> Result<Output<'a>> {
        let width = rows.first().map_or(0, |row| row.len());
        let mut columns: Vec<Vec<Term<'a>>> = Vec::with_capacity(width);
        for index in 0..width {
            let column = self.exprs(rows.iter().filter_map(|row| row.get(index).copied()))?;
            self.result_literals.note(column.iter().copied());
            let column = emitter.unified(&column)?;
            columns.push(column.into_iter().map(|value| emitter.result_value(value)).collect::<Result<_>>()?);
        }
        if rows.iter().any(|row| row.len() != width) || rows.len() > 250 && !emitter.build.dialect.spelling.values_query
        {
            return Err(emitter.refuse(Topic::Queries, "VALUES with uneven rows or more than 250"));
        }
        let row = |index| emitter.exprs(&columns.iter().map(|column| column[index]).collect::<Vec<_>>());
        let rows = emitter.build.slice(&(0..rows.len()).map(row).collect::<Vec<_>>());
        let columns: Vec<_> = columns.iter().map(|column| one_of(column[0], column)).collect();
        Ok(Output::compound(emitter, Body::Values(rows), &columns, &numbered(emitter, width)))
    }
}
