//! What a key may touch, and the stage that holds a statement to it.
//!
//! Rules are enforced in two stages. The binder asks the [`Grant`] about each table and column, so a hidden one is
//! simply not found. Masks and row filters cannot be enforced by leaving a name out, so the restricting stage then
//! rewrites the bound tree.
//!
//! | Modules | Do |
//! |---|---|
//! | `grant`, `rules`, `copies`, `bypass`, `claims` | Say what the key sees of each table and column |
//! | `restrict` | Replaces each restricted table by a subquery. Read this first |
//! | `exposure`, `leakproof`, `filter_errors` | Keep errors from telling of a filtered row |
//! | `row_order` | Keeps the order of rows from telling of a hidden column |
//! | `restricted` | The type that the renderer demands |

mod bypass;
mod claims;
mod copies;
mod exposure;
mod filter_errors;
mod grant;
mod leakproof;
mod restrict;
mod restricted;
mod row_order;
mod rules;
mod uses;

pub use bypass::Bypass;
pub use claims::CLAIM_PREFIX;
pub(crate) use exposure::{flatten_from, relation_of};
pub(crate) use grant::lower_case;
pub use grant::{Grant, GrantRules, Mask, same_ignoring_case, split_name};
pub(crate) use leakproof::conjuncts;
pub(crate) use restrict::restrict;
pub(crate) use restricted::Restricted;
pub(crate) use row_order::ObservedOrder;
pub use rules::Visibility;
