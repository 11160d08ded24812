//! Transactions. Writes are serializable, so every row and range that their checks read stays locked.

use sqlgate_compiler::Command;
use tiberius::QueryItem;

use super::{Session, read, values};
use crate::driver::{Access, Begin};
use crate::error::{Error, Result};
use crate::rows::Rows;

/// An error has often rolled the transaction back already.
pub(super) const ROLLBACK: &str = "IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION";

const SNAPSHOT_IF_ALLOWED: &str = "IF (SELECT snapshot_isolation_state FROM sys.databases WHERE name = DB_NAME()) = 1 \
    SET TRANSACTION ISOLATION LEVEL SNAPSHOT ELSE SET TRANSACTION ISOLATION LEVEL READ COMMITTED";

/// Appended to a write. The counts in SQL Server's protocol include the rows of triggers, and this one does not.
const COUNT: &str = ";\nSELECT ROWCOUNT_BIG()";

pub(super) async fn begin(session: &mut Session, begin: &Begin) -> Result<()> {
    let level = match begin.access {
        Access::Read => SNAPSHOT_IF_ALLOWED,
        Access::Write => "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE",
    };
    let wait = i32::try_from(begin.lock_timeout.as_millis()).unwrap_or(i32::MAX);
    read::run(session, &format!("{level}; SET LOCK_TIMEOUT {wait}; BEGIN TRANSACTION")).await
}

/// The answer may hold several results. The last is that of [`COUNT`]. If there are others, the first is what `OUTPUT`
/// returns, and the rest come from triggers.
pub(super) async fn execute(session: &mut Session, command: &Command, rows: &mut Rows) -> Result<u64> {
    let mut results = 0;
    let mut count = None;
    let statement = read::bound([command.sql(), COUNT].concat(), command)?;
    let take = |item: QueryItem| match item {
        QueryItem::Metadata(result) => {
            results += 1;
            count = None;
            if results == 1 {
                read::declare(result.columns(), command, rows);
            }
            Ok(())
        }
        QueryItem::Row(row) => {
            count = row.try_get::<i64, _>(0).ok().flatten();
            if results == 1 { values::row(&row, rows) } else { Ok(()) }
        }
    };
    read::each(session, statement, take).await?;
    if results == 1 {
        rows.clear();
    }
    count.and_then(|count| count.try_into().ok()).ok_or_else(|| Error::other("The server did not count the rows"))
}

pub(super) async fn commit(session: &mut Session) -> Result<()> {
    read::run(session, "COMMIT TRANSACTION").await
}

pub(super) async fn rollback(session: &mut Session) -> Result<()> {
    read::run(session, ROLLBACK).await
}
