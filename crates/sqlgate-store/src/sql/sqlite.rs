//! The SQLite backend. A statement that may wait, or take long, runs on a blocking thread.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, ToSql, TransactionState, params_from_iter};

use super::value::{Row, Value, wrong_type};
use super::{TIMEOUT, Work};
use crate::{Error, Result};

/// A statement with more bytes of parameters than this always runs on a blocking thread.
const SMALL_BYTES: usize = 64 << 10;

pub(super) struct Link {
    connection: Connection,
    /// The file that was opened, which the path may since have stopped naming.
    file_id: u64,
}

impl Link {
    /// Opens the file, which must exist.
    pub async fn open(path: PathBuf) -> Result<Self> {
        blocking(move || {
            let file_id = identity(&path)?;
            let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            let connection = Connection::open_with_flags(&path, flags)?;
            connection.busy_timeout(TIMEOUT)?;
            connection.set_prepared_statement_cache_capacity(48);
            // SQLite can turn `auto_vacuum` on only in an empty file. On any other, it would wait for the write lock.
            let is_new = std::fs::metadata(&path).is_ok_and(|file| file.len() == 0);
            let settings = format!("{PAGE_SIZE}; {}; {SETTINGS}", if is_new { SHRINKABLE } else { "" });
            let started = Instant::now();
            // SQLite's switch to WAL takes a lock without consulting the busy handler.
            while let Err(error) = connection.execute_batch(&settings) {
                if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || started.elapsed() > TIMEOUT {
                    return Err(error.into());
                }
                std::thread::sleep(Duration::from_millis(10));
            }
            Ok(Self { connection, file_id })
        })
        .await?
    }

    /// False if the file was deleted or replaced, in which case writes through this link would be lost.
    pub fn is_usable(&self, path: &Path) -> bool {
        identity(path) == Ok(self.file_id)
    }

    /// Rolls back any open transaction. Returns whether the link can be reused.
    pub fn reset(&self) -> bool {
        self.connection.is_autocommit() || self.connection.execute_batch("ROLLBACK").is_ok()
    }

    pub async fn run(self, sql: &str, work: Work) -> Result<(Self, Result<Vec<Row>>)> {
        let sql = sql.replace('$', "?");
        if let Some(rows) = self.run_at_once(&sql, &work) {
            return Ok((self, rows));
        }
        blocking(move || {
            let rows = self.run_here(&sql, &work);
            (self, rows)
        })
        .await
    }

    /// A small statement takes less time than waking another thread. `None` if it is not small, or may have to wait.
    fn run_at_once(&self, sql: &str, work: &Work) -> Option<Result<Vec<Row>>> {
        let bytes = |value: &Value| if let Value::Blob(bytes) = value { bytes.len() } else { 0 };
        match work {
            Work::Begin => {}
            Work::Small(sets) if sets.iter().flatten().map(bytes).sum::<usize>() <= SMALL_BYTES => {}
            Work::Small(_) | Work::Script | Work::Statement(_) => return None,
        }
        if self.connection.transaction_state(None::<&str>).ok()? == TransactionState::Write {
            return Some(self.run_here(sql, work));
        }
        // Without the write lock it changes nothing, so after a failure it can be run again.
        self.connection.busy_timeout(Duration::ZERO).ok()?;
        let rows = self.run_here(sql, work);
        if let Err(error) = self.connection.busy_timeout(TIMEOUT) {
            return Some(Err(error.into()));
        }
        rows.is_ok().then_some(rows)
    }

    fn run_here(&self, sql: &str, work: &Work) -> Result<Vec<Row>> {
        let mut found = Vec::new();
        let (Work::Statement(sets) | Work::Small(sets)) = work else {
            return Ok(self.connection.execute_batch(sql).map(|()| found)?);
        };
        let mut statement = self.connection.prepare_cached(sql)?;
        let width = statement.column_count();
        for parameters in sets {
            let mut rows = statement.query(params_from_iter(parameters))?;
            while let Some(row) = rows.next()? {
                let cells = (0..width).map(|column| cell(row.get_ref(column)?)).collect::<Result<Vec<_>>>()?;
                found.push(Row(cells.into_iter()));
            }
        }
        Ok(found)
    }
}

/// Large pages suit the audit's blocks.
const PAGE_SIZE: &str = "PRAGMA page_size = 8192";

/// Lets the file give free pages back to the disk when asked to.
const SHRINKABLE: &str = "PRAGMA auto_vacuum = INCREMENTAL";

const SETTINGS: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
    PRAGMA journal_size_limit = 16777216; PRAGMA cache_size = -1024";

async fn blocking<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(job).await.map_err(|error| Error::Unavailable(error.to_string()))
}

fn identity(path: &Path) -> Result<u64> {
    let metadata = std::fs::metadata(path).map_err(|error| Error::file(path, &error))?;
    #[cfg(unix)]
    return Ok(std::os::unix::fs::MetadataExt::ino(&metadata));
    // Elsewhere an open file cannot be replaced.
    #[cfg(not(unix))]
    Ok(u64::from(metadata.is_file()))
}

fn cell(value: ValueRef<'_>) -> Result<Value> {
    match value {
        ValueRef::Integer(value) => Ok(Value::Int(value)),
        ValueRef::Text(value) => Ok(Value::Text(String::from_utf8_lossy(value).into_owned())),
        ValueRef::Blob(value) => Ok(Value::Blob(value.to_vec())),
        ValueRef::Null | ValueRef::Real(_) => Err(wrong_type()),
    }
}

impl ToSql for Value {
    fn to_sql(&self, assign: Assign<'_>) -> rusqlite::Result<()> {
        match self {
            Value::Int(value) => value.to_sql(assign),
            Value::Text(value) => value.to_sql(assign),
            Value::Blob(value) => value.to_sql(assign),
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Unavailable(error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use crate::sql::params;
    use crate::{Durability, Store, StoreOptions};

    /// Transactions of both kinds take turns on one connection.
    #[tokio::test]
    async fn only_a_commit_that_asks_for_it_does_not_wait_for_the_disk() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::open(&StoreOptions::in_dir(dir.path())).await.unwrap();
        for (durability, level) in [(Durability::WhileSeen, 1), (Durability::Full, 2)] {
            let mut tx = store.write_with(durability).await.unwrap();
            assert_eq!(tx.query_one("PRAGMA synchronous", params![]).await.unwrap().unwrap().int(), Ok(level));
            tx.commit().await.unwrap();
        }
    }
}
