//! Transactions. All are snapshots: a write sees the rows that its checks saw, and fails on one changed meanwhile.

use std::time::Duration;

use sqlgate_compiler::Command;

use super::{Session, read};
use crate::driver::Access;
use crate::effects::WrittenRows;
use crate::error::Result;
use crate::rows::Rows;

const VERSION: u8 = 3;
const SNAPSHOT: u8 = 2;
const WAIT: u8 = 6;
const READ_ONLY: u8 = 8;
const READ_WRITE: u8 = 9;
const LOCK_TIMEOUT: u8 = 21;

/// Added to the server's own time limit, so that the pool's deadline comes first.
const TIMEOUT_MARGIN: Duration = Duration::from_secs(1);

const TABLE_IDS: &str = "SELECT rdb$relation_id, TRIM(TRAILING FROM rdb$relation_name) FROM rdb$relations
     WHERE COALESCE(rdb$system_flag, 0) = 0 AND rdb$relation_id IN ($ids)";
/// Below the 1,500 values that an IN list may have.
const IDS_PER_STATEMENT: usize = 1000;

pub(super) async fn begin(
    session: &mut Session,
    access: Access,
    timeout: Duration,
    lock_timeout: Option<Duration>,
) -> Result<()> {
    let mut options = vec![VERSION, SNAPSHOT, WAIT, if access == Access::Read { READ_ONLY } else { READ_WRITE }];
    if let Some(wait) = lock_timeout {
        let seconds = i16::try_from(wait.as_millis().div_ceil(1000)).unwrap_or(i16::MAX).max(1);
        options.extend([LOCK_TIMEOUT, 2].into_iter().chain(seconds.to_le_bytes()));
    }
    session.access = access;
    session.timeout = timeout.saturating_add(TIMEOUT_MARGIN);
    session.wire.begin(&options).await
}

/// The server checks privileges when it prepares, and whether the transaction is read-only only when it writes.
pub(super) async fn prepare(session: &mut Session, command: &Command) -> Result<()> {
    let prepared = session.wire.prepare(command.sql()).await.map(drop);
    read::free_statement(session, prepared).await
}

pub(super) async fn count_writes(session: &mut Session) -> Result<Option<Vec<WrittenRows>>> {
    let Some(counts) = session.wire.table_counts().await? else { return Ok(None) };
    let ids: Vec<_> = counts.keys().map(u16::to_string).collect();
    let mut written = Vec::new();
    for batch in ids.chunks(IDS_PER_STATEMENT) {
        for record in read::records(session, &TABLE_IDS.replace("$ids", &batch.join(", ")), &[]).await? {
            let Some(&[inserted, updated, deleted]) = record.number(0).and_then(|id| counts.get(&id)) else { continue };
            written.push(WrittenRows { schema: String::new(), table: record.text(1), inserted, updated, deleted });
        }
    }
    Ok(Some(written))
}

pub(super) async fn execute(session: &mut Session, command: &Command, rows: &mut Rows) -> Result<u64> {
    let written = run(session, command, rows).await;
    read::free_statement(session, written).await
}

async fn run(session: &mut Session, command: &Command, rows: &mut Rows) -> Result<u64> {
    let bound = read::prepare(session, &command.into(), rows).await?;
    // From Firebird 5 on, a write with RETURNING has a cursor.
    if bound.prepared.has_cursor {
        read::fetch(session, &bound, rows, |_| false).await?;
        return session.wire.written().await;
    }
    let row = session.wire.execute(&bound.input, &bound.output, session.timeout).await?;
    let written = session.wire.written().await?;
    // Before Firebird 5, a write with RETURNING that matches nothing returns a row of NULLs.
    read::collect(session, &bound.prepared.outputs, Vec::from_iter(row.filter(|_| written > 0)), rows).await?;
    Ok(written)
}
