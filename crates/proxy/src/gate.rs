//! What the proxy asks of the supervisor that runs it.

use std::net::SocketAddr;

use tokio::net::TcpStream;

use crate::{HostRule, Target, Upstream};

/// The policy that the proxy enforces.
pub trait Gate: 'static {
    /// Asked anew for each request.
    fn rules(&self, client: SocketAddr) -> Vec<HostRule>;
    fn upstream(&self) -> Upstream;
    /// Whether a name that is not allowed may be looked up, because that would carry nothing out.
    fn may_look_up(&self, target: &Target) -> bool;
    /// A connection to the sandbox's own server at a loopback address, if it has one there.
    fn connect_inside(&self, address: SocketAddr) -> impl Future<Output = Option<TcpStream>>;
    /// Called before the client is answered, while its socket is still open. Says whether the rules now allow it.
    fn ask(&self, client: SocketAddr, blocked: &Blocked) -> impl Future<Output = bool>;
}

/// What the rules lack for one request.
pub struct Blocked {
    pub target: Target,
    /// The target's own rule, unless it is listed, and then a private address that it resolves to.
    pub rules: Vec<HostRule>,
}
