//! The way out of a sandbox whose network is off: HTTP, CONNECT and SOCKS5 on one port.
//!
//! A session's supervisor runs the proxy outside the sandbox, on a listener that commands can reach. Its [`Gate`] gives
//! the [`HostRule`]s for each connection, and is asked before each refusal. An allowed host is reached directly, or through the
//! user's own proxy ([`Upstream`]).
//!
//! `http` and `socks` read a [`Target`] from the client, and `route` alone decides whether and
//! how it is reached. [`serve`] and [`relay`] must run inside a tokio `LocalSet`.

mod address;
mod connection;
mod forward;
mod gate;
mod host;
mod http;
mod network;
mod route;
mod rule;
mod server;
mod socks;
mod upstream;

#[cfg(test)]
mod tests;

pub use gate::{Blocked, Gate};
pub use host::Target;
pub use rule::{HostRule, InvalidRule};
pub use server::{relay, serve};
pub use upstream::{InvalidUpstream, Upstream};
