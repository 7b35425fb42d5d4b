//! The tasks extension. A task is a job under the same id, so it lasts as long as the job's record does.

use std::time::{Duration, SystemTime};

use rmcp::model::{CreateTaskResult, DetailedTask, GetTaskResult, Task, TaskPayload, TaskStatus};
use runward_protocol::limits::{DEFAULT_PAGE_JOBS, MAX_PAGE_JOBS, MCP_OUTPUT_BYTES};
use runward_protocol::{
    Action, ExecutionState, FailureKind, ListJobs, Observation, Result, ShellOutput, StopJob,
};
use serde_json::Value;

use crate::Backend;
use crate::backend::{Link, current_state};
use crate::cap::Cap;
use crate::result::tool_result;

const POLL_INTERVAL_MS: u64 = 1000;

/// A client holds a task back from the model until it ends, which a job that waits for `send_input` never would.
pub(crate) fn suits(action: &Action) -> bool {
    matches!(action, Action::Job(job) if !job.options.pty && !job.options.keep_stdin)
}

pub(crate) async fn create(link: &Link<'_, impl Backend>, job: &ShellOutput) -> CreateTaskResult {
    CreateTaskResult::new(task(link, job).await)
}

pub(crate) async fn job(link: &Link<'_, impl Backend>, task_id: &str) -> Result<ShellOutput> {
    link.observe(current_state(task_id, None, MCP_OUTPUT_BYTES)).await
}

pub(crate) async fn get(link: &Link<'_, impl Backend>, task_id: &str) -> Result<GetTaskResult> {
    let job = job(link, task_id).await?;
    Ok(GetTaskResult::new(DetailedTask::new(
        task(link, &job).await,
        payload(job, link.is_structured()),
    )))
}

pub(crate) async fn cancel(link: &Link<'_, impl Backend>, task_id: String) -> Result<()> {
    let stop = StopJob { job_id: task_id, max_output_bytes: Some(0), ..StopJob::default() };
    link.act(Action::StopJob(stop)).await.map(drop)
}

/// `failed` is for protocol errors: a command that fails is a completed task, whose result says so.
fn payload(job: ShellOutput, is_structured: bool) -> TaskPayload {
    match (job.execution_state, job.failure_kind) {
        (ExecutionState::Queued | ExecutionState::Running, _) => TaskPayload::Working,
        (ExecutionState::Stopped, _) | (_, Some(FailureKind::Cancelled)) => TaskPayload::Cancelled,
        _ => match serde_json::to_value(tool_result(job.into(), Cap::default(), is_structured)) {
            Ok(Value::Object(result)) => TaskPayload::Completed { result },
            _ => unreachable!("a tool's result is a struct of plain data"),
        },
    }
}

async fn task(link: &Link<'_, impl Backend>, job: &ShellOutput) -> Task {
    let duration = Duration::from_millis(job.duration_ms);
    let created = created_at(link, job).await.unwrap_or_else(|| SystemTime::now() - duration);
    let timestamp = |time| humantime::format_rfc3339_millis(time).to_string();
    Task::new(&job.job_id, TaskStatus::Working, timestamp(created), timestamp(created + duration))
        .with_status_message(job.execution_state.as_str())
        .with_poll_interval_ms(POLL_INTERVAL_MS)
}

/// Only the list of jobs has this. A job that is being polled is near the top of those in its state.
async fn created_at(link: &Link<'_, impl Backend>, job: &ShellOutput) -> Option<SystemTime> {
    // The second pass is for a job that has changed state meanwhile.
    for state in [Some(job.execution_state), None] {
        let mut request = ListJobs { state, limit: Some(DEFAULT_PAGE_JOBS), ..ListJobs::default() };
        while let Ok(Observation::JobList(page)) = link.act(Action::ListJobs(request.clone())).await
        {
            if let Some(listed) = page.jobs.iter().find(|listed| listed.job_id == job.job_id) {
                return Some(SystemTime::UNIX_EPOCH + Duration::from_millis(listed.created_at_ms));
            }
            let Some(cursor) = page.next_cursor else { break };
            request = ListJobs { cursor: Some(cursor), limit: Some(MAX_PAGE_JOBS), ..request };
        }
    }
    None
}
