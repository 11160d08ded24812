//! Where the master key comes from: the configuration, or a generated file. It also makes the store's owner-only files.
//!
//! A key file is replaced in two steps, so that a crash never loses the key that opens the store. The new key is
//! *staged* in `master.key.new` before the store commits to it, and *promoted* to `master.key` afterwards.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::keyring::Keyring;
use crate::{Error, Result, random_hex};

/// The shortest master key.
pub const MIN_MASTER_KEY_CHARS: usize = 32;

pub(crate) enum MasterKey {
    Configured(String),
    File(PathBuf),
}

impl MasterKey {
    pub fn new(configured: Option<&str>, data_dir: &Path) -> Result<Self> {
        Ok(match configured {
            Some(key) => Self::Configured(checked(key)?.into()),
            None => Self::File(data_dir.join("master.key")),
        })
    }

    /// The key for a new store, which is generated if there is none. The caller holds the store's write lock.
    pub fn get_or_generate(&self) -> Result<String> {
        let path = match self {
            Self::Configured(key) => return Ok(key.clone()),
            Self::File(path) => path,
        };
        if let Some(key) = read(path)? {
            return Ok(checked(&key)?.into());
        }
        let key = random_hex(32);
        stage(path, &key)?;
        promote(path)?;
        Ok(key)
    }

    /// Opens the keyring of an existing store. The caller holds the store's write lock.
    pub fn unlock(&self, wrapped: &[u8]) -> Result<Keyring> {
        let path = match self {
            Self::Configured(key) => return Keyring::unwrap(key, wrapped).ok_or_else(|| wrong("`master_key`")),
            Self::File(path) => path,
        };
        let key = read(path)?;
        if let Some(keyring) = key.as_ref().and_then(|key| Keyring::unwrap(key, wrapped)) {
            return Ok(keyring);
        }
        // A rotation that stopped between its commit and its rename left the right key beside the old one.
        if let Some(keyring) = read(&staged(path))?.and_then(|key| Keyring::unwrap(&key, wrapped)) {
            return promote(path).map(|()| keyring);
        }
        Err(match key {
            Some(_) => wrong(&path.display().to_string()),
            None => Error::MasterKey(format!(
                "the admin store is sealed, but `master_key` is not set and {} is missing. Restore that file, or set \
                 `master_key` to what it held. Nothing was changed.",
                path.display()
            )),
        })
    }
}

fn wrong(source: &str) -> Error {
    Error::MasterKey(format!(
        "the master key in {source} is not the one that sealed the admin store. Supply that key. Nothing was changed."
    ))
}

/// The key without the white space that files and variables often add.
pub(crate) fn checked(key: &str) -> Result<&str> {
    let key = trim(key);
    if key.chars().count() < MIN_MASTER_KEY_CHARS {
        return Err(Error::MasterKey(format!("a master key must have {MIN_MASTER_KEY_CHARS} characters or more")));
    }
    Ok(key)
}

fn trim(key: &str) -> &str {
    key.trim_start_matches('\u{feff}').trim()
}

fn read(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Ok(key) => Ok(Some(trim(&key).into())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Error::MasterKey(format!("cannot read the master key in {}: {error}", path.display()))),
    }
}

fn staged(path: &Path) -> PathBuf {
    path.with_extension("key.new")
}

/// Writes `key` durably beside `path`.
pub(crate) fn stage(path: &Path, key: &str) -> Result<()> {
    let staged = staged(path);
    create_private_dir(path.parent().unwrap_or(path))?;
    let written = private_file().create(true).truncate(true).open(&staged).and_then(|mut file| {
        writeln!(file, "{key}")?;
        file.sync_all()?;
        sync_folder(path)
    });
    written.map_err(|error| Error::file(&staged, &error))
}

/// Makes the staged key the current one, unless another process just has.
pub(crate) fn promote(path: &Path) -> Result<()> {
    match fs::rename(staged(path), path).and_then(|()| sync_folder(path)) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(Error::file(path, &error)),
        _ => Ok(()),
    }
}

fn sync_folder(file: &Path) -> std::io::Result<()> {
    match file.parent() {
        Some(folder) if cfg!(unix) && folder.is_dir() => fs::File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}

pub(crate) fn private_file() -> fs::OpenOptions {
    let mut options = fs::OpenOptions::new();
    options.write(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

fn create_private_dir(path: &Path) -> Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    let unmade =
        |error| Error::Unavailable(format!("cannot make {}: {error}. `data_dir` sets another folder.", path.display()));
    builder.recursive(true).create(path).map_err(unmade)
}

/// Makes an empty owner-only file unless it exists. SQLite gives its side files the same mode.
///
/// An existing file is not opened: closing it would drop the locks that SQLite holds on it in this process.
pub(crate) fn create_private_file(path: &Path) -> Result<()> {
    create_private_dir(path.parent().unwrap_or(path))?;
    match private_file().create_new(true).open(path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(Error::file(path, &error)),
        _ => Ok(()),
    }
}
