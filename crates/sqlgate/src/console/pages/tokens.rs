//! Management tokens for the Admin API.

use jiff::Timestamp;
use sqlgate_admin::{TokenRequest, TokenView};

use super::account::SecretPage;
use super::prelude::*;
use super::{members, roles};

#[derive(Template)]
#[template(path = "tokens.html")]
struct List<'a> {
    v: &'a Visit,
    tokens: Page<TokenView>,
    now: Timestamp,
}

#[derive(Template)]
#[template(path = "token.html")]
struct New<'a> {
    v: &'a Visit,
    reach: Html,
}

impl List<'_> {
    fn is_paused(&self, token: &TokenView) -> bool {
        token.pauses_at.is_some_and(|at| at <= self.now)
    }
}

pub async fn list(v: &mut Visit) -> Outcome {
    if v.action() == "revoke" {
        v.admin.tokens().revoke(v.form.get("token")).await?;
        return redirect("tokens?done=revoked");
    }
    page("API tokens", &List { v, tokens: v.admin.tokens().list(&v.paging()).await?, now: Timestamp::now() })
}

pub async fn new(v: &mut Visit) -> Outcome {
    v.admin.require(Permission::TokensWrite, "token.create")?;
    if v.posted {
        let result = async { v.admin.tokens().create(request(&v.form)?).await }.await;
        if let Some(issued) = v.form.attempt(result) {
            let title = format!("The token {} is ready", issued.token.name);
            let mut text = format!("Send it to {}/api/v1 as Authorization: Bearer TOKEN.", v.base_url);
            if issued.token.pauses_at.is_some() {
                text += " You use single sign-on, so it works only for eight hours after each of your sign-ins.";
            }
            return page(&title, &SecretPage { title: &title, text: &text, secret: &issued.secret, next: "tokens" });
        }
    } else {
        let databases = v.admin.actor.databases.clone();
        members::fill_reach(&mut v.form, databases.as_ref());
    }
    page("New API token", &New { v, reach: members::reach(v).await? })
}

fn request(form: &Form) -> Result<TokenRequest> {
    Ok(TokenRequest {
        name: form.get("name").into(),
        permissions: roles::read_permissions(form)?,
        databases: members::read_reach(form),
        expires_at: form.date("expiresAt")?,
    })
}
