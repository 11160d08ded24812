//! Opening the store, and the handle that a process shares.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sqlgate_engines::Finding;

use crate::keyring::Keyring;
use crate::master_key::{self, MasterKey};
use crate::migrate::{FORMAT, Header};
use crate::sql::{Backend, Conn, Durability, Pool, Target, Tx, params};
use crate::{Error, Result, random_hex};

/// Where the store is and what unlocks it.
#[derive(Clone, Default)]
pub struct StoreOptions {
    /// Holds the SQLite store and the generated master key. It is made, owner-only, when first needed.
    pub data_dir: PathBuf,
    /// A PostgreSQL URL, to keep the store there instead.
    pub url: Option<String>,
    /// Left out, one is generated and kept in `data_dir`.
    pub master_key: Option<String>,
}

impl StoreOptions {
    /// A SQLite store in `data_dir`, with a generated master key.
    pub fn in_dir(data_dir: impl Into<PathBuf>) -> Self {
        Self { data_dir: data_dir.into(), ..Self::default() }
    }

    /// The file of the SQLite store.
    pub fn sqlite_path(&self) -> PathBuf {
        self.data_dir.join("store.db")
    }
}

impl fmt::Debug for StoreOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StoreOptions").field("data_dir", &self.data_dir).finish_non_exhaustive()
    }
}

/// An open store. Clones share its connections.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    pool: Arc<Pool>,
    keyring: Arc<Keyring>,
    master_key: MasterKey,
    identity: String,
    /// Names this process's audit chain.
    chain: i64,
}

/// Which keys a rotation replaces.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rotation {
    MasterKey,
    /// The store's own key too.
    BothKeys,
}

impl Store {
    /// Opens the store, creating or upgrading it as needed. An error leaves it as it was.
    pub async fn open(options: &StoreOptions) -> Result<Self> {
        let master_key = MasterKey::new(options.master_key.as_deref(), &options.data_dir)?;
        let pool = Pool::new(match &options.url {
            Some(url) => Backend::Postgres(Box::new(Target::parse(url)?)),
            None => master_key::create_private_file(&options.sqlite_path())
                .map(|()| Backend::Sqlite(options.sqlite_path()))?,
        });
        // The generated keyring is kept only if the store turns out to be new.
        let mut tx = pool.write(&Arc::new(Keyring::generate())).await?;
        let format = tx.format().await?;
        tx.migrate(format).await?;
        if format == 0 {
            let wrapped = tx.keyring.wrap(&master_key.get_or_generate()?)?;
            let sql = "INSERT INTO sqlgate_store VALUES ($1, $2, 0, 0, $3)";
            tx.query(sql, params![FORMAT, &random_hex(16), wrapped]).await?;
            tx.start_audit().await?;
        }
        let header = tx.header().await?;
        let keyring = Arc::new(master_key.unlock(&header.keyring)?);
        tx.migrate_sealed(format, &keyring).await?;
        tx.commit().await?;
        let chain = rand::random_range(1..i64::MAX);
        let store = Self(Arc::new(Shared { pool, keyring, master_key, identity: header.identity, chain }));
        store.reserve_space();
        Ok(store)
    }

    /// A connection for reading.
    pub async fn read(&self) -> Result<Conn> {
        self.0.pool.read(&self.0.keyring).await
    }

    /// A connection whose reads all see the same moment.
    pub async fn snapshot(&self) -> Result<Conn> {
        self.0.pool.snapshot(&self.0.keyring).await
    }

    /// Begins the one write transaction. Every process's writes wait for it, so do nothing slow while holding it.
    pub async fn write(&self) -> Result<Tx> {
        self.write_with(Durability::Full).await
    }

    /// As [`write`](Self::write), with a choice of what the commit must survive.
    pub async fn write_with(&self, durability: Durability) -> Result<Tx> {
        let mut tx = self.0.pool.write_with(&self.0.keyring, durability).await?;
        self.header(&mut tx).await?;
        Ok(tx)
    }

    /// A number that changes whenever a watched [`Record`](crate::Record) does, in any process. Cheap enough to poll.
    pub async fn revision(&self) -> Result<i64> {
        self.revision_in(&mut self.read().await?).await
    }

    /// The revision as `conn` sees it.
    pub async fn revision_in(&self, conn: &mut Conn) -> Result<i64> {
        Ok(self.header(conn).await?.revision)
    }

    /// A secret key for `purpose` that every process on this store shares and that outlives a new master key.
    pub fn derive_key(&self, purpose: &str) -> [u8; 32] {
        self.0.keyring.derive(purpose)
    }

    /// A secret for the digests of requests, which must still match after the store's own key has been replaced.
    pub fn request_salt(&self) -> [u8; 32] {
        self.0.keyring.salt
    }

    /// The store's own file, unless it is in PostgreSQL.
    pub fn file(&self) -> Option<&Path> {
        match &self.0.pool.backend {
            Backend::Sqlite(path) => Some(path),
            Backend::Postgres(_) => None,
        }
    }

    /// A warning if the store is in PostgreSQL, and the connection to it could be read or changed on the way.
    pub fn transport_finding(&self) -> Option<Finding> {
        match &self.0.pool.backend {
            Backend::Sqlite(_) => None,
            Backend::Postgres(target) => target.address.transport_finding(),
        }
    }

    /// The file that holds the master key, unless the configuration gives it.
    pub fn master_key_file(&self) -> Option<&Path> {
        match &self.0.master_key {
            MasterKey::File(path) => Some(path),
            MasterKey::Configured(_) => None,
        }
    }

    /// Commits `tx` with the store sealed under a new master key. Running processes carry on.
    ///
    /// A key file is replaced, with a generated key if none is given. A configured key must be given, and the caller
    /// then changes the configuration.
    pub async fn rotate_master_key(&self, tx: Tx, new_key: Option<&str>) -> Result<()> {
        self.rotate(tx, new_key, Rotation::MasterKey).await
    }

    /// As [`rotate_master_key`](Self::rotate_master_key), and the store's own key is replaced too, so that the old
    /// master key and an old copy of the store open nothing that is in it. Every process that has the store open, this
    /// one included, must open it again.
    pub async fn replace_keys(&self, tx: Tx, new_key: Option<&str>) -> Result<()> {
        self.rotate(tx, new_key, Rotation::BothKeys).await
    }

    async fn rotate(&self, mut tx: Tx, new_key: Option<&str>, rotation: Rotation) -> Result<()> {
        let file = self.master_key_file();
        let new_key = match (new_key, file) {
            (Some(key), _) => master_key::checked(key)?.to_owned(),
            (None, Some(_)) => random_hex(32),
            (None, None) => return Err(Error::MasterKey("`master_key` is configured, so give the new key too".into())),
        };
        // Finishes any earlier rotation, whose staged key must not be overwritten.
        self.0.master_key.unlock(&tx.header().await?.keyring)?;
        if rotation == Rotation::BothKeys {
            tx.rekey().await?;
        }
        file.map_or(Ok(()), |path| master_key::stage(path, &new_key))?;
        let wrapped = tx.keyring.wrap(&new_key)?;
        tx.query("UPDATE sqlgate_store SET keyring = $1", params![wrapped]).await?;
        tx.commit().await?;
        if file.is_some() {
            // Unlocking promotes the staged key. It is done under the write lock, so that the staged key is not that
            // of another rotation.
            let mut tx = self.0.pool.write(&self.0.keyring).await?;
            self.0.master_key.unlock(&tx.header().await?.keyring)?;
        }
        Ok(())
    }

    pub(crate) fn chain(&self) -> i64 {
        self.0.chain
    }

    async fn header(&self, conn: &mut Conn) -> Result<Header> {
        let header = conn.header().await?;
        if header.identity != self.0.identity {
            return Err(Error::Unavailable(
                "another store has taken its place, or its own key was replaced. Restore it, or restart sqlgate."
                    .into(),
            ));
        }
        Ok(header)
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").finish_non_exhaustive()
    }
}
