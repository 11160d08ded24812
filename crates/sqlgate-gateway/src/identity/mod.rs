//! People whom the company's identity provider vouches for: with an access token at `/mcp`, or by signing in to the
//! console. sqlgate issues no token, and holds no password of theirs.

mod claims;
mod issuer;
mod oauth;
mod oidc;
mod person;
mod provider;
mod settings;

pub(crate) use self::claims::Claims;
pub use self::claims::{ClaimSettings, ClaimType, Conditions, Wanted};
pub(crate) use self::oauth::ResourceServer;
pub use self::oauth::{INSUFFICIENT_SCOPE, INVALID_TOKEN, NO_ACCESS, PROVIDER_UNAVAILABLE, Token};
pub(crate) use self::oidc::{Attempt, RelyingParty};
pub(crate) use self::person::People;
pub use self::person::Person;
pub use self::settings::{KeyMapping, OauthSettings, RoleMapping, SignInSettings};
use crate::doctor::{Finding, Verdict};
use crate::{Gateway, Setup, StartError};

/// What a gateway has of the identity provider.
#[derive(Default)]
pub(crate) struct Identity {
    pub oauth: Option<ResourceServer>,
    pub sign_in: Option<RelyingParty>,
    pub people: People,
}

impl Identity {
    /// Contacts no provider, so one that is down stops only the people who need it.
    pub fn new(setup: &Setup) -> Result<Identity, StartError> {
        let within = |table: &'static str| move |fault| StartError::Identity(format!("{table}.{fault}"));
        let oauth = setup.oauth.clone().map(|settings| ResourceServer::new(settings, &setup.base_dir));
        let sign_in = setup.sign_in.clone().map(|settings| RelyingParty::new(settings, &setup.base_dir));
        Ok(Identity {
            oauth: oauth.transpose().map_err(within("oauth"))?,
            sign_in: sign_in.transpose().map_err(within("sign_in"))?,
            people: People::default(),
        })
    }
}

impl Gateway {
    /// Reports on the providers, and on each mapping that leads nowhere.
    pub(crate) async fn examine_identity(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        if let Some(oauth) = &self.identity.oauth {
            findings.push(oauth.provider.examine("oauth").await);
            let registry = self.registry();
            let exists = |name: &str| registry.settings().keys.iter().any(|key| key.name == name);
            for KeyMapping { key, .. } in oauth.settings.grants.iter().filter(|mapping| !exists(&mapping.key)) {
                let message = format!("There is no key {key:?}, so the people whom its grant matches have no access");
                findings.push(Finding::new(Verdict::Error, "oauth.grants", message));
            }
        }
        if let Some(sign_in) = &self.identity.sign_in {
            findings.push(sign_in.provider.examine("sign_in").await);
            for RoleMapping { role, .. } in &sign_in.settings.roles {
                if self.has_role(role).await == Ok(false) {
                    let message = format!("There is no role {role:?}, so the people who get it cannot sign in");
                    findings.push(Finding::new(Verdict::Error, "sign_in.roles", message));
                }
            }
        }
        findings
    }
}
