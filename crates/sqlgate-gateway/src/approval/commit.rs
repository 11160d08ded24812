//! Decisions, and the one commit routine in which every approval ends.

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use sqlgate_engines::{Commit, Outcome};
use sqlgate_store::{Durability, Tx};

use super::request::{Attempt, Request, Status, after, end, store_failure};
use super::settle::settle;
use crate::monitor::trace;
use crate::write::{Intent, Staged, Stop, Turn};
use crate::{Gateway, Key, ToolError};

/// A process that has not renewed its claim for this long is taken to have died.
const LEASE: SignedDuration = SignedDuration::from_secs(8);
const RENEWAL: Duration = Duration::from_secs(2);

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
}

impl Gateway {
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
            ToolError::new("approval.rejected", "The write was not approved, and nothing was written").hint(hint);
        let reason = reason.map(str::trim).filter(|reason| !reason.is_empty());
        let reason: Option<String> = reason.map(|reason| reason.chars().take(REASON_CHARS).collect());
        if let Some(reason) = &reason {
            error.message.extend([". Reason: ", reason]);
        }
        let decline = |request: &mut Request| {
            request.state.reason = reason;
            end(request, Status::Rejected, Some(error));
        };
        self.decide(self.write_store().await?, id, from, approver, decline).await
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
        let (gateway, id, approver) = (Arc::clone(self), id.to_owned(), approver.to_owned());
        let trace = self.tracer.as_ref().and_then(|tracer| tracer.start("commit".into(), trace::current()));
        trace::stage("commit");
        let work = async move {
            trace::stage("claim");
            let claim =
                |request: &mut Request| (request.state.status, request.deadline) = (Status::Approved, after(LEASE));
            // A claim that is lost with its machine leaves the request undecided, and nothing committed.
            let tx = gateway.approval_store()?.write_with(Durability::WhileSeen).await?;
            let claimed = gateway.decide(tx, &id, from, &approver, claim).await?;
            if !claimed.changed {
                return Ok(claimed);
            }
            let _held = gateway.approvals.hold(&id);
            trace::stage("revalidate");
            let ending = tokio::select! {
                ending = gateway.commit(&claimed.request, intent) => ending,
                never = gateway.renew(&id) => match never {},
            };
            trace::stage("store");
            let request = gateway.conclude(claimed.request, ending).await;
            trace::conclude(request.state.error.as_ref().map(|error| &*error.code), || {
                [("sqlgate.request_id", id.as_str().into()), ("sqlgate.verdict", request.state.status.name().into())]
            });
            Ok(Attempt { request, changed: true })
        };
        let task = match trace {
            None => self.approvals.commits.spawn(work),
            Some(trace) => self.approvals.commits.spawn(trace.around(work)),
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
        let attempt = self.transition_in(tx, id, None, |request| {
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

    async fn commit(&self, request: &Request, intent: Option<Intent>) -> Ending {
        let _turn = if request.state.large { Some(Turn::take().await) } else { None };
        let key = match self.authorize(request).await {
            Ok(key) => key,
            Err(error) => return Ending::undone(error),
        };
        let intent = match intent {
            Some(intent) => intent,
            None => match self.stored::<Stored>(&request.id).await {
                Ok(stored) => stored.intent,
                Err(error) => return Ending::undone(store_failure(error)),
            },
        };
        let (transaction, id) = match self.prepare(request, &key, &intent).await {
            Ok(prepared) => prepared,
            Err(Stop::Engine(error)) => return Ending::failed(intent.discreet(&key, error)),
            Err(stop) => return Ending::undone(stop.into()),
        };
        trace::stage("commit");
        let outcome = match transaction.commit().await {
            Commit::Committed => Outcome::Committed,
            Commit::Failed(error) => return Ending::failed(intent.discreet(&key, error)),
            Commit::Unknown(_) => super::settle::ask_engine(key.source.database(), id.as_deref()).await,
        };
        Ending { outcome, status: Status::Failed, error: None, detail: None }
    }

    /// Runs the batch, and records durably that its COMMIT is about to be sent.
    async fn prepare(
        &self,
        request: &Request,
        key: &Arc<Key>,
        intent: &Intent,
    ) -> Result<(sqlgate_engines::Transaction, Option<String>), Stop> {
        let Staged { mut transaction, returned } = intent.stage(key).await?;
        let recorded = async {
            let id = transaction.id().await?;
            self.authorize(request).await?;
            let step = self.transition(&request.id, Some(intent.sql()), |request| {
                if request.state.status != Status::Approved {
                    return false;
                }
                (request.state.status, request.deadline) = (Status::Committing, after(LEASE));
                (request.state.transaction, request.state.returned) = (id.clone(), returned);
                true
            });
            if step.await.map_err(store_failure)?.changed { Ok(id) } else { Err(super::settle::interrupted().into()) }
        };
        match recorded.await {
            Ok(id) => Ok((transaction, id)),
            Err(stop) => {
                transaction.rollback().await;
                Err(stop)
            }
        }
    }

    /// The key as the store has it this moment, if nothing that the approval depends on has changed.
    async fn authorize(&self, request: &Request) -> Result<Arc<Key>, ToolError> {
        self.reload().await.map_err(store_failure)?;
        self.asker(request)
    }

    /// Stores how a commit ended. Its own process knows best, so this overrides what another took it to be.
    async fn conclude(&self, mut request: Request, ending: Ending) -> Request {
        let apply = |request: &mut Request| {
            match &ending.error {
                Some(error) => end(request, ending.status, Some(error.clone())),
                None if ending.is_unknown() && !request.state.status.is_running() => return false,
                None => settle(request, ending.outcome),
            }
            request.state.detail.clone_from(&ending.detail);
            true
        };
        match self.transition(&request.id, None, apply).await {
            Ok(attempt) => attempt.request,
            Err(error) => {
                // The request is settled once the store is back and the claim has run out.
                tracing::error!(%error, id = request.id, outcome = ?ending.outcome, "a write's outcome was not stored");
                apply(&mut request);
                request
            }
        }
    }

    /// Some of what was sealed with a request.
    pub(super) async fn stored<T: serde::de::DeserializeOwned>(&self, id: &str) -> sqlgate_store::Result<T> {
        let found = self.approval_store()?.read().await?.approval_intent(id).await?;
        found.ok_or_else(|| sqlgate_store::Error::Damaged(format!("request {id} is gone")))
    }
}

impl Ending {
    fn undone(error: ToolError) -> Self {
        let status = if error.code == "approval.stale" { Status::Stale } else { Status::Failed };
        Self { outcome: Outcome::RolledBack, status, error: Some(error), detail: None }
    }

    fn failed((error, detail): (sqlgate_engines::Error, Option<String>)) -> Self {
        let mut error = ToolError::from(error);
        let advice = error.hint.take().map(|hint| format!(" {hint}")).unwrap_or_default();
        error.hint =
            Some(format!("Nothing was written. Another try needs a new approval, so leave requestId out.{advice}"));
        Self { detail, ..Self::undone(error) }
    }

    fn is_unknown(&self) -> bool {
        matches!(self.outcome, Outcome::Unknown | Outcome::InProgress)
    }
}
