//! Listings of jobs and runners, the server's status, and its metrics.

use std::collections::HashMap;

use runward_journal::JobFilter;
use runward_machine::{ClosedJobs, Job};
use runward_protocol::limits::DEFAULT_PAGE_JOBS;
use runward_protocol::{
    Error, ExecutionState, JobConcurrency, JobList, JobSummary, ListJobs, Result, RunnerInfo,
    RuntimeStatus,
};

use crate::caller::Caller;
use crate::directory::Engine;

/// What the whole server holds now, and what has closed since it started. Jobs on runners are included.
pub struct Metrics {
    pub open_jobs: Vec<(ExecutionState, u64)>,
    pub closed_jobs: ClosedJobs,
    pub local_sessions: u64,
    pub runner_sessions: u64,
    pub online_runners: u64,
    pub offline_runners: u64,
}

impl Engine {
    pub fn metrics(&self, caller: &Caller) -> Result<Metrics> {
        caller.require_owner("read the metrics, which cover every tenant")?;
        let (jobs, runners) = (self.context.jobs.select(|_| true), self.runners.list());
        let count = |state| jobs.iter().filter(|job| job.state() == state).count() as u64;
        let online_runners = runners.iter().filter(|(runner, _)| runner.online).count() as u64;
        Ok(Metrics {
            open_jobs: ExecutionState::ALL.iter().map(|state| (*state, count(*state))).collect(),
            closed_jobs: self.context.jobs.tally.read(),
            local_sessions: self.machine.records().len() as u64,
            runner_sessions: self.runners.records().len() as u64,
            online_runners,
            offline_runners: runners.len() as u64 - online_runners,
        })
    }

    pub(crate) async fn list_jobs(&self, caller: &Caller, request: &ListJobs) -> Result<JobList> {
        let session_id = request.session_id.as_deref().or(caller.only_session());
        let cursor = request.cursor.as_deref().filter(|cursor| !cursor.is_empty());
        // The cursor is a job's id, because a position in the journal would reveal how busy other tenants are.
        let before_seq = match cursor {
            Some(job_id) => self.hold_job(caller, job_id).await.map(|held| held.job.seq),
            None => Ok(i64::MAX),
        };
        let before_seq = before_seq
            .map_err(|_| Error::invalid("cursor", "is not from a page that still exists"))?;
        let (limit, state) = (request.limit.unwrap_or(DEFAULT_PAGE_JOBS), request.state);
        let filter = JobFilter {
            tenant: caller.only_tenant(),
            session_id,
            state,
            before_seq,
            limit: limit + 1,
        };
        let mut rows = self.context.journal.list_jobs(&filter).await?;
        rows.retain(|row| caller.may_see(&row.tenant, &row.session_id));
        if let Some(id) =
            session_id.filter(|_| rows.is_empty() && state.is_none() && cursor.is_none())
        {
            self.find_session(caller, id)?;
        }
        let has_more = rows.len() > limit as usize;
        rows.truncate(limit as usize);
        let next_cursor = rows.last().filter(|_| has_more).map(|row| row.id.to_string());
        let jobs = rows.into_iter().map(|row| match self.context.jobs.get(&row.id) {
            Some(open) => self.summarize(&open),
            None => self.summarize(&row.into()),
        });
        let jobs =
            jobs.filter(|job| state.is_none_or(|state| state == job.execution_state)).collect();
        Ok(JobList { action_id: String::new(), jobs, next_cursor })
    }

    pub(crate) fn summarize(&self, job: &Job) -> JobSummary {
        let stale = !job.is_closed() && !self.backend_of(job).is_reachable();
        let status = job.status.borrow();
        JobSummary {
            job_id: job.id.to_string(),
            session_id: job.session_id.to_string(),
            action: job.action.clone(),
            command: job.label().to_owned(),
            execution_state: status.state(),
            exit_code: status.exit_code(),
            created_at_ms: job.created_ms,
            duration_ms: status.duration_ms(),
            stale,
            background: status.background.clone(),
            ports: status.ports.clone(),
        }
    }

    pub(crate) fn runtime_status(&self, caller: &Caller) -> RuntimeStatus {
        let own_session = caller.only_session().and_then(|id| self.find_session(caller, id).ok());
        let native =
            caller.rights.native && own_session.is_none_or(|session| session.record.native);
        let mut status =
            RuntimeStatus { runners: self.list_runners(caller), ..self.machine.status(native) };
        let visible = self.context.jobs.select(|job| caller.may_see(&job.tenant, &job.session_id));
        visible.iter().for_each(|job| count(&mut status.job_concurrency, job));
        status
    }

    /// The runners that the caller may use or has a session on. Only the caller's own jobs are counted.
    pub(crate) fn list_runners(&self, caller: &Caller) -> Vec<RunnerInfo> {
        let mut records = self.runners.records();
        records.retain(|record| caller.may_see(&record.tenant, &record.id));
        let places: HashMap<_, _> =
            records.iter().filter_map(|it| Some((&it.id, &it.remote.as_ref()?.runner))).collect();
        let jobs = self.context.jobs.select(|job| places.contains_key(&job.session_id));
        let visible = self.runners.list().into_iter().filter(|(runner, access)| {
            caller.is_owner()
                || places.values().any(|name| **name == runner.name)
                || caller.only_session().is_none() && caller.may_use(access)
        });
        let mut runners: Vec<_> = visible.map(|(runner, _)| runner).collect();
        for job in jobs {
            let found = runners.binary_search_by(|runner| runner.name.cmp(places[&job.session_id]));
            found.into_iter().for_each(|index| count(&mut runners[index].job_concurrency, &job));
        }
        runners
    }
}

fn count(load: &mut JobConcurrency, job: &Job) {
    load.running += usize::from(job.state() == ExecutionState::Running);
    load.queued += usize::from(job.state() == ExecutionState::Queued);
}
