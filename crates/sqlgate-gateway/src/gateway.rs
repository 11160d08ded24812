//! The gateway itself: the current registry, and who a caller is.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::approval::ApprovalRuntime;
use crate::control::Control;
use crate::identity::{Identity, Token};
use crate::monitor::{Counts, Tracer};
use crate::settings::{InvalidSetting, SecretHash, Settings};
use crate::shared_limits::SharedLimits;
use crate::tools::{BUILTINS, ToolListing};
use crate::{Key, Registry, Setup, ToolError, call};

/// How long a stop waits to hand back leases and to export the last traces.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// Serves tool calls for every key and database.
pub struct Gateway {
    registry: ArcSwap<Registry>,
    /// Held while a registry is built from the last one, so that two changes cannot each open a pool.
    applying: Mutex<()>,
    /// Present if there is an admin store.
    pub(crate) control: Option<Control>,
    pub(crate) approvals: ApprovalRuntime,
    /// Present if the limits are kept in Redis.
    pub(crate) shared_limits: Option<Arc<SharedLimits>>,
    pub(crate) counts: Counts,
    pub(crate) tracer: Option<Tracer>,
    /// The tasks behind `shared_limits` and `tracer`, which need no store.
    tasks: TaskTracker,
    stop: CancellationToken,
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
    /// The settings of Redis or of traces cannot be used.
    #[error("{0}")]
    Setting(InvalidSetting),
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

impl Drop for Gateway {
    fn drop(&mut self) {
        self.stop.cancel();
    }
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
            approvals: ApprovalRuntime::default(),
            shared_limits: None,
            counts: Counts::default(),
            tracer: None,
            tasks: TaskTracker::new(),
            stop: CancellationToken::new(),
            identity: Identity::default(),
        })
    }

    /// Starts what talks to Redis and to the collector of traces, where `setup` names them.
    pub(crate) fn connect(&mut self, setup: &Setup) -> Result<(), InvalidSetting> {
        if let Some(url) = &setup.redis {
            let limits = self.shared_limits.insert(SharedLimits::new(url)?);
            self.tasks.spawn(Arc::clone(limits).keep(self.stop.clone()));
        }
        if let Some(traces) = &setup.traces {
            let (tracer, exporter) = traces.open(self.stop.clone())?;
            self.tracer = Some(tracer);
            self.tasks.spawn(exporter);
        }
        Ok(())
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
        self.stop.cancel();
        self.tasks.close();
        tokio::time::timeout(LAST_WORDS, self.tasks.wait()).await.ok();
    }

    /// The tools that `caller` may use. Finding its custom tools reaches the database, and so counts as a call.
    pub async fn tools(&self, caller: &Caller) -> Result<Vec<ToolListing>, ToolError> {
        let key = &caller.key;
        let has_custom_tools = key.custom_tools().next().is_some();
        let custom = match has_custom_tools {
            true => self.admitted(caller, async { Ok(caller.runnable_tools().await) }).await?,
            false => Vec::new(),
        };
        let allowed = BUILTINS.iter().filter(|tool| key.may_call(tool.name));
        let mut listings: Vec<_> = allowed.map(|tool| tool.listing(key.source.dialect())).collect();
        listings.extend(custom.iter().map(|tool| tool.listing()));
        Ok(listings)
    }
}
