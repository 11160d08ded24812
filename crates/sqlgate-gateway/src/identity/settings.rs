//! The `[oauth]` table of the configuration, and the checks that `[sign_in]` shares with it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jsonwebtoken::{Algorithm, AlgorithmFamily};
use serde::{Deserialize, Serialize};

use super::issuer::secure_url;
use super::{ClaimSettings, Conditions};
use crate::settings::InvalidSetting;

/// The fields of `[oauth]`: whose access tokens `/mcp` takes, and what they give.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OauthSettings {
    /// Exactly as a token's `iss` has it.
    pub issuer: String,
    /// What a token's `aud` must hold. A server fills in the URL of its `/mcp` if this is left out.
    pub audience: Option<String>,
    /// What a token may be signed with.
    #[serde(default = "usual_algorithms")]
    pub algorithms: Vec<String>,
    /// Where the signing keys are, for a provider that publishes no metadata.
    pub jwks_url: Option<String>,
    /// PEM certificates to trust in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// What clients are told to ask for.
    #[serde(default)]
    pub scopes: Vec<String>,
    /// What a token must have been granted.
    #[serde(default)]
    pub required_scopes: Vec<String>,
    /// The claim that holds a person's e-mail address.
    #[serde(default = "email")]
    pub email_claim: String,
    /// How each `{{claims.NAME}}` is read. One that is not here is the text of the claim of that name.
    #[serde(default)]
    pub claims: BTreeMap<String, ClaimSettings>,
    /// The first that a token matches gives its key.
    pub grants: Vec<KeyMapping>,
}

/// One of `[[oauth.grants]]`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeyMapping {
    /// Whom it is for.
    pub when: Conditions,
    /// The name of the key whose grant and policy they get.
    pub key: String,
}

/// What a token may be signed with, unless the configuration says otherwise.
pub fn usual_algorithms() -> Vec<String> {
    vec!["RS256".into(), "ES256".into()]
}

fn email() -> String {
    "email".into()
}

impl OauthSettings {
    /// Checks all that can be checked without the provider.
    pub fn check(&self) -> Result<(), InvalidSetting> {
        check_provider(&self.issuer, &self.algorithms)?;
        self.jwks_url.iter().try_for_each(|url| check_url("jwks_url", url))?;
        check_scopes("scopes", &self.scopes)?;
        check_scopes("required_scopes", &self.required_scopes)?;
        if self.audience.as_ref().is_some_and(|audience| audience.trim().is_empty()) {
            return Err(InvalidSetting::new("audience", "must not be empty"));
        }
        check_mappings("grants", self.grants.iter().map(|mapping| &mapping.when))
    }

    /// The scopes that a client should ask for, the required ones first.
    pub fn advertised_scopes(&self) -> Vec<&str> {
        let further = self.scopes.iter().filter(|scope| !self.required_scopes.contains(scope));
        self.required_scopes.iter().chain(further).map(String::as_str).collect()
    }
}

/// The algorithms of these names. None has a shared secret, which a public key could be passed off as.
pub fn algorithms(names: &[String]) -> Result<Vec<Algorithm>, InvalidSetting> {
    let public = |name: &String| name.parse().ok().filter(|it: &Algorithm| it.family() != AlgorithmFamily::Hmac);
    names.iter().map(public).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty()).ok_or_else(|| {
        InvalidSetting::new(
            "algorithms",
            "must be some of RS256, RS384, RS512, PS256, PS384, PS512, ES256, ES384, EdDSA",
        )
    })
}

/// Checks a provider's `issuer` and `algorithms` settings.
pub fn check_provider(issuer: &str, algorithm_names: &[String]) -> Result<(), InvalidSetting> {
    check_url("issuer", issuer)?;
    if issuer.contains(['?', '#']) || issuer.contains("/.well-known/") || issuer != issuer.trim() {
        return Err(InvalidSetting::new("issuer", "must be the provider's URL exactly as its tokens give it in iss"));
    }
    algorithms(algorithm_names).map(drop)
}

fn check_url(field: &'static str, url: &str) -> Result<(), InvalidSetting> {
    secure_url(url).map(drop).ok_or_else(|| InvalidSetting::new(field, "must be an https URL, or http on loopback"))
}

/// Checks that each entry of the setting `field` is one scope.
pub fn check_scopes(field: &'static str, scopes: &[String]) -> Result<(), InvalidSetting> {
    let allowed = |c: char| c.is_ascii_graphic() && c != '"' && c != '\\';
    match scopes.iter().find(|scope| scope.is_empty() || !scope.chars().all(allowed)) {
        Some(scope) => Err(InvalidSetting::new(field, format!("{scope:?} is not one scope. Write [\"a\", \"b\"]."))),
        None => Ok(()),
    }
}

/// Checks that the setting `field` has entries, each with a condition.
pub fn check_mappings<'c>(
    field: &'static str,
    mut all: impl ExactSizeIterator<Item = &'c Conditions>,
) -> Result<(), InvalidSetting> {
    if all.len() == 0 || all.any(Conditions::is_empty) {
        let message = "must have at least one entry, each with a condition such as when = { groups = \"analysts\" }";
        return Err(InvalidSetting::new(field, message));
    }
    Ok(())
}
