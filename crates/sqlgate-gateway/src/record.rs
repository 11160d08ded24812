//! The record of a call. Every call ends here exactly once: answered, refused, or dropped by its client.

use std::borrow::Cow;
use std::time::Instant;

use sqlgate_compiler::schema::TableName;

use crate::{Call, Caller, Reply, ToolError};

/// What a tool learns as it runs. It never holds a value of a result.
#[derive(Debug, Default)]
pub(crate) struct Facts {
    pub tables: Vec<TableName>,
    pub rows: Option<u64>,
}

pub(crate) struct Record<'a> {
    caller: &'a Caller,
    call: &'a Call<'a>,
    started: Instant,
    pub facts: Facts,
    /// The error's code, if the call failed.
    code: Option<Cow<'static, str>>,
}

impl<'a> Record<'a> {
    pub fn open(caller: &'a Caller, call: &'a Call<'a>) -> Self {
        Self { caller, call, started: Instant::now(), facts: Facts::default(), code: Some("request.cancelled".into()) }
    }

    pub fn close(mut self, outcome: &Result<Reply, ToolError>) {
        self.code = match outcome {
            Ok(Reply::Done(_) | Reply::Ask { .. }) => None,
            Ok(Reply::Failed { error, .. }) | Err(error) => Some(error.code.clone()),
        };
    }
}

impl Drop for Record<'_> {
    fn drop(&mut self) {
        tracing::debug!(
            key = self.caller.key.name,
            tool = ?self.call.tool,
            channel = ?self.call.channel,
            tables = self.facts.tables.len(),
            rows = self.facts.rows,
            code = self.code.as_deref(),
            elapsed = ?self.started.elapsed(),
            "call"
        );
    }
}
