//! Runs statements and reads their results. SQL Server has no read-only transaction, so a read is always rolled back.

use std::time::Duration;

use futures_util::TryStreamExt;
use sqlgate_compiler::Command;
use tiberius::error::Error as TdsError;
use tiberius::{Column, ColumnData, Query, QueryItem, QueryStream};

use super::errors::quietly;
use super::{Client, Session, money, values, write};
use crate::dictionary::Record;
use crate::error::{Class, Error, Result};
use crate::rows::{Caps, Rows};

/// How long the rest of a full result is waited for, before stopping the statement is cheaper.
const DRAIN: Duration = Duration::from_millis(100);
/// What the wire may hold besides a row's content: the columns' descriptions, and packets read ahead.
const SLACK_BYTES: usize = 2 << 20;
/// A character that takes one byte in a result takes two on the wire, and packets add a little.
const WIRE_FACTOR: usize = 3;

/// What becomes of a result's rows once the collector is full.
#[derive(Clone, Copy, PartialEq)]
enum Rest {
    /// The connection is given up, unless they end soon.
    Abandoned,
    Read,
}

pub(super) async fn read(session: &mut Session, command: &Command, rows: &mut Rows) -> Result<()> {
    run(session, "BEGIN TRANSACTION").await?;
    let fetched = exactly(session, command, rows, Rest::Abandoned).await;
    if session.idle {
        // A transaction that would not end must not serve the next call.
        run(session, write::ROLLBACK).await.map_err(|error| Error { class: Class::Unavailable, ..error })?;
    }
    fetched
}

/// Runs a query in the open transaction, to its end.
pub(super) async fn query(session: &mut Session, command: &Command, rows: &mut Rows) -> Result<()> {
    exactly(session, command, rows, Rest::Read).await
}

/// Runs a query, and once more if it has an amount of money that only a decimal can carry.
async fn exactly(session: &mut Session, command: &Command, rows: &mut Rows, rest: Rest) -> Result<()> {
    let mut columns = None;
    match fetch(session, bound(command.sql().to_owned(), command)?, command, &mut columns, rows, rest).await {
        Err(error) if error == money::inexact() && session.idle => {
            let statement = money::as_decimals(session, command).await?;
            rows.clear();
            fetch(session, statement, command, &mut columns, rows, rest).await
        }
        fetched => fetched,
    }
}

/// Declares `columns` if they are known already, and otherwise the result's own, which it keeps there.
async fn fetch(
    session: &mut Session,
    statement: Query<'_>,
    command: &Command,
    columns: &mut Option<Vec<Column>>,
    rows: &mut Rows,
    rest: Rest,
) -> Result<()> {
    let Session { client, allowance, idle, .. } = session;
    let allow_a_row = |rows: &Rows| {
        let room = if rest == Rest::Read { usize::MAX } else { rows.room() };
        allowance.set(room.saturating_mul(WIRE_FACTOR).saturating_add(SLACK_BYTES));
    };
    let fetching = async {
        allow_a_row(rows);
        let mut items = Items::start(client, statement, idle).await?;
        let mut collected = Ok(());
        while collected.is_ok() && !rows.is_full() {
            match items.next().await? {
                None => return Ok(()),
                Some(QueryItem::Row(row)) => collected = values::row(&row, rows),
                // The protocol cannot refuse a second statement, but a second result shows that there was one.
                Some(QueryItem::Metadata(result)) if result.result_index() > 0 => {
                    return Err(Error::other("The query gave more than one result"));
                }
                Some(QueryItem::Metadata(result)) => {
                    declare(columns.get_or_insert_with(|| result.columns().to_vec()), command, rows);
                }
            }
            allow_a_row(rows);
        }
        if rest == Rest::Read || collected.is_err() {
            allowance.set(usize::MAX);
            return items.finish().await.and(collected);
        }
        // If this does not end, the connection is not idle, and the pool aborts it. The rows stand either way.
        let _ = tokio::time::timeout(DRAIN, items.finish()).await;
        Ok(())
    };
    let fetched = quietly(fetching).await;
    let overrun = fetched.is_err() && !session.idle && session.allowance.is_spent();
    session.allowance.set(usize::MAX);
    if overrun && rows.begin_row() {
        rows.reject_row();
    }
    if overrun { Ok(()) } else { fetched }
}

/// Runs a batch of our own. Unlike a parameterized statement, it can change the session and its transaction.
pub(super) async fn run(session: &mut Session, sql: &str) -> Result<()> {
    session.idle = false;
    let Session { client, idle, .. } = session;
    quietly(async { Items::new(client.simple_query(sql).await, idle)?.finish().await }).await
}

/// All rows of a statement of our own.
pub(super) async fn records(session: &mut Session, sql: &str, names: &[&str]) -> Result<Vec<Record>> {
    let mut statement = Query::new(sql);
    statement.bind_iter(names.iter().copied());
    let mut rows = Rows::values(Caps::NONE);
    each(session, statement, |item| item.as_row().map_or(Ok(()), |row| values::row(row, &mut rows))).await?;
    Ok(Record::all(rows))
}

/// Passes on every item of a statement's answer.
pub(super) async fn each(
    session: &mut Session,
    statement: Query<'_>,
    mut take: impl FnMut(QueryItem) -> Result<()>,
) -> Result<()> {
    quietly(async {
        let mut items = Items::start(&mut session.client, statement, &mut session.idle).await?;
        while let Some(item) = items.next().await? {
            take(item)?;
        }
        Ok(())
    })
    .await
}

/// `sql` with the command's parameters.
pub(super) fn bound(sql: String, command: &Command) -> Result<Query<'_>> {
    let parameters: Vec<ColumnData<'_>> = command.parameters().iter().map(values::parameter).collect::<Result<_>>()?;
    let mut statement = Query::new(sql);
    statement.bind_iter(parameters);
    Ok(statement)
}

pub(super) fn declare(columns: &[Column], command: &Command, rows: &mut Rows) {
    columns.iter().for_each(|column| rows.column(command, column.name(), values::type_name(column)));
}

/// An answer being read. It says when the connection is idle again: at its end, which is also where the server's
/// errors are raised.
struct Items<'a> {
    stream: QueryStream<'a>,
    idle: &'a mut bool,
}

impl<'a> Items<'a> {
    async fn start(client: &'a mut Client, statement: Query<'_>, idle: &'a mut bool) -> Result<Self> {
        *idle = false;
        Self::new(statement.query(client).await, idle)
    }

    fn new(started: tiberius::Result<QueryStream<'a>>, idle: &'a mut bool) -> Result<Self> {
        *idle = matches!(started, Err(TdsError::Server(_)));
        Ok(Self { stream: started?, idle })
    }

    async fn next(&mut self) -> Result<Option<QueryItem>> {
        let item = self.stream.try_next().await;
        *self.idle = matches!(item, Ok(None) | Err(TdsError::Server(_)));
        Ok(item?)
    }

    async fn finish(&mut self) -> Result<()> {
        while self.next().await?.is_some() {}
        Ok(())
    }
}
