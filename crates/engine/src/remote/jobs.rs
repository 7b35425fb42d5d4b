//! Starting and observing jobs on a runner.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all, select_all};
use runward_output::Rendered;
use runward_protocol::limits::{DEFAULT_WAIT_SECS, MAX_WAIT_SECS};
use runward_protocol::{
    Action, Error, ErrorKind, JobEntry, JobRequest, JobsObserved, ObserveJobs, ObservedJob, Result,
    ShellOutput, Until, WakeReason, random_id,
};
use tokio::sync::watch;
use tokio::time::Instant;

use super::link::CallError;
use super::runner::Presence;
use super::{Operation, RemoteMark, RemotePlace, Runner};
use crate::actions::{deadline, decode_token};
use crate::job::{Job, Status};
use crate::journal::Key;
use crate::plan::Plan;
use crate::session::{Accepted, Session};
use crate::{Caller, Core, lock, now_ms, shutting_down};

/// Even a call that does not wait for its job should hear of a refusal.
const ACCEPT_PATIENCE: Duration = Duration::from_secs(5);
/// How long past its own wait a runner gets to answer, on a link that may be dead without having said so.
const ANSWER_PATIENCE: Duration = Duration::from_secs(5);

impl Core {
    pub(crate) async fn submit_remote(
        self: &Arc<Self>,
        caller: &Caller,
        session: &Arc<Session>,
        place: &RemotePlace,
        mut request: JobRequest,
    ) -> Result<Accepted> {
        let key = request.options.idempotency_key.take();
        let (plan, private) = Plan::new(request.clone());
        let key = key.map(|text| Key::new(&text, plan.fingerprint(&private, &text)));
        let (job, runner, link) = loop {
            let reached = async {
                let runner = self.runner_with(&place.runner, &place.journal, &session.tenant)?;
                self.check_can_forward(caller, session, &runner, &request)?;
                runner.reach().await.map(|link| (runner, link))
            };
            let reached = reached.await;
            let first = {
                // Looking the key up and taking it are one step.
                let _in_turn = lock(&session.remote_admission);
                match key
                    .as_ref()
                    .map(|key| self.holder_of(&session.id, key))
                    .transpose()
                    .map_err(Error::refusing_job)?
                    .flatten()
                {
                    Some(job_id) => self.find_job(caller, &job_id)?,
                    None => {
                        let (runner, link) = reached.map_err(Error::refusing_job)?;
                        let mark = RemoteMark {
                            runner: runner.name.clone(),
                            journal: link.journal.clone(),
                            confirmed: false,
                            unsettled: false,
                        };
                        break (
                            self.new_mirror(session, &plan, key.as_ref(), mark)
                                .map_err(Error::refusing_job)?,
                            runner,
                            link,
                        );
                    }
                }
            };
            // The first request may still be on its way, or may prove never to have arrived and give the key back.
            let is_known = |status: &Status| status.is_over() || status.is_confirmed();
            self.wait(
                Some(deadline(request.options.wait_secs, DEFAULT_WAIT_SECS)),
                first.wait_for(is_known),
            )
            .await;
            if !first.status.borrow().frees_key() || lock(&self.live).contains_key(&first.id) {
                return Ok(Accepted { job: first, replayed: true });
            }
        };

        // The key makes the runner sync its own record first, which is what lets it prove later that a job never came.
        request.options.idempotency_key = Some(job.id.clone());
        let patience = deadline(request.options.wait_secs, DEFAULT_WAIT_SECS)
            .max(Instant::now() + ACCEPT_PATIENCE);
        let action = Action::Job(Box::new(request));
        let submit = Operation::Submit {
            session_id: session.id.clone(),
            job_id: job.id.clone(),
            action: action.def().name.into(),
            fields: action.to_fields(),
        };
        let (core, caller, sent) = (Arc::clone(self), caller.clone(), Arc::clone(&job));
        // In a task of its own, so that a caller that goes away leaves no mirror unattended.
        let sending = tokio::spawn(async move {
            let synced = if key.is_some() { core.journal.sync().await } else { Ok(()) };
            let answer = match synced {
                Ok(()) => link.call(&caller, submit, &[]).await,
                Err(error) => Err(CallError::Refused(error)),
            };
            match answer {
                Ok((status, _)) => core.mirror(&sent, status),
                Err(CallError::Unanswered) => {}
                Err(refusal) => {
                    let refusal = runner.failure(refusal).refusing_job();
                    core.conclude_unstarted(&sent, &refusal.message);
                    return Err(refusal);
                }
            }
            tokio::spawn(core.keep_mirror(sent));
            Ok(())
        });
        if let Some(Ok(Err(refusal))) = self.wait(Some(patience), sending).await {
            // Nobody has been given its id.
            let _ = self.journal.delete_job(job.seq);
            return Err(refusal);
        }
        Ok(Accepted { job, replayed: false })
    }

    fn check_can_forward(
        &self,
        caller: &Caller,
        session: &Session,
        runner: &Runner,
        request: &JobRequest,
    ) -> Result<()> {
        if self.refuses_jobs() {
            return Err(shutting_down());
        }
        if request.work.needs_native() && !session.native {
            return Err(Error::new(
                ErrorKind::CapabilityUnavailable,
                "host programs are forbidden in this session",
                "Use `exec`.",
            ));
        }
        runner.require(request.work.action_name())?;
        if request.options.pty {
            runner.require("pty")?;
        }
        self.check_tenants_jobs(&session.tenant, caller.rights.max_jobs)?;
        self.state.require_room()
    }

    fn new_mirror(
        &self,
        session: &Session,
        plan: &Plan,
        key: Option<&Key>,
        mark: RemoteMark,
    ) -> Result<Arc<Job>> {
        let secrets = session.secrets();
        let mut job = Job {
            seq: 0,
            id: random_id("job_", 12),
            session_id: session.id.clone(),
            tenant: session.tenant.clone(),
            action: plan.action_name().to_owned(),
            label: plan.label(&secrets),
            created_ms: now_ms(),
            status: watch::Sender::new(Status { remote: Some(mark), ..Status::default() }),
        };
        job.seq = self.journal.insert_job(&job, &plan.stored(&secrets), key)?;
        let job = Arc::new(job);
        lock(&self.live).insert(job.id.clone(), Arc::clone(&job));
        Ok(job)
    }

    /// Waits for a job's end. `request` says how to show it.
    pub(crate) async fn await_remote(
        &self,
        job: &Job,
        mut request: ObserveJobs,
        deadline: Option<Instant>,
    ) -> Result<ShellOutput> {
        request.until = Some(Until::Exit);
        loop {
            let step = deadline.unwrap_or_else(|| self::deadline(None, MAX_WAIT_SECS));
            let (_, output) = self.observe_remote(job, &request, step).await?;
            if deadline.is_some() || output.execution_state.is_over() || self.is_shutting_down() {
                return Ok(output);
            }
        }
    }

    /// `request` lists this job alone. While the runner is away, the answer is what the mirror knows.
    pub(crate) async fn observe_remote(
        &self,
        job: &Job,
        request: &ObserveJobs,
        deadline: Instant,
    ) -> Result<(WakeReason, ShellOutput)> {
        let token = decode_token(request.jobs[0].observation_token.as_deref(), job)?;
        let wants_exit =
            request.until.map_or(request.pattern.is_some(), |until| until == Until::Exit);
        let is_news = |status: &Status| {
            token.is_none_or(|token| token.state != status.state())
                && (status.is_over() || !wants_exit)
        };
        let runner = job.runner().and_then(|name| self.runner(&name).ok());
        let mut changes = job.status.subscribe();
        let reason = loop {
            let status = changes.borrow_and_update().clone();
            let is_there = status.is_confirmed();
            let link = match &runner {
                Some(runner) if is_there => runner.reach().await.ok(),
                _ => None,
            };
            if let Some(link) = link.as_ref().filter(|_| self.runner_of_job(job).is_ok()) {
                let wait_secs =
                    Some(deadline.saturating_duration_since(Instant::now()).as_secs_f64());
                let owner = Caller::owner();
                let call = link.call::<(JobsObserved, Status)>(
                    &owner,
                    Operation::Observe(ObserveJobs { wait_secs, ..request.clone() }),
                    &[],
                );
                match self.wait(Some(deadline + ANSWER_PATIENCE), call).await {
                    Some(Ok(((JobsObserved { wake_reason, mut jobs, .. }, status), _))) => {
                        self.mirror(job, status);
                        // A runner that is shutting down answers at once, and the next one goes on.
                        let is_early =
                            wake_reason == WakeReason::Timeout && Instant::now() < deadline;
                        if let (Some(JobEntry::ShellOutput(output)), false) = (jobs.pop(), is_early)
                        {
                            return Ok((wake_reason, *output));
                        }
                    }
                    Some(Err(CallError::Refused(error)))
                        if error.kind == ErrorKind::InvalidArguments =>
                    {
                        return Err(error);
                    }
                    _ => {}
                }
            }
            if is_news(&job.status.borrow()) {
                break if wants_exit { WakeReason::Exit } else { WakeReason::Change };
            }
            let back = async {
                let Some(runner) = runner.as_ref().filter(|_| is_there) else {
                    return std::future::pending().await;
                };
                let is_new = |presence: &Presence| {
                    let Presence::Online(now) = presence else { return false };
                    now.is_open() && link.as_ref().is_none_or(|tried| !Arc::ptr_eq(tried, now))
                };
                let _ = runner.presence.subscribe().wait_for(is_new).await;
            };
            let something = async {
                tokio::select! { () = back => {}, _ = changes.changed() => {} }
            };
            if Instant::now() >= deadline || self.wait(Some(deadline), something).await.is_none() {
                break WakeReason::Timeout;
            }
        };
        Ok((reason, self.last_known(job, token.map_or([0, 0], |token| token.offsets))))
    }

    fn last_known(&self, job: &Job, from: [u64; 2]) -> ShellOutput {
        let status = job.status();
        let (truncated, never_ran) = (
            status.progress.totals.iter().zip(from).any(|(total, from)| *total > from),
            status.frees_key(),
        );
        let mut output = self.describe(
            job,
            status,
            Rendered { text: Default::default(), next: from, truncated },
        );
        output.stale = !never_ran;
        output.message.get_or_insert_with(|| {
            "Its runner cannot be asked: this is its last known state, without its output.".into()
        });
        output
    }

    /// `observe_jobs` where some job is on a runner: each is watched where it is, and the first to wake ends the wait.
    pub(crate) async fn observe_everywhere(
        &self,
        caller: &Caller,
        request: ObserveJobs,
    ) -> Result<JobsObserved> {
        let until = deadline(request.wait_secs, DEFAULT_WAIT_SECS);
        let glance = |index: usize| self.observe_one(caller, &request, index, Instant::now());
        let is_sound = |asked: &ObservedJob| {
            self.find_job(caller, &asked.job_id)
                .and_then(|job| decode_token(asked.observation_token.as_deref(), &job))
                .is_ok()
        };
        let sound: Vec<usize> =
            (0..request.jobs.len()).filter(|index| is_sound(&request.jobs[*index])).collect();
        let mut first = None;
        if !sound.is_empty() {
            let (woken, position, _) = select_all(
                sound.iter().map(|index| self.observe_one(caller, &request, *index, until)),
            )
            .await;
            first = Some((sound[position], woken?));
        }
        let wake_reason = first.as_ref().map_or(WakeReason::Change, |(_, (reason, _))| *reason);
        let entries = (0..request.jobs.len()).map(|index| {
            match first.take_if(|(woken, _)| *woken == index) {
                Some((_, woken)) => std::future::ready(Ok(woken)).boxed(),
                None => glance(index),
            }
        });
        let jobs = join_all(entries.collect::<Vec<_>>())
            .await
            .into_iter()
            .map(|entry| entry.map_or_else(JobEntry::Error, |(_, entry)| entry));
        Ok(JobsObserved { action_id: String::new(), wake_reason, jobs: jobs.collect() })
    }

    fn observe_one<'a>(
        &'a self,
        caller: &'a Caller,
        request: &ObserveJobs,
        index: usize,
        until: Instant,
    ) -> BoxFuture<'a, Result<(WakeReason, JobEntry)>> {
        let wait_secs = Some(until.saturating_duration_since(Instant::now()).as_secs_f64());
        let one =
            ObserveJobs { jobs: vec![request.jobs[index].clone()], wait_secs, ..request.clone() };
        async move {
            let job = self.find_job(caller, &one.jobs[0].job_id)?;
            if job.runner().is_none() {
                return self
                    .observe_here(caller, one)
                    .await
                    .map(|mut observed| (observed.wake_reason, observed.jobs.remove(0)));
            }
            let _in_use = self.use_session_of(&job);
            self.observe_remote(&job, &one, until)
                .await
                .map(|(reason, output)| (reason, JobEntry::ShellOutput(Box::new(output))))
        }
        .boxed()
    }
}
