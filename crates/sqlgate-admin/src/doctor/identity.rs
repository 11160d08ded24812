//! Findings about the identity providers, and about each mapping that leads nowhere.

use sqlgate_gateway::identity::{KeyMapping, Provider};

use super::{Finding, Verdict};
use crate::accounts::role;
use crate::context::Administration;
use crate::error::Result;
use crate::oidc::RoleMapping;

pub(super) async fn examine_identity(administration: &Administration) -> Vec<Finding> {
    let gateway = administration.gateway();
    let mut findings = Vec::new();
    if let Some((oauth, provider)) = gateway.admission().oauth().zip(gateway.admission().token_provider()) {
        findings.push(examine_provider(provider, "oauth").await);
        let registry = gateway.registry();
        let exists = |name: &str| registry.settings().keys.iter().any(|key| key.name == name);
        for KeyMapping { key, .. } in oauth.grants.iter().filter(|mapping| !exists(&mapping.key)) {
            let message = format!("There is no key {key:?}, so the people whom its grant matches have no access");
            findings.push(Finding::new(Verdict::Error, "oauth.grants", message));
        }
    }
    if let Some(sign_in) = &administration.setup.sign_in {
        findings.push(examine_provider(&sign_in.provider, "sign_in").await);
        for RoleMapping { role, .. } in &sign_in.settings.roles {
            if has_role(administration, role).await == Ok(false) {
                let message = format!("There is no role {role:?}, so the people who get it cannot sign in");
                findings.push(Finding::new(Verdict::Error, "sign_in.roles", message));
            }
        }
    }
    findings
}

/// Whether the provider's tokens could be checked now.
async fn examine_provider(provider: &Provider, subject: &str) -> Finding {
    match provider.count_usable_keys().await {
        Ok(0) => Finding::new(Verdict::Error, subject, "None of the provider's keys suits the allowed algorithms")
            .advice("Set algorithms to what the provider signs with."),
        Ok(count) => Finding::new(Verdict::Ok, subject, format!("Signing keys of {}: {count}", provider.issuer.name)),
        Err(why) => Finding::new(Verdict::Error, subject, why),
    }
}

async fn has_role(administration: &Administration, name: &str) -> Result<bool> {
    Ok(role::find(&mut administration.store()?.read().await?, name).await?.is_some())
}
