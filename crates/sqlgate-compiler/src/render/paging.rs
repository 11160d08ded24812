//! Row limits in each engine's spelling, and the cap on the outermost one.

use super::Renderer;
use crate::diagnostic::Result;
use crate::dialect::Op;
use crate::dialect::spelling::Paging;
use crate::tree::bound::{Body, Bound, From, Query, Reference};
use crate::tree::build::Build;
use crate::tree::expr::{Distinct, Kind, Limit, Literal};

/// Tightens the outermost limit to `cap + 1`, so that the engine can stop early and the caller can still tell that rows
/// were cut off. The query is left alone where that could change its rows, or the syntax forbids it. The driver stops
/// fetching at the cap either way.
pub(crate) fn cap_rows<'a>(build: Build<'a>, query: &'a Query<'a>, cap: u64) -> &'a Query<'a> {
    let wanted = cap.saturating_add(1).min(i32::MAX.unsigned_abs().into());
    let limit = query.limit.copied().unwrap_or(Limit { count: None, offset: None, percent: false, with_ties: false });
    let looser = match limit.count.map(|count| count.kind) {
        None => true,
        Some(Kind::Literal(Literal::Number(digits))) => digits.parse::<u64>().is_ok_and(|count| count > wanted),
        Some(_) => false,
    };
    let takes_limit = match query.body {
        Body::Select(_) => true,
        Body::SetOperation(_) => {
            build.dialect.spelling.paging != Paging::Top || !query.order_by.is_empty() && !has_top(query.body)
        }
        Body::Values(_) | Body::Nested(_) => false,
    };
    let plain = !limit.percent && !limit.with_ties && !query.order_siblings && query.serialize.is_empty();
    if !(looser && takes_limit && plain && wanted > cap) {
        return query;
    }
    build.alloc(Query { limit: Some(build.alloc(Limit { count: Some(build.integer(wanted)), ..limit })), ..*query })
}

/// Whether it lists columns of the one row with a given key. A limit there saves nothing, and costs PostgreSQL a
/// tenth of its time.
pub(crate) fn is_lookup(query: &Query<'_>) -> bool {
    let Body::Select(select) = query.body else { return false };
    let (Some(From::Table(scan)), Some(Kind::Binary(op, key, value))) =
        (select.from, select.filter.map(|filter| filter.kind))
    else {
        return false;
    };
    let is_key = |name: &str| scan.relation.table.is_some_and(|table| table.primary_key == [name]);
    op.op == Op::Eq
        && matches!(key.kind, Kind::Name(Reference::Column(_, field)) if is_key(field.rendered))
        && matches!(value.kind, Kind::Literal(_) | Kind::Parameter(_))
        && value.ty.family == key.ty.family
        && select.connect_by.is_none()
        && select.items.iter().all(|item| matches!(item.expr.kind, Kind::Name(_)))
}

/// Whether a branch has a TOP, beside which SQL Server takes no FETCH.
fn has_top(body: Body<'_>) -> bool {
    let mut bodies = vec![body];
    while let Some(body) = bodies.pop() {
        match body {
            Body::Select(select) if select.top.is_some() => return true,
            Body::SetOperation(operation) => bodies.extend([operation.left, operation.right]),
            _ => {}
        }
    }
    false
}

impl<'a> Renderer<'a> {
    /// Whether the query's limit is written after the word SELECT.
    pub(super) fn limit_leads(&self, query: &Query<'a>) -> bool {
        let Some(limit) = query.limit.filter(|_| matches!(query.body, Body::Select(_))) else { return false };
        match self.spelling.paging {
            Paging::Top => limit.offset.is_none(),
            Paging::First => true,
            Paging::Limit(_) | Paging::Fetch => false,
        }
    }

    /// FIRST and SKIP, which precede DISTINCT.
    pub(super) fn first(&mut self, limit: Option<&'a Limit<'a, Bound>>) -> Result<()> {
        let Some(limit) = limit.filter(|_| self.spelling.paging == Paging::First) else { return Ok(()) };
        for (word, amount) in [("FIRST (", limit.count), ("SKIP (", limit.offset)] {
            self.optional(word, amount)?;
            self.push(if amount.is_some() { ") " } else { "" });
        }
        Ok(())
    }

    /// TOP, which follows DISTINCT.
    pub(super) fn top(&mut self, limit: Option<&'a Limit<'a, Bound>>) -> Result<()> {
        let wanted = |limit: &&Limit<'a, Bound>| self.spelling.paging == Paging::Top && limit.count.is_some();
        let Some(limit) = limit.filter(wanted) else { return Ok(()) };
        self.optional("TOP (", limit.count)?;
        self.push(if limit.percent { ") PERCENT " } else { ") " });
        self.push(if limit.with_ties { "WITH TIES " } else { "" });
        Ok(())
    }

    pub(super) fn trailing_limit(&mut self, query: &Query<'a>, limit: &'a Limit<'a, Bound>) -> Result<()> {
        match self.spelling.paging {
            Paging::Limit(unlimited) if !limit.with_ties => {
                self.optional(" LIMIT ", limit.count)?;
                if let Some(unlimited) = unlimited.filter(|_| limit.count.is_none() && limit.offset.is_some()) {
                    self.out.extend([" LIMIT ", unlimited]);
                }
                return self.optional(" OFFSET ", limit.offset);
            }
            Paging::Top => {
                let any_key = matches!(query.body, Body::Select(select) if matches!(select.distinct, Distinct::No));
                if query.order_by.is_empty() {
                    self.push(if any_key { " ORDER BY (SELECT NULL)" } else { " ORDER BY 1" });
                }
                self.push(if limit.offset.is_none() { " OFFSET 0 ROWS" } else { "" });
            }
            // Firebird's FETCH takes no expression.
            Paging::First if limit.offset.is_none() => return self.optional(" ROWS ", limit.count),
            Paging::Limit(_) | Paging::Fetch | Paging::First => {}
        }
        if let Some(offset) = limit.offset {
            self.push(" OFFSET ");
            self.primary(offset)?;
            self.push(" ROWS");
        }
        if let Some(count) = limit.count {
            self.push(" FETCH NEXT ");
            self.primary(count)?;
            self.push(if limit.percent { " PERCENT ROWS" } else { " ROWS" });
            self.push(if limit.with_ties { " WITH TIES" } else { " ONLY" });
        }
        Ok(())
    }
}
