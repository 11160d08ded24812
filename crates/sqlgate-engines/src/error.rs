//! Failures, sorted by what a caller can do about them.

use std::time::Duration;

/// A result whose error is an engine's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An engine's message can quote a value of any length.
const MAX_MESSAGE_BYTES: usize = 1000;

/// What kind of failure it was, on any engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// The settings are wrong. Nothing was tried.
    Settings,
    /// No connection could be made or logged in, or one was lost.
    Unavailable,
    /// No pooled connection came free in time.
    Busy,
    /// The deadline passed, and the statement was stopped.
    Timeout,
    /// Someone stopped the statement in the engine.
    Cancelled,
    /// A lock did not come free in time.
    LockTimeout,
    /// A deadlock or a serialization failure: a concurrent transaction won.
    Conflict,
    /// A key, check or not-null constraint was broken.
    Constraint,
    /// A single row is larger than the byte cap.
    RowTooLarge,
    /// The statement recursed deeper, or named more tables, than the engine allows.
    TooComplex,
    /// Any other error of the engine.
    Other,
}

/// A failure. It holds the engine's primary message only: no detail lines, which quote rows, and no secrets.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// What kind of failure it is.
    pub class: Class,
    /// The engine's own code, such as a SQLSTATE. It is present exactly when the message is the engine's.
    pub code: Option<String>,
    /// What went wrong.
    pub message: String,
    /// What to do about it, in our words.
    pub hint: Option<String>,
}

impl Error {
    /// An error with no code and no hint.
    pub fn new(class: Class, message: impl Into<String>) -> Self {
        Self { class, code: None, message: message.into(), hint: None }
    }

    /// An error that the engine itself reported.
    pub(crate) fn engine(class: Class, code: impl ToString, message: impl Into<String>) -> Self {
        let mut message = message.into();
        if message.len() > MAX_MESSAGE_BYTES {
            message = format!("{}...", &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)]);
        }
        Self { code: Some(code.to_string()), ..Self::new(class, message) }
    }

    pub(crate) fn settings(message: impl Into<String>) -> Self {
        Self::new(Class::Settings, message)
    }

    pub(crate) fn unavailable(message: impl Into<String>) -> Self {
        Self::new(Class::Unavailable, message)
    }

    pub(crate) fn other(message: impl Into<String>) -> Self {
        Self::new(Class::Other, message)
    }

    pub(crate) fn timeout(limit: Duration) -> Self {
        Self::new(Class::Timeout, format!("The statement was stopped after {} s", limit.as_secs_f64()))
    }

    #[must_use]
    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::unavailable(format!("The connection to the database was lost: {error}"))
    }
}
