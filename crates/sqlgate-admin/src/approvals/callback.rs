//! The signed callback by which the receiver of `[webhooks.approvals]` decides a request.

use serde::Deserialize;
use sqlgate_gateway::approval::{ApprovalView, Route};
use sqlgate_gateway::outbox::Signature;
use utoipa::ToSchema;

use crate::context::Administration;
use crate::error::{AdminError, Result};

/// The most that is kept of the name that a callback gives its approver.
const APPROVER_CHARS: usize = 200;

/// The body of a callback.
#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = ApprovalCallback)]
pub struct Callback {
    /// As the message gave it.
    pub request_id: String,
    /// As the message gave it.
    pub fingerprint: String,
    /// What was decided.
    pub decision: CallbackDecision,
    /// Who decided, for the audit trail.
    pub approver: Option<String>,
    /// Why it was rejected, for the agent.
    pub reason: Option<String>,
}

/// What a callback says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum CallbackDecision {
    /// Commit it.
    Approved,
    /// Do not.
    Rejected,
}

impl Administration {
    /// Acts on a callback, and gives the request with its final status. A repeated or late one changes nothing.
    pub async fn approval_callback(&self, signed: &Signature, body: &[u8]) -> Result<ApprovalView> {
        let endpoint = self.gateway().admission().webhooks().approvals.as_ref();
        if !endpoint.is_some_and(|endpoint| endpoint.verify(&signed.id, &signed.timestamp, &signed.signature, body)) {
            let message = "the callback is not signed with the secret of [webhooks.approvals], or is too old";
            return Err(AdminError::Unauthenticated(message.into()));
        }
        let callback: Callback =
            serde_json::from_slice(body).map_err(|error| AdminError::invalid("body", error.to_string()))?;
        let inbox = self.gateway().inbox();
        let found = inbox.find(&callback.request_id).await?.filter(|item| item.view().route == Route::Webhook);
        let item = found.ok_or_else(|| AdminError::missing("request", &callback.request_id))?;
        if item.view().fingerprint != callback.fingerprint {
            return Err(AdminError::Conflict("the fingerprint is not that of the request".into()));
        }
        if callback.decision == CallbackDecision::Approved
            && let Some(reason) = inbox.objection(&item, callback.approver.as_deref().unwrap_or_default()).await?
        {
            return Err(AdminError::Forbidden(reason.into()));
        }
        let approver = match &callback.approver {
            Some(name) => format!("{:?} through the webhook", name.chars().take(APPROVER_CHARS).collect::<String>()),
            None => "the webhook".into(),
        };
        Ok(match callback.decision {
            CallbackDecision::Approved => inbox.approve(&item, &approver).await?,
            CallbackDecision::Rejected => inbox.reject(&item, &approver, callback.reason.as_deref()).await?,
        })
    }
}
