//! A call of a tool, and its reply.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::audit::short;
use crate::elicitation::{Elicitation, Question};
use crate::monitor::TraceParent;
use crate::{ErrorCode, ToolError};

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

pub(crate) fn unknown_tool(name: &str) -> ToolError {
    ToolError::new(ErrorCode::UnknownTool, format!("There is no tool {:?}", short(name)))
}
