//! Opens a session, pins its modes, and stops it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use postgres_protocol::message::frontend;
use tokio::time::timeout;

use super::limits::{self, TEMP_FILE_LIMIT, TempFiles};
use super::login::{Binding, CancelKey, log_in};
use super::values::{Money, TypeNames};
use super::wire::Wire;
use crate::driver::{Access, Connection, Connector};
use crate::endpoint::Target;
use crate::error::{Error, Result};
use crate::postgres_address::PostgresAddress;

/// What the lexer and the decoding of values assume. `ISO` leaves the order of day and month in input as it is.
const MODES: [&str; 4] =
    ["standard_conforming_strings = on", "DateStyle = ISO", "extra_float_digits = 3", "bytea_output = hex"];

/// The names of the statements that a direct session prepares.
pub(super) const PREPARED_BEGIN: &str = "b";
pub(super) const PREPARED_ROLLBACK: &str = "r";

/// The server forgets a cancel request between two messages of a pipeline, such as one that came while it was
/// compiling the plan, so the request is repeated.
const CANCEL_INTERVAL: Duration = Duration::from_millis(250);

pub(super) struct Session {
    pub wire: Wire,
    pub address: Arc<PostgresAddress>,
    pub encrypted: bool,
    /// No pooler is in between, so settings and prepared statements last, and reach no other client.
    pub direct: bool,
    /// The catalog queries that a direct session has prepared, each named for its place here.
    pub prepared: Vec<&'static str>,
    /// The `statement_timeout` that a direct session was last given, in milliseconds.
    pub session_timeout: Option<u64>,
    /// The login's own `statement_timeout` and `lock_timeout` in milliseconds, which are never loosened.
    pub own_timeouts: (u64, u64),
    pub temp_files: TempFiles,
    /// The server has parsed a statement of the last exchange.
    pub answering: bool,
    pub money: Money,
    pub type_names: TypeNames,
    peer: Option<SocketAddr>,
    key: CancelKey,
}

impl Session {
    /// What to `SET` before an agent's statement runs.
    pub fn settings(&self) -> impl Iterator<Item = &'static str> + use<> {
        MODES.into_iter().chain((self.temp_files == TempFiles::OwnLimit).then_some(TEMP_FILE_LIMIT))
    }
}

struct Postgres {
    address: Arc<PostgresAddress>,
    connect_timeout: Option<Duration>,
}

pub(super) fn connector(target: Target<'_>, _: Access) -> Result<Box<dyn Connector>> {
    let address = PostgresAddress::parse(target)?;
    Binding::of(&address.endpoint)?;
    let seconds = address.endpoint.options.get("connect_timeout").map(|seconds| seconds.parse()).transpose();
    let seconds = seconds.map_err(|_| Error::settings("connect_timeout must be a whole number of seconds"))?;
    let connect_timeout = seconds.filter(|seconds| *seconds > 0).map(Duration::from_secs);
    Ok(Box::new(Postgres { address: Arc::new(address), connect_timeout }))
}

#[async_trait]
impl Connector for Postgres {
    fn address(&self) -> String {
        self.address.endpoint.address()
    }

    async fn connect(&self) -> Result<Box<dyn Connection>> {
        let session = timeout(self.connect_timeout.unwrap_or(Duration::MAX), open(self.address.clone())).await;
        Ok(Box::new(session.map_err(|_| Error::unavailable("The database did not answer within connect_timeout"))??))
    }
}

async fn open(address: Arc<PostgresAddress>) -> Result<Session> {
    let transport = address.open(None).await?;
    let mut wire = Wire::new(transport.stream);
    let key = log_in(&mut wire, &address.endpoint, transport.certificate.as_ref()).await?;
    let mut session = Session {
        wire,
        address,
        encrypted: transport.certificate.is_some(),
        direct: false,
        prepared: Vec::new(),
        session_timeout: None,
        own_timeouts: (0, 0),
        temp_files: TempFiles::Undecided,
        answering: false,
        money: Money::default(),
        type_names: TypeNames::default(),
        peer: transport.peer,
        key,
    };
    let facts: Vec<(i32, u64, u64, String, TempFiles)> = session.catalog(include_str!("sql/session.sql"), None).await?;
    let (process, statement_timeout, lock_timeout, one, temp_files) =
        facts.into_iter().next().ok_or_else(super::wire::not_postgres)?;
    session.own_timeouts = (statement_timeout, lock_timeout);
    session.money = Money::from_sample(&one);
    session.temp_files = limits::settle(&mut session, temp_files).await?;
    // A pooler makes up the process id that it announces, since no one backend serves the client.
    if process == key.process {
        let settings: String = session.settings().map(|setting| format!("SET {setting};")).collect();
        session.wire.simple_query(&settings)?;
        frontend::parse(PREPARED_BEGIN, "BEGIN READ ONLY", [], &mut session.wire.out)?;
        frontend::parse(PREPARED_ROLLBACK, "ROLLBACK", [], &mut session.wire.out)?;
        session.wire.sync();
        session.exchange(None).await?;
        session.direct = true;
    }
    Ok(session)
}

/// A timeout in milliseconds, no longer than the login's `own`. In both, 0 means none.
pub(super) fn tighter(wanted: Duration, own: u64) -> u64 {
    const LONGEST: u64 = i32::MAX as u64;
    let wanted = u64::try_from(wanted.as_nanos().div_ceil(1_000_000)).unwrap_or(LONGEST).clamp(1, LONGEST);
    if own == 0 { wanted } else { wanted.min(own) }
}

/// Stops the running statement and ends the session. Closing the socket alone would leave it running.
pub(super) async fn abort(mut session: Session) {
    let Session { wire, address, peer, key, .. } = &mut session;
    // A request that was sent in part may never be answered, but the server closes once it finds no more.
    if !wire.out.is_empty() {
        wire.hang_up().await;
    }
    // Otherwise we stay until it has stopped, since a pooler forgets a client's key when it leaves.
    while !wire.is_idle() && cancel(address, *peer, *key).await.is_ok() {
        if timeout(CANCEL_INTERVAL, wire.skip_answers(usize::MAX)).await.is_ok() {
            break;
        }
    }
    wire.hang_up().await;
}

async fn cancel(address: &PostgresAddress, peer: Option<SocketAddr>, key: CancelKey) -> Result<()> {
    let mut wire = Wire::new(address.open(peer).await?.stream);
    frontend::cancel_request(key.process, key.secret, &mut wire.out);
    wire.send().await?;
    // The server closes when it has acted. PgBouncer 1.18 crashes if the client closes first.
    wire.closed().await;
    Ok(())
}
