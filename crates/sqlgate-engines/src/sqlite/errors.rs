//! SQLite's errors, sorted into classes.

use rusqlite::ffi;

use crate::error::{Class, Error};

/// The code of an ordinary error, such as a view over a table that is gone.
pub(super) const GENERIC: &str = "1";

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let (code, message) = match error {
            rusqlite::Error::SqliteFailure(failure, message) => {
                (failure.extended_code, message.unwrap_or_else(|| failure.to_string()))
            }
            // Its own text would quote the statement, row filters included.
            rusqlite::Error::SqlInputError { error, msg, .. } => (error.extended_code, msg),
            other => return Error::other(other.to_string()),
        };
        let code = i32::from(code);
        let class = match code & 0xff {
            // rusqlite reports any failure of a registered function this way.
            _ if code == ffi::SQLITE_CONSTRAINT_FUNCTION => Class::Other,
            ffi::SQLITE_CONSTRAINT => Class::Constraint,
            ffi::SQLITE_BUSY if code == ffi::SQLITE_BUSY_SNAPSHOT => Class::Conflict,
            ffi::SQLITE_BUSY | ffi::SQLITE_LOCKED => Class::LockTimeout,
            ffi::SQLITE_INTERRUPT => Class::Cancelled,
            ffi::SQLITE_CANTOPEN | ffi::SQLITE_IOERR | ffi::SQLITE_NOTADB => Class::Unavailable,
            ffi::SQLITE_TOOBIG => {
                return Error::new(Class::RowTooLarge, "A value that the query reads or builds is too large")
                    .hint("Leave that column out, or select its length.");
            }
            ffi::SQLITE_NOMEM => return super::heap::exhausted(),
            _ => Class::Other,
        };
        Error::engine(class, code, message)
    }
}
