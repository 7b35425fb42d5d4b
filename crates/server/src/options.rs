//! How a server is to listen, and when it stops by itself.

use std::path::PathBuf;
use std::time::Duration;

use crate::Tls;

#[derive(Clone)]
pub struct ServeOptions {
    pub hostname: String,
    /// `None` is the last port used if that is free, and otherwise any. `Some(0)` is a new one.
    pub port: Option<u16>,
    /// A client started this server, and may start the next one.
    pub on_demand: bool,
    pub tls: Option<Tls>,
    /// A proxy in front terminates TLS, so an address other than loopback is allowed.
    pub behind_tls_proxy: bool,
    /// Where callers reach the server, if not at the address that it listens on.
    pub public_url: Option<String>,
    pub idle_exit: Option<Duration>,
    /// How long a runner's link may be silent.
    pub link_silence_limit: Duration,
    /// Announced, so that a client can tell when it was given another.
    pub config_path: PathBuf,
}
