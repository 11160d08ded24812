//! One way to read through a preview's snapshot or a write's transaction, and why either may stop.

use sqlgate_compiler::schema::{Table, TableLookup};
use sqlgate_compiler::write::KeyedQuery;
use sqlgate_compiler::{Command, Value};
use sqlgate_engines::{Caps, Preview, Transaction, ValueRows};

use crate::ToolError;

/// Why a preview or a commit went no further.
#[derive(Debug)]
pub(crate) enum Stop {
    /// Something is no longer as it was approved. The text never holds a value.
    Stale(String),
    Refused(ToolError),
    Engine(sqlgate_engines::Error),
}

impl From<ToolError> for Stop {
    fn from(error: ToolError) -> Self {
        Stop::Refused(error)
    }
}

impl From<sqlgate_compiler::Diagnostic> for Stop {
    fn from(refusal: sqlgate_compiler::Diagnostic) -> Self {
        Stop::Refused(refusal.into())
    }
}

impl From<sqlgate_engines::Error> for Stop {
    fn from(error: sqlgate_engines::Error) -> Self {
        Stop::Engine(error)
    }
}

impl From<Stop> for ToolError {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Stale(message) => ToolError::new("approval.stale", format!("{message}. Nothing was written"))
                .hint("Send the SQL again, without requestId, for a new preview."),
            Stop::Refused(error) => error,
            Stop::Engine(error) => error.into(),
        }
    }
}

pub(super) enum Session<'s> {
    Preview(&'s mut Preview),
    Commit(&'s mut Transaction),
}

impl Session<'_> {
    pub async fn query(&mut self, command: &Command, caps: Caps) -> sqlgate_engines::Result<ValueRows> {
        match self {
            Session::Preview(preview) => preview.query(command, caps).await,
            Session::Commit(transaction) => transaction.query(command, caps).await,
        }
    }

    /// How many of the rows with these keys `query` gives.
    pub async fn count(&mut self, query: &KeyedQuery, keys: &[&[Value]]) -> Result<usize, Stop> {
        let mut count = 0;
        for command in query.commands(keys) {
            count += self.query(&command, Caps::NONE).await?.rows.len();
        }
        Ok(count)
    }

    pub async fn describe(&mut self, lookups: &[TableLookup]) -> sqlgate_engines::Result<Vec<Table>> {
        match self {
            Session::Preview(preview) => preview.describe(lookups).await,
            Session::Commit(transaction) => transaction.describe(lookups).await,
        }
    }
}
