//! Starting a job and waiting for it, and stopping one.

use std::time::Duration;

use runward_protocol::limits::DEFAULT_WAIT_SECS;
use runward_protocol::{Error, ErrorKind, JobRequest, Result, ShellOutput, StopJob};
use tokio::time::Instant;

use super::deadline;
use crate::job::{Job, Status};
use crate::journal::Key;
use crate::plan::Plan;
use crate::session::{self, Accepted, Command, Submission};
use crate::view::Shape;
use crate::{Caller, Core, Engine, lock, shutting_down};

/// Longer than the supervisor takes to ask politely and then to kill.
const STOP_PATIENCE: Duration = Duration::from_secs(15);

impl Engine {
    pub(super) async fn run(
        &self,
        caller: &Caller,
        session_id: &str,
        request: JobRequest,
    ) -> Result<ShellOutput> {
        let deadline = deadline(request.options.wait_secs, DEFAULT_WAIT_SECS);
        self.run_until(caller, session_id, request, Some(deadline)).await
    }

    /// Waits for as long as the job takes, unless the server shuts down first.
    pub async fn run_to_end(
        &self,
        caller: &Caller,
        session_id: &str,
        request: JobRequest,
    ) -> Result<ShellOutput> {
        self.run_until(caller, session_id, request, None).await
    }

    async fn run_until(
        &self,
        caller: &Caller,
        session_id: &str,
        request: JobRequest,
        deadline: Option<Instant>,
    ) -> Result<ShellOutput> {
        let _hold = self.hold_session(caller, session_id);
        let shape = Shape::new(request.options.output, request.options.max_output_bytes);
        let Accepted { job, replayed } = self.0.submit(caller, session_id, request).await?;
        self.0.wait(deadline, job.wait_for(Status::is_over)).await;
        Ok(ShellOutput { replayed, ..self.0.shell_output(&job, [0, 0], shape).await })
    }
}

impl Core {
    async fn submit(
        &self,
        caller: &Caller,
        session_id: &str,
        mut request: JobRequest,
    ) -> Result<Accepted> {
        let key = request.options.idempotency_key.take();
        if request.options.approved || request.options.path.is_some() {
            caller.require_owner("give `approved` or `path`").map_err(Error::refusing_job)?;
        }
        let (plan, private) = Plan::new(request);
        let key = key.map(|text| Key { fingerprint: plan.fingerprint(&private, &text), text });
        let submission =
            Box::new(Submission { plan, private, key: key.clone(), caller: caller.clone() });
        let answer = match self.find_session(caller, session_id) {
            Ok(session) => session.ask(|reply| Command::Submit(submission, reply)).await,
            Err(_) => None,
        };
        let refusal = match answer {
            Some(Ok(accepted)) => return Ok(accepted),
            Some(Err(refusal)) => refusal,
            None if self.is_shutting_down() => shutting_down(),
            None => session::not_found(session_id),
        };
        // A refusal says that the work never ran. For a resend that may be false, even when the session is gone.
        let Some(key) = key else { return Err(refusal.refusing_job()) };
        match self
            .journal
            .key_holder(session_id, &key.text)?
            .map(|(id, work)| (self.find_job(caller, &id), work))
        {
            Some((Ok(job), work)) if work == key.fingerprint => {
                Ok(Accepted { job, replayed: true })
            }
            _ => Err(refusal.refusing_job()),
        }
    }

    pub(super) async fn stop_job(&self, caller: &Caller, request: StopJob) -> Result<ShellOutput> {
        let job = self.find_job(caller, &request.job_id)?;
        let _in_use = self.use_session_of(&job);
        self.stop(&job).await?;
        Ok(self
            .shell_output(&job, [0, 0], Shape::new(request.output, request.max_output_bytes))
            .await)
    }

    /// Returns once the job's whole tree is gone, or has proved that it cannot be ended.
    pub(crate) async fn stop(&self, job: &Job) -> Result<()> {
        let session = lock(&self.sessions).get(&job.session_id).cloned();
        if let Some(session) = session {
            session.ask(|reply| Command::Stop(job.id.clone(), reply)).await.transpose()?;
        }
        let _ = tokio::time::timeout(STOP_PATIENCE, job.wait_for(|status| status.closed)).await;
        if job.state().is_over() {
            return Ok(());
        }
        let message =
            "the session's supervisor has not confirmed the stop, so the job may still be running";
        Err(Error::new(ErrorKind::StorageUnavailable, message, "Send stop_job again."))
    }
}
