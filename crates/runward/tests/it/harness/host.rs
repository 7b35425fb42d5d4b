//! A user's directories, and the processes that were started for that user.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::wait_until;
use super::watchdog::Watchdog;

pub const RUNWARD: &str = env!("CARGO_BIN_EXE_runward");

/// Only a hung test keeps its host this long.
const MAX_LIFETIME: Duration = Duration::from_secs(600);

/// Dropping it ends every server, supervisor and job that belongs to it. So does reaching [`MAX_LIFETIME`].
pub struct Host {
    _watchdog: Watchdog,
    _directory: TempDir,
    pub root: PathBuf,
    pub home: PathBuf,
    pub workspace: PathBuf,
    pub state: PathBuf,
    pub config: PathBuf,
}

#[derive(Debug)]
pub struct Process {
    pub pid: Pid,
    /// The kernel's short name for it, such as `runward-super`.
    pub name: String,
    /// Its arguments, joined by spaces.
    pub command: String,
}

impl Process {
    pub fn signal(&self, signal: Signal) {
        let _ = kill_process(self.pid, signal);
    }
}

impl Host {
    pub fn new() -> Self {
        Self::within(&std::env::temp_dir())
    }

    pub fn within(parent: &Path) -> Self {
        Self::with_lifetime(parent, MAX_LIFETIME)
    }

    fn with_lifetime(parent: &Path, lifetime: Duration) -> Self {
        let directory = tempfile::tempdir_in(parent).unwrap();
        let root = directory.path().canonicalize().unwrap();
        let [home, workspace, state, config] =
            ["home", "workspace", "state", "config.toml"].map(|name| root.join(name));
        [&home, &workspace].into_iter().for_each(|path| std::fs::create_dir(path).unwrap());
        std::fs::write(&config, "").unwrap();
        let watched = root.clone();
        let _watchdog = Watchdog::new(lifetime, move || kill_processes_of(&watched));
        Self { _watchdog, _directory: directory, root, home, workspace, state, config }
    }

    /// Any program, in the workspace, with an environment that leads runward to this host's directories.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", &self.home);
        command.env("RUNWARD_STATE_DIR", &self.state).env("RUNWARD_CONFIG", &self.config);
        command.current_dir(&self.workspace).stdin(Stdio::null());
        command
    }

    pub fn runward(&self, args: &[&str]) -> Command {
        let mut command = self.program(RUNWARD);
        command.args(args);
        command
    }

    /// The live processes whose environment names one of this host's directories, which no other test's does.
    pub fn processes(&self) -> Vec<Process> {
        processes_of(&self.root)
    }

    /// How many of its processes have exactly this command line.
    pub fn count(&self, command: &str) -> usize {
        self.processes().iter().filter(|process| process.command == command).count()
    }

    pub fn supervisors(&self) -> Vec<Process> {
        self.processes().into_iter().filter(|process| process.name == "runward-super").collect()
    }

    pub fn kill_everything(&self) {
        kill_processes_of(&self.root);
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.kill_everything();
    }
}

fn processes_of(root: &Path) -> Vec<Process> {
    let marker = format!("{}/", root.display());
    let read = |pid: Pid, file: &str| {
        Some(
            String::from_utf8_lossy(&std::fs::read(format!("/proc/{pid}/{file}")).ok()?)
                .replace('\0', " "),
        )
    };
    let pids = std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter_map(Pid::from_raw)
        .filter(|pid| read(*pid, "environ").is_some_and(|environ| environ.contains(&marker)))
        .filter_map(|pid| {
            Some(Process {
                pid,
                name: read(pid, "comm")?.trim().into(),
                command: read(pid, "cmdline")?.trim().into(),
            })
        })
        .collect()
}

fn kill_processes_of(root: &Path) {
    wait_until("the test's processes to end", || {
        let left = processes_of(root);
        left.iter().for_each(|process| process.signal(Signal::KILL));
        left.is_empty()
    });
}

#[test]
#[cfg(target_os = "linux")]
#[should_panic(expected = "ran out of time")]
fn a_test_that_waits_too_long_is_woken_and_fails() {
    let host = Host::with_lifetime(&std::env::temp_dir(), Duration::from_secs(2));
    // Its end and the end of its output are both waited for. If the watchdog fails, so does this assertion.
    assert!(!host.program("sleep").arg("30").output().unwrap().status.success());
}
