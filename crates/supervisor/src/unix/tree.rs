//! Finds and signals processes, from a `/proc`.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use rustix::process::{
    Pid, PidfdFlags, Signal, getpid, kill_process, pidfd_open, pidfd_send_signal,
};

/// The kernel's flag for a process that has forked and not yet started a program.
const PF_FORKNOEXEC: u64 = 0x40;
const TCP_LISTEN: &str = "0A";

/// A mount of the proc file system. The service reads the sandbox's, where pids are the sandbox's own.
#[derive(Clone, Copy)]
pub struct ProcFs<'a>(pub &'a Path);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process {
    pub pid: Pid,
    pub parent: Option<Pid>,
    /// It is running, or waiting for the disk.
    pub busy: bool,
    pub zombie: bool,
    pub has_execed: bool,
    pub resident_pages: u64,
    start_time: u64,
}

pub struct TcpSocket {
    pub inode: u64,
    pub local_port: u16,
    pub listening: bool,
}

/// Every process at one moment, by parent.
pub struct Snapshot(HashMap<Option<Pid>, Vec<Process>>);

impl ProcFs<'_> {
    pub fn own() -> Self {
        Self(Path::new("/proc"))
    }

    pub fn file(self, pid: Pid, name: &str) -> PathBuf {
        self.0.join(format!("{pid}/{name}"))
    }

    fn process(self, pid: Pid) -> Option<Process> {
        let stat = std::fs::read(self.file(pid, "stat")).ok()?;
        // The name before these fields is the process's own choice, and may hold anything.
        let after_name = &stat[stat.iter().rposition(|byte| *byte == b')')? + 1..];
        let fields: Vec<&str> =
            str::from_utf8(after_name).ok()?.split_ascii_whitespace().take(22).collect();
        let [state, parent, _, _, _, _, flags, .., threads, _, start_time, _, resident] =
            fields[..]
        else {
            return None;
        };
        Some(Process {
            pid,
            parent: Pid::from_raw(parent.parse().ok()?),
            busy: matches!(state, "R" | "D"),
            zombie: state == "Z" && threads == "1",
            has_execed: flags.parse::<u64>().ok()? & PF_FORKNOEXEC == 0,
            resident_pages: resident.parse().ok()?,
            start_time: start_time.parse().ok()?,
        })
    }

    /// A process that `skip` accepts is left out, and so are all below it.
    pub fn snapshot(self, skip: impl Fn(Pid) -> bool) -> Snapshot {
        let mut children: HashMap<_, Vec<_>> = HashMap::new();
        for entry in std::fs::read_dir(self.0).into_iter().flatten().flatten() {
            let pid = entry
                .file_name()
                .to_str()
                .and_then(|name| name.parse().ok())
                .and_then(Pid::from_raw);
            if let Some(process) = pid.filter(|pid| !skip(*pid)).and_then(|pid| self.process(pid)) {
                children.entry(process.parent).or_default().push(process);
            }
        }
        Snapshot(children)
    }

    /// Those of the network namespace that `pid` is in.
    pub fn tcp_sockets(self, pid: Pid) -> Vec<TcpSocket> {
        let tables = ["net/tcp", "net/tcp6"]
            .map(|table| std::fs::read_to_string(self.file(pid, table)).unwrap_or_default());
        let sockets = tables.iter().flat_map(|table| table.lines()).filter_map(|line| {
            let [_, local, _, state, _, _, _, _, _, inode, ..] =
                line.split_ascii_whitespace().collect::<Vec<_>>()[..]
            else {
                return None;
            };
            let local_port = u16::from_str_radix(local.rsplit_once(':')?.1, 16).ok()?;
            Some(TcpSocket {
                inode: inode.parse().ok()?,
                local_port,
                listening: state == TCP_LISTEN,
            })
        });
        sockets.collect()
    }

    pub fn socket_inodes(self, processes: &[Process]) -> HashSet<u64> {
        let descriptors = processes
            .iter()
            .filter_map(|process| std::fs::read_dir(self.file(process.pid, "fd")).ok())
            .flatten()
            .flatten();
        let targets =
            descriptors.filter_map(|descriptor| std::fs::read_link(descriptor.path()).ok());
        targets
            .filter_map(|target| {
                target.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
            })
            .collect()
    }
}

impl Snapshot {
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

/// Sends each signal to every descendant of ours that `skip` leaves, and says whether there was one.
pub fn signal_descendants(signals: &[Signal], skip: impl Fn(Pid) -> bool) -> bool {
    let found = ProcFs::own().snapshot(skip).take_descendants(getpid());
    for process in &found {
        let handle = pidfd_open(process.pid, PidfdFlags::empty());
        // Another process may have its pid by now.
        if ProcFs::own()
            .process(process.pid)
            .is_some_and(|now| now.start_time == process.start_time)
        {
            for signal in signals {
                let _ = match &handle {
                    Ok(handle) => pidfd_send_signal(handle, *signal),
                    Err(_) => kill_process(process.pid, *signal),
                };
            }
        }
    }
    !found.is_empty()
}
