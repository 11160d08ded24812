//! Signing in, and following a link that stands in for a password.

use axum::response::{IntoResponse, Redirect};
use sqlgate_admin::{LinkPurpose, MIN_PASSWORD_CHARS, ProviderReply, SignIn};
use sqlgate_gateway::settings::Secret;

use super::prelude::*;

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignInPage<'a> {
    g: &'a Guest,
    claimed: bool,
    wants_code: bool,
}

#[derive(Template)]
#[template(path = "welcome.html")]
struct Welcome<'a> {
    g: &'a Guest,
    /// Whose password is chosen, unless this is the first administrator's.
    email: Option<String>,
}

/// Where to go once signed in. It is put after the console's own path, so it cannot lead elsewhere.
fn next(g: &Guest) -> String {
    let next = g.form.get("next");
    let plain = next.starts_with(|c: char| c.is_ascii_lowercase()) && next.bytes().all(|byte| byte.is_ascii_graphic());
    if plain { next } else { "overview" }.into()
}

/// What is said under a field for a new password.
pub fn password_rule() -> String {
    format!("At least {MIN_PASSWORD_CHARS} characters.")
}

pub async fn sign_in(g: &mut Guest) -> Outcome {
    if g.posted {
        let result = g.sign_in.sign_in(g.form.get("email"), g.form.raw("password")).await;
        match g.form.attempt(result) {
            Some(SignIn::Done(secret)) => return Ok(Answer::Session(secret, next(g))),
            Some(SignIn::NeedsCode(secret)) => return Ok(Answer::Session(secret, g.query_at("sign-in/code", &[]))),
            None => {}
        }
    } else if g.sign_in.resume(&g.cookie, true).await?.is_some() {
        return redirect(next(g));
    }
    page("Sign in", &SignInPage { g, claimed: g.sign_in.is_claimed().await?, wants_code: false })
}

pub async fn code(g: &mut Guest) -> Outcome {
    if g.posted {
        let result = g.sign_in.give_code(&g.cookie, g.form.get("code")).await;
        if let Some(secret) = g.form.attempt(result) {
            return Ok(Answer::Session(secret, next(g)));
        }
    }
    page("Sign in", &SignInPage { g, claimed: true, wants_code: true })
}

/// Sends the browser to the identity provider.
pub async fn provider(g: &mut Guest) -> Outcome {
    let url = g.sign_in.go_to_provider(&g.cookie, &redirect_uri(g), &next(g)).await?;
    Ok(Answer::Raw(Redirect::to(url.as_str()).into_response()))
}

/// Where the identity provider sends it back to.
pub async fn callback(g: &mut Guest) -> Outcome {
    let [state, code, issuer, error] = ["state", "code", "iss", "error"].map(|name| g.form.raw(name));
    let reply = ProviderReply { state, code, issuer, error };
    let (secret, next) = g.sign_in.return_from_provider(&g.cookie, &redirect_uri(g), reply).await?;
    Ok(Answer::Session(secret, next))
}

fn redirect_uri(g: &Guest) -> String {
    format!("{}/sign-in/callback", g.base_url)
}

pub async fn welcome(g: &mut Guest) -> Outcome {
    let token = Secret::new(g.form.get("token"));
    let email = match g.sign_in.link(&token).await? {
        LinkPurpose::Enter(_) => return Ok(Answer::Session(g.sign_in.enter(&token).await?, next(g))),
        LinkPurpose::Password(email) => Some(email),
        LinkPurpose::Claim => None,
    };
    if g.posted {
        let password = g.form.raw("password");
        let result = match email {
            Some(_) => g.sign_in.choose_password(&token, password).await,
            None => g.sign_in.claim(&token, g.form.get("email"), g.form.get("name"), password).await,
        };
        if let Some(secret) = g.form.attempt(result) {
            return Ok(Answer::Session(secret, next(g)));
        }
    }
    page("Welcome", &Welcome { g, email })
}
