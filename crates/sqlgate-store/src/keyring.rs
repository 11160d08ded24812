//! The store's own random key, from which the keys that seal secrets and sign the audit derive.
//!
//! To *seal* a value is to encrypt and authenticate it with XChaCha20-Poly1305. Each seal has a *context*, such as
//! `intent 42`, as its associated data, so that a sealed value cannot be copied to another row.
//!
//! The store's key is itself kept sealed under the master key. Rotating the master key seals it anew, which is one
//! atomic change and leaves every secret readable and every audit block verifiable. The `rekey` module replaces the
//! store's key itself.

use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305, XNonce};
use hmac::{Hmac, Mac};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::Sha256;

use crate::{Error, Result};

pub(crate) type Signer = Hmac<Sha256>;

const NONCE: usize = 24;
const SALT: usize = 32;

pub(crate) struct Keyring {
    root: Vec<u8>,
    /// For the digests of requests. It stays the same when the root is replaced.
    pub salt: [u8; SALT],
    cipher: XChaCha20Poly1305,
    audit: Signer,
}

impl Keyring {
    pub fn generate() -> Self {
        Self { salt: rand::random(), ..Self::from_root(rand::random::<[u8; 32]>().to_vec()) }
    }

    /// A new root with the same salt.
    pub fn successor(&self) -> Self {
        Self { salt: self.salt, ..Self::generate() }
    }

    fn from_root(root: Vec<u8>) -> Self {
        let cipher = XChaCha20Poly1305::new(&derive(&root, "seal").into());
        Self { audit: signer(&derive(&root, "audit")), cipher, root, salt: [0; SALT] }
    }

    pub fn wrap(&self, master_key: &str) -> Result<Vec<u8>> {
        Self::from_root(master_key.into()).seal("keyring", &[&self.salt[..], &self.root].concat())
    }

    /// `None` if `master_key` is not the one that wrapped it.
    pub fn unwrap(master_key: &str, wrapped: &[u8]) -> Option<Self> {
        let plain = Self::from_root(master_key.into()).open("keyring", wrapped).ok()?;
        let (salt, root) = plain.split_first_chunk()?;
        Some(Self { salt: *salt, ..Self::from_root(root.to_vec()) })
    }

    pub fn derive(&self, purpose: &str) -> [u8; 32] {
        derive(&self.root, &format!("derived/{purpose}"))
    }

    pub fn audit_signer(&self) -> Signer {
        self.audit.clone()
    }

    /// `context` names where the value is stored. The same must be given to open it.
    pub fn seal(&self, context: &str, plain: &[u8]) -> Result<Vec<u8>> {
        let nonce: [u8; NONCE] = rand::random();
        let sealed = self.cipher.encrypt(&XNonce::from(nonce), Payload { msg: plain, aad: context.as_bytes() });
        Ok([&nonce[..], &sealed.map_err(|_| Error::Invalid(format!("{context} is too large to seal")))?].concat())
    }

    pub fn open(&self, context: &str, sealed: &[u8]) -> Result<Vec<u8>> {
        let plain = sealed.split_first_chunk::<NONCE>().and_then(|(nonce, msg)| {
            self.cipher.decrypt(&XNonce::from(*nonce), Payload { msg, aad: context.as_bytes() }).ok()
        });
        plain.ok_or_else(|| Error::Damaged(format!("{context} does not match its seal")))
    }

    pub fn seal_json(&self, context: &str, value: &impl Serialize) -> Result<Vec<u8>> {
        self.seal(context, &serde_json::to_vec(value)?)
    }

    pub fn open_json<T: DeserializeOwned>(&self, context: &str, sealed: &[u8]) -> Result<T> {
        Ok(serde_json::from_slice(&self.open(context, sealed)?)?)
    }
}

#[expect(clippy::expect_used, reason = "HMAC takes a key of any length")]
fn signer(key: &[u8]) -> Signer {
    Signer::new_from_slice(key).expect("any length")
}

fn derive(root: &[u8], purpose: &str) -> [u8; 32] {
    signer(root).chain_update(purpose).finalize().into_bytes().into()
}
