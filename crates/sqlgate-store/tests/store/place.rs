//! An empty place for a store, and a way to reach into it as someone with the database's login could.

use serde::{Deserialize, Serialize};
use sqlgate_store::{Record, Store, StoreOptions, random_hex};
use tempfile::TempDir;
use tokio_postgres::NoTls;

pub struct Place {
    pub options: StoreOptions,
    _dir: TempDir,
}

impl Place {
    pub fn sqlite() -> Self {
        let dir = tempfile::tempdir().unwrap();
        Self { options: StoreOptions::in_dir(dir.path().join("data")), _dir: dir }
    }

    pub async fn postgres() -> Self {
        let server = std::env::var("SQLGATE_TEST_POSTGRES_URL").unwrap();
        let name = format!("store_{}", random_hex(8));
        run(&server, &format!("CREATE DATABASE {name}")).await;
        let mut url = url::Url::parse(&server).unwrap();
        url.set_path(&name);
        let mut place = Self::sqlite();
        place.options.url = Some(url.into());
        place
    }

    pub async fn open(&self) -> Store {
        Store::open(&self.options).await.unwrap()
    }

    pub fn with_key(&self, master_key: &str) -> StoreOptions {
        StoreOptions { master_key: Some(master_key.into()), ..self.options.clone() }
    }

    pub async fn execute(&self, sql: &str) {
        match &self.options.url {
            Some(url) => run(url, sql).await,
            None => rusqlite::Connection::open(self.options.sqlite_path()).unwrap().execute_batch(sql).unwrap(),
        }
    }
}

async fn run(url: &str, sql: &str) {
    let config: tokio_postgres::Config = url.parse().unwrap();
    let stream = tokio::net::TcpStream::connect(("127.0.0.1", config.get_ports()[0])).await.unwrap();
    let (client, connection) = config.connect_raw(stream, NoTls).await.unwrap();
    tokio::spawn(connection);
    client.batch_execute(sql).await.unwrap();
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
