//! Decides which filtered tables need a fence (see `restrict.rs`), and collects the columns that a statement reads.
//!
//! An expression is *fallible* unless `leakproof.rs` proves that it cannot fail. A table needs a fence if the planner
//! might evaluate a fallible expression on its rows before its row filter. That depends on the engine's [`Planner`]. In
//! these examples `a` is filtered:
//!
//! | Statement | PostgreSQL, SQLite | MySQL, Firebird | SQL Server, Oracle |
//! |---|---|---|---|
//! | `SELECT x FROM a WHERE id = 7` | No fence | No fence | Fence |
//! | `SELECT 1 / x FROM a` | No fence | No fence | Fence |
//! | `SELECT a.x FROM a, b WHERE 1 / b.y > 0` | No fence | Fence | Fence |
//! | `SELECT x FROM a WHERE 1 / x > 0` | Fence | Fence | Fence |
//!
//! A filter with a subquery may be turned into a join and run last. Any fallible expression then calls for a fence.

use foldhash::HashSet;

use super::leakproof::{Leakproof, conjuncts};
use super::uses::Uses;
use crate::budget::Meter;
use crate::diagnostic::Result;
use crate::dialect::guard::Planner;
use crate::dialect::{FunctionKind, Op};
use crate::tree::bound::{Body, Bound, Callee, Derived, Expr, From, JoinCondition, Query, Reference, Relation, Select};
use crate::tree::expr::{Arg, Call, Distinct, Kind, Limit};
use crate::tree::rewrite::{Rewrite, walk_body, walk_expr, walk_from, walk_query, walk_select};
use crate::types::Family;

/// What one walk over a statement has found. Relations are known by their ids.
pub(super) struct Exposure<'a> {
    leakproof: Leakproof<'a>,
    /// The SELECTs whose rows are the result, and whose select lists therefore run last.
    outermost: Vec<&'a Select<'a>>,
    /// Columns that are read, by relation and rendered name.
    pub read: HashSet<(u32, &'a str)>,
    /// Relations of which every column is read without being named, as in `to_jsonb(t)` or under PIVOT.
    read_whole: HashSet<u32>,
    /// That holds for every relation, as with SQL Server's `CHECKSUM(*)`.
    all_read_whole: bool,
    /// Relations on whose rows a fallible condition may be evaluated.
    at_risk: HashSet<u32>,
    /// One of those is a subquery or a CTE, so the condition may be pushed down to any table inside one.
    subquery_rows_at_risk: bool,
    /// The tables that the outermost SELECTs read directly.
    outermost_tables: HashSet<u32>,
    /// Some condition is fallible, or some expression that a planner can move into a condition.
    has_fallible_condition: bool,
    /// A fallible expression may be moved or copied into the scan of a table that it does not name.
    may_move_across_tables: bool,
    /// A result column, a group key or a sort key can fail. These run after a table's own conditions, but not always
    /// after its joins: MySQL sorts the first table before it joins the next.
    has_fallible_output: bool,
}

/// The tables of its SELECT on whose rows a condition may be evaluated.
#[derive(Clone, Copy, PartialEq, Eq)]
enum RunsOn {
    /// Those whose columns it names, or any if it names none.
    NamedTables,
    /// Any, as for an ON condition.
    AnyTable,
}

impl<'a> Exposure<'a> {
    pub fn of(query: &'a Query<'a>, leakproof: Leakproof<'a>) -> Result<Self> {
        let mut outermost = Vec::new();
        let mut bodies = vec![query.body];
        while let Some(body) = bodies.pop() {
            match body {
                Body::Select(select) => outermost.push(select),
                Body::SetOperation(operation) => bodies.extend([operation.left, operation.right]),
                Body::Nested(query) => bodies.push(query.body),
                Body::Values(_) => {}
            }
        }
        let mut exposure = Self {
            leakproof,
            outermost,
            read: HashSet::default(),
            read_whole: HashSet::default(),
            all_read_whole: false,
            at_risk: HashSet::default(),
            subquery_rows_at_risk: false,
            outermost_tables: HashSet::default(),
            has_fallible_condition: false,
            may_move_across_tables: false,
            has_fallible_output: false,
        };
        exposure.query(query)?;
        Ok(exposure)
    }

    pub fn is_read_whole(&self, relation: &Relation<'_>) -> bool {
        self.all_read_whole || self.read_whole.contains(&relation.id)
    }

    /// Whether an outermost SELECT reads it directly.
    pub fn is_outermost(&self, relation: &Relation<'_>) -> bool {
        self.outermost_tables.contains(&relation.id)
    }

    /// Whether `relation`, which has a row filter, must be read behind a fence.
    pub fn needs_fence(&self, relation: &Relation<'_>, filter_has_subquery: bool) -> bool {
        match self.leakproof.guard.planner {
            Planner::MovesAnything => true,
            _ if filter_has_subquery => self.has_fallible_condition || self.has_fallible_output,
            Planner::MovesConditions => self.has_fallible_condition,
            Planner::KeepsConditions => {
                self.at_risk.contains(&relation.id)
                    || self.subquery_rows_at_risk && !self.outermost_tables.contains(&relation.id)
                    || self.may_move_across_tables
            }
        }
    }

    /// Records the tables that `expr` puts at risk, if it is fallible. `tables` are those of its SELECT.
    fn note_condition(&mut self, expr: Expr<'a>, tables: &[&'a Relation<'a>], runs_on: RunsOn) -> Result<()> {
        if self.leakproof.is_leakproof(expr)? {
            return Ok(());
        }
        let uses = Uses::of(self.meter(), expr)?;
        self.may_move_across_tables |= !cannot_be_propagated(expr);
        self.meter().charge(tables.len() * (uses.columns.len() / 8 + 1))?;
        let named = |table: &Relation<'_>| uses.relations().any(|used| used.id == table.id);
        let only_named = runs_on == RunsOn::NamedTables && tables.iter().any(|table| named(table));
        self.mark_at_risk(tables.iter().copied().filter(|table| !only_named || named(table)));
        Ok(())
    }

    /// Records whether a result column, a group key or a sort key is fallible. `count(*)` is not.
    fn note_output(&mut self, expr: Expr<'a>) -> Result<()> {
        let counts = match expr.kind {
            Kind::Call(call) => is_count_star(call) && call.over.is_none() && call.filter.is_none(),
            _ => false,
        };
        let noted_as_item = matches!(expr.kind, Kind::Name(Reference::Position(_)));
        self.has_fallible_output =
            self.has_fallible_output || !(counts || noted_as_item || self.leakproof.is_leakproof(expr)?);
        Ok(())
    }

    fn mark_at_risk(&mut self, relations: impl Iterator<Item = &'a Relation<'a>>) {
        self.has_fallible_condition = true;
        for relation in relations {
            self.at_risk.insert(relation.id);
            self.subquery_rows_at_risk |= relation.table.is_none();
        }
    }

    fn note_select(&mut self, select: &'a Select<'a>) -> Result<()> {
        let items = flatten_from(select.from, self.meter())?;
        let tables: Vec<_> = items.iter().filter_map(|item| relation_of(item)).collect();
        self.meter().charge(self.outermost.len() / 8)?;
        let outermost = self.outermost.iter().any(|outer| std::ptr::eq(*outer, select));
        if outermost {
            self.outermost_tables.extend(tables.iter().map(|table| table.id));
        }
        for item in &items {
            match item {
                From::Join(join) => match join.condition {
                    JoinCondition::On(on) => self.note_condition(on, &tables, RunsOn::AnyTable)?,
                    _ => continue,
                },
                // These are evaluated for each row of the tables to their left, and are not analysed further.
                From::Function(_) | From::Pivot(_) | From::Derived(Derived { lateral: true, .. }) => {
                    self.mark_at_risk(tables.iter().copied());
                }
                _ => {}
            }
        }
        let applies = items.iter().any(|item| matches!(item, From::Join(join) if join.kind.is_apply()));
        if applies || select.connect_by.is_some() {
            self.mark_at_risk(tables.iter().copied());
        }
        conjuncts(select.filter)
            .try_for_each(|condition| self.note_condition(condition, &tables, RunsOn::NamedTables))?;
        // A HAVING condition without an aggregate can be moved into WHERE. So can a subquery's column, when an outer
        // condition that names it is pushed down.
        let listed = select.items.iter().map(|item| item.expr).filter(|_| !outermost);
        for expr in conjuncts(select.having).chain(listed) {
            if !Uses::of(self.meter(), expr)?.has_aggregate {
                self.note_condition(expr, &tables, RunsOn::NamedTables)?;
            }
        }
        // A planner substitutes a subquery's column into the outer conditions that name it, and those may be about any
        // table.
        for item in select.items.iter().filter(|_| !outermost) {
            self.may_move_across_tables = self.may_move_across_tables
                || !self.leakproof.is_leakproof(item.expr)? && !Uses::of(self.meter(), item.expr)?.has_aggregate;
        }
        let distinct_on = if let Distinct::On(keys) = select.distinct { keys } else { &[] };
        let keys = select.group_by.iter().flat_map(|group_by| group_by.keys).chain(distinct_on).copied();
        select
            .items
            .iter()
            .map(|item| item.expr)
            .chain(select.having)
            .chain(keys)
            .try_for_each(|expr| self.note_output(expr))
    }
}

/// Whether a fallible `condition` is sure to stay with the tables that it names. Planners propagate equalities: from
/// `a.id = b.id AND b.id = (SELECT 1 / 0)` they derive a test of `a.id`. They simplify first, so `NOT b.id <> ...` and
/// `(b.id = ...) = true` may become equalities too. Only forms that cannot are accepted here.
fn cannot_be_propagated(condition: Expr<'_>) -> bool {
    let is_value = |expr: Expr<'_>| {
        !matches!(expr.ty.family, Family::Boolean | Family::Unknown) && !matches!(expr.kind, Kind::List(..))
            || matches!(expr.kind, Kind::Name(_))
    };
    let is_written_out = |expr: &Expr<'_>| matches!(expr.kind, Kind::Literal(_) | Kind::Typed(..) | Kind::Parameter(_));
    match condition.kind {
        Kind::Binary(op, ..) if matches!(op.op, Op::Like | Op::NotLike | Op::ILike | Op::NotILike) => true,
        Kind::Binary(op, left, _) if matches!(op.op, Op::Lt | Op::LtEq | Op::Gt | Op::GtEq) => is_value(left),
        Kind::Binary(op, left, right) => op.op.is_test() && is_value(left) && is_written_out(&right),
        Kind::InList(_, subject, list) => is_value(subject) && list.iter().all(is_written_out),
        Kind::Between { subject, .. } => is_value(subject),
        Kind::Escaped { .. } => true,
        _ => false,
    }
}

impl<'a> Rewrite<'a> for Exposure<'a> {
    fn meter(&self) -> &'a Meter<'a> {
        self.leakproof.meter
    }

    fn expr(&mut self, expr: Expr<'a>) -> Result<Expr<'a>> {
        match expr.kind {
            Kind::Name(Reference::Column(relation, field)) => self.read.insert((relation.id, field.rendered)),
            Kind::Name(Reference::Row(relation)) => self.read_whole.insert(relation.id),
            Kind::Call(call) if matches!(call.args, [Arg::Star]) => {
                self.all_read_whole |= !is_count_star(call);
                false
            }
            _ => false,
        };
        walk_expr(self, expr)
    }

    fn query(&mut self, query: &'a Query<'a>) -> Result<&'a Query<'a>> {
        let computed = |amount: Option<Expr<'_>>| amount.is_some_and(|amount| !matches!(amount.kind, Kind::Literal(_)));
        self.has_fallible_condition |=
            query.limit.is_some_and(|&Limit { count, offset, .. }| computed(count) || computed(offset));
        query.order_by.iter().try_for_each(|order| self.note_output(order.key))?;
        walk_query(self, query)
    }

    fn body(&mut self, body: Body<'a>) -> Result<Body<'a>> {
        if let Body::Values(rows) = body {
            for value in rows.iter().copied().flatten() {
                self.may_move_across_tables = self.may_move_across_tables || !self.leakproof.is_leakproof(value)?;
                self.has_fallible_condition |= self.may_move_across_tables;
            }
        }
        walk_body(self, body)
    }

    fn select(&mut self, select: &'a Select<'a>) -> Result<&'a Select<'a>> {
        self.note_select(select)?;
        walk_select(self, select)
    }

    fn from(&mut self, from: &'a From<'a>) -> Result<&'a From<'a>> {
        if let From::Pivot(pivot) = from {
            let inputs = flatten_from(Some(pivot.input), self.meter())?;
            self.read_whole.extend(inputs.iter().filter_map(|input| Some(relation_of(input)?.id)));
            self.mark_at_risk(inputs.iter().filter_map(|input| relation_of(input)));
        }
        walk_from(self, from)
    }
}

/// Whether it is an aggregate of `*`, which reads no column.
fn is_count_star(call: &Call<'_, Bound>) -> bool {
    matches!(call.args, [Arg::Star])
        && matches!(call.function, Callee::Builtin(function) if function.kind == FunctionKind::Aggregate)
}

/// The items of a FROM clause, and the joins between them.
pub(crate) fn flatten_from<'a>(from: Option<&'a From<'a>>, meter: &Meter<'_>) -> Result<Vec<&'a From<'a>>> {
    let mut items = Vec::from_iter(from);
    let mut next = 0;
    while let Some(item) = items.get(next) {
        if let From::Join(join) = item {
            items.extend([join.left, join.right]);
        }
        next += 1;
    }
    meter.charge(items.len()).map(|()| items)
}

/// The relation that an item of FROM brings into scope. A join has none of its own.
pub(crate) fn relation_of<'a>(from: &From<'a>) -> Option<&'a Relation<'a>> {
    match *from {
        From::Table(scan) => Some(scan.relation),
        From::Cte(_, relation) | From::OneRow(relation) => Some(relation),
        From::Derived(derived) => Some(derived.relation),
        From::Function(function) => Some(function.relation),
        From::Pivot(pivot) => Some(pivot.relation),
        From::Join(_) => None,
    }
}
