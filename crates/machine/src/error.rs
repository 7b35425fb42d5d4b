//! Why a machine does not open, and the refusals that several modules give.

use std::path::PathBuf;

use runward_protocol::person::brief;
use runward_protocol::{Error, ErrorKind, SandboxLevel};

/// Why [`crate::Machine::open`] failed.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("another server is using {}", path.display())]
    Locked { path: PathBuf },
    #[error("cannot use {}: {source}", path.display())]
    StateDir { path: PathBuf, source: std::io::Error },
    #[error(transparent)]
    Journal(#[from] runward_journal::OpenError),
    #[error(
        "sandbox level `{level}` does not work here: {reason}; `runward doctor` says how to mend that"
    )]
    Sandbox { level: SandboxLevel, reason: String },
    #[error("cannot read the boot id: {0}")]
    BootId(std::io::Error),
    #[error(transparent)]
    Refused(#[from] Error),
}

pub fn no_such_session(id: &str) -> Error {
    let suggestion = "It may have expired or been destroyed: make a new one.";
    Error::new(ErrorKind::NotFound, format!("there is no session `{}`", brief(id)), suggestion)
}

pub fn no_such_job(id: &str) -> Error {
    let suggestion = "Check the id against the list of jobs.";
    Error::new(ErrorKind::NotFound, format!("there is no job `{}`", brief(id)), suggestion)
}

pub fn no_such_approval(id: &str) -> Error {
    let suggestion = "It may have expired or been used. Send the action again for a new one.";
    Error::new(ErrorKind::NotFound, format!("no approval `{}` is waiting", brief(id)), suggestion)
}

pub fn no_such_record(id: &str) -> Error {
    Error::new(
        ErrorKind::NotFound,
        format!("there is no record of `{}`", brief(id)),
        "It may have expired.",
    )
}

pub fn no_such_snapshot(id: &str) -> Error {
    let suggestion = "Check the id against the list of snapshots.";
    Error::new(ErrorKind::NotFound, format!("there is no snapshot `{}`", brief(id)), suggestion)
}

/// No disk is at fault, but this is the kind on which clients resend.
pub fn shutting_down() -> Error {
    let suggestion = "Send it again when the server is back.";
    Error::new(ErrorKind::StorageUnavailable, "the server is shutting down", suggestion)
}

pub fn unavailable(message: impl Into<String>, suggestion: impl Into<String>) -> Error {
    Error::new(ErrorKind::CapabilityUnavailable, message, suggestion)
}

pub fn supervisor_error(problem: impl std::fmt::Display, suggestion: &str) -> Error {
    Error::new(ErrorKind::SupervisorUnavailable, problem.to_string(), suggestion)
}
