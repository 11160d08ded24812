//! One SELECT. A sort key that it does not list is added as a hidden item, which `order.rs` drops after sorting. On a
//! target without GROUPING SETS, it becomes a union of one SELECT for each set.

use super::Translator;
use super::aggregate::AggregateInput;
use super::dependence::{determined, id};
use super::group::{Key, Occurrence, Scope, is_computed};
use super::order::{SortKey, Sorting};
use super::output::Output;
use super::same::index_of;
use super::value::{Emitter, Term};
use crate::diagnostic::Result;
use crate::dialect::meaning::Topic;
use crate::dialect::{Feature, Op};
use crate::tree::bound::{Bound, Expr, Reference, Select};
use crate::tree::expr::{Distinct, GroupBy, Kind, Lateral, ListKind, Order, SetOperator};
use crate::types::Type;

/// The parts of a SELECT that all its grouping sets share.
struct SelectParts<'a, 's> {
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
        let emitter = self.emitter(select.span);
        if select.connect_by.is_some() || select.items.is_empty() {
            return Err(emitter.refuse(Topic::Queries, "CONNECT BY or a SELECT without columns"));
        }
        let mut exprs: Vec<_> = select.items.iter().map(|item| item.expr).collect();
        let mut index = |key: Expr<'a>| {
            let listed = match key.kind {
                Kind::Name(Reference::Position(index)) => Some(index).filter(|index| *index < select.items.len()),
                _ => index_of(emitter.build.meter, exprs.iter().copied(), key)?,
            };
            if listed.is_none() && matches!(select.distinct, Distinct::Rows) {
                return Err(emitter.refuse(Topic::Paging, "Sorting DISTINCT rows by what they do not list"));
            }
            exprs.extend(listed.is_none().then_some(key));
            Ok(listed.unwrap_or(exprs.len() - 1))
        };
        let keys = order_by.iter().map(|order| Ok(SortKey::new(index(order.key)?, order))).collect::<Result<_>>()?;
        let distinct_on = match select.distinct {
            Distinct::On(keys) => Some(keys.iter().map(|key| index(key)).collect::<Result<_>>()?),
            Distinct::No | Distinct::Rows => None,
        };

        self.scopes.push(Scope { windows: select.windows, ..Scope::default() });
        let before = self.volatile_call_count;
        let depth = self.scopes.len() - 1;
        let from = select.from.map(|from| self.from(emitter, from, Lateral::AsWritten)).transpose()?;
        let filter = select.filter.map(|filter| self.condition(filter)).transpose()?;
        let base = emitter.build.select(&[], from.map(|source| source.from), filter.map(|filter| filter.expr));
        let parts = SelectParts { written: select, base, exprs: &exprs, assigned };
        let query_count = self.query_count;
        let (group_keys, sets) = self.grouping_sets(emitter, select)?;
        // Engines differ on where else they recognise such a key, and so on where a total has NULL for it.
        if sets.len() > 1 && (self.query_count > query_count || group_keys.iter().any(|key| key.term.constant)) {
            return Err(emitter.refuse(Topic::Aggregates, "A constant or a subquery as a key of grouping sets"));
        }
        let needs_wrapping =
            !emitter.target.matches_grouped_expressions && group_keys.iter().any(|key| is_computed(key.term));
        // A trimmed key is shown by an aggregate, which would not be NULL in a total.
        let is_trimmed = group_keys.iter().any(|key| emitter.needs_trimming(key.term));
        let native = sets.len() > 1 && emitter.has(Feature::GroupingSets) && !is_trimmed;
        let windows = self.windows;
        let mut branches = Vec::new();
        for set in if native { &sets[..1] } else { &sets } {
            let keys = group_keys
                .iter()
                .enumerate()
                .map(|(index, key)| Key { active: native || set.binary_search(&index).is_ok(), ..*key });
            self.scopes[depth] = Scope {
                windows: select.windows,
                grouped: true,
                keys: keys.collect(),
                native_sets: native,
                ..Scope::default()
            };
            branches.push(self.branch(emitter, &parts, &sets)?);
        }
        self.scopes.pop();
        if branches.len() > 1 && (self.windows > windows || self.volatile_call_count > before) {
            return Err(emitter.refuse(Topic::Aggregates, "A window function or a random number over grouping sets"));
        }
        let all = !matches!(select.distinct, Distinct::Rows);
        let mut branches = branches.into_iter();
        let mut first = branches.next().ok_or_else(|| emitter.refuse(Topic::Aggregates, "Grouping by no set"))?;
        if !all && branches.len() == 0 {
            first = self.distinct(emitter, first)?;
        }
        let output = branches
            .try_fold(first, |left, right| self.set_operation(emitter, SetOperator::Union, all, [left, right]))?;
        Ok((output, Sorting { visible: select.items.len(), keys, distinct_on, needs_wrapping }))
    }

    /// The SELECT for the grouping set that the scope holds.
    fn branch(&mut self, emitter: Emitter<'a>, parts: &SelectParts<'a, '_>, sets: &[Vec<usize>]) -> Result<Output<'a>> {
        let SelectParts { written, base, exprs, assigned } = *parts;
        let visible = written.items.len();
        let mut columns = Vec::with_capacity(exprs.len());
        for (index, expr) in exprs.iter().enumerate() {
            let emitter = self.emitter(expr.span);
            let occurrence = if index < visible { Occurrence::WholeItem } else { Occurrence::Elsewhere };
            let term = self.as_group_key(expr, occurrence)?.map_or_else(|| self.expr(expr), Ok)?;
            self.result_literals.note([term]);
            let column = (index + assigned.len()).checked_sub(visible).and_then(|index| assigned.get(index));
            columns.push(match column {
                Some(column) => emitter.assigned(term, *column)?,
                None if matches!(written.distinct, Distinct::Rows) => emitter.key(term)?,
                None => emitter.result_value(term)?,
            });
        }
        let mut having = written.having.map(|having| self.condition(having)).transpose()?;
        let scope = self.scopes.last_mut().map(std::mem::take).unwrap_or_default();
        let groups = written.group_by.is_some() || scope.aggregated || having.is_some() && emitter.source.having_groups;
        let active = || scope.keys.iter().filter(|key| key.active);
        let varying: Vec<_> = active().map(|key| key.term).filter(|key| !key.constant).collect();
        let mut keys: Vec<_> = self.grouping_keys(emitter, &varying)?.iter().map(|key| key.expr).collect();
        if groups && !scope.ungrouped_columns.is_empty() {
            let known = if sets.len() == 1 && !keys.is_empty() {
                determined(emitter, written, active().map(|key| key.written))?
            } else {
                Default::default()
            };
            self.add_dependents(emitter, &scope.ungrouped_columns, known, &mut keys)?;
        }
        let mut filter = base.filter;
        if !groups && let Some(condition) = having.take() {
            // MySQL's HAVING without groups filters rows. It can join WHERE, since the binder has replaced each alias
            // by its expression.
            if self.windows > 0 {
                return Err(emitter.refuse(Topic::Aggregates, "HAVING without groups beside a window function"));
            }
            filter = Some(emitter.build.and(filter, condition.expr)?);
        }
        if groups && keys.is_empty() && !scope.native_sets {
            // `GROUP BY 'x'` makes one group, unless there are no rows. Without its keys, the query needs
            // `HAVING count(*) > 0` for that.
            let count = AggregateInput::all(emitter).count(None)?;
            if active().next().is_some() {
                having = Some(emitter.and(
                    having.unwrap_or(emitter.truth(true)),
                    emitter.compare_natively(Op::Gt, count, emitter.int(0))?,
                )?);
            }
            if !columns[..visible].iter().any(|column| column.aggregated) {
                let index = columns[..visible].iter().position(|column| !column.is_null()).unwrap_or(0);
                columns[index] = aggregating(emitter, columns[index], count)?;
            }
        }
        if scope.native_sets {
            let tuple = |set: &Vec<usize>| {
                let written: Vec<_> = set.iter().map(|index| scope.keys[*index].term).collect();
                let keys = self.grouping_keys(emitter, &written)?;
                Ok(emitter.node(Kind::List(ListKind::Tuple, emitter.exprs(&keys)), Type::UNKNOWN))
            };
            let sets = emitter.build.slice(&sets.iter().map(tuple).collect::<Result<Vec<_>>>()?);
            keys = vec![emitter.node(Kind::List(ListKind::GroupingSets, sets), Type::UNKNOWN)];
        }
        let group_by =
            (!keys.is_empty()).then(|| GroupBy { distinct: false, keys: emitter.build.slice(&keys), suffix: None });
        // The union of several branches drops duplicates itself.
        let alone = scope.native_sets || sets.len() == 1;
        let distinct = if alone && matches!(written.distinct, Distinct::Rows) { Distinct::Rows } else { Distinct::No };
        let select = Select { distinct, filter, group_by, having: having.map(|having| having.expr), ..base };
        let names: Vec<_> = written.items.iter().map(|item| item.alias.unwrap_or_default()).collect();
        let output = Output::of(emitter, select, &columns, &names);
        Ok(Output { at_most_one_row: output.at_most_one_row || groups && keys.is_empty(), ..output })
    }

    /// Adds to `keys` each ungrouped column that is `known` to depend on them, and refuses any other.
    fn add_dependents(
        &self,
        emitter: Emitter<'a>,
        ungrouped_columns: &[Expr<'a>],
        mut known: foldhash::HashSet<(u32, &'a str)>,
        keys: &mut Vec<Expr<'a>>,
    ) -> Result<()> {
        let mut added = Vec::new();
        for (expr, column) in ungrouped_columns.iter().filter_map(|expr| Some((expr, id(expr)?))) {
            if known.remove(&column) {
                keys.extend(self.columns.get(&column).filter(|(term, _)| !term.constant).map(|(term, _)| term.expr));
                added.push(column);
            } else if !added.contains(&column) {
                let what = format_args!("The column {}, which is neither grouped nor aggregated,", column.1);
                return Err(self
                    .emitter(expr.span)
                    .refuse(Topic::Aggregates, what)
                    .hint("Add it to GROUP BY, or put it in an aggregate."));
            }
            emitter.build.meter.charge(added.len() / 8)?;
        }
        Ok(())
    }
}

/// `column` wrapped in an expression that holds `count(*)`, so that a SELECT with no other aggregate still gives one
/// row.
fn aggregating<'a>(emitter: Emitter<'a>, column: Term<'a>, count: Term<'a>) -> Result<Term<'a>> {
    if !column.is_null() {
        return emitter.if_else(
            emitter.compare_natively(Op::GtEq, count, emitter.int(0))?,
            column,
            emitter.null(column.ty),
        );
    }
    let never = if column.family().is_text() { emitter.string("-") } else { emitter.int(0) };
    Ok(emitter.if_else(emitter.compare_natively(Op::Lt, count, emitter.int(0))?, never, column)?.typed(column.ty))
}
