//! Finds the processes of a supervisor that does not answer.
//!
//! A stored pid could be stale. The socket's peer credentials and the lock's owner both name the server that started
//! the supervisor. But only the supervisor and its init have the lock file open, so that identifies them.

use std::fs::File;
use std::os::fd::AsFd;
use std::path::Path;

use rustix::process::Signal;

use super::launch::ARGUMENTS;
use super::os::{self, Processes};
use super::tree::Process;

pub struct LockHolders {
    /// The supervisor, or its init if that has outlived it.
    topmost: Vec<Process>,
    /// Their children. A confined init hides its descriptors from its own user, and is found only as one of these.
    children: Vec<Process>,
}

impl LockHolders {
    pub fn find(lock: &Path) -> Self {
        let lock = File::open(lock).ok();
        let identity = lock.as_ref().and_then(|lock| os::identity(lock.as_fd()));
        let (processes, arguments) = (Processes::own(), ARGUMENTS.join("\0") + "\0");
        let candidates = processes.all().into_iter();
        let ours: Vec<Process> = candidates
            .filter(|pid| processes.arguments(*pid) == arguments.as_bytes())
            .filter_map(|pid| processes.process(pid))
            .collect();
        // Read after `process`, whose start time then keeps a signal from any later process with the same pid.
        let holds_lock = |process: &&Process| {
            let open = processes.descriptors(process.pid).into_iter();
            open.filter_map(|descriptor| processes.open_file(process.pid, descriptor))
                .any(|file| Some(file.identity) == identity)
        };
        let is_child_of = |parents: &[Process], process: &Process| {
            parents.iter().any(|parent| process.parent == Some(parent.pid))
        };
        let holders: Vec<Process> = ours.iter().filter(holds_lock).copied().collect();
        let topmost: Vec<Process> =
            holders.iter().filter(|holder| !is_child_of(&holders, holder)).copied().collect();
        let children = ours.into_iter().filter(|process| is_child_of(&topmost, process)).collect();
        Self { topmost, children }
    }

    /// Whether one of them is running, or waiting for the disk.
    pub fn are_busy(&self) -> bool {
        self.topmost.iter().chain(&self.children).any(|process| process.busy)
    }

    pub fn resume(&self) {
        let all = self.topmost.iter().chain(&self.children);
        all.for_each(|process| os::signal(process, &[Signal::CONT]));
    }

    /// The processes below see the end of their sockets, and end the jobs.
    pub fn kill(&self) {
        self.topmost.iter().for_each(|process| os::signal(process, &[Signal::KILL]));
    }
}
