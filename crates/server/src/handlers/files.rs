//! A file's raw bytes or a directory's tar stream, both ways.

use axum::body::Body;
use axum::response::{AppendHeaders, IntoResponse};
use http::header::CONTENT_LENGTH;
use runward_engine::{Item, RawFile};
use runward_protocol::Observation;
use serde_json::Map;

use super::{BYTES, json};
use crate::call::Call;
use crate::failure::Answer;

/// The type is never guessed from the name: a browser must not run a page that an agent wrote.
pub async fn get(mut call: Call, item: fn(String) -> Item) -> Answer {
    let (id, path) = (call.session_id().await?, call.parameter("path").await?);
    let RawFile { size, chunks } = call.app.engine.download(&call.caller, &id, item(path)).await?;
    let length = AppendHeaders(size.map(|size| (CONTENT_LENGTH, size)));
    Ok((BYTES, length, Body::from_stream(chunks)).into_response())
}

pub async fn put(mut call: Call, item: fn(String) -> Item) -> Answer {
    let (id, path) = (call.session_id().await?, call.parameter("path").await?);
    // Ignoring it would replace the whole file with one piece.
    if call.header("Content-Range")?.is_some() {
        return Err(runward_protocol::Error::invalid("Content-Range", "send the whole file").into());
    }
    let chunks = call.chunks();
    json(Observation::FileWritten(
        call.app.engine.upload(&call.caller, &id, item(path), chunks).await?,
    ))
}

/// Clients drop a `.` from a path, so the workspace itself has a route with none.
pub fn directory(path: String) -> Item {
    Item::Directory(if path.is_empty() { ".".into() } else { path })
}

pub async fn delete(mut call: Call) -> Answer {
    let (id, path) = (call.session_id().await?, call.parameter("path").await?);
    call.app.engine.delete_file(&call.caller, &id, &path).await?;
    json(Map::new())
}
