//! What can go wrong with the store. No message holds a secret.

use std::path::Path;

/// The result of a store operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure of the store.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// It cannot be reached, read or written: the disk is full, say, or the server is down.
    #[error("the admin store is unavailable: {0}")]
    Unavailable(String),
    /// A later release wrote it.
    #[error("the admin store has format {0}, and this release reads up to {known}. Upgrade sqlgate.", known = crate::FORMAT)]
    Newer(i64),
    /// Its contents now live in PostgreSQL.
    #[error("this admin store was moved to PostgreSQL. Set `store` in the configuration to its new URL.")]
    Moved,
    /// The master key is missing, wrong or too short.
    #[error("{0}")]
    MasterKey(String),
    /// Something stored cannot be decoded or unsealed.
    #[error("the admin store is damaged: {0}")]
    Damaged(String),
    /// Another record of the kind has the name.
    #[error("the name {0:?} is taken")]
    NameTaken(String),
    /// The request cannot be carried out as given.
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    pub(crate) fn file(path: &Path, error: &std::io::Error) -> Self {
        Self::Unavailable(format!("{}: {error}", path.display()))
    }
}

impl From<serde_json::Error> for Error {
    /// Leaves out serde's own words, which may quote a sealed value.
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(format!("stored JSON has an unexpected form at column {}", error.column()))
    }
}
