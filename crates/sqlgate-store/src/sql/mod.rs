//! The query layer: a small pool, and connections that take the same SQL on both backends.
//!
//! A [`Link`] is one open connection of either backend. A statement takes the link out of its [`Conn`] while it runs.
//! If its future is dropped, the link closes, which rolls back, so a half-used link never returns to the pool.

mod postgres;
mod sqlite;
mod value;

use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub(crate) use self::postgres::Target;
pub(crate) use self::value::{Row, Value, params};
use crate::keyring::Keyring;
use crate::{Error, Result};

/// How long to wait for a lock, a connection or an answer.
const TIMEOUT: Duration = Duration::from_secs(10);
const READERS: usize = 8;

pub(crate) enum Backend {
    Sqlite(PathBuf),
    Postgres(Box<Target>),
}

enum Link {
    Sqlite(sqlite::Link),
    Postgres(postgres::Link),
}

enum Work {
    /// Several statements, with no parameters or rows.
    Script,
    /// A script that opens a transaction.
    Begin,
    /// One statement, run once for each set of parameters.
    Statement(Vec<Vec<Value>>),
    /// As `Statement`, for one that touches few rows. SQLite may then run it without a blocking thread.
    Small(Vec<Vec<Value>>),
}

/// What a commit must survive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    /// A power failure too.
    Full,
    /// Any failure that a process which has seen the commit could itself survive. All processes on a SQLite store share
    /// one machine, so SQLite then does not wait for the disk, and the next [`Durability::Full`] commit syncs this one
    /// too. On PostgreSQL it is the same as `Full`.
    WhileSeen,
}

pub(crate) struct Pool {
    pub backend: Backend,
    idle: Mutex<Vec<Link>>,
    readers: Arc<Semaphore>,
    /// This process's writers queue here, in order, rather than poll for the database's lock.
    writer: Arc<Semaphore>,
}

impl Pool {
    pub fn new(backend: Backend) -> Arc<Self> {
        let readers = Arc::new(Semaphore::new(READERS));
        let writer = Arc::new(Semaphore::new(1));
        Arc::new(Self { backend, idle: Mutex::default(), readers, writer })
    }

    /// A connection outside any transaction.
    pub async fn read(self: &Arc<Self>, keyring: &Arc<Keyring>) -> Result<Conn> {
        self.connect(&self.readers, keyring).await
    }

    /// A connection that sees one moment of the store.
    pub async fn snapshot(self: &Arc<Self>, keyring: &Arc<Keyring>) -> Result<Conn> {
        let mut conn = self.read(keyring).await?;
        conn.begin("BEGIN", "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
        Ok(conn)
    }

    /// A transaction that excludes every other writer. A frozen process loses the lock after 30 seconds.
    pub async fn write(self: &Arc<Self>, keyring: &Arc<Keyring>) -> Result<Tx> {
        self.write_with(keyring, Durability::Full).await
    }

    pub async fn write_with(self: &Arc<Self>, keyring: &Arc<Keyring>, durability: Durability) -> Result<Tx> {
        const POSTGRES: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '8s';
            SET LOCAL idle_in_transaction_session_timeout = '30s'; SELECT pg_advisory_xact_lock(7165064483209180463)";
        let mut conn = self.connect(&self.writer, keyring).await?;
        let sqlite = match durability {
            Durability::Full => "PRAGMA synchronous = FULL; BEGIN IMMEDIATE",
            Durability::WhileSeen => "PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE",
        };
        conn.begin(sqlite, POSTGRES).await?;
        Ok(Tx { conn, changed_watched_record: false })
    }

    async fn connect(self: &Arc<Self>, permits: &Arc<Semaphore>, keyring: &Arc<Keyring>) -> Result<Conn> {
        let Ok(Ok(permit)) = tokio::time::timeout(TIMEOUT, permits.clone().acquire_owned()).await else {
            return Err(Error::Unavailable("all of its connections are busy".into()));
        };
        let link = match (self.take_idle(), &self.backend) {
            (Some(link), _) => link,
            (None, Backend::Sqlite(path)) => Link::Sqlite(sqlite::Link::open(path.clone()).await?),
            (None, Backend::Postgres(target)) => Link::Postgres(postgres::Link::open(target).await?),
        };
        let pool = self.clone();
        let keyring = keyring.clone();
        Ok(Conn { pool, keyring, link: Some(link), in_transaction: false, failure: None, permit: Some(permit) })
    }

    fn take_idle(&self) -> Option<Link> {
        std::iter::from_fn(|| self.idle.lock().pop()).find(|link| match (link, &self.backend) {
            (Link::Sqlite(link), Backend::Sqlite(path)) => link.is_usable(path),
            (Link::Postgres(link), _) => link.is_usable(),
            (Link::Sqlite(_), Backend::Postgres(_)) => false,
        })
    }
}

/// A connection to the store, for reading. Hold it briefly.
pub struct Conn {
    pool: Arc<Pool>,
    pub(crate) keyring: Arc<Keyring>,
    link: Option<Link>,
    in_transaction: bool,
    /// A failed statement ends a transaction on PostgreSQL and sometimes on SQLite, so here it always does.
    failure: Option<Error>,
    permit: Option<OwnedSemaphorePermit>,
}

impl Conn {
    pub(crate) fn is_postgres(&self) -> bool {
        matches!(self.pool.backend, Backend::Postgres(_))
    }

    pub(crate) async fn query(&mut self, sql: &str, parameters: Vec<Value>) -> Result<Vec<Row>> {
        self.query_each(sql, vec![parameters]).await
    }

    pub(crate) async fn query_one(&mut self, sql: &str, parameters: Vec<Value>) -> Result<Option<Row>> {
        Ok(self.query(sql, parameters).await?.into_iter().next())
    }

    /// As [`Conn::query_one`], for a statement that finds its few rows by an index. See [`Work::Small`].
    pub(crate) async fn query_small(&mut self, sql: &str, parameters: Vec<Value>) -> Result<Option<Row>> {
        Ok(self.run(sql, Work::Small(vec![parameters])).await?.into_iter().next())
    }

    /// Runs a statement once for each set of parameters, without a wait between them, and gives all their rows.
    pub(crate) async fn query_each(&mut self, sql: &str, sets: Vec<Vec<Value>>) -> Result<Vec<Row>> {
        self.run(sql, Work::Statement(sets)).await
    }

    pub(crate) async fn script(&mut self, sql: &str) -> Result<()> {
        self.run(sql, Work::Script).await.map(drop)
    }

    async fn begin(&mut self, sqlite: &str, postgres: &str) -> Result<()> {
        self.in_transaction = true;
        self.run(if self.is_postgres() { postgres } else { sqlite }, Work::Begin).await.map(drop)
    }

    async fn run(&mut self, sql: &str, work: Work) -> Result<Vec<Row>> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        let (link, rows) = match self.link.take() {
            Some(Link::Sqlite(link)) => link.run(sql, work).await.map(|(link, rows)| (Link::Sqlite(link), rows))?,
            Some(Link::Postgres(link)) => link.run(sql, work).await.map(|(link, rows)| (Link::Postgres(link), rows))?,
            None => return Err(Error::Unavailable("the connection was lost".into())),
        };
        self.link = Some(link);
        rows.inspect_err(|error| self.failure = Some(error.clone()))
    }
}

impl Drop for Conn {
    fn drop(&mut self) {
        // A link that has failed is closed. A new one is the surest way to see a store that has been repaired.
        match self.link.take().filter(|_| self.failure.is_none()) {
            Some(Link::Sqlite(link)) if link.reset() => self.pool.idle.lock().push(Link::Sqlite(link)),
            Some(Link::Postgres(link)) if self.in_transaction => {
                let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
                let pool = self.pool.clone();
                let permit = self.permit.take();
                runtime.spawn(async move {
                    match link.run("ROLLBACK", Work::Script).await {
                        Ok((link, Ok(_))) => pool.idle.lock().push(Link::Postgres(link)),
                        Ok((_, Err(error))) | Err(error) => {
                            tracing::warn!(%error, "a rollback in the admin store failed, so its connection is closed");
                        }
                    }
                    drop(permit);
                });
            }
            Some(link @ Link::Postgres(_)) => self.pool.idle.lock().push(link),
            Some(Link::Sqlite(_)) | None => {}
        }
    }
}

/// The store's one open write transaction. Dropping it rolls it back.
pub struct Tx {
    conn: Conn,
    /// Whether a watched record changed.
    pub(crate) changed_watched_record: bool,
}

impl Tx {
    /// Makes every change durable, or none. After an error from PostgreSQL either may have happened.
    pub async fn commit(mut self) -> Result<()> {
        if self.changed_watched_record {
            self.script("UPDATE sqlgate_store SET revision = revision + 1").await?;
        }
        self.script("COMMIT").await?;
        self.conn.in_transaction = false;
        Ok(())
    }
}

impl Deref for Tx {
    type Target = Conn;

    fn deref(&self) -> &Conn {
        &self.conn
    }
}

impl DerefMut for Tx {
    fn deref_mut(&mut self) -> &mut Conn {
        &mut self.conn
    }
}
