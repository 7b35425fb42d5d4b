//! Giving a running job input.

use std::time::Duration;

use bytes::Bytes;
use runward_protocol::limits::{DEFAULT_INPUT_WAIT_SECS, MAX_BODY_BYTES};
use runward_protocol::{Error, ErrorKind, ExecutionState, Result, SendInput, ShellOutput};
use runward_supervisor::InputOutcome;
use tokio::time::Instant;

use super::{deadline, decode_token};
use crate::job::{Job, Status};
use crate::session::{Command, Input};
use crate::view::Shape;
use crate::{Caller, Core, Engine, lock, shutting_down};

/// A program that has printed and then been silent this long has probably finished its answer.
const QUIET: Duration = Duration::from_millis(250);
/// Even a call that does not wait for output should learn whether its input arrived.
const DELIVERY_PATIENCE: Duration = Duration::from_secs(1);

impl Engine {
    /// Returns once the job has taken the bytes, or `false` if it no longer reads. `offset` counts the bytes sent
    /// before, and makes a resend harmless.
    pub async fn write_stdin(
        &self,
        caller: &Caller,
        job_id: &str,
        offset: Option<u64>,
        bytes: Bytes,
        close: bool,
    ) -> Result<bool> {
        let core = &self.0;
        let job = core.find_job(caller, job_id)?;
        if job.action != "exec" {
            caller.require_native()?;
        }
        if let Some(runner) = job.runner() {
            return core.remote_stdin(caller, &job, &runner, offset, &bytes, close).await;
        }
        let written = async {
            job.wait_for(has_left_queue).await;
            core.deliver(&job, offset, bytes, close).await
        };
        core.wait(None, written).await.ok_or_else(shutting_down)?
    }
}

impl Core {
    pub(super) async fn send_input(
        &self,
        caller: &Caller,
        request: SendInput,
    ) -> Result<ShellOutput> {
        let job = self.find_job(caller, &request.job_id)?;
        if job.action != "exec" {
            caller.require_native()?;
        }
        let _in_use = self.use_session_of(&job);
        let deadline = deadline(request.wait_secs, DEFAULT_INPUT_WAIT_SECS);
        let token = decode_token(request.observation_token.as_deref(), &job)?;
        let before = job.status.borrow().progress.totals;

        let mut unread = false;
        let has_text = !request.input.is_empty();
        if has_text || request.close {
            self.wait(Some(deadline), job.wait_for(has_left_queue)).await.ok_or_else(|| {
                let message = "the job is still queued, so nothing was sent";
                Error::new(
                    ErrorKind::LimitExceeded,
                    message,
                    "Send it again once the job is running.",
                )
            })?;
            let delivery = self.deliver(&job, None, request.input.into(), request.close);
            match self
                .wait(Some(deadline.max(Instant::now() + DELIVERY_PATIENCE)), delivery)
                .await
                .transpose()?
            {
                Some(false) if has_text => return Err(not_reading(&job)),
                taken => unread = taken.is_none(),
            }
        }
        let session = lock(&self.sessions).get(&job.session_id).cloned();
        if let Some(session) = session.filter(|_| request.interrupt && !job.state().is_over()) {
            session.ask(|reply| Command::Interrupt(job.id.clone(), reply)).await.transpose()?;
        }

        // With its stdin closed a program usually ends, and its exit code is part of what follows.
        let has_terminal = job.status.borrow().progress.screen.is_some();
        if request.close && !has_terminal {
            self.wait(Some(deadline), job.wait_for(Status::is_over)).await;
        } else {
            self.wait_for_answer(&job, before, deadline).await;
        }
        let from = token.map_or(before, |token| token.offsets);
        let mut output = self
            .shell_output(&job, from, Shape::new(request.output, request.max_output_bytes))
            .await;
        if unread {
            output.message.get_or_insert_with(|| {
                "The job has not read all of the input yet. Do not send it again.".into()
            });
        }
        Ok(output)
    }

    /// Waits until the job has printed something and gone quiet, or has ended.
    async fn wait_for_answer(&self, job: &Job, mut seen: [u64; 2], deadline: Instant) {
        let mut until = deadline;
        while Instant::now() < deadline && !job.state().is_over() {
            let news = job.wait_for(|status| status.is_over() || status.progress.totals != seen);
            if self.wait(Some(until), news).await.is_none() {
                return;
            }
            seen = job.status.borrow().progress.totals;
            until = deadline.min(Instant::now() + QUIET);
        }
    }

    /// Whether the job took the input.
    async fn deliver(
        &self,
        job: &Job,
        offset: Option<u64>,
        bytes: Bytes,
        close: bool,
    ) -> Result<bool> {
        let Some(session) = lock(&self.sessions).get(&job.session_id).cloned() else {
            return Ok(false);
        };
        let input = Input { job_id: job.id.clone(), offset, bytes, close };
        match session.ask(|reply| Command::Input(input, reply)).await {
            Some(InputOutcome::Taken) => Ok(true),
            Some(InputOutcome::Closed) => Ok(false),
            Some(InputOutcome::Gap) => {
                Err(Error::invalid("offset", "lies beyond the input received so far"))
            }
            Some(InputOutcome::Backlog) => {
                let message =
                    format!("the job's unread input is over the limit of {MAX_BODY_BYTES} bytes");
                Err(Error::new(
                    ErrorKind::LimitExceeded,
                    message,
                    "Wait for it to read, and send this again.",
                ))
            }
            None => {
                let message = "the session's supervisor could not be reached, so the input may not have arrived";
                Err(Error::new(ErrorKind::StorageUnavailable, message, "Observe the job."))
            }
        }
    }
}

fn has_left_queue(status: &Status) -> bool {
    status.state() != ExecutionState::Queued
}

fn not_reading(job: &Job) -> Error {
    let (problem, suggestion) = match job.state() {
        state if state.is_over() => {
            (format!("is {state}"), "Use observe_jobs to see how it ended.")
        }
        _ => ("has no open stdin".to_owned(), "Start the job with `keep_stdin` or `pty`."),
    };
    Error::new(
        ErrorKind::InvalidArguments,
        format!("`job_id`: {} {problem}, so it did not get the input", job.id),
        suggestion,
    )
}
