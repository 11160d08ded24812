//! Server versions, and since when a server has a construct.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::schema::Server;

/// Major, minor and patch. SQL Server counts 13 for 2016, 14 for 2017, 15 for 2019 and 16 for 2022.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Version(pub u16, pub u16, pub u16);

impl Version {
    /// Reads the first dotted number in `text`, such as `15.18 (Debian)` or `WI-V3.0.11`.
    pub fn parse(text: &str) -> Option<Version> {
        let number = text.split(|c: char| !c.is_ascii_digit() && c != '.').find(|part| !part.is_empty())?;
        let mut parts = number.split('.').map(|part| part.parse().ok());
        Some(Version(parts.next()??, parts.next().flatten().unwrap_or(0), parts.next().flatten().unwrap_or(0)))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Version(major, 0, 0) => write!(f, "{major}"),
            Version(major, minor, 0) => write!(f, "{major}.{minor}"),
            Version(major, minor, patch) => write!(f, "{major}.{minor}.{patch}"),
        }
    }
}

/// Which product answers for a dialect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Profile {
    /// The product that the dialect is named for.
    #[default]
    Main,
    /// MariaDB, which shares MySQL's dialect and numbers its versions apart.
    MariaDb,
}

/// The first version of each profile that has a construct; `None` if none has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Since {
    /// In the product that the dialect is named for.
    pub main: Option<Version>,
    /// In MariaDB, which matters only in MySQL's dialect.
    pub mariadb: Option<Version>,
}

impl Since {
    /// Every version of every profile has it.
    pub const ALWAYS: Since = Since { main: Some(Version(0, 0, 0)), mariadb: Some(Version(0, 0, 0)) };
    /// No version of any profile has it.
    pub const NEVER: Since = Since { main: None, mariadb: None };

    /// From this version of the main profile on.
    pub const fn version(major: u16, minor: u16, patch: u16) -> Since {
        Since { main: Some(Version(major, minor, patch)), mariadb: None }
    }

    /// And from this version of MariaDB on.
    #[must_use]
    pub const fn mariadb(self, major: u16, minor: u16, patch: u16) -> Since {
        Since { main: self.main, mariadb: Some(Version(major, minor, patch)) }
    }

    /// The first version of `server`'s profile that has it.
    pub fn first(self, server: &Server) -> Option<Version> {
        match server.profile {
            Profile::Main => self.main,
            Profile::MariaDb => self.mariadb,
        }
    }

    /// Whether `server` has the construct. An unknown version counts as the newest.
    pub fn holds_on(self, server: &Server) -> bool {
        self.first(server).is_some_and(|first| server.version.is_none_or(|version| version >= first))
    }
}
