//! One statement: its checks, and the queries that give its rows and values.

use super::Compiler;
use super::condition::{chooses_rows, is_same_column};
use super::keyed::{Draft, NewKeys};
use super::plan::{Assignment, Listing, Rows, Selection, Slot, Statement, Timing, WriteKind};
use super::stored::{Assigned, as_stored};
use super::survey::Survey;
use super::targets::no_key;
use crate::bind::not_a_table;
use crate::budget::exceeded;
use crate::compile::finish;
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::dialect::writes::{InsertedKey, Writes};
use crate::render::{Command, Renderer, cap_rows};
use crate::schema::{Column, Table};
use crate::tree::bound::{Body, Expr, Field, From, Item, Query, Write};
use crate::tree::build::Build;
use crate::tree::expr::{Kind, Literal, Order};
use crate::tree::map::Map;
use crate::tree::raw::{self, Action};
use crate::tree::rewrite::{Rewrite, walk_with};
use crate::types::{Family, Value};

/// The most values that one query evaluates for an insert.
const VALUES_AT_ONCE: usize = 200;

impl<'a> Compiler<'a> {
    pub(super) fn statement(&mut self, raw: &'a raw::Write<'a>) -> Result<Statement> {
        let kind = match raw.action {
            Action::Insert { .. } => WriteKind::Insert,
            Action::Update(_) => WriteKind::Update,
            Action::Delete => WriteKind::Delete,
        };
        let write = self.binder.bind_write(raw)?;
        let table = write.target.table.ok_or_else(|| not_a_table(raw.target.span))?;
        let columns = self.assigned_columns(table, &write)?;
        let first = self.targets.list.len();
        let target = self.add_target(table, kind, columns).map_err(|error| error.at(raw.target.span))?;
        self.check_literals(table, &write, target)?;
        let sources = self.sources(&write)?;
        let rows = if kind == WriteKind::Insert {
            Rows::Listed(self.listing(&write, raw, target, &sources)?)
        } else {
            Rows::Selected(self.selection(&write, raw, target, &sources)?)
        };
        let returning = write.returning.map(|query| self.returning(&write, query, target)).transpose()?;
        let mut reached: Vec<_> = (first..self.targets.list.len()).collect();
        reached.extend(self.targets.list[first..].iter().flat_map(|target| &target.links).map(|link| link.target));
        for shape in reached.into_iter().map(|place| &self.targets.shapes[place]) {
            self.written.record(shape.table, shape.kind, &shape.columns);
        }
        Ok(Statement { text: self.text(raw.span), target, rows, returning })
    }

    fn assigned_columns(&self, table: &'a Table, write: &Write<'a>) -> Result<Vec<&'a Column>> {
        let mut columns: Vec<&Column> = Vec::new();
        for (place, (field, span)) in write.columns.iter().enumerate() {
            self.meter.charge(place / 8 + 1)?;
            let column = field.column.ok_or_else(|| not_a_table(*span))?;
            let refuse = |code, why| Err(Diagnostic::new(code, format!("{} {why}", column.name)).at(*span));
            if !self.is_plain(table, column) {
                return refuse("policy.masked_column", "is masked for this key, so it cannot be assigned");
            }
            if columns.iter().any(|earlier| std::ptr::eq(*earlier, column)) {
                return refuse("binding.duplicate_column", "is assigned more than once");
            }
            if column.generated && write.rows.iter().any(|row| !matches!(row[place].kind, Kind::Default)) {
                return refuse("binding.generated_column", "is computed by the database, so it cannot be assigned");
            }
            columns.push(column);
        }
        Ok(columns)
    }

    /// What the statement's WITH and FROM read.
    fn sources(&self, write: &Write<'a>) -> Result<Survey<'a>> {
        let mut survey = Survey::of(self.meter, [])?;
        walk_with(&mut survey, write.with)?;
        write.from.map(|from| survey.from(from)).transpose()?;
        self.check_reads(&survey)?;
        Ok(survey)
    }

    /// Surveys expressions that are evaluated for one row.
    pub(super) fn survey(&self, exprs: impl IntoIterator<Item = Expr<'a>>) -> Result<Survey<'a>> {
        let survey = Survey::of(self.meter, exprs)?;
        if let Some(span) = survey.over_rows {
            let message = "An aggregate, window or set-returning function cannot stand directly in a write";
            return Err(Diagnostic::new("binding.misplaced_function", message).at(span).hint("Put it in a subquery."));
        }
        Ok(survey)
    }

    /// A masked value that chose rows or was stored would be taken for the real one.
    fn check_reads(&self, survey: &Survey<'a>) -> Result<()> {
        for (relation, column, span) in &survey.columns {
            if let Some((_, column)) =
                relation.table.zip(*column).filter(|(table, column)| !self.is_plain(table, column))
            {
                let message = format!("{} is masked for this key, so a write cannot read it", column.name);
                return Err(Diagnostic::new("policy.masked_column", message).at(*span));
            }
        }
        Ok(())
    }

    /// Whether a value can be known only after the earlier statements.
    fn waits(&mut self, value: &Survey<'a>, write: &Write<'a>, sources: &Survey<'a>) -> Result<bool> {
        let last_ids = self.options.source.writes.last_id_functions;
        let mut waits = value.next_value.is_some();
        self.names_sequence |= waits;
        for (name, call, span) in
            value.granted.iter().filter(|(name, ..)| last_ids.iter().any(|(known, _)| known == name))
        {
            // With two arguments it looks a table up by name, which must not be a way to find hidden ones.
            let is_inserted = |table: &Table| match call.values().collect::<Vec<_>>()[..] {
                [first, _] => matches!(first.kind, Kind::Literal(Literal::String(text)) if is_name_of(text, table)),
                _ => true,
            };
            if !self.numbered.iter().copied().any(is_inserted) {
                let message =
                    format!("{name} must follow an INSERT of one row that the database numbers, in the same batch");
                return Err(Diagnostic::new("capability.last_id", message)
                    .at(*span)
                    .hint("Select the id in a subquery."));
            }
            self.names_sequence |= !call.args.is_empty();
            waits = true;
        }
        let affects = |survey| self.written.affects(survey, write.target);
        Ok(waits || affects(value) || value.reads_beyond(write.target) && affects(sources))
    }

    fn selection(
        &mut self,
        write: &Write<'a>,
        raw: &raw::Write<'a>,
        target: usize,
        sources: &Survey<'a>,
    ) -> Result<Selection> {
        let limit = write.limit.iter().flat_map(|limit| [limit.count, limit.offset]).flatten();
        let choice =
            self.survey(write.filter.into_iter().chain(write.order_by.iter().map(|order| order.key)).chain(limit))?;
        self.check_reads(&choice)?;
        check_repeatable(&choice).and(check_repeatable(sources))?;
        let shape = self.targets.shapes[target].clone();
        if !self.allow_full_table && !chooses_rows(self.meter, write)? {
            let message = format!("This {} has no condition that chooses among the rows", shape.kind.keyword());
            return Err(Diagnostic::new("policy.full_table_write", message)
                .at(write.filter.map_or(raw.span, |filter| filter.span))
                .hint("Add a WHERE on the table's columns."));
        }
        let values: Vec<Assigned<'a>> = write.rows.concat().into_iter().zip(shape.columns.iter().copied()).collect();
        let assignments = (0..values.len()).map(|place| self.assignment(write, &values[..=place], &shape.key, sources));
        let assignments = assignments.collect::<Result<Vec<_>>>()?;

        let build = self.binder.build(raw.span);
        let own = |column: &&Column| {
            let field = write.target.columns.iter().find(|field| field.name == column.name);
            field.map(|field| build.column(write.target, field)).ok_or_else(|| not_a_table(raw.span))
        };
        let shown = shape.key.iter().chain(&shape.columns).map(own).collect::<Result<Vec<_>>>()?;
        let ordered = !write.order_by.is_empty() || write.limit.is_some();
        // The key breaks ties, so that a limit takes the same rows each time.
        let ties = shown[..shape.key.len()]
            .iter()
            .filter(|key| ordered && !write.order_by.iter().any(|order| is_same_column(order.key, key)));
        let ties = ties.map(|key| Order { key, descending: false, nulls_first: None });
        let write =
            &Write { order_by: build.slice(&write.order_by.iter().copied().chain(ties).collect::<Vec<_>>()), ..*write };
        let joined = !matches!(write.from, Some(From::Table(_)));
        let mut query = |unknown: &[Timing]| {
            let known = |((value, column), assignment): (&Assigned<'a>, &Assignment)| {
                (
                    if unknown.contains(&assignment.timing) { build.node(Kind::Literal(Literal::Null)) } else { value },
                    *column,
                )
            };
            let values: Vec<_> = values.iter().zip(&assignments).map(known).collect();
            self.select(write, &shown, &values, self.options.row_cap.filter(|_| !joined), true)
        };
        let waits = assignments.iter().any(|assignment| assignment.timing == Timing::Commit);
        let early_query = waits.then(|| query(&[Timing::Default, Timing::Commit])).transpose()?;
        let query = query(&[Timing::Default])?;
        self.targets.list[target].sql.one_by_one |= !raw.order_by.is_empty();
        Ok(Selection { query, early_query, joined, ordered, assignments })
    }

    /// The last of `values`.
    fn assignment(
        &mut self,
        write: &Write<'a>,
        values: &[Assigned<'a>],
        key: &[&Column],
        sources: &Survey<'a>,
    ) -> Result<Assignment> {
        let Some((&(value, column), before)) = values.split_last() else { return Err(not_a_table(Span::default())) };
        if matches!(value.kind, Kind::Default) {
            if key.contains(&column) {
                let message = format!("{} identifies the row, so its new value must be given", column.name);
                return Err(Diagnostic::new("capability.volatile", message).at(value.span));
            }
            return Ok(Assignment { text: String::new(), timing: Timing::Default, reads: Vec::new() });
        }
        let survey = self.survey([value])?;
        self.check_reads(&survey)?;
        check_repeatable(&survey)?;
        let mut reads: Vec<_> = survey.columns_of(write.target).map(|column| column.name.clone()).collect();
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
        let timing = if self.waits(&survey, write, sources)? {
            Timing::Commit
        } else if survey.reads_clock {
            Timing::Once
        } else {
            Timing::Preview
        };
        Ok(Assignment { text: self.text(value.span), timing, reads })
    }

    fn listing(
        &mut self,
        write: &Write<'a>,
        raw: &raw::Write<'a>,
        target: usize,
        sources: &Survey<'a>,
    ) -> Result<Listing> {
        let (shape, facts) = (self.targets.shapes[target].clone(), self.options.source.writes);
        let (mut rows, mut now, mut commit) = (Vec::new(), Vec::new(), Vec::new());
        let mut numbered = false;
        for row in write.rows {
            let (mut slots, mut later) = (Vec::with_capacity(row.len()), Vec::new());
            for (value, column) in row.iter().copied().zip(shape.columns.iter().copied()) {
                if let Some(slot) = plain_slot(value, column, facts.numbered_by, self.options.target.writes) {
                    slots.push(slot);
                    continue;
                }
                let survey = self.survey([value])?;
                self.check_reads(&survey)?;
                numbered |= survey.next_value.is_some();
                let waits = self.waits(&survey, write, sources)?;
                if waits { &mut later } else { &mut now }.push((value, column));
                slots.push(if waits { Slot::Commit(self.text(value.span)) } else { Slot::Preview });
            }
            // A query takes a sequence's next value once, however often it asks, so each row has its own.
            for values in later.chunks(VALUES_AT_ONCE) {
                commit.push(self.select(write, &[], values, None, true)?);
            }
            rows.push(slots);
        }
        let preview = now.chunks(VALUES_AT_ONCE).map(|values| self.select(write, &[], values, None, false));
        let preview = preview.collect::<Result<_>>()?;
        let given = |column: &Column| {
            let place = shape.columns.iter().position(|listed| *listed == column);
            place.is_some_and(|place| rows.iter().all(|row| !matches!(row[place], Slot::Default)))
        };
        if numbered || shape.table.columns.iter().any(|column| column.identity) {
            let mut identities = shape.table.columns.iter().filter(|column| column.identity);
            let numbered = rows.len() == 1 && (numbered || identities.any(|column| !given(column)));
            self.numbered.retain(|_| numbered);
            self.numbered.extend(numbered.then_some(shape.table));
        }
        if write.returning.is_some() || self.targets.list[target].within_filter.is_some() {
            let chosen: Vec<_> = shape.key.iter().copied().filter(|column| !given(column)).collect();
            self.targets.list[target].sql.new_keys =
                self.new_keys(target, &chosen).map_err(|error| error.at(raw.span))?;
        }
        Ok(Listing { rows, preview, commit })
    }

    /// How inserted rows are found again. The engine picks the values of the key's `chosen` columns.
    fn new_keys(&self, target: usize, chosen: &[&Column]) -> Result<NewKeys> {
        let (dialect, shape) = (self.options.target, &self.targets.shapes[target]);
        if shape.key.is_empty() {
            return Err(no_key(&shape.table.id.to_string()));
        }
        match (dialect.writes.inserted_key, shape.key.iter().position(|column| column.identity)) {
            (InsertedKey::Returning, _) => Ok(NewKeys::Returned),
            (InsertedKey::Output, _) if self.targets.list[target].triggers.is_empty() => Ok(NewKeys::Returned),
            (InsertedKey::Query(sql), Some(place)) if chosen.iter().all(|column| column.identity) => {
                Ok(NewKeys::Queried(Draft::new(dialect, sql.into()).finish(), place))
            }
            _ => match chosen.first() {
                None => Ok(NewKeys::Given),
                Some(column) => {
                    let message =
                        format!("The new rows must be read back, and {} does not tell their keys", dialect.title);
                    Err(Diagnostic::new("capability.no_key", message).hint(format!("Give {} a value.", column.name)))
                }
            },
        }
    }

    /// `SELECT shown, values` with the write's own clauses, each value as its column would store it.
    fn select(
        &mut self,
        write: &Write<'a>,
        shown: &[Expr<'a>],
        values: &[Assigned<'a>],
        cap: Option<u64>,
        repeated: bool,
    ) -> Result<Command> {
        let (arena, build) =
            (self.meter.arena, self.binder.build(values.first().map(|(value, _)| value.span).unwrap_or_default()));
        let exprs = shown.iter().copied().chain(values.iter().map(|(value, _)| *value));
        let item = |(expr, number)| Item { expr, alias: Some(arena.alloc_str(&format!("#{number}"))) };
        let items = build.slice(&exprs.zip(1..).map(item).collect::<Vec<_>>());
        let field = |item: &Item<'a>| {
            let name = item.alias.unwrap_or_default();
            Field { name, rendered: name, ty: item.expr.ty, column: None }
        };
        let body = Body::Select(build.alloc(build.select(items, write.from, write.filter)));
        let query = build.query(body, arena.alloc_slice_fill_iter(items.iter().map(field)));
        let query = build.alloc(Query { with: write.with, order_by: write.order_by, limit: write.limit, ..query });
        let assigned: Vec<_> = values.iter().map(|(_, column)| column.ty).collect();
        let mut query = finish(&mut self.binder, query, &assigned)?;
        if repeated {
            query = self.clock.map_query(query)?;
        }
        let build = Build { dialect: self.options.target, ..build };
        query = as_stored(build, query, values)?;
        self.render(cap.map_or(query, |cap| cap_rows(build, query, cap)), Vec::new())
    }

    pub(super) fn render(&mut self, query: &'a Query<'a>, labels: Vec<Option<String>>) -> Result<Command> {
        let mut renderer = Renderer::new(self.meter, self.options);
        renderer.query(query)?;
        let (command, most) = (renderer.finish(labels)?, self.meter.budgets.output);
        self.rendered += command.sql().len();
        if self.rendered > most {
            return Err(exceeded("resource.output", format_args!("would be rendered as more than {most} bytes")));
        }
        Ok(command)
    }
}

/// An UPDATE or a DELETE is evaluated again at commit, and must give the same.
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

fn is_name_of(text: &str, table: &Table) -> bool {
    let text = text.replace('"', "");
    text == table.id.name || text == table.id.to_string()
}

/// The slot for a value that needs no query.
fn plain_slot(value: Expr<'_>, column: &Column, numbered_by: &[Literal<'_>], target: &Writes) -> Option<Slot> {
    let literal = match value.kind {
        Kind::Default => return Some(Slot::Default),
        Kind::Literal(literal) => literal,
        _ => return None,
    };
    match (literal, column.ty.family) {
        _ if column.identity && numbered_by.contains(&literal) => Some(Slot::Default),
        (Literal::Null, _) => Some(Slot::Known(Value::Null)),
        _ if (target.converted_by)(column, value.ty.family).is_some() => None,
        // Oracle stores an empty string as NULL.
        (Literal::String(text), Family::Text) if !text.is_empty() => Some(Slot::Known(Value::Text(text.into()))),
        (Literal::Number(digits), Family::Integer) => {
            digits.parse().ok().map(|number| Slot::Known(Value::Integer(number)))
        }
        _ => None,
    }
}
