//! How to reach one database.

use std::fmt;
use std::path::PathBuf;

/// The settings of one database. `Debug` prints neither URLs nor passwords.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Settings {
    /// The scheme names the engine. Beyond loopback the server is verified, unless `?sslmode=` says otherwise.
    pub url: String,
    /// Taken as it is, with no URL escaping. It replaces any password in `url`.
    pub password: Option<String>,
    /// PEM certificates to trust in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// Where writes and their previews go, if not to `url`.
    pub write_url: Option<String>,
    /// The password for `write_url`.
    pub write_password: Option<String>,
    /// The most connections for reads. Writes have a pool of their own, of the same size.
    pub pool_size: usize,
    /// Where relative paths start: `ca_file` and a SQLite file. Empty means the working directory.
    pub base_dir: PathBuf,
}

impl Settings {
    /// The size of a pool unless another is set.
    pub const DEFAULT_POOL_SIZE: usize = 16;

    /// The defaults, for this URL.
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            password: None,
            ca_file: None,
            write_url: None,
            write_password: None,
            pool_size: Self::DEFAULT_POOL_SIZE,
            base_dir: PathBuf::new(),
        }
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings")
            .field("ca_file", &self.ca_file)
            .field("pool_size", &self.pool_size)
            .finish_non_exhaustive()
    }
}
