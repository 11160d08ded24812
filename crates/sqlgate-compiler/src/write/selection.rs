//! An UPDATE or a DELETE as the query that gives its rows, with their old and new values.

use super::Compiler;
use super::condition::{chooses_rows, is_same_column};
use super::key::{column_of, restricted_key_items};
use super::modify::Chosen;
use super::plan::{NewValue, Rows, Selection, Timing};
use super::statement::{Compiled, Context, untranslatable, with_items};
use super::stored::{Assigned, converted, family_of};
use super::survey::Survey;
use crate::authorize::{flatten_from, relation_of};
use crate::diagnostic::{Diagnostic, Result};
use crate::render::cap_rows;
use crate::schema::Column;
use crate::tree::bound::{Body, Bound, Expr, From, Query, Reference, Select, Write};
use crate::tree::expr::{Kind, Literal, Order};
use crate::tree::map::Map;
use crate::types::Family;

impl<'a> Compiler<'a> {
    pub(super) fn selection(&mut self, context: Context<'a, '_>) -> Result<Compiled> {
        let Context { write, span, target, sources } = context;
        let choice = self.check_choice(context)?;
        let shape = self.targets.shapes[target].clone();
        let assigned: Vec<Assigned<'a>> = write.rows.concat().into_iter().zip(shape.columns.iter().copied()).collect();
        let values = (0..assigned.len()).map(|index| self.assignment(context, &assigned[..=index], &shape.key));
        let mut values = values.collect::<Result<Vec<_>>>()?;
        let chosen = self.chosen(context, &assigned)?;
        for (value, (expr, _)) in values.iter_mut().zip(&chosen.values) {
            value.family = family_of(expr);
        }

        let build = self.binder.build_for_target(span);
        let joined = !matches!(write.from, Some(From::Table(_)));
        let mut shown = chosen.key.clone();
        shown.extend(shape.columns.iter().map(|column| column_of(build, write.target, column)));
        let mut query = |is_known: fn(&Timing) -> bool| {
            let mut items = shown.clone();
            let mut inputs = Vec::new();
            for (value, (expr, column)) in values.iter().zip(&chosen.values) {
                if is_known(&value.timing) {
                    items.push(converted(build, shape.table, expr, column)?);
                    continue;
                }
                items.push(build.node(Kind::Literal(Literal::Null)));
                let read = value.reads.iter().filter_map(|name| shape.table.column(name));
                inputs.extend(read.map(|column| column_of(build, write.target, column)));
            }
            items.append(&mut inputs);
            let query = build.alloc(chosen.with_items(build, &items));
            self.render(self.options.row_cap.filter(|_| !joined).map_or(query, |cap| cap_rows(build, query, cap)))
        };
        let differs = values.iter().any(|value| value.timing == Timing::Later { early: false });
        let is_early = |timing: &Timing| timing.is_queried() && *timing != Timing::Later { early: false };
        let early_query = differs.then(|| query(is_early)).transpose()?;
        let query = query(Timing::is_queried)?;

        let depends_on_earlier = self.written.affects(&choice, write.target)
            || self.written.affects(sources, write.target)
            || self.written.changes_own(&choice, write.target)
            || self.written.changes_own(sources, write.target)
            || write.limit.is_some() && self.written.has(shape.table);
        let needs_keys = write.limit.is_some() || choice.may_choose_otherwise() || sources.may_choose_otherwise();
        let mut last_ids = self.last_ids();
        let command = self.modify(context, &chosen, &mut last_ids)?;
        Ok(Compiled {
            rows: Rows::Selected(Selection { query, early_query, joined, needs_keys, depends_on_earlier, values }),
            commands: vec![command],
            last_ids: self.last_ids_query(&last_ids, span)?,
        })
    }

    /// Checks, and surveys, what chooses the rows.
    fn check_choice(&self, Context { write, span, target, sources }: Context<'a, '_>) -> Result<Survey<'a>> {
        let limit = write.limit.iter().flat_map(|limit| [limit.count, limit.offset]).flatten();
        let choice =
            self.survey(write.filter.into_iter().chain(write.order_by.iter().map(|order| order.key)).chain(limit))?;
        self.check_reads(&choice)?;
        check_repeatable(&choice).and(check_repeatable(sources))?;
        if !self.batch.allow_full_table && !chooses_rows(self.meter, write)? {
            let keyword = self.targets.list[target].kind.keyword();
            let message = format!("This {keyword} has no condition that chooses among the rows");
            return Err(Diagnostic::new("policy.full_table_write", message)
                .at(write.filter.map_or(span, |filter| filter.span))
                .hint("Add a WHERE on the table's columns."));
        }
        Ok(choice)
    }

    /// The last of `assigned`.
    fn assignment(&mut self, context: Context<'a, '_>, assigned: &[Assigned<'a>], key: &[&Column]) -> Result<NewValue> {
        let (before, (value, column)) = (&assigned[..assigned.len() - 1], assigned[assigned.len() - 1]);
        if matches!(value.kind, Kind::Default) {
            if key.contains(&column) {
                let message = format!("{} identifies the row, so its new value must be given", column.name);
                return Err(Diagnostic::new("capability.volatile", message).at(value.span));
            }
            return Ok(NewValue {
                text: String::new(),
                family: Family::Null,
                timing: Timing::Default,
                reads: Vec::new(),
            });
        }
        let survey = self.survey([value])?;
        self.check_reads(&survey)?;
        check_repeatable(&survey)?;
        let mut reads: Vec<_> = survey.columns_of(context.write.target).map(|column| column.name.clone()).collect();
        reads.sort_unstable();
        reads.dedup();
        self.meter.charge(before.len() / 8)?;
        if self.options.source.writes.assigns_in_order
            && let Some((_, earlier)) = before.iter().find(|(_, earlier)| reads.binary_search(&earlier.name).is_ok())
        {
            let message =
                format!("{} is assigned and then read, and servers differ on which value is meant", earlier.name);
            return Err(Diagnostic::new("capability.assignment_order", message)
                .at(value.span)
                .hint("For its old value, assign it last. For its new value, repeat the expression."));
        }
        let timing = self.timing(&survey, context)?;
        Ok(NewValue { text: self.text(value.span), family: value.ty.family, timing, reads })
    }

    /// The statement's rows and values in the target's terms, with the key's rules in them and the clock frozen.
    fn chosen(&mut self, context: Context<'a, '_>, assigned: &[Assigned<'a>]) -> Result<Chosen<'a>> {
        let Context { write, span, target, .. } = context;
        let shape = self.targets.shapes[target].clone();
        let build = self.binder.build(span);
        // These are listed so that a subquery which stands in for a restricted table gives them.
        let mut exprs: Vec<_> =
            shape.key.iter().chain(&shape.columns).map(|column| column_of(build, write.target, column)).collect();
        let order_by = build.slice(&total_order(write, &exprs[..shape.key.len()]));
        let given = || assigned.iter().filter(|(value, _)| !matches!(value.kind, Kind::Default));
        let first_value = exprs.len();
        exprs.extend(given().map(|(value, _)| *value));
        let columns: Vec<_> = given().map(|(_, column)| *column).collect();
        let (query, _) = self.finished(&Write { order_by, ..*write }, &exprs, &columns, span)?;

        let query = self.freezer.map_query(query)?;
        let Body::Select(select @ Select { from: Some(from), .. }) = query.body else {
            return Err(untranslatable(span));
        };
        let (from, key) = restricted_key_items(&mut self.binder, from, write.target, &shape.key)?;
        let select = Select { from: Some(from), ..*select };
        let is_target = |from: &&From<'a>| relation_of(from).is_some_and(|relation| relation.id == write.target.id);
        let leaf =
            flatten_from(select.from, self.meter)?.into_iter().find(is_target).ok_or_else(|| untranslatable(span))?;
        let mut finished = select.items[first_value..].iter();
        let mut values = Vec::with_capacity(assigned.len());
        for &(value, column) in assigned {
            let item = if matches!(value.kind, Kind::Default) { None } else { finished.next() };
            values.push((self.freezer.assigned(item.map_or(value, |item| item.expr), column)?, column));
        }
        // The items are replaced from here on, so the order must not name them by their positions.
        let named = query.order_by.iter().map(|order| match order.key.kind {
            Kind::Name(Reference::Position(index)) => Order { key: select.items[index].expr, ..*order },
            _ => *order,
        });
        let order_by = build.slice(&named.filter(|order| !is_constant(order.key)).collect::<Vec<_>>());
        Ok(Chosen { query: Query { order_by, ..*query }, select, leaf, key, values })
    }
}

impl<'a> Chosen<'a> {
    /// The query for the chosen rows, with these items.
    pub(super) fn with_items(&self, build: crate::tree::build::Build<'a>, items: &[Expr<'a>]) -> Query<'a> {
        let listed = with_items(build, Select { items: &[], ..self.select }, items);
        Query { body: listed.body, columns: listed.columns, ..self.query }
    }
}

/// The statement's order with the key to break its ties, so that a limit takes the same rows each time.
fn total_order<'a>(write: &Write<'a>, key: &[Expr<'a>]) -> Vec<Order<'a, Bound>> {
    if write.order_by.is_empty() && write.limit.is_none() {
        return Vec::new();
    }
    let ties = key.iter().filter(|key| !write.order_by.iter().any(|order| is_same_column(order.key, key)));
    let written = write.order_by.iter().copied().filter(|order| !is_constant(order.key));
    written.chain(ties.map(|key| Order { key, descending: false, nulls_first: None })).collect()
}

/// A constant sorts nothing, and a query would take a number for a column's position.
fn is_constant(key: Expr<'_>) -> bool {
    matches!(key.kind, Kind::Literal(_))
}

/// An UPDATE or a DELETE is evaluated at preview and again at commit, and must give the same.
fn check_repeatable(survey: &Survey<'_>) -> Result<()> {
    match survey.volatile.or(survey.next_value) {
        None => Ok(()),
        Some(span) => {
            Err(Diagnostic::new("capability.volatile", "This gives another value each time, so it cannot be previewed")
                .at(span)
                .hint("Evaluate it in a query first, and write the result as a literal."))
        }
    }
}
