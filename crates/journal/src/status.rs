//! Where a job stands, and what it has produced so far.

use runward_protocol::{
    BackgroundEnd, BackgroundProcess, Error, ErrorKind, ExecutionState, FailureKind, JobChanges,
    SandboxLevel, WindowsShell,
};
use runward_supervisor::{Cost, Limit, Outcome, Progress};
use serde::{Deserialize, Serialize};

use crate::time::now_ms;

/// All of a job that can change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub phase: Phase,
    pub progress: Progress,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub background: Vec<BackgroundProcess>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub background_end: Option<BackgroundEnd>,
    /// Those that it listens on, until its command ends.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<u16>,
    /// A person asked for the stop, while the job still had processes or had yet to start.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stopped_by_user: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocked_hosts: Vec<String>,
    /// Each name that resolved to a private address among `blocked_hosts`, and that address.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub private_names: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blocked_files: Option<Box<BlockedFiles>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<Limit>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval_id: Option<String>,
    /// From when the job is over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<Box<JobChanges>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub final_cwd: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<Cost>,
    /// These two are known from when it starts.
    pub sandbox: Option<SandboxLevel>,
    pub started_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shell: Option<WindowsShell>,
    /// Why a queued job was refused when its turn came. A caller that still waits gets this as its answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Box<Error>>,
    /// The job was sent input, which is not kept.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_fed: bool,
    /// Only in the server's mirror of a job on a runner.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remote: Option<RemoteMark>,
    /// No process is left and no more output will come.
    pub closed: bool,
}

/// What the sandbox had to do with a job's files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BlockedFiles {
    pub paths: Vec<String>,
    pub notes: Vec<String>,
    /// The last question about them.
    pub approval_id: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Phase {
    #[default]
    Queued,
    /// Handed to the supervisor, or about to be.
    Running { boot_id: String },
    Over {
        outcome: Outcome,
        duration_ms: u64,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        notes: Vec<String>,
    },
}

/// Part of a mirror's status.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RemoteMark {
    pub runner: String,
    /// The identity of the journal that the job was sent to.
    pub journal: String,
    /// The runner has said that it has the job.
    pub confirmed: bool,
    /// The job is called `outcome_unknown` only because the runner is away.
    pub unsettled: bool,
    /// The runner has been away for longer than the grace period.
    #[serde(skip)]
    pub overdue: bool,
}

impl Status {
    pub fn not_started(kind: FailureKind, message: impl Into<String>) -> Self {
        let phase = Phase::Over {
            outcome: Outcome::not_started(kind, message),
            duration_ms: 0,
            notes: Vec::new(),
        };
        Self { phase, closed: true, ..Self::default() }
    }

    /// The end of a queued job that may not run after all.
    pub fn refused(refusal: Error) -> Self {
        let kind = match refusal.kind {
            ErrorKind::ApprovalRequired => FailureKind::ApprovalRequired,
            ErrorKind::PolicyDenied => FailureKind::PolicyDenied,
            ErrorKind::AdapterUnavailable => FailureKind::AdapterUnavailable,
            ErrorKind::StorageUnavailable => FailureKind::StorageUnavailable,
            _ => FailureKind::SpawnFailed,
        };
        let status =
            Self::not_started(kind, format!("{}. {}", refusal.message, refusal.suggestion));
        let approval_id = refusal.approval_id.as_deref().map(str::to_owned);
        Self { approval_id, refusal: Some(Box::new(refusal.refusing_job())), ..status }
    }

    pub fn outcome(&self) -> Option<&Outcome> {
        match &self.phase {
            Phase::Over { outcome, .. } => Some(outcome),
            Phase::Queued | Phase::Running { .. } => None,
        }
    }

    pub fn is_over(&self) -> bool {
        self.outcome().is_some()
    }

    pub fn is_waiting_for_input(&self) -> bool {
        self.progress.input_wait.is_some() && !self.is_over()
    }

    pub fn state(&self) -> ExecutionState {
        match &self.phase {
            Phase::Queued => ExecutionState::Queued,
            Phase::Running { .. } => ExecutionState::Running,
            Phase::Over { outcome, .. } => match outcome {
                Outcome::NotStarted { .. } => ExecutionState::NotStarted,
                Outcome::Exited { .. } | Outcome::Signalled { .. } => ExecutionState::Completed,
                Outcome::TimedOut { .. } => ExecutionState::TimedOut,
                Outcome::Stopped { .. } => ExecutionState::Stopped,
                Outcome::Lost { .. } => ExecutionState::OutcomeUnknown,
            },
        }
    }

    pub fn exit_code(&self) -> Option<i32> {
        match self.outcome()? {
            Outcome::Exited { code } => Some(*code),
            _ => None,
        }
    }

    pub fn duration_ms(&self) -> u64 {
        match self.phase {
            Phase::Queued => 0,
            Phase::Running { .. } => {
                self.started_ms.map_or(0, |started| now_ms().saturating_sub(started))
            }
            Phase::Over { duration_ms, .. } => duration_ms,
        }
    }

    /// A job that never ran gives its key back, unless somebody chose that it should not run.
    pub fn frees_key(&self) -> bool {
        matches!(self.outcome(), Some(Outcome::NotStarted { kind, .. }) if *kind != FailureKind::Cancelled)
    }
}
