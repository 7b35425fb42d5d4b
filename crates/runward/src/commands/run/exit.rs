//! What `run` says at the end, and its exit code. The codes are those of shells and of `timeout`.

use std::io::IsTerminal;
use std::path::{Path, is_separator};

use runward_protocol::{ExecutionState, FailureKind, ShellOutput, Work};

use super::Audience;
use super::job::Ending;
use crate::output::ReaderGone;
use crate::platform::Signal;
use crate::terminal::{escaped, notice, stderr_line};

const TIMED_OUT: i32 = 124;
pub const OWN_FAILURE: u8 = 125;
const CANNOT_EXECUTE: i32 = 126;
const NOT_FOUND: i32 = 127;

pub fn report(ending: &Ending, work: &Work, audience: Audience) -> i32 {
    let (job, missing_bytes) = match ending {
        Ending::Over { job, missing_bytes } => (job, *missing_bytes),
        Ending::Signalled(signal) => return killed_by(signal.number()),
        Ending::ReaderGone => return ReaderGone::EXIT_CODE.into(),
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
    if !job.blocked_paths.is_empty() {
        notice(format_args!("blocked_paths={}", escaped(&job.blocked_paths.join(","))));
    }
    match &job.message {
        Some(message) => notice(message),
        None if job.execution_state == ExecutionState::Completed => {}
        None => notice(format_args!("{} ended as {}", job.job_id, job.execution_state)),
    }
    for process in &job.background {
        stderr_line(&escaped(runward_mcp::text::background(process).trim_end()));
    }
    // A program that reads stderr expects only the command's own.
    if let Some(line) = runward_mcp::text::changes::of_job(job)
        .filter(|_| audience == Audience::Model || std::io::stderr().is_terminal())
    {
        stderr_line(&escaped(line.trim_end()));
    }
    match code(job, work) {
        0 if missing_bytes > 0 => OWN_FAILURE.into(),
        code => code,
    }
}

fn code(job: &ShellOutput, work: &Work) -> i32 {
    let stopped = killed_by(job.signal.unwrap_or(Signal::Terminate.number()));
    match job.execution_state {
        ExecutionState::Completed => match job.exit_code {
            Some(code) => code,
            None => job.signal.map_or(OWN_FAILURE.into(), killed_by),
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
            _ => OWN_FAILURE.into(),
        },
        ExecutionState::Queued | ExecutionState::Running | ExecutionState::OutcomeUnknown => {
            OWN_FAILURE.into()
        }
    }
}

fn killed_by(signal: i32) -> i32 {
    128 + signal
}

/// `spawn_failed` covers both a missing program and one that may not be run. The job had our directory and `PATH`.
fn program_exists(work: &Work) -> bool {
    let Work::RunProcess(process) = work else { return true };
    let program = &process.executable;
    let names = [program.clone(), format!("{program}{}", std::env::consts::EXE_SUFFIX)];
    if program.contains(is_separator) {
        return names.iter().any(|name| Path::new(name).exists());
    }
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|dir| names.iter().any(|name| dir.join(name).is_file()))
}
