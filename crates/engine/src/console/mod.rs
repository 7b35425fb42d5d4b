//! What the owner's console reads. Nothing here is journalled, or watching would itself be news.

mod changes;
mod timeline;

use runward_protocol::limits::DEFAULT_WAIT_SECS;
use runward_protocol::{
    Approval, AwaitChange, JobEntry, ObserveJobs, ObservedJob, OutputContent, Overview, ReadOutput,
    ReadTimeline, Result, SessionInfo, SessionList, ShellOutput,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::actions::{deadline, summarize};
use crate::remote::Operation;
use crate::{Caller, Engine, lock};

/// What a server asks a runner for its console.
#[derive(Clone, Serialize, Deserialize)]
pub enum Question {
    /// Answered with the journal's version, once that is another.
    Version {
        unlike: Option<u64>,
    },
    Sessions,
    Actions {
        request: ReadTimeline,
        before_seq: i64,
    },
    Output(ReadOutput),
}

impl Engine {
    pub async fn overview(&self, caller: &Caller, wait: AwaitChange) -> Result<Overview> {
        caller.require_owner("use the console")?;
        let core = &self.0;
        let _in_use = core.usage.enter();
        let until = deadline(wait.wait_secs, DEFAULT_WAIT_SECS);
        let version = core.await_change(wait.since.as_deref(), until).await?;

        let mut sessions = self.sessions(caller).sessions;
        // Only a runner knows what is open and published in its sessions.
        for (runner, list) in core.ask_consoles::<SessionList>(|_| Question::Sessions).await {
            for theirs in list.sessions {
                let is_it = |ours: &&mut SessionInfo| {
                    ours.session_id == theirs.session_id && ours.runner.as_ref() == Some(&runner)
                };
                if let Some(ours) = sessions.iter_mut().find(is_it) {
                    (ours.published, ours.allowed_hosts, ours.blocked_hosts) =
                        (theirs.published, theirs.allowed_hosts, theirs.blocked_hosts);
                }
            }
        }
        let mut approvals = self.approvals(caller).await?.approvals;
        approvals.retain(|approval| !is_moot(approval, &sessions));
        let mut jobs: Vec<_> = lock(&core.live).values().cloned().collect();
        jobs.retain(|job| !job.status.borrow().background.is_empty());
        jobs.sort_by_key(|job| job.seq);
        Ok(Overview {
            version,
            sandbox: self.sandbox_level(),
            sessions,
            runners: core.list_runners(caller),
            approvals,
            background: jobs.iter().map(|job| summarize(job, core.is_stale(job))).collect(),
        })
    }

    /// A job's state and totals, once they differ from those of the observation token in `wait`.
    pub async fn watch_job(
        &self,
        caller: &Caller,
        job_id: &str,
        wait: AwaitChange,
    ) -> Result<ShellOutput> {
        caller.require_owner("use the console")?;
        let request = ObserveJobs {
            jobs: vec![ObservedJob { job_id: job_id.into(), observation_token: wait.since }],
            wait_secs: wait.wait_secs,
            max_output_bytes: Some(0),
            ..ObserveJobs::default()
        };
        match self.0.observe(caller, request).await?.jobs.remove(0) {
            JobEntry::ShellOutput(job) => Ok(*job),
            JobEntry::Error(error) => Err(error),
        }
    }

    /// `read_output`, without a record of it.
    pub async fn peek_output(&self, caller: &Caller, request: ReadOutput) -> Result<OutputContent> {
        caller.require_owner("use the console")?;
        let job = self.0.find_job(caller, &request.job_id)?;
        match self.0.runner_of_job(&job)? {
            Some(runner) => runner.ask(caller, Operation::Console(Question::Output(request))).await,
            None => self.0.read_output(caller, request).await,
        }
    }

    pub(crate) async fn answer_console(&self, caller: &Caller, asked: Question) -> Result<Value> {
        caller.require_owner("use the console")?;
        Ok(match asked {
            Question::Version { unlike } => json!(self.0.journal.version_unlike(unlike).await),
            Question::Sessions => json!(self.sessions(caller)),
            Question::Actions { request, before_seq } => {
                json!(self.0.action_entries(request, before_seq).await?)
            }
            Question::Output(request) => json!(self.0.read_output(caller, request).await?),
        })
    }
}

/// A question about hosts that the owner has opened since, in another way.
fn is_moot(approval: &Approval, sessions: &[SessionInfo]) -> bool {
    approval.action == "allow_host"
        && sessions.iter().any(|session| {
            session.session_id == approval.session_id
                && approval.hosts.iter().all(|host| session.allowed_hosts.contains(host))
        })
}
