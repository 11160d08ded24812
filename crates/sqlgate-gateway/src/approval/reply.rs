//! A request's state as its agent gets it.

use serde::Serialize;
use serde_json::value::RawValue;

use super::request::{Request, StatementSummary, Status};
use crate::{Gateway, Reply, ToolError};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Outcome<'r> {
    status: Status,
    request_id: &'r str,
    statements: Vec<Statement<'r>>,
    #[serde(flatten)]
    waiting: Option<Waiting>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'r ToolError>,
}

#[derive(Serialize)]
struct Statement<'r> {
    #[serde(flatten)]
    summary: &'r StatementSummary,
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
    hint: &'static str,
}

impl Gateway {
    pub(super) fn reply(&self, request: &Request) -> Reply {
        let state = &request.state;
        let waits = state.status.is_undecided() || state.status.is_running();
        let returned = state.returned.iter().filter(|_| state.status == Status::Committed);
        let mut returned = returned.map(|rows| rows.as_deref());
        let statement = |summary| Statement { summary, returning: returned.next().flatten() };
        let outcome = Outcome {
            status: if waits { Status::Pending } else { state.status },
            request_id: &request.id,
            statements: state.statements.iter().map(statement).collect(),
            waiting: (state.status == Status::Pending).then(|| self.waiting(request)),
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
            hint: "Nothing is written until a person approves. Tell your user where, and later repeat this call \
                   with requestId to learn the outcome.",
        }
    }
}
