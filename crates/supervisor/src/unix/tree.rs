//! Finds and signals trees of processes.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, getpid, wait};

use super::os::{self, Processes};

pub const SWEEP_INTERVAL: Duration = Duration::from_millis(20);
/// A process that we may not signal, or that is stuck in the kernel, is given up on after this many.
pub const SWEEP_ROUNDS: usize = 250;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process {
    pub pid: Pid,
    pub parent: Option<Pid>,
    /// It is running, or waiting for the disk.
    pub busy: bool,
    pub zombie: bool,
    pub has_execed: bool,
    pub resident_bytes: u64,
    /// Tells it from a later process with the same pid.
    #[cfg(target_os = "linux")]
    pub start_time: u64,
}

/// A process that is blocked until input comes.
pub struct Reader {
    pub pid: Pid,
    /// It is in `poll` or the like, and other events would wake it too.
    pub waits_for_more: bool,
}

/// What one of a process's descriptors leads to.
pub struct OpenFile {
    pub identity: (u64, u64),
    pub kind: FileKind,
}

pub enum FileKind {
    Regular(PathBuf),
    /// Or a socket.
    Pipe,
    Device,
}

/// Processes at one moment, by parent.
pub struct Snapshot(HashMap<Option<Pid>, Vec<Process>>);

impl FromIterator<Process> for Snapshot {
    fn from_iter<T: IntoIterator<Item = Process>>(processes: T) -> Self {
        let mut children: HashMap<_, Vec<_>> = HashMap::new();
        for process in processes {
            children.entry(process.parent).or_default().push(process);
        }
        Self(children)
    }
}

impl Snapshot {
    /// Has at least all that is below this process.
    pub fn own() -> Self {
        Processes::own().snapshot(&[getpid()], |_| false)
    }

    /// Takes out all that is below `root`, parents before their children.
    pub fn take_descendants(&mut self, root: Pid) -> Vec<Process> {
        let mut found = self.0.remove(&Some(root)).unwrap_or_default();
        let mut visited = 0;
        while let Some(parent) = found.get(visited) {
            found.extend(self.0.remove(&Some(parent.pid)).unwrap_or_default());
            visited += 1;
        }
        found
    }

    /// Takes out the children of `parent`, each with all that is below it.
    pub fn take_branches(&mut self, parent: Pid) -> Vec<Vec<Process>> {
        let tops = self.0.remove(&Some(parent)).unwrap_or_default();
        tops.into_iter().map(|top| [vec![top], self.take_descendants(top.pid)].concat()).collect()
    }
}

/// Sends each signal to every descendant of ours, and says whether there was one.
pub fn signal_descendants(signals: &[Signal]) -> bool {
    signal_below(&[getpid()], signals, |_| false)
}

/// Like [`signal_descendants`], for all below `roots` that `skip` leaves.
pub fn signal_below(roots: &[Pid], signals: &[Signal], skip: impl Fn(Pid) -> bool) -> bool {
    let mut all = Processes::own().snapshot(roots, skip);
    let found: Vec<Process> = roots.iter().flat_map(|root| all.take_descendants(*root)).collect();
    found.iter().for_each(|process| os::signal(process, signals));
    !found.is_empty()
}

/// Whether a process that has no child left still has descendants.
pub fn has_orphans() -> bool {
    // One that forks and exits while we look is missed, but its child is there for the second look.
    !os::ADOPTS_ORPHANS && (0..2).any(|_| !Snapshot::own().take_descendants(getpid()).is_empty())
}

/// For a process that is about to leave.
pub fn kill_descendants() {
    for _ in 0..SWEEP_ROUNDS {
        if !signal_descendants(&[Signal::KILL]) {
            return;
        }
        std::thread::sleep(SWEEP_INTERVAL);
        while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
    }
}
