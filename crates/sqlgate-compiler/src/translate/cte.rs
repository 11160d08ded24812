//! WITH. Each CTE's query names its own columns, and a recursive one gets types with room for every step.

use super::Translator;
use super::output::Output;
use super::value::{BIGINT, TEXT, Term, Writer};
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
    pub(super) fn with(&mut self, w: Writer<'a>, with: Option<With<'a>>) -> Result<Option<With<'a>>> {
        let Some(with) = with else { return Ok(None) };
        let mut ctes = Vec::with_capacity(with.ctes.len());
        for cte in with.ctes {
            let (cte, reach) = self.reaching(|this| this.cte(this.writer(cte.query.span), cte, with.recursive))?;
            if reach < self.scopes.len() && !(w.target.nested_with && (w.target.correlated_derived)(w.server)) {
                return Err(w.refuse(Topic::Queries, "A CTE that reads the query around it"));
            }
            if w.target.nested_with {
                ctes.push(cte);
            } else if !self.hoisted.iter().any(|known| known.name == cte.name) {
                w.build.meter.charge(self.hoisted.len() / 4)?;
                self.hoisted.push(cte);
            }
        }
        self.recursive |= with.recursive;
        Ok(w.target.nested_with.then(|| With { ctes: w.build.slice(&ctes), max_recursion: None, ..with }))
    }

    fn cte(&mut self, w: Writer<'a>, cte: &'a Cte<'a>, may_recurse: bool) -> Result<Cte<'a>> {
        if cte.search.is_some() || cte.cycle.is_some() {
            return Err(w.refuse(Topic::Queries, "SEARCH or CYCLE"));
        }
        let own: Vec<_> = cte.query.columns.iter().map(|field| field.rendered).collect();
        let (before, recursive) = (self.draws, may_recurse && reads(w, cte.query.body, cte.name)?);
        let output = if recursive { self.recursive_cte(w, cte)? } else { self.query(cte.query)? };
        // Elsewhere a CTE may be evaluated anew for each read.
        if self.draws > before && !w.has(Feature::Materialized) {
            return Err(w.refuse(Topic::Queries, "A CTE with a random number"));
        }
        let output = self.renamed(w, output, &own)?;
        if !recursive {
            self.ctes.insert(cte.name, output.columns);
        }
        let materialized = if self.draws > before { Some(true) } else { cte.materialized };
        let materialized = materialized.filter(|_| w.has(Feature::Materialized));
        Ok(Cte { query: w.build.alloc(output.query), materialized, ..*cte })
    }

    fn recursive_cte(&mut self, w: Writer<'a>, cte: &'a Cte<'a>) -> Result<Output<'a>> {
        let query = cte.query;
        let plain = query.with.is_none() && query.order_by.is_empty() && query.limit.is_none();
        let operation = match query.body {
            Body::SetOperation(operation)
                if plain
                    && operation.operator == SetOperator::Union
                    && (operation.all || w.target.recursive_union)
                    && matches!(operation.right, Body::Select(_))
                    && !reads(w, operation.left, cte.name)? =>
            {
                operation
            }
            _ => return Err(w.refuse(Topic::Queries, "This form of recursion")),
        };
        let first = self.body(w, operation.left)?;
        // Such a UNION can be given no second key, so its own columns must tell the rows apart.
        let distinguished = |column: Term<'a>| match operation.all {
            false if w.flaw_as_key(column)?.collation => Ok(w.uncollated(column)?.typed(column.ty)),
            _ => Ok(column),
        };
        let first = self.project(w, first, |_, column| distinguished(roomy(w, column)?))?;
        let columns = first.columns.iter().map(|column| Term {
            collated: true,
            loose: column.loose,
            foreign_collation: column.foreign_collation,
            ragged: column.family() == Family::Decimal,
            float: column.float,
            ..Term::new(column.expr, column.ty)
        });
        let columns: Vec<_> = columns.collect();
        self.ctes.insert(cte.name, columns.clone());
        let step = self.body(w, operation.right)?;
        let step = self.project(w, step, |place, column| {
            let model = columns[place];
            let column = if column.family() == Family::Null { w.null(model.ty) } else { column };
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
                (false, ..) => Err(w.mismatch(Topic::Queries, "A recursion that changes its types", &[model, column])),
                (_, Family::Decimal, Some(scale)) => w.as_decimal(column, scale),
                (_, Family::Float, _) => w.as_float(column),
                _ => distinguished(roomy(w, column)?),
            }
        })?;
        self.combine(w, SetOperator::Union, operation.all, [first, step])
    }
}

/// Several engines take a recursive column's type from its first row, and some want the same type of every step.
fn roomy<'a>(w: Writer<'a>, column: Term<'a>) -> Result<Term<'a>> {
    match (column.family(), column.ty.scale) {
        (Family::Text | Family::Char, _) => w.fill(Meaning::LongText, TEXT, &[w.text(column)?]),
        (Family::Integer, _) => w.fill(Meaning::AsInteger, column.ty, &[column.typed(BIGINT)]),
        (Family::Decimal, Some(scale)) => w.as_decimal(column, scale),
        (Family::Date, _) => w.as_date(column),
        (Family::Timestamp, _) => w.fill(Meaning::AsTimestamp, column.ty, &[column]),
        (Family::Null | Family::Unknown | Family::Decimal, _) => {
            Err(w.mismatch(Topic::Queries, "A recursion that starts from a value", &[column]))
        }
        _ => Ok(column),
    }
}

fn reads<'a>(w: Writer<'a>, body: Body<'a>, name: &'a str) -> Result<bool> {
    struct Search<'a>(&'a Meter<'a>, &'a str, bool);

    impl<'a> Rewrite<'a> for Search<'a> {
        fn meter(&self) -> &'a Meter<'a> {
            self.0
        }

        fn from(&mut self, from: &'a From<'a>) -> Result<&'a From<'a>> {
            self.2 |= matches!(from, From::Cte(name, _) if *name == self.1);
            walk_from(self, from)
        }
    }

    let mut search = Search(w.build.meter, name, false);
    search.body(body).map(|_| search.2)
}
