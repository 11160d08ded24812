//! Refuses a comparison of one masked value with another.
//!
//! `ada@x.test` and `al@x.test` both show as `a***@x.test`, so `orders JOIN customers USING (email)` would give each
//! customer the other's orders. A mask may still be compared with anything else, grouped and sorted.
//!
//! A masked value is followed through functions, subqueries and CTEs. The result of a test or a count is not one.

use foldhash::{HashMap, HashSet};

use super::exposure::relation_of;
use super::{Grant, Visibility};
use crate::bind::Binder;
use crate::budget::Meter;
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::dialect::FunctionKind;
use crate::schema::Snapshot;
use crate::tree::bound::{Body, Bound, Callee, Cte, Expr, Field, From, Query, Reference, Relation, Select};
use crate::tree::expr::{Call, Kind, ListKind, Set, SetOperator, SubqueryUse};
use crate::tree::map::Map;
use crate::tree::rewrite::{Rewrite, walk_expr, walk_from, walk_select};

/// Functions that compare their first argument with the others.
const COMPARING_FUNCTIONS: &str =
    "array_position charindex field find_in_set instr locate nullif position starts_with strcmp strpos";

/// Fails at the first place where `query`, in the source's terms, compares two masked values.
pub(crate) fn refuse_masked_comparisons<'a>(binder: &Binder<'a>, query: &'a Query<'a>) -> Result<()> {
    let grant = binder.options.grant;
    let may_read_masks = !grant.rules().mask_columns.is_empty() && binder.reads_restricted();
    let Some(snapshot) = binder.options.snapshot.filter(|_| may_read_masks) else { return Ok(()) };
    let mut search = Search {
        meter: binder.meter,
        grant,
        snapshot,
        masked_fields: HashSet::default(),
        ctes: HashMap::default(),
        saw_mask: false,
    };
    search.query_columns(query).map(drop)
}

/// For each column of a query or a row, whether its value comes from a mask.
type Masked = Vec<bool>;

struct Search<'a> {
    meter: &'a Meter<'a>,
    grant: &'a Grant,
    snapshot: &'a Snapshot,
    /// The masked columns of relations other than tables, by relation and rendered name.
    masked_fields: HashSet<(u32, &'a str)>,
    ctes: HashMap<&'a str, Masked>,
    /// The value that is being walked comes from a mask.
    saw_mask: bool,
}

fn compare(left: &[bool], right: &[bool], span: Span) -> Result<()> {
    let both_masked = if left.len() == right.len() {
        left.iter().zip(right).any(|(left, right)| *left && *right)
    } else {
        left.contains(&true) && right.contains(&true)
    };
    if !both_masked {
        return Ok(());
    }
    let message = "Both sides of this comparison are masked, so different values would count as equal or not match";
    let hint = "Join or compare by columns that are not masked, such as an id. If there are none, ask an \
                administrator to grant a view that makes the join.";
    Err(Diagnostic::new("policy.masked_comparison", message).at(span).hint(hint))
}

/// The columns that are masked in either.
fn union(mut left: Masked, right: &[bool]) -> Masked {
    left.resize(left.len().max(right.len()), false);
    left.iter_mut().zip(right).for_each(|(left, right)| *left |= right);
    left
}

impl<'a> Search<'a> {
    fn is_masked(&self, relation: &Relation<'a>, field: &Field<'a>) -> bool {
        match relation.table.zip(field.column) {
            Some((table, column)) => {
                matches!(self.grant.visibility(table, column, self.snapshot), Visibility::Masked(_))
            }
            None => self.masked_fields.contains(&(relation.id, field.rendered)),
        }
    }

    fn mark(&mut self, relation: &Relation<'a>, masked: &[bool]) -> Result<()> {
        let fields = relation.columns.iter().zip(masked).filter(|(_, masked)| **masked);
        self.masked_fields.extend(fields.map(|(field, _)| (relation.id, field.rendered)));
        self.meter.charge(masked.len())
    }

    /// Whether `walk` meets a masked value. The enclosing expression is not affected.
    fn meets_mask<T>(&mut self, walk: impl FnOnce(&mut Self) -> Result<T>) -> Result<bool> {
        let outside = std::mem::take(&mut self.saw_mask);
        walk(self)?;
        Ok(std::mem::replace(&mut self.saw_mask, outside))
    }

    fn values(&mut self, values: impl Iterator<Item = Expr<'a>>) -> Result<Masked> {
        values.map(|value| self.meets_mask(|search| search.map_expr(value))).collect()
    }

    /// One side of a comparison, which may be a row.
    fn side(&mut self, expr: Expr<'a>) -> Result<Masked> {
        match expr.kind {
            Kind::List(ListKind::Tuple | ListKind::Row, items) => self.values(items.iter().copied()),
            Kind::Subquery(SubqueryUse::Scalar, query) => self.query_columns(query),
            _ => self.values([expr].into_iter()),
        }
    }

    /// Checks `subject` against each of `others`, and says whether it is masked.
    fn compare_each(&mut self, subject: Expr<'a>, others: impl IntoIterator<Item = Expr<'a>>) -> Result<bool> {
        let masked = self.side(subject)?;
        for other in others {
            self.meter.charge(masked.len() / 8)?;
            compare(&masked, &self.side(other)?, other.span)?;
        }
        Ok(masked.contains(&true))
    }

    fn query_columns(&mut self, query: &'a Query<'a>) -> Result<Masked> {
        self.meter.descend(|| {
            if let Some(with) = query.with {
                with.ctes.iter().try_for_each(|cte| self.define(cte, with.recursive))?;
            }
            let columns = self.body_columns(query.body)?;
            self.meets_mask(|search| search.map_orders(query.order_by))?;
            self.meets_mask(|search| search.map_limit(query.limit))?;
            Ok(columns)
        })
    }

    /// A recursive CTE reads its own columns, so it is walked until no more of them turn out to be masked.
    fn define(&mut self, cte: &Cte<'a>, recursive: bool) -> Result<()> {
        loop {
            let columns = self.query_columns(cte.query)?;
            let is_complete = !recursive || !columns.contains(&true) || self.ctes.get(cte.name) == Some(&columns);
            self.ctes.insert(cte.name, columns);
            if is_complete {
                return Ok(());
            }
        }
    }

    fn body_columns(&mut self, body: Body<'a>) -> Result<Masked> {
        self.meter.descend(|| match body {
            Body::Select(select) => {
                self.meets_mask(|search| {
                    walk_select(search, search.meter.arena.alloc(Select { items: &[], ..*select }))
                })?;
                self.values(select.items.iter().map(|item| item.expr))
            }
            Body::Values(rows) => {
                rows.iter().try_fold(Vec::new(), |all, row| Ok(union(all, &self.values(row.iter().copied())?)))
            }
            Body::Nested(query) => self.query_columns(query),
            Body::SetOperation(operation) => {
                let left = self.body_columns(operation.left)?;
                let right = self.body_columns(operation.right)?;
                if operation.operator == SetOperator::Union {
                    return Ok(union(left, &right));
                }
                compare(&left, &right, operation.span).map(|()| left)
            }
        })
    }

    /// Whether the call's result comes from a mask.
    fn call(&mut self, call: &'a Call<'a, Bound>) -> Result<bool> {
        // These choose and order the rows, and give no part of the value.
        self.meets_mask(|search| search.map_call(search.meter.arena.alloc(Call { args: &[], ..*call })))?;
        let Callee::Builtin(function) = call.function else {
            return self.meets_mask(|search| search.map_args(call.args));
        };
        let mut values = call.values();
        if COMPARING_FUNCTIONS.split(' ').any(|name| name == function.name)
            && let Some(subject) = values.next()
        {
            return Ok(self.compare_each(subject, values)? && function.name == "nullif");
        }
        let counts = function.kind_of(call) == FunctionKind::Aggregate && function.name.starts_with("count");
        Ok(self.meets_mask(|search| search.map_args(call.args))? && !counts)
    }
}

impl<'a> Rewrite<'a> for Search<'a> {
    fn meter(&self) -> &'a Meter<'a> {
        self.meter
    }

    fn expr(&mut self, expr: Expr<'a>) -> Result<Expr<'a>> {
        match expr.kind {
            Kind::Name(Reference::Column(relation, field)) => self.saw_mask |= self.is_masked(relation, field),
            Kind::Name(Reference::Row(relation)) => {
                self.meter.charge(relation.columns.len())?;
                self.saw_mask |= relation.columns.iter().any(|field| self.is_masked(relation, field));
            }
            Kind::Binary(op, left, right) if op.op.is_test() => drop(self.compare_each(left, [right])?),
            Kind::Escaped { subject, pattern, escape, .. } => drop(self.compare_each(subject, [pattern, escape])?),
            Kind::Between { subject, low, high, .. } => drop(self.compare_each(subject, [low, high])?),
            Kind::InList(_, subject, list) | Kind::Quantified { left: subject, set: Set::Values(list), .. } => {
                self.compare_each(subject, list.iter().copied())?;
            }
            Kind::InQuery(_, subject, query) | Kind::Quantified { left: subject, set: Set::Query(query), .. } => {
                compare(&self.side(subject)?, &self.query_columns(query)?, expr.span)?;
            }
            Kind::Postfix(op, operand) if op.op.is_test() => drop(self.side(operand)?),
            Kind::Subquery(usage, query) => {
                let gives_values = matches!(usage, SubqueryUse::Scalar | SubqueryUse::Array);
                self.saw_mask |= self.query_columns(query)?.contains(&true) && gives_values;
            }
            Kind::Case(case) => {
                let tests = case.branches.iter().map(|(when, _)| *when);
                match case.subject {
                    Some(subject) => drop(self.compare_each(subject, tests)?),
                    None => drop(self.values(tests)?),
                }
                let results = case.branches.iter().map(|(_, then)| *then).chain(case.otherwise);
                self.saw_mask |= self.values(results)?.contains(&true);
            }
            Kind::Call(call) => self.saw_mask |= self.call(call)?,
            _ => return walk_expr(self, expr),
        }
        Ok(expr)
    }

    fn from(&mut self, from: &'a From<'a>) -> Result<&'a From<'a>> {
        let (relation, masked) = match *from {
            From::Derived(derived) => (derived.relation, self.query_columns(derived.query)?),
            From::Cte(name, relation) => (relation, self.ctes.get(name).cloned().unwrap_or_default()),
            From::Function(function) => {
                let takes_mask = self.meets_mask(|search| walk_from(search, from))?;
                (function.relation, vec![takes_mask; function.relation.columns.len()])
            }
            // The columns that are not turned keep their names.
            From::Pivot(pivot) => {
                walk_from(self, from)?;
                let Some(input) = relation_of(pivot.input) else { return Ok(from) };
                self.meter.charge(input.columns.len() * pivot.relation.columns.len() / 8)?;
                let stays_masked = |field: &Field<'a>| {
                    input.columns.iter().any(|source| source.name == field.name && self.is_masked(input, source))
                };
                (pivot.relation, pivot.relation.columns.iter().map(stays_masked).collect())
            }
            From::Table(_) | From::OneRow(_) | From::Join(_) => return walk_from(self, from),
        };
        self.mark(relation, &masked).map(|()| from)
    }
}
