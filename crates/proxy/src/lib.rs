//! The way out of a sandbox whose network is off: HTTP, CONNECT and SOCKS5 on one port.
//!
//! `http` and `socks` read a [`Target`] from the client, and `route` alone decides whether and
//! how it is reached. [`serve`] and [`relay`] must run inside a tokio `LocalSet`.

mod address;
mod connection;
mod forward;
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

pub use host::Target;
pub use rule::{HostRule, InvalidRule};
pub use server::{Gate, relay, serve};
pub use upstream::{InvalidUpstream, Upstream};
