//! Roles: named sets of permissions. Three are built in, and administrators add others.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use sqlgate_store::{Conn, Record};
use utoipa::ToSchema;

use super::member::Member;
use crate::admin::{Admin, AdminError, Change, Permission, Result, Versioned, check_name};

/// The role that has every permission.
pub const ADMINISTRATOR: &str = "administrator";

const MAX_DESCRIPTION_CHARS: usize = 300;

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

fn builtins() -> [RoleView; 3] {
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

pub(super) async fn find(conn: &mut Conn, name: &str) -> Result<Option<RoleView>> {
    match builtins().into_iter().find(|role| role.name == name) {
        None if check_name(name).is_ok() => Ok(conn.get(name).await?),
        builtin => Ok(builtin),
    }
}

impl Admin {
    /// The built-in roles, then the others by name.
    pub async fn roles(&self) -> Result<Vec<RoleView>> {
        self.require(Permission::MembersRead, "role.list")?;
        let stored = self.gateway.control()?.store.read().await?.all().await?;
        Ok(builtins().into_iter().chain(stored).collect())
    }

    /// One role.
    pub async fn role(&self, name: &str) -> Result<RoleView> {
        self.require(Permission::MembersRead, "role.show")?;
        let found = find(&mut self.gateway.control()?.store.read().await?, name).await?;
        found.ok_or_else(|| AdminError::missing("role", name))
    }

    /// Adds a role that allows nothing that the actor may not do.
    pub async fn create_role(&self, name: &str, settings: RoleSettings) -> Result<RoleView> {
        let mut change = self.begin(Permission::MembersWrite, "role.create").await?;
        check_name(name)?;
        if find(&mut change.tx, name).await?.is_some() {
            return Err(sqlgate_store::Error::NameTaken(name.into()).into());
        }
        change.note("after", &settings);
        self.save_role(change, name, settings).await
    }

    /// Replaces a role's settings with what `edit` makes of them. Its members have them from their next request.
    pub async fn edit_role(
        &self,
        name: &str,
        edit: impl FnOnce(&RoleSettings) -> Result<RoleSettings>,
    ) -> Result<RoleView> {
        let (mut change, before) = self.begin_on_role(name, "role.edit").await?;
        let after = edit(&before)?;
        change.note_difference(&before, &after);
        self.save_role(change, name, after).await
    }

    /// Removes a role that no member has.
    pub async fn delete_role(&self, name: &str) -> Result<()> {
        let (mut change, before) = self.begin_on_role(name, "role.delete").await?;
        if let Some(member) = change.tx.all::<Member>().await?.iter().find(|member| member.settings.role == name) {
            return Err(AdminError::Conflict(format!("{} has this role. Give them another first.", member.email)));
        }
        change.note("role", name);
        change.note("before", &before);
        change.tx.delete::<RoleView>(name).await?;
        change.commit().await
    }

    async fn begin_on_role(&self, name: &str, action: &str) -> Result<(Change<'_>, RoleSettings)> {
        let mut change = self.begin(Permission::MembersWrite, action).await?;
        let role = find(&mut change.tx, name).await?.ok_or_else(|| AdminError::missing("role", name))?;
        if role.builtin {
            return Err(AdminError::ReadOnly(format!("the role {name:?} is built in. Add one of your own instead.")));
        }
        self.require_covering(&role.settings.permissions, None, action)?;
        self.require_version("role", &role.version())?;
        Ok((change, role.settings))
    }

    async fn save_role(&self, mut change: Change<'_>, name: &str, settings: RoleSettings) -> Result<RoleView> {
        if settings.permissions.is_empty() {
            return Err(AdminError::invalid("permissions", "must name at least one"));
        }
        if settings.description.chars().count() > MAX_DESCRIPTION_CHARS {
            return Err(AdminError::invalid(
                "description",
                format!("must be {MAX_DESCRIPTION_CHARS} characters or fewer"),
            ));
        }
        // A role's members may reach any database, so whoever shapes it must too.
        self.require_covering(&settings.permissions, None, &change.event().action)?;
        let role = RoleView { name: name.into(), builtin: false, settings };
        change.note("role", name);
        change.tx.put(&role).await?;
        change.commit().await?;
        Ok(role)
    }
}
