//! The owner's own proxies, as the usual environment variables name them.

use std::fmt;
use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::address::in_subnet;
use crate::host::{Host, Target, is_subdomain, split_port};

/// The default is no proxy. `Debug` hides credentials; the serialised form holds them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Upstream {
    http: Option<Proxy>,
    https: Option<Proxy>,
    no_proxy: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Proxy {
    pub scheme: Scheme,
    pub at: Target,
    pub credentials: Option<Credentials>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Scheme {
    Http,
    /// Is given addresses.
    Socks5,
    /// Is given names.
    Socks5h,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Credentials {
    pub user: Vec<u8>,
    pub password: Vec<u8>,
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<hidden>")
    }
}

/// Names the variable and not its value, which may hold a password.
#[derive(Debug, thiserror::Error)]
#[error(
    "{variable} is not a usable proxy: write http://, socks5:// or socks5h://, then [user:password@]host[:port]"
)]
pub struct InvalidUpstream {
    variable: String,
}

impl Upstream {
    /// Reads `http_proxy`, `https_proxy`, `all_proxy` and `no_proxy`. Lower case wins over upper.
    pub fn from_env(get: impl Fn(&str) -> Option<String>) -> Result<Self, InvalidUpstream> {
        let variable = |name: &str| {
            [name.to_owned(), name.to_ascii_uppercase()].into_iter().find_map(|name| {
                get(&name).filter(|value| !value.trim().is_empty()).map(|value| (name, value))
            })
        };
        let proxy = |name: &str| {
            variable(name)
                .or_else(|| variable("all_proxy"))
                .map(|(variable, url)| Proxy::parse(url.trim()).ok_or(InvalidUpstream { variable }))
                .transpose()
        };
        let (_, no_proxy) = variable("no_proxy").unwrap_or_default();
        Ok(Self {
            http: proxy("http_proxy")?,
            https: proxy("https_proxy")?,
            no_proxy: no_proxy
                .split([',', ' '])
                .filter(|entry| !entry.is_empty())
                .map(String::from)
                .collect(),
        })
    }

    pub(crate) fn proxy_for(&self, target: &Target, plain_http: bool) -> Option<&Proxy> {
        if target.host.reaches_loopback()
            || self.no_proxy.iter().any(|entry| exempts(entry, target) == Some(true))
        {
            return None;
        }
        if plain_http || target.port == 80 { self.http.as_ref() } else { self.https.as_ref() }
    }
}

/// `None` for an entry that makes no sense here: `no_proxy` has no standard, so it is passed over.
fn exempts(entry: &str, target: &Target) -> Option<bool> {
    if entry == "*" {
        return Some(true);
    }
    if let Some((base, prefix)) = entry.split_once('/') {
        let Host::Address(ip) = target.host else { return None };
        return Some(in_subnet(ip, base.parse::<IpAddr>().ok()?, prefix.parse().ok()?));
    }
    let (host, port) = split_port(entry)?;
    let host_matches = match (&Host::parse(host.trim_start_matches(['*', '.']))?, &target.host) {
        (Host::Name(parent), Host::Name(name)) => name == parent || is_subdomain(name, parent),
        (listed, asked) => listed == asked,
    };
    Some(host_matches && port.is_none_or(|port| port == target.port))
}

impl Proxy {
    fn parse(url: &str) -> Option<Self> {
        let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
        let (scheme, default_port) = match scheme.to_ascii_lowercase().as_str() {
            "http" => (Scheme::Http, 80),
            "socks5" => (Scheme::Socks5, 1080),
            "socks5h" => (Scheme::Socks5h, 1080),
            _ => return None,
        };
        let (login, authority) = rest.rsplit_once('@').unwrap_or(("", rest));
        let credentials = (!login.is_empty()).then(|| {
            let (user, password) = login.split_once(':').unwrap_or((login, ""));
            Credentials { user: percent_decode(user), password: percent_decode(password) }
        });
        let at = Target::from_authority(authority.trim_end_matches('/'), Some(default_port))?;
        Some(Self { scheme, at, credentials })
    }

    /// The header line that logs in to an HTTP proxy, or nothing.
    pub fn authorization_line(&self) -> String {
        let Some(Credentials { user, password }) = &self.credentials else { return String::new() };
        let login = BASE64_STANDARD.encode([user.as_slice(), b":", password].concat());
        format!("Proxy-Authorization: Basic {login}\r\n")
    }
}

fn percent_decode(text: &str) -> Vec<u8> {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].into_iter().chain(piece[2..].bytes())),
            None => bytes.extend([b'%'].into_iter().chain(piece.bytes())),
        }
    }
    bytes
}
