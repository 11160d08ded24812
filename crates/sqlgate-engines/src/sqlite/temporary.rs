//! Bounds the temporary files into which sorts, `DISTINCT` and materialized subqueries spill. They lie on sqlgate's
//! own disk, and SQLite has no limit for them. So connections use a copy of the system's
//! [VFS](https://sqlite.org/vfs.html) that counts how far each such file has grown.
//!
//! As in [`heap`](super::heap), each command has a guaranteed amount and borrows the rest from a shared budget. That
//! budget is process-wide because SQLite has one list of VFSes and one temporary directory for the whole process.

#![expect(unsafe_code, reason = "SQLite takes a VFS only as C functions")]

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};
use std::ptr::null;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rusqlite::ffi;

use crate::error::{Class, Error, Result};

const NAME: &CStr = c"sqlgate";

/// What a command can always have.
const GUARANTEED_BYTES: u64 = 16 << 20;
/// What all commands together can borrow beyond that, unless the database is large.
const SHARED_BYTES: u64 = 256 << 20;
/// A sort of a whole table takes its size, and as much again while it merges.
const DATABASE_COPIES: u64 = 2;

/// How much all commands together have borrowed now.
static LENT: AtomicU64 = AtomicU64::new(0);

// A connection does all its work on one thread.
thread_local! {
    /// The size of this thread's open temporary files.
    static USED: Cell<u64> = const { Cell::new(0) };
    /// How far this thread's command may raise `LENT`.
    static CEILING: Cell<u64> = const { Cell::new(SHARED_BYTES) };
    /// How much the command would have borrowed, when it was last refused.
    static REFUSED: Cell<Option<u64>> = const { Cell::new(None) };
}

/// Does `work` on a database of this size, and explains its failure if it was refused space.
pub(super) fn counted<T>(database_bytes: u64, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let ceiling = database_bytes.saturating_mul(DATABASE_COPIES).max(SHARED_BYTES);
    CEILING.set(ceiling);
    match (work(), REFUSED.take()) {
        (Err(_), Some(wanted)) if wanted <= ceiling => {
            Err(Error::new(Class::Busy, "Other queries are using SQLite's temporary disk space"))
        }
        (Err(_), Some(_)) => Err(Error::other("The query needs more temporary disk space than SQLite is given")
            .hint("Sort, group or deduplicate fewer rows, or narrower ones.")),
        (result, _) => result,
    }
}

fn borrowed(used: u64) -> u64 {
    used.saturating_sub(GUARANTEED_BYTES)
}

fn claim(bytes: u64) -> bool {
    let used = USED.get().saturating_add(bytes);
    let more = borrowed(used) - borrowed(USED.get());
    let lend = |lent: u64| lent.checked_add(more).filter(|lent| *lent <= CEILING.get());
    if more > 0 && LENT.try_update(Relaxed, Relaxed, lend).is_err() {
        REFUSED.set(Some(borrowed(used)));
        return false;
    }
    USED.set(used);
    true
}

fn release(bytes: u64) {
    let before = USED.replace(USED.get().saturating_sub(bytes));
    LENT.fetch_sub(borrowed(before) - borrowed(USED.get()), Relaxed);
}

#[repr(C)]
struct Vfs {
    base: ffi::sqlite3_vfs,
    system: *mut ffi::sqlite3_vfs,
    /// Where a file's `Counter` lies: after the system's own record of the file.
    counter_offset: usize,
}

/// A temporary file's `pMethods` points to this.
#[repr(C)]
struct Counter {
    methods: ffi::sqlite3_io_methods,
    system: *const ffi::sqlite3_io_methods,
    bytes: u64,
}

/// The name to open a connection with.
pub(super) fn vfs() -> Result<&'static CStr> {
    static REGISTERED: OnceLock<bool> = OnceLock::new();
    let registered = *REGISTERED.get_or_init(|| register() == Some(ffi::SQLITE_OK));
    registered.then_some(NAME).ok_or_else(|| Error::unavailable("SQLite could not be initialized"))
}

fn register() -> Option<c_int> {
    // SAFETY: a registered VFS lives as long as the process, as the leaked one does. `pNext` is not copied, since
    // SQLite changes it under a lock of its own; no other field ever changes.
    unsafe {
        let system = std::ptr::NonNull::new(ffi::sqlite3_vfs_find(null()))?.as_ptr();
        let counter_offset = usize::try_from((*system).szOsFile).ok()?.next_multiple_of(align_of::<Counter>());
        macro_rules! with_system_fields {
            ($($field:ident)*) => {
                ffi::sqlite3_vfs {
                    iVersion: (*system).iVersion.min(2),
                    szOsFile: c_int::try_from(counter_offset + size_of::<Counter>()).ok()?,
                    zName: NAME.as_ptr(),
                    xOpen: Some(open),
                    $($field: (*system).$field,)*
                    ..std::mem::zeroed()
                }
            };
        }
        let base = with_system_fields!(
            mxPathname pAppData xDelete xAccess xFullPathname xDlOpen xDlError xDlSym xDlClose xRandomness xSleep
            xCurrentTime xGetLastError xCurrentTimeInt64
        );
        Some(ffi::sqlite3_vfs_register(Box::into_raw(Box::new(Vfs { base, system, counter_offset })).cast(), 0))
    }
}

unsafe extern "C" fn open(
    vfs: *mut ffi::sqlite3_vfs,
    name: ffi::sqlite3_filename,
    file: *mut ffi::sqlite3_file,
    flags: c_int,
    out_flags: *mut c_int,
) -> c_int {
    // A statement's journal is temporary too, but holds no more than the pages that an approved write changes.
    let is_counted = name.is_null() && flags & ffi::SQLITE_OPEN_SUBJOURNAL == 0;
    // SAFETY: `vfs` is the one that `register` made. `file` has `szOsFile` bytes, so there is room for the counter,
    // is aligned to 8, and stays where it is until it is closed.
    unsafe {
        let vfs = vfs.cast::<Vfs>();
        let Some(open) = (*(*vfs).system).xOpen else { return ffi::SQLITE_CANTOPEN };
        let code = open((*vfs).system, name, file, flags, out_flags);
        if code == ffi::SQLITE_OK && is_counted {
            let system = (*file).pMethods;
            // Version 1 has no memory mapping, through which a file could grow uncounted.
            let methods = ffi::sqlite3_io_methods { iVersion: 1, xWrite: Some(write), xClose: Some(close), ..*system };
            let counter = file.byte_add((*vfs).counter_offset).cast::<Counter>();
            counter.write(Counter { methods, system, bytes: 0 });
            (*file).pMethods = counter.cast();
        }
        code
    }
}

unsafe extern "C" fn write(file: *mut ffi::sqlite3_file, data: *const c_void, length: c_int, offset: i64) -> c_int {
    let end = offset.saturating_add(length.into()).unsigned_abs();
    // SAFETY: only a file whose `pMethods` is a counter has this method, and one thread uses it at a time.
    unsafe {
        let counter = (*file).pMethods.cast::<Counter>().cast_mut();
        if end > (*counter).bytes {
            if !claim(end - (*counter).bytes) {
                return ffi::SQLITE_FULL;
            }
            (*counter).bytes = end;
        }
        (*(*counter).system).xWrite.map_or(ffi::SQLITE_IOERR_WRITE, |write| write(file, data, length, offset))
    }
}

unsafe extern "C" fn close(file: *mut ffi::sqlite3_file) -> c_int {
    // SAFETY: as in `write`.
    unsafe {
        let Counter { system, bytes, .. } = (*file).pMethods.cast::<Counter>().read();
        (*file).pMethods = system;
        let code = (*system).xClose.map_or(ffi::SQLITE_OK, |close| close(file));
        release(bytes);
        code
    }
}
