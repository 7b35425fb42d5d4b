//! A job as callers see it: fixed facts, and a status that they can watch.

use runward_protocol::{
    BackgroundProcess, ExecutionState, FailureKind, SandboxLevel, WindowsShell,
};
use runward_supervisor::{Limit, Outcome, Progress};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::now_ms;
use crate::remote::RemoteMark;

pub struct Job {
    /// Its place in the order of acceptance.
    pub seq: i64,
    pub id: String,
    pub session_id: String,
    pub tenant: String,
    pub action: String,
    /// The start of what it runs.
    pub label: String,
    pub created_ms: u64,
    /// Only its session's task writes this, unless it is a mirror.
    pub status: watch::Sender<Status>,
}

/// Stored in the journal as JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub phase: Phase,
    pub progress: Progress,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub background: Vec<BackgroundProcess>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocked_hosts: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<Limit>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval_id: Option<String>,
    /// These two are known from when it starts.
    pub sandbox: Option<SandboxLevel>,
    pub started_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shell: Option<WindowsShell>,
    /// It was sent input, which is not kept.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_fed: bool,
    /// Only in the server's mirror of a job on a runner.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remote: Option<RemoteMark>,
    /// No process is left and no more output will come.
    pub closed: bool,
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

impl Job {
    pub fn status(&self) -> Status {
        self.status.borrow().clone()
    }

    pub fn state(&self) -> ExecutionState {
        self.status.borrow().state()
    }

    pub fn runner(&self) -> Option<String> {
        self.status.borrow().remote.as_ref().map(|mark| mark.runner.clone())
    }

    pub async fn wait_for(&self, reached: impl FnMut(&Status) -> bool) {
        let _ = self.status.subscribe().wait_for(reached).await;
    }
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

    pub fn outcome(&self) -> Option<&Outcome> {
        match &self.phase {
            Phase::Over { outcome, .. } => Some(outcome),
            Phase::Queued | Phase::Running { .. } => None,
        }
    }

    pub fn is_over(&self) -> bool {
        self.outcome().is_some()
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
