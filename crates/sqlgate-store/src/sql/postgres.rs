//! The PostgreSQL backend. It keeps no state in the session, so it works through a transaction pooler.

use std::error::Error as _;

use futures_util::future::try_join_all;
use sqlgate_engines::PostgresAddress;
use tokio_postgres::config::SslMode;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config, NoTls};

use super::value::{Row, Value};
use super::{TIMEOUT, Work};
use crate::{Error, Result};

/// Where the server is and how to log in. The URL is read exactly as a database's is.
pub(crate) struct Target {
    pub address: PostgresAddress,
    login: Config,
}

impl Target {
    pub fn parse(url: &str) -> Result<Self> {
        let scheme = url.trim().split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
        if !matches!(scheme.as_deref(), Some("postgres" | "postgresql")) {
            return Err(Error::Invalid("the admin store's URL must start with postgres://".into()));
        }
        let address =
            PostgresAddress::new(url, None).map_err(|error| Error::Invalid(format!("`store`: {}", explain(error))))?;
        let mut login = Config::new();
        // The stream that the address opens is already as encrypted as the URL asks.
        login
            .user(address.user())
            .dbname(address.database())
            .application_name("sqlgate store")
            .ssl_mode(SslMode::Disable);
        address.password().map(|password| login.password(password));
        address.options().map(|options| login.options(options));
        Ok(Self { address, login })
    }
}

fn explain(error: sqlgate_engines::Error) -> String {
    error.hint.as_ref().map_or_else(|| error.message.clone(), |hint| format!("{}. {hint}", error.message))
}

pub(super) struct Link(Client);

impl Link {
    pub async fn open(target: &Target) -> Result<Self> {
        with_timeout(async {
            let stream = target.address.connect().await.map_err(|error| Error::Unavailable(explain(error)))?;
            let (client, connection) = target.login.connect_raw(stream, NoTls).await?;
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
            Work::Script | Work::Begin => with_timeout(self.0.batch_execute(sql)).await?.map_err(Error::from),
            Work::Statement(sets) | Work::Small(sets) => {
                let mut outcome = Ok(());
                for pipeline in sets.chunks(256) {
                    let answers = try_join_all(pipeline.iter().map(|parameters| self.query(sql, parameters)));
                    outcome = with_timeout(answers).await?.map(|answers| found.extend(answers.into_iter().flatten()));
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

async fn with_timeout<T>(work: impl Future<Output = T>) -> Result<T> {
    let silent = |_| Error::Unavailable(format!("PostgreSQL did not answer within {} seconds", TIMEOUT.as_secs()));
    tokio::time::timeout(TIMEOUT, work).await.map_err(silent)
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
