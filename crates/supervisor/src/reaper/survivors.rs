//! Describes the processes that outlive a command.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use runward_protocol::{BackgroundProcess, Stream};
use rustix::process::{Pid, getpid};

use super::stdio::Stdio;
use crate::Setup;
use crate::tree::{self, Process};

const MAX_LABEL_BYTES: usize = 120;
const MAX_LISTED: usize = 32;

pub struct Survivors {
    /// The device and inode of the job's stdout and stderr, and the log that each is stored in.
    streams: [(Option<(u64, u64)>, PathBuf); 2],
}

impl Survivors {
    pub fn new(job_id: &str, stdio: &Stdio, setup: &Setup) -> Self {
        let streams = Stream::BOTH.map(|stream| {
            let identity = rustix::fs::fstat(stdio.descriptors()[1 + stream.index()]).ok();
            let log = setup.log_dir.join(runward_output::file_name(job_id, stream));
            (identity.map(|stat| (stat.st_dev, stat.st_ino)), log)
        });
        Self { streams }
    }

    /// One entry for each process that has lost its parent, standing for all below it.
    pub fn list(&self) -> Vec<BackgroundProcess> {
        let mut all = tree::descendants(|_| false);
        all.retain(|process| !process.zombie);
        let tops = all.iter().filter(|process| process.parent == Some(getpid())).take(MAX_LISTED);
        tops.map(|top| {
            let mut shown = top;
            // A subshell is a copy of the shell, and only its child says what it is doing.
            while let Some(child) = children(&all, shown).next().filter(|_| !shown.has_execed) {
                shown = child;
            }
            let log = self.log(shown.pid).to_string_lossy().into_owned();
            BackgroundProcess {
                pid: top.pid.as_raw_pid().cast_unsigned(),
                label: label(shown),
                log,
            }
        })
        .collect()
    }

    fn log(&self, pid: Pid) -> PathBuf {
        let destination = |descriptor: u8| {
            let link = format!("/proc/{pid}/fd/{descriptor}");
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
    all.iter().filter(move |process| process.parent == parent)
}

fn label(process: &Process) -> String {
    // A subshell's arguments are the whole command line of the job.
    let source = if process.has_execed { "cmdline" } else { "comm" };
    let raw = std::fs::read(format!("/proc/{}/{source}", process.pid)).unwrap_or_default();
    let text = String::from_utf8_lossy(&raw).replace(char::is_control, " ");
    text[..text.floor_char_boundary(MAX_LABEL_BYTES)].trim_end().to_owned()
}
