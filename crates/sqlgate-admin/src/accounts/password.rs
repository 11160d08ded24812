//! Passwords, hashed with Argon2id at OWASP's parameters: 19 MiB and two passes.

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use tokio::sync::Semaphore;

use crate::error::{AdminError, Result};

/// The shortest password.
pub const MIN_PASSWORD_CHARS: usize = 12;
const MAX_PASSWORD_BYTES: usize = 1024;

/// Bounds the memory and the cores that strangers can occupy.
static HASHING: Semaphore = Semaphore::const_new(2);

/// Checks a new password and hashes it.
pub(crate) async fn hash(password: &str) -> Result<String> {
    if password.chars().count() < MIN_PASSWORD_CHARS || password.len() > MAX_PASSWORD_BYTES {
        let rule =
            format!("must have at least {MIN_PASSWORD_CHARS} characters, and at most {MAX_PASSWORD_BYTES} bytes");
        return Err(AdminError::invalid("password", rule));
    }
    let password = password.to_owned();
    off_the_workers(move || Some(Argon2::default().hash_password(password.as_bytes()).ok()?.to_string())).await
}

/// Whether `password` has the hash `stored`. With none it takes as long, so that time does not tell who is a member.
pub(crate) async fn matches(password: &str, stored: Option<&str>) -> Result<bool> {
    if password.len() > MAX_PASSWORD_BYTES {
        return Ok(false);
    }
    let (password, stored) = (password.to_owned(), stored.and_then(|stored| PasswordHash::new(stored).ok()));
    off_the_workers(move || match stored {
        Some(stored) => Some(Argon2::default().verify_password(password.as_bytes(), &stored).is_ok()),
        None => std::hint::black_box(Argon2::default().hash_password(password.as_bytes())).ok().map(|_| false),
    })
    .await
}

async fn off_the_workers<T: Send + 'static>(work: impl FnOnce() -> Option<T> + Send + 'static) -> Result<T> {
    let turn = HASHING.acquire().await;
    let done = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        work()
    });
    done.await.ok().flatten().ok_or_else(|| AdminError::Unavailable("the password could not be hashed".into()))
}
