//! Roles: named sets of permissions. Three are built in, and administrators add others.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use sqlgate_store::{Conn, Record};
use utoipa::ToSchema;

use crate::actor::Permission;
use crate::error::Result;
use crate::names::check_name;
use crate::version::{Versioned, version_of};

/// The role that has every permission.
pub const ADMINISTRATOR: &str = "administrator";

/// What a role is for, and what it allows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RoleSettings {
    /// Shown where a role is chosen.
    #[serde(default)]
    pub description: String,
    /// What its members may do.
    pub permissions: BTreeSet<Permission>,
}

/// A role.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct RoleView {
    /// Never changes.
    pub name: String,
    /// Whether it is one of the three that cannot be changed.
    pub builtin: bool,
    /// What it allows.
    pub settings: RoleSettings,
}

impl Record for RoleView {
    const KIND: &'static str = "role";
    const SEALED: bool = true;
    const WATCHED: bool = false;

    fn id(&self) -> &str {
        &self.name
    }
}

pub(crate) fn builtins() -> [RoleView; 3] {
    let role = |name: &str, description: &str, has: fn(&Permission) -> bool| {
        let permissions = Permission::ALL.iter().copied().filter(has).collect();
        RoleView {
            name: name.into(),
            builtin: true,
            settings: RoleSettings { description: description.into(), permissions },
        }
    };
    [
        role(ADMINISTRATOR, "Does everything.", |_| true),
        role("approver", "Reviews writes, and approves or rejects them.", |it| {
            matches!(it, Permission::ApprovalsRead | Permission::ApprovalsDecide)
        }),
        role("auditor", "Sees settings, write requests and the audit, and changes nothing.", |it| {
            it.name().ends_with(":read")
        }),
    ]
}

pub(crate) async fn find(conn: &mut Conn, name: &str) -> Result<Option<RoleView>> {
    match builtins().into_iter().find(|role| role.name == name) {
        None if check_name(name).is_ok() => Ok(conn.get(name).await?),
        builtin => Ok(builtin),
    }
}

impl Versioned for RoleView {
    fn version(&self) -> String {
        version_of(&self.settings)
    }
}
