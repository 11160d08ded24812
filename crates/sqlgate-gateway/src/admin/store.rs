//! Care of the store itself: a new master key, and the move to PostgreSQL.

use super::{Admin, Result};
use crate::settings::Secret;

impl Admin {
    /// Seals the store under `new_key`. Where the master key is a generated file, one is generated if none is given.
    /// With `own_key` the store's own key is replaced too, after which every process must be started again.
    pub async fn rotate_master_key(&self, new_key: Option<&Secret>, own_key: bool) -> Result<()> {
        let action = if own_key { "store.replace_key" } else { "store.rotate_key" };
        self.require_all(action)?;
        let (store, mut tx) = (&self.gateway.control()?.store, self.gateway.write_store().await?);
        store.append_event(&mut tx, &self.event(action)).await?;
        let new_key = new_key.map(Secret::expose);
        Ok(if own_key { store.replace_keys(tx, new_key).await } else { store.rotate_master_key(tx, new_key).await }?)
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
