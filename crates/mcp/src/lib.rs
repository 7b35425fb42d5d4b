//! The actions as MCP tools, over stdio and Streamable HTTP.
//!
//! Nothing here remembers a client: each request is answered from the [`Backend`] alone, so a restarted server
//! carries on where the last one stopped.

mod backend;
mod coerce;
mod consent;
mod handler;
mod images;
mod progress;
mod result;
mod tasks;
pub mod text;
mod tools;
mod transport;

pub use backend::{Backend, Connection, own_approval};
pub use transport::{HttpService, http_service, serve_stdio};
