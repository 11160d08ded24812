//! The `[sign_in]` table of the configuration.

use std::path::PathBuf;

use serde::Deserialize;
use sqlgate_gateway::identity::{Conditions, check_mappings, check_provider, check_scopes, usual_algorithms};
use sqlgate_gateway::settings::{InvalidSetting, Secret};

use crate::accounts::ADMINISTRATOR;

/// The fields of `[sign_in]`: the OpenID Connect provider of the console.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignInSettings {
    /// Exactly as a token's `iss` has it.
    pub issuer: String,
    /// The console's id at the provider.
    pub client_id: String,
    /// Left out for a public client.
    pub client_secret: Option<Secret>,
    /// What an ID token may be signed with.
    #[serde(default = "usual_algorithms")]
    pub algorithms: Vec<String>,
    /// PEM certificates to trust in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// What to ask for besides `openid`, `email` and `profile`.
    #[serde(default)]
    pub scopes: Vec<String>,
    /// The claim that holds a person's e-mail address.
    #[serde(default = "email")]
    pub email_claim: String,
    /// Takes an address as verified when the provider does not say whether it is.
    #[serde(default)]
    pub assume_verified: bool,
    /// The first that a person matches gives their role.
    pub roles: Vec<RoleMapping>,
}

/// One of `[[sign_in.roles]]`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RoleMapping {
    /// Whom it is for.
    pub when: Conditions,
    /// The name of the role that they get.
    pub role: String,
    /// The only databases whose write requests they may see and decide. Left out: all.
    pub databases: Option<Vec<String>>,
}

impl SignInSettings {
    /// Checks all that can be checked without the provider.
    pub fn check(&self) -> Result<(), InvalidSetting> {
        check_provider(&self.issuer, &self.algorithms)?;
        check_scopes("scopes", &self.scopes)?;
        if self.client_id.trim().is_empty() {
            return Err(InvalidSetting::new("client_id", "must not be empty"));
        }
        let wrongly_limited = |mapping: &RoleMapping| {
            mapping.databases.as_ref().is_some_and(|names| names.is_empty() || mapping.role == ADMINISTRATOR)
        };
        if self.roles.iter().any(wrongly_limited) {
            let message = "databases must name at least one, and cannot be set for an administrator";
            return Err(InvalidSetting::new("roles", message));
        }
        check_mappings("roles", self.roles.iter().map(|mapping| &mapping.when))
    }
}

fn email() -> String {
    "email".into()
}
