//! Stops a connection's command from another thread. The connection is closed afterwards.

#![expect(unsafe_code, reason = "rusqlite sets limits only from the connection's own thread")]

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use rusqlite::{Connection, ffi};

use crate::blocking::Interrupt;

thread_local! {
    static ASKED: OnceCell<Arc<AtomicBool>> = const { OnceCell::new() };
}

/// Whether the connection of this thread has been told to stop.
pub(super) fn is_asked() -> bool {
    ASKED.try_with(|asked| asked.get().is_some_and(|asked| asked.load(Relaxed))).unwrap_or(false)
}

struct Handle(*mut ffi::sqlite3);

// SAFETY: it is used only as `Stopper::interrupt` says.
unsafe impl Send for Handle {}

pub(super) struct Stopper(Arc<Mutex<Option<Handle>>>);

impl Stopper {
    /// It must be dropped before `db`.
    pub fn of(db: &Connection) -> Self {
        // SAFETY: the handle is forgotten before the connection closes.
        Self(Arc::new(Mutex::new(Some(Handle(unsafe { db.handle() })))))
    }

    /// SQLite notices an interrupt only between rows, and one row may have thousands of calls on large values. So the
    /// limits are lowered too, which fails the next read of such a value, and the next LIKE.
    pub fn interrupt(&self) -> Interrupt {
        let (asked, handle) = (ASKED.with(|asked| asked.get_or_init(Arc::default).clone()), Arc::clone(&self.0));
        Arc::new(move || {
            asked.store(true, Relaxed);
            if let Some(Handle(db)) = *handle.lock() {
                // SAFETY: the lock keeps the connection open. Each call only stores one integer, and a limit is a
                // threshold that SQLite is prepared to find passed wherever it looks at it.
                unsafe {
                    ffi::sqlite3_interrupt(db);
                    ffi::sqlite3_limit(db, ffi::SQLITE_LIMIT_LENGTH, 0);
                    ffi::sqlite3_limit(db, ffi::SQLITE_LIMIT_LIKE_PATTERN_LENGTH, 0);
                }
            }
        })
    }
}

impl Drop for Stopper {
    fn drop(&mut self) {
        self.0.lock().take();
    }
}
