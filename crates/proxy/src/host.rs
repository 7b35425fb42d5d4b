//! Validated hosts, and the host and port that a client asks for.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use serde::{Deserialize, Serialize};

use crate::address::parse_loose_v4;

const MAX_NAME: usize = 253;
const MAX_LABEL: usize = 63;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Host {
    /// Lower case, without a trailing dot, and never something that a resolver reads as a number.
    Name(String),
    /// Never IPv4-mapped.
    Address(IpAddr),
}

impl Host {
    pub fn parse(text: &str) -> Option<Self> {
        let unbracketed = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        if let Ok(ip) = unbracketed.unwrap_or(text).parse::<Ipv6Addr>() {
            return Some(Self::Address(ip.to_canonical()));
        }
        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        if name.len() > MAX_NAME || !name.split('.').all(is_label) {
            return None;
        }
        if name.rsplit('.').next().is_some_and(is_number) {
            return parse_loose_v4(&name).map(|ip| Self::Address(ip.into()));
        }
        Some(Self::Name(name))
    }

    /// The addresses of a host that means this machine's loopback, known without asking DNS.
    pub fn loopback(&self) -> Option<Vec<IpAddr>> {
        match self {
            Self::Name(name) => (name == "localhost" || is_subdomain(name, "localhost"))
                .then(|| vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]),
            Self::Address(ip) => ip.is_loopback().then(|| vec![*ip]),
        }
    }

    /// Connecting to the unspecified address reaches loopback too.
    pub fn reaches_loopback(&self) -> bool {
        self.loopback().is_some() || matches!(self, Self::Address(ip) if ip.is_unspecified())
    }
}

/// As in a URL, with IPv6 in brackets.
impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::Address(IpAddr::V4(ip)) => write!(f, "{ip}"),
            Self::Address(IpAddr::V6(ip)) => write!(f, "[{ip}]"),
        }
    }
}

/// A leading hyphen is refused because the name would read as an option in a pasted command.
fn is_label(label: &str) -> bool {
    (1..=MAX_LABEL).contains(&label.len())
        && !label.starts_with('-')
        && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_')
}

fn is_number(label: &str) -> bool {
    match label.strip_prefix("0x") {
        Some(digits) => digits.bytes().all(|byte| byte.is_ascii_hexdigit()),
        None => label.bytes().all(|byte| byte.is_ascii_digit()),
    }
}

pub(crate) fn is_subdomain(name: &str, parent: &str) -> bool {
    name.strip_suffix(parent).is_some_and(|front| front.ends_with('.'))
}

/// Splits `host[:port]`; `None` if the port is not one.
pub(crate) fn split_port(text: &str) -> Option<(&str, Option<u16>)> {
    match text.rsplit_once(':') {
        Some((host, port)) if host.ends_with(']') || !host.contains(':') => {
            let number =
                port.parse().ok().filter(|&number| number != 0 && !port.starts_with('+'))?;
            Some((host, Some(number)))
        }
        _ => Some((text, None)),
    }
}

/// A host and port that a client wants to reach.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub(crate) host: Host,
    pub(crate) port: u16,
}

impl Target {
    /// `None` unless `host` is a DNS name or an address, and `port` is not zero.
    pub fn new(host: &str, port: u16) -> Option<Self> {
        Host::parse(host).filter(|_| port != 0).map(|host| Self { host, port })
    }

    /// `None` for an address, and for a name of the loopback.
    pub fn name(&self) -> Option<&str> {
        match &self.host {
            Host::Name(name) if !self.host.reaches_loopback() => Some(name),
            _ => None,
        }
    }

    /// The loopback addresses that it stands for. Servers print the unspecified address as theirs.
    pub(crate) fn on_loopback(&self) -> Vec<SocketAddr> {
        let ips = match self.host {
            Host::Address(IpAddr::V4(Ipv4Addr::UNSPECIFIED)) => vec![Ipv4Addr::LOCALHOST.into()],
            Host::Address(IpAddr::V6(Ipv6Addr::UNSPECIFIED)) => vec![Ipv6Addr::LOCALHOST.into()],
            _ => self.host.loopback().unwrap_or_default(),
        };
        ips.into_iter().map(|ip| SocketAddr::new(ip, self.port)).collect()
    }

    pub(crate) fn from_authority(text: &str, default_port: Option<u16>) -> Option<Self> {
        let (host, port) = split_port(text)?;
        Self::new(host, port.or(default_port)?)
    }
}

impl From<SocketAddr> for Target {
    fn from(address: SocketAddr) -> Self {
        Self { host: Host::Address(address.ip().to_canonical()), port: address.port() }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}
