//! Finds how a statement uses its tables: which columns it reads, and on which tables' rows an expression that can
//! fail might run before a row filter has.
//!
//! In `WHERE 1 / (salary - 5000) > 0` the error would tell of a filtered row, so that table needs a fence.

use foldhash::HashSet;

use super::harmless::{Harmless, conjuncts};
use super::uses::Uses;
use crate::budget::Meter;
use crate::diagnostic::Result;
use crate::dialect::guard::Planner;
use crate::dialect::{FunctionKind, Op};
use crate::tree::bound::{Body, Callee, Expr, From, JoinCondition, Query, Reference, Relation, Select};
use crate::tree::expr::{Arg, Distinct, Kind, Limit};
use crate::tree::rewrite::{Rewrite, walk_body, walk_expr, walk_from, walk_query, walk_select};
use crate::types::Family;

pub(super) struct Exposure<'a> {
    harmless: Harmless<'a>,
    /// The SELECTs whose rows are the result, and whose select lists therefore run last.
    outermost: Vec<&'a Select<'a>>,
    /// Columns that are read, by relation and rendered name.
    pub read: HashSet<(u32, &'a str)>,
    /// Relations whose columns the engine enumerates by itself.
    whole: HashSet<u32>,
    /// It enumerates those of all, as in `CHECKSUM(*)`.
    all_whole: bool,
    /// Tables that a failing expression may meet.
    suspects: HashSet<u32>,
    /// Such an expression may meet a subquery's rows, and so those of any table inside one.
    through_subqueries: bool,
    /// The tables that the outermost SELECTs read directly.
    direct: HashSet<u32>,
    /// Some condition, or something that can be moved into one, can fail.
    anywhere: bool,
    /// Such an expression can end up in the scan of a table that it does not name.
    floats: bool,
    /// A result column, a group key or a sort key can fail. These run after a table's own conditions, but not always
    /// after its joins: MySQL sorts the first table before it joins the next.
    computes: bool,
}

impl<'a> Exposure<'a> {
    pub fn of(query: &'a Query<'a>, harmless: Harmless<'a>) -> Result<Self> {
        let (mut outermost, mut bodies) = (Vec::new(), vec![query.body]);
        while let Some(body) = bodies.pop() {
            match body {
                Body::Select(select) => outermost.push(select),
                Body::SetOperation(operation) => bodies.extend([operation.left, operation.right]),
                Body::Nested(query) => bodies.push(query.body),
                Body::Values(_) => {}
            }
        }
        let [whole, suspects, direct] = std::array::from_fn(|_| HashSet::default());
        let read = HashSet::default();
        let [all_whole, through_subqueries, anywhere, floats, computes] = [false; 5];
        let mut exposure = Self {
            harmless,
            outermost,
            read,
            whole,
            all_whole,
            suspects,
            through_subqueries,
            direct,
            anywhere,
            floats,
            computes,
        };
        exposure.query(query)?;
        Ok(exposure)
    }

    pub fn is_read_whole(&self, relation: &Relation<'_>) -> bool {
        self.all_whole || self.whole.contains(&relation.id)
    }

    /// Whether an outermost SELECT reads it directly.
    pub fn is_outermost(&self, relation: &Relation<'_>) -> bool {
        self.direct.contains(&relation.id)
    }

    /// `late_filter` says that the filter has a subquery, which the planner may turn into a join and run last.
    pub fn needs_fence(&self, relation: &Relation<'_>, late_filter: bool) -> bool {
        match self.harmless.guard.planner {
            Planner::MovesAnything => true,
            _ if late_filter => self.anywhere || self.computes,
            Planner::MovesConditions => self.anywhere,
            Planner::KeepsConditions => {
                self.suspects.contains(&relation.id)
                    || self.through_subqueries && !self.direct.contains(&relation.id)
                    || self.floats
            }
        }
    }

    /// Judges an expression that may run as soon as the rows that it names are read. Unless `names_decide`, or if
    /// it names none of `tables`, it may meet any of them.
    fn judge(&mut self, expr: Expr<'a>, tables: &[&'a Relation<'a>], names_decide: bool) -> Result<()> {
        if self.harmless.test(expr, false)? {
            return Ok(());
        }
        let uses = Uses::of(self.meter(), expr)?;
        self.floats |= !stays_put(expr);
        self.meter().charge(tables.len() * (uses.columns.len() / 8 + 1))?;
        let named = |table: &Relation<'_>| uses.relations().any(|used| used.id == table.id);
        let only_named = names_decide && tables.iter().any(|table| named(table));
        self.suspect(tables.iter().copied().filter(|table| !only_named || named(table)));
        Ok(())
    }

    /// Judges an expression that runs on rows which have met their own table's conditions.
    fn judge_computed(&mut self, expr: Expr<'a>) -> Result<()> {
        let counts = matches!(expr.kind, Kind::Call(call) if call.over.is_none() && call.filter.is_none()
            && matches!((call.function, call.args), (Callee::Builtin(function), [Arg::Star]) if function.kind == FunctionKind::Aggregate));
        let judged_elsewhere = matches!(expr.kind, Kind::Name(Reference::Position(_)));
        self.computes = self.computes || !(counts || judged_elsewhere || self.harmless.test(expr, false)?);
        Ok(())
    }

    fn suspect(&mut self, relations: impl Iterator<Item = &'a Relation<'a>>) {
        self.anywhere = true;
        for relation in relations {
            self.suspects.insert(relation.id);
            self.through_subqueries |= relation.table.is_none();
        }
    }

    fn judge_select(&mut self, select: &'a Select<'a>) -> Result<()> {
        let items = leaves(select.from, self.meter())?;
        let tables: Vec<_> = items.iter().filter_map(|item| relation_of(item)).collect();
        self.meter().charge(self.outermost.len() / 8)?;
        let outermost = self.outermost.iter().any(|outer| std::ptr::eq(*outer, select));
        if outermost {
            self.direct.extend(tables.iter().map(|table| table.id));
        }
        for item in &items {
            match item {
                From::Join(join) => match join.condition {
                    JoinCondition::On(on) => self.judge(on, &tables, false)?,
                    _ => continue,
                },
                // These run for each row to their left.
                From::Function(_)
                | From::Pivot(_)
                | From::Derived(crate::tree::bound::Derived { lateral: true, .. }) => {
                    self.suspect(tables.iter().copied());
                }
                _ => {}
            }
        }
        let applies = items.iter().any(|item| matches!(item, From::Join(join) if join.kind.is_apply()));
        if applies || select.connect_by.is_some() {
            self.suspect(tables.iter().copied());
        }
        conjuncts(select.filter).try_for_each(|condition| self.judge(condition, &tables, true))?;
        // What holds no aggregate can be moved into WHERE, by the planner or by an outer query's condition.
        let listed = select.items.iter().map(|item| item.expr).filter(|_| !outermost);
        for expr in conjuncts(select.having).chain(listed) {
            if !Uses::of(self.meter(), expr)?.aggregates {
                self.judge(expr, &tables, true)?;
            }
        }
        // A subquery's column is written out in the conditions that name it, and those may be about any table.
        for item in select.items.iter().filter(|_| !outermost) {
            self.floats =
                self.floats || !self.harmless.test(item.expr, false)? && !Uses::of(self.meter(), item.expr)?.aggregates;
        }
        let distinct_on = if let Distinct::On(keys) = select.distinct { keys } else { &[] };
        let keys = select.group_by.iter().flat_map(|group_by| group_by.keys).chain(distinct_on).copied();
        select
            .items
            .iter()
            .map(|item| item.expr)
            .chain(select.having)
            .chain(keys)
            .try_for_each(|expr| self.judge_computed(expr))
    }
}

/// Whether no planner can make of `condition` an equality with a failing side, which it would copy along the other
/// equalities: `a.id = b.id AND b.id = (SELECT 1 / 0)` also tests `a.id`. Planners simplify first, so
/// `NOT b.id <> ...` and `(b.id = ...) = true` count too.
fn stays_put(condition: Expr<'_>) -> bool {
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
        self.harmless.meter
    }

    fn expr(&mut self, expr: Expr<'a>) -> Result<Expr<'a>> {
        match expr.kind {
            Kind::Name(Reference::Column(relation, field)) => self.read.insert((relation.id, field.rendered)),
            Kind::Name(Reference::Row(relation)) => self.whole.insert(relation.id),
            Kind::Call(call) if matches!(call.args, [Arg::Star]) => {
                let counts =
                    matches!(call.function, Callee::Builtin(function) if function.kind == FunctionKind::Aggregate);
                self.all_whole |= !counts;
                false
            }
            _ => false,
        };
        walk_expr(self, expr)
    }

    fn query(&mut self, query: &'a Query<'a>) -> Result<&'a Query<'a>> {
        let computed = |amount: Option<Expr<'_>>| amount.is_some_and(|amount| !matches!(amount.kind, Kind::Literal(_)));
        self.anywhere |= query.limit.is_some_and(|&Limit { count, offset, .. }| computed(count) || computed(offset));
        query.order_by.iter().try_for_each(|order| self.judge_computed(order.key))?;
        walk_query(self, query)
    }

    fn body(&mut self, body: Body<'a>) -> Result<Body<'a>> {
        if let Body::Values(rows) = body {
            for value in rows.iter().copied().flatten() {
                self.floats = self.floats || !self.harmless.test(value, false)?;
                self.anywhere |= self.floats;
            }
        }
        walk_body(self, body)
    }

    fn select(&mut self, select: &'a Select<'a>) -> Result<&'a Select<'a>> {
        self.judge_select(select)?;
        walk_select(self, select)
    }

    fn from(&mut self, from: &'a From<'a>) -> Result<&'a From<'a>> {
        if let From::Pivot(pivot) = from {
            let inputs = leaves(Some(pivot.input), self.meter())?;
            self.whole.extend(inputs.iter().filter_map(|input| Some(relation_of(input)?.id)));
            self.suspect(inputs.iter().filter_map(|input| relation_of(input)));
        }
        walk_from(self, from)
    }
}

/// The items of a FROM clause, and the joins between them.
pub(crate) fn leaves<'a>(from: Option<&'a From<'a>>, meter: &Meter<'_>) -> Result<Vec<&'a From<'a>>> {
    let (mut items, mut next) = (Vec::from_iter(from), 0);
    while let Some(item) = items.get(next) {
        if let From::Join(join) = item {
            items.extend([join.left, join.right]);
        }
        next += 1;
    }
    meter.charge(items.len()).map(|()| items)
}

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
