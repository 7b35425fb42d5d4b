//! Actions that only look, and never wait.

use runward_protocol::limits::DEFAULT_PAGE_JOBS;
use runward_protocol::{
    Error, ExecutionState, JobConcurrency, JobList, JobSummary, ListJobs, ObserveJobs, ObservedJob,
    OutputContent, OutputMode, ReadOutput, Result, RuntimeStatus, ShellOutput, Stream, VERSION,
};

use super::{compile_if_given, decode_token, usable_actions};
use crate::job::Job;
use crate::journal::JobFilter;
use crate::view::{Shape, read_logs};
use crate::{Caller, Core, Engine, lock, platform};

impl Engine {
    pub async fn job(
        &self,
        caller: &Caller,
        job_id: &str,
        token: Option<&str>,
        output: Option<OutputMode>,
        max_output_bytes: Option<u64>,
    ) -> Result<ShellOutput> {
        let job = self.0.find_job(caller, job_id)?;
        let _in_use = (self.0.usage.enter(), self.0.use_session_of(&job));
        self.0.present_state(&job, token, output, max_output_bytes).await
    }
}

/// A request to observe one job.
pub(super) fn glance(
    job: &Job,
    token: Option<&str>,
    output: Option<OutputMode>,
    max_output_bytes: Option<u64>,
) -> ObserveJobs {
    let jobs =
        vec![ObservedJob { job_id: job.id.clone(), observation_token: token.map(str::to_owned) }];
    ObserveJobs { jobs, output, max_output_bytes, ..ObserveJobs::default() }
}

impl Core {
    pub(super) async fn present_state(
        &self,
        job: &Job,
        token: Option<&str>,
        output: Option<OutputMode>,
        max_output_bytes: Option<u64>,
    ) -> Result<ShellOutput> {
        if job.runner().is_some() {
            return self
                .await_remote(
                    job,
                    glance(job, token, output, max_output_bytes),
                    Some(tokio::time::Instant::now()),
                )
                .await;
        }
        let from = decode_token(token, job)?.map_or([0, 0], |token| token.offsets);
        Ok(self.shell_output(job, from, Shape::new(output, max_output_bytes)).await)
    }

    pub(crate) async fn read_output(
        &self,
        caller: &Caller,
        request: ReadOutput,
    ) -> Result<OutputContent> {
        let job = self.find_job(caller, &request.job_id)?;
        let _in_use = self.use_session_of(&job);
        let pattern = compile_if_given(request.pattern.as_deref())?;
        let status = job.status();
        let log = self.log(&job, &status, request.stream.unwrap_or(Stream::Stdout));
        let view = self.view(&status, Shape::new(request.output, request.max_output_bytes));
        let (total_bytes, offset) = (log.total(), request.offset.unwrap_or(0));
        let page = read_logs(total_bytes, move || match (request.line_range, pattern) {
            (Some([first, last]), _) => runward_output::read_lines(&log, first, last, view),
            (None, Some(pattern)) => runward_output::search(&log, &pattern, offset, view),
            (None, None) => runward_output::read_from(&log, offset, view),
        })
        .await?;
        Ok(OutputContent {
            action_id: String::new(),
            content: self.mask_again(&job, page.content),
            next_offset: page.next_offset.min(total_bytes),
            total_bytes,
            truncated: page.truncated,
        })
    }

    pub(super) fn list_jobs(&self, caller: &Caller, request: &ListJobs) -> Result<JobList> {
        let session_id = request.session_id.as_deref().or(caller.only_session());
        let cursor = request.cursor.as_deref().filter(|cursor| !cursor.is_empty());
        // The cursor is a job's id, because a position in the journal would reveal how busy other tenants are.
        let last_seen = cursor.map(|job_id| self.find_job(caller, job_id)).transpose();
        let before_seq = last_seen
            .map_err(|_| Error::invalid("cursor", "is not from a page that still exists"))?
            .map_or(i64::MAX, |job| job.seq);
        let limit = request.limit.unwrap_or(DEFAULT_PAGE_JOBS);
        let filter = JobFilter {
            tenant: caller.only_tenant(),
            session_id,
            state: request.state,
            before_seq,
            limit: limit + 1,
        };
        let mut stored = self.journal.list_jobs(&filter)?;
        stored.retain(|job| caller.may_see(&job.tenant, &job.session_id));
        if let Some(id) =
            session_id.filter(|_| stored.is_empty() && request.state.is_none() && cursor.is_none())
        {
            self.find_session(caller, id)?;
        }
        let more = stored.len() > limit as usize;
        stored.truncate(limit as usize);
        let jobs = stored.iter().map(|stored| {
            let live = lock(&self.live).get(&stored.id).cloned();
            let job = live.as_deref().unwrap_or(stored);
            summarize(job, self.is_stale(job))
        });
        Ok(JobList {
            action_id: String::new(),
            jobs: jobs
                .filter(|job| request.state.is_none_or(|state| state == job.execution_state))
                .collect(),
            next_cursor: stored.last().filter(|_| more).map(|job| job.id.clone()),
        })
    }

    pub(crate) fn runtime_status(&self, caller: &Caller) -> RuntimeStatus {
        let mut job_concurrency =
            JobConcurrency { limit: self.config.max_concurrent_jobs(), running: 0, queued: 0 };
        for job in
            lock(&self.live).values().filter(|job| caller.may_see(&job.tenant, &job.session_id))
        {
            job_concurrency.running += usize::from(job.state() == ExecutionState::Running);
            job_concurrency.queued += usize::from(job.state() == ExecutionState::Queued);
        }
        let own_session = caller.only_session().and_then(|id| self.find_session(caller, id).ok());
        let native = self.may_run_programs(caller)
            && own_session.map_or(self.native, |session| session.native);
        let capabilities = usable_actions(native)
            .map(|action| action.name)
            .chain(native.then_some("pty"))
            .filter(|name| !platform::lacks(name));
        RuntimeStatus {
            action_id: String::new(),
            version: VERSION.to_owned(),
            platform: format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH),
            shell: self.shells.announced,
            capabilities: capabilities.map(str::to_owned).collect(),
            sandbox: self.confinement.level,
            job_concurrency,
            runners: self.list_runners(caller),
        }
    }
}

pub(crate) fn summarize(job: &Job, stale: bool) -> JobSummary {
    let status = job.status.borrow();
    JobSummary {
        job_id: job.id.clone(),
        session_id: job.session_id.clone(),
        action: job.action.clone(),
        command: job.label.clone(),
        execution_state: status.state(),
        exit_code: status.exit_code(),
        created_at_ms: job.created_ms,
        duration_ms: status.duration_ms(),
        stale,
        background: status.background.clone(),
    }
}
