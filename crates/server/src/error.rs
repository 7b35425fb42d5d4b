//! Why a server cannot start.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error("cannot find an address for {hostname:?}: {cause}")]
    Resolve { hostname: String, cause: io::Error },
    #[error(
        "{hostname} is not a loopback address, so tokens would cross the network unencrypted; pass --tls-cert and \
         --tls-key, or put a proxy that terminates TLS in front and pass --behind-tls-proxy"
    )]
    NotLoopback { hostname: String },
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("the public URL {url:?} must look like https://runward.example.com")]
    PublicUrl { url: String },
    #[error("cannot use {}: {cause}", path.display())]
    StateFile { path: PathBuf, cause: io::Error },
    #[error("{} {problem}; delete the file to get a new token", path.display())]
    Token { path: PathBuf, problem: String },
    #[error("cannot use {}, which was left as it is: {problem}", path.display())]
    IssuedTokens { path: PathBuf, problem: String },
    #[error("cannot use {} for TLS: {problem}", path.display())]
    Tls { path: PathBuf, problem: String },
}
