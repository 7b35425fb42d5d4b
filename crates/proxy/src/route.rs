//! Decides whether a target may be reached, and reaches it.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use crate::address::is_private;
use crate::connection::{Connection, within};
use crate::network::Network;
use crate::upstream::{Proxy, Scheme};
use crate::{Gate, HostRule, Target, http, socks};

const RESOLVE_TIME: Duration = Duration::from_secs(30);
/// Shorter, because where a proxy is the only way out, DNS often never answers.
const RESOLVE_TIME_WITH_UPSTREAM: Duration = Duration::from_secs(3);
const CONNECT_TIME: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Tunnel,
    HttpRequest,
    WebSocket,
}

pub(crate) enum Failure {
    Refused(HostRule),
    Unreachable(io::Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Unreachable(error)
    }
}

pub(crate) struct Link {
    pub connection: Connection,
    /// Set when the other end is an HTTP proxy that awaits the request. Only for `HttpRequest`.
    pub http_proxy: Option<Proxy>,
}

pub(crate) struct Router<'a, G, N> {
    pub gate: &'a G,
    pub network: &'a N,
    pub client: SocketAddr,
}

impl<G: Gate, N: Network> Router<'_, G, N> {
    pub async fn open(&self, target: &Target, purpose: Purpose) -> Result<Link, Failure> {
        let rules = self.gate.rules(self.client);
        let listed = |target: &Target| rules.iter().any(|rule| rule.matches(target));
        // Before any lookup: a DNS query would carry the name out.
        if !listed(target) {
            return Err(self.refuse(target));
        }

        let upstream = self.gate.upstream();
        let proxy = upstream.proxy_for(target, purpose != Purpose::Tunnel);
        let lookup = self.network.addresses_of(target);
        let addresses = match proxy {
            Some(_) => within(RESOLVE_TIME_WITH_UPSTREAM, lookup).await.unwrap_or_default(),
            None => within(RESOLVE_TIME, lookup).await?,
        };
        let own = self.network.own_addresses()?;
        let (allowed, blocked): (Vec<_>, Vec<_>) = addresses
            .into_iter()
            .partition(|&address| !is_private(address.ip(), &own) || listed(&address.into()));

        let proxy = proxy.filter(|_| !allowed.iter().any(|address| address.ip().is_loopback()));
        // An upstream proxy picks among the addresses itself, so all of them have to pass.
        if let Some(&address) = blocked.first()
            && (allowed.is_empty() || proxy.is_some())
        {
            return Err(self.refuse(&address.into()));
        }
        let link = async {
            match proxy {
                Some(proxy) => {
                    self.through(proxy, target, &allowed, purpose).await.map_err(|error| {
                        io::Error::new(error.kind(), format!("upstream proxy: {error}"))
                    })
                }
                None => Ok(Link {
                    connection: self.network.connect_any(&allowed).await?,
                    http_proxy: None,
                }),
            }
        };
        Ok(within(CONNECT_TIME, link).await?)
    }

    fn refuse(&self, target: &Target) -> Failure {
        self.gate.refused(self.client, target.rule());
        Failure::Refused(target.rule())
    }

    async fn through(
        &self,
        proxy: &Proxy,
        target: &Target,
        checked: &[SocketAddr],
        purpose: Purpose,
    ) -> io::Result<Link> {
        let mut connection =
            self.network.connect_any(&self.network.addresses_of(&proxy.at).await?).await?;
        match proxy.scheme {
            // Many proxies allow CONNECT only to port 443.
            Scheme::Http if purpose == Purpose::HttpRequest => {
                return Ok(Link { connection, http_proxy: Some(proxy.clone()) });
            }
            Scheme::Http => http::request_tunnel(&mut connection, proxy, target).await?,
            Scheme::Socks5 => {
                let address = checked
                    .iter()
                    .min_by_key(|address| address.is_ipv6())
                    .map(|&address| address.into());
                socks::request_tunnel(&mut connection, proxy, address.as_ref().unwrap_or(target))
                    .await?;
            }
            Scheme::Socks5h => socks::request_tunnel(&mut connection, proxy, target).await?,
        }
        Ok(Link { connection, http_proxy: None })
    }
}
