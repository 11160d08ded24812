//! A translated query with what is known of its columns, and the ways to build another over it.

use super::Translator;
use super::value::{BOOLEAN, Term, Writer};
use crate::diagnostic::Result;
use crate::dialect::meaning::Topic;
use crate::tree::bound::{Body, Derived, Expr, Field, From, Item, Query, Reference, Select, SetOperation};
use crate::tree::expr::{Distinct, Kind, SubqueryUse};
use crate::types::{Family, Type};

#[derive(Clone)]
pub(super) struct Output<'a> {
    pub query: Query<'a>,
    /// If the body is a SELECT, these are its items.
    pub columns: Vec<Term<'a>>,
    /// It gives one row at most.
    pub single: bool,
}

impl<'a> Output<'a> {
    /// `names` may be fewer than `columns`.
    pub fn select(
        w: Writer<'a>,
        columns: &[Term<'a>],
        names: &[&'a str],
        from: Option<&'a From<'a>>,
        filter: Option<Term<'a>>,
    ) -> Self {
        Self::of(w, w.build.select(&[], from, filter.map(|filter| filter.expr)), columns, names)
    }

    /// `select` with these items.
    pub fn of(w: Writer<'a>, select: Select<'a>, columns: &[Term<'a>], names: &[&'a str]) -> Self {
        let name = |place: usize| names.get(place).copied().unwrap_or_default();
        let items = columns.iter().enumerate().map(|(place, column)| Item {
            expr: column.expr,
            alias: Some(name(place)).filter(|name| !name.is_empty()),
        });
        let select = w.build.alloc(Select { items: w.build.meter.arena.alloc_slice_fill_iter(items), ..select });
        let query = w.build.query(Body::Select(select), fields(w, columns, names));
        Self { query, columns: columns.to_vec(), single: select.from.is_none() }
    }

    /// A body that has no items of its own.
    pub fn compound(w: Writer<'a>, body: Body<'a>, columns: &[Term<'a>], names: &[&'a str]) -> Self {
        let placed = columns.iter().enumerate().map(|(place, column)| column.through(position(w, place)));
        Self { query: w.build.query(body, fields(w, columns, names)), columns: placed.collect(), single: false }
    }

    pub fn names(&self) -> Vec<&'a str> {
        self.query.columns.iter().map(|field| field.rendered).collect()
    }

    /// Whether it is only a body, with no clause around it.
    pub fn is_bare(&self) -> bool {
        self.query.with.is_none() && self.query.order_by.is_empty() && self.query.limit.is_none()
    }

    /// Without an order that picks no rows, which one engine refuses in a subquery.
    pub fn unordered(mut self) -> Self {
        if self.query.limit.is_none() {
            self.query.order_by = &[];
        }
        self
    }

    pub fn exists(self, w: Writer<'a>) -> Term<'a> {
        let expr = w.node(Kind::Subquery(SubqueryUse::Exists, w.build.alloc(self.unordered().query)), BOOLEAN);
        Term { predicate: true, nullable: false, ..Term::new(expr, BOOLEAN) }
    }
}

pub(super) fn position(w: Writer<'_>, place: usize) -> Expr<'_> {
    w.node(Kind::Name(Reference::Position(place)), Type::UNKNOWN)
}

fn fields<'a>(w: Writer<'a>, columns: &[Term<'a>], names: &[&'a str]) -> &'a [Field<'a>] {
    w.build.meter.arena.alloc_slice_fill_iter(columns.iter().enumerate().map(|(place, column)| {
        let name = names.get(place).copied().unwrap_or_default();
        Field { name, rendered: name, ty: column.ty, column: None }
    }))
}

/// `column1`, `column2`: the names that VALUES gives its columns.
pub(super) fn numbered<'a>(w: Writer<'a>, count: usize) -> Vec<&'a str> {
    (1..=count).map(|number| w.keep(format_args!("column{number}"))).collect()
}

impl<'a> Translator<'a, '_> {
    /// The same rows under these column names.
    pub(super) fn renamed(&mut self, w: Writer<'a>, output: Output<'a>, names: &[&'a str]) -> Result<Output<'a>> {
        if output.names() == names {
            return Ok(output);
        }
        if matches!(output.query.body, Body::Values(_)) {
            let wrapped = self.wrap(w, output)?;
            return self.renamed(w, wrapped, names);
        }
        let body = rename(w, output.query.body, names)?;
        Ok(Output { query: Query { body, columns: fields(w, &output.columns, names), ..output.query }, ..output })
    }

    /// `output` as a subquery in FROM, with the terms that read it.
    pub(super) fn derive(&mut self, w: Writer<'a>, output: Output<'a>) -> Result<(&'a From<'a>, Vec<Term<'a>>)> {
        if output.columns.iter().any(|column| matches!(column.expr.kind, Kind::Name(Reference::Star(_)))) {
            return Err(w.mismatch(Topic::Queries, "This use of *", &output.columns));
        }
        self.check_correlation(w)?;
        let names = numbered(w, output.columns.len());
        let output = self.renamed(w, output, &names)?;
        let relation = self.binder.relation("subquery", output.query.columns, false, None);
        let columns = output
            .columns
            .iter()
            .zip(relation.columns)
            .map(|(column, field)| read(w, *column, w.build.column(relation, field)));
        let derived = Derived { lateral: false, query: w.build.alloc(output.query), relation, columns: &[] };
        Ok((w.build.alloc(From::Derived(w.build.alloc(derived))), columns.collect()))
    }

    /// Refuses a subquery in FROM, where the target's cannot read the enclosing queries that this one may have read.
    pub(super) fn check_correlation(&self, w: Writer<'a>) -> Result<()> {
        match self.reach < self.scopes.len() && !(w.target.correlated_derived)(w.server) {
            true => Err(w.refuse(Topic::Queries, "This correlated subquery")),
            false => Ok(()),
        }
    }

    /// The same rows from a plain SELECT.
    pub(super) fn wrap(&mut self, w: Writer<'a>, output: Output<'a>) -> Result<Output<'a>> {
        let (names, single) = (output.names(), output.single);
        let (from, columns) = self.derive(w, output)?;
        Ok(Output { single, ..Output::select(w, &columns, &names, Some(from), None) })
    }

    /// The same rows with `convert` applied to each column. It may be called more than once for one.
    pub(super) fn project(
        &mut self,
        w: Writer<'a>,
        output: Output<'a>,
        convert: impl Fn(usize, Term<'a>) -> Result<Term<'a>>,
    ) -> Result<Output<'a>> {
        let all = |output: &Output<'a>| {
            let converted = output.columns.iter().enumerate().map(|(place, column)| match convert(place, *column)? {
                new if new.is_null() && new.family() != column.family() || new.predicate => w.stored(new),
                new => Ok(new),
            });
            converted.collect::<Result<Vec<_>>>()
        };
        let columns = all(&output)?;
        let changed = || columns.iter().zip(&output.columns).filter(|(new, old)| !std::ptr::eq(new.expr, old.expr));
        if changed().next().is_none() {
            return Ok(Output { columns, ..output });
        }
        let (output, columns) = match output.query.body {
            Body::Select(select)
                if matches!(select.distinct, Distinct::No)
                    && output.query.order_by.is_empty()
                    && (select.group_by.is_none()
                        || w.target.matches_grouped_expressions
                        || changed().all(|(_, old)| old.constant))
                    && changed().all(|(new, old)| new.aggregated || !old.aggregated) =>
            {
                (output, columns)
            }
            _ => {
                let wrapped = self.wrap(w, output)?;
                let columns = all(&wrapped)?;
                (wrapped, columns)
            }
        };
        let Body::Select(select) = output.query.body else { return Ok(output) };
        let rebuilt = Output::of(w, *select, &columns, &output.names());
        Ok(Output {
            query: Query { body: rebuilt.query.body, columns: rebuilt.query.columns, ..output.query },
            columns,
            ..output
        })
    }
}

/// A subquery's column as the query around it sees it.
pub(super) fn read<'a>(w: Writer<'a>, column: Term<'a>, reference: Expr<'a>) -> Term<'a> {
    if column.family() == Family::Null { w.null(column.ty) } else { column.through(reference) }
}

/// A compound's columns are named by its first SELECT.
fn rename<'a>(w: Writer<'a>, body: Body<'a>, names: &[&'a str]) -> Result<Body<'a>> {
    Ok(match body {
        Body::Select(select) => {
            let items = select.items.iter().zip(names).map(|(item, name)| Item { alias: Some(name), ..*item });
            Body::Select(w.build.alloc(Select { items: w.build.slice(&items.collect::<Vec<_>>()), ..*select }))
        }
        Body::SetOperation(operation) => {
            let left = w.build.meter.descend(|| rename(w, operation.left, names))?;
            Body::SetOperation(w.build.alloc(SetOperation { left, ..*operation }))
        }
        Body::Values(_) | Body::Nested(_) => body,
    })
}
