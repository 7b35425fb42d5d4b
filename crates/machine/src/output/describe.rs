//! Puts a job's status into words.

use runward_journal::{Phase, Status};
use runward_output::Rendered;
use runward_protocol::{ExecutionState, FailureKind, ObservationToken, ShellOutput};
use runward_proxy::HostRule;
use runward_supervisor::{Limit, Outcome};

use crate::context::Context;
use crate::job::Job;

const MAX_JOBS_AHEAD_NAMED: usize = 8;

/// The reply about a job that has this status. `rendered` is its output, with secrets masked.
pub fn describe(context: &Context, job: &Job, status: Status, rendered: Rendered) -> ShellOutput {
    let Rendered { text: [stdout, stderr], next, truncated } = rendered;
    let state = status.state();
    let signal = match status.outcome() {
        Some(Outcome::Signalled { signal }) => Some(*signal),
        Some(Outcome::TimedOut { signal } | Outcome::Stopped { signal }) => *signal,
        _ => None,
    };
    let failure_kind = failure_kind(&status);
    let (message, duration_ms, exit_code) =
        (message(job, &status), status.duration_ms(), status.exit_code());
    let waiting_for_input = status.is_waiting_for_input();
    let (changes, files) =
        (status.changes.unwrap_or_default(), status.blocked_files.unwrap_or_default());
    ShellOutput {
        job_id: job.id.to_string(),
        execution_state: state,
        retry_safe: state == ExecutionState::NotStarted,
        exit_code,
        stdout,
        stderr,
        stdout_bytes: status.progress.totals[0],
        stderr_bytes: status.progress.totals[1],
        truncated,
        duration_ms,
        cpu_ms: status.cost.map(|it| runward_journal::millis(it.cpu)),
        peak_memory_bytes: status.cost.map(|it| it.peak_memory_bytes),
        sandbox: status.sandbox.unwrap_or(context.confinement.level),
        observation_token: ObservationToken {
            offsets: next,
            state,
            closed: status.closed,
            waiting_for_input,
        }
        .encode(&job.id),
        shell: status.shell,
        signal,
        failure_kind,
        message,
        jobs_ahead: if state == ExecutionState::Queued {
            jobs_ahead(context, job)
        } else {
            Vec::new()
        },
        background: status.background,
        waiting_for_input,
        final_cwd: status.final_cwd,
        screen: status.progress.screen,
        blocked_hosts: status.blocked_hosts,
        blocked_paths: files.paths,
        approval_id: status.approval_id.or(files.approval_id),
        changes_total: Some(changes.changes_total).filter(|total| *total > 0),
        changes: changes.changes,
        shared_with: changes.shared_with,
        not_undoable: changes.not_undoable,
        results: Vec::new(),
        action_id: None,
        stale: false,
        replayed: false,
    }
}

pub fn failure_kind(status: &Status) -> Option<FailureKind> {
    status.limit.map(|limit| explain_limit(limit).0).or(match status.outcome() {
        Some(Outcome::NotStarted { kind, .. }) => Some(*kind),
        Some(Outcome::Lost { .. }) => Some(FailureKind::ContactLost),
        _ => None,
    })
}

fn jobs_ahead(context: &Context, job: &Job) -> Vec<String> {
    let is_ahead = |other: &Job| {
        other.session_id == job.session_id && other.seq < job.seq && !other.state().is_over()
    };
    let ahead = context.jobs.select(is_ahead);
    ahead.iter().take(MAX_JOBS_AHEAD_NAMED).map(|other| other.id.to_string()).collect()
}

fn message(job: &Job, status: &Status) -> Option<String> {
    let mut sentences: Vec<&str> = Vec::new();
    if let Phase::Over { outcome, notes, .. } = &status.phase {
        sentences.extend(match outcome {
            Outcome::NotStarted { message, .. } | Outcome::Lost { message } => {
                Some(message.as_str())
            }
            Outcome::TimedOut { .. } | Outcome::Stopped { .. } if !status.closed => {
                Some("The processes listed in `background` did not end even on SIGKILL.")
            }
            Outcome::TimedOut { .. } if job.action == "ipython" => Some(
                "It ran past its timeout (`timeout_secs`), and was interrupted. \
                 The kernel keeps its variables.",
            ),
            Outcome::TimedOut { .. } => Some(
                "It ran past its timeout (`timeout_secs`), and was ended with all its processes. Part of its work may be \
                 done, and running it again would repeat that.",
            ),
            Outcome::Exited { .. } | Outcome::Signalled { .. } | Outcome::Stopped { .. } => None,
        });
        sentences.extend(notes.iter().map(String::as_str));
    }
    if status.stopped_by_user && status.closed {
        sentences.push("The user stopped it. Do not start it again without asking them.");
    }
    sentences.extend(status.limit.map(|limit| explain_limit(limit).1));
    let blocked = explain_blocked_hosts(status);
    sentences.extend(blocked.as_deref());
    sentences
        .extend(status.blocked_files.iter().flat_map(|files| &files.notes).map(String::as_str));
    (!sentences.is_empty()).then(|| sentences.join("\n"))
}

fn explain_blocked_hosts(status: &Status) -> Option<String> {
    let first = status.blocked_hosts.iter().find_map(|host| host.parse::<HostRule>().ok())?;
    let host = if status.blocked_hosts.len() == 1 { first.shell_word() } else { "HOST".into() };
    let approve = status
        .approval_id
        .as_ref()
        .map(|id| format!(" or `runward approve {id}`"))
        .unwrap_or_default();
    let private = status.private_names.iter().map(|(name, address)| {
        format!(" {name} resolves to the private address {address}, which has to be opened as well as the name.")
    });
    let loopback = first
        .loopback()
        .map(|_| " The sandbox has its own loopback, apart from the owner's servers.".into());
    let cause: String =
        private.chain(loopback.filter(|_| status.private_names.is_empty())).collect();
    Some(format!(
        "The sandbox blocked the network.{cause} The owner can open it at once with \
         `runward allow {host} [--always]`{approve}."
    ))
}

fn explain_limit(limit: Limit) -> (FailureKind, &'static str) {
    match limit {
        Limit::Memory => (
            FailureKind::MemoryLimit,
            "It took the session past its memory limit (`limits.memory_bytes`).",
        ),
        Limit::Processes => (
            FailureKind::ProcessLimit,
            "It took the session past its process limit (`limits.processes`).",
        ),
        Limit::Disk => (
            FailureKind::DiskLimit,
            "It took the session past its scratch disk limit (`limits.disk_bytes`): remove some files.",
        ),
    }
}
