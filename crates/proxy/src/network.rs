//! Everything that touches the world outside, so that tests can stand in for it.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;

use crate::connection::Connection;
use crate::host::{Host, Target};

/// How long one address is tried alone before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);
const MAX_ATTEMPTS: usize = 16;

pub(crate) trait Network: 'static {
    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>>;
    async fn connect(&self, address: SocketAddr) -> io::Result<TcpStream>;
    fn own_addresses(&self) -> io::Result<Vec<IpAddr>>;

    async fn addresses_of(&self, target: &Target) -> io::Result<Vec<SocketAddr>> {
        let ips = match (target.host.loopback(), &target.host) {
            (Some(ips), _) => ips,
            (None, Host::Address(ip)) => vec![*ip],
            (None, Host::Name(name)) => self.resolve(name).await?,
        };
        Ok(ips.into_iter().map(|ip| SocketAddr::new(ip.to_canonical(), target.port)).collect())
    }

    /// Attempts overlap, so that an address family that drops packets costs little.
    async fn connect_any(&self, addresses: &[SocketAddr]) -> io::Result<Connection> {
        let mut untried = addresses.iter().take(MAX_ATTEMPTS);
        let mut attempts = FuturesUnordered::new();
        let mut last_error = io::Error::other("it has no address");
        loop {
            attempts.extend(untried.next().map(|&address| self.connect(address)));
            match timeout(HEAD_START, attempts.next()).await {
                Ok(Some(Ok(stream))) => return Ok(Connection::new(stream)),
                Ok(Some(Err(error))) => last_error = error,
                Ok(None) => return Err(last_error),
                Err(_still_trying) => {}
            }
        }
    }
}

pub(crate) struct SystemNetwork;

impl Network for SystemNetwork {
    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        Ok(lookup_host((name, 0)).await?.map(|address| address.ip()).collect())
    }

    async fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        TcpStream::connect(address).await
    }

    fn own_addresses(&self) -> io::Result<Vec<IpAddr>> {
        let interfaces = if_addrs::get_if_addrs().map_err(|error| {
            io::Error::other(format!("cannot list this machine's addresses: {error}"))
        })?;
        Ok(interfaces.iter().map(if_addrs::Interface::ip).collect())
    }
}
