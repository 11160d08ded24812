//! The store's numbered formats, and the row that says which one it has.

use crate::sql::{Conn, Tx, params};
use crate::{Error, Result};

/// Migration `n` takes a store of format `n` to format `n + 1`. A released one never changes.
const MIGRATIONS: [&str; 1] = [include_str!("../migrations/0001.sql")];

/// The format that this release writes. It upgrades older stores and refuses newer ones.
pub const FORMAT: i64 = MIGRATIONS.len() as i64;

/// The one row of `sqlgate_store`.
pub(crate) struct Header {
    pub identity: String,
    pub revision: i64,
    pub keyring: Vec<u8>,
}

impl Conn {
    /// The store's format, or 0 if it has no tables yet.
    pub(crate) async fn format(&mut self) -> Result<i64> {
        let exists = match self.is_postgres() {
            true => "SELECT 'yes'::text WHERE to_regclass('sqlgate_store') IS NOT NULL",
            false => "SELECT name FROM sqlite_schema WHERE name = 'sqlgate_store'",
        };
        if self.query_one(exists, params![]).await?.is_none() {
            return Ok(0);
        }
        match self.query_one("SELECT format FROM sqlgate_store", params![]).await?.ok_or_else(headless)?.int()? {
            format if format > FORMAT => Err(Error::Newer(format)),
            format => Ok(format),
        }
    }

    /// Reads the header, and refuses a store that this process must no longer use.
    pub(crate) async fn header(&mut self) -> Result<Header> {
        let sql = "SELECT format, moved, identity, revision, keyring FROM sqlgate_store";
        let mut row = self.brief(sql, params![]).await?.ok_or_else(headless)?;
        match (row.int()?, row.int()?) {
            (format, _) if format > FORMAT => Err(Error::Newer(format)),
            (_, 0) => Ok(Header { identity: row.text()?, revision: row.int()?, keyring: row.blob()? }),
            _ => Err(Error::Moved),
        }
    }
}

impl Tx {
    /// Applies the migrations that a store of format `from` lacks.
    pub(crate) async fn migrate(&mut self, from: i64) -> Result<()> {
        for (script, format) in MIGRATIONS.iter().zip(1..).filter(|(_, format)| *format > from) {
            match self.is_postgres() {
                true => self.script(&script.replace(" BLOB ", " BYTEA ").replace(" WITHOUT ROWID", "")).await?,
                false => self.script(script).await?,
            }
            self.query("UPDATE sqlgate_store SET format = $1", params![format]).await?;
        }
        Ok(())
    }
}

fn headless() -> Error {
    Error::Damaged("its table sqlgate_store is empty".into())
}
