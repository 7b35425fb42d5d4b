//! The embedded shell, and the entry point of the embedded runtime: a shell, JavaScript and WebAssembly that start no
//! host program.
//!
//! A supervisor calls [`run`] in a job's own process. JavaScript and WebAssembly go straight to their crates. A script is
//! parsed one command at a time, its words are expanded (`expand`), and `run` executes it as bash would. A command's name
//! leads to a function, to one of bash's `builtins`, or to one of the `commands` that on a host would be programs; most
//! of those are in `runward_utilities`. Data is bytes throughout, and every path is opened through the workspace's `Root`.
//!
//! Subshells and the stages of a pipeline are forks on Unix and threads on Windows; `platform` hides which. What cannot be
//! done as bash does it is refused: the whole script stops, and `notes` carries the reason to the job's observation.

mod assign;
mod builtins;
mod commands;
mod directory;
mod expand;
mod flags;
mod flow;
mod limits;
mod notes;
mod options;
mod platform;
mod processes;
mod run;
mod shell;
mod special;
mod stream;
mod traps;
mod variables;
mod wasm;

use std::borrow::Cow;
use std::io;
use std::str::FromStr;

use runward_javascript::Program;
use runward_protocol::{EmbeddedCode, EmbeddedJob, WorkerReport};
use runward_shell_syntax as syntax;
use runward_workspace::{Guest, Hidden, Root, guest_text, reason};

/// Shell data need not be text.
type Bytes = Vec<u8>;

/// Runs a job on this process's standard streams, and returns its exit code. See [`runward_protocol::EmbeddedRuntime`].
///
/// # Safety
///
/// - On Unix the process must have no other thread. The shell forks without starting a program, so a lock that another
///   thread held would stay locked in the child, and what it guards half changed.
/// - Files below `job.cache_dir` are run as machine code. Outside the workspace, only programs that are trusted with the
///   rights of this process may be able to write there.
#[expect(unsafe_code)]
pub unsafe fn run(job: EmbeddedJob, send: &mut dyn FnMut(&WorkerReport)) -> i32 {
    // SAFETY: the caller vouches for the directory.
    let cache = unsafe { wasm::Cache::new(&job.cache_dir) };
    let mut report = WorkerReport::default();
    let code = dispatch(job, cache, &mut report).unwrap_or_else(|error| {
        report.notes.push(format!("The embedded runtime could not start: {}.", reason(&error)));
        126
    });
    send(&report);
    code
}

fn dispatch(job: EmbeddedJob, cache: wasm::Cache, report: &mut WorkerReport) -> io::Result<i32> {
    let mut env = job.env;
    env.insert("HOME".into(), "/".into());
    env.insert("PWD".into(), guest_text(&job.cwd).into_owned());
    // These name places on the host.
    env.remove("OLDPWD");
    env.remove("TMPDIR");
    env.remove("BASH_ENV");
    if let Some(path) =
        env.get_mut("PATH").filter(|path| !path.split(':').any(run::search::is_system_directory))
    {
        path.push_str(if path.is_empty() { "/usr/bin" } else { ":/usr/bin" });
    }
    // In the place of a file's name, so that the arguments are `process.argv.slice(2)` either way.
    let name = matches!(job.code, EmbeddedCode::Source(_)).then(|| "[source]".into());
    let hidden = Hidden::new(&job.hidden).map_err(io::Error::other)?;
    let root = Root::open(&job.workspace, job.protected)?.hiding(hidden.into());
    let guest = Guest {
        root: job.permitted.into_iter().fold(root, Root::guarding),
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
        EmbeddedCode::Shell(script) => limits::run_watched(script, cache, guest)?,
        EmbeddedCode::Source(source) => runward_javascript::run(Program::Source(source), guest),
        EmbeddedCode::Entry(path) => runward_javascript::run(Program::File(path), guest),
        EmbeddedCode::Wasm { path, function } => {
            wasm::run(&path, function.as_deref(), &cache, guest)
        }
    })
}

/// For messages and names, never for data.
fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

fn number<T: FromStr>(bytes: &[u8]) -> Option<T> {
    str::from_utf8(bytes.trim_ascii_start()).ok()?.trim_end_matches([' ', '\t']).parse().ok()
}

fn digits(number: impl ToString) -> Bytes {
    number.to_string().into_bytes()
}
