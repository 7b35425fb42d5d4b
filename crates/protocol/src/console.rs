//! What the owner's web console asks, and is told.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::parse::check_wait;
use crate::{
    Answer, Approval, Error, ErrorKind, ExecutionState, FailureKind, Fields, Granted, ImageList,
    JobSummary, ListChanges, Result, RunnerInfo, SandboxLevel, SessionInfo, SnapshotInfo, Stream,
};

const MAX_SEARCH_BYTES: usize = 1024;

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
    /// The last 500, oldest first.
    pub ended_sessions: Vec<EndedSession>,
    pub runners: Vec<RunnerInfo>,
    /// Those that wait, oldest first.
    pub approvals: Vec<Approval>,
    /// The jobs that have background processes, or that listen on a port.
    pub background: Vec<JobSummary>,
    pub grants: Vec<Granted>,
    /// By runner. The server's own are under the empty name.
    pub images: BTreeMap<String, ImageList>,
    pub snapshots: Vec<SnapshotInfo>,
}

/// What is kept of a session for as long as the record of its work is. The fields are as in `SessionInfo`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct EndedSession {
    pub session_id: String,
    pub tenant: String,
    pub name: Option<String>,
    pub client: Option<String>,
    pub runner: Option<String>,
    pub image: Option<String>,
    /// Null for a scratch workspace, which has gone with the session.
    pub workspace: Option<String>,
    #[serde(default)]
    pub track_changes: bool,
    pub created_at_ms: u64,
    pub ended_at_ms: u64,
}

/// The other fields are as in `list_changes`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PeekChanges {
    pub id: Option<String>,
    pub since: Option<String>,
    pub paths: Vec<String>,
    pub diff: bool,
    #[schemars(range(max = crate::limits::MAX_OUTPUT_BYTES))]
    pub max_output_bytes: Option<u64>,
    /// If given, each file is shown as an `undo` with this value would treat it.
    pub include_shared: Option<bool>,
}

impl PeekChanges {
    pub fn listing(&self) -> ListChanges {
        let Self { id, since, paths, diff, max_output_bytes, .. } = self.clone();
        ListChanges { id, since, paths, diff, max_output_bytes, all_sessions: false }
    }
}

impl Fields for PeekChanges {
    fn check(&self) -> Result<()> {
        self.listing().check()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TimelineKind {
    #[default]
    All,
    /// Queued, running, or with a background process.
    Active,
    /// Refused, or it or a background process of it ended with anything but exit code 0.
    Failed,
    /// File actions that change something, and jobs that did.
    Edits,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReadTimeline {
    pub session_id: Option<String>,
    pub kind: TimelineKind,
    /// Words that must all be in the request, such as in a command or a path, in any case and order. An id is a word too.
    pub search: String,
    /// Only the entry with this id.
    pub id: Option<String>,
    /// The last page's `next_cursor`.
    pub cursor: Option<String>,
}

impl Fields for ReadTimeline {
    fn check(&self) -> Result<()> {
        check_search("search", &self.search)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Timeline {
    /// Newest first.
    pub entries: Vec<TimelineEntry>,
    pub next_cursor: Option<String>,
}

/// A job, another action, a refusal, or something that the owner did.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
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
    pub failure_kind: Option<FailureKind>,
    pub waiting_for_input: bool,
    /// Its background processes did not simply finish.
    pub background_end: Option<BackgroundEnd>,
    pub stopped_by_user: bool,
    /// How many paths a job changed.
    pub changes_total: u64,
    /// The sandbox kept the job from a host or a path.
    pub was_blocked: bool,
    /// The question that kept it from running.
    pub approval_id: Option<String>,
    /// To that question, or for `answer_approval` the one that was given.
    pub answer: Option<Answer>,
    /// It is the owner's doing, and not an agent's.
    pub by_user: bool,
    /// The job that it stopped or gave input to. `summary` is then that job's.
    pub job_id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BackgroundEnd {
    /// With the job.
    Stopped,
    /// One exited with this code, which is not 0.
    ExitCode(i32),
    /// One was ended by this signal.
    Signal(i32),
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FindInOutput {
    pub job_id: String,
    pub stream: Stream,
    /// Matched as it is, in any case.
    pub text: String,
    /// Where to begin, in raw bytes.
    #[serde(default)]
    pub offset: u64,
}

impl Fields for FindInOutput {
    fn check(&self) -> Result<()> {
        if self.text.is_empty() {
            return Err(Error::invalid("text", "must not be empty"));
        }
        check_search("text", &self.text)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct OutputMatches {
    /// Of the first match in each line that has one.
    pub offsets: Vec<u64>,
    /// Where to go on searching.
    pub next_offset: u64,
    /// The search stopped short of the end.
    pub truncated: bool,
}

/// What a job's terminal shows.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TerminalScreen {
    /// One line for each row, with escape sequences for colour and emphasis only.
    pub text: String,
    /// Its row and column, from 0. Null if it is hidden or not known.
    pub cursor: Option<[u16; 2]>,
}

fn check_search(field: &str, text: &str) -> Result<()> {
    if text.len() > MAX_SEARCH_BYTES {
        return Err(Error::invalid(
            field,
            format!("must be at most {MAX_SEARCH_BYTES} bytes long"),
        ));
    }
    Ok(())
}
