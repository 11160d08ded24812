//! The life of a write: it is previewed, stored as a request, decided by a provider and committed at most once.
//!
//! ```text
//! asking ─┐                ┌─ stale, failed
//! pending ─┴─ approved ────┴─ committing ─── committed, failed, outcome_unknown
//!    └─ rejected, expired, stale
//! ```
//!
//! Every step is a change of status in the admin store, made only if the status is still the one before it. A COMMIT
//! is sent only after the step to `committing` is durable, so no crash and no second node can send another.
//!
//! A batch that must fail is stored as `failed` from the start, and one that matches no row as `committed`.

mod ask;
mod commit;
mod desk;
mod draft;
mod evidence;
mod prompt;
mod provider;
mod purge;
mod quota;
mod receipt;
mod receipt_text;
mod rehearse;
mod reply;
mod request;
mod revise;
mod separation;
mod service;
mod settle;
mod submit;
mod webhook;

pub(crate) use desk::Desk;
pub use evidence::{Evidence, RowChange, Shown, StatementEvidence, TableChange};
pub use provider::{ApprovalProvider, Decision, Review};
pub use purge::Purged;
pub use receipt::{Receipt, Rehearsal, RowReceipt, StatementReceipt, TableReceipt, TriggerWrites};
pub use request::{Revises, Route, StatementSummary, Status};
pub use service::{ApprovalDetail, ApprovalQuery, ApprovalView};
pub(crate) use settle::sweep;
pub(crate) use submit::{Submission, execute};
pub use webhook::{Callback, CallbackDecision};
