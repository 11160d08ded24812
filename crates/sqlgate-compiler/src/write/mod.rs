//! Compiles a batch of UPDATE, DELETE and INSERT statements.
//!
//! No statement is rendered as it was written. Its tables, conditions and expressions become an ordinary SELECT that
//! gives each row's key with its old and new values, so every rule and translation of queries holds for it. What
//! changes rows is always the plainest statement there is: these values, for these keys.

mod clock;
mod condition;
mod default;
mod filter;
mod keyed;
mod plan;
mod read_back;
mod statement;
mod stored;
mod survey;
mod targets;

pub use clock::Reading;
pub use default::shown_default;
pub use filter::outside_filter;
pub use keyed::{Confined, KeyedQuery, NewKeys, RowValues, TableSql};
pub use plan::{Assignment, Batch, Link, Listing, Rows, Selection, Slot, Statement, Target, Timing, WriteKind};
pub use targets::{forbidden_cascade, reached_tables};

use crate::authorize::Visibility;
use crate::bind::Binder;
use crate::budget::Meter;
use crate::compile::{Options, arena_for};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::lex::{Token, lex};
use crate::parse::parse;
use crate::schema::{Column, Snapshot, Table};
use crate::translate::advise;
use crate::tree::raw;

/// The most statements in a batch.
pub const MAX_STATEMENTS: usize = 100;

/// What a batch depends on besides a query's [`Options`], whose `row_cap` is here the most rows that may change.
#[derive(Clone, Copy, Debug, Default)]
pub struct BatchOptions<'a> {
    /// Whether an UPDATE or a DELETE may lack a condition on its rows.
    pub allow_full_table: bool,
    /// The result of [`Batch::clock`], from an earlier compilation of the same text.
    pub clock: &'a [Reading],
}

/// One compilation of a batch.
struct Compiler<'a> {
    sql: &'a str,
    tokens: &'a [Token<'a>],
    meter: &'a Meter<'a>,
    options: &'a Options<'a>,
    snapshot: &'a Snapshot,
    allow_full_table: bool,
    binder: Binder<'a>,
    clock: clock::Clock<'a>,
    targets: targets::Targets<'a>,
    written: survey::Written<'a>,
    /// The bytes of all commands so far.
    rendered: usize,
    /// The tables of the latest inserts, each of one row that the engine numbered.
    numbered: Vec<&'a Table>,
    names_sequence: bool,
}

/// Compiles one or more writes. It needs a snapshot, with the tables of [`reached_tables`] in it.
pub fn compile_batch(sql: &str, options: &Options<'_>, batch: BatchOptions<'_>) -> Result<Batch> {
    let arena = arena_for(sql);
    let meter = Meter::new(&arena, options.budgets);
    compile_writes(sql, options, batch, &meter).map_err(|error| error.locate(sql))
}

fn compile_writes<'a>(
    sql: &'a str,
    options: &'a Options<'a>,
    batch: BatchOptions<'a>,
    meter: &'a Meter<'a>,
) -> Result<Batch> {
    let script = parse(sql, options.source, options.source_server(), meter)
        .map_err(|error| advise(error, sql, options.source))?;
    let writes = only_writes(script)?;
    let Some(snapshot) = options.snapshot else {
        return Err(Diagnostic::new("capability.needs_schema", "A write cannot be compiled without its tables' keys"));
    };
    let mut compiler = Compiler {
        sql,
        tokens: lex(sql, options.source, meter)?,
        meter,
        options,
        snapshot,
        allow_full_table: batch.allow_full_table,
        binder: Binder::new(meter, options, sql, script.tables),
        clock: clock::Clock::new(meter, options, batch.clock),
        targets: targets::Targets::default(),
        written: survey::Written::default(),
        rendered: 0,
        numbered: Vec::new(),
        names_sequence: false,
    };
    compiler.binder.heeds_warnings = options.target.writes.warns_of_bad_values;
    let statements = writes.into_iter().map(|write| compiler.statement(write)).collect::<Result<_>>()?;
    let clock = compiler.clock.command()?;
    meter.end_phase()?;
    let (names_sequence, filtered) = (compiler.names_sequence, compiler.binder.reads_filtered());
    let (targets, tables) = (compiler.targets.list, compiler.binder.reads().tables);
    Ok(Batch { statements, targets, tables, clock, names_sequence, filtered })
}

fn only_writes(script: raw::Script<'_>) -> Result<Vec<&raw::Write<'_>>> {
    if script.statements.len() > MAX_STATEMENTS {
        return Err(Diagnostic::new("policy.max_statements", format!("A batch may hold {MAX_STATEMENTS} statements"))
            .hint("Insert many rows with one VALUES list, or send several batches."));
    }
    let writes = script.statements.iter().map(|statement| match statement {
        raw::Statement::Write(write) => Ok(*write),
        raw::Statement::Query(query) => {
            Err(Diagnostic::new("syntax.not_a_write", "This tool runs only INSERT, UPDATE and DELETE")
                .at(query.span)
                .hint("Use execute_query_sql for a query, or RETURNING for the rows that a write changes."))
        }
    });
    writes.collect()
}

impl Compiler<'_> {
    /// Whether the key sees the column's real values.
    fn is_plain(&self, table: &Table, column: &Column) -> bool {
        self.options.grant.visibility(table, column, self.snapshot) == Visibility::Visible
    }

    /// The tokens in `span` as they were written, with a space for whatever stood between them.
    fn text(&self, span: Span) -> String {
        let tokens = &self.tokens[self.tokens.partition_point(|token| token.span.start < span.start)..];
        let (mut text, mut end) = (String::new(), span.start);
        for token in tokens.iter().take_while(|token| token.span.start < span.end) {
            text.extend([if token.span.start > end { " " } else { "" }, token.span.text(self.sql)]);
            end = token.span.end;
        }
        text
    }
}
