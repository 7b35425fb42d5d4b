//! One machine: sessions, journal, queue and recovery.
//!
//! Each session has one task that makes every decision about its jobs, in order. Callers only send it commands and
//! watch the jobs, so a caller that goes away changes nothing.

mod actions;
mod approvals;
mod caller;
mod config;
mod confinement;
mod console;
mod crash;
mod credentials;
mod environment;
mod job;
mod journal;
mod judge;
mod metrics;
mod network;
mod notebook;
mod open;
mod plan;
mod platform;
mod pools;
mod record;
mod remote;
mod retention;
mod secrets;
mod session;
mod sessions;
mod shells;
mod ssh;
mod state_dir;
mod usage;
mod view;
mod workspace;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use runward_output::CodePage;
use runward_protocol::{Env, Error, ErrorKind, Result, SandboxLevel};
use runward_proxy::{HostRule, Upstream};
use tokio::sync::{Notify, Semaphore, watch};

pub use crate::actions::{Follow, JobEvent, JobEventBody, RawFile, RawOutput};
pub use crate::caller::{Caller, DEFAULT_TENANT, OWNER_TENANT, Rights};
pub use crate::config::{Config, ConfigError};
use crate::confinement::Confinement;
pub use crate::confinement::SandboxChoice;
use crate::job::Job;
use crate::journal::Journal;
pub use crate::metrics::{Distribution, Metrics};
pub use crate::open::{DefaultWorkspace, OpenError, Options};
pub use crate::pools::PoolConfig;
pub use crate::remote::{LinkEnd, RunnerAccess, RunnerHello};
use crate::retention::LogBudget;
use crate::secrets::Vault;
use crate::session::{Command, Session};
pub use crate::sessions::SessionHold;
use crate::shells::Shells;
use crate::state_dir::StateDir;
use crate::usage::Usage;
pub use crate::workspace::attach_refusal;

#[derive(Clone)]
pub struct Engine(Arc<Core>);

struct Core {
    config: Config,
    config_path: PathBuf,
    state: StateDir,
    journal: Journal,
    native: bool,
    boot_id: String,
    base_env: Env,
    shells: Shells,
    /// For output that is not Unicode.
    code_page: Option<CodePage>,
    confinement: Confinement,
    secrets: Vault,
    /// Open to every session.
    allowed_hosts: Mutex<Vec<HostRule>>,
    upstream: Upstream,
    notices: OnceLock<Vec<String>>,
    sessions: Mutex<HashMap<String, Arc<Session>>>,
    /// The jobs whose journal row is not yet final.
    live: Mutex<HashMap<String, Arc<Job>>>,
    runners: Mutex<HashMap<String, Arc<remote::Runner>>>,
    runner_joined: Notify,
    admissions: remote::Admissions,
    machine_slots: Arc<Semaphore>,
    log_budget: LogBudget,
    usage: Arc<Usage>,
    tally: metrics::Tally,
    refusing_jobs: AtomicBool,
    shutting_down: watch::Sender<bool>,
}

impl Engine {
    pub fn state_dir(&self) -> &Path {
        self.0.state.root()
    }

    pub fn config(&self) -> &Config {
        &self.0.config
    }

    pub fn sandbox_level(&self) -> SandboxLevel {
        self.0.confinement.level
    }

    /// What the user should be told when the server starts.
    pub fn notices(&self) -> &[String] {
        self.0.notices.get().map_or(&[], Vec::as_slice)
    }

    /// Resolves once there has been no call, hold or live process for `period`.
    pub async fn idle_for(&self, period: Duration) {
        let has_live_jobs = || !lock(&self.0.live).is_empty();
        while let Some(left) = self.0.usage.time_until_idle(period, has_live_jobs()) {
            tokio::time::sleep(left).await;
        }
    }

    /// Refuses new jobs from now on, and ends all the others.
    pub async fn stop_all_jobs(&self) -> Result<()> {
        self.0.refusing_jobs.store(true, Ordering::SeqCst);
        let sessions: Vec<_> = lock(&self.0.sessions).values().cloned().collect();
        join_all(sessions.iter().map(|session| session.ask(Command::StopAll))).await;
        let jobs: Vec<_> = lock(&self.0.live).values().cloned().collect();
        let stopped = join_all(jobs.iter().map(|job| self.0.stop(job))).await;
        // A runner that is away must not keep the server from stopping.
        stopped
            .into_iter()
            .filter(
                |result| !matches!(result, Err(error) if error.kind == ErrorKind::RunnerOffline),
            )
            .collect()
    }

    /// Makes every waiting call return its job's present state, ends streams, and refuses new jobs.
    pub fn begin_shutdown(&self) {
        self.0.refusing_jobs.store(true, Ordering::SeqCst);
        self.0.shutting_down.send_replace(true);
    }

    /// Lets go of the supervisors. Those with no live job have exited when this returns.
    pub async fn close(&self) {
        self.begin_shutdown();
        let sessions: Vec<_> = lock(&self.0.sessions).values().cloned().collect();
        join_all(sessions.iter().map(|session| session.ask(Command::Close))).await;
        self.0.end_links();
    }
}

impl Core {
    fn refuses_jobs(&self) -> bool {
        self.refusing_jobs.load(Ordering::SeqCst)
    }

    fn is_shutting_down(&self) -> bool {
        *self.shutting_down.borrow()
    }

    async fn shutdown_begun(&self) {
        let _ = self.shutting_down.subscribe().wait_for(|begun| *begun).await;
    }

    /// Another tenant's job is as absent as one that never was.
    fn find_job(&self, caller: &Caller, job_id: &str) -> Result<Arc<Job>> {
        self.load_job(job_id)?
            .filter(|job| caller.may_see(&job.tenant, &job.session_id))
            .ok_or_else(|| {
                Error::new(
                    ErrorKind::NotFound,
                    format!("there is no job `{}`", brief(job_id)),
                    "Check the id against the list of jobs.",
                )
            })
    }

    fn load_job(&self, job_id: &str) -> Result<Option<Arc<Job>>> {
        let live = lock(&self.live).get(job_id).cloned();
        Ok(if live.is_some() { live } else { self.journal.job(job_id)?.map(Arc::new) })
    }

    /// The id of what `key` was first used for, which must have been the same work.
    fn holder_of(&self, session_id: &str, key: &journal::Key) -> Result<Option<String>> {
        match self.journal.key_holder(session_id, &key.text)? {
            Some((id, fingerprint)) if fingerprint != key.fingerprint => {
                let message = format!("this idempotency key belongs to {id}, which was other work");
                Err(Error::new(
                    ErrorKind::IdempotencyConflict,
                    message,
                    "Use a new key for new work.",
                ))
            }
            holder => Ok(holder.map(|(id, _)| id)),
        }
    }

    fn find_session(&self, caller: &Caller, id: &str) -> Result<Arc<Session>> {
        let session = lock(&self.sessions).get(id).cloned();
        session
            .filter(|session| caller.may_see(&session.tenant, id))
            .ok_or_else(|| session::not_found(id))
    }
}

fn shutting_down() -> Error {
    Error::new(
        ErrorKind::StorageUnavailable,
        "the server is shutting down",
        "Send it again when the server is back.",
    )
}

/// A panic in one request must not take every later one with it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, millis)
}

fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}

/// The start of a caller's text, for a message or a listing.
fn brief(text: &str) -> &str {
    &text[..text.floor_char_boundary(200)]
}

/// Runs file work that could take long without holding up other calls.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is being dropped, and this task with it.
        Err(_) => std::future::pending().await,
    }
}
