//! The HTTP front end: it authenticates a request, hands it to the engine and sends the answer back.
//!
//! One table of routes gives both the router and the OpenAPI description. Every request, whether a route matches it or
//! not, passes through one gate.

mod call;
mod connection;
mod console;
mod failure;
mod gate;
mod handlers;
pub mod link;
mod listen;
mod openapi;
mod origins;
mod private_file;
mod range;
mod route;
mod routes;
mod runners;
mod server;
mod tls;
mod tokens;

pub use server::{ServeError, ServeOptions, Server};
pub use tls::Tls;
pub use tokens::{CreateToken, CreatedToken, IssuedTokens, Role, TokenInfo, TokenList, check_name};
