//! What the owner's console reads, from this machine and from every runner. None of it is recorded.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use runward_journal::JobRow;
use runward_machine::{Observe, Query, SessionBackend};
use runward_protocol::limits::DEFAULT_WAIT_SECS;
use runward_protocol::{
    Approval, AwaitChange, Error, OutputContent, Overview, ReadOutput, ReadTimeline, Result,
    SessionInfo, ShellOutput, Timeline, TimelineEntry,
};
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::time::Instant;

use crate::caller::Caller;
use crate::directory::Engine;
use crate::oversight::typed;

/// Stands for this machine among the runners' names, none of which is empty.
const HERE: &str = "";
/// The source of all jobs, since those on runners have mirrors here. No runner can have this name.
const JOBS: &str = " jobs";
const PAGE_ENTRIES: usize = 100;
/// Gathers a burst of changes into one answer, and lets what is in memory catch up with the journal.
const BURST: Duration = Duration::from_millis(100);

/// Newest first, each with its place in its table.
type Entries = VecDeque<(i64, TimelineEntry)>;

impl Engine {
    pub async fn overview(&self, caller: &Caller, wait: AwaitChange) -> Result<Overview> {
        caller.require_owner("use the console")?;
        let _in_use = self.usage.enter();
        let version = self
            .await_change(wait.since.as_deref(), Instant::now() + duration(wait.wait_secs))
            .await?;
        let mut sessions = self.sessions(caller).sessions;
        // Only a runner knows what is open and published in its sessions.
        for (runner, list) in self.ask_runners::<Vec<SessionInfo>>(|_| Query::Sessions).await {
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
        let mut approvals = self.approvals(caller).await?.approvals;
        approvals.retain(|approval| !is_moot(approval, &sessions));
        let jobs = self.context.jobs.select(|job| !job.status.borrow().background.is_empty());
        let (runners, background) =
            (self.list_runners(caller), jobs.iter().map(|job| self.summarize(job)).collect());
        Ok(Overview {
            version,
            sandbox: self.sandbox_level(),
            sessions,
            runners,
            approvals,
            background,
        })
    }

    /// The approval once it has an answer, or as it is when the wait ends.
    pub async fn await_answer(&self, caller: &Caller, id: &str, secs: f64) -> Result<Approval> {
        caller.require_owner("see approvals")?;
        let (until, mut version, _in_use) =
            (Instant::now() + duration(Some(secs)), None, self.usage.enter());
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

    /// A job's state and totals, once they differ from those of the observation token in `wait`.
    pub async fn watch_job(
        &self,
        caller: &Caller,
        job_id: &str,
        wait: AwaitChange,
    ) -> Result<ShellOutput> {
        caller.require_owner("use the console")?;
        let held = self.hold_job(caller, job_id).await?;
        let request = Observe {
            token: wait.since,
            max_output_bytes: Some(0),
            wait: duration(wait.wait_secs),
            ..Observe::default()
        };
        Ok(held.backend.observe(&held.job, request).await?.1)
    }

    /// `read_output`, without a record of it.
    pub async fn peek_output(&self, caller: &Caller, request: ReadOutput) -> Result<OutputContent> {
        caller.require_owner("use the console")?;
        typed(
            self.hold_job(caller, &request.job_id)
                .await?
                .backend
                .query(Query::Output(request))
                .await?,
        )
    }

    /// One list of what was done, merged from this journal's jobs and actions and from each runner's actions.
    pub async fn timeline(&self, caller: &Caller, mut request: ReadTimeline) -> Result<Timeline> {
        caller.require_owner("use the console")?;
        let mut places = request
            .cursor
            .take()
            .map_or(Ok(BTreeMap::new()), |cursor| decode::<i64>("cursor", &cursor))?;
        // One more than a page shows whether there is another.
        let (limit, before) =
            (PAGE_ENTRIES + 1, |source: &str| places.get(source).copied().unwrap_or(i64::MAX));
        let actions = |source: &str| Query::Actions {
            request: request.clone(),
            before_seq: before(source),
            limit,
        };
        let mut sources = self.ask_runners::<Entries>(actions).await;
        // A runner may be a tenant's, and has no say about sessions elsewhere.
        for (runner, entries) in &mut sources {
            let is_there = |session: SessionInfo| session.runner.as_ref() == Some(runner);
            let describe = |id: &str| {
                self.find_session(caller, id).and_then(|it| it.backend.describe(&it.record.id))
            };
            entries.retain(|(_, entry)| describe(&entry.session_id).map_or(true, is_there));
        }
        sources.insert(HERE.into(), typed(self.machine.query(actions(HERE)).await?)?);
        let jobs = self.context.journal.search_jobs(&request, before(JOBS), limit).await?;
        sources
            .insert(JOBS.into(), jobs.into_iter().map(|row| (row.seq, job_entry(row))).collect());

        // So that what arrives later is on no older page.
        for (source, entries) in &sources {
            places.insert(
                source.clone(),
                entries.front().map_or(0, |(seq, _)| seq.saturating_add(1)),
            );
        }
        let mut entries = Vec::new();
        while entries.len() < PAGE_ENTRIES
            && let Some((source, newest)) = sources
                .iter_mut()
                .max_by_key(|(_, rest)| rest.front().map(|(_, e)| e.created_at_ms))
            && let Some((seq, entry)) = newest.pop_front()
        {
            places.insert(source.clone(), seq);
            entries.push(entry);
        }
        let has_more = sources.values().any(|rest| !rest.is_empty());
        Ok(Timeline { entries, next_cursor: has_more.then(|| json!(places).to_string()) })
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

    /// The answers by runner. A runner that is away, slow or failing is left out.
    async fn ask_runners<T: DeserializeOwned>(
        &self,
        query: impl Fn(&str) -> Query,
    ) -> BTreeMap<String, T> {
        let answers = self.runners.survey(query).await.into_iter();
        answers.filter_map(|(name, answer)| Some((name, answer.and_then(typed).ok()?))).collect()
    }
}

fn duration(wait_secs: Option<f64>) -> Duration {
    Duration::from_secs_f64(wait_secs.unwrap_or(DEFAULT_WAIT_SECS))
}

/// A number for each journal, from the text that an earlier answer gave.
fn decode<T: DeserializeOwned>(field: &str, text: &str) -> Result<BTreeMap<String, T>> {
    serde_json::from_str(text).map_err(|_| Error::invalid(field, "is not from an earlier answer"))
}

fn job_entry(
    JobRow { id, session_id, action, label, created_ms, status, .. }: JobRow,
) -> TimelineEntry {
    TimelineEntry {
        id: id.to_string(),
        session_id: session_id.to_string(),
        action,
        summary: label.unwrap_or_default(),
        created_at_ms: created_ms,
        duration_ms: status.duration_ms(),
        execution_state: Some(status.state()),
        exit_code: status.exit_code(),
        has_background: !status.background.is_empty(),
        refusal: None,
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
