//! Handlers only translate: a request into an engine call, and its result into a response.

pub mod actions;
mod event_stream;
pub mod files;
pub mod jobs;
pub mod mcp;
pub mod metrics;
pub mod output;
pub mod oversight;
pub mod service;
pub mod sessions;
pub mod tokens;
pub mod tools;
pub mod unmatched;

use axum::Json;
use axum::response::IntoResponse;
use serde::Serialize;

use crate::failure::Answer;

/// Tells a proxy to pass a live body on as it comes.
const UNBUFFERED: [(&str, &str); 1] = [("x-accel-buffering", "no")];
pub const BYTES: [(&str, &str); 1] = [("content-type", "application/octet-stream")];

pub fn json(body: impl Serialize) -> Answer {
    Ok(Json(body).into_response())
}
