//! The runners that a server knows, whether or not they are there.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use runward_protocol::{
    Error, ErrorKind, ExecutionState, JobConcurrency, Result, RunnerInfo, SandboxLevel,
    WindowsShell,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::Instant;

use super::link::{CallError, Link};
use super::operations::PROTOCOL;
use super::{LinkEnd, Operation};
use crate::job::Job;
use crate::session::Session;
use crate::{Caller, Core, Engine, brief, lock};

const MAX_FENCED: usize = 16;
/// A runner that does not answer must not keep the others' answers from a listing.
pub(super) const SURVEY_PATIENCE: Duration = Duration::from_secs(5);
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
    #[serde(default)]
    pub serves_console: bool,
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
    fenced: Vec<String>,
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
        let has_not_rejoined = matches!(*self.presence.borrow(), Presence::AwaySince(since) if since == self.known_since);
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

    fn leave(&self, next: Presence) {
        if let Presence::Online(link) = self.presence.send_replace(next) {
            link.end();
        }
    }
}

impl Engine {
    /// A second process under a name replaces the first, which is then refused.
    pub fn accept_runner(
        &self,
        name: &str,
        access: RunnerAccess,
        hello: RunnerHello,
    ) -> Result<LinkEnd> {
        if hello.protocol != PROTOCOL {
            let message =
                format!("the runner speaks protocol {} and the server {PROTOCOL}", hello.protocol);
            return Err(Error::new(
                ErrorKind::CapabilityUnavailable,
                message,
                "Run the same version of runward on both.",
            ));
        }
        let mut runners = lock(&self.0.runners);
        let fresh = || RunnerRecord {
            name: name.to_owned(),
            access: access.clone(),
            hello: hello.clone(),
            fenced: Vec::new(),
            abandoned: Vec::new(),
        };
        let mut record =
            runners.get(name).map_or_else(fresh, |runner| lock(&runner.record).clone());
        if record.fenced.contains(&hello.instance) {
            let message = format!(
                "another process has joined as runner `{name}`, and this one is fenced off"
            );
            return Err(Error::new(
                ErrorKind::Forbidden,
                message,
                "Give each runner a name of its own.",
            ));
        }
        if record.hello.instance != hello.instance {
            record.fenced.insert(0, record.hello.instance.clone());
            record.fenced.truncate(MAX_FENCED);
        }
        let (link, end, read) = Link::new(hello.journal.clone());
        (record.access, record.hello) = (access, hello);
        self.0.journal.save_runner(&record)?;
        let runner = Arc::clone(
            runners.entry(name.to_owned()).or_insert_with(|| Runner::new(record.clone())),
        );
        // Taken before anybody can reach the runner, since a session that is being made is on this list too.
        let abandoned = record.abandoned.clone();
        *lock(&runner.record) = record;
        runner.leave(Presence::Online(Arc::clone(&link)));
        self.0.runner_joined.notify_waiters();
        tracing::info!(runner = name, "runner joined");

        let core = Arc::clone(&self.0);
        tokio::spawn(async move {
            let _in_use = core.usage.enter();
            tokio::join!(core.destroy_abandoned(&runner, &link, abandoned), read);
            let is_current = |presence: &Presence| matches!(presence, Presence::Online(current) if Arc::ptr_eq(current, &link));
            runner.presence.send_if_modified(|presence| {
                is_current(presence)
                    .then(|| *presence = Presence::AwaySince(Instant::now()))
                    .is_some()
            });
            tracing::info!(runner = runner.name, "runner's link ended");
        });
        Ok(end)
    }

    /// One that has sessions stays known, since it may come back with a new token.
    pub fn disconnect_runner(&self, name: &str) {
        let is_on_it = |session: &Arc<Session>| {
            session.remote.as_ref().is_some_and(|place| place.runner == name)
        };
        let has_sessions = lock(&self.0.sessions).values().any(is_on_it);
        match self.0.runner(name) {
            Ok(runner) if has_sessions || !lock(&runner.record).abandoned.is_empty() => {
                runner.link().iter().for_each(|link| link.end())
            }
            _ => self.forget_runner(name),
        }
    }

    /// It will never return, so its open jobs are `outcome_unknown` for good.
    pub fn forget_runner(&self, name: &str) {
        if let Some(runner) = lock(&self.0.runners).remove(name) {
            runner.leave(Presence::Forgotten);
            let _ = self.0.journal.remove_runner(name);
        }
    }

    pub async fn runner_online(&self, name: &str) {
        loop {
            let joined = self.0.runner_joined.notified();
            if lock(&self.0.runners).get(name).is_some_and(|runner| runner.link().is_some()) {
                return;
            }
            joined.await;
        }
    }
}

impl Core {
    pub(crate) fn runner(&self, name: &str) -> Result<Arc<Runner>> {
        lock(&self.runners).get(name).cloned().ok_or_else(|| {
            Error::new(
                ErrorKind::RunnerOffline,
                format!("runner `{}` is gone for good", brief(name)),
                "Make a new session.",
            )
        })
    }

    /// The runner, if it still has the journal that a session or a job was given to.
    pub(crate) fn runner_with(
        &self,
        name: &str,
        journal: &str,
        tenant: &str,
    ) -> Result<Arc<Runner>> {
        Some(self.runner(name)?).filter(|runner| runner.serves(journal, tenant)).ok_or_else(|| {
            let message = format!("another machine or tenant now has the name of runner `{name}`");
            Error::new(ErrorKind::RunnerOffline, message, "Make a new session.")
        })
    }

    pub(crate) fn runner_of_job(&self, job: &Job) -> Result<Option<Arc<Runner>>> {
        let mark = job.status.borrow().remote.clone();
        mark.map(|mark| self.runner_with(&mark.runner, &mark.journal, &job.tenant)).transpose()
    }

    pub(crate) fn is_stale(&self, job: &Job) -> bool {
        let is_open = !job.status.borrow().closed;
        is_open
            && self
                .runner_of_job(job)
                .map_or(true, |runner| runner.is_some_and(|runner| runner.link().is_none()))
    }

    pub(crate) fn runner_grace(&self) -> Duration {
        Duration::from_secs(self.config.runner_grace_secs.get().into())
    }

    /// Asks every runner that is online, and returns what each said.
    pub(crate) async fn survey<T: DeserializeOwned>(
        &self,
        caller: &Caller,
        operation: Operation,
    ) -> Vec<Result<T>> {
        let online: Vec<_> = lock(&self.runners)
            .values()
            .filter(|runner| runner.link().is_some())
            .cloned()
            .collect();
        let asked = online.iter().map(|runner| {
            tokio::time::timeout(SURVEY_PATIENCE, runner.ask(caller, operation.clone()))
        });
        join_all(asked).await.into_iter().flatten().collect()
    }

    /// The answer of whichever runner has the thing that this server does not.
    pub(crate) async fn find_on_runners<T: DeserializeOwned>(
        &self,
        caller: &Caller,
        operation: Operation,
        absent: Error,
    ) -> Result<T> {
        let mut answers = self.survey(caller, operation).await.into_iter();
        answers.find(|answer| !matches!(answer, Err(error) if matches!(error.kind, ErrorKind::NotFound | ErrorKind::RunnerOffline))).unwrap_or(Err(absent))
    }

    pub(crate) fn list_runners(&self, caller: &Caller) -> Vec<RunnerInfo> {
        let runners: Vec<_> = lock(&self.runners).values().cloned().collect();
        if runners.is_empty() {
            return Vec::new();
        }
        let mut loads: HashMap<String, [usize; 2]> = HashMap::new();
        let own_sessions = lock(&self.sessions)
            .values()
            .filter(|session| caller.may_see(&session.tenant, &session.id))
            .cloned()
            .collect::<Vec<_>>();
        loads.extend(
            own_sessions
                .iter()
                .filter_map(|session| Some((session.remote.as_ref()?.runner.clone(), [0, 0]))),
        );
        for job in
            lock(&self.live).values().filter(|job| caller.may_see(&job.tenant, &job.session_id))
        {
            if let Some(load) = job.runner().and_then(|name| loads.get_mut(&name)) {
                load[0] += usize::from(job.state() == ExecutionState::Running);
                load[1] += usize::from(job.state() == ExecutionState::Queued);
            }
        }
        let is_visible = |runner: &&Arc<Runner>| {
            caller.is_owner()
                || loads.contains_key(&runner.name)
                || caller.only_session().is_none() && runner.is_open_to(caller)
        };
        let mut listed: Vec<_> = runners
            .iter()
            .filter(is_visible)
            .map(|runner| {
                let RunnerHello {
                    protocol,
                    version,
                    platform,
                    shell,
                    capabilities,
                    sandbox,
                    job_limit,
                    ..
                } = lock(&runner.record).hello.clone();
                let [running, queued] = loads.get(&runner.name).copied().unwrap_or_default();
                let job_concurrency = JobConcurrency { limit: job_limit, running, queued };
                RunnerInfo {
                    name: runner.name.clone(),
                    online: runner.link().is_some(),
                    platform,
                    shell,
                    version,
                    protocol,
                    capabilities,
                    sandbox,
                    job_concurrency,
                }
            })
            .collect();
        listed.sort_by(|a, b| a.name.cmp(&b.name));
        listed
    }

    pub(crate) fn end_links(&self) {
        lock(&self.runners).values().filter_map(|runner| runner.link()).for_each(|link| link.end());
    }
}
