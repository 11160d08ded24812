//! One round trip: sends what is queued, and reads every answer into a collector.
//!
//! A pipeline holds at most one statement whose rows are wanted, and asks for a description of that one only. The
//! others, such as `BEGIN` and `ROLLBACK`, are told from it by having no RowDescription.

use std::time::Duration;

use postgres_protocol::message::frontend;
use serde::de::DeserializeOwned;
use sqlgate_compiler::{Command, Parameter, Type, Value};
use tokio::time::timeout;

use super::connect::Session;
use super::errors;
use super::values::{self, Kind};
use super::wire::{Fields, backend};
use crate::error::{Class, Error, Result};
use crate::rows::{Caps, Rows};

/// Once a result is full, the rest is read and dropped within these bounds. Past them a new connection is cheaper.
const DRAIN_BYTES: usize = 8 << 20;
const DRAIN_TIME: Duration = Duration::from_millis(250);

/// Stands in for a type's name until that has been looked up. No name is longer, so the byte cap still holds then.
const PENDING_NAME: &str = "????????????????????????????????????????????????????????????????";

/// What becomes of the rest of a result once the collector is full.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WhenFull {
    /// It is skipped if it ends soon. If not, the session is left busy, and the pool aborts it.
    Abandon,
    /// It is read to its end, so that the transaction can go on.
    Finish,
}

/// Where the rows of the one described statement in a pipeline go.
pub(super) struct Sink<'a> {
    /// `None` for a statement of our own.
    command: Option<&'a Command>,
    rows: &'a mut Rows,
    when_full: WhenFull,
    /// How to decode each column.
    kinds: Vec<Kind>,
    /// Rows that arrive before the description are those of a statement of our own.
    described: bool,
    /// Each column's name and type id, kept only if the name of some type must be looked up.
    unnamed: Vec<(String, u32)>,
}

impl<'a> Sink<'a> {
    pub fn new(command: Option<&'a Command>, rows: &'a mut Rows, when_full: WhenFull) -> Self {
        Self { command, rows, when_full, kinds: Vec::new(), described: false, unnamed: Vec::new() }
    }

    fn declare(&mut self, name: &str, type_name: &str) {
        match self.command {
            Some(command) => self.rows.column(command, name, type_name),
            None => self.rows.named_column(name, type_name),
        }
    }
}

impl Session {
    /// Queues a statement whose rows are wanted. The extended protocol refuses text that holds a second statement.
    /// A `limit` stops it after that many rows, and also keeps PostgreSQL from running it in parallel.
    pub fn queue(&mut self, sql: &str, parameters: &[Parameter], types: &[u32], limit: Option<i32>) -> Result<()> {
        let start = self.wire.out.len();
        let queued = frontend::parse("", sql, types.iter().copied(), &mut self.wire.out)
            .and_then(|()| self.queue_prepared("", parameters, limit));
        queued.map_err(|cause| {
            self.wire.out.truncate(start);
            Error::other(format!("The statement cannot be sent: {cause}"))
        })
    }

    fn queue_prepared(&mut self, name: &str, parameters: &[Parameter], limit: Option<i32>) -> std::io::Result<()> {
        self.wire.message(b'B', |out| values::bind(name, parameters, out))?;
        frontend::describe(b'P', "", &mut self.wire.out)?;
        // In the protocol, 0 is no limit.
        frontend::execute("", limit.unwrap_or(0), &mut self.wire.out)
    }

    /// Sends what is queued and reads all that answers it. Returns the first error, or else the last statement's tag,
    /// which is left empty for a sink with [`WhenFull::Abandon`].
    pub async fn exchange(&mut self, mut sink: Option<&mut Sink<'_>>) -> Result<String> {
        self.call_reached_server = false;
        self.wire.send().await?;
        let mut tag = String::new();
        let mut failure = None;
        while !self.wire.is_idle() {
            let (kind, length) = match self.wire.next().await {
                Ok(header) => header,
                // An error that the server sent before closing says more than the closed socket.
                Err(lost) => return Err(failure.map_or(lost, |error| Error { class: Class::Unavailable, ..error })),
            };
            match (kind, sink.as_deref_mut()) {
                (backend::DATA_ROW, Some(sink)) if sink.described => {
                    self.row(sink, length).await?;
                    if sink.when_full == WhenFull::Abandon && sink.rows.is_full() {
                        // An error in the rest does not concern the caller.
                        let _ = Box::pin(timeout(DRAIN_TIME, self.wire.skip_answers(DRAIN_BYTES))).await;
                        break;
                    }
                }
                (backend::ROW_DESCRIPTION, Some(sink)) => self.columns(sink).await?,
                (backend::COMMAND_COMPLETE, Some(sink)) if sink.when_full == WhenFull::Abandon => {
                    sink.described = false
                }
                (backend::COMMAND_COMPLETE, _) => tag = Fields(self.wire.body().await?).text().into_owned(),
                (backend::ERROR_RESPONSE, _) => {
                    let error = errors::parse(self.wire.body().await?);
                    failure.get_or_insert(error);
                }
                (backend::PARSE_COMPLETE, _) => self.call_reached_server = true,
                (backend::READY_FOR_QUERY, _) => self.wire.ready().await?,
                _ => {}
            }
        }
        failure.map_or(Ok(tag), Err)
    }

    /// Runs statements of our own and returns the last one's tag.
    pub async fn run(&mut self, sql: &str) -> Result<String> {
        self.wire.simple_query(sql)?;
        self.exchange(None).await
    }

    /// Rolls back any open transaction.
    pub async fn leave_transaction(&mut self) -> Result<()> {
        if self.wire.in_transaction && self.wire.is_idle() {
            self.run("ROLLBACK").await?;
        }
        Ok(())
    }

    /// Runs a query of our own that gives one JSON value for each row, inside the open transaction if there is one.
    /// It sees only `pg_catalog`, so that no user's function or operator can stand in for a built-in one; the real
    /// search path is in the setting `sqlgate.path`.
    pub async fn catalog<T: DeserializeOwned>(
        &mut self,
        sql: &'static str,
        argument: Option<String>,
    ) -> Result<Vec<T>> {
        let nested = self.wire.in_transaction;
        let argument = argument.map(|text| Parameter { value: Value::Text(text), ty: Type::UNKNOWN });
        self.wire.statement(if nested { "SAVEPOINT catalog" } else { "BEGIN READ ONLY" })?;
        self.wire.statement(include_str!("sql/prologue.sql"))?;
        // Planning these takes ten times as long as running them, so a direct session keeps the plans.
        let kept = self.prepared.iter().position(|prepared| *prepared == sql);
        let name = if self.direct { format!("catalog{}", kept.unwrap_or(self.prepared.len())) } else { String::new() };
        if kept.is_none() {
            frontend::close(b'S', &name, &mut self.wire.out)?;
            frontend::parse(&name, sql, [], &mut self.wire.out)?;
        }
        self.queue_prepared(&name, argument.as_slice(), None)?;
        if nested {
            self.wire.statement("ROLLBACK TO catalog")?;
        }
        self.wire.statement(if nested { "RELEASE catalog" } else { "ROLLBACK" })?;
        self.wire.sync();
        let mut rows = Rows::values(Caps::NONE);
        let answered = self.exchange(Some(&mut Sink::new(None, &mut rows, WhenFull::Finish))).await;
        if !nested {
            self.leave_transaction().await?;
        }
        answered?;
        if self.direct && kept.is_none() {
            self.prepared.push(sql);
        }
        let decode = |cell: Value| {
            let json = if let Value::Text(json) = &cell { json } else { "null" };
            serde_json::from_str(json).map_err(|cause| Error::other(format!("The catalog cannot be read: {cause}")))
        };
        rows.into_values()?.rows.into_iter().flatten().map(decode).collect()
    }

    /// Puts the real names in place of those of types that this session had not met before.
    pub async fn name_types(&mut self, sink: &mut Sink<'_>) -> Result<()> {
        if sink.unnamed.is_empty() {
            return Ok(());
        }
        let columns = std::mem::take(&mut sink.unnamed);
        if self.wire.is_idle() {
            let oids: Vec<_> = columns.iter().map(|(_, oid)| oid.to_string()).collect();
            let lookup = self.catalog(include_str!("sql/type_names.sql"), Some(format!("{{{}}}", oids.join(","))));
            let found = Box::pin(lookup).await?;
            self.type_names.learn(found);
        }
        let declared = sink.rows.take_back_columns();
        columns.iter().for_each(|(name, oid)| sink.declare(name, self.type_names.get(*oid).unwrap_or_default()));
        sink.rows.resume(declared);
        Ok(())
    }

    async fn columns(&mut self, sink: &mut Sink<'_>) -> Result<()> {
        let body = self.wire.body().await?;
        let each = |visit: &mut dyn FnMut(&str, u32)| -> Result<()> {
            let mut fields = Fields(body);
            for _ in 0..u16::from_be_bytes(fields.array()?) {
                let name = fields.text();
                // The table's id and the column's number come before the type's id.
                let [_, _, _, _, _, _, a, b, c, d, ..] = fields.array::<18>()?;
                visit(&name, u32::from_be_bytes([a, b, c, d]));
            }
            Ok(())
        };
        let mut all_named = true;
        sink.kinds.reserve(body.len() / 20);
        each(&mut |name, oid| {
            let type_name = self.type_names.get(oid);
            all_named &= type_name.is_some();
            sink.declare(name, type_name.unwrap_or(PENDING_NAME));
            sink.kinds.push(Kind::of(oid));
        })?;
        if !all_named {
            each(&mut |name, oid| sink.unnamed.push((name.to_owned(), oid)))?;
        }
        sink.described = true;
        Ok(())
    }

    #[inline]
    async fn row(&mut self, sink: &mut Sink<'_>, length: usize) -> Result<()> {
        if !sink.rows.begin_row() {
            return Ok(());
        }
        // No value is less than half as long in a result as on the wire, so this row cannot fit, and is never held.
        if length / 2 > sink.rows.bytes_left().saturating_add(16 * sink.kinds.len()) {
            sink.rows.reject_row();
            return Ok(());
        }
        values::decode_row(self.wire.whole_body().await?, &sink.kinds, self.money, sink.rows)
    }
}
