//! What macOS says of processes.

use std::collections::HashMap;
use std::ffi::{CStr, OsStr};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;

use rustix::process::{Pid, Signal, getpid, kill_process};

use super::libproc::{self, TcpSocket};
use super::sys;
use crate::unix::sessions;
use crate::unix::tree::{FileKind, OpenFile, Process, Snapshot};

const PROC_FLAG_EXEC: u32 = 0x4000;

/// Pids are the same inside the sandbox as outside, so the service needs no handle.
pub struct Processes;

impl Processes {
    pub fn own() -> Self {
        Self
    }

    /// Fails if the sandbox keeps us from seeing our own processes, since no job could then be stopped.
    pub fn handles() -> io::Result<Vec<OwnedFd>> {
        let own = getpid();
        let can_see = libproc::all().contains(&own) && process(own).is_some();
        if can_see { Ok(Vec::new()) } else { Err(io::ErrorKind::PermissionDenied.into()) }
    }

    pub fn from_handles(_: &mut impl Iterator<Item = OwnedFd>) -> Option<Self> {
        Some(Self)
    }

    /// Asks about no process outside the trees but for its session: the sandbox would refuse, and log each refusal.
    pub fn snapshot(&self, roots: &[Pid], skip: impl Fn(Pid) -> bool) -> Snapshot {
        let mut by_session: HashMap<Option<Pid>, Vec<Pid>> = HashMap::new();
        for pid in libproc::all() {
            by_session.entry(libproc::session(pid)).or_default().push(pid);
        }
        let members = |leader| {
            let mut members = libproc::children(leader);
            members.extend(by_session.get(&Some(leader)).into_iter().flatten());
            members.retain(|pid| !skip(*pid));
            members
        };
        sessions::gather(roots, members, process)
    }

    pub fn all(&self) -> Vec<Pid> {
        libproc::all()
    }

    pub fn process(&self, pid: Pid) -> Option<Process> {
        process(pid)
    }

    pub fn descriptors(&self, pid: Pid) -> Vec<RawFd> {
        libproc::descriptors(pid).iter().map(|open| open.proc_fd).collect()
    }

    pub fn name(&self, pid: Pid) -> Vec<u8> {
        let name = libproc::summary(pid).map(|summary| summary.pbsi_comm).unwrap_or_default();
        name.into_iter().map(|byte| byte as u8).take_while(|byte| *byte != 0).collect()
    }

    pub fn arguments(&self, pid: Pid) -> Vec<u8> {
        let arguments = sys::start_strings(pid).ok().and_then(|strings| arguments_in(&strings));
        arguments.unwrap_or_else(|| self.name(pid))
    }

    pub fn open_file(&self, pid: Pid, descriptor: RawFd) -> Option<OpenFile> {
        if let Some(pipe) = libproc::pipe(pid, descriptor) {
            return Some(OpenFile { identity: (u64::MAX, pipe.handle), kind: FileKind::Pipe });
        }
        let vnode = libproc::vnode(pid, descriptor)?;
        let (stat, path) = (vnode.info.vi_stat, CStr::from_bytes_until_nul(&vnode.path).ok()?);
        let kind = match stat.vst_mode & libc::S_IFMT {
            libc::S_IFREG => FileKind::Regular(OsStr::from_bytes(path.to_bytes()).into()),
            libc::S_IFIFO => FileKind::Pipe,
            _ => FileKind::Device,
        };
        Some(OpenFile { identity: (stat.vst_dev.into(), stat.vst_ino), kind })
    }

    pub fn listening_ports(&self, processes: &[Process]) -> Vec<u16> {
        let listening = tcp_sockets(processes).filter(|socket| socket.listening);
        listening.map(|socket| socket.local_port).collect()
    }

    pub fn holder_of_port(&self, port: u16, roots: &[Pid]) -> Option<usize> {
        let mut all = self.snapshot(roots, |_| false);
        roots.iter().rposition(|root| {
            tcp_sockets(&all.take_descendants(*root)).any(|socket| socket.local_port == port)
        })
    }

    pub fn own_bytes(&self, pid: Pid) -> Option<u64> {
        libproc::usage(pid).map(|usage| usage.ri_phys_footprint)
    }

    pub fn written_bytes(&self, pid: Pid) -> Option<u64> {
        libproc::usage(pid).map(|usage| usage.ri_diskio_byteswritten)
    }
}

/// A snapshot here reads only the processes in its trees, so nothing is kept between two.
#[derive(Default)]
pub struct Census(());

impl Census {
    pub fn trees(&mut self, source: &Processes, roots: &[Pid]) -> Vec<Vec<Process>> {
        let mut all = source.snapshot(roots, |_| false);
        roots.iter().map(|root| all.take_descendants(*root)).collect()
    }
}

/// Like [`Census`], it keeps nothing.
pub struct Descendants;

impl Descendants {
    pub fn new(_first: Pid) -> Self {
        Self
    }

    pub fn snapshot(&mut self) -> Snapshot {
        Snapshot::own()
    }

    pub fn have_rested(&self) -> bool {
        false
    }
}

/// One process cannot read another's limits here, so none is tagged.
#[derive(Clone, Copy)]
pub enum Tag {}

impl Tag {
    pub fn of_session(_lock: BorrowedFd<'_>) -> Option<Self> {
        None
    }

    pub fn apply(&self) {}

    pub fn kill_bearers(&self) {}
}

fn process(pid: Pid) -> Option<Process> {
    let (summary, task) = (libproc::summary(pid)?, libproc::task(pid));
    // Memory that the system has compressed is not resident, and would never make the watchdog look closer.
    let footprint = Processes.own_bytes(pid).unwrap_or(0);
    Some(Process {
        pid,
        parent: Pid::from_raw(summary.pbsi_ppid.cast_signed()),
        busy: task.is_some_and(|task| task.pti_numrunning > 0),
        zombie: summary.pbsi_status == libc::SZOMB,
        has_execed: summary.pbsi_flags & PROC_FLAG_EXEC != 0,
        resident_bytes: task.map_or(0, |task| task.pti_resident_size).max(footprint),
    })
}

/// Leaves the environment out.
fn arguments_in(strings: &[u8]) -> Option<Vec<u8>> {
    let (count, rest) = strings.split_first_chunk()?;
    let after_path =
        rest.split_inclusive(|byte| *byte == 0).skip(1).skip_while(|word| *word == [0]);
    Some(after_path.take(u32::from_ne_bytes(*count) as usize).flatten().copied().collect())
}

fn tcp_sockets(processes: &[Process]) -> impl Iterator<Item = TcpSocket> {
    processes.iter().flat_map(|process| {
        let open = libproc::descriptors(process.pid).into_iter();
        open.filter(|open| open.proc_fdtype.cast_signed() == libc::PROX_FDTYPE_SOCKET)
            .filter_map(|socket| libproc::tcp_socket(process.pid, socket.proc_fd))
    })
}

pub fn identity(descriptor: BorrowedFd<'_>) -> Option<(u64, u64)> {
    Processes.open_file(getpid(), descriptor.as_raw_fd()).map(|file| file.identity)
}

/// Pids are handed out in turn, so this one has not come round again since the snapshot.
pub fn signal(process: &Process, signals: &[Signal]) {
    for signal in signals {
        let _ = kill_process(process.pid, *signal);
    }
}
