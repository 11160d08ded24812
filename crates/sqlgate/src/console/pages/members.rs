//! Members: the list, invitations, and one member's role and sessions.

use sqlgate_admin::{Invitation, MemberRequest, MemberSettings, MemberStatus, MemberView, RoleView};

use super::account::{SecretPage, Sessions};
use super::prelude::*;

#[derive(Template)]
#[template(path = "members.html")]
struct List<'a> {
    v: &'a Visit,
    members: Page<MemberView>,
}

#[derive(Template)]
#[template(path = "member.html")]
struct MemberPage<'a> {
    v: &'a Visit,
    /// Absent for an invitation.
    member: Option<&'a MemberView>,
    roles: Vec<RoleView>,
    reach: Html,
    sessions: Html,
}

pub fn tabs(present: &str) -> Html {
    show::tabs(&[("members".into(), "Members"), ("roles".into(), "Roles")], present)
}

fn status(member: &MemberView) -> Html {
    if member.needs_link() { show::badge("warn", "Needs a new link") } else { show::status(&member.status) }
}

pub async fn list(v: &mut Visit) -> Outcome {
    page("Members", &List { v, members: v.admin.members().list(&v.paging()).await? })
}

pub async fn invite(v: &mut Visit) -> Outcome {
    v.admin.require(Permission::MembersWrite, "member.invite")?;
    if v.posted {
        let MemberSettings { name, role, databases, .. } = settings(&v.form);
        let result =
            v.admin.members().invite(MemberRequest { email: v.form.get("email").into(), name, role, databases }).await;
        if let Some(invitation) = v.form.attempt(result) {
            return link_page(v, &invitation);
        }
    } else {
        v.form.set("role", "approver");
        fill_reach(&mut v.form, None);
    }
    let (roles, reach) = (v.admin.roles().list().await?, reach(v).await?);
    page("Invite a member", &MemberPage { v, member: None, roles, reach, sessions: Html::default() })
}

pub async fn show(v: &mut Visit) -> Outcome {
    let member = v.admin.members().get(&v.name()).await?;
    let result = act(v, &member.id).await;
    if let Some(Some(answer)) = v.attempt_save(result, member.version()) {
        return Ok(answer);
    }
    if v.action() != "save" {
        v.show_version(member.version());
        v.form.set("name", &member.settings.name);
        v.form.set("role", &member.settings.role);
        v.form.set("disabled", member.settings.disabled);
        fill_reach(&mut v.form, member.settings.databases.as_ref());
    }
    let sessions = v.admin.members().sessions(&member.id).await?;
    let sessions = Html::of(&Sessions { v, sessions, may_end: v.may("members:write") });
    let (roles, reach) = (v.admin.roles().list().await?, reach(v).await?);
    page(member.label(), &MemberPage { v, member: Some(&member), roles, reach, sessions })
}

async fn act(v: &Visit, id: &str) -> Result<Option<Answer>> {
    let (admin, done) = (&v.admin, |what: &str| Answer::Redirect(format!("members/{id}?done={what}")));
    Ok(Some(match v.action() {
        "save" => v.editor().members().edit(id, |_| Ok(settings(&v.form))).await.map(|_| done("saved"))?,
        "end-session" => {
            admin.members().end_sessions(id, v.form.given("session").as_deref()).await.map(|()| done("signed-out"))?
        }
        "reset" => link_page(v, &admin.members().reset(id).await?)?,
        "remove" => admin.members().delete(id).await.map(|()| Answer::Redirect("members?done=removed".into()))?,
        _ => return Ok(None),
    }))
}

fn settings(form: &Form) -> MemberSettings {
    let named = MemberSettings::new(form.get("name"), form.get("role"));
    MemberSettings { databases: read_reach(form), disabled: form.has("disabled", "true"), ..named }
}

fn link_page(v: &Visit, Invitation { member, link }: &Invitation) -> Outcome {
    let (title, until) =
        (format!("Send this link to {}", member.label()), link.expires_at.strftime("%-d %B, %H:%M UTC"));
    let text = format!("It lets them choose a password. It works once, until {until}. sqlgate sends no mail.");
    page(&title, &SecretPage { title: &title, text: &text, secret: &link.url(&v.base_url), next: "members" })
}

/// The fields that limit a member or a token to some databases.
pub async fn reach(v: &Visit) -> Result<Html> {
    let mut names = v.form.all("databases");
    names.extend(v.admin.actor.databases.iter().flatten().cloned());
    names.extend(super::databases::names(v).await?);
    names.sort();
    names.dedup();
    let boxes: Html = names.iter().map(|name| v.form.checkbox("databases", name, name, "")).collect();
    Ok(html!(
        r#"<fieldset class="stack tight"><legend>Write requests that they may see and decide</legend>{}{}<div class="fields dependent">{}</div>{}</fieldset>"#,
        v.form.radio("reach", "all", "Those of every database", ""),
        v.form.radio("reach", "some", "Only those of some databases", ""),
        boxes,
        v.form.fault_line("databases")
    ))
}

pub fn fill_reach(form: &mut Form, databases: Option<&Vec<String>>) {
    form.set("reach", if databases.is_some() { "some" } else { "all" });
    form.set_all("databases", databases.into_iter().flatten().cloned());
}

pub fn read_reach(form: &Form) -> Option<Vec<String>> {
    (!form.has("reach", "all")).then(|| form.all("databases"))
}
