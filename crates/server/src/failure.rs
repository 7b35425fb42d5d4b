//! The one shape of every refusal.

use axum::Json;
use axum::response::{AppendHeaders, IntoResponse, Response};
use http::{HeaderName, HeaderValue, StatusCode};
use runward_protocol::{Error, Observation};

pub type Answer = Result<Response, Failure>;

/// An error, with what HTTP adds to it.
pub struct Failure {
    pub error: Box<Error>,
    /// The engine had the request, so only the engine can say that nothing ran.
    pub job_may_have_run: bool,
    status: StatusCode,
    headers: Vec<(HeaderName, HeaderValue)>,
}

impl Failure {
    pub fn after_submitting(error: Error) -> Self {
        Self { job_may_have_run: true, ..error.into() }
    }

    /// For the faults that HTTP has a more exact status for than the error's kind gives.
    pub fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    pub fn with_header(mut self, name: HeaderName, value: HeaderValue) -> Self {
        self.headers.push((name, value));
        self
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = StatusCode::from_u16(error.http_status()).expect("kinds have valid statuses");
        Self { error: Box::new(error), job_may_have_run: false, status, headers: Vec::new() }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let body = Json(Observation::Error(*self.error));
        (self.status, AppendHeaders(self.headers), body).into_response()
    }
}

/// The caller's text for a message: escaped, and cut short.
pub fn quoted(text: &str) -> String {
    const KEPT_BYTES: usize = 200;
    let kept = &text[..text.floor_char_boundary(KEPT_BYTES)];
    format!("{kept:?}{}", if kept.len() < text.len() { "…" } else { "" })
}
