//! Makes a request of a previewed batch, and puts it in the store.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use sqlgate_store::{Conn, Tx};

use super::ask::FORM_LIFETIME;
use super::quota::{LONG_BYTES, check_room};
use super::request::{Request, State, address, after, audit, context, end, sha256, store_failure, tool_digest};
use super::runtime::ApprovalRuntime;
use super::{Review, Revises, Route, StatementSummary, Status};
use crate::change::{Intent, LargeWritePermit, Previewed};
use crate::evidence::{Evidence, StatementEvidence};
use crate::settings::Approval;
use crate::{Key, ToolError};

const NO_MATCH_HINT: &str = "No row matches, so nothing was written and nobody was asked. If you expected rows, \
    check the condition with a query.";

/// What is sealed with a request.
#[derive(Serialize)]
struct Document<'d> {
    /// Absent if the request ended at its preview, since it will never run.
    #[serde(skip_serializing_if = "Option::is_none")]
    intent: Option<&'d Intent>,
    evidence: &'d Evidence,
    warnings: &'d [String],
}

/// All that a new request has besides its preview.
pub(super) struct Header<'h> {
    pub key: &'h Arc<Key>,
    pub tool: &'h str,
    pub route: Route,
    /// Finds the request again when its key sends the same statements.
    pub digest: String,
}

/// A new request, with what is stored beside it.
pub(super) struct Draft {
    pub request: Request,
    pub evidence: Evidence,
    pub intent: Intent,
    /// A [`Document`] as JSON.
    document: String,
    key: Arc<Key>,
    /// Held for as long as a large batch is in memory.
    _turn: Option<LargeWritePermit>,
}

impl Draft {
    /// A request that waits for a decision, unless its batch must fail or matches no row: then it has already ended.
    pub fn new(header: Header<'_>, mut previewed: Previewed) -> Result<Self, ToolError> {
        let failure = previewed.failure.take();
        if failure.is_none() && previewed.evidence.affected_rows() > 0 {
            return Self::awaiting_decision(header, previewed);
        }
        let Previewed { intent, mut evidence, turn, warnings, returned, hint, .. } = previewed;
        let mut document = encode(&Document { intent: None, evidence: &evidence, warnings: &warnings })?;
        let key = Arc::clone(header.key);
        let mut request = undecided(header, &document, &evidence);
        // No quota counts these requests, so they must stay small.
        if document.len() >= LONG_BYTES {
            evidence.statements.clear();
            evidence.arguments.clear();
            document = encode(&Document { intent: None, evidence: &evidence, warnings: &[] })?;
            request.state.detail = Some("The preview was too large to keep.".into());
        }
        if let Some(error) = failure {
            end(&mut request, Status::Failed, Some(ToolError { position: None, span: None, ..error }));
        } else {
            end(&mut request, Status::Committed, None);
            request.state.returned = returned;
            request.state.hint = Some(hint.map_or(NO_MATCH_HINT.into(), |more| format!("{NO_MATCH_HINT} {more}")));
        }
        request.status = request.state.status.name().into();
        Ok(Self { request, evidence, intent, document, key, _turn: turn })
    }

    /// A request that waits for a decision.
    pub fn awaiting_decision(header: Header<'_>, previewed: Previewed) -> Result<Self, ToolError> {
        let Previewed { intent, evidence, turn, warnings, .. } = previewed;
        let document = encode(&Document { intent: Some(&intent), evidence: &evidence, warnings: &warnings })?;
        let key = Arc::clone(header.key);
        let mut request = undecided(header, &document, &evidence);
        request.state.large = turn.is_some();
        Ok(Self { request, evidence, intent, document, key, _turn: turn })
    }

    /// Whether somebody must decide it.
    pub fn is_undecided(&self) -> bool {
        self.request.state.status.is_undecided()
    }

    /// Refuses it if it would wait and its key's quota is used up.
    pub async fn check_room(&self, conn: &mut Conn) -> Result<(), ToolError> {
        if self.is_undecided() { check_room(conn, &self.key, self.document.len()).await } else { Ok(()) }
    }

    /// Makes it the revision of `stale`. No call of the agent is under way for it, so its next one asks whoever is
    /// asked during a call.
    pub fn revising(mut self, stale: &Request, revises: Revises) -> Self {
        let is_undecided = self.is_undecided();
        let state = &mut self.request.state;
        let client_is_asked = state.route == Route::Elicitation || stale.state.asked_at.is_some();
        state.awaits_client = is_undecided && client_is_asked;
        state.awaits_provider = is_undecided && state.route == Route::Host;
        state.revises = Some(revises);
        state.base_url.clone_from(&stale.state.base_url);
        self
    }
}

impl ApprovalRuntime {
    /// Adds a request to `tx`, with its audit event and its webhook message.
    pub(super) async fn insert_request(&self, tx: &mut Tx, draft: &Draft) -> sqlgate_store::Result<()> {
        tx.insert_approval(&draft.request, &draft.document).await?;
        // Long SQL that no quota has counted is left to the call's own event, which the key's audit budget covers.
        let sql = Some(draft.intent.sql()).filter(|sql| draft.is_undecided() || sql.len() < LONG_BYTES);
        audit(self.approval_store()?, tx, &draft.request, sql).await?;
        if draft.request.state.route == Route::Webhook && draft.is_undecided() {
            let base_url = self.base_url().or(draft.request.state.base_url.as_deref());
            self.enqueue_review(tx, &Review::of(&draft.request, draft.evidence.clone()), base_url).await?;
        }
        Ok(())
    }
}

fn encode(document: &Document<'_>) -> Result<String, ToolError> {
    serde_json::to_string(document).map_err(|error| store_failure(error.into()))
}

fn undecided(Header { key, tool, route, digest }: Header<'_>, document: &str, evidence: &Evidence) -> Request {
    let context = context(key, tool);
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
        tool: tool.into(),
        tool_digest: tool_digest(key, tool),
        // The digest is keyed, so the fingerprint cannot be used to guess a password that the context covers.
        fingerprint: sha256([digest.as_str(), &context, &sha256(document)].concat()),
        context,
        address: address(&key.source),
        base_url: None,
        statements: evidence.statements.iter().map(summary).collect(),
        tables: changes.map(|change| change.table.clone()).collect(),
        large: false,
        expires_at,
        challenge: None,
        asked_at: None,
        awaits_client: false,
        awaits_provider: false,
        rehearsal_lease: None,
        revises: None,
        revised_as: None,
        approver: None,
        decided_at: None,
        reason: None,
        recorded_by: None,
        error: None,
        hint: None,
        detail: None,
        transaction: None,
        returned: Vec::new(),
        generated_keys: Vec::new(),
    };
    Request {
        id: format!("req_{}", sqlgate_store::random_hex(12)),
        key_id: key.principal_id.clone(),
        database: key.source.name().into(),
        digest,
        status: state.status.name().into(),
        version: 0,
        created_at: Timestamp::now(),
        deadline: expires_at,
        state,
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
