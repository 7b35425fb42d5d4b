//! The console's sign-in links, and the credentials that they are traded for.
//!
//! Both are in memory only. Whoever takes the port of a server that has gone is sent an open page's credential, so it
//! must be worth nothing to the next server.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use runward_protocol::random_id;

use super::{Hash, NEW_TOKEN_CHARS, hash};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    Link,
    Credential,
}

impl Pass {
    pub fn lifetime(self) -> Duration {
        match self {
            Self::Link => Duration::from_mins(2),
            Self::Credential => Duration::from_hours(12),
        }
    }
}

/// Expiry is by the wall clock, which goes on while a laptop sleeps.
type Valid = HashMap<Hash, (Pass, SystemTime)>;

#[derive(Default)]
pub struct Passes(Mutex<Valid>);

impl Passes {
    pub fn issue(&self, pass: Pass) -> String {
        let secret = random_id("rwc_", NEW_TOKEN_CHARS);
        let now = SystemTime::now();
        self.valid_at(now).insert(hash(secret.as_bytes()), (pass, now + pass.lifetime()));
        secret
    }

    pub fn find(&self, secret: &[u8]) -> Option<Pass> {
        self.valid_at(SystemTime::now()).get(&hash(secret)).map(|(pass, _)| *pass)
    }

    /// Of several callers with one secret, only one gets it.
    pub fn take(&self, secret: &[u8]) -> Option<Pass> {
        self.valid_at(SystemTime::now()).remove(&hash(secret)).map(|(pass, _)| pass)
    }

    fn valid_at(&self, now: SystemTime) -> MutexGuard<'_, Valid> {
        let mut passes = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        passes.retain(|_, (_, expiry)| *expiry > now);
        passes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_expires_first_and_then_a_credential() {
        let passes = Passes::default();
        let secrets = [Pass::Link, Pass::Credential].map(|pass| passes.issue(pass));
        let left_after = |time: Duration| {
            drop(passes.valid_at(SystemTime::now() + time));
            secrets.each_ref().map(|secret| passes.find(secret.as_bytes()))
        };
        assert_eq!(left_after(Duration::ZERO), [Some(Pass::Link), Some(Pass::Credential)]);
        assert_eq!(left_after(Duration::from_mins(3)), [None, Some(Pass::Credential)]);
        assert_eq!(left_after(Duration::from_hours(13)), [None, None]);
    }
}
