//! The one entry point of tool calls: admit, check the tool and its arguments, run, record.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value};

use crate::approval::Submission;
use crate::arguments::Arguments;
use crate::elicitation::{Elicitation, Question};
use crate::monitor::{Tool, TraceParent, trace};
use crate::record::{Facts, Record, short};
use crate::tools::{BUILTINS, Builtin};
use crate::write::Write;
use crate::{Caller, Gateway, Query, StartError, ToolError, approval, discovery, query};

/// The code for a tool that does not exist, which MCP reports as a protocol error.
pub const UNKNOWN_TOOL: &str = "request.unknown_tool";

/// One call of a tool.
pub struct Call<'a> {
    /// The tool's name.
    pub tool: &'a str,
    /// As the client sent them.
    pub arguments: Map<String, Value>,
    /// How the call arrived.
    pub channel: Channel,
    /// The name that an MCP client gives itself.
    pub client: Option<&'a str>,
    /// How the client's user can be asked for an approval.
    pub elicitation: Elicitation<'a>,
    /// The client's span, which the call's trace continues.
    pub parent: Option<TraceParent>,
}

/// How a call arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Channel {
    /// MCP over HTTP.
    Http,
    /// MCP over stdio.
    Stdio,
    /// `sqlgate query`.
    Cli,
    /// The console or the Admin API.
    Console,
}

/// What a tool answers, when that is more than a bare [`ToolError`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    /// A result, as compact JSON.
    Done(String),
    /// A result that is also an error, such as a rejected write.
    Failed {
        /// Compact JSON that includes the error.
        text: String,
        /// The error on its own.
        error: ToolError,
    },
    /// A question for a client whose elicitation is [`Elicitation::RoundTrip`].
    Ask {
        /// What its user is shown.
        question: Question,
        /// What it must send back with the answer.
        state: String,
    },
}

impl<'a> Call<'a> {
    /// A call with string arguments, from a client that cannot be asked anything.
    pub fn new(tool: &'a str, arguments: &[(&str, &str)], channel: Channel) -> Self {
        let arguments = arguments.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        Self { tool, arguments, channel, client: None, elicitation: Elicitation::Unavailable, parent: None }
    }
}

#[derive(Clone, Copy)]
enum Handler {
    Schemas,
    Tables,
    Columns,
    Query,
    Write,
}

const HANDLERS: [(&str, Handler); 5] = [
    ("get_schemas", Handler::Schemas),
    ("get_tables", Handler::Tables),
    ("get_columns", Handler::Columns),
    ("execute_query_sql", Handler::Query),
    ("execute_dml_sql", Handler::Write),
];

/// Fails unless the handlers are exactly the listed tools.
pub(crate) fn check_handlers() -> Result<(), StartError> {
    let mut names = HANDLERS.iter().map(|(name, _)| *name).chain(BUILTINS.iter().map(|tool| tool.name));
    names.find(|name| find(name).is_none()).map_or(Ok(()), |name| Err(StartError::Tools(name)))
}

pub(crate) fn unknown_tool(name: &str) -> ToolError {
    ToolError::new(UNKNOWN_TOOL, format!("There is no tool {:?}", short(name)))
}

fn find(name: &str) -> Option<(&'static Builtin, Handler)> {
    let (_, handler) = HANDLERS.iter().find(|(handled, _)| *handled == name)?;
    Some((BUILTINS.iter().find(|tool| tool.name == name)?, *handler))
}

impl Gateway {
    /// Runs a tool as `caller`. Dropping the future cancels what the call has running in the database.
    pub async fn call(self: &Arc<Self>, caller: &Caller, call: &Call<'_>) -> Result<Reply, ToolError> {
        let name = || format!("tools/call {}", Tool::named(call.tool).label());
        match self.tracer.as_ref().and_then(|tracer| tracer.start(name(), call.parent)) {
            None => self.recorded(caller, call).await,
            Some(trace) => Box::pin(trace.around(self.recorded(caller, call))).await,
        }
    }

    async fn recorded(self: &Arc<Self>, caller: &Caller, call: &Call<'_>) -> Result<Reply, ToolError> {
        trace::stage("admit");
        let mut record = Record::open(self, caller, call);
        let outcome = match record.admit().await {
            Ok(()) => self.run(caller, call, &mut record.facts).await,
            Err(refusal) => Err(refusal),
        };
        record.close(&outcome);
        outcome
    }

    async fn run(self: &Arc<Self>, caller: &Caller, call: &Call<'_>, facts: &mut Facts) -> Result<Reply, ToolError> {
        let key = &caller.key;
        facts.awaits_admission = true;
        let place = self.take_place(key).await?;
        facts.awaits_admission = false;
        let Some((tool, handler)) = find(call.tool) else {
            let tool = key.custom_tool(call.tool).ok_or_else(|| unknown_tool(call.tool))?;
            return Box::pin(tool.call(self, caller, call, place, facts)).await;
        };
        key.require_tool(tool.name)?;
        let arguments = Arguments::check(tool, &call.arguments)?;
        if matches!(handler, Handler::Schemas | Handler::Tables | Handler::Columns) {
            trace::stage("discover");
        }
        // Only the query's future is inline: the others would make every call's larger.
        match handler {
            Handler::Query => query::execute(caller, arguments, facts).await.map(Reply::Done),
            Handler::Schemas => Box::pin(key.in_time(discovery::schemas(key, arguments))).await.map(Reply::Done),
            Handler::Tables => Box::pin(key.in_time(discovery::tables(key, arguments))).await.map(Reply::Done),
            Handler::Columns => {
                Box::pin(key.in_time(discovery::columns(caller, arguments, facts))).await.map(Reply::Done)
            }
            Handler::Write => {
                let dialect = arguments.dialect(key.source.dialect())?;
                let request_id = arguments.get("requestId");
                let sql = arguments.get("sql").or(request_id.and(Some(""))).ok_or_else(|| {
                    ToolError::new("request.missing_argument", "sql is missing or empty")
                        .hint("Send sql for a new write, or requestId to ask about an earlier one.")
                })?;
                let write = Write { tool: tool.name, query: Query { sql, dialect, arguments: &[] } };
                let submission = Submission { gateway: self, caller, call, write, request_id };
                Box::pin(approval::execute(submission, place, facts)).await
            }
        }
    }
}
