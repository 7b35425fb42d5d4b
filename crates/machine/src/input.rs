//! Gives a running job input.

use std::time::Duration;

use runward_journal::Status;
use runward_protocol::limits::{DEFAULT_INPUT_WAIT_SECS, MAX_BODY_BYTES};
use runward_protocol::{Error, ErrorKind, ExecutionState, Result, SendInput, ShellOutput};
use runward_supervisor::{InputOutcome, Progress};
use tokio::time::Instant;

use crate::backend::Input;
use crate::error::supervisor_error;
use crate::job::Job;
use crate::output::{JobOutput, decode_token};
use crate::session::Command;

/// A program that has printed and then been silent this long has probably finished its answer.
const QUIET: Duration = Duration::from_millis(250);
/// Even a call that does not wait for output should learn whether its input arrived.
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(1);

pub async fn send_input(target: &JobOutput<'_>, request: SendInput) -> Result<ShellOutput> {
    let (job, lifecycle) = (target.job, &target.context.lifecycle);
    let deadline = Instant::now()
        + Duration::from_secs_f64(request.wait_secs.unwrap_or(DEFAULT_INPUT_WAIT_SECS));
    let token = decode_token(request.observation_token.as_deref(), job)?;
    let Progress { totals: before, input_wait, .. } = job.status.borrow().progress;

    let (has_text, mut unread) = (!request.input.is_empty(), false);
    if has_text || request.close {
        if lifecycle.wait(Some(deadline), job.wait_for(has_left_queue)).await.is_none() {
            let message = "the job is still queued, so nothing was sent";
            return Err(Error::new(
                ErrorKind::LimitExceeded,
                message,
                "Send it again once the job is running.",
            ));
        }
        let input = Input { offset: None, bytes: request.input.into(), close: request.close };
        let give_up = deadline.max(Instant::now() + DELIVERY_TIMEOUT);
        match lifecycle.wait(Some(give_up), deliver(target, input)).await.transpose()? {
            Some(false) if has_text => return Err(not_reading(job)),
            taken => unread = taken.is_none(),
        }
    }
    if let Some(session) =
        target.session.as_ref().filter(|_| request.interrupt && !job.state().is_over())
    {
        session.tell(Command::Interrupt(job.id.clone()));
    }

    // With its stdin closed a program usually ends, and its exit code is part of what follows.
    let has_terminal = job.status.borrow().progress.screen.is_some();
    if request.close && !has_terminal {
        lifecycle.wait(Some(deadline), job.wait_for(Status::is_over)).await;
    } else {
        wait_for_answer(target, (before, input_wait), deadline).await;
    }
    let from = token.map_or(before, |token| token.offsets);
    let mut output = target.show(from, request.output, request.max_output_bytes).await;
    if unread {
        output.message.get_or_insert_with(|| {
            "The job has not read all of the input yet. Do not send it again.".into()
        });
    }
    Ok(output)
}

/// Waits for the job to leave the queue, and says whether it took the input.
pub async fn deliver(JobOutput { job, session, .. }: &JobOutput<'_>, input: Input) -> Result<bool> {
    let Some(session) = session else { return Ok(false) };
    let started_ms = || job.status.borrow().started_ms;
    let outcome = loop {
        job.wait_for(has_left_queue).await;
        let (start, input) = (started_ms(), input.clone());
        let outcome = session.ask(|reply| Command::Input(job.id.clone(), input, reply)).await;
        if matches!(outcome, Ok(InputOutcome::Closed) | Err(_)) {
            // A job that never reached its supervisor starts again under the next, and has had no input yet.
            let _ = session.ask(|reply| Command::Settle(job.id.clone(), reply)).await;
        }
        if started_ms() == start {
            break outcome;
        }
    };
    match outcome {
        Ok(InputOutcome::Taken) => Ok(true),
        Ok(InputOutcome::Closed) => Ok(false),
        Ok(InputOutcome::Gap) => {
            Err(Error::invalid("offset", "lies beyond the input received so far"))
        }
        Ok(InputOutcome::Backlog) => {
            let message =
                format!("the job's unread input is over the limit of {MAX_BODY_BYTES} bytes");
            Err(Error::new(
                ErrorKind::LimitExceeded,
                message,
                "Wait for it to read, and send this again.",
            ))
        }
        Err(error) if error.kind != ErrorKind::Internal => Err(error),
        Err(_) => Err(supervisor_error(
            "the session's supervisor could not be reached, so the input may not have arrived",
            "Observe the job.",
        )),
    }
}

/// Waits until the job has printed something and gone quiet, waits for input again, or has ended.
async fn wait_for_answer(
    JobOutput { context, job, .. }: &JobOutput<'_>,
    (mut seen, earlier_wait): ([u64; 2], Option<u32>),
    deadline: Instant,
) {
    let mut until = deadline;
    let is_done = |status: &Status| {
        status.is_over()
            || status.is_waiting_for_input() && status.progress.input_wait != earlier_wait
    };
    while Instant::now() < deadline && !is_done(&job.status.borrow()) {
        let news = job.wait_for(|status| is_done(status) || status.progress.totals != seen);
        if context.lifecycle.wait(Some(until), news).await.is_none() {
            return;
        }
        seen = job.status.borrow().progress.totals;
        until = deadline.min(Instant::now() + QUIET);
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
