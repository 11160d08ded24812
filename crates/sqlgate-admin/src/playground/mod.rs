//! What would happen to a key's statement, with nothing run.

mod trial;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sqlgate_compiler::Dialect;
use sqlgate_gateway::management::Explanation;
use sqlgate_gateway::tools::ToolKind;
use sqlgate_gateway::{Credential, ErrorCode, Gateway, Query, ToolError};
use sqlgate_store::audit::{Event, Verdict};
use utoipa::ToSchema;

pub use self::trial::Trial;
use crate::actor::Permission;
use crate::context::Admin;
use crate::error::{AdminError, Result};

/// A statement to try as a key.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SimulationRequest {
    /// The key's id or name.
    pub key: String,
    /// A query, or a batch of writes.
    pub sql: String,
    /// The dialect that it is written in, if not the database's.
    pub dialect: Option<String>,
}

/// The verdict on a statement.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct Simulation {
    /// `allowed` or `refused`. An allowed write would still need its preview and an approval.
    pub verdict: Verdict,
    /// Whether it reads or writes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<ToolKind>,
    /// What would be sent to the database.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sql: Option<String>,
    /// The tables that it would touch.
    pub tables: Vec<String>,
    /// The refusal, as the agent would get it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub error: Option<ToolError>,
}

/// Statements tried as a key.
#[derive(Clone, Copy)]
pub struct PlaygroundService<'a> {
    admin: &'a Admin,
    gateway: &'a Arc<Gateway>,
}

impl Admin {
    /// Statements tried as a key.
    pub fn playground(&self) -> PlaygroundService<'_> {
        PlaygroundService { admin: self, gateway: &self.gateway }
    }
}

impl PlaygroundService<'_> {
    /// Compiles a statement exactly as for a call of the key, and counts it against the key's limits.
    pub async fn simulate(self, request: &SimulationRequest) -> Result<Simulation> {
        self.admin.require(Permission::Simulate, "simulate")?;
        self.gateway.reload().await?;
        let unknown = || AdminError::invalid("dialect", "is not the name of a dialect");
        let dialect = request.dialect.as_deref().map(|name| Dialect::named(name).ok_or_else(unknown)).transpose()?;
        let mut event = self.admin.event("simulate").with_sql(&request.sql);
        let outcome = match self.gateway.authenticate(&Credential::Named(request.key.clone())) {
            Err(error) if error.code == ErrorCode::InvalidKey => return Err(AdminError::missing("key", &request.key)),
            Err(error) => Err(error),
            Ok(caller) => {
                (event.key, event.database) =
                    (Some(caller.key.name.clone()), Some(caller.key.settings.database.clone()));
                let dialect = dialect.unwrap_or(caller.key.source.dialect());
                let query = Query { sql: &request.sql, dialect, arguments: &[] };
                self.gateway.explain(&caller, query).await
            }
        };
        let simulation = match outcome {
            Ok(Explanation { kind, sql, tables }) => {
                Simulation { verdict: Verdict::Allowed, kind: Some(kind), sql: Some(sql), tables, error: None }
            }
            Err(error) => {
                Simulation { verdict: Verdict::Refused, kind: None, sql: None, tables: Vec::new(), error: Some(error) }
            }
        };
        self.gateway.admission().record(&Event { tables: simulation.tables.clone(), ..event });
        Ok(simulation)
    }
}
