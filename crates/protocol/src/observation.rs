//! What a caller is told of jobs, their output and the server's state.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::named_enum::named_enum;
use crate::{ChangedPath, Error, RunnerInfo, UncoveredPath, WindowsShell};

named_enum! {
    ExecutionState {
        NotStarted = "not_started",
        Queued = "queued",
        Running = "running",
        Completed = "completed",
        TimedOut = "timed_out",
        Stopped = "stopped",
        OutcomeUnknown = "outcome_unknown",
    }
}

impl ExecutionState {
    pub fn is_over(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

named_enum! {
    /// Why a job did not start, why its result is lost, or which limit ended it.
    FailureKind {
        SpawnFailed = "spawn_failed",
        InterpreterUnavailable = "interpreter_unavailable",
        UnsupportedExecutableType = "unsupported_executable_type",
        Cancelled = "cancelled",
        Interrupted = "interrupted",
        StorageUnavailable = "storage_unavailable",
        ApprovalRequired = "approval_required",
        PolicyDenied = "policy_denied",
        AdapterUnavailable = "adapter_unavailable",
        ContactLost = "contact_lost",
        MemoryLimit = "memory_limit",
        ProcessLimit = "process_limit",
        DiskLimit = "disk_limit",
    }
}

named_enum! {
    /// How commands are confined. With `unavailable`, no level works on this machine and host programs are refused.
    SandboxLevel {
        Full = "full",
        Landlock = "landlock",
        Seatbelt = "seatbelt",
        None = "none",
        Unavailable = "unavailable",
    }
}

named_enum! {
    WakeReason {
        Change = "change",
        Exit = "exit",
        Input = "input",
        Pattern = "pattern",
        Timeout = "timeout",
    }
}

/// One value in several forms, by MIME type. Images are in base64.
pub type MimeBundle = serde_json::Map<String, serde_json::Value>;

/// A process that outlived its job's command.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BackgroundProcess {
    pub pid: u32,
    pub label: String,
    /// The file that its output goes to.
    pub log: String,
    /// The TCP ports that it, or a process below it, listens on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<u16>,
}

/// A job's state and output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ShellOutput {
    pub job_id: String,
    pub execution_state: ExecutionState,
    /// True only when the job provably never ran.
    pub retry_safe: bool,
    /// Null unless the command exited by itself.
    pub exit_code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// All the raw bytes written so far, whether shown or not.
    pub stdout_bytes: u64,
    pub stderr_bytes: u64,
    pub truncated: bool,
    pub duration_ms: u64,
    /// Once it is over: the processor time of the command, and of the processes that had ended by then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu_ms: Option<u64>,
    /// Once it is over: the most resident memory that its processes were seen to have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peak_memory_bytes: Option<u64>,
    pub sandbox: SandboxLevel,
    /// Give this to `observe_jobs` to get only what is new.
    pub observation_token: String,
    /// For `run_shell` on Windows: what read the line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shell: Option<WindowsShell>,
    /// The number of the signal that ended the command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signal: Option<i32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure_kind: Option<FailureKind>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// While queued: the first few of the jobs that it waits for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub jobs_ahead: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub background: Vec<BackgroundProcess>,
    /// It is running, and blocked reading its terminal or stdin.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub waiting_for_input: bool,
    /// For `run_shell`: the directory in which the shell ended, if it had moved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub final_cwd: Option<String>,
    /// With `pty`: the text that a person would see on the terminal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub screen: Option<String>,
    /// The hosts that the sandbox kept it from reaching.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocked_hosts: Vec<String>,
    /// The paths that the sandbox kept it from. One that it could not see may not exist at all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocked_paths: Vec<String>,
    /// The question that the owner has been asked about those hosts or paths, or with `approval_required` about the job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval_id: Option<String>,
    /// What changed in the workspace while it ran: at most 50 paths, from when it is over.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<ChangedPath>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes_total: Option<u64>,
    /// The other jobs that may have made the changes that are marked `shared`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shared_with: Vec<String>,
    /// What it changed that `undo` cannot put back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_undoable: Vec<UncoveredPath>,
    /// A notebook cell's values and plots.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<MimeBundle>,
    /// The record of the `send_input` or `stop_job` that this answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action_id: Option<String>,
    /// Its runner is away, so this is only its last known state.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stale: bool,
    /// The idempotency key was known, and this is the first job's result.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replayed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum JobEntry {
    ShellOutput(Box<ShellOutput>),
    Error(Error),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct JobsObserved {
    #[serde(default)]
    pub action_id: String,
    pub wake_reason: WakeReason,
    /// One entry for each job asked for, in order.
    pub jobs: Vec<JobEntry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OutputContent {
    #[serde(default)]
    pub action_id: String,
    pub content: String,
    /// Where to go on reading.
    pub next_offset: u64,
    /// All the raw bytes written to this stream so far.
    pub total_bytes: u64,
    /// The cap cut this page short.
    pub truncated: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct JobSummary {
    pub job_id: String,
    pub session_id: String,
    pub action: String,
    /// The start of what it runs.
    pub command: String,
    pub execution_state: ExecutionState,
    pub exit_code: Option<i32>,
    /// Milliseconds since the Unix epoch.
    pub created_at_ms: u64,
    pub duration_ms: u64,
    /// Its runner is away, so this is only its last known state.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stale: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub background: Vec<BackgroundProcess>,
    /// The TCP ports that it listens on while its command runs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<u16>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct JobList {
    #[serde(default)]
    pub action_id: String,
    /// Newest first.
    pub jobs: Vec<JobSummary>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct JobConcurrency {
    /// How many jobs one session runs at once.
    pub limit: usize,
    pub running: usize,
    pub queued: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RuntimeStatus {
    #[serde(default)]
    pub action_id: String,
    pub version: String,
    pub platform: String,
    /// On Windows: what `run_shell` uses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shell: Option<WindowsShell>,
    /// The actions that the caller can use, and `pty` where terminals work.
    pub capabilities: Vec<String>,
    pub sandbox: SandboxLevel,
    pub job_concurrency: JobConcurrency,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub runners: Vec<RunnerInfo>,
}
