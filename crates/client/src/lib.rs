//! The typed HTTP client that the command line uses, and the way to find the user's own server.

mod api;
mod error;
mod local;
mod tls;
mod transport;

pub use api::{ByteStream, Client, Follow, Followed};
pub use error::{ClientError, Result};
pub use local::{Claim, LocalServer, Presence, Vacancy};
pub use tls::tls_connector;
