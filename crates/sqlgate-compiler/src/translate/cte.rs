//! WITH. Each CTE's query is given its column names, and the columns of a recursive one are cast to types that are wide
//! enough for every step.

use super::Translator;
use super::output::Output;
use super::value::{BIGINT, Emitter, TEXT, Term};
use crate::budget::Meter;
use crate::diagnostic::Result;
use crate::dialect::Feature;
use crate::dialect::meaning::{Meaning, Topic};
use crate::tree::bound::{Body, Cte, From, With};
use crate::tree::expr::SetOperator;
use crate::tree::rewrite::{Rewrite, walk_from};
use crate::types::Family;
use crate::typing;

impl<'a> Translator<'a, '_> {
    pub(super) fn with(&mut self, emitter: Emitter<'a>, with: Option<With<'a>>) -> Result<Option<With<'a>>> {
        let Some(with) = with else { return Ok(None) };
        let mut ctes = Vec::with_capacity(with.ctes.len());
        for cte in with.ctes {
            let (cte, scopes_read) =
                self.tracking_scopes_read(|this| this.cte(this.emitter(cte.query.span), cte, with.recursive))?;
            if scopes_read.any_outside(self.scopes.len())
                && !(emitter.target.nested_with && (emitter.target.correlated_derived)(emitter.server))
            {
                return Err(emitter.refuse(Topic::Queries, "A CTE that reads the query around it"));
            }
            if emitter.target.nested_with {
                ctes.push(cte);
            } else if !self.hoisted.iter().any(|known| known.name == cte.name) {
                emitter.build.meter.charge(self.hoisted.len() / 4)?;
                self.hoisted.push(cte);
            }
        }
        self.recursive |= with.recursive;
        Ok(emitter.target.nested_with.then(|| With { ctes: emitter.build.slice(&ctes), max_recursion: None, ..with }))
    }

    fn cte(&mut self, emitter: Emitter<'a>, cte: &'a Cte<'a>, may_recurse: bool) -> Result<Cte<'a>> {
        if cte.search.is_some() || cte.cycle.is_some() {
            return Err(emitter.refuse(Topic::Queries, "SEARCH or CYCLE"));
        }
        let own: Vec<_> = cte.query.columns.iter().map(|field| field.rendered).collect();
        let before = self.volatile_call_count;
        let recursive = may_recurse && reads(emitter, cte.query.body, cte.name)?;
        let output = if recursive { self.recursive_cte(emitter, cte)? } else { self.query(cte.query)? };
        // Without MATERIALIZED, the target may evaluate the CTE again for each read, and draw other numbers.
        if self.volatile_call_count > before && !emitter.has(Feature::Materialized) {
            return Err(emitter.refuse(Topic::Queries, "A CTE with a random number"));
        }
        let output = self.renamed(emitter, output, &own)?;
        if !recursive {
            self.ctes.insert(cte.name, output.columns);
        }
        let materialized = if self.volatile_call_count > before { Some(true) } else { cte.materialized };
        let materialized = materialized.filter(|_| emitter.has(Feature::Materialized));
        Ok(Cte { query: emitter.build.alloc(output.query), materialized, ..*cte })
    }

    fn recursive_cte(&mut self, emitter: Emitter<'a>, cte: &'a Cte<'a>) -> Result<Output<'a>> {
        let query = cte.query;
        let plain = query.with.is_none() && query.order_by.is_empty() && query.limit.is_none();
        let operation = match query.body {
            Body::SetOperation(operation)
                if plain
                    && operation.operator == SetOperator::Union
                    && (operation.all || emitter.target.recursive_union)
                    && matches!(operation.right, Body::Select(_))
                    && !reads(emitter, operation.left, cte.name)? =>
            {
                operation
            }
            _ => return Err(emitter.refuse(Topic::Queries, "This form of recursion")),
        };
        let first = self.body(emitter, operation.left)?;
        // A recursive UNION takes no tie-breaker column, so its own columns must compare exactly.
        let distinguished = |column: Term<'a>| match operation.all {
            false if emitter.ignored_in_key(column)?.collation => Ok(emitter.uncollated(column)?.typed(column.ty)),
            _ => Ok(column),
        };
        let first = self.project(emitter, first, |_, column| distinguished(widened_for_recursion(emitter, column)?))?;
        let columns = first.columns.iter().map(|column| Term {
            collated: true,
            inexact_collation: column.inexact_collation,
            foreign_collation: column.foreign_collation,
            scale_varies: column.family() == Family::Decimal,
            held_as_float: column.held_as_float,
            ..Term::new(column.expr, column.ty)
        });
        let columns: Vec<_> = columns.collect();
        self.ctes.insert(cte.name, columns.clone());
        let step = self.body(emitter, operation.right)?;
        let step = self.project(emitter, step, |index, column| {
            let model = columns[index];
            let column = if column.family() == Family::Null { emitter.null(model.ty) } else { column };
            let fits = match model.family() {
                Family::Text => column.family().is_text(),
                Family::Decimal => {
                    typing::scale(column.ty).is_some_and(|own| Some(own) <= model.ty.scale)
                        || model.ty.scale.is_none() && column.family().is_number()
                }
                Family::Float => column.family().is_number(),
                family => family == column.family(),
            };
            match (fits, model.family(), model.ty.scale) {
                (false, ..) => {
                    Err(emitter.mismatch(Topic::Queries, "A recursion that changes its types", &[model, column]))
                }
                (_, Family::Decimal, Some(scale)) => emitter.as_decimal(column, scale),
                (_, Family::Float, _) => emitter.as_float(column),
                _ => distinguished(widened_for_recursion(emitter, column)?),
            }
        })?;
        self.combine(emitter, SetOperator::Union, operation.all, [first, step])
    }
}

/// Casts a column of a recursive CTE to a wide type. MySQL takes the column's type from the first branch, and
/// PostgreSQL and SQL Server want the same type in both branches.
fn widened_for_recursion<'a>(emitter: Emitter<'a>, column: Term<'a>) -> Result<Term<'a>> {
    match (column.family(), column.ty.scale) {
        (Family::Text | Family::Char, _) => {
            emitter.emit_template_even_if_null(Meaning::LongText, TEXT, &[emitter.text(column)?])
        }
        (Family::Integer, _) => {
            emitter.emit_template_even_if_null(Meaning::AsInteger, column.ty, &[column.typed(BIGINT)])
        }
        (Family::Decimal, Some(scale)) => emitter.as_decimal(column, scale),
        (Family::Date, _) => emitter.as_date(column),
        (Family::Timestamp, _) => emitter.emit_template_even_if_null(Meaning::AsTimestamp, column.ty, &[column]),
        (Family::Null | Family::Unknown | Family::Decimal, _) => {
            Err(emitter.mismatch(Topic::Queries, "A recursion that starts from a value", &[column]))
        }
        _ => Ok(column),
    }
}

/// Whether `body` reads the CTE called `name`.
fn reads<'a>(emitter: Emitter<'a>, body: Body<'a>, name: &'a str) -> Result<bool> {
    struct Search<'a> {
        meter: &'a Meter<'a>,
        cte_name: &'a str,
        found: bool,
    }

    impl<'a> Rewrite<'a> for Search<'a> {
        fn meter(&self) -> &'a Meter<'a> {
            self.meter
        }

        fn from(&mut self, from: &'a From<'a>) -> Result<&'a From<'a>> {
            self.found |= matches!(from, From::Cte(name, _) if *name == self.cte_name);
            walk_from(self, from)
        }
    }

    let mut search = Search { meter: emitter.build.meter, cte_name: name, found: false };
    search.body(body).map(|_| search.found)
}
