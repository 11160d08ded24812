//! A key as the registry has opened it, and the caller who uses it for one call.

use std::collections::BTreeMap;
use std::sync::Arc;

use sqlgate_compiler::schema::{Table, TableLookup};
use sqlgate_compiler::{Budgets, Grant, Options, Plan, compile};

use super::{Limiter, Token};
use crate::catalog::{Cached, Layer, Loaded};
use crate::compile::{BUDGETS, compile_blocking, compile_inline};
use crate::custom_tool::{CustomTool, Runnable};
use crate::identity::Person;
use crate::monitor::trace;
use crate::settings::{InvalidSetting, KeySettings, Policy, SecretHash};
use crate::{ErrorCode, Query, Source, ToolError};

pub(super) type Tools = BTreeMap<String, Result<Arc<CustomTool>, InvalidSetting>>;

/// A key that can be used.
#[derive(Clone)]
pub struct Key {
    /// Never changes.
    pub id: String,
    /// What people call it.
    pub name: String,
    /// As an administrator wrote them.
    pub settings: KeySettings,
    /// The default policy with the key's overrides.
    pub policy: Policy,
    /// What its statements may touch.
    pub grant: Grant,
    /// The tables that its column and row rules name or read, which a snapshot needs whatever the statement.
    pub rule_tables: Vec<TableLookup>,
    /// Its database.
    pub source: Arc<Source>,
    /// Its rate and concurrency limits.
    pub limiter: Arc<Limiter>,
    /// Who uses it, if that is known. Its grant then has their claims, and its limiter is theirs alone.
    pub person: Option<Person>,
    /// Whose its sessions, write requests and limits are: its id, with a suffix for each person.
    pub principal_id: String,
    /// No other key uses its database.
    pub(crate) has_source_alone: bool,
    /// Its database's semantic layer.
    pub(crate) layer: Arc<Layer>,
    /// The published tools of every database.
    pub(crate) tools: Arc<Tools>,
    pub(crate) runnable: Runnable,
    /// The tables whose columns inherit its rules through foreign keys, for discovery.
    pub(crate) copies: Arc<Cached<Vec<Table>>>,
}

impl Key {
    /// Whether its `tools` setting lets it call this tool.
    pub fn may_call(&self, tool: &str) -> bool {
        self.settings.tools.as_ref().is_none_or(|tools| tools.iter().any(|name| name == tool))
    }

    /// The custom tools that it is given. Whether each compiles under its grant is another matter.
    pub fn custom_tools(&self) -> impl Iterator<Item = &Arc<CustomTool>> {
        self.tools.keys().filter_map(|name| self.custom_tool(name))
    }

    /// One of them.
    pub(crate) fn custom_tool(&self, name: &str) -> Option<&Arc<CustomTool>> {
        self.tools
            .get(name)?
            .as_ref()
            .ok()
            .filter(|tool| self.may_call(name) && tool.settings.database == self.settings.database)
    }

    /// Refuses unless it may call this tool.
    pub(crate) fn require_tool(&self, tool: &str) -> Result<(), ToolError> {
        self.may_call(tool)
            .then_some(())
            .ok_or_else(|| ToolError::new(ErrorCode::ToolNotAllowed, format!("This key may not call {tool}")))
    }

    /// Refuses while a column or row rule protects nothing. The compiler checks the same for each statement.
    pub(crate) async fn check_rules(&self) -> Result<(), ToolError> {
        if self.rule_tables.is_empty() {
            return Ok(());
        }
        let loaded = self.source.schema.covering(&self.rule_tables, std::time::Instant::now()).await?;
        Ok(self.grant.check_names(&loaded.snapshot).map_err(|_| Grant::closed())?)
    }

    /// Gives `work`, which reads the catalog, no longer than a statement may take.
    pub(crate) async fn in_time<T>(&self, work: impl Future<Output = Result<T, ToolError>>) -> Result<T, ToolError> {
        tokio::time::timeout(self.policy.timeout(), work).await.unwrap_or_else(|_| {
            let message = format!("The database's schema could not be read in {} s", self.policy.timeout_seconds);
            Err(ToolError::new(ErrorCode::Timeout, message).retryable())
        })
    }
}

/// What a transport knows of who is calling. It is kept for a connection, and resolved for each call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Credential {
    /// A secret that a client presented.
    Secret(SecretHash),
    /// A key's name or id, given by someone who may act as any key: a shell or an administrator.
    Named(String),
    /// A person's access token, from [`Admission::verify_token`](super::Admission::verify_token).
    Token(Token),
}

/// Who makes one call, as the settings stand at that moment.
#[derive(Clone)]
pub struct Caller {
    /// The key whose grant and limits apply.
    pub key: Arc<Key>,
}

impl Caller {
    /// Compiles a query against `loaded`, under this caller's grant and row cap.
    pub(crate) async fn compile_against(&self, query: Query<'_>, loaded: &Arc<Loaded>) -> Result<Plan, ToolError> {
        let run = |key: &Key, loaded: &Loaded, query: Query<'_>, budgets: &Budgets| {
            let options = Options {
                source: query.dialect,
                snapshot: Some(&loaded.snapshot),
                row_cap: Some(key.policy.max_rows),
                arguments: query.arguments,
                budgets,
                on_stage: trace::stage,
                ..Options::new(key.source.dialect(), &key.grant)
            };
            Ok(compile(query.sql, &options)?)
        };
        if let Some(result) = compile_inline(query.sql.len(), |budgets| run(&self.key, loaded, query, budgets)) {
            return result;
        }
        trace::stage("compile");
        let (key, loaded, dialect) = (Arc::clone(&self.key), Arc::clone(loaded), query.dialect);
        let (sql, arguments) = (query.sql.to_owned(), query.arguments.to_vec());
        Box::pin(compile_blocking(sql.len(), move || {
            run(&key, &loaded, Query { sql: &sql, dialect, arguments: &arguments }, &BUDGETS)
        }))
        .await
    }
}
