//! A shell, JavaScript and WebAssembly that start no host program.

mod builtins;
mod commands;
mod expand;
mod flags;
mod limits;
mod notes;
mod platform;
mod run;
mod shell;
mod stream;
mod variables;

use std::borrow::Cow;
use std::io;
use std::str::FromStr;

use runward_javascript::Program;
use runward_protocol::{EmbeddedCode, EmbeddedJob, WorkerReport};
use runward_shell_syntax as syntax;
use runward_workspace::{Guest, Root, guest_text, reason};

/// Shell data need not be text.
type Bytes = Vec<u8>;

/// A [`runward_protocol::EmbeddedRuntime`].
pub fn run(job: EmbeddedJob, send: &mut dyn FnMut(&WorkerReport)) -> i32 {
    let mut report = WorkerReport::default();
    let code = dispatch(job, &mut report).unwrap_or_else(|error| {
        report.notes.push(format!("The embedded runtime could not start: {}.", reason(&error)));
        126
    });
    send(&report);
    code
}

fn dispatch(job: EmbeddedJob, report: &mut WorkerReport) -> io::Result<i32> {
    let mut env = job.env;
    env.insert("HOME".into(), "/".into());
    env.insert("PWD".into(), guest_text(&job.cwd).into_owned());
    // These name places on the host.
    env.remove("OLDPWD");
    env.remove("TMPDIR");
    // In the place of a file's name, so that the arguments are `process.argv.slice(2)` either way.
    let name = matches!(job.code, EmbeddedCode::Source(_)).then(|| "[source]".into());
    let guest = Guest {
        root: Root::open(&job.workspace, job.protected)?,
        cwd: job.cwd,
        args: name.into_iter().chain(job.args).collect(),
        env,
        stdin: platform::duplicate(io::stdin())?,
        stdout: platform::duplicate(io::stdout())?,
        stderr: platform::duplicate(io::stderr())?,
        memory_bytes: job.memory_bytes,
        report,
    };
    Ok(match job.code {
        EmbeddedCode::Shell(script) => limits::run_watched(script, job.cache_dir, guest)?,
        EmbeddedCode::Source(source) => runward_javascript::run(Program::Source(source), guest),
        EmbeddedCode::Entry(path) => runward_javascript::run(Program::File(path), guest),
        EmbeddedCode::Wasm { path, function } => {
            runward_wasi::run(&path, function.as_deref(), &job.cache_dir, guest)
        }
    })
}

/// For messages and names, never for data.
fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

fn number<T: FromStr>(bytes: &[u8]) -> Option<T> {
    str::from_utf8(bytes).ok()?.trim().parse().ok()
}

fn digits(number: impl ToString) -> Bytes {
    number.to_string().into_bytes()
}
