//! Stays with an accepted job until it is over: its output, its input, and the signals that we get.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;
use std::time::Duration;

use anyhow::{Result, anyhow};
use runward_client::Follow;
use runward_protocol::limits::MAX_WAIT_SECS;
use runward_protocol::{
    Action, ExecutionState, JobEntry, Observation, ObserveJobs, ObservedJob, SendInput,
    ShellOutput, StopJob, Stream, Until,
};
use tokio::time::{sleep, timeout};

use super::Audience;
use super::signals::Signals;
use super::stdin;
use crate::commands::approvals::ask_at_terminal;
use crate::commands::unexpected;
use crate::connect::{Failure, Link, Resend};
use crate::output::{Extent, ReaderGone, copy_both, write};
use crate::platform::Signal;

/// After a stop, how long a reader that is stuck may keep us from exiting.
const LAST_OUTPUT_WAIT: Duration = Duration::from_secs(2);
/// A server that is shutting down answers every wait at once.
const REOBSERVE_PAUSE: Duration = Duration::from_millis(20);

pub enum Ending {
    Over {
        job: Box<ShellOutput>,
        missing_bytes: u64,
    },
    /// We stopped it, because of this signal.
    Signalled(Signal),
    ReaderGone,
}

pub struct Job<'a> {
    pub link: &'a Link,
    pub id: &'a str,
}

impl Job<'_> {
    /// Prints the output of a job that is over, if `job` has every byte of it. Only ASCII is sure not to have been decoded.
    pub async fn print_if_whole(
        &self,
        job: &ShellOutput,
        signals: &mut Signals,
    ) -> Result<Option<Ending>> {
        let streams = [
            (Stream::Stdout, &job.stdout, job.stdout_bytes),
            (Stream::Stderr, &job.stderr, job.stderr_bytes),
        ];
        let is_whole =
            streams.iter().all(|(_, text, bytes)| text.is_ascii() && text.len() as u64 == *bytes);
        if !job.execution_state.is_over() || job.truncated || !is_whole {
            return Ok(None);
        }
        let print = async {
            for (stream, text, _) in streams.into_iter().filter(|(_, text, _)| !text.is_empty()) {
                write(stream, text.clone().into()).await?;
            }
            anyhow::Ok(())
        };
        tokio::select! {
            biased;
            printed = print => match printed {
                Err(error) if error.is::<ReaderGone>() => Ok(Some(Ending::ReaderGone)),
                printed => printed.map(|()| Some(Ending::Over { job: job.clone().into(), missing_bytes: 0 })),
            },
            signal = signals.next() => Ok(Some(Ending::Signalled(signal))),
        }
    }

    /// `declined` gets the question that the user has left unanswered.
    pub async fn attend(
        &self,
        forward_stdin: bool,
        audience: Audience,
        signals: &mut Signals,
        declined: &Cell<Option<String>>,
    ) -> Result<Ending> {
        let (is_over, is_asking) = (Cell::new(false), Arc::new(AtomicBool::new(false)));
        let mut finished = pin!(async {
            let end = async {
                let job = match audience {
                    Audience::Person => self.ask_until_end(&is_asking, declined).await,
                    Audience::Model => self.end_on_tether().await,
                };
                job.inspect(|_| is_over.set(true))
            };
            let mut copy = pin!(copy_both(self.link, self.id, Extent::Live(Follow::UntilExit)));
            // The job must not write over a question.
            let output = poll_fn(|context| {
                if is_asking.load(Ordering::Relaxed) {
                    Poll::Pending
                } else {
                    copy.as_mut().poll(context)
                }
            });
            let (job, missing_bytes) = tokio::try_join!(end, output)?;
            anyhow::Ok(Ending::Over { job, missing_bytes })
        });
        let input_failure = async {
            if forward_stdin
                && let Err(error) = stdin::forward(self.link, self.id, Arc::clone(&is_asking)).await
            {
                return error;
            }
            std::future::pending().await
        };

        let outcome = tokio::select! {
            result = &mut finished => match result {
                Ok(ending) => return Ok(ending),
                Err(error) => Err(error),
            },
            error = input_failure => Err(error),
            signal = self.signal_to_stop(signals, &is_over) => Ok(signal),
        };
        if let Err(error) = &outcome
            && error.downcast_ref().is_some_and(|failure: &Failure| failure.refusal().is_none())
        {
            return Err(self.left_running(error));
        }

        let stopped = tokio::select! {
            stopped = self.stop() => stopped,
            _ = signals.next() => Err(anyhow!("gave up waiting for the job to stop")),
        };
        stopped.map_err(|error| self.left_running(&error))?;
        match outcome {
            Ok(signal) => {
                let _ = timeout(LAST_OUTPUT_WAIT, finished).await;
                Ok(Ending::Signalled(signal))
            }
            Err(error) if error.is::<ReaderGone>() => Ok(Ending::ReaderGone),
            Err(error) => Err(error.context(format!("stopped {}", self.id))),
        }
    }

    /// Passes the first Ctrl-C on, and returns the first signal that calls for more.
    async fn signal_to_stop(&self, signals: &mut Signals, is_over: &Cell<bool>) -> Signal {
        let first = signals.next().await;
        if first != Signal::Interrupt || is_over.get() {
            return first;
        }
        tokio::select! {
            Ok(false) | Err(_) = self.interrupt() => first,
            second = signals.next() => second,
        }
    }

    /// False if the job has not started, so that there is nothing to interrupt.
    async fn interrupt(&self) -> Result<bool> {
        let id = self.id;
        let job = self.link.call(Resend::Safe, |client| async move { client.job_state(id).await });
        if job.await?.execution_state == ExecutionState::Queued {
            return Ok(false);
        }
        let request = SendInput {
            job_id: id.into(),
            interrupt: true,
            wait_secs: Some(0.0),
            max_output_bytes: Some(0),
            ..SendInput::default()
        };
        self.link.act(&Action::SendInput(request)).await?;
        Ok(true)
    }

    /// Puts each blocked connection's question to the user while it waits.
    async fn ask_until_end(
        &self,
        is_asking: &AtomicBool,
        declined: &Cell<Option<String>>,
    ) -> Result<Box<ShellOutput>> {
        loop {
            let job = self.wait(Until::Question).await?;
            let Some(id) = job.approval_id.clone().filter(|_| !job.execution_state.is_over())
            else {
                return Ok(job);
            };
            is_asking.store(true, Ordering::Relaxed);
            let answer = ask_at_terminal(self.link, &id).await;
            is_asking.store(false, Ordering::Relaxed);
            // This lets the output go on.
            tokio::task::yield_now().await;
            if !matches!(answer, Ok(Some(_))) {
                declined.set(Some(id));
                return self.end().await;
            }
        }
    }

    /// If we are killed meanwhile, the server stops the job.
    async fn end_on_tether(&self) -> Result<Box<ShellOutput>> {
        let tether = async {
            loop {
                let _ = self
                    .link
                    .call(Resend::Safe, |client| async move { client.tether(self.id).await })
                    .await;
                sleep(REOBSERVE_PAUSE).await;
            }
        };
        tokio::select! {
            job = self.end() => job,
            never = tether => never,
        }
    }

    pub async fn end(&self) -> Result<Box<ShellOutput>> {
        self.wait(Until::Exit).await
    }

    async fn wait(&self, until: Until) -> Result<Box<ShellOutput>> {
        let action = Action::ObserveJobs(ObserveJobs {
            jobs: vec![ObservedJob { job_id: self.id.into(), observation_token: None }],
            until: Some(until),
            wait_secs: Some(MAX_WAIT_SECS),
            max_output_bytes: Some(0),
            ..ObserveJobs::default()
        });
        loop {
            match self.link.act(&action).await? {
                Observation::JobsObserved(mut observed) => match observed.jobs.pop() {
                    Some(JobEntry::ShellOutput(job))
                        if job.execution_state.is_over()
                            || until == Until::Question && job.approval_id.is_some() =>
                    {
                        return Ok(job);
                    }
                    Some(JobEntry::Error(error)) => return Err(error.into()),
                    _ => sleep(REOBSERVE_PAUSE).await,
                },
                other => return Err(unexpected(&other)),
            }
        }
    }

    async fn stop(&self) -> Result<()> {
        let request =
            StopJob { job_id: self.id.into(), max_output_bytes: Some(0), ..StopJob::default() };
        let action = Action::StopJob(request);
        loop {
            match self.link.act(&action).await? {
                Observation::ShellOutput(job) if job.execution_state.is_over() => return Ok(()),
                Observation::ShellOutput(_) => sleep(REOBSERVE_PAUSE).await,
                other => return Err(unexpected(&other)),
            }
        }
    }

    fn left_running(&self, error: &anyhow::Error) -> anyhow::Error {
        let id = self.id;
        anyhow!(
            "{error:#}\nThe command may have run, or still be running: see `runward logs -f {id}` and \
             `runward stop {id}`."
        )
    }
}
