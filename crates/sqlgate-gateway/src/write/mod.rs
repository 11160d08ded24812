//! The part of a write that touches the database: [`Intent::preview`] finds what a batch would do, and
//! [`Intent::stage`] does exactly that in a transaction which it leaves to its caller to commit.

mod apply;
mod effect;
mod intent;
mod interface;
mod ledger;
mod observe;
mod room;
mod session;
mod show;

pub(crate) use intent::{Intent, Previewed, Write, explain};
pub(crate) use interface::{ErrorPolicy, ExactReceipt, Staged, Unwritten, stale};
pub(crate) use room::Turn;
