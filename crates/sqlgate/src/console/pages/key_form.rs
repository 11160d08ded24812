//! Issuing and editing a key.

use sqlgate_admin::{KeyView, ToolView};
use sqlgate_compiler::GrantRules;
use sqlgate_gateway::settings::{Approval, KeySettings, Policy};

use super::prelude::*;
use super::{databases, keys, picker, policy};

/// Each way of approving, with its label and its help.
const APPROVALS: [(&str, &str, &str); 4] = [
    ("inbox", "Here, in the inbox", "A member decides. The agent is given the link."),
    ("auto", "Here, and the client offers to open it", "Over stdio, the client may ask its user instead."),
    ("elicitation", "Only in the client", "Whoever holds the key can script a yes."),
    ("webhook", "By the approval webhook", "Another system decides."),
];

#[derive(Template)]
#[template(path = "key_form.html")]
struct KeyForm<'a> {
    v: &'a Visit,
    /// Absent for a new one.
    key: Option<&'a KeyView>,
    database: &'a str,
    picker: Html,
    tools: Vec<ToolView>,
    limits: Html,
}

pub fn approval_label(approval: &Approval) -> &'static str {
    APPROVALS.iter().find(|(name, ..)| *name == show::word(approval)).map_or("", |(_, label, _)| label)
}

pub async fn new(v: &mut Visit) -> Outcome {
    v.admin.require(Permission::KeysWrite, "key.create")?;
    let Some(database) = v.form.given("database") else {
        let address = |name: &str| format!("keys/_new?database={}", show::encoded(name));
        return databases::choose(v, "Issue a key", "A key reaches one database. Which?", address).await;
    };
    let blank = KeySettings { database, approval: Approval::Inbox, ..KeySettings::default() };
    if !v.posted {
        fill(&mut v.form, &blank);
    }
    let (picker, rules) = picker::run(v, &blank.database).await;
    if let ("save", Some(rules)) = (v.action(), rules) {
        let result = async { v.admin.keys().create(v.form.get("name"), read(&v.form, rules, &blank)?).await }.await;
        if let Some(key) = v.form.attempt(result) {
            return keys::issued(v, &key);
        }
    }
    form(v, None, &blank.database, picker).await
}

pub async fn edit(v: &mut Visit) -> Outcome {
    v.admin.require(Permission::KeysWrite, "key.edit")?;
    let key = v.admin.keys().get(&v.name()).await?;
    if !v.posted {
        fill(&mut v.form, &key.settings);
        v.show_version(key.version());
    }
    let (picker, rules) = picker::run(v, &key.settings.database).await;
    if let ("save", Some(rules)) = (v.action(), rules) {
        let result = v.editor().keys().edit(&key.id, |before| read(&v.form, rules.clone(), before)).await;
        if v.attempt_save(result, key.version()).is_some() {
            return redirect(format!("{}?done=saved", keys::address(&key.id)));
        }
    }
    form(v, Some(&key), &key.settings.database, picker).await
}

async fn form(v: &Visit, key: Option<&KeyView>, database: &str, picker: picker::View) -> Outcome {
    let tools = if v.may("tools:read") { v.admin.tools().grantable(Some(database)).await? } else { Vec::new() };
    let defaults = if v.may("policy:read") { v.admin.policy().get().await?.effective } else { Policy::default() };
    let (picker, limits) = (picker.render(v), policy::fields(&v.form, &defaults, &[]));
    page(key.map_or("Issue a key", |key| &key.name), &KeyForm { v, key, database, picker, tools, limits })
}

fn expiry_date(settings: &KeySettings) -> String {
    settings.expires_at.map(|at| at.strftime("%F").to_string()).unwrap_or_default()
}

fn fill(form: &mut Form, settings: &KeySettings) {
    form.set("rules", picker::text(&settings.grant_rules()));
    form.set("approval", show::word(&settings.approval));
    form.set("offer", if settings.tools.is_some() { "some" } else { "all" });
    form.set_all("tools", settings.tools.iter().flatten().cloned());
    form.set("allowed_origins", settings.allowed_origins.join("\n"));
    form.set("expires_at", expiry_date(settings));
    policy::fill(form, &settings.policy);
}

/// `before` gives whatever the form has no field for.
fn read(form: &Form, rules: GrantRules, before: &KeySettings) -> Result<KeySettings> {
    if rules.tables.is_empty() {
        return Err(AdminError::invalid("tables", "choose at least one table"));
    }
    let same_day = form.get("expires_at") == expiry_date(before);
    Ok(KeySettings {
        tables: rules.tables,
        write_tables: rules.write_tables,
        deny_columns: rules.deny_columns,
        mask_columns: rules.mask_columns,
        row_filters: rules.row_filters,
        allow_functions: rules.allow_functions,
        tools: (!form.has("offer", "all")).then(|| form.all("tools")),
        approval: form.variant("approval")?.unwrap_or(before.approval),
        allowed_origins: form.lines("allowed_origins"),
        expires_at: if same_day { before.expires_at } else { form.date("expires_at")? },
        policy: policy::read(form)?,
        ..before.clone()
    })
}

impl KeyForm<'_> {
    /// The key's tools that are not on offer, such as a disabled one. Without a box, a save would drop them.
    fn unlisted_tools(&self) -> Vec<String> {
        let mut names = self.v.form.all("tools");
        names.retain(|name| !self.tools.iter().any(|tool| tool.name == *name));
        names
    }
}

/// What a tool does and what granting it risks.
fn tool_badges(tool: &ToolView) -> Html {
    let risk = show::word(&tool.risk);
    html!("{} {}", show::kind(&tool.kind), show::badge(show::tone(&risk), &format!("{} risk", show::capital(&risk))))
}
