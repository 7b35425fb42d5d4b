//! What the owner's web console asks, and is told.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::parse::check_wait;
use crate::{
    Approval, ErrorKind, ExecutionState, Fields, JobSummary, Result, RunnerInfo, SandboxLevel,
    SessionInfo,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CreateConsoleLink {
    /// Name the server by its address, for a browser that cannot find names under `localhost`.
    pub by_address: bool,
}

impl Fields for CreateConsoleLink {}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ConsoleLink {
    /// Its fragment is a secret that signs one browser tab in.
    pub url: String,
    pub expires_in_secs: u64,
}

/// A wait for something to differ from the last answer.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AwaitChange {
    /// The last answer's `version` or `observation_token`. Without it there is no wait.
    pub since: Option<String>,
    /// Default 25
    #[schemars(range(min = 0, max = crate::limits::MAX_WAIT_SECS))]
    pub wait_secs: Option<f64>,
}

impl Fields for AwaitChange {
    fn check(&self) -> Result<()> {
        check_wait(self.wait_secs)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Overview {
    /// Changes whenever this or the timeline may have.
    pub version: String,
    pub sandbox: SandboxLevel,
    pub sessions: Vec<SessionInfo>,
    pub runners: Vec<RunnerInfo>,
    /// Those that wait, oldest first.
    pub approvals: Vec<Approval>,
    /// The jobs that have background processes.
    pub background: Vec<JobSummary>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TimelineKind {
    #[default]
    All,
    /// Queued, running, or with a background process.
    Active,
    /// Refused, or ended with anything but exit code 0.
    Failed,
    /// File actions that change something.
    Edits,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReadTimeline {
    pub session_id: Option<String>,
    pub kind: TimelineKind,
    /// Text in the request, such as a command or a path, or an id. The case of ASCII letters does not matter.
    pub search: String,
    /// The last page's `next_cursor`.
    pub cursor: Option<String>,
}

impl Fields for ReadTimeline {}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Timeline {
    /// Newest first.
    pub entries: Vec<TimelineEntry>,
    pub next_cursor: Option<String>,
}

/// A job, a file action or a refusal.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TimelineEntry {
    /// A `job_id` or an `action_id`.
    pub id: String,
    pub session_id: String,
    pub action: String,
    /// The start of its command, or its paths.
    pub summary: String,
    /// Milliseconds since the Unix epoch.
    pub created_at_ms: u64,
    pub duration_ms: u64,
    /// Null unless it is a job.
    pub execution_state: Option<ExecutionState>,
    pub exit_code: Option<i32>,
    pub has_background: bool,
    pub refusal: Option<ErrorKind>,
}
