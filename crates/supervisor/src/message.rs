//! What a server and a supervisor say to each other.
//!
//! A supervisor can be older than its server. Adding a field with a default is safe; any other change needs a new
//! [`WIRE_VERSION`]. [`JobReport`] is also the ledger's format.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use runward_guard::Unlocked;
use runward_output::Secrets;
use runward_protocol::{
    BackgroundEnd, BackgroundProcess, EmbeddedCode, Env, EnvChanges, FailureKind, MimeBundle,
    PublishedPort,
};
use runward_proxy::{HostRule, Upstream};
use runward_sandbox::{Amendments, Grant, Profile};
use serde::{Deserialize, Serialize};

pub(crate) const WIRE_VERSION: u32 = 2;

/// How long a shell that was started ahead waits for a line. An idle session keeps none.
pub const SPARE_SHELL_LIFETIME: Duration = Duration::from_secs(10);

/// What stays the same for a supervisor's whole life.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    /// Its `private_dir` also holds the supervisor's socket, lock and ledger.
    pub profile: Profile,
    pub limits: Limits,
    /// The cgroup to make for the session, where there is a place for one.
    pub cgroup: Option<PathBuf>,
    /// The soft limit that commands get.
    pub descriptor_limit: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// The frame's payload is the first of the job's stdin. A job id that is already known is ignored.
    Start(Box<JobSpec>),
    /// This job's key is on its way to the disk. Its shell may start meanwhile, but is not given the line.
    Expect(Box<JobSpec>),
    Stop {
        job_id: String,
    },
    Interrupt {
        job_id: String,
    },
    /// The frame's payload is the input. With an `offset`, bytes that were already taken are skipped.
    Input {
        job_id: String,
        request: u64,
        offset: Option<u64>,
        close: bool,
    },
    /// Replaces the rules, before any later request is looked at.
    Network {
        request: u64,
        rules: Box<NetworkRules>,
    },
    /// The journal has this job's last report.
    Forget {
        job_id: String,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    Output { job_id: String, progress: Progress },
    Job(Box<JobReport>),
    Input { request: u64, outcome: InputOutcome },
    Network { request: u64, state: NetworkState },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NetworkRules {
    pub allow: Vec<HostRule>,
    pub upstream: Upstream,
    /// Each with the host port that it would like.
    pub publish: Vec<PublishedPort>,
    pub ssh_agent: Option<PathBuf>,
    /// Adds to the hosts that are open to single jobs, by their ids.
    #[serde(default)]
    pub job_hosts: Vec<(String, Vec<HostRule>)>,
    /// Somebody has seen the question about these, so a connection waits longer.
    #[serde(default)]
    pub awaited: Vec<HostRule>,
    /// The owner has said no to these, so no connection waits.
    #[serde(default)]
    pub denied: Vec<HostRule>,
    /// The names of the user's package mirrors.
    #[serde(default)]
    pub mirrors: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NetworkState {
    pub published: Vec<PublishedPort>,
    /// Allowed loopback ports that a process of the session is itself using.
    pub unforwarded: Vec<u16>,
}

/// For all of a session's jobs together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    pub memory_bytes: u64,
    pub processes: u32,
    pub disk_bytes: u64,
}

impl Limits {
    /// A ceiling that the kernel enforces, for what multiplies faster than the watchdog looks. It counts threads.
    pub(crate) fn threads(&self) -> u64 {
        8 * u64::from(self.processes) + 1024
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Limit {
    Memory,
    Processes,
    Disk,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum InputOutcome {
    Taken,
    Closed,
    /// Too much earlier input is still unread.
    Backlog,
    /// The offset lies beyond the input received so far.
    Gap,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobSpec {
    pub job_id: String,
    pub program: Program,
    pub cwd: PathBuf,
    pub env: Env,
    /// Masked in all that the job gives back.
    pub secrets: Secrets,
    /// Variables whose changes are not reported.
    pub transient: Vec<String>,
    /// For a shell with no name: the code of each function and variable that the session keeps from sourced files.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sourced: BTreeMap<String, String>,
    /// Open to this job alone.
    pub hosts: Vec<HostRule>,
    /// For a supervisor that does not know `access`.
    pub writes_git_config: bool,
    #[serde(default)]
    pub access: JobAccess,
    pub stdin: Stdin,
    pub timeout: Duration,
    pub log_quota: u64,
}

/// Which files one job may reach, beyond what the sandbox was built with.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct JobAccess {
    /// For the whole session, from this job on.
    pub amendments: Amendments,
    /// Open for as long as this job has processes.
    pub paths: Vec<Grant>,
    pub unlocked: Unlocked,
    /// The guarded files that embedded code may write, relative to the workspace. `None` if nothing is guarded.
    pub permitted: Option<Vec<PathBuf>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stdin {
    Null,
    /// Closed once the first input is written.
    Fed,
    Open,
    Terminal,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Program {
    Process {
        executable: String,
        args: Vec<String>,
    },
    Script {
        /// The first of these that exists runs it.
        interpreters: Vec<String>,
        options: Vec<String>,
        file_name: String,
        text: String,
        args: Vec<String>,
        /// It writes a `WorkerReport`.
        reports: bool,
    },
    Shell {
        /// bash, or else a plain `sh`.
        path: PathBuf,
        command: String,
        /// For a named shell: the code that brings back its variables, functions and aliases.
        definitions: Option<String>,
    },
    Embedded {
        code: EmbeddedCode,
        args: Vec<String>,
    },
    /// The job's `cwd` and `env` are for the remote host.
    Ssh(SshCommand),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SshCommand {
    pub resource: String,
    pub target: SshTarget,
    pub command: String,
}

/// Jobs with equal targets share a connection.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SshTarget {
    /// For `ssh`, ending in the host.
    pub args: Vec<String>,
    /// The whole environment of `ssh` itself.
    pub env: Env,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub totals: [u64; 2],
    pub stored_bytes: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub screen: Option<String>,
    /// While the job is blocked reading its input: how many inputs it has had.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input_wait: Option<u32>,
    /// The last thing on one of the streams looks like a question.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ends_in_prompt: bool,
    /// The whole of both streams, in place of logs, for a closed job that wrote little.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<[String; 2]>,
}

/// All that is known of a job. Each report replaces the one before.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JobReport {
    pub job_id: String,
    pub progress: Progress,
    pub ending: Option<Ending>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub background: Vec<BackgroundProcess>,
    /// How the last background process ended that failed by itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub background_failure: Option<BackgroundEnd>,
    /// Those that it listens on, until its command ends.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<u16>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocked_hosts: Vec<String>,
    /// Each name that resolved to a private address among `blocked_hosts`, and that address.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub private_names: Vec<(String, String)>,
    /// The guarded files that the broker refused to write for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub locked_paths: Vec<String>,
    /// The limit that it took its session past.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<Limit>,
    /// No process is left and no more output will come.
    pub closed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub outcome: Outcome,
    pub duration_ms: u64,
    /// Milliseconds since the Unix epoch, where that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<Cost>,
    #[serde(rename = "leavings", default, skip_serializing_if = "Option::is_none")]
    pub exit_report: Option<ExitReport>,
}

/// What a job had used when its command ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    pub cpu: Duration,
    pub peak_memory_bytes: u64,
}

impl Ending {
    /// For a job whose end nobody saw, or that never began.
    pub fn untimed(outcome: Outcome) -> Self {
        Self { outcome, duration_ms: 0, ended_ms: None, cost: None, exit_report: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    NotStarted { kind: FailureKind, message: String },
    Exited { code: i32 },
    Signalled { signal: i32 },
    TimedOut { signal: Option<i32> },
    Stopped { signal: Option<i32> },
    Lost { message: String },
}

impl Outcome {
    pub fn not_started(kind: FailureKind, message: impl Into<String>) -> Self {
        Self::NotStarted { kind, message: message.into() }
    }
}

/// What a command reported as it ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ExitReport {
    pub env: EnvChanges,
    pub named: Option<NamedShellState>,
    /// The changes to [`JobSpec::sourced`].
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sourced: BTreeMap<String, Option<String>>,
    /// Where a shell ended, if that is not where it began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_to: Option<String>,
    /// Sentences about what could not be kept.
    pub notes: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<MimeBundle>,
    pub out_of_memory: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NamedShellState {
    pub cwd: String,
    /// Each name, and the code that defines it.
    pub definitions: Vec<(String, String)>,
}
