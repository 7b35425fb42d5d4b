//! Where a command wants to connect to, and whose server listens there.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::io::{Errno, Result};
use rustix::net::{
    AddressFamily, RecvFlags, SendFlags, SocketAddrUnix, SocketFlags, SocketType, getsockname,
    netlink, recv, send, socket_with, sockopt,
};

use super::call::Call;

/// Of each kind. Past this, those that have gone are forgotten.
const MAX_REMEMBERED: usize = 16_384;

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const TCP_LISTEN: u32 = 10;
/// The sizes of `nlmsghdr`, and of that with an `inet_diag_req_v2`.
const HEADER_BYTES: usize = 16;
const REQUEST_BYTES: usize = HEADER_BYTES + 56;

pub enum Destination {
    Internet(SocketAddr),
    Path(PathBuf),
}

/// The TCP listeners of one network namespace. Reading `/proc/net/tcp` would take milliseconds.
pub struct Table(OwnedFd);

/// A session's own servers, at the level where they share the host's loopback and file system.
#[derive(Default)]
pub struct Listeners {
    /// The kernel never gives two sockets the same cookie.
    cookies: HashSet<u64>,
    /// As they were given to `bind`, which Landlock allows only where the session can write.
    paths: HashSet<Box<OsStr>>,
}

struct Listener {
    ip: IpAddr,
    cookie: u64,
}

impl Listeners {
    pub fn add(&mut self, socket: &OwnedFd) {
        match getsockname(socket).map(SocketAddrUnix::try_from) {
            Ok(Ok(name)) => name.path_bytes().into_iter().for_each(|path| self.add_path(path)),
            _ => sockopt::socket_cookie(socket).into_iter().for_each(|it| self.add_cookie(it)),
        }
    }

    fn add_path(&mut self, path: &[u8]) {
        if self.paths.len() >= MAX_REMEMBERED {
            self.paths.retain(|path| Path::new(path).exists());
        }
        if self.paths.len() < MAX_REMEMBERED {
            self.paths.insert(OsStr::from_bytes(path).into());
        }
    }

    fn add_cookie(&mut self, cookie: u64) {
        if self.cookies.len() >= MAX_REMEMBERED
            && let Some(listening) = Table::of_host().and_then(|table| table.listening_on(0))
        {
            let cookies = listening.iter().map(|listener| listener.cookie);
            self.cookies = cookies.filter(|cookie| self.cookies.contains(cookie)).collect();
        }
        self.cookies.insert(cookie);
    }

    /// `real` has no link in it. So if the session bound that very name, it lies where the session can write.
    pub fn serve_path(&self, real: &Path) -> bool {
        self.paths.contains(real.as_os_str())
    }

    /// Whether something listens there, and all that could take the connection is the session's.
    pub fn serve_port(&self, address: SocketAddr) -> bool {
        let takers =
            (!self.cookies.is_empty()).then(Table::of_host).flatten().map(|it| it.takers(address));
        takers.is_some_and(|all| {
            !all.is_empty() && all.iter().all(|it| self.cookies.contains(&it.cookie))
        })
    }
}

impl Table {
    /// A socket for [`Self::of`], which lists the namespace that it was made in.
    pub fn socket() -> Option<OwnedFd> {
        let (kind, protocol) = (SocketType::DGRAM, Some(netlink::SOCK_DIAG));
        socket_with(AddressFamily::NETLINK, kind, SocketFlags::CLOEXEC, protocol).ok()
    }

    pub fn of(socket: OwnedFd) -> Self {
        Self(socket)
    }

    pub fn of_host() -> Option<Self> {
        Self::socket().map(Self)
    }

    pub fn has_server_at(&self, address: SocketAddr) -> bool {
        !self.takers(address).is_empty()
    }

    /// The listeners that could take a connection to `address`.
    fn takers(&self, address: SocketAddr) -> Vec<Listener> {
        let listening = (address.port() != 0).then(|| self.listening_on(address.port()));
        let mut listening = listening.flatten().unwrap_or_default();
        listening.retain(|listener| {
            let ip = listener.ip.to_canonical();
            ip == address.ip() || ip.is_unspecified() && (ip.is_ipv6() || address.is_ipv4())
        });
        listening
    }

    /// With port 0, on any.
    fn listening_on(&self, port: u16) -> Option<Vec<Listener>> {
        let mut found = Vec::new();
        for family in [libc::AF_INET, libc::AF_INET6] {
            send(&self.0, &request(family as u8, port), SendFlags::empty()).ok()?;
            read_listeners(&self.0, &mut found)?;
        }
        Some(found)
    }
}

impl Destination {
    /// Of a `connect` or a `bind`.
    pub fn of(call: &Call<'_>) -> Result<Self> {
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

    /// The address as a listener would have it, if it is on the loopback.
    pub fn on_loopback(&self) -> Option<SocketAddr> {
        let Self::Internet(address) = self else { return None };
        // The kernel takes the unspecified address for loopback, and servers print it as theirs.
        let ip = match address.ip().to_canonical() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
            ip => ip,
        };
        ip.is_loopback().then(|| SocketAddr::new(ip, address.port()))
    }
}

fn field<const LENGTH: usize>(bytes: &[u8], offset: usize) -> Option<[u8; LENGTH]> {
    bytes.get(offset..)?.first_chunk().copied()
}

fn request(family: u8, port: u16) -> Vec<u8> {
    let flags = (libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16;
    let mut request = [
        &(REQUEST_BYTES as u32).to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &flags.to_ne_bytes(),
        &[0; 8],
        &[family, libc::IPPROTO_TCP as u8, 0, 0],
        &(1_u32 << TCP_LISTEN).to_ne_bytes(),
        &port.to_be_bytes(),
    ]
    .concat();
    request.resize(REQUEST_BYTES, 0);
    request
}

fn read_listeners(kernel: &OwnedFd, found: &mut Vec<Listener>) -> Option<()> {
    let mut buffer = [0; 8192];
    loop {
        let (length, _) = recv(kernel, &mut buffer, RecvFlags::DONTWAIT).ok()?;
        let mut rest = &buffer[..length];
        while !rest.is_empty() {
            let length = u32::from_ne_bytes(field(rest, 0)?) as usize;
            let body = rest.get(HEADER_BYTES..length)?;
            match u16::from_ne_bytes(field(rest, 4)?) {
                SOCK_DIAG_BY_FAMILY => found.push(parse_listener(body)?),
                // The last message holds an error number.
                kind => {
                    let is_done = i32::from(kind) == libc::NLMSG_DONE;
                    return (is_done && field(body, 0)? == [0; 4]).then_some(());
                }
            }
            rest = rest.get(length.next_multiple_of(4)..)?;
        }
    }
}

/// Reads an `inet_diag_msg`.
fn parse_listener(message: &[u8]) -> Option<Listener> {
    let ip = match i32::from(*message.first()?) {
        libc::AF_INET => field::<4>(message, 8)?.into(),
        _ => field::<16>(message, 8)?.into(),
    };
    let half = |offset| field(message, offset).map(u32::from_ne_bytes).map(u64::from);
    Some(Listener { ip, cookie: half(44)? | half(48)? << 32 })
}
