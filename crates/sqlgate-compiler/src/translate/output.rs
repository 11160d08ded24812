//! A translated query with what is known of its columns, and the ways to build another over it.

use super::Translator;
use super::value::{BOOLEAN, Emitter, Term};
use crate::diagnostic::Result;
use crate::dialect::meaning::Topic;
use crate::tree::bound::{Body, Derived, Expr, Field, From, Item, Query, Reference, Select, SetOperation};
use crate::tree::expr::{Distinct, Kind, SubqueryUse};
use crate::types::{Family, Type};

/// A query in the target's terms, with a term for each of its columns.
#[derive(Clone)]
pub(super) struct Output<'a> {
    pub query: Query<'a>,
    /// If the body is a SELECT, these are its items.
    pub columns: Vec<Term<'a>>,
    /// It gives one row at most.
    pub at_most_one_row: bool,
}

impl<'a> Output<'a> {
    /// `names` may be fewer than `columns`.
    pub fn select(
        emitter: Emitter<'a>,
        columns: &[Term<'a>],
        names: &[&'a str],
        from: Option<&'a From<'a>>,
        filter: Option<Term<'a>>,
    ) -> Self {
        Self::of(emitter, emitter.build.select(&[], from, filter.map(|filter| filter.expr)), columns, names)
    }

    /// `select` with these items.
    pub fn of(emitter: Emitter<'a>, select: Select<'a>, columns: &[Term<'a>], names: &[&'a str]) -> Self {
        let name = |index: usize| names.get(index).copied().unwrap_or_default();
        let items = columns.iter().enumerate().map(|(index, column)| Item {
            expr: column.expr,
            alias: Some(name(index)).filter(|name| !name.is_empty()),
        });
        let select =
            emitter.build.alloc(Select { items: emitter.build.meter.arena.alloc_slice_fill_iter(items), ..select });
        let query = emitter.build.query(Body::Select(select), fields(emitter, columns, names));
        Self { query, columns: columns.to_vec(), at_most_one_row: select.from.is_none() }
    }

    /// A body that has no items of its own.
    pub fn compound(emitter: Emitter<'a>, body: Body<'a>, columns: &[Term<'a>], names: &[&'a str]) -> Self {
        let numbered_columns =
            columns.iter().enumerate().map(|(index, column)| column.read_through(position(emitter, index)));
        Self {
            query: emitter.build.query(body, fields(emitter, columns, names)),
            columns: numbered_columns.collect(),
            at_most_one_row: false,
        }
    }

    pub fn names(&self) -> Vec<&'a str> {
        self.query.columns.iter().map(|field| field.rendered).collect()
    }

    /// Whether it is only a body, with no clause around it.
    pub fn is_bare(&self) -> bool {
        self.query.with.is_none() && self.query.order_by.is_empty() && self.query.limit.is_none()
    }

    /// Drops an ORDER BY that has no limit. It chooses no rows, and SQL Server refuses it in a subquery.
    pub fn unordered(mut self) -> Self {
        if self.query.limit.is_none() {
            self.query.order_by = &[];
        }
        self
    }

    pub fn exists(self, emitter: Emitter<'a>) -> Term<'a> {
        let expr =
            emitter.node(Kind::Subquery(SubqueryUse::Exists, emitter.build.alloc(self.unordered().query)), BOOLEAN);
        Term { predicate: true, nullable: false, ..Term::new(expr, BOOLEAN) }
    }
}

pub(super) fn position(emitter: Emitter<'_>, index: usize) -> Expr<'_> {
    emitter.node(Kind::Name(Reference::Position(index)), Type::UNKNOWN)
}

fn fields<'a>(emitter: Emitter<'a>, columns: &[Term<'a>], names: &[&'a str]) -> &'a [Field<'a>] {
    emitter.build.meter.arena.alloc_slice_fill_iter(columns.iter().enumerate().map(|(index, column)| {
        let name = names.get(index).copied().unwrap_or_default();
        Field { name, rendered: name, ty: column.ty, column: None }
    }))
}

/// `column1`, `column2`: the names that VALUES gives its columns.
pub(super) fn numbered<'a>(emitter: Emitter<'a>, count: usize) -> Vec<&'a str> {
    (1..=count).map(|number| emitter.alloc_text(format_args!("column{number}"))).collect()
}

impl<'a> Translator<'a, '_> {
    /// The same rows under these column names.
    pub(super) fn renamed(
        &mut self,
        emitter: Emitter<'a>,
        output: Output<'a>,
        names: &[&'a str],
    ) -> Result<Output<'a>> {
        if output.names() == names {
            return Ok(output);
        }
        if matches!(output.query.body, Body::Values(_)) {
            let wrapped = self.wrap_in_select(emitter, output)?;
            return self.renamed(emitter, wrapped, names);
        }
        let body = rename(emitter, output.query.body, names)?;
        Ok(Output { query: Query { body, columns: fields(emitter, &output.columns, names), ..output.query }, ..output })
    }

    /// `output` as a subquery in FROM, with the terms that read it.
    pub(super) fn as_derived_table(
        &mut self,
        emitter: Emitter<'a>,
        output: Output<'a>,
    ) -> Result<(&'a From<'a>, Vec<Term<'a>>)> {
        if output.columns.iter().any(|column| matches!(column.expr.kind, Kind::Name(Reference::Star(_)))) {
            return Err(emitter.mismatch(Topic::Queries, "This use of *", &output.columns));
        }
        self.check_correlation(emitter)?;
        let names = numbered(emitter, output.columns.len());
        let output = self.renamed(emitter, output, &names)?;
        let relation = self.binder.derived_relation("subquery", output.query.columns);
        let columns = output
            .columns
            .iter()
            .zip(relation.columns)
            .map(|(column, field)| read(emitter, *column, emitter.build.column(relation, field)));
        let derived = Derived { lateral: false, query: emitter.build.alloc(output.query), relation, columns: &[] };
        Ok((emitter.build.alloc(From::Derived(emitter.build.alloc(derived))), columns.collect()))
    }

    /// Refuses to move a correlated query into FROM on MariaDB, and on MySQL before 8.0.14, where a derived table
    /// cannot read an enclosing query.
    pub(super) fn check_correlation(&self, emitter: Emitter<'a>) -> Result<()> {
        match self.scopes_read.any_outside(self.scopes.len()) && !(emitter.target.correlated_derived)(emitter.server) {
            true => Err(emitter.refuse(Topic::Queries, "This correlated subquery")),
            false => Ok(()),
        }
    }

    /// `SELECT columns FROM (output)`, to which any clause can then be added.
    pub(super) fn wrap_in_select(&mut self, emitter: Emitter<'a>, output: Output<'a>) -> Result<Output<'a>> {
        let names = output.names();
        let at_most_one_row = output.at_most_one_row;
        let (from, columns) = self.as_derived_table(emitter, output)?;
        Ok(Output { at_most_one_row, ..Output::select(emitter, &columns, &names, Some(from), None) })
    }

    /// The same rows with `convert` applied to each column. It may be called more than once for one.
    pub(super) fn project(
        &mut self,
        emitter: Emitter<'a>,
        output: Output<'a>,
        convert: impl Fn(usize, Term<'a>) -> Result<Term<'a>>,
    ) -> Result<Output<'a>> {
        let all = |output: &Output<'a>| {
            let converted = output.columns.iter().enumerate().map(|(index, column)| match convert(index, *column)? {
                new if new.is_null() && new.family() != column.family() || new.predicate => emitter.result_value(new),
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
                        || emitter.target.matches_grouped_expressions
                        || changed().all(|(_, old)| old.constant))
                    && changed().all(|(new, old)| new.aggregated || !old.aggregated) =>
            {
                (output, columns)
            }
            _ => {
                let wrapped = self.wrap_in_select(emitter, output)?;
                let columns = all(&wrapped)?;
                (wrapped, columns)
            }
        };
        let Body::Select(select) = output.query.body else { return Ok(output) };
        let rebuilt = Output::of(emitter, *select, &columns, &output.names());
        Ok(Output {
            query: Query { body: rebuilt.query.body, columns: rebuilt.query.columns, ..output.query },
            columns,
            ..output
        })
    }
}

/// A subquery's column as the query around it sees it.
pub(super) fn read<'a>(emitter: Emitter<'a>, column: Term<'a>, reference: Expr<'a>) -> Term<'a> {
    if column.family() == Family::Null { emitter.null(column.ty) } else { column.read_through(reference) }
}

/// A compound's columns are named by its first SELECT.
fn rename<'a>(emitter: Emitter<'a>, body: Body<'a>, names: &[&'a str]) -> Result<Body<'a>> {
    Ok(match body {
        Body::Select(select) => {
            let items = select.items.iter().zip(names).map(|(item, name)| Item { alias: Some(name), ..*item });
            Body::Select(
                emitter.build.alloc(Select { items: emitter.build.slice(&items.collect::<Vec<_>>()), ..*select }),
            )
        }
        Body::SetOperation(operation) => {
            let left = emitter.build.meter.descend(|| rename(emitter, operation.left, names))?;
            Body::SetOperation(emitter.build.alloc(SetOperation { left, ..*operation }))
        }
        Body::Values(_) | Body::Nested(_) => body,
    })
}
