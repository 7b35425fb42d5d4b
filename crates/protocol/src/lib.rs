//! What callers send and get back: actions, observations, errors and their schemas.
//!
//! [`ACTIONS`] defines each action once. Routes, OpenAPI operations, MCP tools and function-calling definitions are
//! all read from it.

mod action;
mod approval;
mod console;
mod error;
mod files;
mod id;
mod inspect;
mod job;
pub mod limits;
mod network;
mod observation;
mod parse;
pub mod person;
mod record;
mod runners;
pub mod schema;
mod server;
mod session;
mod shell;
mod table;
mod token;
mod work;
mod worker;

pub use approval::*;
pub use console::*;
pub use error::*;
pub use files::*;
pub use id::*;
pub use inspect::*;
pub use job::*;
pub use network::*;
pub use observation::*;
pub use parse::{Fields, parse_fields, parse_object};
pub use record::*;
pub use runners::*;
pub use server::*;
pub use session::*;
pub use shell::*;
pub use table::*;
pub use token::*;
pub use work::*;
pub use worker::*;
