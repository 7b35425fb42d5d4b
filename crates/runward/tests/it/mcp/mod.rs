//! MCP, as raw JSON-RPC over both transports and through the official SDKs.

mod calls;
mod elicitation;
mod files;
mod models;
pub mod peer;
mod protocol;
mod sdks;
mod sessions;
mod tasks;
mod waiting;
mod wire;
