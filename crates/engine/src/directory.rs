//! The engine's state: which sessions there are, which backend each has, and when each expires.

use std::collections::HashMap;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use runward_config::Config;
use runward_journal::{
    RunnerAccess, RunnerHello, SessionId, SessionRecord, Status, Transaction, millis, now_ms,
};
use runward_machine::{
    Context, Job, Machine, OpenError, Options, SessionBackend, Turns, no_such_job, no_such_session,
};
use runward_protocol::{DEFAULT_SESSION, ErrorKind, Result, SandboxLevel};
use runward_runners::{LinkEnd, Runners};
use tokio::sync::watch;

use crate::caller::Caller;
use crate::quota::Quota;
use crate::usage::{InUse, Usage};

/// After a session could not be destroyed, as when its runner is away.
const DESTROY_RETRY_DELAY: Duration = Duration::from_secs(1);

/// A handle to a server's sessions and jobs, wherever they live.
#[derive(Clone)]
pub struct Engine(Arc<Directory>);

pub struct Directory {
    pub(crate) machine: Arc<Machine>,
    pub runners: Arc<Runners>,
    pub(crate) context: Arc<Context>,
    sessions: Mutex<HashMap<SessionId, Arc<Session>>>,
    pub(crate) usage: Arc<Usage>,
    pub(crate) session_quota: Quota,
    /// Counts the jobs that are on their way into the table.
    pub(crate) job_quota: Quota,
    /// By tenant and name, so that two requests for one name get one session.
    pub(crate) names: Turns<(String, String)>,
}

pub struct Session {
    /// As the session was made, or found at the start. Its backend has the present settings.
    pub record: Arc<SessionRecord>,
    pub backend: Arc<dyn SessionBackend>,
    usage: Arc<Usage>,
    ended: watch::Sender<bool>,
    /// Its destruction has begun, and waits for room on the disk.
    is_going: AtomicBool,
    /// In the tenant's quota, until the session ends.
    place: Mutex<Option<Arc<()>>>,
}

/// Keeps a session, and the server, from counting as idle.
pub struct SessionHold {
    context: Arc<Context>,
    pub(crate) session: Arc<Session>,
    _in_use: [InUse; 2],
}

/// A job that a caller may see. Attending to it keeps its session and the server from counting as idle.
pub struct HeldJob {
    pub job: Arc<Job>,
    pub backend: Arc<dyn SessionBackend>,
    _in_use: (InUse, Option<InUse>),
}

impl Deref for Engine {
    type Target = Directory;

    fn deref(&self) -> &Directory {
        &self.0
    }
}

impl SessionHold {
    /// Resolves when the session or the server goes.
    pub async fn ended(&self) {
        self.context.lifecycle.wait(None, self.session.ended()).await;
    }
}

impl Session {
    async fn ended(&self) {
        let _ = self.ended.subscribe().wait_for(|ended| *ended).await;
    }
}

impl Engine {
    /// Locks the state directory.
    pub async fn open(options: Options) -> Result<Self, OpenError> {
        let machine = Machine::open(options).await?;
        let context = Arc::clone(&machine.context);
        let engine = Self(Arc::new(Directory {
            runners: Runners::open(&context).await?,
            machine,
            context,
            sessions: Mutex::default(),
            usage: Usage::new(Duration::ZERO),
            session_quota: Quota::default(),
            job_quota: Quota::default(),
            names: Turns::default(),
        }));
        for record in engine.machine.records().into_iter().chain(engine.runners.records()) {
            if record.idle_since_ms.is_some() {
                drop(
                    engine
                        .context
                        .journal
                        .write(Transaction::default().set_idle_since(&record.id, None)),
                );
            }
            let place = engine.session_quota.take(&record.tenant, |_| false);
            engine.add_session(record, place);
        }
        let (mut opened, tracker) = (engine.context.jobs.subscribe(), engine.clone());
        while let Ok(job) = opened.try_recv() {
            engine.track(job);
        }
        // Only now is it known which sessions have work.
        engine.all_sessions().into_iter().for_each(|session| engine.expire_when_idle(session));
        tokio::spawn(async move {
            while let Some(job) = opened.recv().await {
                tracker.track(job);
            }
        });
        Ok(engine)
    }

    pub fn state_dir(&self) -> &Path {
        self.context.state.root()
    }

    pub fn stay_locked_until_exit(&self) {
        self.context.state.stay_locked_until_exit();
    }

    pub fn config(&self) -> &Config {
        &self.context.config
    }

    pub fn sandbox_level(&self) -> SandboxLevel {
        self.context.confinement.level
    }

    /// What the user should be told when the server starts.
    pub fn notices(&self) -> &[String] {
        &self.machine.notices
    }

    /// Resolves once there has been no call, hold, runner or live process for `period`.
    pub async fn idle_for(&self, period: Duration) {
        self.usage.idle_for(period).await;
    }

    pub fn accept_runner(
        &self,
        name: &str,
        access: RunnerAccess,
        hello: RunnerHello,
    ) -> Result<LinkEnd> {
        self.runners.accept(name, access, hello, self.usage.enter())
    }

    /// Refuses new jobs from now on, and ends all the others.
    pub async fn stop_all_jobs(&self) -> Result<()> {
        self.context.lifecycle.refuse_jobs();
        let jobs = self.context.jobs.select(|_| true);
        let each =
            join_all(jobs.iter().map(|job| async { self.backend_of(job).stop(job, false).await }));
        let (here, each) = tokio::join!(self.machine.stop_all_jobs(), each);
        // A runner that is away must not keep the server from stopping.
        let is_offline = |result: &Result<()>| {
            result.as_ref().is_err_and(|it| it.kind == ErrorKind::RunnerOffline)
        };
        each.into_iter().chain([here]).filter(|result| !is_offline(result)).collect()
    }

    /// Makes every waiting call return its job's present state, ends streams, and refuses new jobs.
    pub fn begin_shutdown(&self) {
        self.context.lifecycle.begin_shutdown();
    }

    /// Lets go of the supervisors and the runners. Supervisors with no live job have exited when this returns.
    pub async fn close(&self) {
        self.machine.close().await;
        self.runners.end_links();
        let expiring =
            self.all_sessions().into_iter().filter(|session| session.record.idle_secs.is_some());
        let idle_times = expiring.fold(Transaction::default(), |transaction, session| {
            let idle_ms = Some(millis(session.usage.idle_time())).filter(|idle_ms| *idle_ms > 0);
            transaction
                .set_idle_since(&session.record.id, idle_ms.map(|ms| now_ms().saturating_sub(ms)))
        });
        let _ = self.context.journal.write(idle_times).await;
    }

    pub fn hold_session(&self, caller: &Caller, id: &str) -> Result<SessionHold> {
        let session = self.find_session(caller, id)?;
        let _in_use = [self.usage.enter(), session.usage.enter()];
        Ok(SessionHold { context: Arc::clone(&self.context), session, _in_use })
    }

    /// Another tenant's session is as absent as one that never was.
    pub(crate) fn find_session(&self, caller: &Caller, id: &str) -> Result<Arc<Session>> {
        let session = self.sessions.lock().get(id).cloned();
        session
            .filter(|session| caller.may_see(&session.record.tenant, id))
            .ok_or_else(|| no_such_session(id))
    }

    pub(crate) fn all_sessions(&self) -> Vec<Arc<Session>> {
        self.sessions.lock().values().cloned().collect()
    }

    /// Another tenant's job is as absent as one that never was.
    pub(crate) async fn hold_job(&self, caller: &Caller, id: &str) -> Result<HeldJob> {
        let job = self
            .context
            .jobs
            .load(id)
            .await?
            .filter(|job| caller.may_see(&job.tenant, &job.session_id));
        let job = job.ok_or_else(|| no_such_job(id))?;
        let session =
            self.sessions.lock().get(&job.session_id).map(|session| session.usage.enter());
        Ok(HeldJob { backend: self.backend_of(&job), job, _in_use: (self.usage.enter(), session) })
    }

    pub(crate) fn backend_of(&self, job: &Job) -> Arc<dyn SessionBackend> {
        self.runners.backend_of_job(job).unwrap_or_else(|| self.machine.clone())
    }

    pub(crate) fn add_session(
        &self,
        record: Arc<SessionRecord>,
        place: Option<Arc<()>>,
    ) -> Arc<Session> {
        let already_idle = record.idle_since_ms.map_or(0, |since| now_ms().saturating_sub(since));
        let session = Arc::new(Session {
            backend: self
                .runners
                .backend_of_session(&record)
                .unwrap_or_else(|| self.machine.clone()),
            usage: Usage::new(Duration::from_millis(already_idle)),
            ended: watch::Sender::new(false),
            is_going: AtomicBool::new(false),
            place: place.into(),
            record,
        });
        self.sessions.lock().insert(session.record.id.clone(), Arc::clone(&session));
        session
    }

    /// Do not drop the future.
    pub(crate) async fn destroy(&self, session: &Arc<Session>) -> Result<()> {
        let id = &session.record.id;
        let result = session.backend.destroy(id).await;
        match result.as_ref().map_err(|error| error.kind) {
            _ if **id == *DEFAULT_SESSION => return result,
            Ok(()) | Err(ErrorKind::NotFound) => self.forget(session),
            Err(ErrorKind::StorageUnavailable) => {
                self.forget_once_gone(Arc::clone(session));
                return result;
            }
            Err(_) => return result,
        }
        Ok(())
    }

    pub(crate) fn forget(&self, session: &Session) {
        self.sessions.lock().remove(&session.record.id);
        session.place.lock().take();
        session.ended.send_replace(true);
    }

    /// A machine that could not store a session's end keeps trying by itself.
    fn forget_once_gone(&self, session: Arc<Session>) {
        let engine = self.clone();
        if session.is_going.swap(true, Ordering::Relaxed) {
            return;
        }
        tokio::spawn(async move {
            while !*session.ended.borrow() && !engine.context.lifecycle.is_shutting_down() {
                tokio::time::sleep(DESTROY_RETRY_DELAY).await;
                let _ = engine.destroy(&session).await;
            }
        });
    }

    pub(crate) fn expire_when_idle(&self, session: Arc<Session>) {
        let (Some(idle_secs), engine) = (session.record.idle_secs, self.clone()) else { return };
        let expiry = async move {
            loop {
                tokio::select! {
                    biased;
                    () = session.ended() => return,
                    () = engine.context.lifecycle.shutdown_begun() => return,
                    () = session.usage.idle_for(Duration::from_secs(idle_secs.into())) => {}
                }
                match engine.destroy(&session).await {
                    Ok(()) => tracing::info!(session = &*session.record.id, "session expired"),
                    Err(_) => tokio::time::sleep(DESTROY_RETRY_DELAY).await,
                }
            }
        };
        tokio::spawn(expiry);
    }

    /// An open job is use of the server. It is use of its session too, unless the job's runner is overdue, or the
    /// session ends with its client and only background processes are left.
    fn track(&self, job: Arc<Job>) {
        let (server, session) =
            (self.usage.enter(), self.sessions.lock().get(&job.session_id).cloned());
        let ends_with_client =
            session.as_ref().is_some_and(|session| session.record.ends_with_client);
        let is_use = move |status: &Status| {
            let is_overdue = status.remote.as_ref().is_some_and(|mark| mark.overdue);
            !(status.closed || is_overdue || ends_with_client && status.is_over())
        };
        let enter = move |job: &Job| {
            session.as_ref().filter(|_| is_use(&job.status.borrow())).map(|it| it.usage.enter())
        };
        let mut in_use = enter(&job);
        tokio::spawn(async move {
            let _server = server;
            while !job.is_closed() {
                job.wait_for(|status| status.closed || is_use(status) != in_use.is_some()).await;
                in_use = enter(&job);
            }
        });
    }
}
