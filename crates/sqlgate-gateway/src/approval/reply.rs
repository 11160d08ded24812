//! A request's state as its agent gets it.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::request::Request;
use super::runtime::ApprovalRuntime;
use super::{StatementSummary, Status};
use crate::settings::Policy;
use crate::{Reply, ToolError};

const PENDING_HINT: &str = "Nothing is written until a person approves. Tell your user where, and later repeat this \
    call with requestId to learn the outcome.";

const ASKING_HINT: &str = "Nothing is written until your user approves. Send requestId alone to have them asked.";

/// The keys that the engine gave to the rows which one statement inserted.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct GeneratedKeys {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    generated_keys: Vec<Map<String, Value>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    generated_keys_truncated: bool,
}

impl GeneratedKeys {
    /// As many of each statement's keys as fit in one result beside `returned`.
    pub fn within(policy: &Policy, returned: &[Option<Box<RawValue>>], all: Vec<Vec<Map<String, Value>>>) -> Vec<Self> {
        let mut rows: u64 = 0;
        let mut bytes: usize = returned.iter().flatten().map(|result| result.get().len()).sum();
        let mut fits = |key: &&Map<String, Value>| {
            rows += 1;
            bytes += json!(key).to_string().len() + 1;
            rows <= policy.max_rows && bytes <= policy.max_result_bytes
        };
        let cut = |mut keys: Vec<Map<String, Value>>| {
            let kept = keys.iter().take_while(&mut fits).count();
            let generated_keys_truncated = kept < keys.len();
            keys.truncate(kept);
            Self { generated_keys: keys, generated_keys_truncated }
        };
        all.into_iter().map(cut).collect()
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Outcome<'r> {
    status: Status,
    request_id: &'r str,
    #[serde(skip_serializing_if = "Option::is_none")]
    revised_request_id: Option<&'r str>,
    statements: Vec<Statement<'r>>,
    #[serde(flatten)]
    waiting: Option<Waiting>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<&'r str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'r ToolError>,
}

#[derive(Serialize)]
struct Statement<'r> {
    #[serde(flatten)]
    summary: &'r StatementSummary,
    #[serde(flatten)]
    generated_keys: Option<&'r GeneratedKeys>,
    #[serde(skip_serializing_if = "Option::is_none")]
    returning: Option<&'r RawValue>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Waiting {
    #[serde(skip_serializing_if = "Option::is_none")]
    approval_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    approval_command: Option<String>,
    expires_at: jiff::Timestamp,
}

impl ApprovalRuntime {
    pub(super) fn reply(&self, request: &Request) -> Reply {
        let state = &request.state;
        let waits = state.status.is_undecided() || state.status.is_running();
        let is_committed = state.status == Status::Committed;
        let statements = state.statements.iter().enumerate().map(|(index, summary)| Statement {
            summary,
            generated_keys: state.generated_keys.get(index).filter(|_| is_committed),
            returning: state.returned.get(index).and_then(Option::as_deref).filter(|_| is_committed),
        });
        let outcome = Outcome {
            status: if waits { Status::Pending } else { state.status },
            request_id: &request.id,
            revised_request_id: state.revised_as.as_deref(),
            statements: statements.collect(),
            waiting: (state.status == Status::Pending).then(|| self.waiting(request)),
            hint: match state.status {
                Status::Pending => Some(PENDING_HINT),
                Status::Asking => Some(ASKING_HINT),
                _ => state.hint.as_deref(),
            },
            error: state.error.as_ref(),
        };
        let text = serde_json::to_string(&outcome).unwrap_or_default();
        match &state.error {
            Some(error) => Reply::Failed { text, error: error.clone() },
            None => Reply::Done(text),
        }
    }

    fn waiting(&self, request: &Request) -> Waiting {
        let approval_url = self.approval_url(&request.id);
        Waiting {
            approval_command: approval_url.is_none().then(|| format!("sqlgate approvals approve {}", request.id)),
            approval_url,
            expires_at: request.state.expires_at,
        }
    }
}
