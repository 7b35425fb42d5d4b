//! The state of the server at a glance, and waiting for it to change.

use std::time::Duration;

use runward_machine::{Query, SessionBackend};
use runward_protocol::{Approval, AwaitChange, Overview, Result, SessionInfo};
use serde_json::json;
use tokio::time::Instant;

use super::{HERE, decode};
use crate::caller::Caller;
use crate::directory::Engine;
use crate::observe::wait_time;
use crate::oversight::typed;

/// Gathers a burst of changes into one answer, and lets what is in memory catch up with the journal.
const BURST: Duration = Duration::from_millis(100);
const MAX_ENDED_SESSIONS: u32 = 500;

impl Engine {
    pub async fn overview(&self, caller: &Caller, wait: AwaitChange) -> Result<Overview> {
        caller.require_owner("use the console")?;
        let _in_use = self.usage.enter();
        let version = self
            .await_change(wait.since.as_deref(), Instant::now() + wait_time(wait.wait_secs))
            .await?;
        let (remote_sessions, approvals, grants, mut images) = tokio::join!(
            self.ask_runners::<Vec<SessionInfo>>(|_| Query::Sessions),
            self.approvals(caller),
            self.grants(caller),
            self.ask_runners(|_| Query::Images(None)),
        );
        images.insert(HERE.into(), typed(self.machine.query(Query::Images(None)).await?)?);
        let mut sessions = self.sessions(caller).sessions;
        // Only a runner knows what is open and published in its sessions.
        for (runner, list) in remote_sessions {
            for theirs in list {
                let is_it = |ours: &&mut SessionInfo| {
                    ours.session_id == theirs.session_id && ours.runner.as_ref() == Some(&runner)
                };
                if let Some(ours) = sessions.iter_mut().find(is_it) {
                    (ours.published, ours.allowed_hosts, ours.blocked_hosts) =
                        (theirs.published, theirs.allowed_hosts, theirs.blocked_hosts);
                }
            }
        }
        let jobs = self.context.jobs.select(|job| {
            let status = job.status.borrow();
            !status.background.is_empty() || !status.ports.is_empty()
        });
        let (runners, background) =
            (self.list_runners(caller), jobs.iter().map(|job| self.summarize(job)).collect());
        Ok(Overview {
            version,
            sandbox: self.sandbox_level(),
            sessions,
            ended_sessions: self.context.journal.ended_sessions(MAX_ENDED_SESSIONS).await?,
            runners,
            approvals: approvals?.approvals,
            background,
            grants: grants?.grants,
            images,
            snapshots: self.snapshots(caller).snapshots,
        })
    }

    /// The approval once it has an answer, or as it is when the wait ends.
    pub async fn await_answer(&self, caller: &Caller, id: &str, secs: f64) -> Result<Approval> {
        caller.require_owner("see approvals")?;
        let (until, mut version, _in_use) =
            (Instant::now() + wait_time(Some(secs)), None, self.usage.enter());
        loop {
            version = Some(self.await_change(version.as_deref(), until).await?);
            let approval = self.approval(caller, id).await?;
            if approval.answer.is_some()
                || Instant::now() >= until
                || self.context.lifecycle.is_shutting_down()
            {
                return Ok(approval);
            }
        }
    }

    /// Waits for a write to this journal or to a runner's, and returns the version to wait on next. What is read
    /// afterwards is at least that new.
    async fn await_change(&self, since: Option<&str>, until: Instant) -> Result<String> {
        let journal = &self.context.journal;
        if let Some(since) = since {
            let mut known = decode::<u64>("since", since)?;
            let here = journal.version_unlike(known.remove(HERE));
            let change = async {
                tokio::select! { _ = here => {}, () = self.runners.change(&known) => {} }
            };
            self.context.lifecycle.wait(Some(until), change).await;
        }
        let mut versions = self.ask_runners(|_| Query::Version { unlike: None }).await;
        versions.insert(HERE.to_owned(), journal.version_unlike(None).await);
        if since.is_some() {
            tokio::time::sleep(BURST).await;
        }
        Ok(json!(versions).to_string())
    }
}
