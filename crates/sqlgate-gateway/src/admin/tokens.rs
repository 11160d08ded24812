//! Management tokens: bearer secrets for the Admin API, with named permissions and an end.
//!
//! One that a member issues, directly or through another token, is never stronger than that member is now. If
//! they sign in at the identity provider, it works only for as long after a sign-in as a session does: the provider
//! never says that someone has left.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sqlgate_store::{Conn, Record, Tx, random_hex};
use utoipa::ToSchema;

use super::{Actor, Admin, AdminError, Page, Paging, Permission, Result, check_name};
use crate::Gateway;
use crate::control::stored::in_hex;
use crate::members::{authority, vouched_until};
use crate::settings::{Secret, SecretHash};

/// A secret is this, the token's id, `_` and random digits.
const PREFIX: &str = "sqlgate_admin_";
/// The audit, and `created_by`, call a token by this and its name.
const ACTOR_PREFIX: &str = "token:";
const DEFAULT_LIFE: Duration = Duration::from_hours(24 * 90);
const LONGEST_LIFE: Duration = Duration::from_hours(24 * 366);

/// A token to issue.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct TokenRequest {
    /// What the audit calls it.
    pub name: String,
    /// What it may do.
    pub permissions: BTreeSet<Permission>,
    /// The only databases whose write requests it may see and decide. Left out: as for its issuer.
    pub databases: Option<Vec<String>>,
    /// Within a year, and no later than its issuer's. Left out: 90 days from now.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires_at: Option<Timestamp>,
}

/// A token, without its secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TokenView {
    /// Never changes.
    pub id: String,
    /// What the audit calls it.
    pub name: String,
    /// What it may do.
    pub permissions: BTreeSet<Permission>,
    /// The only databases whose write requests it may see and decide.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub databases: Option<Vec<String>>,
    /// Who issued it.
    pub created_by: String,
    /// When.
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    /// When it stops working.
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Timestamp,
    /// For a token of a member who uses single sign-on: from when it does not work until they sign in again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub pauses_at: Option<Timestamp>,
}

/// A new token with its secret, which is never shown again.
#[derive(Clone, Serialize, ToSchema)]
pub struct IssuedToken {
    /// What was issued.
    #[serde(flatten)]
    pub token: TokenView,
    /// What a client sends after `Bearer`.
    pub secret: String,
}

#[derive(Serialize, Deserialize)]
struct StoredToken {
    token: TokenView,
    #[serde(with = "in_hex")]
    hash: SecretHash,
    /// The id of the member whose authority it has.
    member: Option<String>,
}

/// Each request reads its token from the store, so no process needs to reload.
impl Record for StoredToken {
    const KIND: &'static str = "token";
    const SEALED: bool = true;
    const WATCHED: bool = false;

    fn id(&self) -> &str {
        &self.token.id
    }

    fn name(&self) -> &str {
        &self.token.name
    }
}

impl StoredToken {
    /// Who it acts as, less whatever its member has lost since.
    async fn actor(&self, conn: &mut Conn) -> Result<Actor> {
        let TokenView { name, permissions, databases, expires_at, .. } = self.token.clone();
        let (name, expires_at, member) = (format!("{ACTOR_PREFIX}{name}"), Some(expires_at), self.member.clone());
        let issued = Actor { name, permissions, databases, expires_at, member };
        let Some(member) = &self.member else { return Ok(issued) };
        Ok(match authority(conn, member).await? {
            Some(now) => issued.within(&now),
            None => Actor { permissions: BTreeSet::new(), ..issued },
        })
    }

    /// It is shown with what it can do now.
    async fn view(self, conn: &mut Conn) -> Result<TokenView> {
        let Actor { permissions, databases, .. } = self.actor(conn).await?;
        let pauses_at = pauses_at(conn, self.member.as_deref()).await?;
        Ok(TokenView { permissions, databases, pauses_at, ..self.token })
    }
}

/// When a token with the authority of `member` stops working, unless they sign in again.
async fn pauses_at(conn: &mut Conn, member: Option<&str>) -> Result<Option<Timestamp>> {
    match member {
        Some(member) => vouched_until(conn, member).await,
        None => Ok(None),
    }
}

/// The tokens that have the authority of the member with this id.
pub(crate) async fn tokens_of(conn: &mut Conn, member: &str) -> Result<Vec<TokenView>> {
    let all = conn.all::<StoredToken>().await?.into_iter();
    Ok(all.filter(|stored| stored.member.as_deref() == Some(member)).map(|stored| stored.token).collect())
}

/// Revokes the tokens that have the authority of the member with this id, and gives their names.
pub(crate) async fn revoke_tokens_of(tx: &mut Tx, member: &str) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for token in tokens_of(tx, member).await? {
        tx.delete::<StoredToken>(&token.id).await?;
        names.push(token.name);
    }
    Ok(names)
}

/// Revokes the tokens that were issued with `first`, or with one of those, and gives their names.
async fn revoke_descendants(tx: &mut Tx, first: &TokenView) -> Result<Vec<String>> {
    let mut others: Vec<_> = tx.all::<StoredToken>().await?.into_iter().map(|stored| stored.token).collect();
    let mut issuers = vec![first.clone()];
    let mut names = Vec::new();
    while let Some(issuer) = issuers.pop() {
        // An older token was issued with an earlier one of the same name.
        let is_child = |token: &mut TokenView| {
            token.created_by.strip_prefix(ACTOR_PREFIX) == Some(&issuer.name) && token.created_at >= issuer.created_at
        };
        issuers.extend(others.extract_if(.., is_child));
        if issuer.id != first.id {
            tx.delete::<StoredToken>(&issuer.id).await?;
            names.push(issuer.name);
        }
    }
    Ok(names)
}

impl Gateway {
    /// The services for whoever presents `secret`: the configured admin token, or a management token.
    pub async fn admin_by_token(self: &Arc<Self>, secret: &str) -> Result<Admin> {
        let (control, hash) = (self.control()?, SecretHash::of(secret.as_bytes()));
        if control.setup.admin_token.as_ref().is_some_and(|token| token.hash() == hash) {
            return Ok(self.admin(Actor::unlimited("admin-token")));
        }
        let stored = match secret.strip_prefix(PREFIX).and_then(|rest| rest.rsplit_once('_')) {
            Some((id, _)) => control.store.read().await?.get::<StoredToken>(id).await?,
            None => None,
        };
        match stored.filter(|stored| stored.hash == hash) {
            Some(stored) if stored.token.expires_at > Timestamp::now() => {
                let mut conn = control.store.read().await?;
                if pauses_at(&mut conn, stored.member.as_deref()).await?.is_some_and(|at| at <= Timestamp::now()) {
                    return Err(AdminError::Unauthenticated(
                        "the token is paused until its member signs in to the console again. For a script that runs \
                         unattended, issue a token with sqlgate token create."
                            .into(),
                    ));
                }
                Ok(self.admin(stored.actor(&mut conn).await?))
            }
            Some(_) => Err(AdminError::Unauthenticated("the token has expired".into())),
            None => Err(AdminError::Unauthenticated(
                "the token is unknown or revoked. An MCP key does not work here.".into(),
            )),
        }
    }
}

impl Admin {
    /// Tokens by name, expired ones included.
    pub async fn tokens(&self, paging: &Paging) -> Result<Page<TokenView>> {
        self.require(Permission::TokensRead, "token.list")?;
        let (mut conn, mut tokens) = (self.gateway.control()?.store.read().await?, Vec::new());
        for stored in conn.all::<StoredToken>().await? {
            tokens.push(stored.view(&mut conn).await?);
        }
        paging.page(tokens, |token| token.name.clone())
    }

    /// Issues a token that is no stronger than the actor, and ends no later.
    pub async fn create_token(&self, request: TokenRequest) -> Result<IssuedToken> {
        let (action, now) = ("token.create", Timestamp::now());
        self.require(Permission::TokensWrite, action)?;
        let TokenRequest { name, permissions, databases, expires_at } = request;
        check_name(&name)?;
        if permissions.is_empty() {
            return Err(AdminError::invalid("permissions", "must name at least one"));
        }
        let latest = self.actor.expires_at.unwrap_or(now + LONGEST_LIFE);
        let expires_at = expires_at.unwrap_or(latest.min(now + DEFAULT_LIFE));
        if expires_at <= now || expires_at > latest {
            return Err(AdminError::invalid("expiresAt", format!("must be between now and {latest:.0}")));
        }
        let databases = databases.or_else(|| self.actor.databases.clone());
        let (id, created_by) = (format!("token_{}", random_hex(8)), self.actor.name.clone());
        let token =
            TokenView { id, name, permissions, databases, created_by, created_at: now, expires_at, pauses_at: None };
        self.require_covering(&token.permissions, token.databases.as_deref(), action)?;

        let mut change = self.begin(Permission::TokensWrite, action).await?;
        // The request may have been held open while its token was revoked.
        if let Some(issuer) = self.actor.name.strip_prefix(ACTOR_PREFIX)
            && change.tx.named::<StoredToken>(issuer).await?.is_none()
        {
            return Err(AdminError::Unauthenticated("the token has been revoked".into()));
        }
        let known = &change.registry.settings().databases;
        if let Some(name) = token.databases.iter().flatten().find(|name| !known.contains_key(*name)) {
            return Err(AdminError::invalid("databases", format!("there is no database {name:?}")));
        }
        let secret = Secret::generate(&format!("{PREFIX}{}_", token.id));
        change
            .tx
            .put(&StoredToken { token: token.clone(), hash: secret.hash(), member: self.actor.member.clone() })
            .await?;
        change.note("after", &token);
        let pauses_at = pauses_at(&mut change.tx, self.actor.member.as_deref()).await?;
        change.commit().await?;
        Ok(IssuedToken { token: TokenView { pauses_at, ..token }, secret: secret.expose().into() })
    }

    /// Stops the token with this id or name and those issued with it, at once and in every process, and takes them
    /// off the list.
    pub async fn revoke_token(&self, token: &str) -> Result<TokenView> {
        let mut change = self.begin(Permission::TokensWrite, "token.revoke").await?;
        let stored: StoredToken = match change.tx.get(token).await? {
            Some(found) => found,
            None => change.tx.named(token).await?.ok_or_else(|| AdminError::missing("token", token))?,
        };
        let token = stored.view(&mut change.tx).await?;
        self.require_covering(&token.permissions, token.databases.as_deref(), "token.revoke")?;
        change.tx.delete::<StoredToken>(&token.id).await?;
        let descendants = revoke_descendants(&mut change.tx, &token).await?;
        if !descendants.is_empty() {
            change.note("revokedTokens", descendants);
        }
        change.note("before", &token);
        change.commit().await?;
        Ok(token)
    }
}
