//! One runner, as a server sees it, whether or not it is there.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use runward_protocol::{Error, ErrorKind, Result, SandboxLevel, WindowsShell};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::Instant;

use super::Operation;
use super::link::{CallError, Link};
use crate::{Caller, lock};

/// After its own start, the server gives its runners this long to come back before it calls them offline.
const REJOIN_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunnerHello {
    pub protocol: u32,
    /// Differs for each process.
    pub instance: String,
    pub journal: String,
    pub version: String,
    pub platform: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shell: Option<WindowsShell>,
    pub capabilities: Vec<String>,
    pub sandbox: SandboxLevel,
    pub job_limit: usize,
    /// How long it keeps the record of a finished job.
    pub retention: Duration,
}

/// Who may make sessions on a runner.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RunnerAccess {
    Everyone,
    Tenant(String),
    /// Only its pool.
    Pool,
}

/// Stored in the journal as JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunnerRecord {
    pub name: String,
    pub access: RunnerAccess,
    pub hello: RunnerHello,
    /// The processes that a later one has replaced.
    pub(super) fenced: Vec<String>,
    /// Sessions that it may still have and we do not, each with the identity of the journal that it was made in. They
    /// are destroyed when that journal connects.
    pub(super) abandoned: Vec<(String, String)>,
}

pub struct Runner {
    pub name: String,
    pub(super) record: Mutex<RunnerRecord>,
    pub(super) presence: watch::Sender<Presence>,
    known_since: Instant,
}

#[derive(Clone)]
pub(super) enum Presence {
    Online(Arc<Link>),
    AwaySince(Instant),
    /// It will never return.
    Forgotten,
}

impl Runner {
    pub fn new(record: RunnerRecord) -> Arc<Self> {
        let known_since = Instant::now();
        let presence = watch::Sender::new(Presence::AwaySince(known_since));
        Arc::new(Self { name: record.name.clone(), record: record.into(), presence, known_since })
    }

    pub(super) fn link(&self) -> Option<Arc<Link>> {
        match &*self.presence.borrow() {
            Presence::Online(link) => Some(Arc::clone(link)).filter(|link| link.is_open()),
            _ => None,
        }
    }

    /// Waits until it is online, or has been away for `patience`.
    pub(super) async fn link_within(&self, patience: Duration) -> Option<Arc<Link>> {
        let mut changes = self.presence.subscribe();
        loop {
            let give_up = match &*changes.borrow_and_update() {
                Presence::Online(link) if link.is_open() => return Some(Arc::clone(link)),
                Presence::Online(_) => Instant::now() + patience,
                Presence::AwaySince(since) => *since + patience,
                Presence::Forgotten => return None,
            };
            tokio::time::timeout_at(give_up, changes.changed()).await.ok()?.ok()?;
        }
    }

    /// The link for a new request.
    pub(super) async fn reach(&self) -> Result<Arc<Link>> {
        let has_not_rejoined = matches!(
            *self.presence.borrow(),
            Presence::AwaySince(since) if since == self.known_since
        );
        let link =
            if has_not_rejoined { self.link_within(REJOIN_PATIENCE).await } else { self.link() };
        link.ok_or_else(|| self.failure(CallError::NotSent))
    }

    pub(crate) async fn ask<T: DeserializeOwned>(
        &self,
        caller: &Caller,
        operation: Operation,
    ) -> Result<T> {
        self.ask_with(caller, operation, &[]).await.map(|(value, _)| value)
    }

    pub(crate) async fn ask_with<T: DeserializeOwned>(
        &self,
        caller: &Caller,
        operation: Operation,
        payload: &[u8],
    ) -> Result<(T, Bytes)> {
        self.reach()
            .await?
            .call(caller, operation, payload)
            .await
            .map_err(|error| self.failure(error))
    }

    /// For what is safe to repeat: sends it again whenever the runner comes back within `patience`.
    pub(crate) async fn insist<T: DeserializeOwned>(
        &self,
        caller: &Caller,
        operation: Operation,
        payload: &[u8],
        patience: Duration,
    ) -> Result<(T, Bytes)> {
        while let Some(link) = self.link_within(patience).await {
            match link.call(caller, operation.clone(), payload).await {
                Err(CallError::NotSent | CallError::Unanswered) => {}
                answer => return answer.map_err(|error| self.failure(error)),
            }
        }
        Err(self.failure(CallError::Unanswered))
    }

    pub(super) fn failure(&self, error: CallError) -> Error {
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

    pub(crate) fn shell(&self) -> Option<WindowsShell> {
        lock(&self.record).hello.shell
    }

    pub(crate) fn has(&self, capability: &str) -> bool {
        lock(&self.record).hello.capabilities.iter().any(|own| own == capability)
    }

    pub(crate) fn require(&self, capability: &str) -> Result<()> {
        if self.has(capability) {
            return Ok(());
        }
        let message = format!("runner `{}` does not offer `{capability}`", self.name);
        Err(Error::new(
            ErrorKind::CapabilityUnavailable,
            message,
            "See list_runners for one that does.",
        ))
    }

    pub(super) fn is_open_to(&self, caller: &Caller) -> bool {
        match &lock(&self.record).access {
            RunnerAccess::Everyone => true,
            RunnerAccess::Tenant(tenant) => caller.only_tenant().is_none_or(|own| own == tenant),
            RunnerAccess::Pool => false,
        }
    }

    /// Whether the process that has its name now is the one with this journal, and may serve this tenant.
    pub(super) fn serves(&self, journal: &str, tenant: &str) -> bool {
        let record = lock(&self.record);
        record.hello.journal == journal
            && !matches!(&record.access, RunnerAccess::Tenant(only) if only != tenant)
    }

    pub(super) fn leave(&self, next: Presence) {
        if let Presence::Online(link) = self.presence.send_replace(next) {
            link.end();
        }
    }
}
