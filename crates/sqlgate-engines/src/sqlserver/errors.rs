//! The server's errors, sorted into classes.

use tiberius::error::Error as TdsError;
use tracing::instrument::{WithDispatch, WithSubscriber};
use tracing::subscriber::NoSubscriber;

use crate::error::{Class, Error};

/// From this severity on, the server closes the connection.
const FATAL: u8 = 20;

/// What follows these words in a message quotes a row.
const QUOTING: [&str; 2] = [" The duplicate key value is", " Truncated value:"];

/// Runs `work` with logging off, since `tiberius` logs the server's messages and rows with their values.
pub(super) fn without_logging<F: Future>(work: F) -> WithDispatch<F> {
    static SILENCE: std::sync::LazyLock<tracing::Dispatch> = std::sync::LazyLock::new(|| NoSubscriber::new().into());
    work.with_subscriber(SILENCE.clone())
}

impl From<TdsError> for Error {
    fn from(error: TdsError) -> Self {
        match error {
            TdsError::Server(token) => {
                let class = if token.class() >= FATAL { Class::Unavailable } else { class(token.code()) };
                let end = QUOTING.iter().filter_map(|words| token.message().find(words)).min();
                Self::engine(class, token.code(), &token.message()[..end.unwrap_or(token.message().len())])
            }
            TdsError::Encoding(_) | TdsError::Utf8 | TdsError::Utf16 => {
                Self::other("A value is not valid text in its column's code page")
                    .hint("Cast the column to NVARCHAR or VARBINARY.")
            }
            TdsError::Io { message, .. } => std::io::Error::other(message).into(),
            other => Self::unavailable(other.to_string()),
        }
    }
}

fn class(code: u32) -> Class {
    match code {
        1222 => Class::LockTimeout,
        1205 | 3960 | 3961 | 41301 | 41302 | 41305 | 41325 => Class::Conflict,
        515 | 547 | 2601 | 2627 => Class::Constraint,
        _ => Class::Other,
    }
}
