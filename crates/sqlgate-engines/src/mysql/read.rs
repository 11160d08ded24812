//! Runs a statement as a prepared one, which cannot be two, and fetches its rows.

use std::borrow::Cow;
use std::time::Duration;

use sqlgate_compiler::{Command, Value};

use super::wire::{Answer, Fetched, Wire};
use super::{Session, limits, values};
use crate::dictionary::Record;
use crate::error::Result;
use crate::rows::{Caps, Rows};

/// Added to the server's own time limit, so that the pool's deadline comes first.
const TIMEOUT_MARGIN: Duration = Duration::from_secs(1);
/// Once a result is full, the rest is read and dropped for this long. After that, stopping the statement is cheaper.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(100);
/// The most by which a cell is longer on the wire than in a result.
const CELL_SLACK: usize = 16;

/// How far [`start`] got.
pub(super) enum Progress {
    /// The statement has ended, having matched or returned this many rows.
    Done(u64),
    /// The collector is full, after this many rows.
    Full(u64),
}

pub(super) async fn read(session: &mut Session, command: &Command, timeout: Duration, rows: &mut Rows) -> Result<()> {
    limit_time(session, timeout).await?;
    if let Progress::Full(_) = start(session, command, rows).await? {
        // If this times out, the connection is not idle, and the pool aborts it. The rows are valid either way.
        if !matches!(tokio::time::timeout(DRAIN_TIMEOUT, session.wire.skip_rows()).await, Ok(Ok(_))) {
            return Ok(());
        }
    }
    limits::check_not_cut(&mut session.wire).await
}

/// Has the server end statements by itself, should this process die.
pub(super) async fn limit_time(session: &mut Session, timeout: Duration) -> Result<()> {
    if session.timeout != Some(timeout) {
        let seconds = (timeout.as_secs_f64().ceil() + TIMEOUT_MARGIN.as_secs_f64()).min(1e6);
        let limit = if session.is_mariadb() {
            format!("max_statement_time = {seconds}")
        } else {
            format!("max_execution_time = {}", seconds * 1000.0)
        };
        session.wire.run(&format!("SET SESSION {limit}")).await?;
        session.timeout = Some(timeout);
    }
    Ok(())
}

/// Runs `command` until it ends or `rows` is full.
pub(super) async fn start(session: &mut Session, command: &Command, rows: &mut Rows) -> Result<Progress> {
    let parameters = values::parameters(command.parameters().iter().map(|p| (&p.value, p.ty)));
    let sql = if session.is_mariadb() { with_mariadb_settings(command) } else { command.sql().into() };
    let wire = &mut session.wire;
    let answer = wire.execute(&sql, command.parameters().len(), &parameters).await?;
    collect(wire, answer, rows, |rows, name, type_name| rows.column(command, name, type_name)).await
}

/// The text of `command`, with the settings that MariaDB needs for the subqueries that rules put in FROM.
fn with_mariadb_settings(command: &Command) -> Cow<'_, str> {
    let has = |text: &&str| command.sql().contains(text);
    let mut settings = Vec::new();
    // MariaDB 10.11 can lose rows when it merges such a subquery into a query with both a window and a subquery test.
    if has(&" OVER ") && [" IN (", " ANY (", "EXISTS ("].iter().any(has) {
        settings.push("optimizer_switch = 'derived_merge=off'");
    }
    // MariaDB breaks a sort's ties by a row's address, which in a temporary table in memory differs from run to run.
    if command.has_sorted_read() {
        settings.push("tmp_table_size = 0");
    }
    if settings.is_empty() {
        return command.sql().into();
    }
    format!("SET STATEMENT {} FOR {}", settings.join(", "), command.sql()).into()
}

/// All rows of a statement of our own.
pub(super) async fn records(wire: &mut Wire, sql: &str, names: &[&str]) -> Result<Vec<Record>> {
    let names: Vec<_> = names.iter().map(|name| Value::Text((*name).to_owned())).collect();
    let parameters = values::parameters(names.iter().map(|name| (name, Default::default())));
    let answer = wire.execute(sql, names.len(), &parameters).await?;
    let mut rows = Rows::values(Caps::NONE);
    collect(wire, answer, &mut rows, Rows::named_column).await?;
    Ok(Record::all(rows))
}

async fn collect(
    wire: &mut Wire,
    answer: Answer,
    rows: &mut Rows,
    declare: impl Fn(&mut Rows, &str, &str),
) -> Result<Progress> {
    let columns = match answer {
        Answer::Matched(count) => return Ok(Progress::Done(count)),
        Answer::Columns(columns) => columns,
    };
    columns.iter().for_each(|column| declare(rows, &column.name_str(), values::type_name(column)));
    let mut count = 0;
    while !rows.is_full() {
        match wire.fetch(rows.bytes_left().saturating_add(CELL_SLACK * columns.len())).await? {
            Fetched::End => return Ok(Progress::Done(count)),
            _ if !rows.begin_row() => {}
            Fetched::TooLarge => rows.reject_row(),
            Fetched::Row(row) => {
                values::row(&columns, row, rows)?;
                rows.end_row();
            }
        }
        count += 1;
    }
    Ok(Progress::Full(count))
}
