//! Answers the system calls that the filter holds, from outside the sandbox.
//!
//! A caller can change its memory and its descriptors while we look. So we act only on our own copy of each, and let a
//! call go ahead only where that is safe whatever its arguments turn out to be.

use std::fs::File;
use std::net::SocketAddr;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{OFlags, fcntl_setfl};
use rustix::io::{Errno, Result};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};

use super::sockets::Sockets;
use super::sys;

/// A held call cannot be interrupted, so it does not wait for a full backlog as long as the kernel would.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const SHORTEST_NAP: Duration = Duration::from_millis(5);
const LONGEST_NAP: Duration = Duration::from_secs(1);

pub(super) struct Call<'a> {
    listener: &'a OwnedFd,
    held: libc::seccomp_notif,
    since: Instant,
}

pub(super) enum Answer {
    Return(RawFd),
    /// The kernel runs the call, under Landlock's rules.
    GoAhead,
    /// Ask again soon.
    NotYet,
}

/// Serves a sandbox's `socket_requests` on a new thread, until its last process has gone. Commands can connect to
/// their own servers, and to the loopback addresses that `is_open` accepts.
pub fn serve_sockets(requests: OwnedFd, is_open: impl Fn(SocketAddr) -> bool + Send + 'static) {
    // If this fails, `requests` is closed and the kernel fails each call.
    let _ = std::thread::Builder::new()
        .name("runward-broker".into())
        .spawn(move || serve(&requests, Sockets::new(Box::new(is_open))));
}

fn serve(listener: &OwnedFd, mut sockets: Sockets) {
    let (mut calls, mut last_call) = (Vec::new(), Instant::now());
    loop {
        let nap = (!calls.is_empty() || sockets.is_watching())
            .then(|| last_call.elapsed().clamp(SHORTEST_NAP, LONGEST_NAP))
            .and_then(|nap| Timespec::try_from(nap).ok());
        let mut polled = [PollFd::new(listener, PollFlags::IN)];
        let _ = poll(&mut polled, nap.as_ref());
        let events = polled[0].revents();
        if events.contains(PollFlags::HUP) {
            return;
        }
        if events.contains(PollFlags::IN)
            && let Ok(held) = sys::receive_call(listener)
        {
            last_call = Instant::now();
            calls.push(Call { listener, held, since: last_call });
        }
        sockets.release_closed();
        calls.retain(|call| !call.settle(decide(call, &mut sockets)));
    }
}

fn decide(call: &Call<'_>, sockets: &mut Sockets) -> Result<Answer> {
    match call.held.data.nr.into() {
        libc::SYS_socket => sockets.create(call),
        libc::SYS_bind => Ok(sockets.bind(call)),
        libc::SYS_listen => Ok(sockets.listen(call)),
        libc::SYS_connect => sockets.connect(call),
        libc::SYS_ioctl => open_terminal(call),
        _ => Err(Errno::NOSYS),
    }
}

/// Answers `TIOCGPTPEER`, the last step of `openpty`. We cannot reach the caller's master, so it gets a new one too.
fn open_terminal(call: &Call<'_>) -> Result<Answer> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = openpt(flags)?;
    unlockpt(&master)?;
    let terminal = ioctl_tiocgptpeer(&master, flags)?;
    // Our reapers' flags cannot be read.
    let master_flags = call.descriptor_flags(call.argument(0)).unwrap_or(OFlags::CLOEXEC);
    let terminal_flags = OFlags::from_bits_retain(call.argument(2) as u32);
    call.give(master, master_flags, Some(call.argument(0)))?;
    call.give(terminal, terminal_flags, None).map(Answer::Return)
}

impl Call<'_> {
    pub fn argument(&self, index: usize) -> i32 {
        self.held.data.args[index] as i32
    }

    /// A file in the calling thread's directory in `/proc`.
    pub fn proc(&self, name: impl std::fmt::Display) -> PathBuf {
        format!("/proc/{}/{name}", self.held.pid).into()
    }

    /// Copies what a pointer argument points to.
    pub fn read(&self, index: usize, buffer: &mut [u8]) -> Result<()> {
        let memory = File::open(self.proc("mem")).map_err(|_| Errno::ACCESS)?;
        memory.read_exact_at(buffer, self.held.data.args[index]).map_err(|_| Errno::FAULT)
    }

    /// Gives the caller a descriptor, under a new number or in place of one of its own.
    pub fn give(&self, file: impl AsFd, flags: OFlags, replacing: Option<RawFd>) -> Result<RawFd> {
        fcntl_setfl(&file, flags & OFlags::NONBLOCK)?;
        let request = libc::seccomp_notif_addfd {
            id: self.held.id,
            flags: replacing.map_or(0, |_| libc::SECCOMP_ADDFD_FLAG_SETFD as u32),
            srcfd: file.as_fd().as_raw_fd() as u32,
            newfd: replacing.unwrap_or(0) as u32,
            newfd_flags: (flags & OFlags::CLOEXEC).bits(),
        };
        sys::add_descriptor(self.listener, &request)
    }

    fn descriptor_flags(&self, number: RawFd) -> Option<OFlags> {
        let info = std::fs::read_to_string(self.proc(format_args!("fdinfo/{number}"))).ok()?;
        let octal = info.lines().find_map(|line| line.strip_prefix("flags:"))?;
        u32::from_str_radix(octal.trim(), 8).ok().map(OFlags::from_bits_retain)
    }

    /// Says whether the call is over.
    fn settle(&self, answer: Result<Answer>) -> bool {
        let (val, error, flags) = match answer {
            Ok(Answer::NotYet) if self.since.elapsed() < CONNECT_TIMEOUT => return false,
            Ok(Answer::NotYet) => (0, -libc::ETIMEDOUT, 0),
            Ok(Answer::Return(value)) => (value.into(), 0, 0),
            Ok(Answer::GoAhead) => (0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Err(errno) => (0, -errno.raw_os_error(), 0),
        };
        let answer = libc::seccomp_notif_resp { id: self.held.id, val, error, flags };
        // It fails if the caller has been killed.
        let _ = sys::answer_call(self.listener, &answer);
        true
    }
}
