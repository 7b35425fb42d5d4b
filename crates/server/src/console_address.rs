//! Where a browser is sent for the console.
//!
//! While no server runs, a session's own web server can get its port, and leave a service worker or cached scripts at
//! that origin to catch the next link. So each link has a host name that nobody could know before.

use std::io::ErrorKind::AddrInUse;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Mutex, PoisonError};

use runward_protocol::{Error, ErrorKind, Result, random_id};
use tokio::net::TcpSocket;

use crate::listen::plain_url;

const NAME_START: &str = "runward-";
const NAME_END: &str = ".localhost";

pub fn is_console_name(host: &str) -> bool {
    let middle = host.strip_prefix(NAME_START).and_then(|rest| rest.strip_suffix(NAME_END));
    middle.is_some_and(|middle| middle.bytes().all(|byte| byte.is_ascii_alphanumeric()))
}

pub struct ConsoleAddress {
    /// Where the server takes plain HTTP.
    plain: SocketAddr,
    public_url: Option<String>,
    twin: Mutex<Option<TcpSocket>>,
}

impl ConsoleAddress {
    pub fn new(plain: SocketAddr, public_url: Option<String>) -> Self {
        Self { plain, public_url, twin: Mutex::default() }
    }

    /// Without a slash at the end.
    pub fn base_url(&self, by_address: bool) -> Result<String> {
        match (&self.public_url, self.plain.ip()) {
            _ if by_address => return Ok(plain_url(self.plain)),
            (Some(url), _) => return Ok(url.trim_end_matches('/').to_owned()),
            (None, IpAddr::V4(Ipv4Addr::LOCALHOST | Ipv4Addr::UNSPECIFIED)) => {
                self.hold_twin(Ipv6Addr::LOCALHOST.into())?;
            }
            (None, IpAddr::V6(Ipv6Addr::LOCALHOST)) => {
                self.hold_twin(Ipv4Addr::LOCALHOST.into())?
            }
            (None, IpAddr::V6(Ipv6Addr::UNSPECIFIED)) => {}
            // No name under `localhost` leads to any other address.
            (None, _) => return Ok(plain_url(self.plain)),
        }
        Ok(format!("http://{}{NAME_END}:{}", random_id(NAME_START, 12), self.plain.port()))
    }

    /// The name leads to both loopback addresses. Bound but not listening, the other one sends a browser on to ours.
    fn hold_twin(&self, ip: IpAddr) -> Result<()> {
        let mut held = self.twin.lock().unwrap_or_else(PoisonError::into_inner);
        if held.is_some() {
            return Ok(());
        }
        let twin = SocketAddr::new(ip, self.plain.port());
        let socket = if ip.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() };
        match socket.and_then(|socket| socket.bind(twin).map(|()| socket)) {
            Err(error) if error.kind() == AddrInUse => {
                let message = format!("another program has {twin}, and would get the link");
                return Err(Error::new(
                    ErrorKind::CapabilityUnavailable,
                    message,
                    "Stop it first.",
                ));
            }
            // Any other failure means that this machine has no such address.
            bound => *held = bound.ok(),
        }
        Ok(())
    }
}
