//! Finds, asks and lists the runners that a server knows.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use runward_protocol::{Error, ErrorKind, ExecutionState, JobConcurrency, Result, RunnerInfo};
use serde::de::DeserializeOwned;

use super::{Operation, Runner, RunnerHello};
use crate::job::Job;
use crate::{Caller, Core, brief, lock};

/// A runner that does not answer must not keep the others' answers from a listing.
pub(super) const SURVEY_PATIENCE: Duration = Duration::from_secs(5);

impl Core {
    pub(crate) fn runner(&self, name: &str) -> Result<Arc<Runner>> {
        lock(&self.runners).get(name).cloned().ok_or_else(|| {
            Error::new(
                ErrorKind::RunnerOffline,
                format!("runner `{}` is gone for good", brief(name)),
                "Make a new session.",
            )
        })
    }

    /// The runner, if it still has the journal that a session or a job was given to.
    pub(crate) fn runner_with(
        &self,
        name: &str,
        journal: &str,
        tenant: &str,
    ) -> Result<Arc<Runner>> {
        Some(self.runner(name)?).filter(|runner| runner.serves(journal, tenant)).ok_or_else(|| {
            let message = format!("another machine or tenant now has the name of runner `{name}`");
            Error::new(ErrorKind::RunnerOffline, message, "Make a new session.")
        })
    }

    pub(crate) fn runner_of_job(&self, job: &Job) -> Result<Option<Arc<Runner>>> {
        let mark = job.status.borrow().remote.clone();
        mark.map(|mark| self.runner_with(&mark.runner, &mark.journal, &job.tenant)).transpose()
    }

    pub(crate) fn is_stale(&self, job: &Job) -> bool {
        let is_open = !job.status.borrow().closed;
        is_open
            && self
                .runner_of_job(job)
                .map_or(true, |runner| runner.is_some_and(|runner| runner.link().is_none()))
    }

    pub(crate) fn runner_grace(&self) -> Duration {
        Duration::from_secs(self.config.runner_grace_secs.get().into())
    }

    pub(super) fn online_runners(&self) -> Vec<Arc<Runner>> {
        lock(&self.runners).values().filter(|runner| runner.link().is_some()).cloned().collect()
    }

    /// Asks every runner that is online, and returns what each said.
    pub(crate) async fn survey<T: DeserializeOwned>(
        &self,
        caller: &Caller,
        operation: Operation,
    ) -> Vec<Result<T>> {
        let online = self.online_runners();
        let asked = online.iter().map(|runner| {
            tokio::time::timeout(SURVEY_PATIENCE, runner.ask(caller, operation.clone()))
        });
        join_all(asked).await.into_iter().flatten().collect()
    }

    /// The answer of whichever runner has the thing that this server does not.
    pub(crate) async fn find_on_runners<T: DeserializeOwned>(
        &self,
        caller: &Caller,
        operation: Operation,
        absent: Error,
    ) -> Result<T> {
        let is_not_there =
            |error: &Error| matches!(error.kind, ErrorKind::NotFound | ErrorKind::RunnerOffline);
        let mut answers = self.survey(caller, operation).await.into_iter();
        answers.find(|answer| !answer.as_ref().is_err_and(is_not_there)).unwrap_or(Err(absent))
    }

    pub(crate) fn list_runners(&self, caller: &Caller) -> Vec<RunnerInfo> {
        let runners: Vec<_> = lock(&self.runners).values().cloned().collect();
        if runners.is_empty() {
            return Vec::new();
        }
        let mut loads: HashMap<String, [usize; 2]> = HashMap::new();
        let own_sessions = lock(&self.sessions)
            .values()
            .filter(|session| caller.may_see(&session.tenant, &session.id))
            .cloned()
            .collect::<Vec<_>>();
        loads.extend(
            own_sessions
                .iter()
                .filter_map(|session| Some((session.remote.as_ref()?.runner.clone(), [0, 0]))),
        );
        for job in
            lock(&self.live).values().filter(|job| caller.may_see(&job.tenant, &job.session_id))
        {
            if let Some(load) = job.runner().and_then(|name| loads.get_mut(&name)) {
                load[0] += usize::from(job.state() == ExecutionState::Running);
                load[1] += usize::from(job.state() == ExecutionState::Queued);
            }
        }
        let is_visible = |runner: &&Arc<Runner>| {
            caller.is_owner()
                || loads.contains_key(&runner.name)
                || caller.only_session().is_none() && runner.is_open_to(caller)
        };
        let mut listed: Vec<_> = runners
            .iter()
            .filter(is_visible)
            .map(|runner| {
                let RunnerHello {
                    protocol,
                    version,
                    platform,
                    shell,
                    capabilities,
                    sandbox,
                    job_limit,
                    ..
                } = lock(&runner.record).hello.clone();
                let [running, queued] = loads.get(&runner.name).copied().unwrap_or_default();
                let job_concurrency = JobConcurrency { limit: job_limit, running, queued };
                RunnerInfo {
                    name: runner.name.clone(),
                    online: runner.link().is_some(),
                    platform,
                    shell,
                    version,
                    protocol,
                    capabilities,
                    sandbox,
                    job_concurrency,
                }
            })
            .collect();
        listed.sort_by(|a, b| a.name.cmp(&b.name));
        listed
    }

    pub(crate) fn end_links(&self) {
        lock(&self.runners).values().filter_map(|runner| runner.link()).for_each(|link| link.end());
    }
}
