//! Disk space that is set aside beside a SQLite store, so that the audit can be pruned on a full disk.
//!
//! Deleting rows takes space too: SQLite writes the change to its write-ahead log first, and cannot reuse that log
//! until it has copied all of it into the main file. The reserve is a file that only takes up that much space, and is
//! deleted when the space is needed.

use std::fs;
use std::path::{Path, PathBuf};

use fs4::FileExt;

use crate::master_key::private_file;
use crate::sql::params;
use crate::{Result, Store, StoreOptions};

/// Enough to copy a whole log into the main file, and then for a new log.
const RESERVE_BYTES: u64 = 16 << 20;

/// The reserve leaves this much of the disk free, since the log grows to 1,000 pages of 8 KiB before it is reused.
const LOG_BYTES: u64 = 10 << 20;

/// With less than this, the files that SQLite keeps beside an open store cannot be made.
const OPENING_BYTES: u64 = 1 << 20;

/// The store shrinks by 2 MiB in each step, which fits in the log.
const SHRINK_STEP: &str = "PRAGMA incremental_vacuum(256)";
const SHRINK_STEPS: usize = 16;

struct Reserve {
    path: PathBuf,
}

impl Reserve {
    fn beside(store: &Path) -> Self {
        Self { path: store.with_extension("reserve") }
    }

    fn bytes(&self) -> u64 {
        fs::metadata(&self.path).map_or(0, |file| file.len())
    }

    fn free_bytes(&self) -> Option<u64> {
        fs4::available_space(self.path.parent()?).ok()
    }

    fn release_if_less_free_than(&self, needed: u64) {
        if self.bytes() > 0
            && self.free_bytes().is_some_and(|free| free < needed)
            && let Err(error) = fs::remove_file(&self.path)
        {
            tracing::warn!(%error, path = %self.path.display(), "the reserved disk space could not be released");
        }
    }

    /// Takes as much of the reserve as the disk can spare, and says whether that is all of it.
    fn fill(&self) -> bool {
        let held = self.bytes();
        if held >= RESERVE_BYTES {
            return true;
        }
        let spare = self.free_bytes().unwrap_or(0).saturating_sub(LOG_BYTES);
        let wanted = RESERVE_BYTES.min(held + spare);
        let allocate = || FileExt::allocate(&private_file().create(true).truncate(false).open(&self.path)?, wanted);
        if wanted > held
            && let Err(error) = allocate()
        {
            tracing::warn!(%error, path = %self.path.display(), "disk space could not be reserved");
        }
        self.bytes() >= RESERVE_BYTES
    }
}

impl StoreOptions {
    /// Gives up the reserved space if the disk is too full to open the store. Call it only in order to prune.
    pub fn make_room_to_open(&self) {
        if self.url.is_none() {
            Reserve::beside(&self.sqlite_path()).release_if_less_free_than(OPENING_BYTES);
        }
    }
}

impl Store {
    /// Sets aside the space that pruning needs, as far as the disk can spare it. Says whether all of it is set aside.
    pub fn reserve_space(&self) -> bool {
        self.file().is_none_or(|store| Reserve::beside(store).fill())
    }

    /// Gives up the reserved space if the disk is nearly full.
    pub(crate) fn release_reserve_if_needed(&self) {
        if let Some(store) = self.file() {
            Reserve::beside(store).release_if_less_free_than(RESERVE_BYTES);
        }
    }

    /// Sets the space aside again after pruning. If the disk lacks it, the store gives back pages that are now free.
    pub(crate) async fn restore_reserve(&self) -> Result<()> {
        for _ in 0..SHRINK_STEPS {
            if self.reserve_space() {
                break;
            }
            let mut tx = self.write().await?;
            tx.query(SHRINK_STEP, params![]).await?;
            tx.commit().await?;
            self.read().await?.query("PRAGMA wal_checkpoint(TRUNCATE)", params![]).await?;
        }
        Ok(())
    }
}
