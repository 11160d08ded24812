//! The memory that large requests may take together. No key gets all of it, so one cannot keep the others waiting.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Part of a [`Room`], given back when it is dropped.
pub(super) type Portion = [OwnedSemaphorePermit; 2];

pub(super) struct Room {
    for_a_key: usize,
    all: Arc<Semaphore>,
    keys: Mutex<HashMap<String, Weak<Semaphore>>>,
}

impl Room {
    pub fn new(for_a_key: usize, for_all: usize) -> Self {
        Self { for_a_key, all: Arc::new(Semaphore::new(for_all)), keys: Mutex::default() }
    }

    /// Waits in the key's own queue first, so that the common one holds no more than its part.
    pub async fn take(&self, key: &str, bytes: usize) -> Option<Portion> {
        let bytes = u32::try_from(bytes).ok()?;
        let own = self.of(key).acquire_many_owned(bytes).await.ok()?;
        Some([own, Arc::clone(&self.all).acquire_many_owned(bytes).await.ok()?])
    }

    pub fn try_take(&self, key: &str, bytes: usize) -> Option<Portion> {
        let take = |from: Arc<Semaphore>| from.try_acquire_many_owned(u32::try_from(bytes).ok()?).ok();
        Some([take(self.of(key))?, take(Arc::clone(&self.all))?])
    }

    fn of(&self, key: &str) -> Arc<Semaphore> {
        let mut keys = self.keys.lock();
        keys.get(key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let own = Arc::new(Semaphore::new(self.for_a_key));
            keys.retain(|_, own| own.strong_count() > 0);
            keys.insert(key.into(), Arc::downgrade(&own));
            own
        })
    }
}
