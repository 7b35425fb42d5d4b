//! Turns a job's [`Program`] into a running process, and explains a failure to start.

use std::fs::File;
use std::io::{self, Write};
use std::os::windows::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use runward_protocol::FailureKind;
use windows_sys::Win32::Foundation::{
    ERROR_BAD_EXE_FORMAT, ERROR_EXE_MACHINE_TYPE_MISMATCH, STATUS_STACK_BUFFER_OVERRUN,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_ATTRIBUTE_TEMPORARY, FILE_FLAG_DELETE_ON_CLOSE,
};
use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

use super::command_line::Environment;
use super::job_object::JobObject;
use super::locate::locate;
use super::pipes::{Source, pipe};
use super::process::Process;
use super::spawn::{Command, spawn};
use super::{own_process, shells};
use crate::program::{
    cannot_write_script, embedded_job, no_interpreter, not_on_path, spawn_failed,
};
use crate::{ExitReport, JobSpec, Outcome, Program, Setup, Stdin, exit_report};

const STDIN_PIPE_BYTES: usize = 64 << 10;
/// JavaScript and WebAssembly count their own memory, and should reach their limit first.
const WORKER_HEADROOM_BYTES: u64 = 256 << 20;

pub struct Started {
    pub main: Process,
    pub job: JobObject,
    /// For the service: stdout, stderr and, unless it is null, stdin.
    pub streams: Vec<File>,
    pub prepared: Prepared,
}

/// What has to exist while the command runs.
#[derive(Default)]
pub struct Prepared {
    path: PathBuf,
    pub args: Vec<String>,
    pub env: Environment,
    /// What the names of the job's own files begin with.
    stem: PathBuf,
    scripts: Vec<PathBuf>,
    report: Option<(File, Reporter)>,
    max_bytes: Option<u64>,
}

pub enum Reporter {
    Bash,
    PowerShell,
    Worker,
}

pub fn start(spec: &JobSpec, setup: &Setup) -> Result<Started, Outcome> {
    if spec.stdin == Stdin::Terminal {
        return Err(spawn_failed("there are no terminals on Windows".into()));
    }
    if !spec.cwd.is_dir() {
        return Err(spawn_failed(format!(
            "cannot enter {}: no such directory",
            spec.cwd.display()
        )));
    }
    let prepared = Prepared::new(spec, setup)?;
    let launched = || {
        let job = JobObject::new(setup.limits.threads(), prepared.max_bytes)?;
        let (stdio, streams) = open_streams(spec.stdin)?;
        let main = spawn(&Command {
            path: &prepared.path,
            args: &prepared.args,
            env: &prepared.env,
            cwd: &spec.cwd,
            stdio: stdio.each_ref(),
            job: Some(&job),
            // A console of its own, so that a Ctrl-C or a change of code page reaches no other job.
            flags: CREATE_NO_WINDOW,
        })?;
        io::Result::Ok((main, job, streams))
    };
    let (main, job, streams) = launched().map_err(|error| explain(&prepared.path, &error))?;
    Ok(Started { main, job, streams, prepared })
}

impl Prepared {
    fn new(spec: &JobSpec, setup: &Setup) -> Result<Self, Outcome> {
        let mut prepared = Self::default();
        prepared.stem = setup.profile.scripts_inside().join(&spec.job_id);
        // Of two spellings of a name, the call's own wins.
        let own = spec.transient.iter().filter_map(|name| spec.env.get_key_value(name));
        spec.env.iter().chain(own).for_each(|(name, value)| prepared.env.set(name, value));
        let search_path = prepared.env.get("PATH").unwrap_or_default().to_owned();
        let locate = |name: &str| locate(name, &spec.cwd, &search_path);
        match &spec.program {
            Program::Process { executable, args } => {
                prepared.path = locate(executable)?
                    .ok_or_else(|| not_on_path(&spec.secrets.mask(executable)))?;
                prepared.args.clone_from(args);
            }
            Program::Script { interpreters, options, file_name, text, args, .. } => {
                let found = interpreters.iter().find_map(|name| locate(name).ok()?);
                prepared.path = found.ok_or_else(|| no_interpreter(&interpreters[0]))?;
                let written = if file_name.ends_with(".ps1") {
                    shells::powershell_script(&mut prepared, text)
                } else {
                    prepared
                        .script("sh", text)
                        .map(|path| prepared.args = [options, &[path][..]].concat())
                };
                written.map_err(cannot_write_script)?;
                prepared.args.extend_from_slice(args);
            }
            Program::Shell { path, command, .. } => {
                prepared.path.clone_from(path);
                let written = if path.file_stem().is_some_and(|it| it.eq_ignore_ascii_case("bash"))
                {
                    shells::bash_line(&mut prepared, command, spec)
                } else {
                    shells::powershell_line(&mut prepared, command)
                };
                written.map_err(cannot_write_script)?;
            }
            Program::Embedded { code, args } => {
                let job = embedded_job(code, args, spec, setup);
                prepared.max_bytes = Some(job.memory_bytes * 3 / 2 + WORKER_HEADROOM_BYTES);
                let mut hand_over = || {
                    let path =
                        prepared.report_file(Reporter::Worker, &serde_json::to_vec(&job)?)?;
                    (prepared.path, prepared.args) =
                        (std::env::current_exe()?, vec![own_process::WORK.into(), path]);
                    Ok(())
                };
                hand_over().map_err(cannot_write_script)?;
                // The session's variables are the guest's data, and must not steer our own process.
                prepared.env = own_process::own_environment();
            }
            Program::Ssh(_) => return Err(spawn_failed("there is no SSH on Windows".into())),
        }
        Ok(prepared)
    }

    /// Writes a file that lasts as long as the command, and returns its path.
    pub fn script(&mut self, extension: &str, text: &str) -> io::Result<String> {
        let path = self.stem.with_added_extension(extension);
        self.scripts.push(path.clone());
        std::fs::write(&path, text).map(|()| for_any_shell(&path))
    }

    /// Makes the file for the command's report, and returns its path. It may come to hold secrets, so the system keeps
    /// it in memory while it can, and removes it even if we crash.
    pub fn report_file(&mut self, reporter: Reporter, content: &[u8]) -> io::Result<String> {
        let path = self.stem.with_added_extension("report");
        let mut file = File::options()
            .create_new(true)
            .read(true)
            .write(true)
            .attributes(FILE_ATTRIBUTE_TEMPORARY)
            .custom_flags(FILE_FLAG_DELETE_ON_CLOSE)
            .open(&path)?;
        file.write_all(content)?;
        self.report = Some((file, reporter));
        Ok(for_any_shell(&path))
    }

    pub fn exit_report(&self, spec: &JobSpec, outcome: &Outcome) -> Option<ExitReport> {
        let (report, reporter) = self.report.as_ref()?;
        // This is how a Rust program aborts, which ours does only when it is refused memory.
        let aborted = *outcome == Outcome::Exited { code: STATUS_STACK_BUFFER_OVERRUN };
        let exited = matches!(outcome, Outcome::Exited { .. });
        exit_report::read(report, spec, exited, |bytes| match reporter {
            Reporter::Bash => shells::parse_bash_report(bytes, spec).filter(|_| exited),
            Reporter::Worker if aborted => {
                Some(ExitReport { out_of_memory: true, ..ExitReport::default() })
            }
            Reporter::Worker | Reporter::PowerShell => exit_report::parse_worker_report(bytes),
        })
    }
}

impl Drop for Prepared {
    fn drop(&mut self) {
        self.scripts.iter().for_each(|path| _ = std::fs::remove_file(path));
    }
}

/// bash reads a backslash as an escape, and all of Windows takes either slash.
fn for_any_shell(path: &Path) -> String {
    path.display().to_string().replace('\\', "/")
}

/// The command's three, and the service's.
fn open_streams(stdin: Stdin) -> io::Result<([File; 3], Vec<File>)> {
    let (stdout_reader, stdout) = pipe(Source::MAX_BYTES)?;
    let (stderr_reader, stderr) = pipe(Source::MAX_BYTES)?;
    let mut ours = vec![stdout_reader, stderr_reader];
    let stdin = if stdin == Stdin::Null {
        File::open("NUL")?
    } else {
        let (stdin, writer) = pipe(STDIN_PIPE_BYTES)?;
        ours.push(writer);
        stdin
    };
    Ok(([stdin, stdout, stderr], ours))
}

fn explain(path: &Path, error: &io::Error) -> Outcome {
    let path = path.display();
    match error.raw_os_error().map(i32::cast_unsigned) {
        Some(ERROR_BAD_EXE_FORMAT | ERROR_EXE_MACHINE_TYPE_MISMATCH) => Outcome::not_started(
            FailureKind::UnsupportedExecutableType,
            format!("`{path}` is not a program for this machine"),
        ),
        _ => spawn_failed(format!("cannot run `{path}`: {error}")),
    }
}
