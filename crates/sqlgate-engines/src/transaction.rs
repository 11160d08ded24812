//! Transactions: the read-only snapshot of a preview, and the write transaction that the gateway owns.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use sqlgate_compiler::schema::{Table, TableLookup, TableName};
use sqlgate_compiler::{Command, Dialect};

use crate::database::check_dialect;
use crate::driver::{Begin, Connection};
use crate::error::{Class, Error, Result};
use crate::pool::{Deadline, Lease, Pool};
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
    pub matched: u64,
    /// The rows that it returned. It has no columns if the statement returns none.
    pub returned: ValueRows,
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
        let mut with = (command, Rows::values(caps));
        let matched = self.0.call(&mut with, |c, (command, rows)| c.execute(command, rows)).await?;
        Ok(Executed { matched, returned: with.1.into_values_or_none() })
    }

    /// Runs writes that return no rows, in order, and gives each one's [`Executed::matched`].
    pub async fn execute_each(&mut self, mut commands: Vec<Command>) -> Result<Vec<u64>> {
        commands.iter().try_for_each(|command| check_dialect(command, self.0.dialect))?;
        self.0.call(&mut commands, |c, commands| c.execute_each(std::mem::take(commands))).await
    }

    /// A name to record before the commit, by which its outcome can be learnt later. `None` if the engine has none.
    pub async fn id(&mut self) -> Result<Option<String>> {
        self.0.call(&mut (), |c, ()| c.transaction_id()).await
    }

    /// Commits. Once polled, the commit goes on to its end even if this future is dropped.
    pub async fn commit(self) -> Commit {
        let Session { mut lease, deadline, failure, .. } = self.0;
        if let Some(error) = failure {
            lease.rollback().await;
            return Commit::Failed(error);
        }
        let commit = tokio::spawn(async move {
            match lease.call(deadline.renewed(), &mut (), |c, ()| c.commit()).await {
                Ok(()) => {
                    lease.committed();
                    Commit::Committed
                }
                Err(error) if matches!(error.class, Class::Unavailable | Class::Timeout) => Commit::Unknown(error),
                Err(error) => {
                    lease.rollback().await;
                    Commit::Failed(error)
                }
            }
        });
        commit.await.unwrap_or_else(|_| Commit::Unknown(Error::unavailable("The commit was interrupted")))
    }

    /// Rolls back. It cannot fail: a connection that does not answer is closed, which has the same effect.
    pub async fn rollback(self) {
        self.0.lease.rollback().await;
    }
}

/// An open transaction of either kind.
pub(crate) struct Session {
    lease: Lease,
    dialect: &'static Dialect,
    deadline: Deadline,
    /// Some engines undo only the statement that failed, and would commit the rest.
    failure: Option<Error>,
}

impl Session {
    pub async fn begin(pool: &Arc<Pool>, dialect: &'static Dialect, mut begin: Begin) -> Result<Self> {
        let deadline = Deadline::after(begin.timeout);
        let (lease, ()) = pool.start(deadline, true, &mut begin, |c, begin| c.begin(begin)).await?;
        Ok(Self { lease, dialect, deadline, failure: None })
    }

    async fn query(&mut self, command: &Command, caps: Caps) -> Result<ValueRows> {
        check_dialect(command, self.dialect)?;
        let mut with = (command, Rows::values(caps));
        self.call(&mut with, |c, (command, rows)| c.query(command, rows)).await?;
        with.1.into_values()
    }

    async fn describe(&mut self, mut lookups: &[TableLookup]) -> Result<Vec<Table>> {
        if lookups.is_empty() {
            return Ok(Vec::new());
        }
        self.call(&mut lookups, |c, lookups| c.describe(lookups)).await
    }

    async fn call<W: Send, T>(
        &mut self,
        with: &mut W,
        call: impl for<'c> FnOnce(&'c mut dyn Connection, &'c mut W) -> BoxFuture<'c, Result<T>>,
    ) -> Result<T> {
        if let Some(error) = &self.failure {
            return Err(error.clone());
        }
        // This stays if the future is dropped halfway.
        self.failure = Some(Error::new(Class::Cancelled, "A statement of the transaction was cancelled"));
        let result = self.lease.call(self.deadline, with, call).await;
        self.failure = result.as_ref().err().cloned();
        result
    }
}
