//! The person behind a key, and the key as they have it: with their claims, and with limits of their own.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sqlgate_compiler::Argument;

use crate::settings::SecretHash;
use crate::{Key, Limiter};

const MAX_EMAIL_BYTES: usize = 254;

/// The most that is shown of a subject.
const NAME_CHARS: usize = 255;

/// Fewer limiters than this are not worth sweeping.
const FEW: usize = 1024;

/// Someone who uses a key that others use too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Person {
    /// What the provider knows them by, which never changes. For a member of the console, their name in the audit.
    pub subject: String,
    /// In lower case.
    pub email: Option<String>,
    /// The claims that their key's row filters use.
    pub(crate) claims: Vec<Argument>,
    /// A digest of the grant that gave them the key, if they came with a token.
    pub(crate) basis: Option<String>,
}

impl Person {
    pub(crate) fn new(subject: &str, email: Option<&str>) -> Person {
        Person { subject: subject.into(), email: email.and_then(normal_email), claims: Vec::new(), basis: None }
    }

    /// Their e-mail address, or failing that their subject.
    pub fn name(&self) -> String {
        self.email.as_ref().unwrap_or(&self.subject).chars().take(NAME_CHARS).collect()
    }

    /// How the audit names them, such as `person:analyst@example.com`.
    pub fn actor(&self) -> String {
        format!("person:{}", self.name())
    }

    /// What follows a key's id in [`Key::holder`].
    pub(crate) fn suffix(&self) -> String {
        format!("/{}", hex::encode(&SecretHash::of(self.subject.as_bytes()).0[..16]))
    }
}

/// The limiters of the people who have called lately, by [`Key::holder`].
#[derive(Default)]
pub(crate) struct People(Mutex<Limiters>);

#[derive(Default)]
struct Limiters {
    by_holder: HashMap<String, Arc<Limiter>>,
    /// How many the last sweep left.
    kept: usize,
}

impl People {
    /// `key` as `person` has it.
    pub fn key(&self, key: &Key, person: Person) -> Arc<Key> {
        let holder = format!("{}{}", key.id, person.suffix());
        let (limiter, mut own) = (self.limiter(&holder, key), key.clone());
        own.grant = own.grant.with_claims(person.claims.clone());
        Arc::new(Key { holder, limiter, person: Some(person), ..own })
    }

    fn limiter(&self, holder: &str, key: &Key) -> Arc<Limiter> {
        let mut all = self.0.lock();
        if let Some(limiter) = all.by_holder.get(holder).filter(|limiter| limiter.enforces(&key.policy)) {
            return Arc::clone(limiter);
        }
        // One that is not in use and has nothing owing is as good as a new one.
        if all.by_holder.len() >= FEW.max(2 * all.kept) {
            all.by_holder.retain(|_, limiter| Arc::strong_count(limiter) > 1 || !limiter.is_paid_up());
            all.kept = all.by_holder.len();
        }
        let limiter = Arc::new(Limiter::new(&key.policy));
        all.by_holder.insert(holder.into(), Arc::clone(&limiter));
        limiter
    }
}

/// The address in lower case, if it is one. It is ASCII, so that no two members can look alike in the audit.
pub fn normal_email(typed: &str) -> Option<String> {
    let email = typed.trim();
    let (local, domain) = email.split_once('@')?;
    let plain =
        |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_graphic() && !"@<>()[],;:\\\"/".contains(c));
    (email.len() <= MAX_EMAIL_BYTES && plain(local) && plain(domain)).then(|| email.to_ascii_lowercase())
}
