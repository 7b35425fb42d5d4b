//! A session as callers on this machine see it: its present state, and the way to its task.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use runward_changes::{Locks, Scope, Tracker, Writer};
use runward_journal::{JobId, SessionId, SessionRecord};
use runward_output::Secrets;
use runward_protocol::{
    Answer, Approval, Env, Error, GitCredential, Result, SandboxLevel, SessionInfo, random_id,
};
use runward_proxy::HostRule;
use runward_sandbox::{Attachment, Grant, Profile};
use runward_supervisor::{InputOutcome, Limits, NetworkState};
use runward_workspace::Overlays;
use tokio::sync::{Semaphore, mpsc, oneshot};

use crate::backend::Input;
use crate::context::Context;
use crate::environment;
use crate::error::{no_such_session, shutting_down, supervisor_error};
use crate::keys::HeldKey;
use crate::offload::blocking;
use crate::projects::Project;
use crate::record::OpenRecord;
use crate::scheduler::Version;
use crate::stages::Judged;
use crate::stores::Hold;

const MAX_BLOCKED_HOSTS: usize = 32;
/// How many of the runtime's blocking threads one session can hold, so that it cannot take them all.
const BLOCKING_THREADS: usize = 16;

pub struct Session {
    pub id: SessionId,
    pub tenant: String,
    /// As commands know it.
    pub workspace: PathBuf,
    pub limits: Limits,
    pub native: bool,
    pub tracks_changes: bool,
    /// Shared with the workspace's other sessions, which must know of this one's jobs even if it tracks no changes.
    pub tracker: Arc<Tracker>,
    pub context: Arc<Context>,
    pub state: Mutex<State>,
    /// Held from before a write to the workspace is prepared until it is made.
    pub writing: tokio::sync::Mutex<DiskUse>,
    _origin: Vec<Arc<Hold>>,
    threads: Arc<Semaphore>,
    commands: mpsc::UnboundedSender<Command>,
}

/// Only the session's task changes `version`, `record` and `profile`.
pub struct State {
    pub version: Version,
    pub record: Arc<SessionRecord>,
    pub profile: Arc<Profile>,
    /// The tenant's secrets, and the passwords in `credentials`.
    pub secrets: Arc<Secrets>,
    /// Each with the number of its variables.
    pub credentials: Vec<(usize, GitCredential)>,
    pub blocked_hosts: BlockedHosts,
    /// While the session has a supervisor.
    pub overlays: Option<Overlays>,
    pub has_ended: bool,
}

/// The last count of the session's scratch files.
#[derive(Default)]
pub struct DiskUse {
    /// The files' bytes and the disk's free bytes at that time. `None` before the first count.
    pub counted: Option<(u64, u64)>,
    pub written_since: u64,
}

/// The hosts that a session's sandbox has refused lately, newest first.
#[derive(Default)]
pub struct BlockedHosts(pub Vec<HostRule>);

pub type Reply<T> = oneshot::Sender<T>;
pub type RecordEdit = Box<dyn FnOnce(&mut SessionRecord) -> Result<()> + Send>;

/// What callers ask of the session's task.
pub enum Command {
    /// Answered as [`Command::Settle`] is, unless the job is refused.
    Submit(Box<NewJob>, Reply<Result<()>>),
    /// Answered once the job has started, has ended, or waits for other jobs.
    Settle(JobId, Reply<Result<()>>),
    Stop {
        job: JobId,
        by_user: bool,
    },
    StopAll(Reply<()>),
    Interrupt(JobId),
    Input(JobId, Input, Reply<InputOutcome>),
    Edit(RecordEdit, Reply<Result<()>>),
    ApplyNetwork {
        connect: bool,
        reply: Reply<Result<NetworkState>>,
    },
    Answer(String, Answer, Reply<Result<Approval>>),
    /// Says yes to the waiting questions whose hosts and paths are all open by now.
    AnswerOpened(Reply<Result<()>>),
    /// Takes back the yes to this approval.
    Withdraw(String, Reply<Result<()>>),
    /// Somebody has seen the session's questions about hosts.
    Attended,
    /// The warden has set aside files of a job that still has processes.
    SetAside(JobId),
    /// Answered with an error unless the owner has said yes.
    ConsentToWrite(Box<GuardedWrite>, Reply<Result<()>>),
    Destroy(Reply<Result<()>>),
    /// The server is stopping.
    Close(Reply<()>),
}

/// A file action that would write guarded files.
pub struct GuardedWrite {
    pub action: String,
    /// Relative to the workspace.
    pub paths: Vec<PathBuf>,
    /// The paths, and the diffs where there are any.
    pub shown: String,
    /// Covers the new content.
    pub digest: String,
}

pub struct NewJob {
    pub id: JobId,
    pub judged: Judged,
    pub key: Option<HeldKey>,
    pub durable: bool,
    pub reservation: Option<Arc<()>>,
}

impl State {
    pub fn new(context: &Context, record: SessionRecord, version: Version) -> Self {
        Self {
            version,
            profile: context.confinement.profile(&context.state, &record).into(),
            secrets: context.secrets.of(&record.tenant),
            record: record.into(),
            credentials: Vec::new(),
            blocked_hosts: BlockedHosts::default(),
            overlays: None,
            has_ended: false,
        }
    }
}

impl BlockedHosts {
    pub fn note(&mut self, hosts: &[String]) {
        for rule in hosts.iter().filter_map(|host| host.parse::<HostRule>().ok()) {
            self.0.retain(|known| *known != rule);
            self.0.insert(0, rule);
        }
        self.0.truncate(MAX_BLOCKED_HOSTS);
    }
}

impl Session {
    pub fn new(
        context: &Arc<Context>,
        record: SessionRecord,
    ) -> (Arc<Self>, mpsc::UnboundedReceiver<Command>) {
        let ((commands, receiver), state) =
            (mpsc::unbounded_channel(), State::new(context, record, 0));
        let (tracker, is_attached) =
            (context.trackers.of(&state.profile.workspace_dir()), state.record.attached.is_some());
        // Any tenant's secret can lie in the owner's files.
        let secrets = context.secrets.all().filter(|_| is_attached).chain([&state.secrets]);
        secrets.for_each(|secrets| tracker.add_secrets(secrets));
        let by_default = is_attached && context.config.track_changes;
        let session = Self {
            tracks_changes: state.record.track_changes.unwrap_or(by_default),
            tracker,
            limits: context.confinement.limits_of(&state.record),
            _origin: holds_of(context, &state.record),
            id: state.record.id.clone(),
            tenant: state.record.tenant.clone(),
            workspace: state.profile.workspace.clone(),
            native: context.native && state.record.native,
            context: Arc::clone(context),
            state: state.into(),
            writing: tokio::sync::Mutex::default(),
            threads: Semaphore::new(BLOCKING_THREADS).into(),
            commands,
        };
        session.set_guard_scope();
        (session.into(), receiver)
    }

    /// Whether commands and file actions are kept from the files that the owner's tools obey.
    pub fn is_guarded(&self) -> bool {
        self.context.confinement.level != SandboxLevel::None && self.profile().is_attached()
    }

    /// The guarded files among `paths`, which are relative to the workspace. It blocks.
    pub fn guarded_among(&self, mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
        if !self.is_guarded() || paths.is_empty() {
            return Vec::new();
        }
        // A writer's start brings the warden up to date.
        let (warden, id) = (&self.tracker.warden, random_id("", 12));
        if let Err(writer) = warden.try_begin(Writer::new(id.clone(), String::new(), Locks::None)) {
            warden.begin(*writer);
        }
        warden.forget(|writer| writer.id == id);
        paths.retain(|path| self.guards(path));
        paths
    }

    /// Whether `path` is a guarded file, as of the warden's last look. It blocks.
    pub fn guards(&self, path: &Path) -> bool {
        runward_guard::is_guarded(path) || self.tracker.warden.guards(&self.workspace.join(path))
    }

    /// Call it whenever the profile has changed.
    pub fn set_guard_scope(&self) {
        let profile = self.profile();
        if self.is_guarded() {
            self.tracker.warden.set_scope(Scope {
                workspace: self.workspace.clone(),
                outside: profile.outside_git_dir().map(Into::into),
                home: profile.home.clone(),
                users_hooks_path: self.with_attachment(|it| it.users_git.hooks_path.clone()),
                users_template: self.with_attachment(|it| it.users_git.template.clone()),
                hidden: Arc::clone(&self.context.config.sandbox.hide),
            });
        }
    }

    /// Begins the first copy of the workspace, if one is needed.
    pub fn warm_up(&self) {
        self.tracker.warden.warm_up();
        if self.tracks_changes {
            self.tracker.warm_up();
        }
    }

    pub fn record(&self) -> Arc<SessionRecord> {
        Arc::clone(&self.state.lock().record)
    }

    pub fn profile(&self) -> Arc<Profile> {
        Arc::clone(&self.state.lock().profile)
    }

    pub fn secrets(&self) -> Arc<Secrets> {
        Arc::clone(&self.state.lock().secrets)
    }

    /// The environment that `record` gives a job, without secrets.
    pub fn env(&self, record: &SessionRecord) -> Env {
        let mut env = self.context.base_env.clone();
        if record.pinned_image.is_some() {
            environment::fit_to_image(&mut env);
        }
        env.extend(self.profile().env());
        env.extend(record.image_env.clone());
        env.extend(record.path.clone().map(|path| ("PATH".to_owned(), path)));
        environment::apply(&record.env, &mut env);
        env
    }

    pub fn allowed_hosts(&self) -> Vec<HostRule> {
        let (record, project) = (self.record(), self.project());
        let own = record.allowed_hosts.iter().chain(&project.hosts);
        self.context.allowed_hosts.lock().iter().chain(own).cloned().collect()
    }

    pub fn opened_paths(&self) -> Vec<Grant> {
        self.project().paths.iter().chain(&self.record().opened_paths).cloned().collect()
    }

    pub fn project(&self) -> Arc<Project> {
        self.context.projects.of(&self.record())
    }

    /// What is known of the user's own settings.
    pub fn with_attachment<T>(&self, read: impl FnOnce(&Attachment) -> T) -> T {
        read(
            self.record()
                .attachment
                .as_ref()
                .unwrap_or(&self.context.confinement.default_attachment),
        )
    }

    /// Gives the supervisor the present network rules. With `connect`, one is started if there is none.
    pub async fn apply_network(&self, connect: bool) -> Result<NetworkState> {
        self.ask(|reply| Command::ApplyNetwork { connect, reply }).await?
    }

    /// Starts the session's sandbox if its files can be reached only there. It blocks, and never on the task's behalf.
    pub fn overlays(&self) -> Result<Overlays> {
        if self.profile().overlaid().is_empty() {
            return Ok(Overlays::default());
        } else if self.state.lock().overlays.is_none() {
            tokio::runtime::Handle::current().block_on(async {
                self.context.confinement.check_overlays(&self.context.state).await?;
                self.apply_network(true).await
            })?;
        }
        let suggestion = "Run a command, whose result says why.";
        self.state
            .lock()
            .overlays
            .clone()
            .ok_or_else(|| supervisor_error("the session's files cannot be mounted", suggestion))
    }

    pub fn info(&self) -> SessionInfo {
        let (allowed, state) = (self.allowed_hosts(), self.state.lock());
        let mut info = state.record.info(&self.workspace);
        let is_closed = |host: &&HostRule| !allowed.iter().any(|rule| rule.opens(host));
        info.blocked_hosts
            .extend(state.blocked_hosts.0.iter().filter(is_closed).map(HostRule::to_string));
        info.granted.extend(state.credentials.iter().map(|(_, lent)| lent.host.clone()));
        let (shell, track_changes) = (self.context.shells.announced, self.tracks_changes);
        let old_bash = self.context.shells.old_bash.clone();
        SessionInfo { shell, old_bash, native: self.native, track_changes, ..info }
    }

    pub fn open_record(&self, action: &str) -> OpenRecord {
        OpenRecord::new(&self.context.journal, &self.id, &self.tenant, self.secrets(), action)
    }

    /// [`blocking`], within the session's share of the threads.
    pub async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> T {
        let (thread, session) = (Arc::clone(&self.threads).acquire_owned().await, Arc::clone(self));
        blocking(move || (work(&session), thread).0).await
    }

    /// [`blocking`] for the session's task, which does one thing at a time. If it waited for a share, the shares could
    /// all go to futures that only the task polls.
    pub async fn blocking_at_once<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> T {
        let session = Arc::clone(self);
        blocking(move || work(&session)).await
    }

    pub fn tell(&self, command: Command) {
        let _ = self.commands.send(command);
    }

    /// Fails if the session has ended, or its task panicked before it answered.
    pub async fn ask<T>(&self, command: impl FnOnce(Reply<T>) -> Command) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        self.tell(command(reply));
        answer.await.map_err(|_| {
            if self.state.lock().has_ended {
                no_such_session(&self.id)
            } else if self.context.lifecycle.is_shutting_down() {
                shutting_down()
            } else {
                Error::internal("the session's task panicked, and has been started again")
            }
        })
    }

    /// Changes the session's record, in the journal and here.
    pub async fn edit(
        &self,
        edit: impl FnOnce(&mut SessionRecord) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        self.ask(|reply| Command::Edit(Box::new(edit), reply)).await?
    }
}

/// What a session needs of the stores for as long as it lives.
fn holds_of(context: &Context, record: &SessionRecord) -> Vec<Arc<Hold>> {
    let image = record.pinned_image.iter().map(|(id, _)| context.images.hold(id));
    let snapshot = record.snapshot.iter().filter(|_| record.base.is_some());
    image.chain(snapshot.map(|id| context.snapshots.hold(id))).collect()
}
