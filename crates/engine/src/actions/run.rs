//! Starting a job and waiting for it, and stopping one.

use std::sync::Arc;
use std::time::Duration;

use runward_protocol::limits::DEFAULT_WAIT_SECS;
use runward_protocol::{Error, ErrorKind, JobRequest, Result, ShellOutput, StopJob, Work};
use tokio::time::Instant;

use super::deadline;
use super::inspect::glance;
use crate::job::{Job, Status};
use crate::journal::Key;
use crate::plan::Plan;
use crate::record::hex_digest;
use crate::remote::Operation;
use crate::session::{self, Accepted, Command, Submission};
use crate::view::Shape;
use crate::{Caller, Core, Engine, blocking, lock, shutting_down};

/// Longer than the supervisor takes to ask politely and then to kill.
const STOP_PATIENCE: Duration = Duration::from_secs(15);

/// Judging this much takes less time than handing the work to another thread.
const INLINE_JUDGEMENT_BYTES: usize = 8 << 10;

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
        let hold = self.hold_session(caller, session_id);
        let (output, max_output_bytes) = (request.options.output, request.options.max_output_bytes);
        let remote = hold
            .as_ref()
            .ok()
            .and_then(|hold| Some((&hold.session, hold.session.remote.as_ref()?)));
        let Accepted { job, replayed } = match remote {
            Some((session, place)) => self.0.submit_remote(caller, session, place, request).await?,
            None => self.0.submit(caller, session_id, request, None).await?,
        };
        let output = if job.runner().is_some() {
            self.0
                .await_remote(&job, glance(&job, None, output, max_output_bytes), deadline)
                .await?
        } else {
            self.0.wait(deadline, job.wait_for(Status::is_over)).await;
            self.0.shell_output(&job, [0, 0], Shape::new(output, max_output_bytes)).await
        };
        Ok(ShellOutput { replayed, ..output })
    }
}

impl Core {
    pub(crate) async fn submit(
        self: &Arc<Self>,
        caller: &Caller,
        session_id: &str,
        mut request: JobRequest,
        job_id: Option<String>,
    ) -> Result<Accepted> {
        let (key, by_owner) = (request.options.idempotency_key.take(), request.options.approved);
        let needs_owner = by_owner || request.options.path.is_some();
        let (mut plan, private) = Plan::new(request);
        let key = key.map(|text| Key::new(&text, plan.fingerprint(&private, &text)));
        plan.digest = hex_digest(plan.fingerprint(&private, session_id));
        // A copy for the record of a refusal. That of a job that runs is its own.
        let asked = plan.clone();
        let mut ruling = None;

        let attempt = async {
            if needs_owner {
                caller.require_owner("give `approved` or `path`")?;
            }
            let session = self.find_session(caller, session_id)?;
            let (core, judged) = (Arc::clone(self), Arc::clone(&session));
            let is_quick = private.stdin.len() + plan.text().len() < INLINE_JUDGEMENT_BYTES
                && !plan.text().contains("push");
            let judge = move || (core.judge(&judged, &plan, &private), plan, private);
            let (judgement, plan, private) = if is_quick { judge() } else { blocking(judge).await };
            ruling = Some(judgement.ruling.clone());
            let mut notes = Vec::new();
            let is_new =
                || key.as_ref().is_none_or(|key| self.holder_of(session_id, key) == Ok(None));
            if let Work::Ipython(cell) = &plan.work
                && is_new()
                && self.ensure_kernel(caller, &session, cell, plan.path.clone()).await?
            {
                let note = "The last kernel had died, so this cell ran in a new one, \
                            without its variables.";
                notes.push(note.into());
            }
            let submission = Submission {
                plan,
                private,
                key: key.clone(),
                caller: caller.clone(),
                job_id,
                judgement,
                by_owner,
                notes,
            };
            let answer = session.ask(|reply| Command::Submit(Box::new(submission), reply)).await;
            answer.unwrap_or_else(|| {
                Err(if self.is_shutting_down() {
                    shutting_down()
                } else {
                    session::not_found(session_id)
                })
            })
        };
        let refusal = match attempt.await {
            Ok(accepted) => return Ok(accepted),
            Err(refusal) => refusal.refusing_job(),
        };
        // A refusal says that the work never ran. For a resend that may be false, even when the session is gone.
        if let Some(key) = key
            && let Some((job_id, fingerprint)) = self.journal.key_holder(session_id, &key.text)?
            && let (Ok(job), true) =
                (self.find_job(caller, &job_id), fingerprint == key.fingerprint)
        {
            return Ok(Accepted { job, replayed: true });
        }
        Err(self.record_refusal(caller, session_id, asked, ruling, refusal))
    }

    pub(super) async fn stop_job(&self, caller: &Caller, request: StopJob) -> Result<ShellOutput> {
        let job = self.find_job(caller, &request.job_id)?;
        let _in_use = self.use_session_of(&job);
        self.stop(&job).await?;
        self.present_state(&job, None, request.output, request.max_output_bytes).await
    }

    /// Returns once the job's whole tree is gone, or has proved that it cannot be ended.
    pub(crate) async fn stop(&self, job: &Job) -> Result<()> {
        if job.runner().is_some() {
            // Its runner may still be deciding whether to take it.
            let is_known = |status: &Status| status.closed || status.is_confirmed();
            if !self.is_stale(job) {
                let _ = tokio::time::timeout(STOP_PATIENCE, job.wait_for(is_known)).await;
            }
            let is_closed = job.status.borrow().closed;
            return match if is_closed { None } else { self.runner_of_job(job)? } {
                Some(runner) => {
                    runner.ask(&Caller::owner(), Operation::Stop { job_id: job.id.clone() }).await
                }
                None => Ok(()),
            };
        }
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
