//! The reference client: raw SQL through another driver than sqlgate's own, with every value as text.

pub(crate) mod firebird;
mod libraries;

use std::error::Error;
use std::sync::mpsc;

use percent_encoding::percent_decode_str;
use tokio::sync::oneshot;
use url::Url;

use crate::engine::Engine;

type Rows = Vec<Vec<Option<String>>>;
type Fallible<T> = Result<T, Box<dyn Error>>;
/// Runs SQL on an open session, and returns any rows.
type Session = Box<dyn FnMut(&str) -> Fallible<Rows>>;
type Job = (String, oneshot::Sender<Result<Rows, String>>);

/// One session, on a thread of its own. Each statement commits unless [`begin`](Self::begin) has been called.
pub struct Client {
    engine: Engine,
    jobs: mpsc::Sender<Job>,
    thread: std::thread::JoinHandle<()>,
}

impl Client {
    /// A session at any URL of the engine's, such as a pooler's.
    pub fn at(engine: Engine, url: &str) -> Self {
        Self::connect(engine, Url::parse(url).unwrap())
    }

    pub(crate) fn connect(engine: Engine, url: Url) -> Self {
        let (jobs, inbox) = mpsc::channel::<Job>();
        let thread = std::thread::spawn(move || {
            let mut session = open(engine, &url).map_err(|error| format!("cannot connect: {error:?}"));
            for (sql, answer) in inbox {
                let session = session.as_mut().map_err(|error| error.clone());
                let _ = answer.send(session.and_then(|run| run(&sql).map_err(|error| format!("{error:?}"))));
            }
        });
        Self { engine, jobs, thread }
    }

    /// Runs statements, and panics if one fails. On Firebird, SQL Server and Oracle the script is cut at each
    /// semicolon that ends a line, so a routine's body must have none there.
    pub async fn execute(&self, script: &str) {
        self.query(script).await;
    }

    /// The rows of one query, with NULL as `"NULL"`. Integers and text read alike on every engine.
    pub async fn query(&self, sql: &str) -> Vec<Vec<String>> {
        self.try_query(sql).await.unwrap_or_else(|error| panic!("{:?} failed with {error}\non {sql}", self.engine))
    }

    /// The first column of a query.
    pub async fn column(&self, sql: &str) -> Vec<String> {
        self.query(sql).await.into_iter().map(|mut row| row.swap_remove(0)).collect()
    }

    /// The first value of a query.
    pub async fn value(&self, sql: &str) -> String {
        self.column(sql).await.into_iter().next().unwrap_or_else(|| panic!("no row came of {sql}"))
    }

    /// As [`query`](Self::query) or [`execute`](Self::execute), where failure is expected.
    pub async fn try_query(&self, sql: &str) -> Result<Vec<Vec<String>>, String> {
        let whole = !matches!(self.engine, Engine::Firebird | Engine::SqlServer | Engine::Oracle);
        let mut rows = Vec::new();
        for statement in sql.splitn(if whole { 1 } else { usize::MAX }, ";\n").filter(|part| !part.trim().is_empty()) {
            rows = self.send(statement).await.unwrap()?;
        }
        let cells =
            |row: Vec<Option<String>>| row.into_iter().map(|cell| cell.unwrap_or_else(|| "NULL".into())).collect();
        Ok(rows.into_iter().map(cells).collect())
    }

    /// Opens a transaction, which `execute("COMMIT")` or `execute("ROLLBACK")` ends.
    pub async fn begin(&self) {
        self.execute(if self.engine == Engine::SqlServer { "BEGIN TRANSACTION" } else { "BEGIN" }).await;
    }

    /// Runs one statement, whatever comes of it, and closes. It blocks, for use in `drop`.
    pub(crate) fn last_words(self, sql: &str) {
        drop(self.send(sql));
        drop(self.jobs);
        let _ = self.thread.join();
    }

    fn send(&self, sql: &str) -> oneshot::Receiver<Result<Rows, String>> {
        let (answer, answered) = oneshot::channel();
        self.jobs.send((sql.trim().to_owned(), answer)).unwrap();
        answered
    }
}

fn open(engine: Engine, url: &Url) -> Fallible<Session> {
    match engine {
        Engine::Sqlite => libraries::sqlite(url),
        Engine::Postgres | Engine::PgBouncer => libraries::postgres(url),
        Engine::MySql | Engine::MariaDb => libraries::mysql(url),
        Engine::SqlServer => libraries::sqlserver(url),
        Engine::Firebird => firebird::open(url).map(committing),
        Engine::Oracle => libraries::oracle(url).map(committing),
    }
}

/// Gives `BEGIN` and automatic commits to an engine that is always in a transaction.
fn committing(mut run: Session) -> Session {
    let mut open = false;
    Box::new(move |sql| {
        open = sql == "BEGIN" || (open && sql != "COMMIT" && sql != "ROLLBACK");
        let rows = if sql == "BEGIN" { Ok(Vec::new()) } else { run(sql) };
        if !open {
            run(if rows.is_ok() { "COMMIT" } else { "ROLLBACK" })?;
        }
        rows
    })
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

pub(crate) fn password(url: &Url) -> String {
    decoded(url.password().unwrap_or_default())
}

/// The database, service or file.
pub(crate) fn path(url: &Url) -> String {
    decoded(&url.path()[1..])
}

fn address(url: &Url) -> (&str, u16) {
    (url.host_str().unwrap(), url.port().unwrap_or_else(|| panic!("a test server's URL must have a port")))
}
