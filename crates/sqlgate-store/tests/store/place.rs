//! An empty place for a store, and a way to reach into it as someone with the database's login could.

use serde::{Deserialize, Serialize};
use sqlgate_store::{Record, Store, StoreOptions};
use sqlgate_testkit::{Engine, TestDatabase};
use tempfile::TempDir;

pub struct Place {
    pub options: StoreOptions,
    database: Option<TestDatabase>,
    _dir: TempDir,
}

impl Place {
    pub async fn new(engine: Engine) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let database = if engine == Engine::Sqlite { None } else { Some(TestDatabase::create(engine).await) };
        let options = StoreOptions {
            url: database.as_ref().map(TestDatabase::url),
            ..StoreOptions::in_dir(dir.path().join("data"))
        };
        Self { options, database, _dir: dir }
    }

    pub async fn open(&self) -> Store {
        Store::open(&self.options).await.unwrap()
    }

    pub fn with_key(&self, master_key: &str) -> StoreOptions {
        StoreOptions { master_key: Some(master_key.into()), ..self.options.clone() }
    }

    pub async fn execute(&self, sql: &str) {
        match &self.database {
            Some(database) => database.execute(sql).await,
            None => rusqlite::Connection::open(self.options.sqlite_path()).unwrap().execute_batch(sql).unwrap(),
        }
    }
}

/// A sealed record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Login {
    pub id: String,
    pub name: String,
    pub password: String,
}

impl Record for Login {
    const KIND: &'static str = "login";
    const SEALED: bool = true;

    fn id(&self) -> &str {
        &self.id
    }

    fn name(&self) -> &str {
        &self.name
    }
}

pub fn login(id: &str, name: &str) -> Login {
    Login { id: id.into(), name: name.into(), password: "correct horse battery".into() }
}

pub async fn put(store: &Store, record: &impl Record) {
    let mut tx = store.write().await.unwrap();
    tx.put(record).await.unwrap();
    tx.commit().await.unwrap();
}

pub async fn logins(store: &Store) -> Vec<Login> {
    store.read().await.unwrap().all().await.unwrap()
}
