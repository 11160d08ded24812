//! Passes from a bound tree to a bound tree. A pass overrides the hooks that it cares about, and calls the matching
//! `walk_*` function to go on below.

use super::bound::{
    Body, Bound, Callee, Cte, Derived, Expr, From, Item, Join, JoinCondition, Pivot, PivotDirection, Query, Reference,
    Select, SetOperation, TableFunction, TableScan, With,
};
use super::expr::{self, Call, Ident, Kind, TypeName};
use super::map::Map;
use crate::budget::Meter;
use crate::diagnostic::{Result, Span};

pub(crate) trait Rewrite<'a>: Sized {
    fn meter(&self) -> &'a Meter<'a>;

    fn expr(&mut self, expr: Expr<'a>) -> Result<Expr<'a>> {
        walk_expr(self, expr)
    }

    fn query(&mut self, query: &'a Query<'a>) -> Result<&'a Query<'a>> {
        walk_query(self, query)
    }

    fn body(&mut self, body: Body<'a>) -> Result<Body<'a>> {
        walk_body(self, body)
    }

    fn select(&mut self, select: &'a Select<'a>) -> Result<&'a Select<'a>> {
        walk_select(self, select)
    }

    fn from(&mut self, from: &'a From<'a>) -> Result<&'a From<'a>> {
        walk_from(self, from)
    }
}

impl<'a, R: Rewrite<'a>> Map<'a, Bound, Bound> for R {
    fn map_meter(&self) -> &'a Meter<'a> {
        self.meter()
    }

    fn map_expr(&mut self, expr: Expr<'a>) -> Result<Expr<'a>> {
        self.meter().descend(|| self.expr(expr))
    }

    fn map_query(&mut self, query: &'a Query<'a>) -> Result<&'a Query<'a>> {
        self.meter().descend(|| self.query(query))
    }

    fn map_name(&mut self, name: Reference<'a>, _: Span) -> Result<Kind<'a, Bound>> {
        Ok(Kind::Name(name))
    }

    fn map_function(&mut self, call: &'a Call<'a, Bound>) -> Result<Callee<'a>> {
        Ok(call.function)
    }

    fn map_type(&mut self, name: &'a TypeName<'a>) -> Result<&'a TypeName<'a>> {
        Ok(name)
    }

    fn map_ident(&mut self, ident: &'a Ident<'a>) -> &'a Ident<'a> {
        ident
    }
}

/// The same node, with its type, over rewritten operands.
pub(crate) fn walk_expr<'a>(pass: &mut impl Rewrite<'a>, expr: Expr<'a>) -> Result<Expr<'a>> {
    if matches!(expr.kind, Kind::Name(_) | Kind::Literal(_)) {
        return Ok(expr);
    }
    let kind = pass.map_operands(expr)?;
    Ok(pass.alloc(expr::Expr { kind, ..*expr }))
}

pub(crate) fn walk_query<'a>(pass: &mut impl Rewrite<'a>, query: &'a Query<'a>) -> Result<&'a Query<'a>> {
    let query = Query {
        with: walk_with(pass, query.with)?,
        body: pass.body(query.body)?,
        order_by: pass.map_orders(query.order_by)?,
        limit: pass.map_limit(query.limit)?,
        serialize: pass.map_clauses(query.serialize)?,
        ..*query
    };
    Ok(pass.alloc(query))
}

pub(crate) fn walk_with<'a>(pass: &mut impl Rewrite<'a>, with: Option<With<'a>>) -> Result<Option<With<'a>>> {
    let Some(with) = with else { return Ok(None) };
    let ctes = pass.map_each(with.ctes, |pass, cte| Ok(Cte { query: pass.map_query(cte.query)?, ..*cte }))?;
    Ok(Some(With { ctes, ..with }))
}

pub(crate) fn walk_body<'a>(pass: &mut impl Rewrite<'a>, body: Body<'a>) -> Result<Body<'a>> {
    Ok(match body {
        Body::Select(select) => Body::Select(pass.select(select)?),
        Body::Values(rows) => Body::Values(pass.map_each(rows, |pass, row| pass.map_exprs(row))?),
        Body::Nested(query) => Body::Nested(pass.map_query(query)?),
        Body::SetOperation(operation) => {
            let (left, right) =
                pass.meter().descend(|| Ok((pass.body(operation.left)?, pass.body(operation.right)?)))?;
            Body::SetOperation(pass.alloc(SetOperation { left, right, ..*operation }))
        }
    })
}

pub(crate) fn walk_select<'a>(pass: &mut impl Rewrite<'a>, select: &'a Select<'a>) -> Result<&'a Select<'a>> {
    let select = Select {
        from: select.from.map(|from| pass.from(from)).transpose()?,
        top: pass.map_limit(select.top)?,
        distinct: pass.map_distinct(select.distinct, Map::map_expr)?,
        items: walk_items(pass, select.items)?,
        filter: pass.map_optional(select.filter)?,
        connect_by: pass.map_connect_by(select.connect_by)?,
        group_by: pass.map_group_by(select.group_by, Map::map_expr)?,
        having: pass.map_optional(select.having)?,
        windows: pass.map_windows(select.windows)?,
        span: select.span,
    };
    Ok(pass.alloc(select))
}

pub(crate) fn walk_items<'a>(pass: &mut impl Rewrite<'a>, items: &'a [Item<'a>]) -> Result<&'a [Item<'a>]> {
    pass.map_each(items, |pass, item| Ok(Item { expr: pass.map_expr(item.expr)?, ..*item }))
}

pub(crate) fn walk_from<'a>(pass: &mut impl Rewrite<'a>, from: &'a From<'a>) -> Result<&'a From<'a>> {
    let from = match *from {
        From::Cte(..) | From::OneRow(_) | From::Table(TableScan { sample: None, .. }) => return Ok(from),
        From::Table(scan) => {
            let sample = pass.map_sample(scan.sample)?;
            From::Table(pass.alloc(TableScan { sample, ..*scan }))
        }
        From::Derived(derived) => {
            let query = pass.map_query(derived.query)?;
            From::Derived(pass.alloc(Derived { query, ..*derived }))
        }
        From::Function(function) => {
            let calls = pass.map_exprs(function.calls)?;
            let definitions = match function.definitions {
                Some((syntax, columns)) => Some((syntax, pass.map_definitions(columns)?)),
                None => None,
            };
            From::Function(pass.alloc(TableFunction { calls, definitions, ..*function }))
        }
        From::Join(join) => {
            let (left, right) = pass.meter().descend(|| Ok((pass.from(join.left)?, pass.from(join.right)?)))?;
            let condition = match join.condition {
                JoinCondition::On(condition) => JoinCondition::On(pass.map_expr(condition)?),
                other => other,
            };
            From::Join(pass.alloc(Join { left, right, condition, ..*join }))
        }
        From::Pivot(pivot) => {
            let input = pass.meter().descend(|| pass.from(pivot.input))?;
            let direction = match pivot.direction {
                PivotDirection::ToColumns { aggregates, columns, values } => {
                    PivotDirection::ToColumns { aggregates: walk_items(pass, aggregates)?, columns, values }
                }
                to_rows @ PivotDirection::ToRows { .. } => to_rows,
            };
            From::Pivot(pass.alloc(Pivot { input, direction, ..*pivot }))
        }
    };
    Ok(pass.alloc(from))
}
