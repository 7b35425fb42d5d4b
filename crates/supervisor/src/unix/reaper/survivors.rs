//! Describes the processes that outlive a command.

use std::path::{Path, PathBuf};

use runward_output::Secrets;
use runward_protocol::{BackgroundProcess, Stream};
use rustix::process::{Pid, getpid};

use super::stdio::Stdio;
use crate::JobSpec;
use crate::program::{self, MAX_LISTED};
use crate::unix::os::{self, Processes};
use crate::unix::tree::{FileKind, Process, Snapshot};

pub struct Survivors<'a> {
    /// The identities of the job's stdout and stderr, and the log that each is stored in.
    streams: [(Option<(u64, u64)>, PathBuf); 2],
    secrets: &'a Secrets,
}

impl<'a> Survivors<'a> {
    pub fn new(spec: &'a JobSpec, stdio: &Stdio, log_dir: &Path) -> Self {
        let streams = Stream::BOTH.map(|stream| {
            let identity = os::identity(stdio.descriptors()[1 + stream.index()]);
            let log = log_dir.join(runward_output::file_name(&spec.job_id, stream));
            (identity, log)
        });
        Self { streams, secrets: &spec.secrets }
    }

    /// One entry for each process that has lost its parent, standing for all below it.
    pub fn list(&self, mut processes: Snapshot) -> Vec<BackgroundProcess> {
        let branches = processes.take_branches(getpid());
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
        let source = if process.has_execed { Processes::arguments } else { Processes::name };
        let raw = source(&Processes::own(), process.pid);
        program::label(&String::from_utf8_lossy(&raw).replace('\0', " "), self.secrets)
    }

    fn log(&self, pid: Pid) -> PathBuf {
        let destination = |descriptor| {
            let Some(file) = Processes::own().open_file(pid, descriptor) else {
                return Some(self.streams[0].1.clone());
            };
            let stream = self.streams.iter().find(|(identity, _)| *identity == Some(file.identity));
            match (stream, file.kind) {
                (Some((_, log)), _) => Some(log.clone()),
                (None, FileKind::Regular(path)) => Some(path),
                // It leads to another of the job's processes.
                (None, FileKind::Pipe) => Some(self.streams[0].1.clone()),
                (None, FileKind::Device) => None,
            }
        };
        destination(1).or_else(|| destination(2)).unwrap_or_else(|| "/dev/null".into())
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

pub fn listening_ports(processes: &[Process]) -> Vec<u16> {
    let mut ports = Processes::own().listening_ports(processes);
    ports.sort_unstable();
    ports.dedup();
    ports
}
