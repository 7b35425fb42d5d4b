//! Refusals: their kinds, and the HTTP status of each.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ExecutionState;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a request was not carried out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    InvalidArguments,
    Unauthenticated,
    ApprovalRequired,
    PolicyDenied,
    PathOutsideWorkspace,
    Forbidden,
    NotFound,
    IdempotencyConflict,
    EditConflict,
    LimitExceeded,
    CapabilityUnavailable,
    AdapterUnavailable,
    UnsupportedResource,
    RunnerOffline,
    StorageUnavailable,
    SupervisorUnavailable,
    Internal,
}

/// A request that was refused or could not be answered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    /// What to do about it.
    pub suggestion: String,
    /// `not_started`, when a job was refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub execution_state: Option<ExecutionState>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_safe: Option<bool>,
    /// With `approval_required`: what the owner must answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval_id: Option<Box<str>>,
    /// Its record in the journal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action_id: Option<Box<str>>,
    /// For a change that a crash cut short: the files that did change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed_files: Vec<String>,
    /// Why a file action cannot use its path, where a program may want to tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path_problem: Option<PathProblem>,
    /// The request's own size broke the limit, so waiting will not help.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    too_large: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PathProblem {
    IsADirectory,
    NotADirectory,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>, suggestion: impl Into<String>) -> Self {
        let (message, suggestion) = (message.into(), suggestion.into());
        Self {
            kind,
            message,
            suggestion,
            execution_state: None,
            retry_safe: None,
            approval_id: None,
            action_id: None,
            changed_files: Vec::new(),
            path_problem: None,
            too_large: false,
        }
    }

    pub fn invalid(field: &str, problem: impl std::fmt::Display) -> Self {
        Self::new(
            ErrorKind::InvalidArguments,
            format!("`{field}`: {problem}"),
            "Correct the field and send it again.",
        )
    }

    /// The state directory cannot be read or written.
    pub fn storage(cause: impl std::fmt::Display) -> Self {
        Self::new(
            ErrorKind::StorageUnavailable,
            format!("the state directory cannot be used: {cause}"),
            "Free some space on the disk of the state directory, and send it again.",
        )
    }

    /// A bug in runward, such as a panic.
    pub fn internal(problem: impl std::fmt::Display) -> Self {
        Self::new(
            ErrorKind::Internal,
            format!("runward failed: {problem}"),
            "This is a bug, which the server's log describes. A resend with the same key is safe.",
        )
    }

    pub fn too_large(message: impl Into<String>, suggestion: impl Into<String>) -> Self {
        Self { too_large: true, ..Self::new(ErrorKind::LimitExceeded, message, suggestion) }
    }

    /// Marks this as the refusal of a job, which therefore never ran.
    #[must_use]
    pub fn refusing_job(self) -> Self {
        Self { execution_state: Some(ExecutionState::NotStarted), retry_safe: Some(true), ..self }
    }

    #[must_use]
    pub fn with_approval(self, approval_id: &str) -> Self {
        Self { approval_id: Some(approval_id.into()), ..self }
    }

    pub fn http_status(&self) -> u16 {
        match self.kind {
            ErrorKind::InvalidArguments => 400,
            ErrorKind::Unauthenticated => 401,
            ErrorKind::ApprovalRequired
            | ErrorKind::PolicyDenied
            | ErrorKind::PathOutsideWorkspace
            | ErrorKind::Forbidden => 403,
            ErrorKind::NotFound => 404,
            ErrorKind::IdempotencyConflict | ErrorKind::EditConflict => 409,
            ErrorKind::LimitExceeded if self.too_large => 413,
            ErrorKind::LimitExceeded => 429,
            ErrorKind::CapabilityUnavailable
            | ErrorKind::AdapterUnavailable
            | ErrorKind::UnsupportedResource => 422,
            ErrorKind::RunnerOffline
            | ErrorKind::StorageUnavailable
            | ErrorKind::SupervisorUnavailable => 503,
            ErrorKind::Internal => 500,
        }
    }
}
