//! Stops a connection's command from another thread. The connection is closed afterwards.

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rusqlite::Connection;

use crate::blocking::Interrupt;

thread_local! {
    static STOP_REQUESTED: OnceCell<Arc<AtomicBool>> = const { OnceCell::new() };
}

/// Whether the connection of this thread has been told to stop.
pub(super) fn is_requested() -> bool {
    STOP_REQUESTED
        .try_with(|requested| requested.get().is_some_and(|requested| requested.load(Relaxed)))
        .unwrap_or(false)
}

/// `sqlite3_interrupt` is the only call that another thread may make on a connection. SQLite notices it only between
/// rows, so [`super::row_cost`] bounds what one row can take.
pub(super) fn interrupt(db: &Connection) -> Interrupt {
    let requested = STOP_REQUESTED.with(|requested| requested.get_or_init(Arc::default).clone());
    let handle = db.get_interrupt_handle();
    Arc::new(move || {
        requested.store(true, Relaxed);
        handle.interrupt();
    })
}
