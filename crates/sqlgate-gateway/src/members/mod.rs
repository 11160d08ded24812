//! The people who use the console: members, their roles, and how they prove who they are.
//!
//! A stranger talks to a [`Door`], which may give a session. A session's secret gives an [`Account`], whose
//! [`Admin`](crate::admin::Admin) has the role's permissions. The member and the role are read from the store for each
//! request, so a change applies at once in every process.

mod account;
mod door;
mod federated;
mod link;
mod manage;
mod member;
mod password;
mod role;
mod session;
mod throttle;
mod totp;

pub use self::account::Account;
pub use self::door::{Door, SignIn, Visitor};
pub use self::federated::ProviderReply;
pub(crate) use self::federated::{is_person, vouched_until};
pub use self::link::{Link, LinkPurpose};
pub use self::manage::{Invitation, IssuedByMember, MemberRequest};
pub use self::member::{MemberSettings, MemberStatus, MemberView};
pub(crate) use self::member::{authority, normal_email};
pub use self::password::MIN_PASSWORD_CHARS;
pub use self::role::{ADMINISTRATOR, RoleSettings, RoleView};
pub use self::session::{LONGEST_SESSION, SessionView};
pub use self::totp::Enrolment;

use crate::settings::Secret;

/// The hash that is stored in place of a long random secret.
fn digest(secret: &Secret) -> String {
    hex::encode(secret.hash().0)
}
