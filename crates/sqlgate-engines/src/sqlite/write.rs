//! Transactions. A write begins IMMEDIATE, which excludes every other writer until it ends.

use rusqlite::limits::Limit;
use sqlgate_compiler::Command;

use super::connect::Session;
use super::read;
use crate::driver::{Access, Begin};
use crate::error::Result;
use crate::rows::Rows;

/// A longer statement is not kept prepared, for the memory that it takes.
const KEPT_BYTES: usize = 8 << 10;

pub(super) fn begin(session: &Session, begin: &Begin) -> Result<()> {
    session.prepare_call(begin.lock_timeout)?;
    Ok(session.db.execute_batch(match begin.access {
        Access::Read => "PRAGMA query_only = ON; BEGIN",
        Access::Write => "PRAGMA query_only = OFF; BEGIN IMMEDIATE",
    })?)
}

pub(super) fn execute(session: &Session, command: &Command, rows: &mut Rows) -> Result<u64> {
    // A row is rewritten whole, with its long values that the statement never names.
    session.db.set_limit(Limit::SQLITE_LIMIT_LENGTH, i32::MAX)?;
    session.run_guarded(0, |db| {
        // The commands of a large write differ only in their parameters.
        let mut statement = db.prepare_cached(command.sql())?;
        let collected = read::collect(&mut statement, command, rows, read::Until::Done);
        if command.sql().len() > KEPT_BYTES {
            statement.discard();
        }
        collected
    })?;
    Ok(session.db.changes())
}

pub(super) fn rollback(session: &Session) -> Result<()> {
    // After some errors SQLite has rolled back by itself.
    if !session.db.is_autocommit() {
        session.db.execute_batch("ROLLBACK")?;
    }
    Ok(())
}
