//! One list of what was done, merged from this journal's jobs and actions and from each runner's actions.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use runward_protocol::{
    Action, ReadTimeline, Record, Result, Timeline, TimelineEntry, find_action,
};
use serde_json::Value;

use super::Question;
use super::changes::{HERE, decode};
use crate::job::Job;
use crate::journal::Search;
use crate::plan::Plan;
use crate::{Caller, Core, Engine, blocking, brief};

const PAGE_ENTRIES: usize = 100;
/// The source of all jobs, since those on runners have mirrors here. No runner can have this name.
const JOBS: &str = " jobs";

/// Newest first, each with its place in its table.
type Entries = VecDeque<(i64, TimelineEntry)>;

impl Engine {
    pub async fn timeline(&self, caller: &Caller, mut request: ReadTimeline) -> Result<Timeline> {
        caller.require_owner("use the console")?;
        let core = &self.0;
        let mut places = match request.cursor.take() {
            Some(cursor) => decode::<i64>("cursor", &cursor)?,
            None => BTreeMap::new(),
        };
        let before = |source: &str| places.get(source).copied().unwrap_or(i64::MAX);
        let on_runner =
            |name: &str| Question::Actions { request: request.clone(), before_seq: before(name) };
        let mut sources = core.ask_consoles::<Entries>(on_runner).await;
        // A runner may be a tenant's, and has no say about sessions elsewhere.
        for (runner, entries) in &mut sources {
            entries.retain(|(_, entry)| {
                core.find_session(caller, &entry.session_id).map_or(true, |session| {
                    session.remote.as_ref().is_some_and(|place| place.runner == *runner)
                })
            });
        }
        sources.insert(HERE.into(), core.action_entries(request.clone(), before(HERE)).await?);
        sources.insert(JOBS.into(), core.job_entries(request, before(JOBS)).await?);

        // So that what arrives later is on no older page.
        for (source, entries) in &sources {
            let next = entries.front().map_or(0, |(seq, _)| seq.saturating_add(1));
            places.insert(source.clone(), next);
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
        let next_cursor =
            has_more.then(|| serde_json::to_string(&places).expect("plain data serializes"));
        Ok(Timeline { entries, next_cursor })
    }
}

impl Core {
    async fn job_entries(self: &Arc<Self>, request: ReadTimeline, before: i64) -> Result<Entries> {
        let core = Arc::clone(self);
        let jobs = blocking(move || core.journal.search_jobs(page(&request, before))).await?;
        Ok(jobs.iter().map(|job| (job.seq, job_entry(job))).collect())
    }

    pub(super) async fn action_entries(
        self: &Arc<Self>,
        request: ReadTimeline,
        before: i64,
    ) -> Result<Entries> {
        let core = Arc::clone(self);
        let found = blocking(move || core.journal.search_actions(page(&request, before))).await?;
        Ok(found.into_iter().map(|(seq, record)| (seq, action_entry(record))).collect())
    }
}

/// One more than a page shows whether there is another.
fn page(request: &ReadTimeline, before_seq: i64) -> Search<'_> {
    Search { request, before_seq, limit: PAGE_ENTRIES + 1 }
}

fn job_entry(job: &Job) -> TimelineEntry {
    let status = job.status.borrow();
    TimelineEntry {
        id: job.id.clone(),
        session_id: job.session_id.clone(),
        action: job.action.clone(),
        summary: job.label.clone(),
        created_at_ms: job.created_ms,
        duration_ms: status.duration_ms(),
        execution_state: Some(status.state()),
        exit_code: status.exit_code(),
        has_background: !status.background.is_empty(),
        refusal: None,
    }
}

fn action_entry(record: Record) -> TimelineEntry {
    TimelineEntry {
        summary: brief(&summary(&record)).to_owned(),
        refusal: serde_json::from_value(record.result["kind"].clone()).ok(),
        id: record.id,
        session_id: record.session_id,
        action: record.action,
        created_at_ms: record.created_at_ms,
        duration_ms: record.duration_ms,
        execution_state: None,
        exit_code: None,
        has_background: false,
    }
}

fn summary(Record { action, request, result, .. }: &Record) -> String {
    if let Some(files) = result["files"].as_array() {
        let paths: Vec<_> = files.iter().filter_map(|file| file["path"].as_str()).collect();
        return paths.join(", ");
    }
    if let Some(Ok(Action::Job(job))) = find_action(action).map(|def| def.parse(request.clone())) {
        return Plan::new(*job).0.text().into_owned();
    }
    let named = ["path", "glob", "job_id"].into_iter().filter_map(|field| request.get(field));
    named.filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
}
