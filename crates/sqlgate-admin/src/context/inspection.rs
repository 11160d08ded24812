//! Bounds the work that administrators give a database under no key: reading its schema, testing its connection and
//! compiling against it. What they do as a key is admitted under that key's limits instead.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Admin;
use crate::error::{AdminError, Result};

const PERMITS_PER_DATABASE: usize = 2;
const PERMIT_WAIT: Duration = Duration::from_secs(30);

/// Stands for every database at once, as `doctor` examines them. No database can have this name.
pub(crate) const ALL_DATABASES: &str = "*";

/// Stands for connection settings that have not been saved.
pub(crate) const UNSAVED_DATABASE: &str = "";

/// The permits of each database, by its name.
#[derive(Default)]
pub(crate) struct InspectionPermits(Mutex<HashMap<String, Arc<Semaphore>>>);

impl Admin {
    /// Waits until one more inspection of `database` may run. Hold the permit until that ends, and take no other.
    pub(crate) async fn inspection_permit(&self, database: &str) -> Result<OwnedSemaphorePermit> {
        let permits = {
            let mut all = self.administration.inspections.0.lock();
            Arc::clone(all.entry(database.into()).or_insert_with(|| Semaphore::new(PERMITS_PER_DATABASE).into()))
        };
        match tokio::time::timeout(PERMIT_WAIT, permits.acquire_owned()).await {
            Ok(Ok(permit)) => Ok(permit),
            _ => Err(AdminError::Unavailable("other checks of the database are still running. Try again.".into())),
        }
    }
}
