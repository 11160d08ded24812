//! The queries that read changed rows back by key: for RETURNING, and to see that they are within a row filter.

use super::Compiler;
use super::keyed::{Draft, KeyedQuery, Named, quoted};
use crate::bind::{not_a_table, result_labels};
use crate::compile::finish;
use crate::diagnostic::{Result, Span};
use crate::dialect::Op;
use crate::render::Command;
use crate::schema::{Column, Table};
use crate::tree::bound::{Body, Expr, Field, From, Item, Query, Relation, Select, Write};
use crate::tree::build::Build;
use crate::tree::expr::Kind;

impl<'a> Compiler<'a> {
    pub(super) fn returning(&mut self, write: &Write<'a>, query: &'a Query<'a>, target: usize) -> Result<KeyedQuery> {
        let Body::Select(select @ Select { from: Some(From::Table(scan)), .. }) = query.body else {
            return Err(not_a_table(query.span));
        };
        let has_query = self.survey(select.items.iter().map(|item| item.expr))?.has_query;
        let (build, key) = (self.binder.build(query.span), self.targets.shapes[target].key.clone());
        let select = build.alloc(Select { filter: has_key(build, scan.relation, &key, None)?, ..*select });
        let keyed = build.alloc(Query { with: write.with.filter(|_| has_query), body: Body::Select(select), ..*query });
        let finished = finish(&mut self.binder, keyed, &[])?;
        let command = self.render(finished, result_labels(query.columns, false))?;
        Ok(keyed_query(&command, query.columns.len(), scan.relation, &key))
    }

    pub(super) fn within_filter(&mut self, table: &'a Table, key: &[&'a Column]) -> Result<Option<KeyedQuery>> {
        let scan = self.binder.scan(table);
        let Some(filter) = self.binder.row_filter(scan.relation)? else { return Ok(None) };
        let build = self.binder.build_for_target(Span::default());
        let (items, from) =
            (build.alloc([Item { expr: build.integer(1), alias: None }]), build.alloc(From::Table(scan)));
        let select = build.select(items, Some(from), has_key(build, scan.relation, key, Some(filter))?);
        let command = self.render(build.alloc(build.query(Body::Select(build.alloc(select)), &[])), Vec::new())?;
        Ok(Some(keyed_query(&command, 0, scan.relation, key)))
    }
}

/// `filter AND key IS NOT NULL`. It ends a query in a conjunction that more can be added to, and makes a subquery that
/// stands in for the table export the key.
fn has_key<'a>(
    build: Build<'a>,
    relation: &'a Relation<'a>,
    key: &[&'a Column],
    mut filter: Option<Expr<'a>>,
) -> Result<Option<Expr<'a>>> {
    for column in key {
        let field =
            build.alloc(Field { name: &column.name, rendered: &column.name, ty: column.ty, column: Some(column) });
        let test = build.node(Kind::Postfix(build.operator(Op::IsNotNull)?, build.column(relation, field)));
        filter = Some(build.and(filter, test)?);
    }
    Ok(filter)
}

fn keyed_query(command: &Command, columns: usize, relation: &Relation<'_>, key: &[&Column]) -> KeyedQuery {
    let (dialect, alias) = (command.dialect(), quoted(command.dialect(), relation.alias));
    let key = key.iter().map(|column| Named::new(dialect, Some(&alias), column)).collect();
    KeyedQuery { head: Draft::after(command, columns, " AND "), key, tail: "" }
}
