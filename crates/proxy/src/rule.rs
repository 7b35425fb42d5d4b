//! One entry of `allow_hosts`.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::host::{Host, Target, is_subdomain, split_port};

/// A name, `*.name` or an address, on one port or on all.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct HostRule {
    hosts: Hosts,
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Hosts {
    One(Host),
    SubdomainsOf(String),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidRule {
    #[error("a URL is not a host: write {0}")]
    Url(String),
    #[error("a loopback host needs a port, as in {0}:5432")]
    LoopbackWithoutPort(String),
    #[error(
        "{0:?} is not a host: write a name (packages.example.com), its subdomains (*.example.org) \
         or an address (10.0.0.5), each with an optional :port"
    )]
    Malformed(String),
}

impl HostRule {
    pub fn matches(&self, target: &Target) -> bool {
        self.port.is_none_or(|port| port == target.port)
            && match (&self.hosts, &target.host) {
                (Hosts::One(listed), asked) => match (listed.loopback(), asked.loopback()) {
                    (Some(listed), Some(asked)) => listed.iter().any(|ip| asked.contains(ip)),
                    _ => listed == asked,
                },
                (Hosts::SubdomainsOf(parent), Host::Name(name)) => is_subdomain(name, parent),
                (Hosts::SubdomainsOf(_), Host::Address(_)) => false,
            }
    }

    /// The addresses of a loopback rule: both families for `localhost`.
    pub fn loopback(&self) -> Option<Vec<SocketAddr>> {
        let (Hosts::One(host), Some(port)) = (&self.hosts, self.port) else { return None };
        Some(host.loopback()?.into_iter().map(|ip| SocketAddr::new(ip, port)).collect())
    }

    /// Whether this rule lets through the request that was reported as `blocked`.
    pub fn opens(&self, blocked: &Self) -> bool {
        let Hosts::One(host) = &blocked.hosts else { return self == blocked };
        // A report without a port stands for a request to one of the web's two.
        let ports = blocked.port.map_or([80, 443], |port| [port; 2]);
        ports.into_iter().any(|port| self.matches(&Target { host: host.clone(), port }))
    }

    /// Whether this rule lets through all that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        self.port.is_none_or(|port| Some(port) == other.port)
            && match (&self.hosts, &other.hosts) {
                (
                    Hosts::SubdomainsOf(parent),
                    Hosts::SubdomainsOf(name) | Hosts::One(Host::Name(name)),
                ) if is_subdomain(name, parent) => true,
                (own, wanted) => own == wanted,
            }
    }

    /// The rule as one shell word: brackets and `*` would be taken for a file pattern.
    pub fn shell_word(&self) -> String {
        let text = self.to_string();
        if text.contains(['[', '*']) { format!("'{text}'") } else { text }
    }

    fn parse(text: &str) -> Option<Self> {
        let (host, port) = split_port(text)?;
        let hosts = match host.strip_prefix("*.") {
            Some(parent) => {
                match Host::parse(parent).filter(|parent| !parent.reaches_loopback())? {
                    Host::Name(parent) => Hosts::SubdomainsOf(parent),
                    Host::Address(_) => return None,
                }
            }
            None => match Host::parse(host)? {
                // 010.0.0.1 or 10.5 is more likely a slip than the address that it stands for.
                Host::Address(_)
                    if host.trim_matches(['[', ']', '.']).parse::<IpAddr>().is_err() =>
                {
                    return None;
                }
                host => Hosts::One(host),
            },
        };
        Some(Self { hosts, port })
    }
}

impl Target {
    /// What the owner would pass to `runward allow` to open this target.
    pub fn rule(&self) -> HostRule {
        let any_port = matches!(self.port, 80 | 443) && !self.host.reaches_loopback();
        HostRule { hosts: Hosts::One(self.host.clone()), port: (!any_port).then_some(self.port) }
    }
}

impl FromStr for HostRule {
    type Err = InvalidRule;

    fn from_str(text: &str) -> Result<Self, InvalidRule> {
        if let Some((_, rest)) = text.split_once("://") {
            let authority =
                rest.split(['/', '?', '#']).next().and_then(|front| front.rsplit('@').next());
            let example = authority.and_then(Self::parse).map(String::from);
            return Err(InvalidRule::Url(example.unwrap_or_else(|| "packages.example.com".into())));
        }
        match Self::parse(text) {
            Some(Self { hosts: Hosts::One(host), port: None }) if host.reaches_loopback() => {
                Err(InvalidRule::LoopbackWithoutPort(host.to_string()))
            }
            Some(rule) => Ok(rule),
            None => Err(InvalidRule::Malformed(text.into())),
        }
    }
}

impl fmt::Display for HostRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.hosts {
            Hosts::One(host) => write!(f, "{host}")?,
            Hosts::SubdomainsOf(parent) => write!(f, "*.{parent}")?,
        }
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl TryFrom<String> for HostRule {
    type Error = InvalidRule;

    fn try_from(text: String) -> Result<Self, InvalidRule> {
        text.parse()
    }
}

impl From<HostRule> for String {
    fn from(rule: HostRule) -> Self {
        rule.to_string()
    }
}
