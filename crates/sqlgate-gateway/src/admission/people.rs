//! A key as one person has it: with their claims, and with limits of their own.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Key, Limiter};
use crate::identity::Person;

/// Fewer limiters than this are not worth sweeping.
const FEW: usize = 1024;

/// The limiters of the people who have called lately, by [`Key::principal_id`].
#[derive(Default)]
pub(crate) struct People(Mutex<Limiters>);

#[derive(Default)]
struct Limiters {
    by_principal: HashMap<String, Arc<Limiter>>,
    /// How many the last sweep left.
    kept: usize,
}

impl People {
    /// `key` as `person` has it.
    pub fn key(&self, key: &Key, person: Person) -> Arc<Key> {
        let principal_id = format!("{}{}", key.id, person.suffix());
        let (limiter, mut own) = (self.limiter(&principal_id, key), key.clone());
        own.grant = own.grant.with_claims(person.claims.clone());
        Arc::new(Key { principal_id, limiter, person: Some(person), ..own })
    }

    fn limiter(&self, principal_id: &str, key: &Key) -> Arc<Limiter> {
        let mut all = self.0.lock();
        if let Some(limiter) = all.by_principal.get(principal_id).filter(|limiter| limiter.enforces(&key.policy)) {
            return Arc::clone(limiter);
        }
        // One that is not in use and has nothing owing is as good as a new one.
        if all.by_principal.len() >= FEW.max(2 * all.kept) {
            all.by_principal.retain(|_, limiter| Arc::strong_count(limiter) > 1 || !limiter.is_paid_up());
            all.kept = all.by_principal.len();
        }
        let limiter = Arc::new(Limiter::new(&key.policy));
        all.by_principal.insert(principal_id.into(), Arc::clone(&limiter));
        limiter
    }
}
