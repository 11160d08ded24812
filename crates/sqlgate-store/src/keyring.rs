//! The store's own random key, from which the keys that seal secrets and sign the audit derive.
//!
//! It is kept sealed under the master key. Rotating the master key seals it anew, which is one atomic change and
//! leaves every secret readable and every audit block verifiable. Replacing the key itself is the work of `rekey`.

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
    /// Outlives the root.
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

    /// `place` names where the value is stored, so that it cannot be copied to another row.
    pub fn seal(&self, place: &str, plain: &[u8]) -> Result<Vec<u8>> {
        let nonce: [u8; NONCE] = rand::random();
        let sealed = self.cipher.encrypt(&XNonce::from(nonce), Payload { msg: plain, aad: place.as_bytes() });
        Ok([&nonce[..], &sealed.map_err(|_| Error::Invalid(format!("{place} is too large to seal")))?].concat())
    }

    pub fn open(&self, place: &str, sealed: &[u8]) -> Result<Vec<u8>> {
        let plain = sealed.split_first_chunk::<NONCE>().and_then(|(nonce, msg)| {
            self.cipher.decrypt(&XNonce::from(*nonce), Payload { msg, aad: place.as_bytes() }).ok()
        });
        plain.ok_or_else(|| Error::Damaged(format!("{place} does not match its seal")))
    }

    pub fn seal_json(&self, place: &str, value: &impl Serialize) -> Result<Vec<u8>> {
        self.seal(place, &serde_json::to_vec(value)?)
    }

    pub fn open_json<T: DeserializeOwned>(&self, place: &str, sealed: &[u8]) -> Result<T> {
        Ok(serde_json::from_slice(&self.open(place, sealed)?)?)
    }
}

#[expect(clippy::expect_used, reason = "HMAC takes a key of any length")]
fn signer(key: &[u8]) -> Signer {
    Signer::new_from_slice(key).expect("any length")
}

fn derive(root: &[u8], purpose: &str) -> [u8; 32] {
    signer(root).chain_update(purpose).finalize().into_bytes().into()
}
