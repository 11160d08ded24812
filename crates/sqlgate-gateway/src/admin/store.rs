//! Care of the store itself: a new master key, and the move to PostgreSQL.

use super::{Admin, Result};
use crate::settings::Secret;

impl Admin {
    /// Seals the store under `new_key`. Where the master key is a generated file, one is generated if none is given.
    pub async fn rotate_master_key(&self, new_key: Option<&Secret>) -> Result<()> {
        let action = "store.rotate_key";
        self.require_all(action)?;
        let (store, mut tx) = (&self.gateway.control()?.store, self.gateway.write_store().await?);
        store.append_event(&mut tx, &self.event(action)).await?;
        Ok(store.rotate_master_key(tx, new_key.map(Secret::expose)).await?)
    }

    /// Moves the SQLite store to the empty PostgreSQL database at `url`, and gives the number of rows.
    pub async fn move_store(&self, url: &Secret) -> Result<usize> {
        let action = "store.move";
        self.require_all(action)?;
        let (store, mut tx) = (&self.gateway.control()?.store, self.gateway.write_store().await?);
        store.append_event(&mut tx, &self.event(action)).await?;
        Ok(store.move_to_postgres(tx, url.expose()).await?)
    }
}
