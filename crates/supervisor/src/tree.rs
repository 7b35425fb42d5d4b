//! Finds and signals the processes below this one, from `/proc`.

use std::collections::HashMap;

use rustix::process::{
    Pid, PidfdFlags, Signal, getpid, kill_process, pidfd_open, pidfd_send_signal,
};

/// The kernel's flag for a process that has forked and not yet started a program.
const PF_FORKNOEXEC: u64 = 0x40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process {
    pub pid: Pid,
    pub parent: Option<Pid>,
    /// It is running, or waiting for the disk.
    pub busy: bool,
    pub zombie: bool,
    pub has_execed: bool,
    start_time: u64,
}

impl Process {
    fn read(pid: Pid) -> Option<Self> {
        let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
        // The name before these fields is the process's own choice, and may hold anything.
        let after_name = &stat[stat.iter().rposition(|byte| *byte == b')')? + 1..];
        let fields: Vec<&str> =
            str::from_utf8(after_name).ok()?.split_ascii_whitespace().take(20).collect();
        let [state, parent, _, _, _, _, flags, .., threads, _, start_time] = fields[..] else {
            return None;
        };
        Some(Self {
            pid,
            parent: Pid::from_raw(parent.parse().ok()?),
            busy: matches!(state, "R" | "D"),
            zombie: state == "Z" && threads == "1",
            has_execed: flags.parse::<u64>().ok()? & PF_FORKNOEXEC == 0,
            start_time: start_time.parse().ok()?,
        })
    }

    /// Does nothing if the process is gone, even if another has its pid by now.
    pub fn signal(&self, signal: Signal) {
        let handle = pidfd_open(self.pid, PidfdFlags::empty());
        if Self::read(self.pid).is_some_and(|now| now.start_time == self.start_time) {
            let _ = match handle {
                Ok(handle) => pidfd_send_signal(handle, signal),
                Err(_) => kill_process(self.pid, signal),
            };
        }
    }
}

/// Parents come before their children. A process that `skip` accepts is left out with all below it.
pub fn descendants(skip: impl Fn(Pid) -> bool) -> Vec<Process> {
    let mut children: HashMap<Option<Pid>, Vec<Process>> = HashMap::new();
    for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        let pid =
            entry.file_name().to_str().and_then(|name| name.parse().ok()).and_then(Pid::from_raw);
        if let Some(process) = pid.filter(|pid| !skip(*pid)).and_then(Process::read) {
            children.entry(process.parent).or_default().push(process);
        }
    }
    let mut found = children.remove(&Some(getpid())).unwrap_or_default();
    let mut visited = 0;
    while let Some(parent) = found.get(visited) {
        found.extend(children.remove(&Some(parent.pid)).unwrap_or_default());
        visited += 1;
    }
    found
}

/// Sends SIGKILL to every descendant that `skip` leaves, and says whether there was one.
pub fn kill_descendants(skip: impl Fn(Pid) -> bool) -> bool {
    let found = descendants(skip);
    found.iter().for_each(|process| process.signal(Signal::KILL));
    !found.is_empty()
}
