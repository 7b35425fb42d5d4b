//! What preparing and describing a job's programs has in common on every platform.

use std::path::{Path, PathBuf};

use runward_output::Secrets;
use runward_protocol::{EmbeddedCode, EmbeddedJob, FailureKind};

use crate::{JobSpec, Outcome, Setup};

const MAX_EMBEDDED_BYTES: u64 = 1 << 30;
const MAX_LABEL_BYTES: usize = 120;
/// The most background processes that a job lists.
pub const MAX_LISTED: usize = 32;

pub fn embedded_job(
    code: &EmbeddedCode,
    args: &[String],
    spec: &JobSpec,
    setup: &Setup,
) -> EmbeddedJob {
    let profile = &setup.profile;
    let inside = spec.cwd.strip_prefix(&profile.workspace).unwrap_or(Path::new(""));
    let names: Vec<_> = inside.iter().map(|name| name.to_string_lossy()).collect();
    EmbeddedJob {
        code: code.clone(),
        args: args.to_vec(),
        env: spec.env.clone(),
        workspace: profile.workspace.clone(),
        cwd: PathBuf::from(format!("/{}", names.join("/"))),
        protected: profile.protected_paths(),
        permitted: spec.access.permitted.clone(),
        hidden: profile.hide.clone(),
        cache_dir: profile.cache_inside(),
        memory_bytes: setup.limits.memory_bytes.min(MAX_EMBEDDED_BYTES),
    }
}

/// A background process's command line, fit to show.
pub fn label(command_line: &str, secrets: &Secrets) -> String {
    let text = secrets.mask(command_line).replace(char::is_control, " ");
    text[..text.floor_char_boundary(MAX_LABEL_BYTES)].trim_end().to_owned()
}

pub fn no_interpreter(name: &str) -> Outcome {
    let message = format!("`{name}` is not installed, or not on PATH");
    Outcome::not_started(FailureKind::InterpreterUnavailable, message)
}

pub fn cannot_write_script(error: std::io::Error) -> Outcome {
    Outcome::not_started(
        FailureKind::StorageUnavailable,
        format!("cannot write the script: {error}"),
    )
}

pub fn not_on_path(executable: &str) -> Outcome {
    let shown = &executable[..executable.floor_char_boundary(200)];
    let hint =
        if executable.contains(' ') { "; give arguments in `args`, or use run_shell" } else { "" };
    spawn_failed(format!("`{shown}` was not found on PATH{hint}"))
}

pub fn spawn_failed(message: String) -> Outcome {
    Outcome::not_started(FailureKind::SpawnFailed, message)
}
