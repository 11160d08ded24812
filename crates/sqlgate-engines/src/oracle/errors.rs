//! The server's errors, sorted into classes.

use oracledb::ErrorKind;

use crate::error::{Class, Error};

impl From<oracledb::Error> for Error {
    fn from(error: oracledb::Error) -> Self {
        match error.kind() {
            ErrorKind::DbError(cause) => engine(cause.code(), cause.message()),
            ErrorKind::CallTimeoutExceeded => timed_out(),
            // After any fault of the driver's own, the rest of an answer may still be on the wire.
            _ => Self::unavailable(error.to_string()),
        }
    }
}

pub(super) fn timed_out() -> Error {
    Error::new(Class::Timeout, "The statement was stopped at its time limit")
}

/// Only the first line is kept: from Oracle 23 on, the next ones quote the row.
fn engine(code: usize, message: &str) -> Error {
    let class = match code {
        1013 => Class::Cancelled,
        54 | 2049 | 4021 | 30006 => Class::LockTimeout,
        60 | 4020 | 8177 => Class::Conflict,
        1 | 1400 | 1407 | 2091 | 2290..=2292 => Class::Constraint,
        // The session was ended, the instance is going down, or it has an internal fault.
        22 | 28 | 31 | 45 | 600 | 602 | 603 | 1012 | 1033 | 1034 | 1089 | 1090 | 1092 | 2396 | 3113 | 3114 | 3135 => {
            Class::Unavailable
        }
        _ => Class::Other,
    };
    Error::engine(class, format!("ORA-{code:05}"), message.lines().next().unwrap_or(""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_row_of_a_duplicate_is_left_out() {
        let error = engine(1, "ORA-00001: unique constraint (A.K) violated\nORA-03301: row with column values (S:9)");
        assert_eq!((error.class, error.code.as_deref()), (Class::Constraint, Some("ORA-00001")));
        assert_eq!(error.message, "ORA-00001: unique constraint (A.K) violated");
    }
}
