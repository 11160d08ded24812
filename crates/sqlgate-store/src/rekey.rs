//! Replacing the store's own key: all that it sealed or signed is sealed and signed anew, in one transaction.

use std::sync::Arc;

use crate::approvals::{intent_place, receipt_place, state_place};
use crate::keyring::Keyring;
use crate::sql::{Tx, params};
use crate::{Result, purge, random_hex, records};

/// Names a value's seal from its row's id and one more of its columns.
type Place = fn(&str, &str) -> String;

/// Each column that may be sealed: its table, its name, that further column, and its place.
const SEALED: [(&str, &str, &str, Place); 6] = [
    ("records", "body", "kind", |id, kind| records::place(kind, id)),
    ("approvals", "state", "status", state_place),
    ("intents", "intent", "id", |id, _| intent_place(id)),
    ("receipts", "receipt", "id", |id, _| receipt_place(id)),
    ("purges", "proof", "id", |id, _| purge::place(id)),
    ("outbox", "body", "endpoint", |id, _| id.into()),
];

impl Tx {
    /// Gives this transaction a new keyring, which the caller then stores. The store also gets a new identity, so that
    /// no process goes on with the old key.
    pub(crate) async fn rekey(&mut self) -> Result<()> {
        let new = Arc::new(self.keyring.successor());
        for column in SEALED {
            self.seal_anew(column, &new).await?;
        }
        self.seal_texts_anew(&new).await?;
        self.sign_audit_anew(new).await?;
        self.query("UPDATE sqlgate_store SET identity = $1", params![&random_hex(16)]).await.map(drop)
    }

    /// A value that the old key does not open is plain or damaged, and stays as it is.
    async fn seal_anew(
        &mut self,
        (table, column, other, place): (&str, &str, &str, Place),
        new: &Keyring,
    ) -> Result<()> {
        let select = format!("SELECT {column} FROM {table} WHERE id = $1 AND {other} = $2");
        let update = format!("UPDATE {table} SET {column} = $1 WHERE id = $2 AND {other} = $3");
        for mut row in self.query(&format!("SELECT id, {other} FROM {table}"), params![]).await? {
            let (id, other) = (row.text()?, row.text()?);
            let Some(mut row) = self.query_one(&select, params![&id, &other]).await? else { continue };
            let place = place(&id, &other);
            if let Ok(plain) = self.keyring.open(&place, &row.blob()?) {
                self.query(&update, params![new.seal(&place, &plain)?, &id, &other]).await?;
            }
        }
        Ok(())
    }
}
