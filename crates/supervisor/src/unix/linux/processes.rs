//! What `/proc` says of processes.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use rustix::process::{
    Pid, PidfdFlags, Signal, getpid, kill_process, pidfd_open, pidfd_send_signal,
};

use crate::unix::tree::{FileKind, OpenFile, Process, Snapshot};

/// The kernel's flag for a process that has forked and not yet started a program.
const PF_FORKNOEXEC: u64 = 0x40;
/// More than a `stat` file can hold.
const STAT_BYTES: usize = 2048;
const TCP_LISTEN: &str = "0A";

/// A mount of the proc file system. The service reads the sandbox's, where pids are the sandbox's own.
pub struct Processes {
    path: PathBuf,
    _handle: Option<OwnedFd>,
}

struct TcpSocket {
    inode: u64,
    local_port: u16,
    listening: bool,
}

impl Processes {
    pub fn own() -> Self {
        Self { path: "/proc".into(), _handle: None }
    }

    /// What init sends the service, for [`Self::from_handles`].
    pub fn handles() -> io::Result<Vec<OwnedFd>> {
        Ok(vec![File::open("/proc")?.into()])
    }

    pub fn from_handles(handles: &mut impl Iterator<Item = OwnedFd>) -> Option<Self> {
        let handle = handles.next()?;
        let path = format!("/proc/self/fd/{}", handle.as_raw_fd()).into();
        Some(Self { path, _handle: Some(handle) })
    }

    /// Has at least all that is below `roots`. A process that `skip` accepts is left out, and so are all below it.
    pub fn snapshot(&self, _roots: &[Pid], skip: impl Fn(Pid) -> bool) -> Snapshot {
        self.all()
            .into_iter()
            .filter(|pid| !skip(*pid))
            .filter_map(|pid| self.process(pid))
            .collect()
    }

    pub fn all(&self) -> Vec<Pid> {
        self.listing().into_iter().map(|(pid, _)| pid).collect()
    }

    /// Each process in order, with the inode number of its directory. A later process with the same pid has another.
    pub(super) fn listing(&self) -> Vec<(Pid, u64)> {
        let entries = std::fs::read_dir(&self.path).into_iter().flatten().flatten();
        entries
            .filter_map(|entry| {
                Some((Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?, entry.ino()))
            })
            .collect()
    }

    pub fn descriptors(&self, pid: Pid) -> Vec<RawFd> {
        descriptors_in(&self.file(pid, "fd"))
    }

    pub fn name(&self, pid: Pid) -> Vec<u8> {
        std::fs::read(self.file(pid, "comm")).unwrap_or_default()
    }

    /// Each ends in a NUL.
    pub fn arguments(&self, pid: Pid) -> Vec<u8> {
        std::fs::read(self.file(pid, "cmdline")).unwrap_or_default()
    }

    pub fn open_file(&self, pid: Pid, descriptor: RawFd) -> Option<OpenFile> {
        let link = self.file(pid, &format!("fd/{descriptor}"));
        let file = std::fs::metadata(&link).ok()?;
        let kind = match file.rdev() {
            _ if file.is_file() => FileKind::Regular(std::fs::read_link(&link).ok()?),
            0 => FileKind::Pipe,
            _ => FileKind::Device,
        };
        Some(OpenFile { identity: (file.dev(), file.ino()), kind })
    }

    pub fn listening_ports(&self, processes: &[Process]) -> Vec<u16> {
        let held = self.socket_inodes(processes);
        if held.is_empty() {
            return Vec::new();
        }
        let sockets = self.tcp_sockets(getpid()).into_iter();
        let listening = sockets.filter(|socket| socket.listening && held.contains(&socket.inode));
        listening.map(|socket| socket.local_port).collect()
    }

    /// The last of `roots` that has a TCP socket on that local port below it.
    pub fn holder_of_port(&self, port: u16, roots: &[Pid]) -> Option<usize> {
        let mut sockets = self.tcp_sockets(*roots.first()?);
        sockets.retain(|socket| socket.local_port == port);
        let mut all = self.snapshot(roots, |_| false);
        roots.iter().rposition(|root| {
            let held = self.socket_inodes(&all.take_descendants(*root));
            sockets.iter().any(|socket| held.contains(&socket.inode))
        })
    }

    /// Its fair share of the memory that cannot be dropped and read again.
    pub fn own_bytes(&self, pid: Pid) -> Option<u64> {
        let names = ["Pss_Anon:", "Pss_Shmem:", "SwapPss:"];
        self.sum_fields(pid, "smaps_rollup", &names).map(|kibibytes| kibibytes << 10)
    }

    pub fn written_bytes(&self, pid: Pid) -> Option<u64> {
        self.sum_fields(pid, "io", &["wchar:", "write_bytes:"])
    }

    pub(super) fn file(&self, pid: Pid, name: &str) -> PathBuf {
        self.path.join(format!("{pid}/{name}"))
    }

    fn sum_fields(&self, pid: Pid, file: &str, names: &[&str]) -> Option<u64> {
        let text = std::fs::read_to_string(self.file(pid, file)).ok()?;
        let values = text.lines().filter_map(|line| {
            let mut words = line.split_ascii_whitespace();
            words.next().filter(|name| names.contains(name)).and(words.next())?.parse::<u64>().ok()
        });
        Some(values.sum())
    }

    /// `None` if it has gone, or if `pid` is a thread's.
    pub fn process(&self, pid: Pid) -> Option<Process> {
        let mut stat = [0; STAT_BYTES];
        let length = File::open(self.file(pid, "stat")).ok()?.read(&mut stat).ok()?;
        // The name before these fields is the process's own choice, and may hold anything.
        let after_name = stat[..length].rsplit(|byte| *byte == b')').next()?;
        let fields: Vec<&str> = str::from_utf8(after_name).ok()?.split_ascii_whitespace().collect();
        let &[state, parent, _, _, _, _, flags, .., threads, _, start_time, _, resident] =
            fields.get(..22)?
        else {
            return None;
        };
        // This is the signal that the parent gets at the exit. Only a thread has none.
        if fields.get(35) == Some(&"-1") {
            return None;
        }
        Some(Process {
            pid,
            parent: Pid::from_raw(parent.parse().ok()?),
            busy: matches!(state, "R" | "D"),
            zombie: state == "Z" && threads == "1",
            has_execed: flags.parse::<u64>().ok()? & PF_FORKNOEXEC == 0,
            resident_bytes: resident.parse::<u64>().ok()? * rustix::param::page_size() as u64,
            start_time: start_time.parse().ok()?,
        })
    }

    /// Those of the network namespace that `pid` is in.
    fn tcp_sockets(&self, pid: Pid) -> Vec<TcpSocket> {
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

    fn socket_inodes(&self, processes: &[Process]) -> HashSet<u64> {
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

pub(super) fn descriptors_in(directory: &Path) -> Vec<RawFd> {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// The pid that was handed out last in our own namespace. `None` where the file is an imitation, as under lxcfs or gVisor.
pub(super) fn last_pid() -> Option<i32> {
    let mut file = File::open("/proc/loadavg").ok()?;
    rustix::fs::fstatfs(&file)
        .ok()
        .filter(|system| system.f_type == rustix::fs::PROC_SUPER_MAGIC)?;
    let mut line = [0; 128];
    let length = file.read(&mut line).ok()?;
    let last = str::from_utf8(&line[..length]).ok()?.split_ascii_whitespace().nth(4)?;
    last.parse().ok().filter(|pid| *pid > 0)
}

/// The [`OpenFile::identity`] of one of our own descriptors.
pub fn identity(descriptor: BorrowedFd<'_>) -> Option<(u64, u64)> {
    rustix::fs::fstat(descriptor).ok().map(|stat| (stat.st_dev, stat.st_ino))
}

pub fn signal(process: &Process, signals: &[Signal]) {
    let handle = pidfd_open(process.pid, PidfdFlags::empty());
    // Another process may have its pid by now.
    if Processes::own().process(process.pid).is_some_and(|now| now.start_time == process.start_time)
    {
        for signal in signals {
            // Under an older Landlock, our own filter refuses the first.
            match handle.as_ref().map(|handle| pidfd_send_signal(handle, *signal)) {
                Ok(Ok(()) | Err(Errno::SRCH)) => {}
                _ => _ = kill_process(process.pid, *signal),
            }
        }
    }
}
