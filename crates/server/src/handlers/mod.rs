//! Handlers only translate: a request into an engine call, and its result into a response.

pub mod actions;
mod event_stream;
pub mod files;
pub mod jobs;
pub mod mcp;
pub mod metrics;
pub mod origins;
pub mod output;
pub mod oversight;
pub mod service;
pub mod sessions;
pub mod tokens;
pub mod tools;
pub mod unmatched;

use std::convert::Infallible;

use axum::Json;
use axum::body::Body;
use axum::response::IntoResponse;
use bytes::Bytes;
use futures_util::stream;
use serde::Serialize;

use crate::failure::Answer;

/// Tells a proxy to pass a live body on as it comes.
const UNBUFFERED: [(&str, &str); 1] = [("x-accel-buffering", "no")];
const JSON: [(&str, &str); 1] = [("content-type", "application/json")];
pub const BYTES: [(&str, &str); 1] = [("content-type", "application/octet-stream")];

/// A body that does not fit a small buffer is encoded again, after this thread has handed its other tasks to another.
pub fn json(body: impl Serialize) -> Answer {
    let mut small = std::io::Cursor::new([0; 16 << 10]);
    Ok(match serde_json::to_writer(&mut small, &body) {
        Ok(()) => (JSON, small.get_ref()[..small.position() as usize].to_vec()).into_response(),
        Err(_) => tokio::task::block_in_place(|| Json(body).into_response()),
    })
}

/// An empty reply, which ends when `end` does. A client that disconnects drops it.
fn open_until(end: impl Future<Output = ()> + Send + 'static) -> Answer {
    let body = Body::from_stream(stream::once(async move {
        end.await;
        Ok::<_, Infallible>(Bytes::new())
    }));
    Ok((BYTES, UNBUFFERED, body).into_response())
}
