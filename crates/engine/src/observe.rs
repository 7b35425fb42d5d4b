//! `observe_jobs`: one wait for several jobs, each watched by its own backend.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{join_all, select_all};
use runward_machine::{Observe, compile_pattern, decode_token};
use runward_protocol::limits::DEFAULT_WAIT_SECS;
use runward_protocol::{JobEntry, JobsObserved, ObserveJobs, Result, WakeReason};

use crate::caller::Caller;
use crate::directory::{Engine, HeldJob};

/// A job to observe, with its token.
pub type Watched = Result<(HeldJob, Option<String>)>;

impl Engine {
    pub(crate) async fn watch_jobs(&self, caller: &Caller, request: &ObserveJobs) -> Vec<Watched> {
        let watched = request.jobs.iter().map(|asked| async {
            let held = self.hold_job(caller, &asked.job_id).await?;
            decode_token(asked.observation_token.as_deref(), &held.job)?;
            Ok((held, asked.observation_token.clone()))
        });
        join_all(watched).await
    }
}

/// How long a request with this `wait_secs` waits.
pub fn wait_time(wait_secs: Option<f64>) -> Duration {
    Duration::from_secs_f64(wait_secs.unwrap_or(DEFAULT_WAIT_SECS))
}

/// The first job to wake ends the wait, and the others are then shown as they are.
pub async fn observe(watched: &[Watched], request: &ObserveJobs) -> Result<JobsObserved> {
    let observe = async |index: usize, wait| {
        let (held, token) = watched[index].as_ref().map_err(Clone::clone)?;
        let ObserveJobs { until, or_input, output, max_output_bytes, .. } = *request;
        let request = Observe {
            token: token.clone(),
            until,
            or_input,
            pattern: request.pattern.clone(),
            output,
            max_output_bytes,
            wait,
        };
        held.backend.observe(&held.job, request).await
    };
    let wait = wait_time(request.wait_secs);
    let sound: Vec<_> = (0..watched.len()).filter(|index| watched[*index].is_ok()).collect();
    let (mut wake_reason, mut first) = (WakeReason::Change, None);
    if sound.is_empty() {
        // No backend will look at the pattern.
        compile_pattern(request.pattern.as_deref())?;
    } else {
        let (woken, position, _) =
            select_all(sound.iter().map(|index| Box::pin(observe(*index, wait)))).await;
        let woken = woken?;
        (wake_reason, first) = (woken.0, Some((sound[position], woken)));
    }
    let entries =
        (0..watched.len()).map(|index| match first.take_if(|(woken, _)| *woken == index) {
            Some((_, woken)) => std::future::ready(Ok(woken)).left_future(),
            None => observe(index, Duration::ZERO).right_future(),
        });
    let mut jobs = Vec::new();
    for entry in join_all(entries.collect::<Vec<_>>()).await {
        jobs.push(entry.map_or_else(JobEntry::Error, |(reason, output)| {
            // The caller's next token lies past the match, so this is its one chance to hear of it.
            if reason == WakeReason::Pattern || wake_reason == WakeReason::Timeout {
                wake_reason = reason;
            }
            JobEntry::ShellOutput(output.into())
        }));
    }
    Ok(JobsObserved { action_id: String::new(), wake_reason, jobs })
}
