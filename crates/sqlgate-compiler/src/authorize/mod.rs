//! What a key may touch. The binder asks it for each table, so a hidden table is simply not found.

mod claims;
mod exposure;
mod grant;
mod harmless;
mod restrict;
mod rules;
mod uses;

pub use claims::CLAIM_PREFIX;
pub(crate) use exposure::relation_of;
pub(crate) use grant::lower_case;
pub use grant::{Grant, GrantRules, Mask, same_ignoring_case, split_name};
pub(crate) use harmless::conjuncts;
pub(crate) use restrict::restrict;
pub use rules::Visibility;
