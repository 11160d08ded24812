//! One database as the gateway uses it: its connections, and what is known of its schema.

mod listing;
mod schema;
mod share;

use sqlgate_compiler::schema::TableLookup;
use sqlgate_compiler::{Dialect, Snapshot};
use sqlgate_engines::Database;
use tokio::sync::Semaphore;

pub use self::listing::Listing;
pub(crate) use self::listing::{Cached, ColumnNames, Names};
pub(crate) use self::schema::Loaded;
use self::schema::SchemaCache;
use crate::monitor::CallCounts;
use crate::settings::{DatabaseSettings, InvalidSetting};

/// A configured database.
pub struct Source {
    name: String,
    settings: DatabaseSettings,
    database: Database,
    pub(crate) schema: std::sync::Arc<SchemaCache>,
    pub(crate) calls: CallCounts,
    further_statements: Semaphore,
    /// Each call that waits for its share of the pool holds a clone.
    waiting: std::sync::Arc<()>,
    listing: Cached<Listing>,
    column_names: Cached<ColumnNames>,
}

impl Source {
    /// Checks the settings and gives a handle. It makes no connection.
    pub fn open(name: &str, settings: &DatabaseSettings) -> Result<Source, InvalidSetting> {
        let database = settings.open()?;
        Ok(Source {
            name: name.into(),
            settings: settings.clone(),
            schema: SchemaCache::new(database.clone()).into(),
            database,
            calls: CallCounts::default(),
            further_statements: share::further_places(settings.pool_size),
            waiting: std::sync::Arc::default(),
            listing: Cached::default(),
            column_names: Cached::default(),
        })
    }

    /// Its name in the settings.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it was opened with.
    pub fn settings(&self) -> &DatabaseSettings {
        &self.settings
    }

    /// Its connections.
    pub fn database(&self) -> &Database {
        &self.database
    }

    /// The tables that `lookups` name, as they are this moment.
    pub async fn load_schema(&self, lookups: &[TableLookup]) -> sqlgate_engines::Result<Snapshot> {
        Ok(self.schema.load(lookups).await?.snapshot)
    }

    /// Its engine's dialect.
    pub fn dialect(&self) -> &'static Dialect {
        self.database.dialect()
    }
}
