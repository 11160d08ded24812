//! Things that administrators set up, each kept as one JSON document with an id and a unique name.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::sql::{Conn, Row, Tx, params};
use crate::{Error, Result};

/// A kind of thing that the store keeps.
pub trait Record: Serialize + DeserializeOwned + Send + Sync {
    /// Tells this kind from the others. It never changes.
    const KIND: &'static str;
    /// Whether it holds a secret and is encrypted.
    const SEALED: bool = false;
    /// Whether a change moves [`Store::revision`](crate::Store::revision), which makes every process reload.
    const WATCHED: bool = true;

    /// Unique within the kind, and constant.
    fn id(&self) -> &str;

    /// Unique within the kind. Lists are ordered by it.
    fn name(&self) -> &str {
        self.id()
    }
}

impl Conn {
    /// The record with this id.
    pub async fn get<R: Record>(&mut self, id: &str) -> Result<Option<R>> {
        self.find("id", id).await
    }

    /// The record with this name.
    pub async fn named<R: Record>(&mut self, name: &str) -> Result<Option<R>> {
        self.find("name", name).await
    }

    /// Every record of the kind, by name.
    pub async fn all<R: Record>(&mut self) -> Result<Vec<R>> {
        self.all_under("").await
    }

    /// The records whose names start with `prefix`, by name. Name a child `parent/child` to list it with this.
    pub async fn all_under<R: Record>(&mut self, prefix: &str) -> Result<Vec<R>> {
        let sql = "SELECT id, body FROM records WHERE kind = $1 AND substr(name, 1, length($2)) = $2";
        let rows = self.query(sql, params![R::KIND, prefix]).await?;
        let mut records = rows.into_iter().map(|row| self.decode(row)).collect::<Result<Vec<R>>>()?;
        // Here rather than in SQL, where the order would depend on the database's collation.
        records.sort_unstable_by(|a, b| a.name().cmp(b.name()));
        Ok(records)
    }

    async fn find<R: Record>(&mut self, column: &str, wanted: &str) -> Result<Option<R>> {
        let sql = format!("SELECT id, body FROM records WHERE kind = $1 AND {column} = $2");
        self.query_small(&sql, params![R::KIND, wanted]).await?.map(|row| self.decode(row)).transpose()
    }

    fn decode<R: Record>(&self, mut row: Row) -> Result<R> {
        let id = row.text()?;
        let body = row.blob()?;
        let body = if R::SEALED { self.keyring.open(&seal_context(R::KIND, &id), &body)? } else { body };
        serde_json::from_slice(&body)
            .map_err(|_| Error::Damaged(format!("{} cannot be read", seal_context(R::KIND, &id))))
    }
}

impl Tx {
    /// Adds the record, or replaces the one with its id. Fails with [`Error::NameTaken`] if another has its name.
    pub async fn put<R: Record>(&mut self, record: &R) -> Result<()> {
        let id = record.id();
        let name = record.name();
        let rival = "SELECT id FROM records WHERE kind = $1 AND name = $2 AND id <> $3";
        if self.query_small(rival, params![R::KIND, name, id]).await?.is_some() {
            return Err(Error::NameTaken(name.into()));
        }
        let body = serde_json::to_vec(record)?;
        let body = if R::SEALED { self.keyring.seal(&seal_context(R::KIND, id), &body)? } else { body };
        let sql = "INSERT INTO records VALUES ($1, $2, $3, $4)
            ON CONFLICT (kind, id) DO UPDATE SET name = excluded.name, body = excluded.body";
        self.query_small(sql, params![R::KIND, id, name, body]).await?;
        self.changed_watched_record |= R::WATCHED;
        Ok(())
    }

    /// Removes the record with this id, and says whether there was one.
    pub async fn delete<R: Record>(&mut self, id: &str) -> Result<bool> {
        let sql = "DELETE FROM records WHERE kind = $1 AND id = $2 RETURNING id";
        let deleted = self.query_one(sql, params![R::KIND, id]).await?.is_some();
        self.changed_watched_record |= deleted && R::WATCHED;
        Ok(deleted)
    }
}

pub(crate) fn seal_context(kind: &str, id: &str) -> String {
    format!("{kind} {id:?}")
}
