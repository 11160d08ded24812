//! A pool of connections, and the lease that cleans up after whatever its holder was doing.
//!
//! A caller takes a permit, and then an idle connection or a new one. The two together are a [`Lease`]. The permit is
//! returned only after any clean-up, so a connection that is still stopping its statement counts against the size.
//!
//! Cancellation works by dropping. When a deadline passes or a client goes away, the call's future is dropped, and the
//! lease's `Drop` decides what becomes of the connection:
//!
//! | The connection | Is |
//! |---|---|
//! | Was interrupted in a call, lost, or is not reusable | Aborted: the driver stops the statement in the engine |
//! | Has an open transaction | Rolled back, and then judged again |
//! | Is older than [`MAX_AGE`], or its pool is closed | Closed |
//! | Otherwise | Put back as idle |
//!
//! Clean-up runs in a background task, for at most [`CLEAN_UP_TIMEOUT`]. A failure of it is logged.
//!
//! Idle connections are not pinged. Instead, a lease's first call is repeated once on a new connection if a reused one
//! turns out to be dead. No later call is ever repeated, and so no write is.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Once, Weak};
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout, timeout_at};

use crate::driver::{Connection, Connector};
use crate::effects::Rollback;
use crate::error::{Class, Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a rollback, an abort or a close may take before the socket is simply dropped.
const CLEAN_UP_TIMEOUT: Duration = Duration::from_secs(10);
/// Shorter than the idle limits of common firewalls, which drop a connection silently.
const MAX_IDLE: Duration = Duration::from_secs(180);
/// So that a failover or a changed role setting reaches even a pool that is never idle.
const MAX_AGE: Duration = Duration::from_secs(1800);
const SWEEP_INTERVAL: Duration = Duration::from_secs(30);
/// A connection that died while idle fails at once. One that fails later may have been ended on purpose, and its
/// statement must not be run again.
const RETRY_WINDOW: Duration = Duration::from_secs(2);

/// The state of a database's connections.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolStatistics {
    /// The most connections that may be open.
    pub size: usize,
    /// Connections that are open and free.
    pub idle: usize,
    /// Connections that are serving a call, being opened or being cleaned up.
    pub in_use: usize,
    /// Calls that wait for a connection.
    pub waiting: usize,
    /// Connections opened since the start.
    pub opened: u64,
}

/// When a call must be over, and the limit that this came from.
#[derive(Clone, Copy)]
pub(crate) struct Deadline {
    at: Instant,
    limit: Duration,
}

impl Deadline {
    pub fn after(limit: Duration) -> Self {
        const YEAR: Duration = Duration::from_secs(365 * 86_400);
        Self { at: Instant::now() + limit.min(YEAR), limit }
    }

    /// The same limit, counted from now.
    pub fn renewed(self) -> Self {
        Self::after(self.limit)
    }
}

/// How long a lease is held.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LeaseScope {
    /// For one call, which leaves no transaction open.
    Call,
    /// Its first call begins a transaction, which must end before the connection is reused.
    Transaction,
}

pub(crate) struct Pool {
    connector: Box<dyn Connector>,
    size: usize,
    /// One for each connection that may be in use.
    permits: Arc<Semaphore>,
    /// The most recently used last, so that a few connections stay warm and the rest expire.
    idle: Mutex<Vec<Idle>>,
    waiting: AtomicUsize,
    opened: AtomicU64,
    /// Starts [`sweep`] with the first connection, since a pool may be made outside a runtime.
    sweeper: Once,
}

struct Idle {
    connection: Box<dyn Connection>,
    opened_at: Instant,
    since: Instant,
}

impl Pool {
    pub fn new(connector: Box<dyn Connector>, size: usize) -> Arc<Self> {
        Arc::new(Self {
            connector,
            size,
            permits: Arc::new(Semaphore::new(size)),
            idle: Mutex::default(),
            waiting: AtomicUsize::new(0),
            opened: AtomicU64::new(0),
            sweeper: Once::new(),
        })
    }

    pub fn address(&self) -> String {
        self.connector.address()
    }

    pub fn statistics(&self) -> PoolStatistics {
        PoolStatistics {
            size: self.size,
            idle: self.idle.lock().len(),
            in_use: self.size - self.permits.available_permits(),
            waiting: self.waiting.load(Relaxed),
            opened: self.opened.load(Relaxed),
        }
    }

    /// Leases a connection and makes the first call on it, which must be safe to repeat: if the connection turns out
    /// to have died while idle, the call is made once more on a new one. `arguments` carries what the call borrows.
    pub async fn start<W: Send, T>(
        self: &Arc<Self>,
        deadline: Deadline,
        scope: LeaseScope,
        arguments: &mut W,
        call: impl for<'c> Fn(&'c mut dyn Connection, &'c mut W) -> BoxFuture<'c, Result<T>>,
    ) -> Result<(Lease, T)> {
        let mut may_reuse = true;
        loop {
            let (mut lease, reused) = self.lease(deadline, may_reuse).await?;
            lease.in_transaction = scope == LeaseScope::Transaction;
            let started = Instant::now();
            match lease.call(deadline, arguments, &call).await {
                Err(error) if reused && lease.died_idle(&error, started) => {
                    may_reuse = false;
                }
                result => return result.map(|value| (lease, value)),
            }
        }
    }

    /// Refuses new calls, closes the idle connections, and gives the others a moment to finish or be aborted.
    pub async fn close(&self) {
        self.permits.close();
        let idle = std::mem::take(&mut *self.idle.lock());
        close_all(idle).await;
        let give_up_at = Instant::now() + CLEAN_UP_TIMEOUT;
        while self.permits.available_permits() < self.size && Instant::now() < give_up_at {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    /// Returns a lease, and whether its connection was an idle one.
    async fn lease(self: &Arc<Self>, deadline: Deadline, may_reuse: bool) -> Result<(Lease, bool)> {
        let permit = match self.permits.clone().try_acquire_owned() {
            Ok(permit) => permit,
            Err(_) => self.wait(deadline).await?,
        };
        // An idle connection that may not be reused is still taken and dropped, so the pool never outgrows its size.
        let idle = self.idle.lock().pop().filter(|_| may_reuse);
        let reused = idle.is_some();
        let (connection, opened_at) = match idle {
            Some(idle) => (idle.connection, idle.opened_at),
            None => (Box::pin(self.connect(deadline)).await?, Instant::now()),
        };
        let held = Some(Held { connection, opened_at, pool: self.clone(), _permit: permit });
        Ok((Lease { held, needs_abort: false, in_transaction: false }, reused))
    }

    async fn wait(&self, deadline: Deadline) -> Result<OwnedSemaphorePermit> {
        struct Waiting<'a>(&'a AtomicUsize);
        impl Drop for Waiting<'_> {
            fn drop(&mut self) {
                self.0.fetch_sub(1, Relaxed);
            }
        }
        self.waiting.fetch_add(1, Relaxed);
        let _waiting = Waiting(&self.waiting);
        match timeout_at(deadline.at, self.permits.clone().acquire_owned()).await {
            Ok(permit) => permit.map_err(|_| Error::unavailable("The database has been closed")),
            Err(_) => Err(Error::new(Class::Busy, format!("All {} connections to the database are busy", self.size))),
        }
    }

    async fn connect(self: &Arc<Self>, deadline: Deadline) -> Result<Box<dyn Connection>> {
        self.sweeper.call_once(|| drop(tokio::spawn(sweep(Arc::downgrade(self)))));
        let connection = timeout_at(deadline.at.min(Instant::now() + CONNECT_TIMEOUT), self.connector.connect())
            .await
            .map_err(|_| {
                Error::unavailable("The database did not answer in time")
                    .hint("Check the host and port, and any firewall on the way.")
            })?
            .map_err(|error| Error { class: Class::Unavailable, ..error })?;
        self.opened.fetch_add(1, Relaxed);
        Ok(connection)
    }
}

/// Closes connections that have been idle too long, for as long as the pool lives.
async fn sweep(pool: Weak<Pool>) {
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        let Some(pool) = pool.upgrade() else { return };
        let expired = pool.idle.lock().extract_if(.., |idle| idle.since.elapsed() > MAX_IDLE).collect();
        close_all(expired).await;
    }
}

async fn close_all(idle: Vec<Idle>) {
    let closing = join_all(idle.into_iter().map(|idle| idle.connection.close()));
    if timeout(CLEAN_UP_TIMEOUT, closing).await.is_err() {
        tracing::warn!("idle database connections did not close in time, and were dropped");
    }
}

/// A connection in use. Dropping it at any moment is safe: a running statement is stopped in the engine and an open
/// transaction is rolled back, in the background, before its permit is returned.
pub(crate) struct Lease {
    /// `None` once the connection has been released.
    held: Option<Held>,
    /// A call was dropped halfway or lost the connection, so the state of the session is unknown.
    needs_abort: bool,
    in_transaction: bool,
}

struct Held {
    connection: Box<dyn Connection>,
    opened_at: Instant,
    pool: Arc<Pool>,
    _permit: OwnedSemaphorePermit,
}

impl Lease {
    /// Makes one call under the deadline. `arguments` carries what the call borrows.
    pub async fn call<W: Send, T>(
        &mut self,
        deadline: Deadline,
        arguments: &mut W,
        call: impl for<'c> FnOnce(&'c mut dyn Connection, &'c mut W) -> BoxFuture<'c, Result<T>>,
    ) -> Result<T> {
        let Some(held) = self.held.as_mut().filter(|_| !self.needs_abort) else {
            return Err(Error::unavailable("The transaction's connection has been given up"));
        };
        // This stays set if the future is dropped during the call.
        self.needs_abort = true;
        let Ok(result) = timeout_at(deadline.at, call(&mut *held.connection, arguments)).await else {
            self.release();
            return Err(Error::timeout(deadline.limit));
        };
        self.needs_abort = matches!(&result, Err(error) if error.class == Class::Unavailable);
        result.map_err(|error| match error.class {
            // The engine's own timer and ours race. The answer must not depend on which wins.
            Class::Timeout | Class::Cancelled if Instant::now() >= deadline.at => Error::timeout(deadline.limit),
            _ => error,
        })
    }

    /// Rolls back now, so that the locks are gone when this returns. If that fails, the connection is aborted.
    pub async fn rollback(mut self) -> Rollback {
        // A connection that was given up earlier is not asked, and whoever gave it up has had the error.
        let pool = self.held.as_ref().filter(|_| !self.needs_abort).map(|held| held.pool.clone());
        let rolled_back = self.call(Deadline::after(CLEAN_UP_TIMEOUT), &mut (), |c, ()| c.rollback()).await;
        if let (Some(pool), Err(error)) = (pool, &rolled_back) {
            tracing::warn!(%error, database = %pool.address(), "a rollback failed, so its connection is closed");
        }
        self.needs_abort |= rolled_back.is_err();
        self.in_transaction = false;
        match &self.held {
            Some(held) if held.connection.kept_changes() => Rollback::Incomplete,
            _ if rolled_back.is_ok() => Rollback::Complete,
            _ => Rollback::Unconfirmed,
        }
    }

    /// Whether `error` shows that the connection was dead before the call, which therefore never ran.
    fn died_idle(&self, error: &Error, call_started: Instant) -> bool {
        let call_reached_server = self.held.as_ref().is_some_and(|held| held.connection.call_reached_server());
        error.class == Class::Unavailable && !call_reached_server && call_started.elapsed() < RETRY_WINDOW
    }

    /// Returns the connection after its transaction was committed.
    pub fn committed(mut self) {
        self.in_transaction = false;
    }

    /// Gives the connection back to the pool, or cleans it up as the module's table says.
    fn release(&mut self) {
        let Some(held) = self.held.take() else { return };
        let reusable = !self.needs_abort && held.connection.is_reusable();
        let now = Instant::now();
        if reusable && !self.in_transaction && now - held.opened_at < MAX_AGE {
            let mut idle = held.pool.idle.lock();
            if !held.pool.permits.is_closed() {
                return idle.push(Idle { connection: held.connection, opened_at: held.opened_at, since: now });
            }
        }
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        if reusable && self.in_transaction {
            // The new lease is made inside the task. A runtime that is shutting down drops the task unpolled, and
            // dropping a lease there would spawn another.
            runtime.spawn(async move {
                Lease { held: Some(held), needs_abort: false, in_transaction: false }.rollback().await
            });
            return;
        }
        runtime.spawn(async move {
            let Held { connection, pool, _permit, .. } = held;
            let ending = if reusable { connection.close() } else { connection.abort() };
            if timeout(CLEAN_UP_TIMEOUT, ending).await.is_err() {
                tracing::warn!(
                    database = %pool.address(),
                    "a connection did not end in time and was dropped; a statement on it may still be running"
                );
            }
        });
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.release();
    }
}
