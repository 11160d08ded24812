//! The admin store of sqlgate: what administrators set up, writes that await approval, messages to deliver, and the
//! audit trail.
//!
//! It lives in SQLite or PostgreSQL behind one set of queries. [`Store::read`] gives a [`Conn`], and
//! [`Store::write`] a [`Tx`]. There is one writer at a time across all processes, on both backends, so what a
//! transaction has read stays true until it commits. A new kind of thing needs no table: it implements [`Record`].

pub mod audit;

mod approvals;
mod error;
mod keyring;
mod master_key;
mod migrate;
mod outbox;
mod purge;
mod records;
mod rekey;
mod reserve;
mod sql;
mod store;
mod transfer;

pub use approvals::{ApprovalFilter, ApprovalRow};
pub use error::{Error, Result};
pub use master_key::MIN_MASTER_KEY_CHARS;
pub use migrate::FORMAT;
pub use outbox::{Message, OutboxState};
pub use records::Record;
pub use sql::{Conn, Durability, Tx};
pub use store::{Store, StoreOptions};

/// `bytes` random bytes in hex, fit for an id or a secret.
pub fn random_hex(bytes: usize) -> String {
    let mut random = vec![0u8; bytes];
    rand::fill(&mut random[..]);
    hex::encode(random)
}
