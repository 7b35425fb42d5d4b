//! Starts a job under its caller's rights and key, and waits for it.

use std::sync::Arc;
use std::time::Duration;

use runward_journal::{JobId, Key};
use runward_machine::offload::{catching, compute};
use runward_machine::{Claim, Job, Observe, Submission, job_key, no_such_job};
use runward_protocol::limits::MAX_WAIT_SECS;
use runward_protocol::{Action, Error, ErrorKind, JobRequest, Result, ShellOutput, Until};
use tokio::time::Instant;

use crate::caller::Caller;
use crate::directory::{Engine, SessionHold};

impl Engine {
    /// Waits for as long as the job takes, unless the server shuts down first.
    pub async fn run_to_end(
        &self,
        caller: &Caller,
        session_id: &str,
        request: JobRequest,
    ) -> Result<ShellOutput> {
        catching(self.run(caller, session_id, request, None)).await
    }

    pub(crate) async fn run(
        &self,
        caller: &Caller,
        session_id: &str,
        mut request: JobRequest,
        deadline: Option<Instant>,
    ) -> Result<ShellOutput> {
        let hold = self.hold_session(caller, session_id);
        let (output, max_output_bytes) = (request.options.output, request.options.max_output_bytes);
        let key = request.options.idempotency_key.take();
        let key = key.map(|text| compute(request.size(), || job_key(&text, &request)));
        let (job, replayed) =
            self.submit(caller, session_id, &hold, request, key, deadline).await?;
        let backend = self.backend_of(&job);
        let result = loop {
            let longest = Duration::from_secs_f64(MAX_WAIT_SECS);
            let wait = deadline
                .map_or(longest, |deadline| deadline.saturating_duration_since(Instant::now()));
            let observe = Observe {
                until: Some(Until::Exit),
                or_input: deadline.is_some(),
                output,
                max_output_bytes,
                wait,
                ..Observe::default()
            };
            let (_, result) = backend.observe(&job, observe).await?;
            if deadline.is_some()
                || result.execution_state.is_over()
                || self.context.lifecycle.is_shutting_down()
            {
                break result;
            }
        };
        // To a caller that still waits, a job that was refused at its turn is like one that was refused at once.
        match job.status.borrow().refusal.clone() {
            Some(refusal) => Err(*refusal),
            None => Ok(ShellOutput { replayed, ..result }),
        }
    }

    /// Returns the job, and whether an earlier request had made it.
    async fn submit(
        &self,
        caller: &Caller,
        session_id: &str,
        hold: &Result<SessionHold>,
        request: JobRequest,
        key: Option<Key>,
        deadline: Option<Instant>,
    ) -> Result<(Arc<Job>, bool)> {
        // The key comes before every check. A refusal says that the work never ran, which for a resend may be false,
        // even when the session is gone.
        let mut held = Ok(None);
        while let Some(key) = &key {
            match self.context.keys.claim(&session_id.into(), key.clone()).await? {
                Claim::Free(key) => held = Ok(Some(key)),
                Claim::Conflict(conflict) => held = Err(conflict),
                Claim::Replay(id) => match self.hold_job(caller, &id).await {
                    Ok(first) => {
                        // The first request may prove never to have arrived, and give the key back.
                        let was_over = first.job.state().is_over();
                        self.context
                            .lifecycle
                            .wait(deadline.map(at_least_a_moment), first.backend.settle(&first.job))
                            .await;
                        if was_over || !first.job.status.borrow().frees_key() {
                            return Ok((first.job, true));
                        }
                        continue;
                    }
                    Err(error) if error.kind == ErrorKind::NotFound => held = Err(no_such_job(&id)),
                    Err(error) => return Err(error),
                },
            }
            break;
        }
        let checked = hold.as_ref().map_err(Error::clone).and_then(|hold| {
            let (key, tenant) = (held?, &hold.session.record.tenant);
            Ok((&hold.session, key, self.check_rights(caller, tenant, &request)?))
        });
        match checked {
            Ok((session, key, reservation)) => {
                let submission = Submission {
                    job_id: JobId::random(),
                    request,
                    key,
                    durable: false,
                    reservation: Some(reservation),
                };
                Ok((session.backend.submit(&session.record.id, submission).await?, false))
            }
            Err(refusal) => Err(self
                .record_refusal(caller, session_id, &Action::Job(request.into()), refusal)
                .await),
        }
    }

    /// Returns the job's place in its tenant's quota.
    fn check_rights(&self, caller: &Caller, tenant: &str, request: &JobRequest) -> Result<Arc<()>> {
        if request.options.approved || request.options.path.is_some() {
            caller.require_owner("give `approved` or `path`")?;
        }
        if request.work.needs_native() {
            caller.require_native()?;
        }
        let (jobs, limit) = (&self.context.jobs, caller.rights.max_jobs as usize);
        let unfinished = || jobs.select(|job| job.tenant == tenant && !job.state().is_over()).len();
        let is_full =
            |arriving| arriving + jobs.open_count() >= limit && arriving + unfinished() >= limit;
        self.job_quota.take(tenant, is_full).ok_or_else(|| {
            let message =
                format!("the tenant is at its limit of {limit} unfinished jobs (`max_jobs`)");
            Error::new(
                ErrorKind::LimitExceeded,
                message,
                "Wait for some jobs to end, or stop them.",
            )
        })
    }
}

/// Even a resend that does not wait should learn what became of the first request, as just after a restart.
fn at_least_a_moment(deadline: Instant) -> Instant {
    deadline.max(Instant::now() + Duration::from_secs(1))
}
