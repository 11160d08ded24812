//! Sessions through each engine's usual Rust driver.

use mysql_async::prelude::Queryable;
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::types::ValueRef;
use tiberius::ColumnData;
use tokio::net::TcpStream;
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::{NoTls, SimpleQueryMessage};
use tokio_util::compat::TokioAsyncWriteCompatExt;
use url::Url;

use super::{Fallible, Session, address, decoded, password, path};
use crate::PATIENCE;

fn runtime() -> Fallible<Runtime> {
    Ok(Builder::new_current_thread().enable_all().build()?)
}

fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub(super) fn sqlite(url: &Url) -> Fallible<Session> {
    let db = rusqlite::Connection::open(decoded(url.path()))?;
    db.busy_timeout(PATIENCE)?;
    db.execute_batch("PRAGMA synchronous = OFF")?;
    let text = |value: ValueRef<'_>| match value {
        ValueRef::Null => None,
        ValueRef::Integer(value) => Some(value.to_string()),
        ValueRef::Real(value) => Some(format!("{value:?}")),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(lossy(bytes)),
    };
    Ok(Box::new(move |sql| {
        let (mut batch, mut rows) = (rusqlite::Batch::new(&db, sql), Vec::new());
        while let Some(mut statement) = batch.next()? {
            let count = statement.column_count();
            rows = statement.query([])?.map(|row| (0..count).map(|i| row.get_ref(i).map(text)).collect()).collect()?;
        }
        Ok(rows)
    }))
}

pub(super) fn postgres(url: &Url) -> Fallible<Session> {
    let runtime = runtime()?;
    let mut config = tokio_postgres::Config::new();
    config.user(decoded(url.username())).password(password(url)).dbname(path(url));
    let socket = runtime.block_on(TcpStream::connect(address(url)))?;
    let (client, connection) = runtime.block_on(config.connect_raw(socket, NoTls))?;
    runtime.spawn(connection);
    Ok(Box::new(move |sql| {
        let cells = |message| match message {
            SimpleQueryMessage::Row(row) => Some((0..row.len()).map(|i| row.get(i).map(str::to_owned)).collect()),
            _ => None,
        };
        Ok(runtime.block_on(client.simple_query(sql))?.into_iter().filter_map(cells).collect())
    }))
}

pub(super) fn mysql(url: &Url) -> Fallible<Session> {
    let (runtime, (host, port)) = (runtime()?, address(url));
    let options = mysql_async::OptsBuilder::default()
        .ip_or_hostname(host)
        .tcp_port(port)
        .prefer_socket(false)
        .user(Some(decoded(url.username())))
        .pass(Some(password(url)))
        .db_name(Some(path(url)));
    let mut connection = runtime.block_on(mysql_async::Conn::new(options))?;
    let text = |value| if let mysql_async::Value::Bytes(bytes) = value { Some(lossy(&bytes)) } else { None };
    Ok(Box::new(move |sql| {
        runtime.block_on(async {
            let (mut result, mut rows) = (connection.query_iter(sql).await?, Vec::new());
            loop {
                rows.extend(result.map(|row| row.unwrap().into_iter().map(text).collect()).await?);
                if result.is_empty() {
                    break;
                }
            }
            // This is where a later statement's error comes out.
            result.drop_result().await?;
            connection.ping().await?;
            Ok(rows)
        })
    }))
}

pub(super) fn sqlserver(url: &Url) -> Fallible<Session> {
    let (runtime, mut config) = (runtime()?, tiberius::Config::new());
    config.host(address(url).0);
    config.database(path(url));
    config.authentication(tiberius::AuthMethod::sql_server(decoded(url.username()), password(url)));
    config.trust_cert();
    let socket = runtime.block_on(TcpStream::connect(address(url)))?;
    let mut client = runtime.block_on(tiberius::Client::connect(config, socket.compat_write()))?;
    let text = |value: ColumnData<'_>| match value {
        ColumnData::U8(value) => value.map(|value| value.to_string()),
        ColumnData::I16(value) => value.map(|value| value.to_string()),
        ColumnData::I32(value) => value.map(|value| value.to_string()),
        ColumnData::I64(value) => value.map(|value| value.to_string()),
        ColumnData::Numeric(value) => value.map(|value| value.to_string()),
        ColumnData::String(value) => value.map(Into::into),
        other => Some(format!("{other:?}")),
    };
    Ok(Box::new(move |sql| {
        let results = runtime.block_on(async { client.simple_query(sql).await?.into_results().await })?;
        Ok(results.into_iter().flatten().map(|row| row.into_iter().map(text).collect()).collect())
    }))
}

pub(super) fn oracle(url: &Url) -> Fallible<Session> {
    let (host, port) = address(url);
    let failed = |error: oracledb::Error| format!("{error:?}");
    let config = oracledb::Config::default().set_credentials(&decoded(url.username()), &password(url));
    let config = config.set_connect_string(&format!("{host}:{port}/{}", path(url)));
    let connection = config.and_then(oracledb::connect).map_err(failed)?;
    let text = |row: &oracledb::Row, index: usize| {
        let number = |_| row.get::<Option<oracledb::OracleNumber>>(index).map(|number| number.map(|n| n.to_string()));
        row.get::<Option<String>>(index).or_else(number)
    };
    Ok(Box::new(move |sql| {
        // A block keeps the semicolon that a script was cut at; any other statement must have none.
        let sql = sql.trim_end_matches(';');
        let cells = |row: oracledb::Row| (0..row.columns().len()).map(|index| text(&row, index)).collect();
        let rows = if ["SELECT", "WITH"].iter().any(|word| sql.to_uppercase().starts_with(word)) {
            connection.query(sql, &[]).and_then(|cursor| cursor.map(|row| row.and_then(cells)).collect())
        } else {
            let ending = if sql.ends_with(" END") { ";" } else { "" };
            connection.execute(&format!("{sql}{ending}"), &[]).map(|_| Vec::new())
        };
        Ok(rows.map_err(failed)?)
    }))
}
