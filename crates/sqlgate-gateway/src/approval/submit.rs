//! An agent's call: a new write, the answer to a challenge, or a question about a request.

use std::sync::Arc;

use serde_json::json;
use sqlgate_store::{ApprovalFilter, Conn};

use super::ask::{Mode, OpenQuestion};
use super::draft::{Draft, Header};
use super::request::{Attempt, Request, context, sha256, store_failure};
use super::runtime::ApprovalRuntime;
use super::settle::until;
use super::{Decision, Review, Route, Status};
use crate::audit::Facts;
use crate::change::{Intent, Write};
use crate::elicitation::{Elicitation, Question};
use crate::evidence::Evidence;
use crate::monitor::trace;
use crate::{Call, CallPermit, Caller, ErrorCode, Key, Reply, ToolError};

/// One call of a tool that writes.
pub(crate) struct Submission<'s> {
    pub approvals: &'s Arc<ApprovalRuntime>,
    pub caller: &'s Caller,
    pub call: &'s Call<'s>,
    pub write: Write<'s>,
    /// The earlier request that the call asks about.
    pub request_id: Option<&'s str>,
}

/// A request that has just been stored.
struct Opened {
    request: Request,
    evidence: Evidence,
    /// Unless it is too large to keep while a person decides.
    intent: Option<Intent>,
    /// Proves that an answer comes from the client that was asked.
    secret: String,
}

/// What a call ends with.
pub(super) enum Step {
    /// The request as it stands.
    Report(Request),
    /// A question that the client answers by repeating the call with `state`.
    Ask { request: Request, question: Question, state: String },
}

/// Runs the call. Its `permit` among the key's concurrent calls is given up before anything waits for a person.
pub(crate) async fn execute(of: Submission<'_>, permit: CallPermit<'_>, facts: &mut Facts) -> Result<Reply, ToolError> {
    if of.caller.key.settings.write_tables.is_empty() {
        return Err(
            ToolError::new(ErrorCode::ReadOnly, "This key may not write").hint("Use execute_query_sql to read.")
        );
    }
    let step = if let Elicitation::Answered { state, answer, .. } = &of.call.elicitation {
        drop(permit);
        Step::Report(of.answered(state, answer).await?)
    } else if let Some(id) = of.request_id {
        drop(permit);
        of.earlier(id).await?
    } else {
        let route = of.approvals.route(of.key(), of.mode() == Some(Mode::Form))?;
        let opened = of.open(route, facts).await?;
        drop(permit);
        match (opened, of.mode()) {
            (Err(same), _) => {
                // Even if the call is cancelled, its event then belongs to the request, and is erased with it.
                note(facts, &same);
                of.repeated(same).await?
            }
            (Ok(opened), _) if !opened.request.state.status.is_undecided() => Step::Report(opened.request),
            (Ok(Opened { request, evidence, intent, secret }), Some(mode)) => {
                note(facts, &request);
                of.ask(mode, OpenQuestion { request, secret, evidence: Some(evidence), intent }).await?
            }
            (Ok(Opened { request, evidence, intent, .. }), None) if route == Route::Host => {
                note(facts, &request);
                Step::Report(of.consult(request, evidence, intent).await?)
            }
            (Ok(opened), None) => Step::Report(opened.request),
        }
    };
    let (Step::Report(request) | Step::Ask { request, .. }) = &step;
    note(facts, request);
    Ok(match step {
        Step::Report(request) => of.approvals.reply(&request),
        Step::Ask { question, state, .. } => Reply::Ask { question, state },
    })
}

fn note(facts: &mut Facts, request: &Request) {
    (facts.request_id, facts.approver) = (Some(request.id.clone()), request.state.approver.clone());
    facts.verdict = request.state.status.verdict();
}

impl Submission<'_> {
    pub(super) fn key(&self) -> &Arc<Key> {
        &self.caller.key
    }

    /// Tells this call's statements, and the claims that they run with, from any other's.
    fn digest(&self) -> Result<String, ToolError> {
        let Write { tool, query } = self.write;
        let salt = hex::encode(self.approvals.approval_store().map_err(store_failure)?.request_salt());
        let claims = self.key().person.as_ref().map(|person| &person.claims);
        if self.key().custom_tool(tool).is_some() {
            // Not its SQL, so that a request of an earlier revision is still found, and reported as stale.
            let given = self.call.arguments.iter().filter(|(name, value)| *name != "requestId" && !value.is_null());
            return Ok(sha256(
                json!([salt, tool, claims, given.collect::<std::collections::BTreeMap<_, _>>()]).to_string(),
            ));
        }
        Ok(sha256(json!([salt, tool, claims, query.dialect.name, sha256(query.sql.trim())]).to_string()))
    }

    /// Whether the call gives a request's id and none of its SQL or arguments.
    fn has_id_alone(&self) -> bool {
        let is_custom = self.key().custom_tool(self.write.tool).is_some();
        let has_arguments = || self.call.arguments.iter().any(|(name, value)| name != "requestId" && !value.is_null());
        self.request_id.is_some() && if is_custom { !has_arguments() } else { self.write.query.sql.is_empty() }
    }

    /// The request with this id, if this caller made it with this tool, and with these statements if any are given.
    pub(super) async fn own(&self, id: &str) -> Result<Option<Request>, ToolError> {
        let found = self.approvals.request(id).await.map_err(store_failure)?;
        let Some(request) = found.filter(|request| request.key_id == self.key().principal_id) else { return Ok(None) };
        let is_same = if self.has_id_alone() {
            // A person whose claims have changed may no longer see the rows that the request shows or returns.
            let claims_then = request.state.person.as_ref().map(|person| &person.claims);
            let claims_now = self.key().person.as_ref().map(|person| &person.claims);
            request.state.tool == self.write.tool && claims_then == claims_now
        } else {
            request.digest == self.digest()?
        };
        Ok(is_same.then_some(request))
    }

    /// A call with `requestId`.
    async fn earlier(&self, id: &str) -> Result<Step, ToolError> {
        let request = self.own(id).await?.ok_or_else(|| {
            ToolError::new(ErrorCode::UnknownRequest, "This key has no such request with this tool and this SQL")
                .hint("Send a requestId from this tool's result, and no other SQL. Leave it out for a new write.")
        })?;
        let request = self.current(request).await?;
        if request.state.status == Status::Pending && request.state.awaits_provider {
            return self.consult_about_revision(request).await.map(Step::Report);
        }
        if request.state.awaits_client && self.has_id_alone() {
            return self.ask_again(request).await;
        }
        Ok(Step::Report(request))
    }

    /// The same statements, sent again while their request is open.
    async fn repeated(&self, request: Request) -> Result<Step, ToolError> {
        let state = &request.state;
        if state.awaits_provider {
            return self.consult_about_revision(request).await.map(Step::Report);
        }
        // A client that fails on a question in a reply tells us nothing. Asked again, its agent would never get a result.
        let is_unanswered = state.status == Status::Pending && state.awaits_client && state.asked_at.is_some();
        if is_unanswered && matches!(self.call.elicitation, Elicitation::RoundTrip(_)) {
            return Ok(Step::Report(request));
        }
        self.ask_again(request).await
    }

    /// The request as it stands now. One that could never commit is stale at once.
    pub(super) async fn current(&self, request: Request) -> Result<Request, ToolError> {
        let request = self.approvals.at_rest(request).await.map_err(store_failure)?;
        if request.state.status != Status::Pending || request.state.context == context(self.key(), self.write.tool) {
            return Ok(request);
        }
        // This process may only be behind the one that made the request.
        self.approvals.admission.reload().await.map_err(store_failure)?;
        let Err(error) = self.approvals.asker(&request) else { return Ok(request) };
        self.end(&request, Status::Stale, error).await
    }

    pub(super) async fn end(&self, request: &Request, status: Status, error: ToolError) -> Result<Request, ToolError> {
        self.approvals.end_request(request, status, error).await.map_err(store_failure)
    }

    /// Previews the batch and stores it as a request, unless the same batch is still open: that request is the `Err`.
    async fn open(&self, route: Route, facts: &mut Facts) -> Result<Result<Opened, Request>, ToolError> {
        let (key, digest) = (self.key(), self.digest()?);
        let store = self.approvals.approval_store().map_err(store_failure)?;
        trace::stage("preview");
        let same = self.same(&mut store.read().await.map_err(store_failure)?, &digest, route).await?;
        if let Some(same) = same {
            let same = self.current(same).await?;
            if !matches!(same.state.status, Status::Stale | Status::Expired | Status::Failed) {
                return Ok(Err(same));
            }
        }
        let mut previewed = Intent::preview(key, self.write).await?;
        facts.tables = std::mem::take(&mut previewed.tables);
        facts.rows = Some(previewed.evidence.affected_rows());
        let mut draft = Draft::new(Header { key, tool: self.write.tool, route, digest }, previewed)?;
        draft.request.state.base_url = self.approvals.base_url().map(String::from);
        let secret = sqlgate_store::random_hex(32);
        if draft.is_undecided() && self.mode().is_some() {
            draft.request.state.open_question(&secret);
        }

        trace::stage("store");
        let mut tx = self.approvals.admission.write_store().await.map_err(store_failure)?;
        if let Some(same) = self.same(&mut tx, &draft.request.digest, route).await? {
            return Ok(Err(same));
        }
        draft.check_room(&mut tx).await?;
        self.approvals.insert_request(&mut tx, &draft).await.map_err(store_failure)?;
        tx.commit().await.map_err(store_failure)?;
        let Draft { request, evidence, intent, .. } = draft;
        self.approvals.admission.counts.step(&request.database, request.state.status.name());
        let intent = (!request.state.large).then_some(intent);
        Ok(Ok(Opened { request, evidence, intent, secret }))
    }

    /// A request of this key for the same statements that may yet commit, or may have.
    async fn same(&self, conn: &mut Conn, digest: &str, route: Route) -> Result<Option<Request>, ToolError> {
        let alike =
            ApprovalFilter { key_id: Some(&self.key().principal_id), digest: Some(digest), ..Default::default() };
        let all = [Status::OutcomeUnknown, Status::Pending, Status::Approved, Status::Committing].map(Status::name);
        // A client that is asked decides on each of its calls, however alike they are.
        let statuses = if route == Route::Elicitation { &all[..2] } else { &all[..] };
        let found = conn.newest_approval(ApprovalFilter { statuses: Some(statuses), ..alike }).await;
        let found = found.map_err(store_failure)?;
        if found.is_some() || route != Route::Elicitation {
            return Ok(found);
        }
        // But a new preview would show again what has just proved untrue, so it is asked about the revision.
        let asking = [Status::Asking.name()];
        let found = conn.newest_approval(ApprovalFilter { statuses: Some(&asking), ..alike }).await;
        Ok(found.map_err(store_failure)?.filter(|request: &Request| request.state.revises.is_some()))
    }

    /// Asks the host's provider about a revision, unless another call does.
    async fn consult_about_revision(&self, request: Request) -> Result<Request, ToolError> {
        let claim = self.approvals.transition(&request.id, None, |current| {
            current.state.status == Status::Pending && std::mem::take(&mut current.state.awaits_provider)
        });
        let Attempt { request, changed } = claim.await.map_err(store_failure)?;
        if !changed {
            return self.current(request).await;
        }
        let evidence = self.approvals.evidence(&request.id).await.map_err(store_failure)?;
        self.consult(request, evidence, None).await
    }

    /// Asks the host's provider.
    async fn consult(
        &self,
        request: Request,
        evidence: Evidence,
        intent: Option<Intent>,
    ) -> Result<Request, ToolError> {
        let Some(provider) = self.approvals.provider.get() else { return Ok(request) };
        let review = Review::of(&request, evidence);
        let (id, from) = (&request.id, Status::Pending);
        let attempt = match until(review.expires_at, provider.review(&review)).await {
            Some(Decision::Approved { approver }) => match self.approvals.objection(&request, &approver).await {
                Ok(None) => self.approvals.approve(id, from, &approver, intent).await,
                // It waits in the inbox for someone else.
                Ok(Some(_)) | Err(_) => return self.current(request).await,
            },
            Some(Decision::Rejected { approver, reason }) => {
                self.approvals.reject(id, from, &approver, reason.as_deref()).await
            }
            Some(Decision::Pending) | None => return self.current(request).await,
        };
        self.current(attempt.map_err(store_failure)?.request).await
    }
}
