//! Transactions. Writes are serializable: at any lower level a plain `SELECT` reads an older state than `UPDATE`
//! does, and the tables of its subqueries stay unlocked.

use sqlgate_compiler::Command;

use super::Session;
use super::read::{self, Progress};
use crate::driver::{Access, Begin};
use crate::error::{Class, Error, Result};
use crate::rows::Rows;

const NO_SUCH_TABLE: &str = "1146";

/// The warnings that a value was cut, could not be converted, overflowed or was divided by zero.
const BAD_VALUES: [&str; 11] = ["1260", "1264", "1265", "1292", "1301", "1365", "1366", "1411", "1441", "1916", "3156"];

pub(super) async fn begin(session: &mut Session, begin: &Begin) -> Result<()> {
    read::limit_time(session, begin.timeout).await?;
    let (mode, start) = match begin.access {
        Access::Read => ("REPEATABLE READ, READ ONLY", "START TRANSACTION WITH CONSISTENT SNAPSHOT"),
        Access::Write => ("SERIALIZABLE, READ WRITE", "START TRANSACTION"),
    };
    // The first is for rows and the second for schema changes. Both count whole seconds.
    let wait = begin.lock_timeout.as_secs_f64().ceil().clamp(1.0, 1e6);
    let wire = &mut session.wire;
    wire.run(&format!("SET SESSION innodb_lock_wait_timeout = {wait}, lock_wait_timeout = {wait}")).await?;
    wire.run(&format!("SET SESSION TRANSACTION ISOLATION LEVEL {mode}")).await?;
    wire.run(start).await?;
    for table in &begin.tables {
        // Opening a table keeps schema changes out until the transaction ends. A dropped one is for the caller to find.
        match wire.run(&format!("SELECT 1 FROM {}.{} LIMIT 0", quoted(&table.schema), quoted(&table.name))).await {
            Err(error) if error.code.as_deref() != Some(NO_SUCH_TABLE) => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

/// A SELECT only warns where an UPDATE fails: `name = 0` holds for every name that is no number.
pub(super) async fn query(session: &mut Session, command: &Command, rows: &mut Rows) -> Result<()> {
    execute(session, command, rows).await?;
    let warning = session.wire.warnings().await?.into_iter().find(|(code, _)| BAD_VALUES.contains(&code.as_str()));
    rows.warn(warning.map(|(code, message)| Error::engine(Class::Other, code, message)));
    Ok(())
}

/// Runs a statement to its end. One with `RETURNING` sends no count, but a row for each that it matched.
pub(super) async fn execute(session: &mut Session, command: &Command, rows: &mut Rows) -> Result<u64> {
    match read::start(session, command, rows).await? {
        Progress::Done(count) => Ok(count),
        Progress::Full(count) => Ok(count + session.wire.skip_rows().await?),
    }
}

pub(super) async fn commit(session: &mut Session) -> Result<()> {
    session.wire.run("COMMIT AND NO CHAIN NO RELEASE").await.map_err(|error| match error.class {
        Class::Conflict | Class::LockTimeout => error,
        // A kill or a storage fault can strike after the transaction has been made durable.
        _ => Error { class: Class::Unavailable, ..error },
    })
}

fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}
