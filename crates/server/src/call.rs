//! An authenticated request, and ways to read it whose errors name the cause.

use std::collections::HashMap;
use std::error::Error as _;
use std::sync::Arc;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequestParts, Path, Query};
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use http::HeaderMap;
use http::request::Parts;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use runward_engine::Caller;
use runward_engine::offload::compute;
use runward_protocol::limits::MAX_BODY_BYTES;
use runward_protocol::{DEFAULT_SESSION, Error, ErrorKind, Result, parse_object};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::app::App;

/// Among a request's extensions when a console sent it.
#[derive(Clone, Copy)]
pub struct ByConsole;

pub struct Call {
    pub app: Arc<App>,
    pub caller: Caller,
    pub parts: Parts,
    body: Body,
}

impl Call {
    pub fn new(app: Arc<App>, caller: Caller, parts: Parts, body: Body) -> Self {
        Self { app, caller, parts, body }
    }

    pub async fn job_id(&mut self) -> Result<String> {
        self.parameter("job_id").await
    }

    /// The default session, on a route that names none.
    pub async fn session_id(&mut self) -> Result<String> {
        Ok(self.path_parameter("session_id").await?.unwrap_or_else(|| DEFAULT_SESSION.to_owned()))
    }

    pub async fn parameter(&mut self, name: &str) -> Result<String> {
        Ok(self.path_parameter(name).await?.unwrap_or_default())
    }

    async fn path_parameter(&mut self, name: &str) -> Result<Option<String>> {
        match Option::<Path<HashMap<String, String>>>::from_request_parts(&mut self.parts, &())
            .await
        {
            Ok(parameter) => Ok(parameter.and_then(|Path(mut all)| all.remove(name))),
            Err(rejection) => {
                let is_in_path = rejection.body_text().contains("`path`");
                let name = if is_in_path { "path" } else { name };
                Err(Error::invalid(name, "is not percent-encoded UTF-8"))
            }
        }
    }

    pub fn query<T: DeserializeOwned>(&self) -> Result<T> {
        Query::try_from_uri(&self.parts.uri).map(|Query(query)| query).map_err(|rejection| {
            let cause =
                rejection.source().map_or_else(|| rejection.body_text(), ToString::to_string);
            Error::new(
                ErrorKind::InvalidArguments,
                format!("bad query: {cause}"),
                "Correct the parameter and send it again.",
            )
        })
    }

    pub fn header(&self, name: &str) -> Result<Option<&str>> {
        header_text(&self.parts.headers, name)
    }

    pub async fn bytes(&mut self) -> Result<Bytes> {
        read_body(std::mem::take(&mut self.body), MAX_BODY_BYTES, body_too_large).await
    }

    /// The body as it arrives, of any length.
    pub fn chunks(&mut self) -> BoxStream<'static, Result<Bytes>> {
        let chunks = std::mem::take(&mut self.body).into_data_stream();
        Box::pin(chunks.map(|chunk| chunk.map_err(broken_body)))
    }

    /// The body as a JSON object, whatever its `Content-Type`: `curl -d` calls everything a form.
    pub async fn fields(&mut self) -> Result<Map<String, Value>> {
        let body = self.bytes().await?;
        compute(body.len(), || parse_object(&body))
    }
}

pub async fn read_body(body: Body, limit: usize, too_large: fn() -> Error) -> Result<Bytes> {
    // A declared length is refused before any of the body is read, or asked for with `100 Continue`.
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    match Limited::new(body, limit).collect().await {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(too_large()),
        Err(error) => Err(broken_body(error)),
    }
}

/// A header that may be given once at most.
pub fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<&'a str>> {
    let mut values = headers.get_all(name).iter();
    let Some(value) = values.next() else { return Ok(None) };
    if values.next().is_some() {
        return Err(Error::invalid(name, "the header is given more than once"));
    }
    str::from_utf8(value.as_bytes())
        .map(Some)
        .map_err(|_| Error::invalid(name, "the header is not UTF-8"))
}

fn broken_body(cause: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::InvalidArguments,
        format!("the body is cut short or badly framed: {cause}"),
        "Send the request again.",
    )
}

fn body_too_large() -> Error {
    Error::too_large(
        format!("the request body is over the limit of {} MiB", MAX_BODY_BYTES >> 20),
        "Send less at once. A large file can be PUT to the session's files route, and large input sent in pieces to a job that has keep_stdin.",
    )
}
