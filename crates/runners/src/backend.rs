//! A runner as a backend.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use runward_journal::{SessionId, SessionRecord, SnapshotId};
use runward_machine::offload::detached;
use runward_machine::{
    Chunks, Control, ControlReply, EventCursor, Extent, Input, Item, Job, JobEvent, Manifest,
    Observe, Query, RawCursor, RawFile, SessionBackend, Submission, no_such_session,
};
use runward_output::Secrets;
use runward_protocol::{
    Action, ActionDef, Error, ErrorKind, FileWritten, JobRequest, Observation, Result, SessionInfo,
    ShellOutput, Stream, WakeReason,
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::calls::Call;
use crate::link::Link;
use crate::registry::Runners;
use crate::runner::Runner;
use crate::transfers::Transfer;
use crate::{jobs, sessions, snapshots};

/// How long a stop waits for a runner that is still deciding whether to take the job.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(15);

/// One tenant's view of the runner that had this journal when a session or a job was given to it.
struct Remote {
    runners: Arc<Runners>,
    name: String,
    journal: String,
    tenant: String,
}

impl Runners {
    /// `None` for a session that is not on a runner.
    pub fn backend_of_session(
        self: &Arc<Self>,
        record: &SessionRecord,
    ) -> Option<Arc<dyn SessionBackend>> {
        record
            .remote
            .as_ref()
            .map(|place| self.backend(&place.runner, &place.journal, &record.tenant))
    }

    /// `None` for a job that is not on a runner.
    pub fn backend_of_job(self: &Arc<Self>, job: &Job) -> Option<Arc<dyn SessionBackend>> {
        job.status
            .borrow()
            .remote
            .as_ref()
            .map(|mark| self.backend(&mark.runner, &mark.journal, &job.tenant))
    }

    fn backend(
        self: &Arc<Self>,
        name: &str,
        journal: &str,
        tenant: &str,
    ) -> Arc<dyn SessionBackend> {
        let runners = Arc::clone(self);
        Arc::new(Remote {
            runners,
            name: name.into(),
            journal: journal.into(),
            tenant: tenant.into(),
        })
    }
}

impl Remote {
    fn runner(&self) -> Result<Arc<Runner>> {
        let runner = Some(self.runners.runner(&self.name)?);
        runner.filter(|runner| runner.serves(&self.journal, &self.tenant)).ok_or_else(|| {
            let message =
                format!("another machine or tenant now has the name of runner `{}`", self.name);
            Error::new(ErrorKind::RunnerOffline, message, "Make a new session.")
        })
    }

    async fn call<T: DeserializeOwned>(&self, call: Call) -> Result<T> {
        self.runners.context.lifecycle.unless_stopping(self.runner()?.call(&call)).await
    }

    /// A job can be asked about from the moment that it has an id, which is before its runner has heard of it. With
    /// `resend`, the call goes on after a break in the link.
    async fn call_about<T: DeserializeOwned>(
        &self,
        job: &Job,
        call: Call,
        resend: bool,
    ) -> Result<T> {
        let answer = async {
            let runner = self.runner()?;
            jobs::settle(job).await;
            if resend {
                runner.call_with_retries(&call, self.runners.grace()).await
            } else {
                runner.call(&call).await
            }
        };
        self.runners.context.lifecycle.unless_stopping(answer).await
    }

    async fn link_for(
        &self,
        session: &SessionId,
        request: &JobRequest,
    ) -> Result<(Arc<Runner>, Arc<Link>)> {
        self.runners.context.lifecycle.check_takes_jobs()?;
        let runner = self.runner()?;
        if request.work.needs_native() && !self.describe(session)?.native {
            let message = "host programs are forbidden in this session";
            return Err(Error::new(ErrorKind::CapabilityUnavailable, message, "Use `exec`."));
        }
        let features = [Some(request.work.action_name()), request.options.pty.then_some("pty")];
        features.into_iter().flatten().try_for_each(|feature| runner.require(feature))?;
        runner.reach().await.map(|link| (runner, link))
    }
}

#[async_trait]
impl SessionBackend for Remote {
    fn describe(&self, id: &SessionId) -> Result<SessionInfo> {
        let shell = self
            .runners
            .runner(&self.name)
            .ok()
            .and_then(|runner| runner.record.lock().hello.shell);
        let sessions = self.runners.sessions.lock();
        let found =
            sessions.get(id).and_then(|session| Some((session, session.record.remote.as_ref()?)));
        let (session, place) = found.ok_or_else(|| no_such_session(id))?;
        let blocked_hosts = session.blocked_hosts.0.iter().map(ToString::to_string).collect();
        Ok(SessionInfo { shell, blocked_hosts, ..session.record.info(&place.workspace) })
    }

    fn offers(&self, action: &ActionDef) -> bool {
        self.runner().is_ok_and(|runner| runner.require(action.name).is_ok())
    }

    fn is_reachable(&self) -> bool {
        self.runner().is_ok_and(|runner| runner.link().is_some())
    }

    fn secrets(&self, _: &SessionId) -> Option<Arc<Secrets>> {
        None
    }

    async fn submit(&self, session: &SessionId, submission: Submission) -> Result<Arc<Job>> {
        let route =
            self.link_for(session, &submission.request).await.map_err(Error::refusing_job)?;
        let owner = (session.clone(), self.tenant.clone());
        detached(jobs::submit(Arc::clone(&self.runners), route, owner, submission)).await
    }

    async fn settle(&self, job: &Job) {
        jobs::settle(job).await;
    }

    async fn observe(&self, job: &Job, request: Observe) -> Result<(WakeReason, ShellOutput)> {
        jobs::observe(&self.runners, self.runners.runner(&self.name).ok().as_deref(), job, request)
            .await
    }

    async fn stop(&self, job: &Job, by_user: bool) -> Result<()> {
        if self.is_reachable() {
            let _ = tokio::time::timeout(SETTLE_TIMEOUT, jobs::settle(job)).await;
        }
        if job.is_closed() {
            Ok(())
        } else {
            self.runner()?.call(&Call::Stop(job.id.clone(), by_user)).await
        }
    }

    async fn input(&self, job: &Job, input: Input) -> Result<bool> {
        // Only an offset makes input safe to send again.
        let resend = input.offset.is_some();
        self.call_about(job, Call::Input(job.id.clone(), input), resend).await
    }

    async fn extent(&self, job: &Job, stream: Stream) -> Result<Extent> {
        self.call_about(job, Call::Extent(job.id.clone(), stream), false).await
    }

    async fn read_raw(&self, job: &Job, cursor: RawCursor) -> Result<(Bytes, RawCursor)> {
        self.call_about(job, Call::ReadRaw(job.id.clone(), cursor), true).await
    }

    async fn next_event(&self, job: &Job, cursor: EventCursor) -> Result<(JobEvent, EventCursor)> {
        self.call_about(job, Call::NextEvent(job.id.clone(), cursor), true).await
    }

    async fn act(&self, session: &SessionId, action: Action) -> Result<Observation> {
        self.runner()?.require(action.def().name)?;
        self.call(Call::Act(session.clone(), action)).await
    }

    async fn download(&self, session: &SessionId, item: Item) -> Result<RawFile> {
        Transfer::new(self.runner()?).await?.download(session.clone(), item).await
    }

    async fn upload(&self, session: &SessionId, item: Item, chunks: Chunks) -> Result<FileWritten> {
        Transfer::new(self.runner()?).await?.upload(session.clone(), item, chunks).await
    }

    async fn delete(&self, session: &SessionId, path: String) -> Result<()> {
        self.call(Call::Delete(session.clone(), path)).await
    }

    async fn snapshot(&self, session: &SessionId, id: &SnapshotId) -> Result<Manifest> {
        let record = self.runners.sessions.lock().get(session).map(|it| Arc::clone(&it.record));
        let record = record.ok_or_else(|| no_such_session(session))?;
        let taken = snapshots::take(&self.runners, self.runner()?, &record, id);
        self.runners.context.lifecycle.unless_stopping(taken).await
    }

    async fn control(&self, session: &SessionId, control: Control) -> Result<ControlReply> {
        let reply = self.call(Call::Control(session.clone(), control)).await?;
        let ControlReply::Session(theirs) = reply else { return Ok(reply) };
        if let Some(mirror) = self.runners.sessions.lock().get_mut(session) {
            mirror.blocked_hosts.0.retain(|host| theirs.blocked_hosts.contains(&host.to_string()));
        }
        // Only the server knows these.
        let SessionInfo { runner, pool, labels, idle_secs, created_at_ms, .. } =
            self.describe(session)?;
        Ok(ControlReply::Session(Box::new(SessionInfo {
            runner,
            pool,
            labels,
            idle_secs,
            created_at_ms,
            ..*theirs
        })))
    }

    async fn query(&self, query: Query) -> Result<Value> {
        self.call(Call::Query(query)).await
    }

    async fn destroy(&self, session: &SessionId) -> Result<()> {
        sessions::destroy(&self.runners, session).await
    }
}
