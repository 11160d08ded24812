//! The database drivers of sqlgate.
//!
//! A [`Database`] runs compiled commands on one database. It holds all that does not depend on the engine: the pool,
//! deadlines, cancellation and recovery. Each engine's folder supplies only a connection.

mod blocking;
mod database;
mod definitions;
mod der;
mod dictionary;
mod distant_keys;
mod driver;
mod effects;
mod endpoint;
mod error;
mod firebird;
mod mysql;
mod notation;
mod oracle;
mod pool;
mod postgres;
mod rows;
mod settings;
mod socket;
mod sqlite;
mod sqlserver;
mod tls;
mod transaction;

pub use database::Database;
pub use driver::{Finding, Outcome, Severity, TableColumns};
pub use effects::{Rollback, WrittenRows};
pub use error::{Class, Error, Result};
pub use pool::PoolStatistics;
pub use postgres::PostgresAddress;
pub use rows::{Cap, Caps, JsonRows, ResultColumn, ValueRows};
pub use settings::Settings;
pub use sqlite::count_sqlite_memory;
pub use tls::is_local_host;
pub use transaction::{Commit, Executed, Preview, Transaction, WriteOptions};
