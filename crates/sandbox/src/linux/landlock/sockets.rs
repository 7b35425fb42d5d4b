//! Makes a session's sockets and connects them, so that they lead only to the session's own servers.
//!
//! Containers often forbid taking a descriptor from another process. So we keep a copy of each socket that we make,
//! until it listens or is connected: any longer, and closing it would not close it.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, ResolveFlags, fcntl_getfl, fcntl_setfl, fstat, open, openat2};
use rustix::io::{Errno, Result};
use rustix::net::addr::SocketAddrArg;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType, connect, socket_with};

use super::broker::{Answer, Call};
use super::filter::SOCKET_TYPE_MASK;
use super::listeners::Listeners;
use super::{UNIX_SOCKETS_ABI, sys};

/// How many of a session's sockets can be neither listening nor connected.
const MAX_COPIES: usize = 512;

pub struct Sockets {
    /// By what a link to each in `/proc` reads.
    copies: HashMap<PathBuf, Held>,
    listeners: Listeners,
    is_open: Box<dyn Fn(SocketAddr) -> bool + Send>,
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

enum Destination {
    Internet(SocketAddr),
    Path(PathBuf),
}

impl Sockets {
    pub fn new(is_open: Box<dyn Fn(SocketAddr) -> bool + Send>) -> Self {
        let landlock_guards_unix = super::usable_abi().is_ok_and(|abi| abi >= UNIX_SOCKETS_ABI);
        Self {
            copies: HashMap::new(),
            listeners: Listeners::default(),
            is_open,
            landlock_guards_unix,
        }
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

    pub fn listen(&mut self, call: &Call<'_>) -> Answer {
        if let Some((_, copy)) = self.take(call) {
            self.listeners.add(&copy.socket);
        }
        Answer::GoAhead
    }

    pub fn connect(&mut self, call: &Call<'_>) -> Result<Answer> {
        let Some((name, copy)) = self.take(call) else {
            return match read_destination(call) {
                // Some programs connect again to learn how the first attempt went.
                Ok(Destination::Internet(_)) => Err(Errno::ISCONN),
                _ if self.landlock_guards_unix => Ok(Answer::GoAhead),
                _ => Err(Errno::ACCESS),
            };
        };
        let answer = read_destination(call).and_then(|destination| match destination {
            Destination::Internet(address) => self.connect_to_port(&copy.socket, address),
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

    fn connect_to_port(&self, socket: &OwnedFd, mut address: SocketAddr) -> Result<Answer> {
        // The kernel takes the unspecified address for loopback, and servers print it as theirs.
        match address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
            _ => {}
        }
        let plain = SocketAddr::new(address.ip().to_canonical(), address.port());
        if !plain.ip().is_loopback() {
            Err(Errno::NETUNREACH)
        } else if (self.is_open)(plain) || self.listeners.serve_port(plain) {
            connect_without_waiting(socket, &address)
        } else {
            Err(Errno::CONNREFUSED)
        }
    }

    fn connect_to_path(&self, socket: &OwnedFd, call: &Call<'_>, path: &Path) -> Result<Answer> {
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let directory = open(call.proc("cwd"), flags, Mode::empty())?;
        let file = openat2(directory, path, flags, Mode::empty(), ResolveFlags::NO_MAGICLINKS)?;
        // This leads to the very file that we check, whatever becomes of its name.
        let handle = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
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

fn read_destination(call: &Call<'_>) -> Result<Destination> {
    let mut storage = [0; size_of::<libc::sockaddr_storage>()];
    let bytes = storage.get_mut(..call.argument(2) as usize).ok_or(Errno::INVAL)?;
    call.read(1, bytes)?;
    let (family, rest) = bytes.split_first_chunk().ok_or(Errno::INVAL)?;
    let internet = |ip: Option<IpAddr>| {
        let port = u16::from_be_bytes(*rest.first_chunk()?);
        Some(Destination::Internet(SocketAddr::new(ip?, port)))
    };
    let destination = match AddressFamily::from_raw(u16::from_ne_bytes(*family)) {
        AddressFamily::INET => internet(field::<4>(rest, 2).map(IpAddr::from)),
        AddressFamily::INET6 => internet(field::<16>(rest, 6).map(IpAddr::from)),
        AddressFamily::UNIX => match rest.split(|byte| *byte == 0).next() {
            Some(path @ [_, ..]) => Some(Destination::Path(OsStr::from_bytes(path).into())),
            // An abstract name does not show whose it is.
            _ => return Err(Errno::CONNREFUSED),
        },
        _ => return Err(Errno::AFNOSUPPORT),
    };
    destination.ok_or(Errno::INVAL)
}

pub fn field<const LENGTH: usize>(bytes: &[u8], offset: usize) -> Option<[u8; LENGTH]> {
    bytes.get(offset..)?.first_chunk().copied()
}
