//! What `run` says at the end, and its exit code. The codes are those of shells and of `timeout`.

use std::path::Path;

use runward_protocol::{ExecutionState, FailureKind, ShellOutput, Work};

use super::job::Ending;
use super::signals::Signal;
use crate::output::ReaderGone;
use crate::terminal::{escaped, notice, stderr_line};

const TIMED_OUT: u8 = 124;
pub const OWN_FAILURE: u8 = 125;
const CANNOT_EXECUTE: u8 = 126;
const NOT_FOUND: u8 = 127;

pub fn report(ending: &Ending, work: &Work) -> u8 {
    let (job, missing_bytes) = match ending {
        Ending::Over { job, missing_bytes } => (job, *missing_bytes),
        Ending::Signalled(signal) => return killed_by(signal.number()),
        Ending::ReaderGone => return ReaderGone::EXIT_CODE,
    };
    if let Some(
        limit @ (FailureKind::MemoryLimit | FailureKind::ProcessLimit | FailureKind::DiskLimit),
    ) = job.failure_kind
    {
        notice(format_args!("failure_kind={limit}"));
    }
    if !job.blocked_hosts.is_empty() {
        notice(format_args!("blocked_hosts={}", job.blocked_hosts.join(",")));
    }
    match &job.message {
        Some(message) => notice(message),
        None if job.execution_state == ExecutionState::Completed => {}
        None => notice(format_args!("{} ended as {}", job.job_id, job.execution_state)),
    }
    for process in &job.background {
        stderr_line(&escaped(runward_mcp::text::background(process).trim_end()));
    }
    match code(job, work) {
        0 if missing_bytes > 0 => OWN_FAILURE,
        code => code,
    }
}

fn code(job: &ShellOutput, work: &Work) -> u8 {
    let stopped = killed_by(job.signal.unwrap_or(Signal::Terminate.number()));
    match job.execution_state {
        ExecutionState::Completed => match job.exit_code {
            Some(code) => u8::try_from(code).unwrap_or(u8::MAX),
            None => job.signal.map_or(OWN_FAILURE, killed_by),
        },
        ExecutionState::TimedOut => TIMED_OUT,
        ExecutionState::Stopped => stopped,
        ExecutionState::NotStarted => match job.failure_kind {
            Some(FailureKind::SpawnFailed) if !program_exists(work) => NOT_FOUND,
            Some(FailureKind::InterpreterUnavailable) => NOT_FOUND,
            Some(FailureKind::SpawnFailed | FailureKind::UnsupportedExecutableType) => {
                CANNOT_EXECUTE
            }
            Some(FailureKind::Cancelled) => stopped,
            _ => OWN_FAILURE,
        },
        ExecutionState::Queued | ExecutionState::Running | ExecutionState::OutcomeUnknown => {
            OWN_FAILURE
        }
    }
}

fn killed_by(signal: i32) -> u8 {
    u8::try_from(128 + signal).unwrap_or(u8::MAX)
}

/// `spawn_failed` covers both a missing program and one that may not be run. The job had our directory and `PATH`.
fn program_exists(work: &Work) -> bool {
    let Work::RunProcess(process) = work else { return true };
    let program = &process.executable;
    if program.contains('/') {
        return Path::new(program).exists();
    }
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|dir| dir.join(program).is_file())
}
