//! A session, and the one task that decides everything about its jobs.

mod actor;
mod admit;
mod consent;
mod dispatch;
mod exec_files;
mod lifetime;
mod record;
mod reports;
mod supervision;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use runward_output::Secrets;
use runward_protocol::{Answer, Approval, EnvChanges, Error, ErrorKind, GitCredential, Result};
use runward_proxy::HostRule;
use runward_sandbox::Profile;
use runward_supervisor::{InputOutcome, NetworkState};
use runward_workspace::{Root, Workspace};
use tokio::sync::{mpsc, oneshot};

use self::actor::Actor;
pub use self::admit::{Accepted, Submission};
pub use self::record::{SessionRecord, check_env_size};
pub use self::supervision::NetworkChange;
use crate::job::Job;
use crate::plan::Plan;
use crate::remote::RemotePlace;
use crate::state_dir::{create_private_dir, storage_error};
use crate::usage::Usage;
use crate::{Core, brief, lock, now_ms};

const MAX_BLOCKED_HOSTS: usize = 32;

pub struct Session {
    pub id: String,
    pub tenant: String,
    pub name: Option<String>,
    pub workspace: PathBuf,
    pub remote: Option<RemotePlace>,
    pub remote_admission: Mutex<()>,
    pub native: bool,
    /// Only the session's task writes this.
    pub record: Mutex<SessionRecord>,
    profile: Mutex<Arc<Profile>>,
    /// Its tenant's, and the passwords in `credentials`.
    pub secrets: Mutex<Arc<Secrets>>,
    pub credentials: Mutex<Vec<GitCredential>>,
    pub file_changes: tokio::sync::Mutex<()>,
    pub kernel_starts: tokio::sync::Mutex<()>,
    /// Newest first.
    pub blocked_hosts: Mutex<Vec<HostRule>>,
    pub usage: Arc<Usage>,
    commands: mpsc::UnboundedSender<Command>,
}

pub type Reply<T> = oneshot::Sender<T>;

pub enum Command {
    Submit(Box<Submission>, Reply<Result<Accepted>>),
    /// Answered once the order is on its way.
    Stop(String, Reply<Result<()>>),
    StopAll(Reply<()>),
    Interrupt(String, Reply<Result<()>>),
    Input(Input, Reply<InputOutcome>),
    MergeEnv(EnvChanges, Reply<Result<()>>),
    /// The owner has attached it again, with this `PATH`.
    Reattach(Option<String>),
    Network(NetworkChange, Reply<Result<NetworkState>>),
    Answer(String, Answer, Reply<Result<Approval>>),
    Destroy(Reply<Result<()>>),
    /// The server is stopping.
    Close(Reply<()>),
}

pub struct Input {
    pub job_id: String,
    pub offset: Option<u64>,
    pub bytes: Bytes,
    pub close: bool,
}

impl Session {
    /// `jobs` are those that an earlier server left open.
    pub fn new(
        core: &Arc<Core>,
        record: SessionRecord,
        idle_since_ms: Option<u64>,
        jobs: Vec<(Job, Plan)>,
    ) -> (Arc<Self>, Actor) {
        let (commands, receiver) = mpsc::unbounded_channel();
        let profile = record.profile(core);
        let session = Arc::new(Self {
            id: record.id.clone(),
            tenant: record.tenant.clone(),
            name: record.name.clone(),
            workspace: record
                .remote
                .as_ref()
                .map_or(&profile.workspace, |place| &place.workspace)
                .clone(),
            remote: record.remote.clone(),
            remote_admission: Mutex::default(),
            profile: Arc::new(profile).into(),
            secrets: Arc::new(core.secrets.of(&record.tenant).clone()).into(),
            credentials: Mutex::default(),
            file_changes: Default::default(),
            kernel_starts: Default::default(),
            blocked_hosts: Mutex::default(),
            native: core.native && record.native,
            usage: Usage::new(Duration::from_millis(
                idle_since_ms.map_or(0, |since| now_ms().saturating_sub(since)),
            )),
            record: record.into(),
            commands,
        });
        let actor = Actor::new(Arc::clone(core), Arc::clone(&session), receiver, jobs);
        (session, actor)
    }

    pub fn profile(&self) -> Arc<Profile> {
        Arc::clone(&lock(&self.profile))
    }

    pub fn secrets(&self) -> Arc<Secrets> {
        Arc::clone(&lock(&self.secrets))
    }

    pub fn open_workspace(&self) -> Result<Workspace> {
        if self.remote.is_some() {
            // Its path means another directory on this machine.
            return Err(not_found(&self.id));
        }
        let profile = self.profile();
        if self.workspace.starts_with(&profile.private_dir) {
            create_private_dir(&self.workspace).map_err(storage_error)?;
        }
        let root = Root::open(&self.workspace, profile.protected_paths()).map_err(|error| {
            Error::new(
                ErrorKind::NotFound,
                format!("the workspace {} cannot be opened: {error}", self.workspace.display()),
                "Make a new session.",
            )
        })?;
        Ok(Workspace::new(root, (*self.secrets()).clone()))
    }

    pub fn note_blocked(&self, hosts: &[String]) {
        let mut blocked = lock(&self.blocked_hosts);
        for rule in hosts.iter().filter_map(|host| host.parse::<HostRule>().ok()) {
            blocked.retain(|known| *known != rule);
            blocked.insert(0, rule);
        }
        blocked.truncate(MAX_BLOCKED_HOSTS);
    }

    pub fn tell(&self, command: Command) {
        let _ = self.commands.send(command);
    }

    /// Sends the command at once. The answer is `None` if the session has ended.
    pub fn ask<T, F: FnOnce(Reply<T>) -> Command>(
        &self,
        command: F,
    ) -> impl Future<Output = Option<T>> + use<T, F> {
        let (reply, answer) = oneshot::channel();
        self.tell(command(reply));
        async { answer.await.ok() }
    }

    pub async fn ended(&self) {
        self.commands.closed().await;
    }
}

pub fn not_found(id: &str) -> Error {
    let suggestion = "It may have expired or been destroyed: make a new one.";
    Error::new(ErrorKind::NotFound, format!("there is no session `{}`", brief(id)), suggestion)
}
