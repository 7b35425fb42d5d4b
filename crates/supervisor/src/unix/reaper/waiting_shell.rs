//! A bash that has started, and waits for its line.
//!
//! bash_hook.c is preloaded to make it wait. The line then runs exactly as the argument of `bash -c` would, and is in
//! no process's arguments. Starting bash is most of a short command's time, so a reaper whose last two shells were
//! started alike starts the next one ahead.
#![allow(unsafe_code)]

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use runward_protocol::Env;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use super::report::ReportFile;
use super::spawn::{Command, spawn};
use super::stdio::Stdio;
use crate::exit_report::bash;
use crate::{JobSpec, Program, Stdin};

/// Empty where libraries cannot be preloaded.
const HOOK: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/bash_hook.so"));
// bash_hook.c has the same numbers and path.
const LIBRARY: RawFd = 125;
const ORDERS: RawFd = 126;
const REPORT: RawFd = 127;
const WAIT_PATH: &str = "/dev/null/runward";

/// For a shell to start, and to take its line. Only one that is stopped or stuck needs so long.
const TIMEOUT: Duration = Duration::from_secs(10);

/// All that a shell is given before its line. It serves only a job whose recipe is equal.
#[derive(Clone, PartialEq)]
pub struct Recipe {
    path: PathBuf,
    env: Env,
    cwd: PathBuf,
    /// The directory's device, inode and mode. A shell that waits in it keeps the inode from being used again.
    cwd_identity: (u64, u64, u32),
    stdin: Stdin,
}

impl Recipe {
    /// `None` for a job that no waiting shell can run.
    pub fn of(spec: &JobSpec) -> Option<Self> {
        let Program::Shell { path, .. } = &spec.program else { return None };
        if HOOK.is_empty() || !path.ends_with("bash") {
            return None;
        }
        let cwd = std::fs::metadata(&spec.cwd).ok()?;
        Some(Self {
            path: path.clone(),
            env: spec.env.clone(),
            cwd: spec.cwd.clone(),
            cwd_identity: (cwd.dev(), cwd.ino(), cwd.mode()),
            stdin: spec.stdin,
        })
    }

    /// `None` if such a shell must not exist outside a job.
    pub fn to_start_ahead(spec: &JobSpec) -> Option<Self> {
        // These make bash load a session's own code as it starts, which would then run as nobody's job.
        let loads_code = |name: &String| name.starts_with("LD_") || name == "GCONV_PATH";
        // A call's own variables may be passwords, and a reaper has only one terminal.
        let may_wait = spec.transient.is_empty()
            && spec.stdin != Stdin::Terminal
            && spec.access.unlocked.is_nothing()
            && !spec.env.keys().any(loads_code);
        may_wait.then(|| Self::of(spec))?
    }

    /// The hook takes its own variable away, and expects it last.
    fn environment(&self) -> Vec<String> {
        let preload = match self.env.get("LD_PRELOAD") {
            // The user's libraries come first, since they pass calls on and ours does not.
            Some(own) => format!("LD_PRELOAD={own}:/dev/fd/{LIBRARY}"),
            None => format!("LD_PRELOAD=/dev/fd/{LIBRARY}"),
        };
        bash::starting_variables(&self.env)
            .chain([format!("BASH_ENV={WAIT_PATH}"), preload])
            .collect()
    }
}

pub struct WaitingShell {
    pub recipe: Recipe,
    pub stdio: Stdio,
    report: ReportFile,
    orders: UnixStream,
    process: KilledOnDrop,
}

struct KilledOnDrop(Pid);

impl Drop for KilledOnDrop {
    fn drop(&mut self) {
        let _ = kill_process(self.0, Signal::KILL);
        let _ = waitpid(Some(self.0), WaitOptions::empty());
    }
}

impl WaitingShell {
    /// `None` if that fails. Starting the job in the other way then says why.
    ///
    /// # Safety
    ///
    /// It forks, so the process must have only one thread, and no signal handler.
    pub unsafe fn start(recipe: Recipe) -> Option<Self> {
        let (stdio, report) = (Stdio::open(recipe.stdin).ok()?, ReportFile::new().ok()?);
        let mut library = runward_os::nameless_file().ok()?;
        library.write_all(HOOK).ok()?;
        let (orders, its_orders) = UnixStream::pair().ok()?;
        orders.set_read_timeout(Some(TIMEOUT)).ok()?;
        orders.set_write_timeout(Some(TIMEOUT)).ok()?;
        let own = [
            (library.as_fd(), LIBRARY),
            (its_orders.as_fd(), ORDERS),
            (report.descriptor(), REPORT),
        ];
        let command = Command {
            path: &recipe.path,
            argv: &bash::argv(":"),
            env: &recipe.environment(),
            cwd: &recipe.cwd,
            stdio: &stdio,
            descriptors: &own,
        };
        // SAFETY: by this function's contract.
        let process = KilledOnDrop(unsafe { spawn(&command) }.ok()?);
        Some(Self { recipe, stdio, report, orders, process })
    }

    /// Waits until it has started. `None` if it could not load the hook, or another job has stopped or killed it.
    pub fn ready(mut self) -> Option<Self> {
        self.orders.read_exact(&mut [0]).ok()?;
        match waitpid(Some(self.process.0), WaitOptions::NOHANG | WaitOptions::UNTRACED) {
            Ok(None) => return Some(self),
            Ok(Some((_, status))) if status.stopped() => {}
            // Its pid is no longer ours to signal.
            _ => std::mem::forget(self.process),
        }
        None
    }

    /// From here on the process is the job's. If it cannot be given the whole line, it runs none of it.
    pub fn run(mut self, spec: &JobSpec) -> io::Result<(Pid, Stdio, ReportFile)> {
        let Program::Shell { command, definitions, .. } = &spec.program else {
            unreachable!("only a shell's job has a recipe")
        };
        let script = bash::restoring_script(spec);
        let header = [command.len(), script.len(), definitions.is_some().into()];
        let header = header.map(|field| u32::try_from(field).expect("a frame is under 4 GiB"));
        let header = header.map(u32::to_ne_bytes).concat();
        self.orders.write_all(&[&header, command.as_bytes(), script.as_bytes()].concat())?;
        let pid = self.process.0;
        std::mem::forget(self.process);
        Ok((pid, self.stdio, self.report))
    }
}
