//! Administration, as the Admin API, the command line and the console all do it.
//!
//! Each service is a method of [`Admin`]. One that reads starts with `require`; one that changes something starts with
//! `begin` and ends with `commit`, which stores the change with its audit event and applies it.

mod actor;
mod audit;
mod catalog;
mod change;
mod custom;
mod databases;
mod error;
mod inspection;
mod key_names;
mod keys;
mod layer;
mod page;
mod patch;
mod picker;
mod policy;
mod simulate;
mod store;
mod tokens;
mod tool_test;
mod tools;
mod trial;
mod version;

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;
use sqlgate_store::audit::{Event, Kind, Verdict};
use utoipa::ToSchema;

pub use self::actor::{Actor, Permission};
pub use self::audit::WebhookView;
pub use self::catalog::Catalog;
pub use self::change::Change;
pub use self::custom::{CustomToolView, ToolRevision, ToolStatus};
pub use self::databases::{ConnectionTest, DatabaseView};
pub use self::error::{AdminError, Result};
pub(crate) use self::inspection::InspectionPermits;
pub use self::keys::{IssuedKey, KeyStatus, KeyView};
pub use self::layer::LayerView;
pub use self::page::{Page, Paging};
pub use self::patch::{decode, patched};
pub use self::picker::{Access, Picker};
pub use self::policy::PolicyView;
pub use self::simulate::{Simulation, SimulationRequest};
pub use self::tokens::{IssuedToken, TokenRequest, TokenView};
pub(crate) use self::tokens::{revoke_tokens_of, tokens_of};
pub use self::tool_test::{ToolTest, ToolTestRequest};
pub use self::tools::ToolView;
pub use self::trial::Trial;
pub use self::version::{Versioned, version_of};
use crate::Gateway;
use crate::control::Control;

const MAX_NAME_CHARS: usize = 100;

/// The services, as one actor may use them.
#[derive(Clone)]
pub struct Admin {
    /// What is administered.
    pub gateway: Arc<Gateway>,
    /// Who acts.
    pub actor: Actor,
    /// Set by [`Admin::expecting`].
    expected_versions: Option<Vec<String>>,
}

/// Where something is defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// In the configuration file, and so read-only here.
    File,
    /// In the admin store.
    Store,
}

impl Gateway {
    /// The services for `actor`, whom the caller has authenticated.
    pub fn admin(self: &Arc<Self>, actor: Actor) -> Admin {
        Admin { gateway: Arc::clone(self), actor, expected_versions: None }
    }

    pub(crate) fn control(&self) -> Result<&Control> {
        self.control.as_ref().ok_or_else(|| AdminError::Unavailable("this process runs with no admin store".into()))
    }
}

impl Admin {
    /// Fails, and records the attempt at `action`, unless the actor has `permission`.
    pub fn require(&self, permission: Permission, action: &str) -> Result<()> {
        if self.actor.may(permission) {
            return Ok(());
        }
        Err(self.forbid(action, format!("this needs the permission {permission}")))
    }

    /// Records that the actor may not do `action`, and gives the error.
    pub fn forbid(&self, action: &str, reason: String) -> AdminError {
        let error = AdminError::Forbidden(reason);
        self.record_refusal(Event { code: Some(error.code().into()), ..self.event(action) });
        error
    }

    /// An event that says that the actor did `action`.
    pub fn event(&self, action: &str) -> Event {
        Event { actor: Some(self.actor.name.clone()), ..Event::new(Kind::Admin, action, Verdict::Allowed) }
    }

    fn record_refusal(&self, event: Event) {
        if let Some(control) = &self.gateway.control {
            control.trail.record_unstarted(&Event { verdict: Verdict::Refused, ..event });
        }
    }

    /// Fails unless the actor has all of `permissions` and reaches all of `databases`, where `None` is every one.
    pub(crate) fn require_covering(
        &self,
        permissions: &BTreeSet<Permission>,
        databases: Option<&[String]>,
        action: &str,
    ) -> Result<()> {
        permissions.iter().try_for_each(|&permission| self.require(permission, action))?;
        let within = |names: &[String]| names.iter().all(|name| self.actor.may_reach(name));
        if self.actor.databases.is_none() || databases.is_some_and(within) {
            return Ok(());
        }
        Err(self.forbid(action, "this reaches databases that you do not".into()))
    }

    /// For what puts the whole installation in one's hands.
    fn require_all(&self, action: &str) -> Result<()> {
        Permission::ALL.iter().try_for_each(|&permission| self.require(permission, action))
    }
}

/// Checks a name that an administrator gives to something new.
pub fn check_name(name: &str) -> Result<()> {
    let plain = |c: char| c.is_alphanumeric() || " -_.@()".contains(c);
    let fits =
        name.chars().count() <= MAX_NAME_CHARS && name.starts_with(char::is_alphanumeric) && !name.ends_with(' ');
    if fits && name.chars().all(plain) {
        return Ok(());
    }
    let rule =
        format!("must be up to {MAX_NAME_CHARS} letters, digits, spaces or - _ . @ ( ), led by a letter or digit");
    Err(AdminError::invalid("name", rule))
}
