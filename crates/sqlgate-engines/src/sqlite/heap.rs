//! Counts the memory of each command. SQLite's own limit is one for the whole process, so a query that reached it
//! would also fail every other key's queries, and the admin store.
//!
//! Each command has a guaranteed amount, and borrows the rest from a shared budget. An allocation that the budget
//! cannot cover fails only that command. The command is known from the thread, since each connection has its own.
//!
//! The shared budget is process-wide because SQLite's allocator is: `sqlite3_config` installs one for the whole
//! process, once, and its functions are given no connection.

#![expect(unsafe_code, reason = "SQLite takes an allocator only as C functions")]

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rusqlite::ffi;

use super::stop;
use crate::error::{Class, Error, Result};

/// What a command can always have: enough for its page cache and a sort.
const GUARANTEED_BYTES: usize = 6 << 20;
/// What all commands together can borrow beyond that.
const SHARED_BYTES: usize = 160 << 20;
/// Borrowing in steps keeps most allocations away from the shared counter.
const STEP_BYTES: usize = 256 << 10;
/// Each block is preceded by its size. This is also the alignment that SQLite needs.
const HEADER: usize = size_of::<u64>();

/// How much of [`SHARED_BYTES`] is borrowed now.
static LENT: AtomicUsize = AtomicUsize::new(0);

/// One command's memory, in bytes.
#[derive(Clone, Copy)]
struct Account {
    guaranteed: usize,
    used: usize,
    /// Its part of [`LENT`].
    borrowed: usize,
}

thread_local! {
    /// The account of the command that this thread is running.
    static ACCOUNT: Cell<Option<Account>> = const { Cell::new(None) };
    /// How much the command would have borrowed, when it was last refused.
    static REFUSED: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Does `work` with its memory counted, and with `extra` bytes added to its guaranteed amount. What it leaves
/// allocated, which is the connection's schema and page cache, is no longer counted afterwards.
pub(super) fn counted<T>(extra: usize, work: impl FnOnce() -> Result<T>) -> Result<T> {
    ACCOUNT.set(Some(Account { guaranteed: GUARANTEED_BYTES.saturating_add(extra), used: 0, borrowed: 0 }));
    // rusqlite panics if SQLite has no memory to hand it a value in.
    let outcome = catch_unwind(AssertUnwindSafe(work));
    release(usize::MAX);
    ACCOUNT.set(None);
    match (outcome, REFUSED.take()) {
        (Ok(Ok(value)), _) => Ok(value),
        (_, Some(..=SHARED_BYTES)) => Err(Error::new(Class::Busy, "Other queries are using SQLite's memory")),
        (_, Some(_)) => Err(exhausted()),
        (Ok(Err(error)), None) => Err(error),
        (Err(panic), None) => resume_unwind(panic),
    }
}

/// The error of a command that could never have the memory that it needs.
pub(super) fn exhausted() -> Error {
    Error::other("The query needs more memory than SQLite is given").hint("Read or build fewer large values at once.")
}

/// Memory that a function of ours holds outside SQLite, counted until this is dropped.
#[derive(Default)]
pub(super) struct MemoryReservation(usize);

impl MemoryReservation {
    pub fn of(bytes: usize) -> rusqlite::Result<Self> {
        let refused = || rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_NOMEM), None);
        claim(bytes).then(|| Self(bytes)).ok_or_else(refused)
    }
}

impl Drop for MemoryReservation {
    fn drop(&mut self) {
        release(self.0);
    }
}

/// Adds `bytes` to this thread's account, if it has one. Returns whether they may be allocated.
fn claim(bytes: usize) -> bool {
    let Some(account) = ACCOUNT.get() else { return true };
    // SQLite notices an interrupt only between rows, but a failed allocation at once.
    if bytes >= STEP_BYTES && stop::is_requested() {
        return false;
    }
    settle(account, account.used.saturating_add(bytes))
}

fn release(bytes: usize) {
    if let Some(account) = ACCOUNT.get() {
        settle(account, account.used.saturating_sub(bytes));
    }
}

/// Borrows or gives back, so that the account covers `used`. Returns false if the shared budget cannot cover it.
fn settle(account: Account, used: usize) -> bool {
    let borrowed = used.saturating_sub(account.guaranteed).min(2 * SHARED_BYTES).next_multiple_of(STEP_BYTES);
    let lend = |lent: usize| Some(lent - account.borrowed + borrowed).filter(|lent| *lent <= SHARED_BYTES);
    if borrowed != account.borrowed && LENT.try_update(Relaxed, Relaxed, lend).is_err() {
        REFUSED.set(Some(borrowed));
        return false;
    }
    ACCOUNT.set(Some(Account { used, borrowed, ..account }));
    true
}

/// Has SQLite allocate from the program's allocator, with each query's memory counted. Without this, all of SQLite
/// in the process shares one limit of 1 GiB. It does nothing once SQLite has been used.
///
/// # Safety
///
/// No other thread may be using SQLite.
pub unsafe fn count_sqlite_memory() {
    let methods = ffi::sqlite3_mem_methods {
        xMalloc: Some(allocate),
        xFree: Some(free),
        xRealloc: Some(reallocate),
        xSize: Some(size),
        xRoundup: Some(rounded),
        xInit: Some(start),
        xShutdown: None,
        pAppData: null_mut(),
    };
    // SAFETY: each option has the argument that it is documented to take, and SQLite copies `methods`.
    unsafe {
        ffi::sqlite3_config(ffi::SQLITE_CONFIG_MALLOC, &raw const methods);
        // SQLite's own count takes a lock for each allocation.
        ffi::sqlite3_config(ffi::SQLITE_CONFIG_MEMSTATUS, c_int::from(false));
    }
}

/// The layout of a block of `bytes` with its header.
fn layout(bytes: c_int) -> Option<Layout> {
    Layout::from_size_align(usize::try_from(bytes).ok()? + HEADER, HEADER).ok()
}

extern "C" fn allocate(bytes: c_int) -> *mut c_void {
    let Some(layout) = layout(bytes).filter(|layout| claim(layout.size())) else { return null_mut() };
    // SAFETY: the layout has room for the header, so it is not empty.
    unsafe {
        let start = alloc::alloc(layout);
        if start.is_null() {
            release(layout.size());
            return null_mut();
        }
        start.cast::<c_int>().write(bytes);
        start.add(HEADER).cast()
    }
}

unsafe extern "C" fn size(block: *mut c_void) -> c_int {
    // SAFETY: SQLite passes only blocks that `allocate` gave it, and never null.
    unsafe { block.byte_sub(HEADER).cast::<c_int>().read() }
}

unsafe extern "C" fn free(block: *mut c_void) {
    // SAFETY: as in `size`, so this is the layout that the block was allocated with.
    unsafe {
        if let Some(layout) = layout(size(block)) {
            release(layout.size());
            alloc::dealloc(block.byte_sub(HEADER).cast(), layout);
        }
    }
}

/// Both blocks count while both exist.
unsafe extern "C" fn reallocate(block: *mut c_void, bytes: c_int) -> *mut c_void {
    let moved = allocate(bytes);
    if !moved.is_null() {
        // SAFETY: as in `size`. The blocks are distinct, and each holds at least what is copied.
        unsafe {
            let kept = usize::try_from(size(block).min(bytes)).unwrap_or(0);
            moved.cast::<u8>().copy_from_nonoverlapping(block.cast(), kept);
            free(block);
        }
    }
    moved
}

extern "C" fn rounded(bytes: c_int) -> c_int {
    bytes.saturating_add(7) & !7
}

extern "C" fn start(_: *mut c_void) -> c_int {
    ffi::SQLITE_OK
}
