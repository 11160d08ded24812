//! What administrators do to roles. Nobody can shape one that allows more than they may do.

use crate::accounts::{Member, RoleSettings, RoleView, role};
use crate::actor::Permission;
use crate::context::{Admin, Change};
use crate::error::{AdminError, Result};
use crate::names::check_name;
use crate::version::Versioned;

const MAX_DESCRIPTION_CHARS: usize = 300;

/// The roles that members can have.
#[derive(Clone, Copy)]
pub struct RoleService<'a> {
    admin: &'a Admin,
}

impl Admin {
    /// The roles that members can have.
    pub fn roles(&self) -> RoleService<'_> {
        RoleService { admin: self }
    }
}

impl RoleService<'_> {
    /// The built-in roles, then the others by name.
    pub async fn list(self) -> Result<Vec<RoleView>> {
        self.admin.require(Permission::MembersRead, "role.list")?;
        let stored = self.admin.store()?.read().await?.all().await?;
        Ok(role::builtins().into_iter().chain(stored).collect())
    }

    /// One role.
    pub async fn get(self, name: &str) -> Result<RoleView> {
        self.admin.require(Permission::MembersRead, "role.show")?;
        let found = role::find(&mut self.admin.store()?.read().await?, name).await?;
        found.ok_or_else(|| AdminError::missing("role", name))
    }

    /// Adds a role that allows nothing that the actor may not do.
    pub async fn create(self, name: &str, settings: RoleSettings) -> Result<RoleView> {
        let mut change = self.admin.begin(Permission::MembersWrite, "role.create").await?;
        check_name(name)?;
        if role::find(&mut change.tx, name).await?.is_some() {
            return Err(sqlgate_store::Error::NameTaken(name.into()).into());
        }
        change.note("after", &settings);
        self.save_role(change, name, settings).await
    }

    /// Replaces a role's settings with what `edit` makes of them. Its members have them from their next request.
    pub async fn edit(self, name: &str, edit: impl FnOnce(&RoleSettings) -> Result<RoleSettings>) -> Result<RoleView> {
        let (mut change, before) = self.begin_on_role(name, "role.edit").await?;
        let after = edit(&before)?;
        change.note_difference(&before, &after);
        self.save_role(change, name, after).await
    }

    /// Removes a role that no member has.
    pub async fn delete(self, name: &str) -> Result<()> {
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
        let mut change = self.admin.begin(Permission::MembersWrite, action).await?;
        let role = role::find(&mut change.tx, name).await?.ok_or_else(|| AdminError::missing("role", name))?;
        if role.builtin {
            return Err(AdminError::ReadOnly(format!("the role {name:?} is built in. Add one of your own instead.")));
        }
        self.admin.require_covering(&role.settings.permissions, None, action)?;
        self.admin.require_version("role", &role.version())?;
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
        self.admin.require_covering(&settings.permissions, None, &change.event().action)?;
        let role = RoleView { name: name.into(), builtin: false, settings };
        change.note("role", name);
        change.tx.put(&role).await?;
        change.commit().await?;
        Ok(role)
    }
}
