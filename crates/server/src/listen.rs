//! Chooses the address, and remembers the port so that clients' settings outlast a restart.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;

use tokio::net::{TcpListener, TcpSocket, lookup_host};

use crate::private_file::{self, Durability};
use crate::{ServeError, ServeOptions};

const PORT_FILE: &str = "port";
const BACKLOG: u32 = 1024;

pub async fn bind(
    options: &ServeOptions,
    state_dir: &Path,
) -> Result<(TcpListener, SocketAddr), ServeError> {
    let ip = resolve(&options.hostname).await?;
    if !ip.is_loopback() && options.tls.is_none() && !options.behind_tls_proxy {
        return Err(ServeError::NotLoopback { hostname: options.hostname.clone() });
    }
    let port_file = state_dir.join(PORT_FILE);
    let last_port: Option<u16> =
        std::fs::read_to_string(&port_file).ok().and_then(|text| text.trim().parse().ok());
    let at = |port| {
        let address = SocketAddr::new(ip, port);
        listen(address).map_err(|cause| ServeError::Listen { address, cause })
    };
    let (listener, address) = match (options.port, last_port) {
        (Some(port), _) => at(port)?,
        (None, None) => at(0)?,
        (None, Some(port)) => at(port).or_else(|error| {
            tracing::warn!(
                %error,
                "moving to another port: clients set up with the old URL need the new one"
            );
            at(0)
        })?,
    };
    if last_port != Some(address.port()) {
        let port = address.port().to_string();
        private_file::replace(&port_file, port.as_bytes(), Durability::Cached)?;
    }
    Ok((listener, address))
}

/// For the command line beside a TLS address: it has no reason to trust the certificate, and no need to.
pub fn bind_loopback() -> Result<(TcpListener, SocketAddr), ServeError> {
    let address = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
    listen(address).map_err(|cause| ServeError::Listen { address, cause })
}

/// A name stays a name, since that is what the certificate vouches for.
pub fn tls_url(hostname: &str, address: SocketAddr) -> String {
    match parse_ip(hostname) {
        Some(_) => format!("https://{}", connectable(address)),
        None => format!("https://{hostname}:{}", address.port()),
    }
}

pub fn plain_url(address: SocketAddr) -> String {
    format!("http://{}", connectable(address))
}

/// Nobody can connect to a wildcard address, but it includes loopback.
fn connectable(mut address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(ip) if ip.is_unspecified() => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(ip) if ip.is_unspecified() => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    address
}

/// An IP address, with or without the brackets that a URL puts around IPv6.
pub fn parse_ip(host: &str) -> Option<IpAddr> {
    let bare = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    bare.unwrap_or(host).parse().ok()
}

async fn resolve(hostname: &str) -> Result<IpAddr, ServeError> {
    if let Some(ip) = parse_ip(hostname) {
        return Ok(ip);
    }
    // IPv4 first: every client tries it for `localhost`, and only some try IPv6.
    let found = lookup_host((hostname, 0)).await.and_then(|addresses| {
        addresses.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| io::ErrorKind::NotFound.into())
    });
    found
        .map(|address| address.ip())
        .map_err(|cause| ServeError::Resolve { hostname: hostname.to_owned(), cause })
}

fn listen(address: SocketAddr) -> io::Result<(TcpListener, SocketAddr)> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // The last server's connections linger in TIME_WAIT. On Windows the same option would allow stealing a live port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    let address = socket.local_addr()?;
    Ok((socket.listen(BACKLOG)?, address))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_address_is_announced_as_loopback() {
        for (bound, url) in [
            ("0.0.0.0:7", "http://127.0.0.1:7"),
            ("[::]:7", "http://[::1]:7"),
            ("192.0.2.1:7", "http://192.0.2.1:7"),
        ] {
            assert_eq!(plain_url(bound.parse().unwrap()), url);
        }
    }
}
