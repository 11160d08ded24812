//! The gateway itself: the current registry, and who a caller is.

use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::Mutex;

use crate::approval::Desk;
use crate::control::Control;
use crate::identity::{Identity, Token};
use crate::registry::{Key, Registry};
use crate::settings::{SecretHash, Settings};
use crate::tools::{BUILTINS, ToolListing};
use crate::{ToolError, call};

/// Serves tool calls for every key and database.
pub struct Gateway {
    registry: ArcSwap<Registry>,
    /// Held while a registry is built from the last one, so that two changes cannot each open a pool.
    applying: Mutex<()>,
    /// Present if there is an admin store.
    pub(crate) control: Option<Control>,
    pub(crate) approvals: Desk,
    pub(crate) identity: Identity,
}

/// Why a gateway could not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// The handlers and the list of tools differ.
    #[error("the tool {0} must be both in the list of built-in tools and among the handlers")]
    Tools(&'static str),
    /// The admin store could not be read.
    #[error(transparent)]
    Store(#[from] sqlgate_store::Error),
    /// A webhook's settings cannot be used.
    #[error("{0}")]
    Webhook(String),
    /// The identity provider's settings cannot be used.
    #[error("{0}")]
    Identity(String),
}

/// What a transport knows of who is calling. It is kept for a connection, and resolved for each call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Credential {
    /// A secret that a client presented.
    Secret(SecretHash),
    /// A key's name or id, given by someone who may act as any key: a shell or an administrator.
    Named(String),
    /// A person's access token, from [`Gateway::verify_token`].
    Token(Token),
}

/// Who makes one call, as the settings stand at that moment.
#[derive(Clone)]
pub struct Caller {
    /// The key whose grant and limits apply.
    pub key: Arc<Key>,
}

impl Gateway {
    /// A gateway that serves `settings` with no store. It connects to a database only when a call needs it.
    pub fn new(settings: Settings) -> Result<Gateway, StartError> {
        call::check_handlers()?;
        let registry = ArcSwap::from_pointee(Registry::build(settings, &Registry::default()));
        Ok(Gateway {
            registry,
            applying: Mutex::new(()),
            control: None,
            approvals: Desk::default(),
            identity: Identity::default(),
        })
    }

    /// Serves `settings` from the next call on. Unchanged databases keep their pools and schemas, and keys their
    /// limiters. An entry that cannot be used closes only the keys that depend on it.
    pub fn apply(&self, settings: Settings) {
        let _applying = self.applying.lock();
        self.registry.store(Arc::new(Registry::build(settings, &self.registry())));
    }

    /// What is being served now.
    pub fn registry(&self) -> Arc<Registry> {
        self.registry.load_full()
    }

    /// Finds the key of `credential`, if it is valid now.
    pub fn authenticate(&self, credential: &Credential) -> Result<Caller, ToolError> {
        let key = match credential {
            Credential::Token(token) => self.key_of_token(token)?,
            _ => self.registry.load().key(credential)?,
        };
        Ok(Caller { key })
    }

    /// Lets the commits under way finish, closes every database's connections, and waits briefly for cancelled
    /// statements to stop. Then stores the audit events that are still in memory.
    pub async fn close(&self) {
        self.approvals.close().await;
        futures_util::future::join_all(self.registry().sources().map(|source| source.database().close())).await;
        if let Some(control) = &self.control {
            control.close().await;
        }
    }

    /// The tools that `caller` may use.
    pub fn tools(&self, caller: &Caller) -> Vec<ToolListing> {
        let key = &caller.key;
        let allowed = BUILTINS.iter().filter(|tool| key.may_call(tool.name));
        allowed.map(|tool| tool.listing(key.source.dialect())).collect()
    }
}
