//! Decides whether a target may be reached, and reaches it.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use crate::address::is_private;
use crate::connection::{Connection, within};
use crate::network::Network;
use crate::upstream::{Proxy, Scheme};
use crate::{Blocked, Gate, HostRule, Target, http, socks};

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

/// How a target that is allowed is reached.
struct Route {
    proxy: Option<Proxy>,
    allowed: Vec<SocketAddr>,
}

impl<G: Gate, N: Network> Router<'_, G, N> {
    pub async fn open(&self, target: &Target, purpose: Purpose) -> Result<Link, Failure> {
        for address in target.on_loopback() {
            if let Some(stream) = self.gate.connect_inside(address).await {
                return Ok(Link { connection: Connection::new(stream), http_proxy: None });
            }
        }
        // A yes to a name may still leave the address that it resolves to.
        let mut questions_left = 2;
        loop {
            let blocked = match self.route(target, purpose).await? {
                Ok(route) => return self.connect(target, route, purpose).await,
                Err(rules) => Blocked { target: target.clone(), rules },
            };
            if questions_left == 0 || !self.gate.ask(self.client, &blocked).await {
                return Err(Failure::Refused(blocked.rules[0].clone()));
            }
            questions_left -= 1;
        }
    }

    /// The inner error is [`Blocked::rules`].
    async fn route(
        &self,
        target: &Target,
        purpose: Purpose,
    ) -> io::Result<Result<Route, Vec<HostRule>>> {
        let rules = self.gate.rules(self.client);
        let listed = |target: &Target| rules.iter().any(|rule| rule.matches(target));
        let mut missing = Vec::from_iter((!listed(target)).then(|| target.rule()));
        // Before any lookup: a DNS query would carry the name out.
        if !missing.is_empty() && (target.name().is_none() || !self.gate.may_look_up(target)) {
            return Ok(Err(missing));
        }

        let proxy = self.gate.upstream().proxy_for(target, purpose != Purpose::Tunnel).cloned();
        let lookup = self.network.addresses_of(target);
        let addresses = match proxy.is_some() || !missing.is_empty() {
            true => within(RESOLVE_TIME_WITH_UPSTREAM, lookup).await.unwrap_or_default(),
            false => within(RESOLVE_TIME, lookup).await?,
        };
        let own = self.network.own_addresses()?;
        let (allowed, blocked): (Vec<_>, Vec<_>) = addresses
            .into_iter()
            .partition(|&address| !is_private(address.ip(), &own) || listed(&address.into()));

        let proxy = proxy.filter(|_| !allowed.iter().any(|address| address.ip().is_loopback()));
        // An upstream proxy picks among the addresses itself, so all of them have to pass.
        if allowed.is_empty() || proxy.is_some() {
            missing.extend(blocked.first().map(|&address| Target::from(address).rule()));
        }
        Ok(if missing.is_empty() { Ok(Route { proxy, allowed }) } else { Err(missing) })
    }

    async fn connect(
        &self,
        target: &Target,
        Route { proxy, allowed }: Route,
        purpose: Purpose,
    ) -> Result<Link, Failure> {
        let link = async {
            match &proxy {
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
