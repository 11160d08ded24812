//! An agent's call: a new write, the answer to a challenge, or a question about a request.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde_json::json;
use sqlgate_store::{ApprovalFilter, Conn};

use super::ask::{FORM_LIFETIME, Mode, OpenQuestion, cannot_ask};
use super::quota::check_room;
use super::request::{
    Request, Route, State, StatementSummary, Status, address, after, audit, context, sha256, store_failure,
};
use super::settle::until;
use super::{Decision, Evidence, Review, StatementEvidence};
use crate::elicitation::{Elicitation, Question};
use crate::monitor::trace;
use crate::record::Facts;
use crate::settings::Approval;
use crate::write::{Intent, Previewed, Write};
use crate::{Call, Caller, Gateway, Key, Place, Reply, ToolError};

/// What is sealed with a request.
#[derive(Serialize)]
struct Document<'d> {
    intent: &'d Intent,
    evidence: &'d Evidence,
}

/// One call of a tool that writes.
pub(crate) struct Submission<'s> {
    pub gateway: &'s Arc<Gateway>,
    pub caller: &'s Caller,
    pub call: &'s Call<'s>,
    pub write: Write<'s>,
    /// The earlier request that the call asks about.
    pub request_id: Option<&'s str>,
}

/// A request that has just been stored.
struct Opened {
    request: Request,
    review: Review,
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

/// Runs the call. Its `place` among the key's concurrent calls is given up before anything waits for a person.
pub(crate) async fn execute(of: Submission<'_>, place: Place<'_>, facts: &mut Facts) -> Result<Reply, ToolError> {
    if of.caller.key.settings.write_tables.is_empty() {
        return Err(ToolError::new("policy.read_only", "This key may not write").hint("Use execute_query_sql to read."));
    }
    let step = if let Elicitation::Answered { state, answer, .. } = &of.call.elicitation {
        drop(place);
        Step::Report(of.answered(state, answer).await?)
    } else if let Some(id) = of.request_id {
        drop(place);
        of.earlier(id).await?
    } else {
        let route = of.route()?;
        let opened = of.open(route, facts).await?;
        drop(place);
        match (opened, of.mode()) {
            (Err(same), _) => of.repeated(same).await?,
            (Ok(Opened { request, review, intent, secret }), Some(mode)) => {
                note(facts, &request);
                of.ask(mode, OpenQuestion { request, secret, evidence: Some(review.evidence), intent }).await?
            }
            (Ok(opened), None) if route == Route::Host => Step::Report(of.consult(opened).await?),
            (Ok(opened), None) => Step::Report(opened.request),
        }
    };
    let (Step::Report(request) | Step::Ask { request, .. }) = &step;
    note(facts, request);
    Ok(match step {
        Step::Report(request) => of.gateway.reply(&request),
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

    fn route(&self) -> Result<Route, ToolError> {
        let separate = self.key().policy.separate_approver;
        if separate && self.key().person.as_ref().is_some_and(|person| person.email.is_none()) {
            let message = "This write needs a second person, and your token has no e-mail address to tell you apart by";
            return Err(ToolError::new("approval.unavailable", message)
                .hint("An administrator must add one to the provider's access tokens, or set oauth.email_claim."));
        }
        match self.key().settings.approval {
            Approval::Auto if self.gateway.approvals.provider.get().is_some() => Ok(Route::Host),
            Approval::Auto | Approval::Elicitation if self.mode() == Some(Mode::Form) => Ok(Route::Elicitation),
            Approval::Auto | Approval::Inbox => Ok(Route::Inbox),
            Approval::Webhook if self.gateway.webhooks().approvals.is_some() => Ok(Route::Webhook),
            Approval::Webhook => {
                Err(ToolError::new("approval.unavailable", "This key's writes go to a webhook, and none is set")
                    .hint("An administrator must add [webhooks.approvals] to the configuration."))
            }
            Approval::Elicitation => Err(cannot_ask("it did not declare form elicitation")),
        }
    }

    /// Tells this call's statements, and the claims that they run with, from any other's.
    fn digest(&self) -> Result<String, ToolError> {
        let Write { tool, query } = self.write;
        let salt = hex::encode(self.gateway.approval_store().map_err(store_failure)?.request_salt());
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
        let found = self.gateway.request(id).await.map_err(store_failure)?;
        let Some(request) = found.filter(|request| request.key_id == self.key().holder) else { return Ok(None) };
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
            ToolError::new("request.unknown_request", "This key has no such request with this tool and this SQL")
                .hint("Send a requestId from this tool's result, and no other SQL. Leave it out for a new write.")
        })?;
        let request = self.current(request).await?;
        if request.state.awaits_client && self.has_id_alone() {
            return self.ask_again(request).await;
        }
        Ok(Step::Report(request))
    }

    /// The same statements, sent again while their request is open.
    async fn repeated(&self, request: Request) -> Result<Step, ToolError> {
        // A client that fails on a question in a reply tells us nothing. Asked again, its agent would never get a result.
        if request.state.awaits_client && matches!(self.call.elicitation, Elicitation::RoundTrip(_)) {
            return Ok(Step::Report(request));
        }
        self.ask_again(request).await
    }

    /// The request as it stands now. One that could never commit is stale at once.
    pub(super) async fn current(&self, request: Request) -> Result<Request, ToolError> {
        let request = self.gateway.at_rest(request).await.map_err(store_failure)?;
        if request.state.status != Status::Pending || request.state.context == context(self.key(), self.write.tool) {
            return Ok(request);
        }
        // This process may only be behind the one that made the request.
        self.gateway.reload().await.map_err(store_failure)?;
        let Err(error) = self.gateway.asker(&request) else { return Ok(request) };
        self.end(&request, Status::Stale, error).await
    }

    pub(super) async fn end(&self, request: &Request, status: Status, error: ToolError) -> Result<Request, ToolError> {
        self.gateway.end_request(request, status, error).await.map_err(store_failure)
    }

    /// Previews the batch and stores it as a request, unless the same batch is still open: that request is the `Err`.
    async fn open(&self, route: Route, facts: &mut Facts) -> Result<Result<Opened, Request>, ToolError> {
        let (key, digest) = (self.key(), self.digest()?);
        let store = self.gateway.approval_store().map_err(store_failure)?;
        trace::stage("preview");
        let same = self.same(&mut store.read().await.map_err(store_failure)?, &digest, route).await?;
        if let Some(same) = same {
            let same = self.current(same).await?;
            if !matches!(same.state.status, Status::Stale | Status::Expired | Status::Failed) {
                return Ok(Err(same));
            }
        }
        let Previewed { intent, evidence, tables, turn } = Intent::preview(key, self.write).await?;
        (facts.tables, facts.rows) = (tables, Some(evidence.affected_rows()));
        let document = serde_json::to_string(&Document { intent: &intent, evidence: &evidence });
        let document = document.map_err(|error| store_failure(error.into()))?;
        let secret = sqlgate_store::random_hex(32);
        let mut request = self.request(route, digest, &document, &evidence);
        if self.mode().is_some() {
            request.state.open_question(&secret);
        }
        request.state.large = turn.is_some();
        let (fingerprint, expires_at) = (request.state.fingerprint.clone(), request.state.expires_at);
        let review = Review { request_id: request.id.clone(), fingerprint, expires_at, evidence };

        trace::stage("store");
        let mut tx = self.gateway.write_store().await.map_err(store_failure)?;
        if let Some(same) = self.same(&mut tx, &request.digest, route).await? {
            return Ok(Err(same));
        }
        check_room(&mut tx, key, document.len()).await?;
        let stored = async {
            tx.insert_approval(&request, &document).await?;
            audit(store, &mut tx, &request, Some(intent.sql())).await?;
            if route == Route::Webhook {
                self.gateway.enqueue_review(&mut tx, &review).await?;
            }
            tx.commit().await
        };
        stored.await.map_err(store_failure)?;
        self.gateway.counts.step(&request.database, request.state.status);
        Ok(Ok(Opened { request, review, intent: turn.is_none().then_some(intent), secret }))
    }

    /// A request of this key for the same statements that may yet commit, or may have.
    async fn same(&self, conn: &mut Conn, digest: &str, route: Route) -> Result<Option<Request>, ToolError> {
        let all = [Status::OutcomeUnknown, Status::Pending, Status::Approved, Status::Committing].map(Status::name);
        // A client that is asked decides on each of its calls, however alike they are.
        let statuses = if route == Route::Elicitation { &all[..2] } else { &all[..] };
        let (key_id, digest) = (Some(self.key().holder.as_str()), Some(digest));
        let filter = ApprovalFilter { statuses: Some(statuses), key_id, digest, ..ApprovalFilter::default() };
        conn.newest_approval(filter).await.map_err(store_failure)
    }

    fn request(&self, route: Route, digest: String, document: &str, evidence: &Evidence) -> Request {
        let key = self.key();
        let context = context(key, self.write.tool);
        let asking = key.settings.approval == Approval::Elicitation;
        let lifetime = SignedDuration::from_secs(key.policy.approval_ttl_seconds.cast_signed());
        let expires_at = after(if asking { lifetime.min(FORM_LIFETIME) } else { lifetime });
        let changes = evidence.statements.iter().flat_map(StatementEvidence::changes);
        let state = State {
            status: if asking { Status::Asking } else { Status::Pending },
            route,
            key: key.name.clone(),
            person: key.person.clone(),
            separate_approver: key.policy.separate_approver,
            tool: self.write.tool.into(),
            // The digest is keyed, so the fingerprint cannot be used to guess a password that the context covers.
            fingerprint: sha256([digest.as_str(), &context, &sha256(document)].concat()),
            context,
            address: address(&key.source),
            statements: evidence.statements.iter().map(summary).collect(),
            tables: changes.map(|change| change.table.clone()).collect(),
            large: false,
            expires_at,
            challenge: None,
            asked_at: None,
            awaits_client: false,
            approver: None,
            decided_at: None,
            reason: None,
            recorded_by: None,
            error: None,
            detail: None,
            transaction: None,
            returned: Vec::new(),
        };
        Request {
            id: format!("req_{}", sqlgate_store::random_hex(12)),
            key_id: key.holder.clone(),
            database: key.source.name().into(),
            digest,
            status: state.status.name().into(),
            version: 0,
            created_at: Timestamp::now(),
            deadline: expires_at,
            state,
        }
    }

    /// Asks the host's provider.
    async fn consult(&self, Opened { request, review, intent, .. }: Opened) -> Result<Request, ToolError> {
        let Some(provider) = self.gateway.approvals.provider.get() else { return Ok(request) };
        let (id, from) = (&request.id, Status::Pending);
        let attempt = match until(review.expires_at, provider.review(&review)).await {
            Some(Decision::Approved { approver }) => match self.gateway.objection(&request, &approver).await {
                Ok(None) => self.gateway.approve(id, from, &approver, intent).await,
                // It waits in the inbox for someone else.
                Ok(Some(_)) | Err(_) => return self.current(request).await,
            },
            Some(Decision::Rejected { approver, reason }) => {
                self.gateway.reject(id, from, &approver, reason.as_deref()).await
            }
            Some(Decision::Pending) | None => return self.current(request).await,
        };
        self.current(attempt.map_err(store_failure)?.request).await
    }
}

fn summary(statement: &StatementEvidence) -> StatementSummary {
    let cascaded: usize = statement.cascades.iter().map(|change| change.rows.len()).sum();
    StatementSummary {
        kind: statement.change.kind,
        table: statement.change.table.clone(),
        affected_rows: statement.change.rows.len() as u64,
        cascaded_rows: (cascaded > 0).then_some(cascaded as u64),
    }
}
