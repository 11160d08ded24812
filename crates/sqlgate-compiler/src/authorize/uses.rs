//! The columns, aggregates and subqueries of one expression.

use crate::budget::Meter;
use crate::diagnostic::Result;
use crate::dialect::FunctionKind;
use crate::tree::bound::{Callee, Expr, Query, Reference, Relation};
use crate::tree::expr::Kind;
use crate::tree::map::Map;
use crate::tree::rewrite::{Rewrite, walk_expr, walk_query};

/// What one expression holds.
pub(super) struct Uses<'a> {
    meter: &'a Meter<'a>,
    /// Its columns and whole rows, those in subqueries too, each with whether an aggregate encloses it.
    pub columns: Vec<(Expr<'a>, bool)>,
    /// It holds an aggregate or a window function, outside its subqueries.
    pub has_aggregate: bool,
    pub has_subquery: bool,
    /// It names a result column, which may stand for any table.
    names_output: bool,
    in_aggregate: bool,
    in_subquery: bool,
}

impl<'a> Uses<'a> {
    pub fn of(meter: &'a Meter<'a>, expr: Expr<'a>) -> Result<Self> {
        let mut uses = Self {
            meter,
            columns: Vec::new(),
            has_aggregate: false,
            has_subquery: false,
            names_output: false,
            in_aggregate: false,
            in_subquery: false,
        };
        uses.map_expr(expr)?;
        if uses.names_output {
            uses.columns.clear();
        }
        Ok(uses)
    }

    pub fn relations(&self) -> impl Iterator<Item = &'a Relation<'a>> {
        self.columns.iter().filter_map(|(column, _)| match column.kind {
            Kind::Name(Reference::Column(relation, _) | Reference::Row(relation)) => Some(relation),
            _ => None,
        })
    }
}

impl<'a> Rewrite<'a> for Uses<'a> {
    fn meter(&self) -> &'a Meter<'a> {
        self.meter
    }

    fn expr(&mut self, expr: Expr<'a>) -> Result<Expr<'a>> {
        let outside = self.in_aggregate;
        match expr.kind {
            Kind::Name(Reference::Column(..) | Reference::Row(_)) => self.columns.push((expr, outside)),
            Kind::Name(Reference::Output(_)) => self.names_output = true,
            Kind::Call(call) => {
                let aggregate = matches!(call.function, Callee::Builtin(function) if function.kind_of(call) == FunctionKind::Aggregate);
                self.has_aggregate |= (aggregate || call.over.is_some()) && !self.in_subquery;
                self.in_aggregate |= aggregate && call.over.is_none();
            }
            _ => {}
        }
        walk_expr(self, expr)?;
        self.in_aggregate = outside;
        Ok(expr)
    }

    fn query(&mut self, query: &'a Query<'a>) -> Result<&'a Query<'a>> {
        let outside = std::mem::replace(&mut self.in_subquery, true);
        // A nested subquery is walked again for each condition that encloses it, so it costs more than a node.
        self.meter.charge(32)?;
        self.has_subquery = true;
        walk_query(self, query)?;
        self.in_subquery = outside;
        Ok(query)
    }
}
