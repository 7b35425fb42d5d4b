//! One runner, as a server sees it, whether or not it is online.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use runward_journal::{RunnerAccess, RunnerRecord};
use runward_protocol::{Error, ErrorKind, Result};
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::calls::Call;
use crate::link::{CallError, Link};

/// After its own start, the server gives its runners this long to come back before it calls them offline.
const REJOIN_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Runner {
    pub name: String,
    pub record: Mutex<RunnerRecord>,
    pub presence: watch::Sender<Presence>,
    known_since: Instant,
}

#[derive(Clone)]
pub enum Presence {
    Online(Arc<Link>),
    AwaySince(Instant),
    /// The runner will never return.
    Forgotten,
}

impl Runner {
    pub fn new(record: RunnerRecord) -> Arc<Self> {
        let known_since = Instant::now();
        let presence = watch::Sender::new(Presence::AwaySince(known_since));
        Arc::new(Self { name: record.name.clone(), record: record.into(), presence, known_since })
    }

    pub fn link(&self) -> Option<Arc<Link>> {
        match &*self.presence.borrow() {
            Presence::Online(link) => Some(Arc::clone(link)).filter(|link| link.is_open()),
            _ => None,
        }
    }

    /// Waits until the runner is online, or has been away for `timeout`.
    pub async fn link_within(&self, timeout: Duration) -> Option<Arc<Link>> {
        let mut changes = self.presence.subscribe();
        loop {
            let give_up = match &*changes.borrow_and_update() {
                Presence::Online(link) if link.is_open() => return Some(Arc::clone(link)),
                Presence::Online(_) => Instant::now() + timeout,
                Presence::AwaySince(since) => *since + timeout,
                Presence::Forgotten => return None,
            };
            tokio::time::timeout_at(give_up, changes.changed()).await.ok()?.ok()?;
        }
    }

    /// The link for a new call.
    pub async fn reach(&self) -> Result<Arc<Link>> {
        let has_not_rejoined = matches!(*self.presence.borrow(), Presence::AwaySince(since) if since == self.known_since);
        let link =
            if has_not_rejoined { self.link_within(REJOIN_TIMEOUT).await } else { self.link() };
        link.ok_or_else(|| self.failure(CallError::NotSent))
    }

    pub async fn call<T: DeserializeOwned>(&self, call: &Call) -> Result<T> {
        self.reach().await?.call(call).await.map_err(|error| self.failure(error))
    }

    /// For a call that is safe to repeat: sends it again whenever the runner comes back within `timeout`.
    pub async fn call_with_retries<T: DeserializeOwned>(
        &self,
        call: &Call,
        timeout: Duration,
    ) -> Result<T> {
        while let Some(link) = self.link_within(timeout).await {
            match link.call(call).await {
                Err(CallError::NotSent | CallError::Unanswered) => {}
                answer => return answer.map_err(|error| self.failure(error)),
            }
        }
        Err(self.failure(CallError::Unanswered))
    }

    pub fn failure(&self, error: CallError) -> Error {
        let (problem, suggestion) = match error {
            CallError::Refused(error) => return error,
            CallError::NotSent => {
                ("is offline, so nothing was sent to it", "Send it again when the runner is back.")
            }
            CallError::Unanswered => (
                "went away before it answered",
                "It may have been done: look, or resend with the same key.",
            ),
        };
        Error::new(
            ErrorKind::RunnerOffline,
            format!("runner `{}` {problem}", self.name),
            suggestion,
        )
    }

    pub fn require(&self, capability: &str) -> Result<()> {
        if self.record.lock().hello.capabilities.iter().any(|own| own == capability) {
            return Ok(());
        }
        let message = format!("runner `{}` does not offer `{capability}`", self.name);
        Err(Error::new(
            ErrorKind::CapabilityUnavailable,
            message,
            "See list_runners for one that does.",
        ))
    }

    /// Whether the process that has the runner's name now is the one with this journal, and may serve this tenant.
    pub fn serves(&self, journal: &str, tenant: &str) -> bool {
        let record = self.record.lock();
        record.hello.journal == journal
            && !matches!(&record.access, RunnerAccess::Tenant(only) if only != tenant)
    }

    /// Ends the link that the runner had.
    pub fn set_presence(&self, next: Presence) {
        if let Presence::Online(link) = self.presence.send_replace(next) {
            link.end();
        }
    }
}
