//! Requests as administrators see and decide them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sqlgate_store::ApprovalFilter;
use sqlgate_store::audit::Event;
use utoipa::{IntoParams, ToSchema};

use super::purge::empty_evidence;
use super::request::{Request, Revises, Route, StatementSummary, Status, end};
use super::{Evidence, Receipt};
use crate::ToolError;
use crate::admin::{Admin, AdminError, Page, Paging, Permission, Result};
use crate::write::ExactReceipt;

/// Which requests to list. What is left out matches all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ApprovalQuery {
    /// Only those with this status.
    #[param(inline)]
    pub status: Option<Status>,
    /// Only those for this database.
    pub database: Option<String>,
}

/// A request, without its rows.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApprovalView {
    /// Names the request.
    pub request_id: String,
    /// Where it stands.
    pub status: Status,
    /// Who was asked.
    pub route: Route,
    /// The name of the key that asked.
    pub key: String,
    /// The person who used that key, if they signed in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub person: Option<String>,
    /// The name of its database.
    pub database: String,
    /// Its statements, in order.
    pub statements: Vec<StatementSummary>,
    /// Covers the evidence, the statements, the schema, and the key's and the database's settings.
    pub fingerprint: String,
    /// When it was made.
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    /// No decision counts after this.
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Timestamp,
    /// Who approved or rejected it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approver: Option<String>,
    /// When they did.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub decided_at: Option<Timestamp>,
    /// Who recorded an outcome that was unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recorded_by: Option<String>,
    /// Why it was not committed, as its agent is told.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub error: Option<ToolError>,
    /// The engine's own words, where the agent may not see them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The stale request whose place it takes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revises: Option<Revises>,
    /// The request that has taken its place, if it is stale.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revised_request_id: Option<String>,
}

/// A request with all that it would do.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct ApprovalDetail {
    /// The request.
    #[serde(flatten)]
    pub request: ApprovalView,
    /// Every row.
    pub evidence: Evidence,
    /// Why its commit will probably fail or is unwise. The asking key is not told.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// What it did. If its outcome is unknown, what the database holds if it was committed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Receipt>,
    /// Its SQL and values were erased, so the evidence lists no statement.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub purged: bool,
}

/// The half of a request's sealed document that an approver needs.
#[derive(Deserialize)]
struct Stored {
    evidence: Evidence,
    #[serde(default)]
    warnings: Vec<String>,
}

impl From<Request> for ApprovalView {
    fn from(Request { id, database, created_at, state, .. }: Request) -> Self {
        Self {
            request_id: id,
            status: state.status,
            route: state.route,
            key: state.key,
            person: state.person.map(|person| person.name()),
            database,
            statements: state.statements,
            fingerprint: state.fingerprint,
            created_at,
            expires_at: state.expires_at,
            approver: state.approver,
            decided_at: state.decided_at,
            recorded_by: state.recorded_by,
            error: state.error,
            detail: state.detail,
            revises: state.revises,
            revised_request_id: state.revised_as,
        }
    }
}

impl Admin {
    /// The requests for the databases that the actor may reach, newest first.
    pub async fn approvals(&self, query: &ApprovalQuery, paging: &Paging) -> Result<Page<ApprovalView>> {
        self.require(Permission::ApprovalsRead, "approval.list")?;
        let limit = paging.limit()?;
        let after = paging.cursor(|cursor| {
            let (micros, id) =
                cursor.split_once('-').filter(|(_, id)| id.bytes().all(|byte| byte.is_ascii_graphic()))?;
            Some((Timestamp::from_microsecond(micros.parse().ok()?).ok()?, id.to_owned()))
        })?;
        let reachable = |name: &&String| self.actor.may_reach(name) && !name.contains('\0');
        let wanted =
            query.database.as_ref().map(|name| [name].into_iter().filter(reachable).cloned().collect::<Vec<_>>());
        let status = query.status.map(|status| [status.name()]);
        let filter = ApprovalFilter {
            statuses: status.as_ref().map(|status| &status[..]),
            databases: wanted.as_deref().or(self.actor.databases.as_deref()),
            after: after.as_ref().map(|(time, id)| (*time, id.as_str())),
            ..ApprovalFilter::default()
        };
        let mut found: Vec<Request> = self.gateway.approval_store()?.read().await?.approvals(filter, limit + 1).await?;
        let last = found.get(limit).and(found.get(limit - 1));
        let next_cursor = last.map(|last| format!("{}-{}", last.created_at.as_microsecond(), last.id));
        found.truncate(limit);
        Ok(Page { items: found.into_iter().map(ApprovalView::from).collect(), next_cursor })
    }

    /// One request with its evidence and its receipt. If it is being committed, this waits for the end of that.
    pub async fn approval(&self, id: &str) -> Result<ApprovalDetail> {
        let request = self.reachable(id, Permission::ApprovalsRead, "approval.get").await?;
        let request = self.gateway.at_rest(request).await?;
        let purged = self.gateway.approval_store()?.read().await?.is_purged(id).await?;
        let Stored { evidence, warnings } = match purged {
            true => Stored { evidence: empty_evidence(&request), warnings: Vec::new() },
            false => self.gateway.stored(id).await?,
        };
        let receipt = self.gateway.receipt(&request).await?;
        Ok(ApprovalDetail { request: request.into(), evidence, warnings, receipt, purged })
    }

    /// One request as it stands this moment, without its evidence.
    pub async fn approval_summary(&self, id: &str) -> Result<ApprovalView> {
        Ok(self.reachable(id, Permission::ApprovalsRead, "approval.get").await?.into())
    }

    /// Approves a pending request, revalidates it and commits it, and gives it with its final status. A request that
    /// has already been decided is given as it stands.
    pub async fn approve(&self, id: &str) -> Result<ApprovalView> {
        let request = self.decidable(id, "approval.approve").await?;
        if let Some(reason) = self.gateway.objection(&request, &self.actor.name).await? {
            return Err(self.forbid("approval.approve", reason.into()));
        }
        let attempt = self.gateway.approve(id, Status::Pending, &self.actor.name, None).await?;
        Ok(self.gateway.final_view(attempt).await?)
    }

    /// Rejects a pending request. Its agent is told `reason`. A request that has already been decided is given as it
    /// stands.
    pub async fn reject(&self, id: &str, reason: Option<&str>) -> Result<ApprovalView> {
        self.decidable(id, "approval.reject").await?;
        let attempt = self.gateway.reject(id, Status::Pending, &self.actor.name, reason).await?;
        Ok(self.gateway.final_view(attempt).await?)
    }

    /// Records what the actor has found in the database about a request whose outcome is unknown.
    pub async fn record_outcome(&self, id: &str, committed: bool) -> Result<ApprovalView> {
        let request = self.reachable(id, Permission::ApprovalsDecide, "approval.record").await?;
        self.gateway.at_rest(request).await?;
        let step = self.gateway.transition(id, None, |request| {
            if request.state.status != Status::OutcomeUnknown {
                return false;
            }
            request.state.recorded_by = Some(self.actor.name.clone());
            match committed {
                true => end(request, Status::Committed, None),
                false => end(request, Status::Failed, Some(super::settle::interrupted())),
            }
            true
        });
        let attempt = step.await?;
        if !attempt.changed {
            return Err(AdminError::Conflict(format!("its outcome is not unknown: it is {}", attempt.request.status)));
        }
        Ok(attempt.request.into())
    }

    /// An event that says that the actor did `action` to a request.
    pub(super) fn request_event(&self, action: &str, request: &Request) -> Event {
        Event {
            key: Some(request.state.key.clone()),
            database: Some(request.database.clone()),
            tables: request.state.tables.iter().cloned().collect(),
            request_id: Some(request.id.clone()),
            ..self.event(action)
        }
    }

    pub(super) async fn decidable(&self, id: &str, action: &str) -> Result<Request> {
        let request = self.reachable(id, Permission::ApprovalsDecide, action).await?;
        if request.state.status == Status::Asking {
            return Err(AdminError::Conflict(
                "the user of the agent's client is being asked, and only they can decide".into(),
            ));
        }
        Ok(request)
    }

    pub(super) async fn reachable(&self, id: &str, permission: Permission, action: &str) -> Result<Request> {
        self.require(permission, action)?;
        let actor = self.require_still(&mut self.gateway.approval_store()?.read().await?, permission, action).await?;
        let found = self.gateway.request(id).await?.filter(|request| actor.may_reach(&request.database));
        found.ok_or_else(|| AdminError::missing("request", id))
    }
}

impl crate::Gateway {
    pub(super) async fn evidence(&self, id: &str) -> sqlgate_store::Result<Evidence> {
        Ok(self.stored::<Stored>(id).await?.evidence)
    }

    /// It is stored before COMMIT is sent, so a request that then failed has one too, which is never shown.
    async fn receipt(&self, request: &Request) -> sqlgate_store::Result<Option<Receipt>> {
        if !matches!(request.state.status, Status::Committed | Status::OutcomeUnknown) {
            return Ok(None);
        }
        let exact: Option<ExactReceipt> = self.approval_store()?.read().await?.approval_receipt(&request.id).await?;
        Ok(exact.map(|exact| exact.shown()))
    }

    /// A request after a decision, whether it was this one or another's that counted.
    pub(super) async fn final_view(&self, attempt: super::request::Attempt) -> sqlgate_store::Result<ApprovalView> {
        Ok(if attempt.changed { attempt.request } else { self.at_rest(attempt.request).await? }.into())
    }
}
