//! The engines that tests run on, and the SQL that differs between them.

use sqlgate_compiler::{Dialect, dialect};
use url::Url;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Sqlite,
    Postgres,
    /// PostgreSQL through PgBouncer in transaction mode. The reference client goes direct.
    PgBouncer,
    MySql,
    MariaDb,
    Firebird,
    SqlServer,
    Oracle,
}

impl Engine {
    pub fn dialect(self) -> &'static Dialect {
        match self {
            Self::Sqlite => &dialect::SQLITE,
            Self::Postgres | Self::PgBouncer => &dialect::POSTGRES,
            Self::MySql | Self::MariaDb => &dialect::MYSQL,
            Self::Firebird => &dialect::FIREBIRD,
            Self::SqlServer => &dialect::SQLSERVER,
            Self::Oracle => &dialect::ORACLE,
        }
    }

    /// The server's variable `SQLGATE_TEST_<ENGINE>_<name>`, such as `URL` or `CA`.
    pub fn variable(self, name: &str) -> String {
        let variable = format!("SQLGATE_TEST_{self:?}_{name}").to_uppercase();
        std::env::var(&variable).unwrap_or_else(|_| panic!("{variable} is not set; scripts/test sets it"))
    }

    /// An unquoted name as the catalog spells it.
    pub fn spelled(self, name: &str) -> String {
        if matches!(self, Self::Firebird | Self::Oracle) { name.to_uppercase() } else { name.to_owned() }
    }

    /// What must follow a select list that reads no table.
    pub fn from_nothing(self) -> &'static str {
        match self {
            Self::Firebird => " FROM RDB$DATABASE",
            Self::Oracle => " FROM DUAL",
            _ => "",
        }
    }

    /// The server that the reference client talks to.
    pub(crate) fn direct(self) -> Self {
        if self == Self::PgBouncer { Self::Postgres } else { self }
    }

    pub(crate) fn url(self) -> Url {
        Url::parse(&self.variable("URL")).unwrap()
    }
}
