//! An observation as compact text.
//!
//! Our own lines come before a command's output, and use the names that the tools' arguments have.

pub mod changes;
mod files;

use std::borrow::Cow;

use runward_protocol::{
    BackgroundProcess, Error, ExecutionState, JobEntry, JobList, JobsObserved, Observation,
    ObservationToken, OutputContent, RunnerInfo, RuntimeStatus, ShellOutput, WindowsShell,
};

pub fn render(observation: &Observation) -> String {
    match observation {
        Observation::ShellOutput(job) => shell_output(job),
        Observation::JobsObserved(observed) => jobs_observed(observed),
        Observation::OutputContent(page) => output_content(page),
        Observation::JobList(list) => job_list(list),
        Observation::RuntimeStatus(status) => runtime_status(status),
        Observation::RunnerList(list) => runner_list(&list.runners),
        Observation::Error(error) => refusal(error),
        Observation::FileContent(file) => files::content(file),
        Observation::FileWritten(file) => files::written(file),
        Observation::EditApplied(edit) => files::edited(edit),
        Observation::FileList(list) => files::list(list),
        Observation::ChangeList(list) => changes::list(list),
        Observation::Undone(undone) => changes::undone(undone),
    }
}

/// What a model should do about a job that has no result.
pub(crate) fn next_step(job: &ShellOutput) -> Option<&'static str> {
    match job.execution_state {
        ExecutionState::Running if job.waiting_for_input => {
            Some("Answer with send_input, or end it with stop_job.")
        }
        ExecutionState::Running if job.screen.is_some() => {
            Some("Type with send_input, wait with observe_jobs, or end it with stop_job.")
        }
        ExecutionState::Queued | ExecutionState::Running => Some(
            "Do not run it again: pass job_id and observation_token to observe_jobs, or end it with stop_job.",
        ),
        ExecutionState::OutcomeUnknown => {
            Some("It may have run: check its effects before running it again.")
        }
        _ => None,
    }
}

fn shell_output(job: &ShellOutput) -> String {
    let mut text = headline(job) + "\n";
    if let Some(message) = &job.message {
        text += &format!("[note] {message}\n");
    }
    if let Some(step) = next_step(job) {
        text += &format!("[next] {step}\n");
    }
    text.extend(job.background.iter().map(background));
    text.extend(changes::of_job(job));

    let stdout = match &job.screen {
        None => job.stdout.as_str(),
        Some(screen) => scrolled_off(&job.stdout, screen).unwrap_or_else(|| {
            text += "[note] The screen was redrawn; read_output has all that was written.\n";
            ""
        }),
    };
    let screen = job.screen.as_deref().unwrap_or_default();
    for (name, body) in [("stdout", stdout), ("stderr", &job.stderr), ("screen", screen)] {
        if !body.is_empty() {
            end_line(&mut text);
            text += &format!("[{name}]\n{body}");
        }
    }
    for (kind, form) in job.results.iter().flatten() {
        end_line(&mut text);
        let kind = if kind == "text/plain" { String::new() } else { format!(" {kind}") };
        let body = form.as_str().map_or_else(|| form.to_string(), str::to_owned);
        text += &format!("[result{kind}]\n{body}");
    }
    text
}

fn headline(job: &ShellOutput) -> String {
    let is_closed = ObservationToken::decode(&job.observation_token, &job.job_id)
        .is_ok_and(|token| token.closed);
    let more_may_come = !is_closed || next_step(job).is_some() || !job.background.is_empty();
    let has_run =
        !matches!(job.execution_state, ExecutionState::NotStarted | ExecutionState::Queued);
    let words = [
        Some(job.execution_state.to_string()),
        job.waiting_for_input.then(|| "waiting_for_input".to_owned()),
        job.exit_code.map(|code| format!("exit_code={code}")),
        job.signal.map(|signal| format!("signal={signal}")),
        job.failure_kind.map(|kind| format!("failure_kind={kind}")),
        job.retry_safe.then(|| "retry_safe".to_owned()),
        job.stale.then(|| "stale".to_owned()),
        job.replayed.then(|| "replayed".to_owned()),
        Some(format!("job_id={}", job.job_id)),
        more_may_come.then(|| format!("observation_token={}", job.observation_token)),
        (!job.jobs_ahead.is_empty()).then(|| format!("jobs_ahead={}", job.jobs_ahead.join(","))),
        (!job.blocked_hosts.is_empty())
            .then(|| format!("blocked_hosts={}", one_line(&job.blocked_hosts.join(",")))),
        (!job.blocked_paths.is_empty())
            .then(|| format!("blocked_paths={}", one_line(&job.blocked_paths.join(",")))),
        job.approval_id.as_ref().map(|id| format!("approval_id={id}")),
        job.shell.map(|shell| format!("shell={shell}")),
        Some(format!("sandbox={}", job.sandbox)),
        has_run.then(|| format!("{}ms", job.duration_ms)),
        job.truncated.then(|| {
            format!("truncated stdout_bytes={} stderr_bytes={}", job.stdout_bytes, job.stderr_bytes)
        }),
    ];
    words.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// The part of a terminal's output that is no longer on its screen, or `None` if the program drew out of order.
///
/// White space is not compared, since the terminal wraps lines and expands tabs.
fn scrolled_off<'a>(output: &'a str, screen: &str) -> Option<&'a str> {
    let mut rest = output.trim_end();
    for shown in screen.chars().rev().filter(|shown| !shown.is_whitespace()) {
        if rest.is_empty() {
            break;
        }
        rest = rest.strip_suffix(shown)?.trim_end();
    }
    Some(rest)
}

/// One line, with its line feed.
pub fn background(process: &BackgroundProcess) -> String {
    let BackgroundProcess { pid, label, log, ports } = process;
    let ports: Vec<_> = ports.iter().map(u16::to_string).collect();
    let ports =
        if ports.is_empty() { String::new() } else { format!(" ports={}", ports.join(",")) };
    format!("[bg] pid={pid} label={} log={}{ports}\n", one_line(label), one_line(log))
}

fn jobs_observed(observed: &JobsObserved) -> String {
    let mut text = format!("wake_reason={}", observed.wake_reason);
    for entry in &observed.jobs {
        end_line(&mut text);
        text += "[job] ";
        text += &match entry {
            JobEntry::ShellOutput(job) => shell_output(job),
            JobEntry::Error(error) => refusal(error),
        };
    }
    text
}

fn output_content(page: &OutputContent) -> String {
    let OutputContent { content, next_offset, total_bytes, truncated, .. } = page;
    let truncated = if *truncated { " truncated" } else { "" };
    format!("next_offset={next_offset} total_bytes={total_bytes}{truncated}\n{content}")
}

fn job_list(list: &JobList) -> String {
    let mut text = String::new();
    for job in &list.jobs {
        let exit_code = job.exit_code.map(|code| format!(" exit_code={code}")).unwrap_or_default();
        text += &format!(
            "{} {}{exit_code} {}ms {}: {}\n",
            job.job_id,
            job.execution_state,
            job.duration_ms,
            job.action,
            one_line(&job.command)
        );
        text.extend(job.background.iter().map(background));
    }
    if list.jobs.is_empty() {
        text += "no jobs\n";
    }
    text.extend(list.next_cursor.iter().map(|cursor| format!("next_cursor={cursor}\n")));
    text
}

fn runtime_status(status: &RuntimeStatus) -> String {
    let RuntimeStatus { version, platform, capabilities, sandbox, job_concurrency: jobs, .. } =
        status;
    let platform = machine(platform, status.shell);
    format!(
        "version={version} {platform} sandbox={sandbox}\n\
         job_concurrency: limit={} running={} queued={}\ncapabilities: {}\n",
        jobs.limit,
        jobs.running,
        jobs.queued,
        capabilities.join(" ")
    ) + &status.runners.iter().map(runner_entry).collect::<String>()
}

fn machine(platform: &str, shell: Option<WindowsShell>) -> String {
    let shell = shell.map(|shell| format!(" shell={shell}")).unwrap_or_default();
    format!("platform={platform}{shell}")
}

fn runner_list(runners: &[RunnerInfo]) -> String {
    if runners.is_empty() {
        "no runners\n".into()
    } else {
        runners.iter().map(runner_entry).collect()
    }
}

fn runner_entry(info: &RunnerInfo) -> String {
    format!("[runner] {} capabilities: {}\n", runner(info), one_line(&info.capabilities.join(" ")))
}

/// Without a line feed.
pub fn runner(info: &RunnerInfo) -> String {
    let RunnerInfo { name, platform, version, sandbox, job_concurrency: jobs, .. } = info;
    let platform = machine(platform, info.shell);
    let presence = if info.online { "online" } else { "offline" };
    let line = format!(
        "{name} {presence} version={version} {platform} sandbox={sandbox} limit={} running={} queued={}",
        jobs.limit, jobs.running, jobs.queued
    );
    one_line(&line).into_owned()
}

fn refusal(error: &Error) -> String {
    let kind = serde_json::to_value(error.kind).unwrap_or_default();
    let state = error.execution_state.map(|state| format!(" {state}")).unwrap_or_default();
    let retry_safe = if error.retry_safe == Some(true) { " retry_safe" } else { "" };
    let approval = error.approval_id.as_ref().map(|id| format!(" approval_id={id}"));
    let approval = approval.unwrap_or_default();
    format!(
        "error kind={}{state}{retry_safe}{approval}\n{}\n[next] {}\n",
        kind.as_str().unwrap_or_default(),
        error.message,
        error.suggestion
    )
}

fn flag(applies: bool, word: &str) -> &str {
    if applies { word } else { "" }
}

fn end_line(text: &mut String) {
    if !text.ends_with('\n') {
        text.push('\n');
    }
}

/// Keeps a command's own text from posing as another line of ours.
pub(crate) fn one_line(text: &str) -> Cow<'_, str> {
    if text.contains(char::is_control) {
        text.replace(char::is_control, " ").into()
    } else {
        text.into()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn job_text(changes: Value) -> String {
        let mut job = json!({
            "type": "shell_output", "job_id": "job_abc", "execution_state": "completed", "retry_safe": false,
            "exit_code": 0, "stdout": "", "stderr": "", "stdout_bytes": 0, "stderr_bytes": 0, "truncated": false,
            "duration_ms": 3, "sandbox": "full", "observation_token": "abcc0.0",
        });
        job.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        render(&serde_json::from_value(job).unwrap())
    }

    fn terminal_text(stdout: &str, screen: &str) -> String {
        job_text(json!({"stdout": stdout, "screen": screen})).split_once('\n').unwrap().1.to_owned()
    }

    #[test]
    fn streams_are_told_apart_even_without_a_final_newline() {
        assert_eq!(
            job_text(json!({"stdout": "out", "stderr": "err\n"})),
            "completed exit_code=0 job_id=job_abc sandbox=full 3ms\n[stdout]\nout\n[stderr]\nerr\n"
        );
    }

    #[test]
    fn a_survivor_gets_one_line_and_the_job_keeps_its_token() {
        let background = json!([{"pid": 7, "label": "sh -c a\nb", "log": "/l"}]);
        assert_eq!(
            job_text(json!({"background": background, "observation_token": "abcC0.0"})),
            "completed exit_code=0 job_id=job_abc observation_token=abcC0.0 sandbox=full 3ms\n[bg] pid=7 label=sh -c a b log=/l\n"
        );
    }

    #[test]
    fn what_the_sandbox_did_is_told() {
        let text = job_text(json!({
            "failure_kind": "memory_limit",
            "blocked_hosts": ["example.com", "example.org:22"],
            "background": [{"pid": 7, "label": "vite", "log": "/l", "ports": [80, 5173]}],
        }));
        assert!(text.contains(" failure_kind=memory_limit "), "{text}");
        assert!(text.contains(" blocked_hosts=example.com,example.org:22 "), "{text}");
        assert!(text.ends_with("\n[bg] pid=7 label=vite log=/l ports=80,5173\n"), "{text}");
    }

    #[test]
    fn a_terminal_shows_nothing_twice_and_hides_nothing_silently() {
        assert_eq!(terminal_text("2\n>>> ", ">>> 1+1\n2\n>>>"), "[screen]\n>>> 1+1\n2\n>>>");
        assert_eq!(
            terminal_text("1\n2\nwrapped\n", "2\nwrap\nped"),
            "[stdout]\n1\n[screen]\n2\nwrap\nped"
        );
        let redrawn = terminal_text("footer title", "title\nfooter");
        assert!(redrawn.contains("read_output") && redrawn.ends_with("\n[screen]\ntitle\nfooter"));
        assert!(!redrawn.contains("[stdout]"));
    }
}
