//! Decisions, and the one commit routine in which every approval ends.

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use sqlgate_engines::{Commit, Outcome, Transaction};
use sqlgate_store::{Durability, Tx};

use super::draft::Draft;
use super::reply::GeneratedKeys;
use super::request::{Alongside, Attempt, Request, after, end, store_failure};
use super::runtime::ApprovalRuntime;
use super::settle::{interrupted, settle};
use super::{Status, revise};
use crate::change::{ErrorPolicy, Intent, LargeWritePermit, Staged, Unwritten};
use crate::monitor::trace;
use crate::{ErrorCode, Key, ToolError};

/// A process that has not renewed its claim for this long is taken to have died.
pub(super) const LEASE: SignedDuration = SignedDuration::from_secs(8);
pub(super) const RENEWAL: Duration = Duration::from_secs(2);

/// The most that an agent is told of a reason.
const REASON_CHARS: usize = 2000;

/// The half of a request's sealed document that a commit needs.
#[derive(Deserialize)]
struct Stored {
    intent: Intent,
}

/// How a commit ended.
struct Ending {
    outcome: Outcome,
    status: Status,
    error: Option<ToolError>,
    detail: Option<String>,
    /// What the attempt saw instead of what was approved.
    revision: Option<Draft>,
}

/// A transaction whose COMMIT may be sent.
struct Prepared {
    transaction: Transaction,
    /// By which the engine can be asked what became of it.
    id: Option<String>,
    errors: ErrorPolicy,
}

impl ApprovalRuntime {
    /// Declines a request whose status is `from`.
    pub(super) async fn reject(
        &self,
        id: &str,
        from: Status,
        approver: &str,
        reason: Option<&str>,
    ) -> sqlgate_store::Result<Attempt> {
        self.reject_with_hint(id, from, approver, reason, "Do not send it again unchanged.").await
    }

    /// The same, with other advice for the agent.
    pub(super) async fn reject_with_hint(
        &self,
        id: &str,
        from: Status,
        approver: &str,
        reason: Option<&str>,
        hint: &str,
    ) -> sqlgate_store::Result<Attempt> {
        let mut error =
            ToolError::new(ErrorCode::Rejected, "The write was not approved, and nothing was written").hint(hint);
        let reason = reason.map(str::trim).filter(|reason| !reason.is_empty());
        let reason: Option<String> = reason.map(|reason| reason.chars().take(REASON_CHARS).collect());
        if let Some(reason) = &reason {
            error.message.extend([". Reason: ", reason]);
        }
        let decline = |request: &mut Request| {
            request.state.reason = reason;
            end(request, Status::Rejected, Some(error));
        };
        self.decide(self.admission.write_store().await?, id, from, approver, decline).await
    }

    /// Claims a request whose status is `from`, and commits it if all is still as it was previewed. Once claimed, it
    /// goes on to its end even if this future is dropped.
    pub(super) async fn approve(
        self: &Arc<Self>,
        id: &str,
        from: Status,
        approver: &str,
        intent: Option<Intent>,
    ) -> sqlgate_store::Result<Attempt> {
        let (approvals, id, approver) = (Arc::clone(self), id.to_owned(), approver.to_owned());
        let trace = self.admission.tracer.as_ref().and_then(|tracer| tracer.start("commit".into(), trace::current()));
        trace::stage("commit");
        let work = async move {
            trace::stage("claim");
            let claim =
                |request: &mut Request| (request.state.status, request.deadline) = (Status::Approved, after(LEASE));
            // A claim that is lost with its machine leaves the request undecided, and nothing committed.
            let tx = approvals.approval_store()?.write_with(Durability::WhileSeen).await?;
            let claimed = approvals.decide(tx, &id, from, &approver, claim).await?;
            if !claimed.changed {
                return Ok(claimed);
            }
            let _held = approvals.hold(&id);
            trace::stage("revalidate");
            // Held until a large batch's revision is stored too.
            let mut turn = None;
            let ending = tokio::select! {
                ending = approvals.commit(&claimed.request, intent, &mut turn) => ending,
                never = approvals.renew(&id) => match never {},
            };
            trace::stage("store");
            let request = approvals.conclude(claimed.request, ending).await;
            trace::conclude(request.state.error.as_ref().map(|error| error.code.as_str()), || {
                [("sqlgate.request_id", id.as_str().into()), ("sqlgate.verdict", request.state.status.name().into())]
            });
            Ok(Attempt { request, changed: true })
        };
        let task = match trace {
            None => self.commits.spawn(work),
            Some(trace) => self.commits.spawn(trace.around(work)),
        };
        task.await.unwrap_or_else(|_| Err(sqlgate_store::Error::Unavailable("the commit was interrupted".into())))
    }

    /// Applies a decision, unless there has been one or it comes too late.
    async fn decide(
        &self,
        tx: Tx,
        id: &str,
        from: Status,
        approver: &str,
        apply: impl FnOnce(&mut Request),
    ) -> sqlgate_store::Result<Attempt> {
        let attempt = self.transition_with(tx, id, Alongside::default(), |request| {
            let now = Timestamp::now();
            if request.state.status != from || now >= request.state.expires_at {
                return false;
            }
            (request.state.approver, request.state.decided_at) = (Some(approver.into()), Some(now));
            apply(request);
            true
        });
        match attempt.await? {
            Attempt { request, changed: false } if request.state.status == from => {
                Ok(Attempt { request: self.caught_up(request).await?, changed: false })
            }
            attempt => Ok(attempt),
        }
    }

    async fn renew(&self, id: &str) -> std::convert::Infallible {
        loop {
            tokio::time::sleep(RENEWAL).await;
            let renewed = self.transition(id, None, |request| {
                let running = request.state.status.is_running();
                request.deadline = if running { after(LEASE) } else { request.deadline };
                running
            });
            if let Err(error) = renewed.await {
                tracing::warn!(%error, id, "a commit's claim could not be renewed");
            }
        }
    }

    async fn commit(&self, request: &Request, intent: Option<Intent>, turn: &mut Option<LargeWritePermit>) -> Ending {
        // Before the turn, which the rehearsal may be waiting for.
        if let Err(error) = self.await_rehearsal(request).await {
            return Ending::undone(store_failure(error));
        }
        if request.state.large {
            *turn = Some(LargeWritePermit::take().await);
        }
        let key = match self.authorize(request).await {
            Ok(key) => key,
            Err(error) => return Ending::undone(error),
        };
        let intent = match intent {
            Some(intent) => intent,
            None => match self.intent(&request.id).await {
                Ok(intent) => intent,
                Err(error) => return Ending::undone(store_failure(error)),
            },
        };
        let Prepared { transaction, id, errors } = match self.prepare(request, &key, &intent, turn).await {
            Ok(prepared) => prepared,
            Err(unwritten) => return Ending::unwritten(&key, request, *unwritten, turn.is_some()),
        };
        trace::stage("commit");
        let outcome = match transaction.commit().await {
            Commit::Committed => Outcome::Committed,
            Commit::Failed(error) => return Ending::unwritten(&key, request, errors.unwritten(error), turn.is_some()),
            Commit::Unknown(_) => super::settle::ask_engine(key.source.database(), id.as_deref()).await,
        };
        Ending { outcome, status: Status::Failed, error: None, detail: None, revision: None }
    }

    /// Runs the batch, and records durably what it did and that its COMMIT is about to be sent.
    async fn prepare(
        &self,
        request: &Request,
        key: &Arc<Key>,
        intent: &Intent,
        turn: &mut Option<LargeWritePermit>,
    ) -> Result<Prepared, Box<Unwritten>> {
        let Staged { mut transaction, returned, generated_keys, receipt, errors } =
            intent.stage(key, &request.state.tool, turn).await?;
        let generated_keys = GeneratedKeys::within(&key.policy, &returned, generated_keys);
        let id = match transaction.id().await {
            Ok(id) => id,
            Err(error) => {
                transaction.rollback().await;
                return Err(Box::new(errors.unwritten(error)));
            }
        };
        let recorded = async {
            let receipt = serde_json::to_string(&receipt).map_err(|error| store_failure(error.into()))?;
            self.authorize(request).await?;
            let tx = self.admission.write_store().await.map_err(store_failure)?;
            let alongside = Alongside { sql: Some(intent.sql()), receipt: Some(&receipt), ..Alongside::default() };
            let step = self.transition_with(tx, &request.id, alongside, |request| {
                if request.state.status != Status::Approved {
                    return false;
                }
                request.deadline = after(LEASE);
                request.state.status = Status::Committing;
                request.state.transaction.clone_from(&id);
                request.state.returned = returned;
                request.state.generated_keys = generated_keys;
                true
            });
            if step.await.map_err(store_failure)?.changed { Ok(()) } else { Err(interrupted()) }
        };
        if let Err(error) = recorded.await {
            transaction.rollback().await;
            return Err(Box::new(error.into()));
        }
        Ok(Prepared { transaction, id, errors })
    }

    /// The key as the store has it this moment, if nothing that the approval depends on has changed.
    pub(super) async fn authorize(&self, request: &Request) -> Result<Arc<Key>, ToolError> {
        self.admission.reload().await.map_err(store_failure)?;
        self.asker(request)
    }

    /// Stores how a commit ended, and gives the request with that ending even if the store fails.
    async fn conclude(&self, mut request: Request, mut ending: Ending) -> Request {
        match self.store_ending(&request, &mut ending).await {
            Ok(attempt) => attempt.request,
            Err(error) => {
                // The request is settled once the store is back and the claim has run out.
                tracing::error!(%error, id = request.id, outcome = ?ending.outcome, "a write's outcome was not stored");
                ending.revision = None;
                ending.apply(&mut request);
                request
            }
        }
    }

    async fn store_ending(&self, request: &Request, ending: &mut Ending) -> sqlgate_store::Result<Attempt> {
        let mut tx = self.admission.write_store().await?;
        if let Some(revision) = &ending.revision
            && let Err(refusal) = revision.check_room(&mut tx).await
        {
            ending.give_up_revision(&refusal);
        }
        let alongside = Alongside { revision: ending.revision.as_ref(), ..Alongside::default() };
        self.transition_with(tx, &request.id, alongside, |request| ending.apply(request)).await
    }

    pub(super) async fn intent(&self, id: &str) -> sqlgate_store::Result<Intent> {
        Ok(self.stored::<Stored>(id).await?.intent)
    }

    /// Some of what was sealed with a request.
    pub(super) async fn stored<T: serde::de::DeserializeOwned>(&self, id: &str) -> sqlgate_store::Result<T> {
        let mut conn = self.approval_store()?.read().await?;
        match conn.approval_intent(id).await? {
            Some(found) => Ok(found),
            None if conn.is_purged(id).await? => Err(sqlgate_store::Error::Invalid(format!("request {id} was purged"))),
            None => Err(sqlgate_store::Error::Damaged(format!("request {id} is gone"))),
        }
    }
}

impl Ending {
    fn undone(error: ToolError) -> Self {
        let status = if error.code == ErrorCode::Stale { Status::Stale } else { Status::Failed };
        Self { outcome: Outcome::RolledBack, status, error: Some(error), detail: None, revision: None }
    }

    /// `had_turn` says whether the attempt was large, which its revision then is too.
    fn unwritten(key: &Arc<Key>, request: &Request, unwritten: Unwritten, had_turn: bool) -> Self {
        let Unwritten { error, detail, revision } = unwritten;
        let revision = revision.map(|seen| revise::from_attempt(key, request, seen, &error));
        let mut ending = Self { detail, ..Self::undone(error) };
        match revision.filter(|_| ending.status == Status::Stale) {
            Some(Ok(mut revision)) => {
                revision.request.state.large |= had_turn;
                ending.revision = Some(revision);
            }
            Some(Err(refusal)) => ending.give_up_revision(&refusal),
            None => {}
        }
        ending
    }

    fn give_up_revision(&mut self, refusal: &ToolError) {
        self.revision = None;
        if let Some(error) = &mut self.error {
            error.hint = Some(format!(
                "No revised request could be made. {}. When that has passed, send the SQL again without requestId.",
                refusal.message
            ));
        }
    }

    /// Gives `request` this ending. The committing process knows best, so it overrides what another took it to be.
    fn apply(&self, request: &mut Request) -> bool {
        match &self.error {
            Some(error) => end(request, self.status, Some(error.clone())),
            None if self.is_unknown() && !request.state.status.is_running() => return false,
            None => settle(request, self.outcome),
        }
        request.state.detail.clone_from(&self.detail);
        if let Some(revision) = &self.revision {
            revise::link(request, &revision.request.id);
        }
        true
    }

    fn is_unknown(&self) -> bool {
        matches!(self.outcome, Outcome::Unknown | Outcome::InProgress)
    }
}
