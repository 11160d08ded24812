//! Runs a query, and fetches until its end or until the collector is full. The server takes one statement at a time.

use std::time::{Duration, Instant};

use oracledb::{Metadata, ToDbValue};
use sqlgate_compiler::Command;

use super::errors::timed_out;
use super::{CALL_TIMEOUT, Session, parameters, values, write};
use crate::dictionary::Record;
use crate::driver::Access;
use crate::error::{Class, Error, Result};
use crate::rows::{Caps, Rows};

const BATCH_ROWS: u32 = 256;
/// Oracle refuses a table to a read-only transaction for a few seconds after its definition has changed.
const TABLE_TOO_NEW: &str = "ORA-01466";
const RETRY_PAUSE: Duration = Duration::from_millis(250);

pub(super) fn read(session: &mut Session, command: &Command, timeout: Duration, rows: &mut Rows) -> Result<()> {
    let started = Instant::now();
    loop {
        let fetched = write::start(session, Access::Read, timeout.saturating_sub(started.elapsed()))
            .and_then(|()| query(session, command.sql(), command, rows));
        if fetched.as_ref().is_err_and(|error| error.class == Class::Unavailable) {
            return fetched;
        }
        // A connection whose rollback failed must not be reused, and this class of error discards it.
        write::rollback(session).map_err(|error| Error { class: Class::Unavailable, ..error })?;
        if !fetched.as_ref().is_err_and(|error| error.code.as_deref() == Some(TABLE_TOO_NEW)) {
            return fetched;
        }
        rows.clear();
        std::thread::sleep(RETRY_PAUSE);
    }
}

/// Runs `sql`, which is the command's text, in the open transaction.
pub(super) fn query(session: &Session, sql: &str, command: &Command, rows: &mut Rows) -> Result<()> {
    let bound = parameters::bind(command, &session.server)?;
    let declare = |rows: &mut Rows, column: &Metadata| rows.column(command, column.name(), values::type_name(column));
    fetch(session, sql, &parameters::borrowed(&bound), rows, declare)
}

/// All rows of a statement of our own.
pub(super) fn records(session: &Session, sql: &str, names: &[&str]) -> Result<Vec<Record>> {
    let names: Vec<&dyn ToDbValue> = names.iter().map(|name| name as &dyn ToDbValue).collect();
    let mut rows = Rows::values(Caps::NONE);
    fetch(session, sql, &names, &mut rows, |_, _| {})?;
    Ok(Record::all(rows))
}

/// Gives the next round trip the time that is left. When that runs out, the driver breaks the call in the server.
pub(super) fn set_call_timeout(session: &Session) -> Result<()> {
    if session.canceller.is_requested() {
        return Err(Error::new(Class::Cancelled, "The statement was cancelled"));
    }
    let left = session.deadline.map_or(CALL_TIMEOUT, |deadline| deadline.saturating_duration_since(Instant::now()));
    if left.is_zero() { Err(timed_out()) } else { Ok(session.connection.set_call_timeout(Some(left))?) }
}

fn fetch(
    session: &Session,
    sql: &str,
    parameters: &[&dyn ToDbValue],
    rows: &mut Rows,
    declare: impl Fn(&mut Rows, &Metadata),
) -> Result<()> {
    let batch = u32::try_from(rows.caps().rows.saturating_add(1)).map_or(BATCH_ROWS, |count| count.min(BATCH_ROWS));
    // As locators, large objects can be measured before they are read.
    let statement =
        session.connection.statement(sql)?.fetch_lobs().prefetch_rows(batch).fetch_array_size(batch).build()?;
    if !statement.is_query() {
        return Err(Error::other("The statement is not a query"));
    }
    set_call_timeout(session)?;
    let mut cursor = statement.query(parameters)?;
    let columns = cursor.columns().to_vec();
    columns.iter().for_each(|column| declare(rows, column));
    while !rows.is_full() {
        set_call_timeout(session)?;
        let Some(row) = cursor.next() else { break };
        values::row(&columns, row?, rows)?;
    }
    Ok(())
}
