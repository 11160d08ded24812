//! How lately the store was seen. A call runs only on settings that were current within the last second.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use sqlgate_store::Error;
use tokio::sync::watch;

const FRESH: Duration = Duration::from_secs(1);

/// How long a call waits for a store that is slow but has not failed.
const WAIT: Duration = Duration::from_secs(5);

pub(super) struct Health {
    epoch: Instant,
    /// In milliseconds since `epoch`.
    fresh_until: AtomicU64,
    /// Why the last look failed. Each look wakes the calls that wait.
    failure: watch::Sender<Option<Error>>,
}

impl Health {
    pub fn new() -> Self {
        Self { epoch: Instant::now(), fresh_until: AtomicU64::new(0), failure: watch::Sender::new(None) }
    }

    pub fn is_fresh(&self, now: Instant) -> bool {
        self.millis(now) < self.fresh_until.load(Ordering::Acquire)
    }

    /// Notes how a look at the store that began at `started` ended.
    pub fn report(&self, started: Instant, failure: Option<Error>) {
        self.fresh_until.store(if failure.is_some() { 0 } else { self.millis(started + FRESH) }, Ordering::Release);
        match (self.failure.send_replace(failure.clone()), failure) {
            (None, Some(error)) => tracing::error!("calls are refused: {error}"),
            (Some(_), None) => tracing::info!("the admin store is back"),
            _ => {}
        }
    }

    pub fn failure(&self) -> Option<Error> {
        self.failure.borrow().clone()
    }

    /// Waits until the settings are known to have been current a second before `arrived`, or later.
    pub async fn wait(&self, arrived: Instant) -> Result<(), Error> {
        let mut looks = self.failure.subscribe();
        let settled = looks.wait_for(|failure| failure.is_some() || self.is_fresh(arrived));
        match tokio::time::timeout(WAIT, settled).await {
            Ok(Ok(failure)) => failure.clone().map_or(Ok(()), Err),
            _ => Err(Error::Unavailable("it does not answer".into())),
        }
    }

    fn millis(&self, at: Instant) -> u64 {
        u64::try_from(at.saturating_duration_since(self.epoch).as_millis()).unwrap_or(u64::MAX)
    }
}
