//! The list of what was done.

use std::collections::{BTreeMap, HashMap, VecDeque};

use runward_journal::JobRow;
use runward_machine::{Query, SessionBackend, job_entry};
use runward_protocol::{Answer, ReadTimeline, Result, SessionInfo, Timeline, TimelineEntry};
use serde_json::json;

use super::{HERE, decode};
use crate::caller::Caller;
use crate::directory::Engine;
use crate::oversight::typed;

/// The source of all jobs, since those on runners have mirrors here. No runner can have this name.
const JOBS: &str = " jobs";
const PAGE_ENTRIES: usize = 100;

/// Newest first, each with its place in its table.
type Entries = VecDeque<(i64, TimelineEntry)>;

impl Engine {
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
        sources.insert(
            JOBS.into(),
            jobs.into_iter().map(|row| (row.seq, self.current_entry(row))).collect(),
        );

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
        self.name_jobs(&mut entries).await?;
        self.add_answers(&mut entries).await?;
        let has_more = sources.values().any(|rest| !rest.is_empty());
        Ok(Timeline { entries, next_cursor: has_more.then(|| json!(places).to_string()) })
    }

    /// The row of an open job is behind its status.
    fn current_entry(&self, row: JobRow) -> TimelineEntry {
        match self.context.jobs.get(&row.id) {
            Some(open) => job_entry(JobRow { status: open.status(), ..row }),
            None => job_entry(row),
        }
    }

    /// An action on a job is known by that job's command.
    async fn name_jobs(&self, entries: &mut [TimelineEntry]) -> Result<()> {
        for entry in entries {
            let Some(id) = &entry.job_id else { continue };
            if let Some(job) = self.context.jobs.load(id).await? {
                entry.summary = job.label().to_owned();
            }
        }
        Ok(())
    }

    async fn add_answers(&self, entries: &mut [TimelineEntry]) -> Result<()> {
        let ids: Vec<_> = entries.iter().filter_map(|entry| entry.approval_id.clone()).collect();
        if ids.is_empty() {
            return Ok(());
        }
        let query = Query::Answers(ids);
        let elsewhere = self.ask_runners::<Vec<(String, Answer)>>(|_| query.clone()).await;
        let here: Vec<_> = typed(self.machine.query(query).await?)?;
        let answers: HashMap<_, _> = elsewhere.into_values().flatten().chain(here).collect();
        for entry in entries {
            let found = entry.approval_id.as_ref().and_then(|id| answers.get(id));
            entry.answer = found.copied().or(entry.answer);
        }
        Ok(())
    }
}
