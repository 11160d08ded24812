//! What a key may touch. The binder asks it for each table, so a hidden table is simply not found.

mod bypass;
mod claims;
mod copies;
mod exposure;
mod filter_errors;
mod grant;
mod harmless;
mod restrict;
mod row_order;
mod rules;
mod uses;

pub use bypass::Bypass;
pub use claims::CLAIM_PREFIX;
pub(crate) use exposure::{leaves, relation_of};
pub(crate) use grant::lower_case;
pub use grant::{Grant, GrantRules, Mask, same_ignoring_case, split_name};
pub(crate) use harmless::conjuncts;
pub(crate) use restrict::restrict;
pub(crate) use row_order::Ordered;
pub use rules::Visibility;
