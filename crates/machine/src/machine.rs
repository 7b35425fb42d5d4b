//! A machine's sessions: making them, finding them, and stopping them with the server.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use runward_journal::{SessionId, SessionRecord, Transaction};
use runward_protocol::{
    ACTIONS, ActionDef, EnvChanges, Error, JobConcurrency, Result, RuntimeStatus, SandboxLevel,
    VERSION,
};
use runward_sandbox::Attachment;
use tokio::sync::mpsc::UnboundedReceiver;

use crate::context::Context;
use crate::directories::attachable;
use crate::environment::check_env_size;
use crate::error::{no_such_session, supervisor_error};
use crate::job::Job;
use crate::offload::blocking;
use crate::output::JobOutput;
use crate::secrets::refuse_in_env;
use crate::session::{Command, Session};
use crate::state_dir::remove_tree;
use crate::task::{self, Task};
use crate::{origin, platform};

/// Longer than the supervisor takes to ask politely and then to kill.
const STOP_TIMEOUT: Duration = Duration::from_secs(15);
/// A supervisor that does not answer must not keep the server from starting.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(2);

/// A state directory, and the sessions that live in it.
pub struct Machine {
    pub context: Arc<Context>,
    /// What the user should be told when the server starts.
    pub notices: Vec<String>,
    pub(crate) sessions: Arc<Mutex<HashMap<SessionId, Arc<Session>>>>,
}

impl Machine {
    /// The real path of a directory that may be a workspace.
    pub async fn attachable(&self, directory: &Path) -> Result<PathBuf> {
        let (context, directory) = (Arc::clone(&self.context), directory.to_owned());
        blocking(move || attachable(&directory, context.state.root(), &context.config_path)).await
    }

    /// Refuses an environment that a new session of this tenant cannot have.
    pub fn check_env(&self, tenant: &str, env: &EnvChanges) -> Result<()> {
        check_env_size(env).and_then(|()| refuse_in_env(&self.context.secrets.of(tenant), env))
    }

    /// `record.attached` is from [`Self::attachable`]. `may_pull` is whether the caller could have named the image of
    /// the record's snapshot. Do not drop the future.
    pub async fn create_session(
        &self,
        mut record: SessionRecord,
        may_pull: bool,
    ) -> Result<Arc<SessionRecord>> {
        let prepared = origin::prepare(&self.context, &mut record, may_pull).await;
        let checked =
            prepared.and_then(|holds| self.check_env(&record.tenant, &record.env).map(|()| holds));
        if checked.is_err() {
            let directory = self.context.state.session(&record.id);
            blocking(move || remove_tree(&directory)).await;
        }
        let _holds = checked?;
        let context = Arc::clone(&self.context);
        let record = blocking(move || {
            runward_journal::require_room(context.state.root())?;
            let (workspace, path) = (record.attached.as_deref(), record.path.as_deref());
            if workspace.is_none() {
                runward_os::create_private_dir(&context.state.scratch_workspace(&record.id))
                    .map_err(Error::storage)?;
            }
            let owner_had_a_say = workspace.is_some() || path.is_some();
            record.attachment = owner_had_a_say
                .then(|| Attachment::discover(&context.confinement.host, workspace, path));
            Result::<_>::Ok(record)
        });
        let (record, journal) = (record.await?, &self.context.journal);
        journal.write(Transaction::default().save_session(&record)).await?;
        journal.sync().await?;
        let (session, commands) = Session::new(&self.context, record);
        session.warm_up();
        tracing::info!(session = &*session.id, tenant = session.tenant, "session made");
        self.start(Task::new(&session), Arc::clone(&session), commands);
        Ok(session.record())
    }

    /// Waits for the supervisors to say how far the open jobs have got, so that the first answers are not behind.
    pub(crate) async fn catch_up(&self) {
        let jobs = self.context.jobs.select(|job| job.status.borrow().started_ms.is_some());
        let settled = jobs.iter().map(|job| async {
            self.session(&job.session_id)?.ask(|reply| Command::Settle(job.id.clone(), reply)).await
        });
        let _ = tokio::time::timeout(CATCH_UP_TIMEOUT, join_all(settled)).await;
    }

    /// The rows of all the sessions on this machine.
    pub fn records(&self) -> Vec<Arc<SessionRecord>> {
        self.all().iter().map(|session| session.record()).collect()
    }

    /// What this machine offers, with no job counted. `native` is whether the asker may start host programs.
    pub fn status(&self, native: bool) -> RuntimeStatus {
        let context = &self.context;
        let native =
            native && context.native && context.confinement.level != SandboxLevel::Unavailable;
        let actions =
            ACTIONS.iter().filter(|action| (native || !action.needs_native) && self.has(action));
        let terminals = (native && !platform::lacks("pty")).then_some("pty");
        RuntimeStatus {
            action_id: String::new(),
            version: VERSION.to_owned(),
            platform: format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH),
            shell: context.shells.announced,
            capabilities: actions
                .map(|action| action.name)
                .chain(terminals)
                .map(str::to_owned)
                .collect(),
            sandbox: context.confinement.level,
            job_concurrency: JobConcurrency {
                limit: context.config.max_concurrent_jobs(),
                running: 0,
                queued: 0,
            },
            runners: Vec::new(),
        }
    }

    /// Refuses new jobs from now on, and ends all of this machine's others.
    pub async fn stop_all_jobs(&self) -> Result<()> {
        self.context.lifecycle.refuse_jobs();
        join_all(self.all().iter().map(|session| session.ask(Command::StopAll))).await;
        let jobs = self.context.jobs.select(|_| true);
        let own = jobs.iter().filter(|job| self.session(&job.session_id).is_ok());
        join_all(own.map(|job| self.stop_job(job, false))).await.into_iter().collect()
    }

    /// Lets go of the supervisors. Those with no live job have exited when this returns.
    pub async fn close(&self) {
        self.context.lifecycle.begin_shutdown();
        join_all(self.all().iter().map(|session| session.ask(Command::Close))).await;
        let _ = self.context.journal.sync().await;
    }

    /// Gives every supervisor what is granted now.
    pub(crate) async fn apply_grants(&self) {
        join_all(self.all().iter().map(|session| session.apply_network(false))).await;
        join_all(self.all().iter().map(|session| session.ask(Command::AnswerOpened))).await;
    }

    pub(crate) fn has(&self, action: &ActionDef) -> bool {
        let is_confinable = self.context.confinement.level != SandboxLevel::Unavailable;
        !platform::lacks(action.name) && (is_confinable || !action.needs_native)
    }

    pub(crate) async fn stop_job(&self, job: &Job, by_user: bool) -> Result<()> {
        if let Ok(session) = self.session(&job.session_id) {
            session.tell(Command::Stop { job: job.id.clone(), by_user });
        }
        let _ = tokio::time::timeout(STOP_TIMEOUT, job.wait_for(|status| status.closed)).await;
        let problem = "the stop has not been confirmed, so the job may still be running";
        job.state()
            .is_over()
            .then_some(())
            .ok_or_else(|| supervisor_error(problem, "Send stop_job again."))
    }

    pub(crate) fn start(
        &self,
        task: Task,
        session: Arc<Session>,
        commands: UnboundedReceiver<Command>,
    ) {
        let (sessions, id) = (Arc::clone(&self.sessions), session.id.clone());
        sessions.lock().insert(id.clone(), session);
        tokio::spawn(task::run(task, commands, move || drop(sessions.lock().remove(&id))));
    }

    pub(crate) fn session(&self, id: &str) -> Result<Arc<Session>> {
        self.sessions.lock().get(id).cloned().ok_or_else(|| no_such_session(id))
    }

    pub(crate) fn all(&self) -> Vec<Arc<Session>> {
        self.sessions.lock().values().cloned().collect()
    }

    pub(crate) fn output<'a>(&'a self, job: &'a Job) -> JobOutput<'a> {
        JobOutput { context: &self.context, job, session: self.session(&job.session_id).ok() }
    }
}
