//! The one place where an idempotency key is looked up.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use runward_journal::{Journal, Key, SessionId};
use runward_protocol::{Error, ErrorKind, Result};
use tokio::sync::OwnedMutexGuard;

/// A lock for each name, which exists only while somebody holds it or waits for it.
#[derive(Default)]
pub struct Turns<N>(Mutex<HashMap<N, Weak<tokio::sync::Mutex<()>>>>);

impl<N: Eq + Hash> Turns<N> {
    pub async fn take(&self, name: N) -> OwnedMutexGuard<()> {
        let lock = {
            let mut locks = self.0.lock();
            locks.retain(|_, lock| lock.strong_count() > 0);
            let lock = locks.get(&name).and_then(Weak::upgrade).unwrap_or_default();
            locks.insert(name, Arc::downgrade(&lock));
            lock
        };
        lock.lock_owned().await
    }
}

/// What a request may do with its key.
pub enum Claim {
    Free(HeldKey),
    /// The same work has been accepted before, under this job's or action's id.
    Replay(String),
    /// Other work has the key.
    Conflict(Error),
}

/// A key that no work has yet. Resends wait until this is dropped, so keep it until the journal has the key.
pub struct HeldKey {
    pub key: Key,
    _turn: OwnedMutexGuard<()>,
}

pub struct Keys {
    journal: Journal,
    turns: Turns<(String, String)>,
}

impl Keys {
    pub fn new(journal: Journal) -> Self {
        Self { journal, turns: Turns::default() }
    }

    pub async fn claim(&self, session: &SessionId, key: Key) -> Result<Claim> {
        let _turn = self.turns.take((session.to_string(), key.digest.clone())).await;
        Ok(match self.journal.key_holder(session, &key).await? {
            None => Claim::Free(HeldKey { key, _turn }),
            Some((id, fingerprint)) if fingerprint == key.fingerprint => Claim::Replay(id),
            Some((id, _)) => Claim::Conflict(Error::new(
                ErrorKind::IdempotencyConflict,
                format!("this idempotency key belongs to {id}, which was other work"),
                "Use a new key for new work.",
            )),
        })
    }
}
