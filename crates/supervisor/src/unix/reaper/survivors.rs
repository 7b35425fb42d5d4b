//! Describes the processes that outlive a command.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use runward_output::Secrets;
use runward_protocol::{BackgroundProcess, Stream};
use rustix::process::{Pid, getpid};

use super::stdio::Stdio;
use crate::JobSpec;
use crate::program::{self, MAX_LISTED};
use crate::unix::tree::{ProcFs, Process};

pub struct Survivors<'a> {
    /// The device and inode of the job's stdout and stderr, and the log that each is stored in.
    streams: [(Option<(u64, u64)>, PathBuf); 2],
    secrets: &'a Secrets,
}

impl<'a> Survivors<'a> {
    pub fn new(spec: &'a JobSpec, stdio: &Stdio, log_dir: &Path) -> Self {
        let streams = Stream::BOTH.map(|stream| {
            let identity = rustix::fs::fstat(stdio.descriptors()[1 + stream.index()]).ok();
            let log = log_dir.join(runward_output::file_name(&spec.job_id, stream));
            (identity.map(|stat| (stat.st_dev, stat.st_ino)), log)
        });
        Self { streams, secrets: &spec.secrets }
    }

    /// One entry for each process that has lost its parent, standing for all below it.
    pub fn list(&self) -> Vec<BackgroundProcess> {
        let branches = ProcFs::own().snapshot(|_| false).take_branches(getpid());
        let live = branches.iter().filter(|branch| !branch[0].zombie).take(MAX_LISTED);
        live.map(|branch| {
            let mut shown = &branch[0];
            // A subshell is a copy of the shell, and only its child says what it is doing.
            while let Some(child) = children(branch, shown).next().filter(|_| !shown.has_execed) {
                shown = child;
            }
            BackgroundProcess {
                pid: branch[0].pid.as_raw_pid().cast_unsigned(),
                label: self.label(shown),
                log: self.secrets.mask(&self.log(shown.pid).to_string_lossy()).into_owned(),
                ports: listening_ports(branch),
            }
        })
        .collect()
    }

    fn label(&self, process: &Process) -> String {
        // A subshell's arguments are the whole command line of the job.
        let source = if process.has_execed { "cmdline" } else { "comm" };
        let raw = std::fs::read(ProcFs::own().file(process.pid, source)).unwrap_or_default();
        program::label(&String::from_utf8_lossy(&raw).replace('\0', " "), self.secrets)
    }

    fn log(&self, pid: Pid) -> PathBuf {
        let destination = |descriptor: &str| {
            let link = ProcFs::own().file(pid, descriptor);
            let Ok(file) = std::fs::metadata(&link) else { return Some(self.streams[0].1.clone()) };
            match self
                .streams
                .iter()
                .find(|(identity, _)| *identity == Some((file.dev(), file.ino())))
            {
                Some((_, log)) => Some(log.clone()),
                None if file.is_file() => std::fs::read_link(&link).ok(),
                // A pipe to another of the job's processes.
                None if file.rdev() == 0 => Some(self.streams[0].1.clone()),
                None => None,
            }
        };
        destination("fd/1").or_else(|| destination("fd/2")).unwrap_or_else(|| "/dev/null".into())
    }
}

/// Whether each process is at rest in a program of its own, or is a subshell waiting for one.
pub fn have_reached_their_programs(all: &[Process]) -> bool {
    all.iter().all(|process| {
        !process.busy && (process.has_execed || children(all, process).next().is_some())
    })
}

fn children<'a>(
    all: &'a [Process],
    parent: &Process,
) -> impl Iterator<Item = &'a Process> + use<'a> {
    let parent = Some(parent.pid);
    all.iter().filter(move |process| process.parent == parent && !process.zombie)
}

fn listening_ports(processes: &[Process]) -> Vec<u16> {
    let held = ProcFs::own().socket_inodes(processes);
    if held.is_empty() {
        return Vec::new();
    }
    let sockets = ProcFs::own()
        .tcp_sockets(getpid())
        .into_iter()
        .filter(|socket| socket.listening && held.contains(&socket.inode));
    let mut ports: Vec<u16> = sockets.map(|socket| socket.local_port).collect();
    ports.sort_unstable();
    ports.dedup();
    ports
}
