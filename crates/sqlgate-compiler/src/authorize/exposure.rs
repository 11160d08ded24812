//! Finds how a statement uses its tables: which columns it reads, and on which tables' rows an expression that can
//! fail might run before a row filter has.
//!
//! In `WHERE 1 / (salary - 5000) > 0` the error would tell of a filtered row, so that table needs a fence.

use foldhash::HashSet;

use super::harmless::{Harmless, conjuncts};
use crate::budget::Meter;
use crate::diagnostic::Result;
use crate::dialect::FunctionKind;
use crate::dialect::guard::Planner;
use crate::tree::bound::{Body, Callee, Expr, From, JoinCondition, Query, Reference, Relation, Select};
use crate::tree::expr::{Kind, Limit};
use crate::tree::map::Map;
use crate::tree::rewrite::{Rewrite, walk_body, walk_expr, walk_from, walk_query, walk_select};

pub(super) struct Exposure<'a> {
    harmless: Harmless<'a>,
    /// The SELECTs whose rows are the result, and whose select lists therefore run last.
    outermost: Vec<&'a Select<'a>>,
    /// Columns that are read, by relation and rendered name.
    pub read: HashSet<(u32, &'a str)>,
    /// Relations whose columns the engine enumerates by itself.
    pub whole: HashSet<u32>,
    /// Tables that a failing expression may meet.
    suspects: HashSet<u32>,
    /// Such an expression may meet a subquery's rows, and so those of any table inside one.
    through_subqueries: bool,
    /// The tables that the outermost SELECTs read directly.
    direct: HashSet<u32>,
    anywhere: bool,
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
        let mut exposure =
            Self { harmless, outermost, read, whole, suspects, through_subqueries: false, direct, anywhere: false };
        exposure.query(query)?;
        Ok(exposure)
    }

    /// `late_filter` says that the filter has a subquery, which the planner may turn into a join and run last.
    pub fn needs_fence(&self, relation: &Relation<'_>, late_filter: bool) -> bool {
        match self.harmless.guard.planner {
            Planner::MovesAnything => true,
            Planner::MovesConditions => self.anywhere,
            Planner::KeepsConditions => {
                self.suspects.contains(&relation.id)
                    || self.through_subqueries && !self.direct.contains(&relation.id)
                    || self.anywhere && late_filter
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
        self.meter().charge(tables.len() * (uses.columns.len() / 8 + 1))?;
        let named = |table: &Relation<'_>| uses.relations().any(|used| used.id == table.id);
        let only_named = names_decide && tables.iter().any(|table| named(table));
        self.suspect(tables.iter().copied().filter(|table| !only_named || named(table)));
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
        Ok(())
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
            _ => false,
        };
        walk_expr(self, expr)
    }

    fn query(&mut self, query: &'a Query<'a>) -> Result<&'a Query<'a>> {
        let computed = |amount: Option<Expr<'_>>| amount.is_some_and(|amount| !matches!(amount.kind, Kind::Literal(_)));
        self.anywhere |= query.limit.is_some_and(|&Limit { count, offset, .. }| computed(count) || computed(offset));
        walk_query(self, query)
    }

    fn body(&mut self, body: Body<'a>) -> Result<Body<'a>> {
        if let Body::Values(rows) = body {
            rows.iter().copied().flatten().try_for_each(|value| self.judge(value, &[], false))?;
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
pub(super) fn leaves<'a>(from: Option<&'a From<'a>>, meter: &Meter<'_>) -> Result<Vec<&'a From<'a>>> {
    let (mut items, mut next) = (Vec::from_iter(from), 0);
    while let Some(item) = items.get(next) {
        if let From::Join(join) = item {
            items.extend([join.left, join.right]);
        }
        next += 1;
    }
    meter.charge(items.len()).map(|()| items)
}

pub(super) fn relation_of<'a>(from: &From<'a>) -> Option<&'a Relation<'a>> {
    match *from {
        From::Table(scan) => Some(scan.relation),
        From::Cte(_, relation) | From::OneRow(relation) => Some(relation),
        From::Derived(derived) => Some(derived.relation),
        From::Function(function) => Some(function.relation),
        From::Pivot(pivot) => Some(pivot.relation),
        From::Join(_) => None,
    }
}

/// What one expression holds.
pub(super) struct Uses<'a> {
    meter: &'a Meter<'a>,
    /// Its columns and whole rows, those in subqueries too, each with whether an aggregate encloses it.
    pub columns: Vec<(Expr<'a>, bool)>,
    /// An aggregate or a window of its own SELECT.
    pub aggregates: bool,
    pub subqueries: bool,
    /// It names a result column, which may stand for any table.
    outputs: bool,
    in_aggregate: bool,
    in_subquery: bool,
}

impl<'a> Uses<'a> {
    pub fn of(meter: &'a Meter<'a>, expr: Expr<'a>) -> Result<Self> {
        let mut uses = Self {
            meter,
            columns: Vec::new(),
            aggregates: false,
            subqueries: false,
            outputs: false,
            in_aggregate: false,
            in_subquery: false,
        };
        uses.map_expr(expr)?;
        if uses.outputs {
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
            Kind::Name(Reference::Output(_)) => self.outputs = true,
            Kind::Call(call) => {
                let aggregate = matches!(call.function, Callee::Builtin(function) if function.kind_of(call) == FunctionKind::Aggregate);
                self.aggregates |= (aggregate || call.over.is_some()) && !self.in_subquery;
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
        // Each enclosing condition walks it again.
        self.meter.charge(32)?;
        self.subqueries = true;
        walk_query(self, query)?;
        self.in_subquery = outside;
        Ok(query)
    }
}
