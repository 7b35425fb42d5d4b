//! `observe_jobs`: one wait for several jobs.

use std::sync::Arc;

use futures_util::future::select_all;
use regex::Regex;
use runward_protocol::limits::DEFAULT_WAIT_SECS;
use runward_protocol::{
    JobEntry, JobsObserved, ObservationToken, ObserveJobs, ObservedJob, Result, Stream, Until,
    WakeReason,
};
use tokio::sync::watch;

use super::{compile_if_given, deadline, decode_token};
use crate::job::{Job, Status};
use crate::usage::InUse;
use crate::view::{Shape, read_logs};
use crate::{Caller, Core};

/// Enough to tell whether any text can be delivered.
const PROBE_BYTES: u64 = 256;

struct Watched {
    job: Arc<Job>,
    changes: watch::Receiver<Status>,
    token: Option<ObservationToken>,
    /// Where the search for the pattern goes on in each stream.
    scanned: [u64; 2],
    _in_use: Option<InUse>,
}

struct Condition {
    /// `None` waits for the pattern for as long as it can come.
    until: Option<Until>,
    pattern: Option<Regex>,
    probe: Shape,
}

impl Core {
    pub(crate) async fn observe(
        &self,
        caller: &Caller,
        request: ObserveJobs,
    ) -> Result<JobsObserved> {
        let is_remote = |asked: &ObservedJob| {
            self.find_job(caller, &asked.job_id).is_ok_and(|job| job.runner().is_some())
        };
        if request.jobs.iter().any(is_remote) {
            self.observe_everywhere(caller, request).await
        } else {
            self.observe_here(caller, request).await
        }
    }

    pub(crate) async fn observe_here(
        &self,
        caller: &Caller,
        request: ObserveJobs,
    ) -> Result<JobsObserved> {
        let deadline = deadline(request.wait_secs, DEFAULT_WAIT_SECS);
        let pattern = compile_if_given(request.pattern.as_deref())?;
        let until = request.until.or(pattern.is_none().then_some(Until::Change));
        let condition =
            Condition { until, pattern, probe: Shape::new(request.output, Some(PROBE_BYTES)) };
        let mut entries: Vec<Result<Watched>> =
            request.jobs.iter().map(|asked| self.watch(caller, asked)).collect();

        let wake_reason = loop {
            let mut watched: Vec<_> = entries.iter_mut().flatten().collect();
            let mut reason = watched.is_empty().then_some(WakeReason::Change);
            for entry in &mut watched {
                let found = self.reason_to_wake(entry, &condition).await?;
                if reason.is_none() || found == Some(WakeReason::Pattern) {
                    reason = found;
                }
            }
            if let Some(reason) = reason {
                break reason;
            }
            let change =
                select_all(watched.iter_mut().map(|entry| Box::pin(entry.changes.changed())));
            // Checked here too, since a job that prints without end would always win the race with the timer.
            if tokio::time::Instant::now() >= deadline
                || self.wait(Some(deadline), change).await.is_none()
            {
                break WakeReason::Timeout;
            }
        };

        let shape = Shape::new(request.output, request.max_output_bytes);
        let mut jobs = Vec::new();
        for entry in entries {
            jobs.push(match entry {
                Ok(Watched { job, token, .. }) => {
                    let from = token.map_or([0, 0], |token| token.offsets);
                    let mut output = self.shell_output(&job, from, shape).await;
                    output.results.retain(|_| token.is_none_or(|token| !token.state.is_over()));
                    JobEntry::ShellOutput(Box::new(output))
                }
                Err(error) => JobEntry::Error(error),
            });
        }
        Ok(JobsObserved { action_id: String::new(), wake_reason, jobs })
    }

    fn watch(&self, caller: &Caller, asked: &ObservedJob) -> Result<Watched> {
        let job = self.find_job(caller, &asked.job_id)?;
        let token = decode_token(asked.observation_token.as_deref(), &job)?;
        let scanned = token.map_or([0, 0], |token| token.offsets);
        Ok(Watched {
            changes: job.status.subscribe(),
            token,
            scanned,
            _in_use: self.use_session_of(&job),
            job,
        })
    }

    async fn reason_to_wake(
        &self,
        watched: &mut Watched,
        condition: &Condition,
    ) -> Result<Option<WakeReason>> {
        let status = watched.changes.borrow_and_update().clone();
        let view = self.view(&status, condition.probe);
        for stream in Stream::BOTH {
            let (log, from) =
                (self.log(&watched.job, &status, stream), watched.scanned[stream.index()]);
            if let Some(pattern) = condition.pattern.clone().filter(|_| log.total() > from) {
                let scan = read_logs(log.total() - from, move || {
                    runward_output::scan(&log, &pattern, from, view)
                })
                .await?;
                if scan.matched {
                    return Ok(Some(WakeReason::Pattern));
                }
                watched.scanned[stream.index()] = scan.resume;
            }
        }
        if condition.until.is_none() {
            // After `server &` the command is over, but the pattern may still come.
            let unseen_close = status.closed && watched.token.is_none_or(|token| !token.closed);
            return Ok(unseen_close.then_some(WakeReason::Exit));
        }
        if condition.until == Some(Until::Exit) {
            let unseen_end =
                status.is_over() && watched.token.is_none_or(|token| token.state != status.state());
            return Ok(unseen_end.then_some(WakeReason::Exit));
        }
        let Some(token) = watched
            .token
            .filter(|token| (token.state, token.closed) == (status.state(), status.closed))
        else {
            return Ok(Some(WakeReason::Change));
        };
        for stream in Stream::BOTH {
            let (log, from) =
                (self.log(&watched.job, &status, stream), token.offsets[stream.index()]);
            // New bytes are not news while they are only part of a character.
            if log.total() > from
                && read_logs(log.total() - from, move || {
                    runward_output::read_from(&log, from, view)
                })
                .await?
                .next_offset
                    > from
            {
                return Ok(Some(WakeReason::Change));
            }
        }
        Ok(None)
    }
}
