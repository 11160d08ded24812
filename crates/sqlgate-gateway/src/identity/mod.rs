//! People whom the company's identity provider vouches for with an access token at `/mcp`. sqlgate issues no token,
//! and holds no password of theirs. The console's sign-in checks its ID tokens with the same [`Provider`].

mod claims;
mod issuer;
mod oauth;
mod person;
mod provider;
mod settings;

pub use self::claims::{ClaimSettings, ClaimType, Claims, Conditions, Wanted};
pub use self::issuer::{Issuer, Metadata};
use self::oauth::ResourceServer;
pub use self::oauth::{INSUFFICIENT_SCOPE, INVALID_TOKEN, NO_ACCESS, PROVIDER_UNAVAILABLE, Token};
use self::person::People;
pub use self::person::{Person, normal_email};
pub use self::provider::{Provider, Published, Refusal};
pub use self::settings::{
    KeyMapping, OauthSettings, algorithms, check_mappings, check_provider, check_scopes, usual_algorithms,
};
use crate::{Setup, StartError};

/// What a gateway has of the identity provider.
#[derive(Default)]
pub(crate) struct Identity {
    pub oauth: Option<ResourceServer>,
    pub people: People,
}

impl Identity {
    /// Contacts no provider, so one that is down stops only the people who need it.
    pub fn new(setup: &Setup) -> Result<Identity, StartError> {
        let oauth = setup.oauth.clone().map(|settings| ResourceServer::new(settings, &setup.base_dir));
        Ok(Identity {
            oauth: oauth.transpose().map_err(|fault| StartError::Identity(format!("oauth.{fault}")))?,
            people: People::default(),
        })
    }
}
