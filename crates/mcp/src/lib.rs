//! The actions as MCP tools, over stdio ([`serve_stdio`]) and Streamable HTTP ([`http_service`]).
//!
//! A [`Backend`] carries the actions out. The server's backend calls the engine, and the backend of `runward mcp` is a
//! client of the server. This crate checks no token: whoever mounts the HTTP service checks the request first.
//!
//! `handler` answers each MCP method, on top of the `rmcp` library, and `tools` lists the actions that the backend
//! offers. For a tool call, `coerce` and `placeholders` mend arguments that have only one reading, and the protocol crate
//! parses them. `result` returns the observation as [`text`] and images, within its `cap`. Where the client supports them,
//! `progress` sends notifications during a wait, `consent` puts an approval to the user, and `tasks` presents an
//! unfinished job as an MCP task. Cancelling a request leaves its job running.
//!
//! There are no MCP sessions over HTTP, and a task is a job under the same id. Each request is answered from the
//! backend, so a restarted server carries on where the last server stopped.

mod backend;
mod cap;
mod coerce;
mod consent;
mod handler;
mod images;
mod introduction;
mod placeholders;
mod progress;
mod result;
mod tasks;
pub mod text;
mod tools;
mod transport;

pub use backend::{Backend, Connection, Introduction, own_approval};
pub use transport::{HttpService, http_service, serve_stdio};
