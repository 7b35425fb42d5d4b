//! What callers send and get back: actions, observations, errors and their schemas.
//!
//! The server, its clients and the crates behind the server share these types. Nothing here carries an action out.
//!
//! [`ACTIONS`] defines each action once, as an [`ActionDef`]: its name, description, scope, input schema and parser.
//! Routes, OpenAPI operations, MCP tools and function-calling definitions are all read from that table.
//!
//! [`ActionDef::parse`] turns a JSON object into a checked [`Action`]. A `null` field counts as left out, and
//! [`Fields::check`] covers what types cannot, such as the bounds in [`limits`]. The answer is an [`Observation`], or
//! an [`Error`] with a kind, a message and a suggested next step. [`schema`] derives input schemas from the request
//! types, so the doc comments on their fields are text that a model reads.
//!
//! `worker` has the messages between a supervisor and runward's own worker processes. [`person`] makes text that an
//! agent wrote safe to show to a person.

mod action;
mod approval;
mod changes;
mod console;
mod error;
mod files;
mod grants;
mod id;
mod inspect;
mod job;
pub mod limits;
mod named_enum;
mod observation;
mod observation_token;
mod origin;
mod parse;
pub mod person;
mod record;
mod runners;
pub mod schema;
mod server;
mod session;
mod shell;
mod table;
mod work;
mod worker;

pub use approval::*;
pub use changes::*;
pub use console::*;
pub use error::*;
pub use files::*;
pub use grants::*;
pub use id::*;
pub use inspect::*;
pub use job::*;
pub use observation::*;
pub use observation_token::*;
pub use origin::*;
pub use parse::{Fields, parse_fields, parse_object};
pub use record::*;
pub use runners::*;
pub use server::*;
pub use session::*;
pub use shell::*;
pub use table::*;
pub use work::*;
pub use worker::*;
