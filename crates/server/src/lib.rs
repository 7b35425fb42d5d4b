//! The HTTP front end: it authenticates a request, hands it to the engine and sends the answer back.
//!
//! [`Server::bind`] listens, loads the tokens and writes `server.json` last, so a client that sees the file can
//! connect. An address other than loopback needs [`Tls`], or a proxy in front that terminates TLS. [`Server::run`]
//! serves until it is told to stop or has been idle too long, then drains the connections and closes the engine.
//!
//! One table (`routes`) gives both the router and the OpenAPI description. Every request, whether a route matches it
//! or not, passes through the `gate`. The gate checks `Host` and `Origin` and, unless the route is public, finds out
//! whom the bearer token stands for. The `handlers` translate between HTTP and engine calls, and the engine decides
//! what a caller may see. `failure` gives every refusal the same shape, and `app` is the state that requests share.
//!
//! The same gate stands before MCP over Streamable HTTP, the owner's web `console`, and the routes by which `runners`
//! join over a WebSocket or by polling. [`link`] is public because a runner uses the same framing at its end.

mod app;
mod call;
mod connection;
mod console;
mod console_address;
mod error;
mod failure;
mod gate;
mod handlers;
pub mod link;
mod listen;
mod openapi;
mod options;
mod origins;
mod polled_links;
mod private_file;
mod range;
mod route;
mod routes;
mod runner_call;
mod runners;
mod server;
mod tls;
mod tokens;

pub use error::ServeError;
pub use options::ServeOptions;
pub use server::Server;
pub use tls::Tls;
pub use tokens::{CreateToken, CreatedToken, IssuedTokens, Role, TokenInfo, TokenList, check_name};
