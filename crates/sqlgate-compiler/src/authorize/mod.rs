//! What a key may touch. The binder asks it for each table, so a hidden table is simply not found.

mod claims;
mod exposure;
mod grant;
mod harmless;
mod restrict;
mod rules;
mod uses;

pub use claims::CLAIM_PREFIX;
pub use grant::{Grant, GrantRules, Mask};
pub(crate) use grant::{lower_case, same_ignoring_case};
pub(crate) use harmless::conjuncts;
pub(crate) use restrict::restrict;
pub use rules::Visibility;
