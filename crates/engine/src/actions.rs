//! Takes every action to its handler. The handlers of the actions that span sessions are here.

use runward_machine::Observe;
use runward_machine::offload::catching;
use runward_protocol::{
    Action, Error, Observation, OutputMode, Result, RunnerList, Scope, ShellOutput, Until,
};
use tokio::time::Instant;

use crate::caller::Caller;
use crate::directory::{Engine, HeldJob};
use crate::observe::{observe, wait_time};

impl Engine {
    /// `session_id` matters to a session's actions only. Dropping the future never cancels a job.
    pub async fn act(
        &self,
        caller: &Caller,
        session_id: &str,
        action: Action,
    ) -> Result<Observation> {
        let _in_use = self.usage.enter();
        catching(async {
            match action {
                Action::Job(request) => {
                    let wait = wait_time(request.options.wait_secs);
                    self.run(caller, session_id, *request, Some(Instant::now() + wait))
                        .await
                        .map(Observation::from)
                }
                _ if action.def().scope == Scope::Session => {
                    let hold = self.hold_session(caller, session_id)?;
                    if let Some(Err(refusal)) =
                        action.needs_owner().map(|what| caller.require_owner(what))
                    {
                        return Err(self
                            .record_refusal(caller, session_id, &action, refusal)
                            .await);
                    }
                    hold.session.backend.act(&hold.session.record.id, action).await
                }
                _ if action.job_id().is_some() => self.act_on_job(caller, action).await,
                _ => self.act_on_server(caller, action).await,
            }
        })
        .await
    }

    /// A job as it is now. Nothing is recorded.
    pub async fn job(
        &self,
        caller: &Caller,
        job_id: &str,
        token: Option<&str>,
        output: Option<OutputMode>,
        max_output_bytes: Option<u64>,
    ) -> Result<ShellOutput> {
        show(&self.hold_job(caller, job_id).await?, token, output, max_output_bytes).await
    }

    async fn act_on_job(&self, caller: &Caller, action: Action) -> Result<Observation> {
        let found = self.hold_job(caller, action.job_id().unwrap_or_default()).await;
        let allowed = |held: HeldJob| match action {
            Action::SendInput(_) => caller.require_input_for(&held.job).map(|()| held),
            _ => action
                .needs_owner()
                .map_or(Ok(()), |what| caller.require_owner(what))
                .map(|()| held),
        };
        let held = match found.and_then(allowed) {
            Ok(held) => held,
            Err(refusal) => return Err(self.record_refusal(caller, "", &action, refusal).await),
        };
        let Action::StopJob(request) = &action else {
            return held.backend.act(&held.job.session_id, action).await;
        };
        // A stop is recorded here, so that a stop that could not reach its runner is on record too.
        let record = self
            .open_record(caller, &held.job.session_id, action.def().name)
            .0
            .with_action(&action);
        let stopped = async {
            held.backend.stop(&held.job, request.by_user).await?;
            show(&held, None, request.output, request.max_output_bytes).await
        };
        record.finish(stopped.await.map(Observation::from)).await
    }

    async fn act_on_server(&self, caller: &Caller, action: Action) -> Result<Observation> {
        let session_id = caller.only_session().unwrap_or_default();
        let mut record =
            self.open_record(caller, session_id, action.def().name).0.with_action(&action);
        let result = match action {
            Action::ObserveJobs(request) => {
                let watched = self.watch_jobs(caller, &request).await;
                // The pattern may hold a secret that only a job's own backend knows.
                for (HeldJob { job, backend, .. }, _) in watched.iter().flatten() {
                    record.mask_field("pattern", backend.secrets(&job.session_id).as_deref());
                }
                observe(&watched, &request).await.map(Observation::from)
            }
            Action::ListJobs(request) => {
                self.list_jobs(caller, &request).await.map(Observation::from)
            }
            Action::ListRunners(_) => {
                Ok(RunnerList { action_id: String::new(), runners: self.list_runners(caller) }
                    .into())
            }
            Action::RuntimeStatus(_) => Ok(self.runtime_status(caller).into()),
            other => Err(Error::internal(format!("`{}` has no handler", other.def().name))),
        };
        record.finish(result).await
    }
}

async fn show(
    held: &HeldJob,
    token: Option<&str>,
    output: Option<OutputMode>,
    max_output_bytes: Option<u64>,
) -> Result<ShellOutput> {
    let (token, until) = (token.map(str::to_owned), Some(Until::Exit));
    let request = Observe { token, until, output, max_output_bytes, ..Observe::default() };
    Ok(held.backend.observe(&held.job, request).await?.1)
}
