//! Transactions: the read-only snapshot of a preview, and the write transaction that the gateway owns.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use sqlgate_compiler::schema::{Table, TableLookup, TableName};
use sqlgate_compiler::{Command, Dialect};

use crate::database::check_dialect;
use crate::driver::{Begin, Connection};
use crate::effects::{Rollback, WriteStatus, WrittenRows};
use crate::error::{Class, Error, Result};
use crate::pool::{Deadline, Lease, LeaseScope, Pool};
use crate::rows::{Caps, Rows, ValueRows};

/// How a write transaction starts.
#[derive(Clone, Debug)]
pub struct WriteOptions {
    /// For all statements together. The commit gets as long again.
    pub timeout: Duration,
    /// For each wait for a lock.
    pub lock_timeout: Duration,
    /// The tables that the statements name as their targets. Where the engine needs it, they are locked against
    /// schema changes first, so that [`Transaction::describe`] stays true until the end.
    pub tables: Vec<TableName>,
}

/// What a write did.
#[derive(Clone, Debug, PartialEq)]
pub struct Executed {
    /// The rows that it matched or inserted, changed or not, less those of cascades and triggers.
    /// `ON DUPLICATE KEY UPDATE` counts a row that it changes twice.
    pub matched: u64,
    /// The rows that it returned. It has no columns if the statement returns none.
    pub returned: ValueRows,
    /// On MySQL and MariaDB, the first `AUTO_INCREMENT` value that it generated, if any. MariaDB gives none for a
    /// statement with `RETURNING`. On SQLite, the row id of the last row that was inserted.
    pub first_generated_id: Option<i128>,
    /// The step from `first_generated_id` to the next value. It is 1 if there is no such id.
    pub auto_increment_increment: u64,
    /// On MySQL and MariaDB, whether it raised a warning or a note, as rounding a decimal to fit does.
    pub warned: bool,
}

/// How a commit ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Commit {
    /// It took effect.
    Committed,
    /// Nothing was committed.
    Failed(Error),
    /// The acknowledgement was lost. Never retry; see [`Database::outcome`](crate::Database::outcome).
    Unknown(Error),
}

/// A read-only snapshot. It ends when dropped.
pub struct Preview(pub(crate) Session);

impl Preview {
    /// Reads inside the transaction.
    pub async fn query(&mut self, command: &Command, caps: Caps) -> Result<ValueRows> {
        self.0.query(command, caps).await
    }

    /// As [`Database::describe`](crate::Database::describe), but as the login for writes sees it now.
    pub async fn describe(&mut self, lookups: &[TableLookup]) -> Result<Vec<Table>> {
        self.0.describe(lookups).await
    }

    /// Has the engine parse and bind a write and check its privileges, without running it. The snapshot stays usable
    /// if the engine refuses the statement. On SQL Server and Oracle nothing is checked.
    ///
    /// Call it before the first [`query`](Self::query): after that, MySQL and MariaDB check only the privileges on
    /// whole tables.
    pub async fn prepare(&mut self, command: &Command) -> Result<()> {
        self.0.prepare(command).await
    }

    /// Ends the snapshot, and returns once it is over.
    pub async fn finish(self) {
        self.0.lease.rollback().await;
    }
}

/// A write transaction. It rolls back when dropped, and after any error it can only roll back.
pub struct Transaction(pub(crate) Session);

impl Transaction {
    /// Runs a query, such as a locking read.
    pub async fn query(&mut self, command: &Command, caps: Caps) -> Result<ValueRows> {
        self.0.query(command, caps).await
    }

    /// As [`Database::describe`](crate::Database::describe), but as this transaction sees it.
    pub async fn describe(&mut self, lookups: &[TableLookup]) -> Result<Vec<Table>> {
        self.0.describe(lookups).await
    }

    /// Runs a write. `caps` limit the rows that it returns, never those that it changes.
    pub async fn execute(&mut self, command: &Command, caps: Caps) -> Result<Executed> {
        check_dialect(command, self.0.dialect)?;
        let mut arguments = (command, Rows::values(caps));
        let matched = self.0.call(&mut arguments, |c, (command, rows)| c.execute(command, rows)).await?;
        let WriteStatus { first_generated_id, auto_increment_increment, warned } =
            self.0.call(&mut (), |c, ()| c.write_status()).await?;
        let (_, rows) = arguments;
        let returned = rows.into_values_allowing_empty();
        Ok(Executed { matched, returned, first_generated_id, auto_increment_increment, warned })
    }

    /// As [`Preview::prepare`]. A statement that the engine refuses here does not fail the transaction.
    pub async fn prepare(&mut self, command: &Command) -> Result<()> {
        self.0.prepare(command).await
    }

    /// Running totals of the rows written in each table that has any. Read them before and after the writes, and
    /// subtract. `None` on MySQL, MariaDB, SQL Server and Oracle, and on PostgreSQL with `track_counts` off.
    pub async fn count_writes(&mut self) -> Result<Option<Vec<WrittenRows>>> {
        self.0.call(&mut (), |c, ()| c.count_writes()).await
    }

    /// On PostgreSQL and Oracle, checks deferred constraints and runs deferred triggers now. Later statements are
    /// then checked at once, so call it after the last write.
    pub async fn check_deferred(&mut self) -> Result<()> {
        self.0.call(&mut (), |c, ()| c.check_deferred()).await
    }

    /// A name to record before the commit, by which its outcome can be learnt later. `None` if the engine has none.
    pub async fn id(&mut self) -> Result<Option<String>> {
        self.0.call(&mut (), |c, ()| c.transaction_id()).await
    }

    /// Commits. Once polled, the commit goes on to its end even if this future is dropped.
    pub async fn commit(self) -> Commit {
        let Session { mut lease, deadline, failure, .. } = self.0;
        if let Some(error) = failure {
            return failed(lease, error).await;
        }
        let commit = tokio::spawn(async move {
            match lease.call(deadline.renewed(), &mut (), |c, ()| c.commit()).await {
                Ok(()) => {
                    lease.committed();
                    Commit::Committed
                }
                Err(error) if matches!(error.class, Class::Unavailable | Class::Timeout) => Commit::Unknown(error),
                Err(error) => failed(lease, error).await,
            }
        });
        commit.await.unwrap_or_else(|_| Commit::Unknown(Error::unavailable("The commit was interrupted")))
    }

    /// Rolls back. It cannot fail: a connection that does not answer is closed, which has the same effect.
    pub async fn rollback(self) -> Rollback {
        self.0.lease.rollback().await
    }
}

/// Rolls back a transaction that cannot commit.
async fn failed(lease: Lease, error: Error) -> Commit {
    Commit::Failed(match lease.rollback().await {
        Rollback::Incomplete => error.hint("Changes to a table without transactions could not be rolled back."),
        Rollback::Complete | Rollback::Unconfirmed => error,
    })
}

/// An open transaction of either kind.
pub(crate) struct Session {
    lease: Lease,
    dialect: &'static Dialect,
    deadline: Deadline,
    /// The first error, which every later call repeats. MySQL, SQLite, Oracle and Firebird undo only the statement
    /// that failed, and would commit the rest.
    failure: Option<Error>,
}

impl Session {
    pub async fn begin(pool: &Arc<Pool>, dialect: &'static Dialect, mut begin: Begin) -> Result<Self> {
        let deadline = Deadline::after(begin.timeout);
        let (lease, ()) = pool.start(deadline, LeaseScope::Transaction, &mut begin, |c, begin| c.begin(begin)).await?;
        Ok(Self { lease, dialect, deadline, failure: None })
    }

    async fn query(&mut self, command: &Command, caps: Caps) -> Result<ValueRows> {
        check_dialect(command, self.dialect)?;
        let mut arguments = (command, Rows::values(caps));
        self.call(&mut arguments, |c, (command, rows)| c.query(command, rows)).await?;
        let (_, rows) = arguments;
        rows.into_values()
    }

    async fn prepare(&mut self, mut command: &Command) -> Result<()> {
        check_dialect(command, self.dialect)?;
        let had_failed = self.failure.is_some();
        let prepared = self.call(&mut command, |c, command| c.prepare(command)).await;
        // A refused statement never ran, so there is nothing to undo.
        self.failure.take_if(|error| {
            !had_failed && matches!(error.class, Class::Other | Class::Constraint | Class::TooComplex)
        });
        prepared
    }

    async fn describe(&mut self, mut lookups: &[TableLookup]) -> Result<Vec<Table>> {
        if lookups.is_empty() {
            return Ok(Vec::new());
        }
        self.call(&mut lookups, |c, lookups| c.describe(lookups)).await
    }

    async fn call<W: Send, T>(
        &mut self,
        arguments: &mut W,
        call: impl for<'c> FnOnce(&'c mut dyn Connection, &'c mut W) -> BoxFuture<'c, Result<T>>,
    ) -> Result<T> {
        if let Some(error) = &self.failure {
            return Err(error.clone());
        }
        // This stays if the future is dropped halfway.
        self.failure = Some(Error::new(Class::Cancelled, "A statement of the transaction was cancelled"));
        let result = self.lease.call(self.deadline, arguments, call).await;
        self.failure = result.as_ref().err().cloned();
        result
    }
}
