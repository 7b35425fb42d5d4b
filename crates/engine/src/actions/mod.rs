//! The actions, as front ends call them.

mod follow;
mod input;
mod inspect;
mod observe;
mod run;

use std::time::Duration;

use regex::{Regex, RegexBuilder};
use runward_protocol::limits::MAX_PATTERN_BYTES;
use runward_protocol::{ACTIONS, Action, ActionDef, Error, Observation, ObservationToken, Result};
use tokio::time::Instant;

pub use self::follow::{Follow, JobEvent, JobEventBody, RawOutput};
use crate::job::Job;
use crate::usage::InUse;
use crate::{Caller, Core, Engine, lock};

impl Engine {
    /// `session_id` matters to a session's actions only. Dropping the future never cancels a job.
    pub async fn act(
        &self,
        caller: &Caller,
        session_id: &str,
        action: Action,
    ) -> Result<Observation> {
        let core = &self.0;
        let _in_use = core.usage.enter();
        match action {
            Action::Job(request) => {
                self.run(caller, session_id, *request).await.map(Observation::from)
            }
            Action::ObserveJobs(request) => {
                core.observe(caller, request).await.map(Observation::JobsObserved)
            }
            Action::ReadOutput(request) => {
                core.read_output(caller, request).await.map(Observation::OutputContent)
            }
            Action::SendInput(request) => {
                core.send_input(caller, request).await.map(Observation::from)
            }
            Action::StopJob(request) => core.stop_job(caller, request).await.map(Observation::from),
            Action::ListJobs(request) => core.list_jobs(caller, &request).map(Observation::JobList),
            Action::RuntimeStatus(_) => Ok(Observation::RuntimeStatus(core.runtime_status(caller))),
        }
    }

    /// The actions that can work in a session.
    pub fn actions(&self, caller: &Caller, session_id: &str) -> Result<Vec<&'static ActionDef>> {
        self.0
            .find_session(caller, session_id)
            .map(|session| usable_actions(session.native && caller.rights.native).collect())
    }
}

impl Core {
    /// Waits for `event` until `deadline`, or until the server begins to shut down.
    async fn wait<T>(
        &self,
        deadline: Option<Instant>,
        event: impl Future<Output = T>,
    ) -> Option<T> {
        let expired =
            futures_util::future::OptionFuture::from(deadline.map(tokio::time::sleep_until));
        tokio::select! {
            biased;
            value = event => Some(value),
            Some(()) = expired => None,
            () = self.shutdown_begun() => None,
        }
    }

    /// Attending to a job keeps its session from expiring.
    fn use_session_of(&self, job: &Job) -> Option<InUse> {
        lock(&self.sessions).get(&job.session_id).map(|session| session.usage.enter())
    }
}

fn usable_actions(native: bool) -> impl Iterator<Item = &'static ActionDef> {
    ACTIONS.iter().filter(move |action| native || !action.needs_native)
}

fn deadline(wait_secs: Option<f64>, default_secs: f64) -> Instant {
    Instant::now() + Duration::from_secs_f64(wait_secs.unwrap_or(default_secs))
}

/// Models often send an empty string for "none".
fn decode_token(token: Option<&str>, job: &Job) -> Result<Option<ObservationToken>> {
    token
        .filter(|token| !token.is_empty())
        .map(|token| ObservationToken::decode(token, &job.id))
        .transpose()
}

fn compile(pattern: &str) -> Result<Regex> {
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(Error::invalid("pattern", format!("is longer than {MAX_PATTERN_BYTES} bytes")));
    }
    RegexBuilder::new(pattern)
        .multi_line(true)
        .crlf(true)
        .build()
        .map_err(|error| Error::invalid("pattern", error))
}
