//! Turns a job's [`Program`] into a file to execute and its arguments, and explains a failure to start.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use runward_os::AtOffset;
use runward_protocol::limits::MAX_EXEC_STRING_BYTES;
use runward_protocol::{EmbeddedJob, FailureKind, SandboxLevel};
use rustix::fs::Access;
use rustix::io::Errno;
use rustix::process::Pid;

use super::report::{REPORT_DESCRIPTOR, ReportFile};
use super::spawn::{Command, SpawnError, spawn};
use super::stdio::Stdio;
use super::trap_shell::TrapShell;
use super::worker;
use crate::exit_report::{self, bash};
use crate::program::{
    cannot_write_script, embedded_job, no_interpreter, not_on_path, spawn_failed,
};
use crate::{ExitReport, JobSpec, Outcome, Program, Setup};

/// Where programs are looked for when a job has no `PATH` at all.
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

pub struct Prepared {
    path: PathBuf,
    argv: Vec<String>,
    support: Support,
    report: Option<ReportFile>,
}

/// What has to exist while the command runs.
enum Support {
    None,
    ScriptFile(PathBuf),
    Shell(TrapShell),
    /// The shell was started ahead.
    WaitingShell,
    Embedded(Box<EmbeddedJob>, SandboxLevel),
}

impl Prepared {
    pub fn new(spec: &JobSpec, setup: &Setup) -> Result<Self, Outcome> {
        let reports = match &spec.program {
            Program::Process { .. } | Program::Ssh(_) => false,
            Program::Script { reports, .. } => *reports,
            Program::Shell { .. } | Program::Embedded { .. } => true,
        };
        let report = reports
            .then(ReportFile::new)
            .transpose()
            .map_err(|error| spawn_failed(error.to_string()))?;
        match &spec.program {
            Program::Embedded { code, args } => {
                let job = embedded_job(code, args, spec, setup);
                Ok(Self {
                    path: PathBuf::new(),
                    argv: Vec::new(),
                    support: Support::Embedded(Box::new(job), setup.profile.level),
                    report,
                })
            }
            Program::Process { executable, args } => {
                let path = locate(executable, spec)
                    .ok_or_else(|| not_on_path(&spec.secrets.mask(executable)))?;
                Ok(Self {
                    path,
                    argv: [executable].into_iter().chain(args).cloned().collect(),
                    support: Support::None,
                    report,
                })
            }
            Program::Script { interpreters, options, file_name, text, args, .. } => {
                let found = interpreters.iter().find_map(|name| {
                    Some((name, locate(name, spec).filter(|path| path.exists())?))
                });
                let (name, path) = found.ok_or_else(|| no_interpreter(&interpreters[0]))?;
                let script = setup.profile.scripts_inside().join(file_name);
                let script_argument = script.to_string_lossy().into_owned();
                let argv = [name]
                    .into_iter()
                    .chain(options)
                    .chain([&script_argument])
                    .chain(args)
                    .cloned()
                    .collect();
                let prepared =
                    Self { path, argv, support: Support::ScriptFile(script.clone()), report };
                let file = runward_os::private_file().write(true).create_new(true).open(&script);
                file.and_then(|mut file| file.write_all(text.as_bytes()))
                    .map_err(cannot_write_script)?;
                Ok(prepared)
            }
            Program::Ssh(_) => unreachable!("the service runs `ssh` itself"),
            Program::Shell { path, command, .. } => {
                let (call, argv) = TrapShell::new(path, command, spec)
                    .map_err(|error| spawn_failed(format!("cannot prepare the shell: {error}")))?;
                Ok(Self { path: path.clone(), argv, support: Support::Shell(call), report })
            }
        }
    }

    pub fn of_waiting_shell(report: ReportFile) -> Self {
        let support = Support::WaitingShell;
        Self { path: PathBuf::new(), argv: Vec::new(), support, report: Some(report) }
    }

    /// # Safety
    ///
    /// It forks, so the process must have only one thread, and no signal handler.
    pub unsafe fn spawn(&self, spec: &JobSpec, stdio: &Stdio) -> Result<Pid, Outcome> {
        if let (Support::Embedded(job, level), Some(report)) = (&self.support, &self.report) {
            // SAFETY: by this function's contract.
            return unsafe { worker::fork((**job).clone(), *level, stdio, report) }
                .map_err(|error| spawn_failed(format!("cannot make a process: {error}")));
        }
        let report = self.report.as_ref().map(|report| (report.descriptor(), REPORT_DESCRIPTOR));
        let shell = if let Support::Shell(shell) = &self.support { Some(shell) } else { None };
        let own_env = || spec.env.iter().map(|(name, value)| [name, "=", value].concat()).collect();
        let command = Command {
            path: &self.path,
            argv: &self.argv,
            env: &shell.and_then(|shell| shell.environment(spec)).unwrap_or_else(own_env),
            cwd: &spec.cwd,
            stdio,
            descriptors: &Vec::from_iter(
                report.into_iter().chain(shell.map(TrapShell::descriptor)),
            ),
        };
        // SAFETY: by this function's contract.
        unsafe { spawn(&command) }.map_err(|error| match error {
            SpawnError::Prepare(error) => spawn_failed(format!("cannot make a process: {error}")),
            SpawnError::EnterDirectory(error) => {
                spawn_failed(format!("cannot enter {}: {error}", spec.cwd.display()))
            }
            SpawnError::Execute(error) => self.explain(&error),
        })
    }

    /// The state of a command that did not end by itself is not kept.
    pub fn exit_report(&self, spec: &JobSpec, exited: bool) -> Option<ExitReport> {
        exit_report::read(&self.report.as_ref()?.0, spec, exited, |bytes| match self.support {
            Support::Shell(_) | Support::WaitingShell => {
                bash::parse_report(bytes, &spec.env, spec).filter(|_| exited)
            }
            _ => exit_report::parse_worker_report(bytes),
        })
    }

    /// Whether the job's shell gave its process to the last program of its line.
    pub fn shell_was_replaced(&self) -> bool {
        let (Support::WaitingShell, Some(ReportFile(file))) = (&self.support, &self.report) else {
            return false;
        };
        let mut end = [0; bash::REPLACED.len()];
        let start = file.metadata().ok().and_then(|it| it.len().checked_sub(end.len() as u64));
        start.is_some_and(|start| file.read_exact_at(&mut end, start).is_ok())
            && end == bash::REPLACED
    }

    fn explain(&self, error: &io::Error) -> Outcome {
        let name = &self.argv[0];
        match Errno::from_io_error(error) {
            Some(Errno::NOEXEC) => Outcome::not_started(
                FailureKind::UnsupportedExecutableType,
                format!(
                    "`{name}` is not a program for this machine and has no #! line; name its interpreter"
                ),
            ),
            Some(Errno::NOENT) if self.path.exists() => Outcome::not_started(
                FailureKind::InterpreterUnavailable,
                format!(
                    "the interpreter that `{name}` asks for is missing; check its #! line, and for CRLF line ends"
                ),
            ),
            Some(Errno::TOOBIG) => spawn_failed(format!(
                "the arguments are more than the system allows ({MAX_EXEC_STRING_BYTES} bytes each, and usually 2 MiB in all); use stdin or run_script"
            )),
            _ => spawn_failed(format!("cannot run `{name}`: {error}")),
        }
    }
}

impl Drop for Prepared {
    fn drop(&mut self) {
        if let Support::ScriptFile(path) = &self.support {
            let _ = std::fs::remove_file(path);
        }
    }
}

/// An image has shells of its own, and a command may have installed bash since the last job.
pub fn with_own_shell(mut spec: Box<JobSpec>, setup: &Setup) -> Box<JobSpec> {
    if let (Program::Shell { path, .. }, Some(_)) = (&mut spec.program, setup.profile.image()) {
        let mut all = ["/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash"].into_iter();
        *path = all.find(|bash| Path::new(bash).is_file()).unwrap_or("/bin/sh").into();
    }
    spec
}

/// Looks along the job's own `PATH`, as a shell in the job's directory would.
fn locate(name: &str, spec: &JobSpec) -> Option<PathBuf> {
    if name.contains('/') {
        return Some(spec.cwd.join(name));
    }
    let runnable =
        |path: &Path| rustix::fs::access(path, Access::EXEC_OK).is_ok() && path.is_file();
    let search_path = spec.env.get("PATH").map_or(DEFAULT_PATH, String::as_str);
    search_path
        .split(':')
        .map(|directory| spec.cwd.join(directory).join(name))
        .find(|path| runnable(path))
}
