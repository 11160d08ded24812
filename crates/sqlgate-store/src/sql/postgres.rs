//! The PostgreSQL backend. It keeps no state in the session, so it works through a transaction pooler.

use std::error::Error as _;

use futures_util::future::try_join_all;
use tokio_postgres::config::Host;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config, NoTls};

use super::value::{Row, Value};
use super::{PATIENCE, Work};
use crate::{Error, Result};

/// Where the server is and how to log in.
pub(crate) struct Target(Config);

impl Target {
    pub fn parse(url: &str) -> Result<Self> {
        let config = url.parse().map_err(|_| Error::Invalid("`store` must be a postgres:// URL".into()))?;
        Ok(Self(config))
    }
}

pub(super) struct Link(Client);

impl Link {
    pub async fn open(target: &Target) -> Result<Self> {
        let Some(Host::Tcp(host)) = target.0.get_hosts().first() else {
            return Err(Error::Invalid("`store` names no host".into()));
        };
        let port = target.0.get_ports().first().copied().unwrap_or(5432);
        in_time(async {
            let stream = tokio::net::TcpStream::connect((host.as_str(), port)).await;
            let stream = stream.map_err(|error| Error::Unavailable(error.to_string()))?;
            let _ = stream.set_nodelay(true);
            let (client, connection) = target.0.connect_raw(stream, NoTls).await?;
            tokio::spawn(connection);
            Ok(Self(client))
        })
        .await?
    }

    pub fn is_usable(&self) -> bool {
        !self.0.is_closed()
    }

    /// The outer error means that the server is silent and the link is gone.
    pub async fn run(self, sql: &str, work: Work) -> Result<(Self, Result<Vec<Row>>)> {
        let mut found = Vec::new();
        let outcome = match work {
            Work::Script => in_time(self.0.batch_execute(sql)).await?.map_err(Error::from),
            Work::Statement(sets) => {
                let mut outcome = Ok(());
                for pipeline in sets.chunks(256) {
                    let answers = try_join_all(pipeline.iter().map(|parameters| self.query(sql, parameters)));
                    outcome = in_time(answers).await?.map(|answers| found.extend(answers.into_iter().flatten()));
                    if outcome.is_err() {
                        break;
                    }
                }
                outcome
            }
        };
        Ok((self, outcome.map(|()| found)))
    }

    async fn query(&self, sql: &str, parameters: &[Value]) -> Result<Vec<Row>> {
        let parameters: Vec<_> = parameters.iter().map(typed).collect();
        self.0.query_typed(sql, &parameters).await?.iter().map(row).collect()
    }
}

fn typed(value: &Value) -> (&(dyn ToSql + Sync), Type) {
    match value {
        Value::Int(value) => (value, Type::INT8),
        Value::Text(value) => (value, Type::TEXT),
        Value::Blob(value) => (value, Type::BYTEA),
    }
}

fn row(row: &tokio_postgres::Row) -> Result<Row> {
    let cells = row.columns().iter().enumerate().map(|(index, column)| match *column.type_() {
        Type::INT8 => row.try_get(index).map(Value::Int),
        Type::BYTEA => row.try_get(index).map(Value::Blob),
        _ => row.try_get(index).map(Value::Text),
    });
    Ok(Row(cells.collect::<Result<Vec<_>, _>>()?.into_iter()))
}

async fn in_time<T>(work: impl Future<Output = T>) -> Result<T> {
    let silent = |_| Error::Unavailable(format!("PostgreSQL did not answer within {} seconds", PATIENCE.as_secs()));
    tokio::time::timeout(PATIENCE, work).await.map_err(silent)
}

impl From<tokio_postgres::Error> for Error {
    /// Leaves out the server's detail, which may quote a row.
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Unavailable(match (error.as_db_error(), error.source()) {
            (Some(refusal), _) => refusal.message().into(),
            (None, Some(cause)) => format!("{error}: {cause}"),
            (None, None) => error.to_string(),
        })
    }
}
