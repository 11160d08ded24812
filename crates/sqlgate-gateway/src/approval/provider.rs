//! Who decides. A provider sees evidence, and never a connection, a transaction or a plan.

use async_trait::async_trait;
use jiff::Timestamp;
use serde::Serialize;

use super::Evidence;

/// A write that awaits a decision.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Review {
    /// Names the request.
    pub request_id: String,
    /// Covers the evidence, the statements, the schema, and the key's and the database's settings.
    pub fingerprint: String,
    /// No decision counts after this.
    pub expires_at: Timestamp,
    /// What the write would do. [`Evidence::prompt`] puts it into words.
    pub evidence: Evidence,
}

/// A provider's answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    /// Commit it, if all is still as the evidence shows.
    Approved {
        /// Who said so, for the audit trail.
        approver: String,
    },
    /// Do not.
    Rejected {
        /// Who said so, for the audit trail.
        approver: String,
        /// Why, for the agent.
        reason: Option<String>,
    },
    /// Not yet. The request waits in the inbox, where [`Admin::approve`](crate::admin::Admin::approve) decides it.
    Pending,
}

/// A host's own way to get writes approved. See [`Gateway::set_approval_provider`](crate::Gateway::set_approval_provider).
#[async_trait]
pub trait ApprovalProvider: Send + Sync {
    /// Decides on one write. The agent's call waits meanwhile, and the future is dropped when the request expires.
    async fn review(&self, review: &Review) -> Decision;
}
