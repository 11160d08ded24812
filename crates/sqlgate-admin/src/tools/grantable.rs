//! The tools that a key can be given.

use serde::Serialize;
use sqlgate_gateway::tools::{BUILTINS, Risk, ToolKind};
use utoipa::ToSchema;

use super::ToolService;
use crate::actor::Permission;
use crate::error::{AdminError, Result};

/// A tool, for choosing which a key gets.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct ToolView {
    /// The name that clients call it by.
    pub name: String,
    /// The name that people see.
    pub title: String,
    /// Whether it reads or writes.
    pub kind: ToolKind,
    /// What granting it exposes.
    pub risk: Risk,
    /// Whether it is one of the five that every database has.
    pub builtin: bool,
}

impl ToolService<'_> {
    /// The tools that a key of `database` can have, or without one those that any key can.
    pub async fn grantable(self, database: Option<&str>) -> Result<Vec<ToolView>> {
        self.admin.require(Permission::ToolsRead, "tool.list")?;
        self.gateway.reload().await?;
        if let Some(name) = database.filter(|name| !self.gateway.registry().settings().databases.contains_key(*name)) {
            return Err(AdminError::missing("database", name));
        }
        let views = BUILTINS.iter().map(|tool| ToolView {
            name: tool.name.into(),
            title: tool.title.into(),
            kind: tool.kind,
            risk: tool.risk,
            builtin: true,
        });
        let author = database.and_then(|name| self.gateway.registry().author(name).ok());
        let custom = author.iter().flat_map(|author| author.key.custom_tools()).map(|tool| ToolView {
            name: tool.name.clone(),
            title: tool.title().into(),
            kind: tool.kind,
            risk: if tool.kind == ToolKind::Dml { Risk::High } else { Risk::Medium },
            builtin: false,
        });
        Ok(views.chain(custom).collect())
    }
}
