//! Transactions, at REPEATABLE READ: a row that appears after the first query is not touched, and one that has changed
//! since then fails the transaction, in a cascade too.

use postgres_protocol::escape::escape_identifier;
use sqlgate_compiler::Command;

use super::connect::{Session, timeout_millis};
use super::exchange::{Sink, WhenFull};
use super::values;
use crate::driver::{Access, Begin, Outcome};
use crate::effects::WrittenRows;
use crate::error::{Class, Error, Result};
use crate::rows::Rows;

const READ_ONLY_TRANSACTION: &str = "25006";

/// A query that gives `$value`, and the server's *incarnation*: a text that differs after a restart, a crash or a
/// failover. A backend's crash leaves the start time alone, but resets the statistics.
macro_rules! with_incarnation {
    ($value:literal) => {
        concat!(
            "SELECT json_build_array(",
            $value,
            ", concat(extract(epoch FROM pg_postmaster_start_time()), '/', \
             extract(epoch FROM pg_stat_get_bgwriter_stat_reset_time())))"
        )
    };
}

pub(super) async fn begin(session: &mut Session, begin: &Begin) -> Result<()> {
    let access = if begin.access == Access::Read { "READ ONLY" } else { "READ WRITE" };
    let mut start = format!(
        "BEGIN ISOLATION LEVEL REPEATABLE READ {access}; SET LOCAL statement_timeout = {}; SET LOCAL lock_timeout = {}; \
         SET LOCAL idle_in_transaction_session_timeout = {};",
        timeout_millis(begin.timeout, session.login_timeouts.statement),
        timeout_millis(begin.lock_timeout, session.login_timeouts.lock),
        // Should this process hang or lose the network, the server frees the locks by itself.
        timeout_millis(begin.timeout.saturating_mul(2), None),
    );
    start.extend(session.settings().map(|setting| format!("SET LOCAL {setting};")));
    if begin.access == Access::Write {
        // Else currval() could give what another key's transaction drew on this connection.
        start.push_str("DISCARD SEQUENCES;");
    }
    if begin.tables.is_empty() {
        return session.run(&start).await.map(drop);
    }
    // The snapshot is taken by the first query, after these locks, so it shows the schema that the writes will meet.
    let mut tables: Vec<_> = begin
        .tables
        .iter()
        .map(|table| format!("{}.{}", escape_identifier(&table.schema), escape_identifier(&table.name)))
        .collect();
    tables.sort();
    match session.run(&format!("{start} LOCK TABLE {} IN ROW EXCLUSIVE MODE", tables.join(", "))).await {
        // A table is gone, or the login may write single columns only, which does not allow LOCK.
        Err(error) if error.class == Class::Other => session.run(&format!("ROLLBACK; {start}")).await,
        locked => locked,
    }
    .map(drop)
}

/// Runs a statement in the open transaction and returns the count in its tag. `limit` is as for [`Session::queue`].
pub(super) async fn run(session: &mut Session, command: &Command, limit: Option<i32>, rows: &mut Rows) -> Result<u64> {
    session.queue(command.sql(), command.parameters(), &values::parameter_types(command.parameters()), limit)?;
    session.wire.sync();
    let mut sink = Sink::new(Some(command), rows, WhenFull::Finish);
    let tag = session.exchange(Some(&mut sink)).await?;
    session.name_types(&mut sink).await?;
    Ok(tag.rsplit(' ').next().and_then(|count| count.parse().ok()).unwrap_or(0))
}

/// `EXPLAIN` plans a write and checks its privileges, in a read-only transaction too.
pub(super) async fn prepare(session: &mut Session, command: &Command) -> Result<()> {
    let explain = format!("EXPLAIN (COSTS OFF) {}", command.sql());
    session.run("SAVEPOINT explained").await?;
    let explained = async {
        session.queue(&explain, command.parameters(), &values::parameter_types(command.parameters()), None)?;
        session.wire.sync();
        session.exchange(None).await
    };
    let refusal = match explained.await {
        Err(error) if error.class == Class::Unavailable => return Err(error),
        explained => explained.err().filter(|error| error.code.as_deref() != Some(READ_ONLY_TRANSACTION)),
    };
    // This also frees the write's table locks.
    let restored = session.run("ROLLBACK TO explained; RELEASE explained").await;
    restored.map_err(|error| Error { class: Class::Unavailable, ..error })?;
    refusal.map_or(Ok(()), Err)
}

pub(super) async fn count_writes(session: &mut Session) -> Result<Option<Vec<WrittenRows>>> {
    let mut answers: Vec<Option<Vec<_>>> = session.catalog(include_str!("sql/written_rows.sql"), None).await?;
    let written =
        |(schema, table, inserted, updated, deleted)| WrittenRows { schema, table, inserted, updated, deleted };
    Ok(answers.pop().flatten().map(|tables| tables.into_iter().map(written).collect()))
}

pub(super) async fn commit(session: &mut Session) -> Result<()> {
    // PostgreSQL answers COMMIT in a failed transaction with the tag ROLLBACK, and no error.
    match session.run("COMMIT").await?.as_str() {
        "COMMIT" => Ok(()),
        _ => Err(Error::other("The transaction had failed, and was rolled back")),
    }
}

pub(super) async fn transaction_id(session: &mut Session) -> Result<String> {
    // In a savepoint too, this is the id of the whole transaction.
    let mut answers: Vec<(u64, String)> = session.catalog(with_incarnation!("txid_current()"), None).await?;
    answers.pop().map(|(number, incarnation)| format!("{number}@{incarnation}")).ok_or_else(super::wire::not_postgres)
}

pub(super) async fn outcome(session: &mut Session, transaction_id: &str) -> Result<Outcome> {
    let Some((number, incarnation)) = transaction_id.split_once('@') else { return Ok(Outcome::Unknown) };
    let sql = with_incarnation!("txid_status($1)");
    let answer: Option<(Option<String>, String)> = match session.catalog(sql, Some(number.to_owned())).await {
        Ok(mut answers) => answers.pop(),
        // "Transaction ID is in the future."
        Err(error) if error.code.as_deref() == Some("22023") => None,
        Err(error) => return Err(error),
    };
    let Some((status, incarnation_now)) = answer else { return Ok(Outcome::Unknown) };
    // After a crash, PostgreSQL hands out again the ids that had not reached the disk, so this one may be another's.
    let same_incarnation = incarnation_now == incarnation;
    Ok(match status.as_deref() {
        Some("aborted") => Outcome::RolledBack,
        Some("committed") if same_incarnation => Outcome::Committed,
        Some("in progress") if same_incarnation => Outcome::InProgress,
        _ => Outcome::Unknown,
    })
}
