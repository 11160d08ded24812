//! Roles, and the choice of permissions that they share with tokens.

use std::collections::BTreeSet;

use sqlgate_admin::{RoleSettings, RoleView};

use super::members::tabs;
use super::prelude::*;

#[derive(Template)]
#[template(path = "roles.html")]
struct List<'a> {
    v: &'a Visit,
    roles: Vec<RoleView>,
}

#[derive(Template)]
#[template(path = "role.html")]
struct RolePage<'a> {
    v: &'a Visit,
    /// Absent for a new one.
    role: Option<&'a RoleView>,
    editable: bool,
}

pub async fn list(v: &mut Visit) -> Outcome {
    page("Roles", &List { v, roles: v.admin.roles().list().await? })
}

pub async fn new(v: &mut Visit) -> Outcome {
    v.admin.require(Permission::MembersWrite, "role.create")?;
    if v.posted {
        let result = async { v.admin.roles().create(v.form.get("name"), settings(&v.form)?).await }.await;
        if v.form.attempt(result).is_some() {
            return redirect("roles?done=saved");
        }
    }
    page("New role", &RolePage { v, role: None, editable: true })
}

pub async fn show(v: &mut Visit) -> Outcome {
    let role = v.admin.roles().get(&v.name()).await?;
    let result = match v.action() {
        "save" => v.editor().roles().edit(&role.name, |_| settings(&v.form)).await.map(|_| Some("saved")),
        "remove" => v.admin.roles().delete(&role.name).await.map(|()| Some("removed")),
        _ => {
            v.show_version(role.version());
            v.form.set("description", &role.settings.description);
            v.form.set_all("permissions", role.settings.permissions.iter().map(ToString::to_string));
            Ok(None)
        }
    };
    if let Some(Some(done)) = v.attempt_save(result, role.version()) {
        return redirect(format!("roles?done={done}"));
    }
    page(&role.name, &RolePage { v, role: Some(&role), editable: !role.builtin && v.may("members:write") })
}

fn settings(form: &Form) -> Result<RoleSettings> {
    Ok(RoleSettings { description: form.get("description").into(), permissions: read_permissions(form)? })
}

/// A checkbox for each permission.
pub fn permissions(form: &Form) -> Html {
    let boxes = Permission::ALL.iter().map(|it| form.checkbox("permissions", it.name(), it.name(), it.description()));
    let (fault, boxes) = (form.fault_line("permissions"), boxes.collect::<Html>());
    html!(r#"<fieldset><legend>Permissions</legend>{}<div class="fields wide">{}</div></fieldset>"#, fault, boxes)
}

pub fn read_permissions(form: &Form) -> Result<BTreeSet<Permission>> {
    let parse = |name: &String| name.parse().map_err(|fault: String| AdminError::invalid("permissions", fault));
    form.all("permissions").iter().map(parse).collect()
}

/// Permissions in a few words.
pub fn summary(permissions: &BTreeSet<Permission>) -> String {
    match permissions.len() {
        all if all == Permission::ALL.len() => "Every permission".into(),
        ..=3 => permissions.iter().map(|permission| permission.name()).collect::<Vec<_>>().join(", "),
        many => show::count(many, "permission"),
    }
}
