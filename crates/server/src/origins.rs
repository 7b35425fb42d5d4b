//! Keeps web pages out: those of another site by `Origin`, and those that point their own name at us by `Host`.

use std::net::SocketAddr;

use http::header::{HOST, ORIGIN};
use http::request::Parts;
use http::uri::{Authority, Uri};
use runward_protocol::{Error, ErrorKind, Result};

use crate::console_address::is_console_name;
use crate::failure::quoted;
use crate::listen::parse_ip;
use crate::{ServeError, Tls};

const LOOPBACK_NAMES: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

/// How a request arrived. It is among the request's extensions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scheme {
    Http,
    Https,
}

impl Scheme {
    fn of(request: &Parts) -> Self {
        request.extensions.get().copied().unwrap_or(Self::Http)
    }

    fn prefix(self) -> &'static str {
        match self {
            Self::Http => "http://",
            Self::Https => "https://",
        }
    }
}

/// The address of a proxy in front of the server.
pub struct PublicUrl {
    /// Without a slash at the end.
    base: String,
    host: String,
    /// As a browser writes it: no path, and no default port.
    origin: String,
}

impl PublicUrl {
    pub fn parse(url: &str) -> Result<Self, ServeError> {
        let parsed = || {
            let uri: Uri = url.parse().ok().filter(|_| !url.contains(['?', '#', '@']))?;
            let (scheme, host) = (uri.scheme_str()?, uri.host()?.to_owned());
            let origin = match (scheme, uri.port_u16()) {
                ("https", None | Some(443)) | ("http", None | Some(80)) => {
                    format!("{scheme}://{host}")
                }
                ("https" | "http", Some(port)) => format!("{scheme}://{host}:{port}"),
                _ => return None,
            };
            Some(Self { base: url.trim_end_matches('/').to_owned(), host, origin })
        };
        parsed().ok_or_else(|| ServeError::PublicUrl { url: url.to_owned() })
    }
}

pub struct Origins {
    hostname: String,
    address: SocketAddr,
    public_url: Option<PublicUrl>,
    tls: Option<Tls>,
}

impl Origins {
    pub fn new(
        hostname: &str,
        address: SocketAddr,
        public_url: Option<PublicUrl>,
        tls: Option<Tls>,
    ) -> Self {
        Self { hostname: hostname.to_owned(), address, public_url, tls }
    }

    pub fn check(&self, request: &Parts) -> Result<()> {
        let host = host_of(request);
        if !self.is_own_host(host) {
            return Err(Error::new(
                ErrorKind::Forbidden,
                format!("the `Host` {} is not a name of this server", quoted(host)),
                "Connect by the URL in server.json. Behind a proxy, start the server with --public-url.",
            ));
        }
        for origin in request.headers.get_all(ORIGIN) {
            let origin = String::from_utf8_lossy(origin.as_bytes());
            if !self.is_own_origin(&origin, Scheme::of(request), host) {
                return Err(Error::new(
                    ErrorKind::Forbidden,
                    format!("the `Origin` {} is another site", quoted(&origin)),
                    "Call the server from a program, or from a page that it serves itself.",
                ));
            }
        }
        Ok(())
    }

    /// Where the sender of this checked request reaches the server. Through a tunnel, that is not the port it listens on.
    pub fn base_url(&self, request: &Parts) -> String {
        match &self.public_url {
            Some(url) => url.base.clone(),
            None => format!("{}{}", Scheme::of(request).prefix(), host_of(request)),
        }
    }

    /// Any port will do, since tunnels and containers change it, and it is the name that a hostile page controls.
    fn is_own_host(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        let name = authority.host();
        let public_name = self.public_url.as_ref().map(|url| url.host.as_str());
        let mut names = LOOPBACK_NAMES.into_iter().chain([&*self.hostname]).chain(public_name);
        let listens_on = |ip| self.address.ip() == ip || self.address.ip().is_unspecified();
        !host.contains('@')
            && (names.any(|own| own.eq_ignore_ascii_case(name))
                || is_console_name(name)
                || parse_ip(name).is_some_and(listens_on)
                || self.tls.as_ref().is_some_and(|tls| tls.vouches_for(name)))
    }

    /// Here the port does count: a page on another port of this machine is another site.
    fn is_own_origin(&self, origin: &str, scheme: Scheme, host: &str) -> bool {
        if self.public_url.as_ref().is_some_and(|url| url.origin.eq_ignore_ascii_case(origin)) {
            return true;
        }
        let Some(authority) = origin.strip_prefix(scheme.prefix()) else { return false };
        let is_main_scheme = (scheme == Scheme::Https) == self.tls.is_some();
        let is_loopback_alias = authority.rsplit_once(':').is_some_and(|(name, port)| {
            is_main_scheme
                && LOOPBACK_NAMES.contains(&name)
                && port.parse() == Ok(self.address.port())
        });
        let is_public_name = self.public_url.as_ref().is_some_and(|url| {
            // The plain-HTTP twin of a TLS site is not that site.
            scheme == Scheme::Http && url.host.eq_ignore_ascii_case(authority)
        });
        is_loopback_alias || (authority.eq_ignore_ascii_case(host) && !is_public_name)
    }
}

/// Empty unless the request names exactly one host. An absolute request target overrides the header.
fn host_of(request: &Parts) -> &str {
    let mut headers = request.headers.get_all(HOST).iter();
    match (request.uri.authority(), headers.next(), headers.next()) {
        (Some(authority), ..) => authority.as_str(),
        (None, Some(host), None) => host.to_str().unwrap_or_default(),
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn origins(address: &str, public_url: Option<&str>) -> Origins {
        let public_url = public_url.map(|url| PublicUrl::parse(url).unwrap());
        Origins::new("box.example.com", address.parse().unwrap(), public_url, None)
    }

    #[test]
    fn other_addresses_are_hosts_only_when_listened_on() {
        assert!(!origins("127.0.0.1:7", None).is_own_host("192.0.2.1:7"));
        assert!(origins("192.0.2.1:7", None).is_own_host("192.0.2.1:7"));
        assert!(origins("0.0.0.0:7", None).is_own_host("192.0.2.1:7"));
        assert!(origins("0.0.0.0:7", None).is_own_host("BOX.example.com:7"));
        assert!(!origins("0.0.0.0:7", None).is_own_host("other.example.com:7"));
    }

    #[test]
    fn the_public_origin_is_matched_as_browsers_write_it() {
        let origins = origins("127.0.0.1:7", Some("https://run.example.com:443/prefix/"));
        assert!(origins.is_own_origin("https://run.example.com", Scheme::Http, "127.0.0.1:7"));
        assert!(!origins.is_own_origin("http://run.example.com", Scheme::Http, "run.example.com"));
        assert!(!origins.is_own_origin(
            "https://run.example.com:8443",
            Scheme::Http,
            "run.example.com"
        ));
    }

    #[test]
    fn a_public_url_is_a_plain_http_address() {
        for url in ["example.com", "ftp://example.com", "https://u@example.com", "https://a/?b", ""]
        {
            assert!(PublicUrl::parse(url).is_err(), "{url}");
        }
    }
}
