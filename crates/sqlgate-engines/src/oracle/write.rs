//! Transactions. Writes are serializable: they see one snapshot, and fail on a row changed since.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use sqlgate_compiler::Command;
use sqlgate_compiler::schema::TableName;

use super::{CALL_TIMEOUT, Session, parameters, read};
use crate::driver::{Access, Begin};
use crate::error::{Class, Error, Result};

const NO_SUCH_TABLE: &str = "ORA-00942";

pub(super) fn begin(session: &mut Session, begin: &Begin) -> Result<()> {
    start(session, begin.access, begin.timeout)?;
    session.lock_timeout = begin.lock_timeout;
    for table in &begin.tables {
        // If the table was dropped, the caller finds that out when it describes it.
        match run(session, &lock(table, begin.lock_timeout)) {
            Err(error) if error.code.as_deref() != Some(NO_SUCH_TABLE) => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

pub(super) fn start(session: &mut Session, access: Access, timeout: Duration) -> Result<()> {
    session.deadline = Instant::now().checked_add(timeout);
    match access {
        Access::Read => run(session, "SET TRANSACTION READ ONLY"),
        Access::Write => run(session, "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE"),
    }
}

pub(super) fn execute(session: &Session, command: &Command) -> Result<u64> {
    let bound = parameters::bind(command, &session.server)?;
    read::set_call_timeout(session)?;
    Ok(session.connection.execute(command.sql(), &parameters::borrowed(&bound))?.rows_affected())
}

pub(super) fn check_deferred(session: &Session) -> Result<()> {
    run(session, "SET CONSTRAINTS ALL IMMEDIATE")
}

pub(super) fn commit(session: &mut Session) -> Result<()> {
    end(session, oracledb::Connection::commit).map_err(|error| match error.class {
        Class::Constraint | Class::Conflict => error,
        // Only those two prove a rollback. After any other error the outcome is unknown.
        _ => Error { class: Class::Unavailable, ..error },
    })
}

pub(super) fn rollback(session: &mut Session) -> Result<()> {
    end(session, oracledb::Connection::rollback)
}

/// Oracle has no session setting for how long to wait for a lock, so a locking read gets a `WAIT` clause.
pub(super) fn with_wait(sql: &str, wait: Duration) -> Cow<'_, str> {
    if sql.ends_with(" FOR UPDATE") { format!("{sql} WAIT {}", seconds(wait)).into() } else { sql.into() }
}

fn end(session: &mut Session, how: fn(&oracledb::Connection) -> Result<(), oracledb::Error>) -> Result<()> {
    session.deadline = None;
    session.connection.set_call_timeout(Some(CALL_TIMEOUT))?;
    Ok(how(&session.connection)?)
}

fn run(session: &Session, sql: &str) -> Result<()> {
    read::set_call_timeout(session)?;
    Ok(session.connection.execute(sql, &[]).map(drop)?)
}

/// The lock that any write takes. Taken first, it keeps schema changes out from the start.
fn lock(table: &TableName, wait: Duration) -> String {
    let [schema, name] = [&table.schema, &table.name].map(|part| part.replace('"', "\"\""));
    format!("LOCK TABLE \"{schema}\".\"{name}\" IN ROW EXCLUSIVE MODE WAIT {}", seconds(wait))
}

fn seconds(wait: Duration) -> u128 {
    wait.as_millis().div_ceil(1000).clamp(1, 100_000)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn locks_wait_whole_seconds() {
        let wait = Duration::from_millis(1500);
        assert_eq!(lock(&TableName::new("APP", "a b"), wait), r#"LOCK TABLE "APP"."a b" IN ROW EXCLUSIVE MODE WAIT 2"#);
        assert_eq!(with_wait("SELECT 1 FROM t FOR UPDATE", wait), "SELECT 1 FROM t FOR UPDATE WAIT 2");
        assert_eq!(with_wait("SELECT ' FOR UPDATE'", wait), "SELECT ' FOR UPDATE'");
    }
}
