//! Running an installation: its metrics, its health, and the care of its store.

use std::sync::Arc;

use sqlgate_gateway::Gateway;
use sqlgate_gateway::settings::Secret;

use crate::actor::Permission;
use crate::context::{ALL_DATABASES, Admin};
use crate::doctor::Finding;
use crate::error::Result;

/// The metrics, the findings of `doctor`, and the store itself.
#[derive(Clone, Copy)]
pub struct OperationsService<'a> {
    admin: &'a Admin,
    gateway: &'a Arc<Gateway>,
}

impl Admin {
    /// The metrics, the findings of `doctor`, and the store itself.
    pub fn operations(&self) -> OperationsService<'_> {
        OperationsService { admin: self, gateway: &self.gateway }
    }
}

impl OperationsService<'_> {
    /// The metrics of this process, as Prometheus reads them.
    pub async fn metrics(self) -> Result<String> {
        self.admin.require(Permission::MetricsRead, "metrics.read")?;
        Ok(self.gateway.metrics().await)
    }

    /// What `sqlgate doctor` finds in the databases and, for an actor who may see them, the keys.
    pub async fn findings(self) -> Result<Vec<Finding>> {
        self.admin.require(Permission::DatabasesRead, "doctor")?;
        self.gateway.reload().await?;
        let _permit = self.admin.inspection_permit(ALL_DATABASES).await?;
        let mut findings = self.admin.administration.examine().await;
        findings.retain(|finding| self.admin.actor.may(Permission::KeysRead) || !finding.subject.starts_with("keys."));
        Ok(findings)
    }

    /// Seals the store under `new_key`. Where the master key is a generated file, one is generated if none is given.
    /// With `own_key` the store's own key is replaced too, after which every process must be started again.
    pub async fn rotate_master_key(self, new_key: Option<&Secret>, own_key: bool) -> Result<()> {
        let action = if own_key { "store.replace_key" } else { "store.rotate_key" };
        self.admin.require_all(action)?;
        let (store, mut tx) = (self.admin.store()?, self.gateway.admission().write_store().await?);
        store.append_event(&mut tx, &self.admin.event(action)).await?;
        let new_key = new_key.map(Secret::expose);
        Ok(if own_key { store.replace_keys(tx, new_key).await } else { store.rotate_master_key(tx, new_key).await }?)
    }

    /// Moves the SQLite store to the empty PostgreSQL database at `url`, and gives the number of rows.
    pub async fn move_store(self, url: &Secret) -> Result<usize> {
        let action = "store.move";
        self.admin.require_all(action)?;
        let (store, mut tx) = (self.admin.store()?, self.gateway.admission().write_store().await?);
        store.append_event(&mut tx, &self.admin.event(action)).await?;
        Ok(store.move_to_postgres(tx, url.expose()).await?)
    }
}
