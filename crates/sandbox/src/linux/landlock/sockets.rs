//! Makes a session's sockets and connects them, so that they lead only to the session's own servers.
//!
//! Containers often forbid taking a descriptor from another process. So we keep a copy of each socket that we make,
//! until it listens or is connected: any longer, and closing it would not close it.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use landlock::ABI;
use rustix::fs::{Mode, OFlags, ResolveFlags, fcntl_getfl, fcntl_setfl, fstat, open, openat2};
use rustix::io::{Errno, Result};
use rustix::net::addr::SocketAddrArg;
use rustix::net::{
    AddressFamily, SocketAddrUnix, SocketFlags, SocketType, bind, connect, socket_with,
};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use super::UNIX_SOCKETS_ABI;
use crate::linux::broker::call::{Answer, Call, Status};
use crate::linux::broker::listeners::{Destination, Listeners};
use crate::linux::broker::{Overseer, sys};
use crate::linux::paths::link_to;

/// The bits of `socket`'s second argument that are its type. The rest are flags.
pub const SOCKET_TYPE_MASK: u32 = 0xf;
/// How many of a session's sockets can be neither listening nor connected.
const MAX_COPIES: usize = 512;

pub struct Sockets {
    /// By what a link to each in `/proc` reads.
    copies: HashMap<PathBuf, Held>,
    listeners: Listeners,
    overseer: Overseer,
    /// Landlock refuses the host's Unix sockets as well as TCP, so the session makes and connects its own.
    landlock_guards_unix: bool,
}

struct Held {
    socket: OwnedFd,
    /// The link in `/proc` where the session last had it.
    seen_at: PathBuf,
    /// It may hold a port or be in an epoll set, so we must let go soon after the session does.
    is_watched: bool,
}

impl Sockets {
    pub fn new(overseer: Overseer, abi: ABI) -> Self {
        let (copies, listeners) = Default::default();
        Self { copies, listeners, overseer, landlock_guards_unix: abi >= UNIX_SOCKETS_ABI }
    }

    pub fn has_server_at(&self, address: SocketAddr) -> bool {
        self.listeners.serve_port(address)
    }

    pub fn is_watching(&self) -> bool {
        self.copies.values().any(|copy| copy.is_watched)
    }

    pub fn release_closed(&mut self) {
        let is_full = self.copies.len() >= MAX_COPIES;
        self.copies.retain(|name, copy| {
            !(is_full || copy.is_watched) || copy.seen_at.read_link().is_ok_and(|now| now == *name)
        });
    }

    pub fn create(&mut self, call: &Call<'_>) -> Result<Answer> {
        if self.copies.len() >= MAX_COPIES {
            return Err(Errno::MFILE);
        }
        let family = AddressFamily::from_raw(call.argument(0) as u16);
        let kind_and_flags = call.argument(1) as u32;
        let kind = SocketType::from_raw(kind_and_flags & SOCKET_TYPE_MASK);
        let socket = socket_with(family, kind, SocketFlags::CLOEXEC, None)?;
        if family != AddressFamily::UNIX {
            // Undoing this takes a capability. Even a server on 0.0.0.0 now hears only from this machine.
            sys::bind_to_loopback_device(&socket)?;
        }
        let name = format!("socket:[{}]", fstat(&socket)?.st_ino);
        let number = call.give(&socket, OFlags::from_bits_retain(kind_and_flags), None)?;
        let seen_at = call.proc(format_args!("fd/{number}"));
        self.copies.insert(name.into(), Held { socket, seen_at, is_watched: false });
        Ok(Answer::Return(number))
    }

    pub fn bind(&mut self, call: &Call<'_>) -> Answer {
        if let Some((name, copy)) = self.take(call) {
            // Our copy may be gone by the time that it listens, if it is handed to another process.
            self.listeners.add(&copy.socket);
            self.copies.insert(name, copy);
        }
        Answer::GoAhead
    }

    /// Binds the caller's socket to a path where Landlock would not let it.
    pub fn bind_for(&mut self, call: &Call<'_>, path: &Path) -> Result<()> {
        let address = SocketAddrUnix::new(path)?;
        if let Some((name, copy)) = self.take(call) {
            let bound = bind(&copy.socket, &address).inspect(|()| self.listeners.add(&copy.socket));
            self.copies.insert(name, copy);
            return bound;
        }
        let process =
            Status::of(call.thread()).and_then(|it| Pid::from_raw(it.number("Tgid", 10)?));
        let handle = pidfd_open(process.ok_or(Errno::ACCESS)?, PidfdFlags::empty())?;
        bind(
            pidfd_getfd(handle, call.argument(0), PidfdGetfdFlags::empty())
                .map_err(|_| Errno::ACCESS)?,
            &address,
        )
    }

    pub fn listen(&mut self, call: &Call<'_>) -> Answer {
        if let Some((_, copy)) = self.take(call) {
            self.listeners.add(&copy.socket);
        }
        Answer::GoAhead
    }

    pub fn connect(&mut self, call: &Call<'_>) -> Result<Answer> {
        let Some((name, copy)) = self.take(call) else {
            return match Destination::of(call) {
                // Some programs connect again to learn how the first attempt went.
                Ok(Destination::Internet(_)) => Err(Errno::ISCONN),
                _ if self.landlock_guards_unix => Ok(Answer::GoAhead),
                _ => Err(Errno::ACCESS),
            };
        };
        let answer = Destination::of(call).and_then(|destination| match destination {
            Destination::Internet(address) => self.connect_to_port(&copy.socket, call, address),
            Destination::Path(path) => self.connect_to_path(&copy.socket, call, &path),
        });
        if !matches!(answer, Ok(Answer::Return(_)) | Err(Errno::INPROGRESS)) {
            self.copies.insert(name, copy);
        }
        answer
    }

    /// Our copy of the socket that is the call's first argument.
    fn take(&mut self, call: &Call<'_>) -> Option<(PathBuf, Held)> {
        let seen_at = call.proc(format_args!("fd/{}", call.argument(0)));
        let (name, copy) = self.copies.remove_entry(&seen_at.read_link().ok()?)?;
        Some((name, Held { seen_at, is_watched: true, ..copy }))
    }

    fn connect_to_port(
        &self,
        socket: &OwnedFd,
        call: &Call<'_>,
        mut address: SocketAddr,
    ) -> Result<Answer> {
        let plain = Destination::Internet(address).on_loopback().ok_or(Errno::NETUNREACH)?;
        if address.ip().is_unspecified() {
            address.set_ip(plain.ip());
        }
        let is_open = self.overseer.state().open_addresses.contains(&plain);
        if is_open || self.listeners.serve_port(plain) {
            connect_without_waiting(socket, &address)
        } else if self.overseer.should_wait(call, plain) {
            Ok(Answer::Wait)
        } else {
            Err(Errno::CONNREFUSED)
        }
    }

    fn connect_to_path(&self, socket: &OwnedFd, call: &Call<'_>, path: &Path) -> Result<Answer> {
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let directory = open(call.proc("cwd"), flags, Mode::empty())?;
        let file = openat2(directory, path, flags, Mode::empty(), ResolveFlags::NO_MAGICLINKS)?;
        let handle = link_to(&file);
        if !handle.read_link().is_ok_and(|real| self.listeners.serve_path(&real)) {
            return Err(Errno::CONNREFUSED);
        }
        connect_without_waiting(socket, &SocketAddrUnix::new(handle)?)
    }
}

fn connect_without_waiting(socket: &OwnedFd, address: &impl SocketAddrArg) -> Result<Answer> {
    let flags = fcntl_getfl(socket)?;
    if flags.contains(OFlags::NONBLOCK) {
        return connect(socket, address).map(|()| Answer::Return(0));
    }
    fcntl_setfl(socket, flags | OFlags::NONBLOCK)?;
    let mut connected = connect(socket, address);
    if connected == Err(Errno::INPROGRESS) {
        // On loopback the handshake is usually over by now.
        connected = connect(socket, address);
    }
    fcntl_setfl(socket, flags)?;
    match connected {
        Err(Errno::INPROGRESS | Errno::ALREADY | Errno::AGAIN) => Ok(Answer::NotYet),
        connected => connected.map(|()| Answer::Return(0)),
    }
}
