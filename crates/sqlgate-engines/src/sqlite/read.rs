//! Runs a command and collects its rows.

use rusqlite::limits::Limit;
use rusqlite::{Connection, Row, Statement};
use sqlgate_compiler::Command;

use super::connect::Session;
use super::values;
use crate::error::{Class, Error, Result};
use crate::rows::Rows;

/// SQLite works in this process's memory, so a query may handle no value longer than this, or than its byte cap.
pub(super) const MAX_VALUE_BYTES: usize = 32 << 20;

/// Nothing can interrupt one call, and LIKE and GLOB go through a value for each byte of their pattern, as the JSON
/// functions do for each path. Replacing LIKE would lose its use of indexes. So a query starts with this limit on
/// patterns and arguments, and if it needs more, runs again with the limit on values lowered by as much.
const FIRST_PASSES: i32 = 64;
const FACTORS: [i32; 6] = [1, 4, 16, 64, 256, 1024];

/// Nothing at all interrupts a row's comparisons of aggregates. Each has a parenthesis, so past this many a query
/// starts with the limit on values lowered.
const FIRST_PARENTHESES: i32 = 512;

pub(super) fn query(session: &Session, command: &Command, rows: &mut Rows) -> Result<()> {
    let longest = rows.caps().bytes.max(MAX_VALUE_BYTES);
    // A key with a higher byte cap has room for a few copies of such a value.
    let extra = (longest - MAX_VALUE_BYTES).saturating_mul(4);
    let longest = i32::try_from(longest).unwrap_or(i32::MAX);
    let mut result = Ok(());
    let parentheses = i32::try_from(memchr::memchr_iter(b'(', command.sql().as_bytes()).count()).unwrap_or(i32::MAX);
    let least = (parentheses.saturating_sub(1) / FIRST_PARENTHESES + 1).min(FACTORS[FACTORS.len() - 1]);
    for factor in FACTORS.into_iter().filter(|factor| *factor >= least) {
        limit(session, longest / factor, FIRST_PASSES * factor)?;
        result = session.guarded(extra, |db| attempt(db, command, rows));
        match &mut result {
            Err(error) if needs_more_passes(error) => rows.clear(),
            Err(error) if factor > 1 && error.class == Class::RowTooLarge => {
                *error = too_large_for(factor, longest / factor);
                break;
            }
            _ => break,
        }
    }
    limit(session, longest, i32::MAX)?;
    result
}

fn too_large_for(factor: i32, value_bytes: i32) -> Error {
    let (passes, parentheses) = (FIRST_PASSES * factor / 4, FIRST_PARENTHESES * factor / 4);
    let message = format!(
        "A query with a LIKE or GLOB pattern of over {passes} bytes, a call with over {passes} arguments, or over \
         {parentheses} parentheses may handle no value over {} KiB",
        value_bytes / 1024
    );
    Error::new(Class::RowTooLarge, message).hint("Simplify the query, or leave the large values out of it.")
}

fn limit(session: &Session, value_bytes: i32, passes: i32) -> Result<()> {
    session.db.set_limit(Limit::SQLITE_LIMIT_LENGTH, value_bytes)?;
    session.db.set_limit(Limit::SQLITE_LIMIT_LIKE_PATTERN_LENGTH, passes)?;
    session.db.set_limit(Limit::SQLITE_LIMIT_FUNCTION_ARG, passes)?;
    Ok(())
}

/// These errors have no codes of their own.
fn needs_more_passes(error: &Error) -> bool {
    ["LIKE or GLOB pattern too complex", "too many arguments on function"].iter().any(|it| error.message.contains(it))
}

fn attempt(db: &Connection, command: &Command, rows: &mut Rows) -> Result<()> {
    let mut statement = db.prepare(command.sql())?;
    if !statement.readonly() {
        return Err(Error::other("The statement would write, and only reads are allowed here"));
    }
    collect(&mut statement, command, rows, false)
}

/// Binds and steps `statement`, until `rows` is full or, with `to_the_end`, until it is done.
pub(super) fn collect(
    statement: &mut Statement<'_>,
    command: &Command,
    rows: &mut Rows,
    to_the_end: bool,
) -> Result<()> {
    let mut cursor = statement.query(rusqlite::params_from_iter(command.parameters().iter().map(values::parameter)))?;
    let mut columns = None;
    while let Some(row) = cursor.next()? {
        // The first step prepares anew if the schema has changed, so the columns are only certain after it.
        let count = *columns.get_or_insert_with(|| declare(row.as_ref(), Some(row), command, rows));
        if rows.begin_row() {
            (0..count).try_for_each(|index| values::cell(row.get_ref(index)?, rows))?;
            rows.end_row();
        }
        if rows.is_full() && !to_the_end {
            break;
        }
    }
    drop(cursor);
    if columns.is_none() {
        declare(statement, None, command, rows);
    }
    Ok(())
}

/// An expression has no declared type, so it is given that of its first value.
fn declare(statement: &Statement<'_>, first: Option<&Row<'_>>, command: &Command, rows: &mut Rows) -> usize {
    for (index, column) in statement.columns().enumerate() {
        let of_value = || values::storage_class(first.and_then(|row| row.get_ref(index).ok()));
        rows.column(command, column.name(), column.decl_type().unwrap_or_else(|| of_value()));
    }
    statement.column_count()
}
