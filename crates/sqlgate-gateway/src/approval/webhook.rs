//! The webhook provider: evidence goes out through the outbox, and a signed callback decides.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sqlgate_store::Tx;
use utoipa::ToSchema;

use super::desk::approval_url;
use super::request::{Route, Status};
use super::{ApprovalView, Review};
use crate::Gateway;
use crate::admin::{AdminError, Result};
use crate::outbox::{APPROVALS, Signature};

/// The most that is kept of the name that a callback gives its approver.
const APPROVER_CHARS: usize = 200;

#[derive(Serialize)]
struct Message<'m> {
    r#type: &'static str,
    timestamp: Timestamp,
    data: Data<'m>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Data<'m> {
    #[serde(flatten)]
    review: &'m Review,
    prompt: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    approval_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    callback_url: Option<String>,
}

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

impl Gateway {
    pub(super) async fn enqueue_review(
        &self,
        tx: &mut Tx,
        review: &Review,
        base_url: Option<&str>,
    ) -> sqlgate_store::Result<()> {
        let data = Data {
            review,
            prompt: review.prompt(),
            approval_url: base_url.map(|base| approval_url(base, &review.request_id)),
            callback_url: base_url.map(|base| format!("{base}/api/v1/webhooks/approvals")),
        };
        let body = serde_json::to_vec(&Message { r#type: "approval.requested", timestamp: Timestamp::now(), data })?;
        tx.enqueue(APPROVALS, &body, Some(review.expires_at)).await.map(drop)
    }

    /// Acts on a callback, and gives the request with its final status. A repeated or late one changes nothing.
    pub async fn approval_callback(self: &Arc<Self>, signed: &Signature, body: &[u8]) -> Result<ApprovalView> {
        let endpoint = self.webhooks().approvals.as_ref();
        if !endpoint.is_some_and(|endpoint| endpoint.verify(&signed.id, &signed.timestamp, &signed.signature, body)) {
            let message = "the callback is not signed with the secret of [webhooks.approvals], or is too old";
            return Err(AdminError::Unauthenticated(message.into()));
        }
        let callback: Callback =
            serde_json::from_slice(body).map_err(|error| AdminError::invalid("body", error.to_string()))?;
        let found = self.request(&callback.request_id).await?.filter(|request| request.state.route == Route::Webhook);
        let request = found.ok_or_else(|| AdminError::missing("request", &callback.request_id))?;
        if request.state.fingerprint != callback.fingerprint {
            return Err(AdminError::Conflict("the fingerprint is not that of the request".into()));
        }
        if callback.decision == CallbackDecision::Approved
            && let Some(reason) = self.objection(&request, callback.approver.as_deref().unwrap_or_default()).await?
        {
            return Err(AdminError::Forbidden(reason.into()));
        }
        let approver = match &callback.approver {
            Some(name) => format!("{:?} through the webhook", name.chars().take(APPROVER_CHARS).collect::<String>()),
            None => "the webhook".into(),
        };
        let (id, from) = (&request.id, Status::Pending);
        let attempt = match callback.decision {
            CallbackDecision::Approved => self.approve(id, from, &approver, None).await?,
            CallbackDecision::Rejected => self.reject(id, from, &approver, callback.reason.as_deref()).await?,
        };
        Ok(self.final_view(attempt).await?)
    }
}
