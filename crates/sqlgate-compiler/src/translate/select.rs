//! One SELECT. Sort keys that it does not list become hidden items, which `order` takes away again.

use super::Translator;
use super::aggregate::Rows;
use super::dependence::{determined, id};
use super::group::{Key, Scope, is_computed};
use super::order::{SortKey, Sorting};
use super::output::Output;
use super::same::place_of;
use super::value::{Term, Writer};
use crate::diagnostic::Result;
use crate::dialect::meaning::Topic;
use crate::dialect::{Feature, Op};
use crate::tree::bound::{Bound, Expr, Reference, Select};
use crate::tree::expr::{Distinct, GroupBy, Kind, ListKind, Order, SetOperator};
use crate::types::Type;

/// What is the same for each grouping set.
struct Draft<'a, 's> {
    written: &'a Select<'a>,
    /// With the translated FROM and WHERE.
    base: Select<'a>,
    /// The items, and then the hidden ones.
    exprs: &'s [Expr<'a>],
    assigned: &'s [Type],
}

impl<'a> Translator<'a, '_> {
    pub(super) fn select(
        &mut self,
        select: &'a Select<'a>,
        order_by: &'a [Order<'a, Bound>],
        assigned: &[Type],
    ) -> Result<(Output<'a>, Sorting)> {
        let w = self.writer(select.span);
        if select.connect_by.is_some() || select.items.is_empty() {
            return Err(w.refuse(Topic::Queries, "CONNECT BY or a SELECT without columns"));
        }
        let mut exprs: Vec<_> = select.items.iter().map(|item| item.expr).collect();
        let mut place = |key: Expr<'a>| {
            let listed = match key.kind {
                Kind::Name(Reference::Position(place)) => Some(place).filter(|place| *place < select.items.len()),
                _ => place_of(w.build.meter, exprs.iter().copied(), key)?,
            };
            if listed.is_none() && matches!(select.distinct, Distinct::Rows) {
                return Err(w.refuse(Topic::Paging, "Sorting DISTINCT rows by what they do not list"));
            }
            exprs.extend(listed.is_none().then_some(key));
            Ok(listed.unwrap_or(exprs.len() - 1))
        };
        let keys = order_by.iter().map(|order| Ok(SortKey::new(place(order.key)?, order))).collect::<Result<_>>()?;
        let first_of = match select.distinct {
            Distinct::On(keys) => Some(keys.iter().map(|key| place(key)).collect::<Result<_>>()?),
            Distinct::No | Distinct::Rows => None,
        };

        self.scopes.push(Scope { windows: select.windows, ..Scope::default() });
        let (before, depth) = (self.draws, self.scopes.len() - 1);
        let from = select.from.map(|from| self.from(w, from, false)).transpose()?;
        let filter = select.filter.map(|filter| self.condition(filter)).transpose()?;
        let base = w.build.select(&[], from.map(|source| source.from), filter.map(|filter| filter.expr));
        let draft = Draft { written: select, base, exprs: &exprs, assigned };
        let queries = self.queries;
        let (group_keys, sets) = self.grouping_sets(w, select)?;
        // Engines differ on where else they recognise such a key, and so on where a total has NULL for it.
        if sets.len() > 1 && (self.queries > queries || group_keys.iter().any(|key| key.term.constant)) {
            return Err(w.refuse(Topic::Aggregates, "A constant or a subquery as a key of grouping sets"));
        }
        let opaque = !w.target.matches_grouped_expressions && group_keys.iter().any(|key| is_computed(key.term));
        // A trimmed key is shown by an aggregate, which would not be NULL in a total.
        let is_trimmed = group_keys.iter().any(|key| w.needs_trimming(key.term));
        let native = sets.len() > 1 && w.has(Feature::GroupingSets) && !is_trimmed;
        let (windows, mut branches) = (self.windows, Vec::new());
        for set in if native { &sets[..1] } else { &sets } {
            let keys = group_keys
                .iter()
                .enumerate()
                .map(|(place, key)| Key { active: native || set.binary_search(&place).is_ok(), ..*key });
            self.scopes[depth] = Scope {
                windows: select.windows,
                grouped: true,
                keys: keys.collect(),
                native_sets: native,
                ..Scope::default()
            };
            branches.push(self.branch(w, &draft, &sets)?);
        }
        self.scopes.pop();
        if branches.len() > 1 && (self.windows > windows || self.draws > before) {
            return Err(w.refuse(Topic::Aggregates, "A window function or a random number over grouping sets"));
        }
        let all = !matches!(select.distinct, Distinct::Rows);
        let mut branches = branches.into_iter();
        let mut first = branches.next().ok_or_else(|| w.refuse(Topic::Aggregates, "Grouping by no set"))?;
        if !all && branches.len() == 0 {
            first = self.distinct(w, first)?;
        }
        let output =
            branches.try_fold(first, |left, right| self.set_operation(w, SetOperator::Union, all, [left, right]))?;
        Ok((output, Sorting { visible: select.items.len(), keys, first_of, opaque }))
    }

    /// The SELECT for the grouping set that the scope holds.
    fn branch(&mut self, w: Writer<'a>, draft: &Draft<'a, '_>, sets: &[Vec<usize>]) -> Result<Output<'a>> {
        let Draft { written, base, exprs, assigned } = *draft;
        let visible = written.items.len();
        let mut columns = Vec::with_capacity(exprs.len());
        for (place, expr) in exprs.iter().enumerate() {
            let w = self.writer(expr.span);
            let term = self.grouped(expr, place < visible)?.map_or_else(|| self.expr(expr), Ok)?;
            self.labels.note([term]);
            let column = (place + assigned.len()).checked_sub(visible).and_then(|place| assigned.get(place));
            columns.push(match column {
                Some(column) => w.assigned(term, *column)?,
                None if matches!(written.distinct, Distinct::Rows) => w.key(term)?,
                None => w.stored(term)?,
            });
        }
        let mut having = written.having.map(|having| self.condition(having)).transpose()?;
        let scope = self.scopes.last_mut().map(std::mem::take).unwrap_or_default();
        let groups = written.group_by.is_some() || scope.aggregated || having.is_some() && w.source.having_groups;
        let active = || scope.keys.iter().filter(|key| key.active);
        let varying: Vec<_> = active().map(|key| key.term).filter(|key| !key.constant).collect();
        let mut keys: Vec<_> = self.grouping_keys(w, &varying)?.iter().map(|key| key.expr).collect();
        if groups && !scope.bare.is_empty() {
            let known = if sets.len() == 1 && !keys.is_empty() {
                determined(w, written, active().map(|key| key.written))?
            } else {
                Default::default()
            };
            self.add_dependents(w, &scope.bare, known, &mut keys)?;
        }
        let mut filter = base.filter;
        if !groups && let Some(condition) = having.take() {
            // Without groups it can only be a filter, since the binder has put each alias's expression in its place.
            if self.windows > 0 {
                return Err(w.refuse(Topic::Aggregates, "HAVING without groups beside a window function"));
            }
            filter = Some(w.build.and(filter, condition.expr)?);
        }
        if groups && keys.is_empty() && !scope.native_sets {
            // Constant keys make one group, but none of no rows.
            let count = Rows::all(w).count(None)?;
            if active().next().is_some() {
                having = Some(w.and(having.unwrap_or(w.truth(true)), w.test(Op::Gt, count, w.int(0))?)?);
            }
            if !columns[..visible].iter().any(|column| column.aggregated) {
                let place = columns[..visible].iter().position(|column| !column.is_null()).unwrap_or(0);
                columns[place] = aggregating(w, columns[place], count)?;
            }
        }
        if scope.native_sets {
            let tuple = |set: &Vec<usize>| {
                let written: Vec<_> = set.iter().map(|place| scope.keys[*place].term).collect();
                let keys = self.grouping_keys(w, &written)?;
                Ok(w.node(Kind::List(ListKind::Tuple, w.exprs(&keys)), Type::UNKNOWN))
            };
            let sets = w.build.slice(&sets.iter().map(tuple).collect::<Result<Vec<_>>>()?);
            keys = vec![w.node(Kind::List(ListKind::GroupingSets, sets), Type::UNKNOWN)];
        }
        let group_by =
            (!keys.is_empty()).then(|| GroupBy { distinct: false, keys: w.build.slice(&keys), suffix: None });
        // The union of several branches drops duplicates itself.
        let alone = scope.native_sets || sets.len() == 1;
        let distinct = if alone && matches!(written.distinct, Distinct::Rows) { Distinct::Rows } else { Distinct::No };
        let select = Select { distinct, filter, group_by, having: having.map(|having| having.expr), ..base };
        let names: Vec<_> = written.items.iter().map(|item| item.alias.unwrap_or_default()).collect();
        let output = Output::of(w, select, &columns, &names);
        Ok(Output { single: output.single || groups && keys.is_empty(), ..output })
    }

    fn add_dependents(
        &self,
        w: Writer<'a>,
        bare: &[Expr<'a>],
        mut known: foldhash::HashSet<(u32, &'a str)>,
        keys: &mut Vec<Expr<'a>>,
    ) -> Result<()> {
        let mut added = Vec::new();
        for (expr, column) in bare.iter().filter_map(|expr| Some((expr, id(expr)?))) {
            if known.remove(&column) {
                keys.extend(self.columns.get(&column).filter(|(term, _)| !term.constant).map(|(term, _)| term.expr));
                added.push(column);
            } else if !added.contains(&column) {
                let what = format_args!("The column {}, which is neither grouped nor aggregated,", column.1);
                return Err(self
                    .writer(expr.span)
                    .refuse(Topic::Aggregates, what)
                    .hint("Add it to GROUP BY, or put it in an aggregate."));
            }
            w.build.meter.charge(added.len() / 8)?;
        }
        Ok(())
    }
}

/// The same value, but from an aggregate, so that the SELECT still gives one row.
fn aggregating<'a>(w: Writer<'a>, column: Term<'a>, count: Term<'a>) -> Result<Term<'a>> {
    if !column.is_null() {
        return w.choose(w.test(Op::GtEq, count, w.int(0))?, column, w.null(column.ty));
    }
    let never = if column.family().is_text() { w.string("-") } else { w.int(0) };
    Ok(w.choose(w.test(Op::Lt, count, w.int(0))?, never, column)?.typed(column.ty))
}
