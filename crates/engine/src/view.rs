//! Turns a job's status and logs into what a caller reads.

use std::io;
use std::sync::Arc;

use runward_output::{CodePage, Log, Rendered, Secrets, View};
use runward_protocol::limits::HTTP_OUTPUT_BYTES;
use runward_protocol::{
    ExecutionState, FailureKind, MimeBundle, ObservationToken, OutputMode, Result, ShellOutput,
    Stream,
};
use runward_proxy::HostRule;
use runward_supervisor::{Limit, Outcome};
use serde_json::Value;

use crate::job::{Job, Phase, Status};
use crate::state_dir::storage_error;
use crate::{Config, Core, blocking, lock};

/// Reading this much takes less time than handing the work to another thread.
const INLINE_READ_BYTES: u64 = 32 << 10;
const MAX_JOBS_AHEAD_NAMED: usize = 8;
const UTF8_CODE_PAGE: u16 = 65001;

/// How the caller wants output shown.
#[derive(Clone, Copy)]
pub struct Shape {
    mode: OutputMode,
    max_bytes: usize,
}

impl Shape {
    pub fn new(mode: Option<OutputMode>, max_bytes: Option<u64>) -> Self {
        let max_bytes =
            usize::try_from(max_bytes.unwrap_or(HTTP_OUTPUT_BYTES)).unwrap_or(usize::MAX);
        Self { mode: mode.unwrap_or_default(), max_bytes }
    }
}

/// The system's own where it has one, and otherwise the configured one.
pub fn legacy_code_page(config: &Config, notices: &mut Vec<String>) -> Option<CodePage> {
    let Some(number) = runward_supervisor::oem_code_page() else { return config.output_encoding };
    if config.output_encoding.is_some() {
        notices
            .push(format!("`output_encoding` is not used on Windows: the code page is {number}"));
    }
    number.to_string().parse().ok().filter(|_| number != UTF8_CODE_PAGE)
}

/// Runs `read`, which will look at up to `bytes` of a log, where it does not hold up other calls.
pub async fn read_logs<T: Send + 'static>(
    bytes: u64,
    read: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T> {
    if bytes <= INLINE_READ_BYTES { read() } else { blocking(read).await }.map_err(storage_error)
}

impl Core {
    pub fn log(&self, job: &Job, status: &Status, stream: Stream) -> Log {
        if let Some(text) = &status.progress.text {
            return Log::holding(text[stream.index()].clone().into_bytes());
        }
        Log::open(
            &self.state.logs(&job.session_id),
            &job.id,
            stream,
            status.progress.totals[stream.index()],
        )
    }

    /// The session's, or its tenant's once the session is gone.
    pub(crate) fn secrets_of(&self, session_id: &str, tenant: &str) -> Arc<Secrets> {
        let own = lock(&self.sessions).get(session_id).map(|session| session.secrets());
        own.unwrap_or_else(|| self.secrets.of(tenant).clone().into())
    }

    /// Logs are masked as they are stored, but dropping escape sequences or decoding can bring a secret together again.
    pub fn mask_again(&self, job: &Job, text: String) -> String {
        let secrets = self.secrets_of(&job.session_id, &job.tenant);
        if secrets.appear_in(&text) { secrets.mask(&text).into_owned() } else { text }
    }

    pub fn view(&self, status: &Status, shape: Shape) -> View {
        View {
            mode: shape.mode,
            code_page: self.code_page,
            folds_crlf: cfg!(windows),
            max_bytes: shape.max_bytes,
            finished: status.closed,
        }
    }

    /// The job as it is now, with its output from the offsets `from` on. It cannot fail, since an error here would
    /// hide that the job ran.
    pub async fn shell_output(&self, job: &Job, from: [u64; 2], shape: Shape) -> ShellOutput {
        let status = job.status();
        let (logs, view) =
            (Stream::BOTH.map(|stream| self.log(job, &status, stream)), self.view(&status, shape));
        let unread =
            logs.iter().zip(from).map(|(log, from)| log.total().saturating_sub(from)).sum();
        match read_logs(unread, move || runward_output::render(&logs, from, view)).await {
            Ok(rendered) => {
                // A very small cap has no room for the note in the text.
                let unexplained = rendered.truncated
                    && shape.max_bytes > 0
                    && !rendered.text.iter().any(|text| text.contains(" bytes l"));
                let mut output = self.describe(job, status, rendered);
                if job.action == "ipython" && output.execution_state.is_over() {
                    output.results = self.journal.results(job.seq).unwrap_or_default();
                    output.truncated |= fit_results(&mut output.results, shape);
                }
                if unexplained {
                    output.message.get_or_insert_with(|| {
                        "Only the end is shown: read_output has the rest.".into()
                    });
                }
                output
            }
            Err(error) => {
                let output = self.describe(
                    job,
                    status,
                    Rendered { text: Default::default(), next: from, truncated: true },
                );
                ShellOutput {
                    message: Some(format!("Its output cannot be read: {error}")),
                    ..output
                }
            }
        }
    }

    pub fn describe(&self, job: &Job, status: Status, rendered: Rendered) -> ShellOutput {
        let Rendered { text, next, truncated } = rendered;
        let [stdout, stderr] = text.map(|text| self.mask_again(job, text));
        let state = status.state();
        let (signal, failure_kind) = match status.outcome() {
            Some(Outcome::Signalled { signal }) => (Some(*signal), None),
            Some(Outcome::TimedOut { signal } | Outcome::Stopped { signal }) => (*signal, None),
            Some(Outcome::NotStarted { kind, .. }) => (None, Some(*kind)),
            Some(Outcome::Lost { .. }) => (None, Some(FailureKind::ContactLost)),
            Some(Outcome::Exited { .. }) | None => (None, None),
        };
        ShellOutput {
            job_id: job.id.clone(),
            execution_state: state,
            retry_safe: state == ExecutionState::NotStarted,
            exit_code: status.exit_code(),
            stdout,
            stderr,
            stdout_bytes: status.progress.totals[0],
            stderr_bytes: status.progress.totals[1],
            truncated,
            duration_ms: status.duration_ms(),
            sandbox: status.sandbox.unwrap_or(self.confinement.level),
            observation_token: ObservationToken { offsets: next, state, closed: status.closed }
                .encode(&job.id),
            shell: status.shell,
            signal,
            failure_kind: status.limit.map(|limit| explain_limit(limit).0).or(failure_kind),
            message: message(job, &status),
            jobs_ahead: if state == ExecutionState::Queued {
                self.jobs_ahead(job)
            } else {
                Vec::new()
            },
            background: status.background,
            screen: status.progress.screen,
            blocked_hosts: status.blocked_hosts,
            approval_id: status.approval_id,
            results: Vec::new(),
            action_id: None,
            stale: false,
            replayed: false,
        }
    }

    fn jobs_ahead(&self, job: &Job) -> Vec<String> {
        let live = lock(&self.live);
        let earlier =
            live.values().filter(|other| other.session_id == job.session_id && other.seq < job.seq);
        let mut ahead: Vec<_> = earlier.filter(|other| !other.state().is_over()).collect();
        ahead.sort_by_key(|other| other.seq);
        ahead.iter().take(MAX_JOBS_AHEAD_NAMED).map(|other| other.id.clone()).collect()
    }
}

/// Holds the text in a cell's results to the cap, and says whether it cut any. A picture is never cut.
fn fit_results(results: &mut Vec<MimeBundle>, shape: Shape) -> bool {
    let (mut room, mut cut) = (shape.max_bytes, false);
    for bundle in results.iter_mut() {
        let has_plain_text = bundle.contains_key("text/plain");
        bundle.retain(|mime_type, value| {
            let is_plain_text = mime_type == "text/plain";
            if matches!(mime_type.as_str(), "image/png" | "image/jpeg" | "image/gif") {
                return shape.max_bytes > 0;
            } else if shape.mode == OutputMode::Clean && has_plain_text && !is_plain_text {
                return false;
            }
            let size = value.as_str().map_or_else(|| value.to_string().len(), str::len);
            let fits = size <= room;
            if let (false, true, Value::String(text)) = (fits, is_plain_text, &mut *value) {
                text.truncate(text.floor_char_boundary(room));
            }
            let keep = fits || (is_plain_text && room > 0);
            (room, cut) = (if keep { room.saturating_sub(size) } else { room }, cut || !fits);
            keep
        });
    }
    results.retain(|bundle| !bundle.is_empty());
    cut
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
                "It ran past its timeout (`timeout_secs`), and was ended with all its processes.",
            ),
            Outcome::Exited { .. } | Outcome::Signalled { .. } | Outcome::Stopped { .. } => None,
        });
        sentences.extend(notes.iter().map(String::as_str));
    }
    sentences.extend(status.limit.map(|limit| explain_limit(limit).1));
    let blocked = explain_blocked_hosts(status);
    sentences.extend(blocked.as_deref());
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
    Some(format!(
        "The sandbox blocked the network. The owner can open it at once with \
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
