//! Tries a custom tool before it is published.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sqlgate_store::audit::Event;
use utoipa::ToSchema;

use super::custom::opened;
use super::{Admin, AdminError, Permission, Result};
use crate::approval::Evidence;
use crate::custom::CustomTool;
use crate::record::Facts;
use crate::tools::ToolKind;
use crate::write::{Intent, Write};
use crate::{Caller, Credential, ToolError, query};

/// How to try a tool's draft, or its newest revision if it has none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ToolTestRequest {
    /// The id or name of the key to run it as. Without one it is only compiled.
    pub key: Option<String>,
    /// As an agent would send them.
    #[schema(value_type = Object)]
    pub arguments: Map<String, Value>,
}

/// What came of trying a tool. A write is only previewed.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct ToolTest {
    /// Whether it worked.
    pub ok: bool,
    /// Whether it reads or writes.
    pub kind: ToolKind,
    /// What the database is sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sql: Option<String>,
    /// A query's result, as the agent would get it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub result: Option<Value>,
    /// What an approver would be shown of a write.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
    /// Why it did not work.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub error: Option<ToolError>,
}

impl Admin {
    /// Compiles a tool, and with a key runs its query or previews its writes under that key's rules and limits.
    pub async fn test_tool(&self, name: &str, request: &ToolTestRequest) -> Result<ToolTest> {
        self.require(Permission::ToolsWrite, "tool.test")?;
        let (author, tool) = opened(&self.gateway.registry(), name, &self.find_tool(name).await?.latest)?;
        let caller = request.key.as_ref().map(|key| self.tester(key, &tool)).transpose()?;
        let event = Event {
            key: caller.as_ref().map(|caller| caller.key.name.clone()),
            database: Some(tool.settings.database.clone()),
            detail: Some(json!({ "tool": name, "arguments": crate::record::abridged(&request.arguments) })),
            ..self.event("tool.test")
        };
        // Before anything runs, so that a test that is abandoned is recorded too.
        self.gateway.record(&event.with_sql(&tool.settings.sql));
        let mut test = ToolTest { ok: true, kind: tool.kind, sql: None, result: None, evidence: None, error: None };
        let outcome = match &caller {
            Some(caller) => self.gateway.admitted(caller, run(&tool, caller, &request.arguments, &mut test)).await,
            None => {
                let _permit = self.inspection_permit(&tool.settings.database).await?;
                tool.compile(&author, &tool.samples()).await.map(|sql| test.sql = Some(sql))
            }
        };
        Ok(ToolTest { ok: outcome.is_ok(), error: outcome.err(), ..test })
    }

    fn tester(&self, key: &str, tool: &CustomTool) -> Result<Caller> {
        let caller = self.gateway.authenticate(&Credential::Named(key.into()));
        let caller = caller.map_err(|error| AdminError::invalid("key", error.message))?;
        if caller.key.settings.database != tool.settings.database {
            return Err(AdminError::invalid("key", "belongs to another database than the tool"));
        }
        Ok(caller)
    }
}

async fn run(
    tool: &CustomTool,
    caller: &Caller,
    given: &Map<String, Value>,
    test: &mut ToolTest,
) -> Result<(), ToolError> {
    let arguments = tool.arguments(given)?;
    test.sql = Some(tool.compile(caller, &arguments).await?);
    let query = tool.query(&arguments);
    match tool.kind {
        ToolKind::Query => {
            test.result = serde_json::from_str(&query::run(caller, query, &mut Facts::default()).await?).ok();
        }
        ToolKind::Dml => {
            let previewed = Intent::preview(&caller.key, Write { tool: &tool.name, query }).await?;
            test.evidence = Some(previewed.evidence);
            if let Some(failure) = previewed.failure {
                return Err(failure);
            }
        }
    }
    Ok(())
}
