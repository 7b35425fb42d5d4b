//! The actions, as front ends call them.

mod files;
mod follow;
mod input;
mod inspect;
mod observe;
mod run;

use std::sync::Arc;
use std::time::Duration;

use regex::{Regex, RegexBuilder};
use runward_protocol::limits::MAX_PATTERN_BYTES;
use runward_protocol::{
    ACTIONS, Action, ActionDef, Error, Observation, ObservationToken, ReadOutput, Result,
    RunnerList, SandboxLevel, Scope, SendInput,
};
use tokio::time::Instant;

pub use self::files::RawFile;
pub use self::follow::{Follow, JobEvent, JobEventBody, RawOutput};
pub(crate) use self::inspect::summarize;
use crate::job::Job;
use crate::record::Entry;
use crate::remote::{Operation, Runner};
use crate::usage::InUse;
use crate::{Caller, Core, Engine, lock, platform};

const RAW_CHUNK_BYTES: u64 = 256 << 10;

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
        if let Some(runner) = core.runner_for(caller, session_id, &action)? {
            runner.require(action.def().name)?;
            let forwarded = Operation::Act {
                session_id: session_id.into(),
                action: action.def().name.into(),
                fields: action.to_fields(),
            };
            return core
                .wait(None, runner.ask(caller, forwarded))
                .await
                .unwrap_or_else(|| Err(crate::shutting_down()));
        }
        // A job and a change to files keep their own records, which begin before they do.
        let action = match action {
            Action::Job(request) => {
                return self.run(caller, session_id, *request).await.map(Observation::from);
            }
            Action::WriteFile(_) | Action::EditFile(_) => {
                return self.change_files(caller, session_id, action).await;
            }
            other => other,
        };
        let (def, fields) = (action.def(), action.to_fields());
        let of_job = fields
            .get("job_id")
            .and_then(|id| core.find_job(caller, id.as_str()?).ok())
            .map(|job| job.session_id.clone());
        let own_session = if def.scope == Scope::Session {
            session_id
        } else {
            of_job.as_deref().or(caller.only_session()).unwrap_or_default()
        };
        let entry = Entry { core, record: core.draft(caller, own_session, def.name, fields) };
        entry.finish(self.look_or_steer(caller, session_id, action).await)
    }

    async fn look_or_steer(
        &self,
        caller: &Caller,
        session_id: &str,
        action: Action,
    ) -> Result<Observation> {
        let core = &self.0;
        match action {
            Action::Job(_) | Action::WriteFile(_) | Action::EditFile(_) => {
                unreachable!("`act` has dealt with these")
            }
            Action::ReadFile(request) => self.read_file(caller, session_id, request).await,
            Action::ListFiles(request) => self.list_files(caller, session_id, request).await,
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
            Action::ListRunners(_) => Ok(Observation::RunnerList(RunnerList {
                action_id: String::new(),
                runners: core.list_runners(caller),
            })),
            Action::RuntimeStatus(_) => Ok(Observation::RuntimeStatus(core.runtime_status(caller))),
        }
    }

    /// The actions that can work in a session.
    pub fn actions(&self, caller: &Caller, session_id: &str) -> Result<Vec<&'static ActionDef>> {
        let (session, runner) =
            (self.0.find_session(caller, session_id)?, self.0.runner_of(caller, session_id)?);
        let here =
            if runner.is_some() { caller.rights.native } else { self.0.may_run_programs(caller) };
        Ok(usable_actions(session.native && here)
            .filter(|action| match &runner {
                Some(runner) => runner.has(action.name),
                None => !platform::lacks(action.name),
            })
            .collect())
    }
}

impl Core {
    /// Waits for `event` until `deadline`, or until the server begins to shut down.
    pub(crate) async fn wait<T>(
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

    /// The runner that an action is simply passed on to. Starting and observing jobs involve their mirrors instead.
    fn runner_for(
        &self,
        caller: &Caller,
        session_id: &str,
        action: &Action,
    ) -> Result<Option<Arc<Runner>>> {
        match action {
            Action::ReadOutput(ReadOutput { job_id, .. })
            | Action::SendInput(SendInput { job_id, .. }) => {
                self.find_job(caller, job_id).map_or(Ok(None), |job| self.runner_of_job(&job))
            }
            Action::Job(_) => Ok(None),
            other if other.def().scope == Scope::Session => self.runner_of(caller, session_id),
            _ => Ok(None),
        }
    }

    fn may_run_programs(&self, caller: &Caller) -> bool {
        caller.rights.native && self.confinement.level != SandboxLevel::Unavailable
    }

    /// Attending to a job keeps its session from expiring.
    pub(crate) fn use_session_of(&self, job: &Job) -> Option<InUse> {
        lock(&self.sessions).get(&job.session_id).map(|session| session.usage.enter())
    }
}

fn usable_actions(native: bool) -> impl Iterator<Item = &'static ActionDef> {
    ACTIONS.iter().filter(move |action| native || !action.needs_native)
}

pub(crate) fn deadline(wait_secs: Option<f64>, default_secs: f64) -> Instant {
    Instant::now() + Duration::from_secs_f64(wait_secs.unwrap_or(default_secs))
}

/// Models often send an empty string for "none".
pub(crate) fn decode_token(token: Option<&str>, job: &Job) -> Result<Option<ObservationToken>> {
    token
        .filter(|token| !token.is_empty())
        .map(|token| ObservationToken::decode(token, &job.id))
        .transpose()
}

/// Here too an empty string is "none".
fn compile_if_given(pattern: Option<&str>) -> Result<Option<Regex>> {
    pattern.filter(|pattern| !pattern.is_empty()).map(compile).transpose()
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
