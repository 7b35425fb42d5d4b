//! The typed HTTP client that the command line uses, and the way to find the user's own server.
//!
//! [`LocalServer::find`] reads a state directory, and trusts its `server.json` only while the server that wrote it holds
//! a [`Claim`] on it. A [`Client`] then makes calls to that one server process with the owner's token. It never retries:
//! a [`ClientError`] says whether the call may have been carried out. [`Resending`] adds keys and resends, so that a call
//! outlasts a restart and is carried out once.
//!
//! [`Vacancy`] keeps servers out of a state directory meanwhile, and [`tls_connector`] is for reaching other machines.

mod api;
mod error;
mod local;
mod resend;
mod tls;
mod transport;

pub use api::{ByteStream, Client, Follow, Followed};
pub use error::{ClientError, Result};
pub use local::{Claim, LocalServer, Presence, Vacancy};
pub use resend::{Cause, Failure, Resend, Resending, Retries};
pub use tls::tls_connector;
