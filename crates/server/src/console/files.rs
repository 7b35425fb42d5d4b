//! The console's files, which are in the binary and need no token.

use axum::response::{IntoResponse, Redirect, Response};
use http::request::Parts;
use runward_protocol::{Error, ErrorKind};

use crate::app::App;
use crate::failure::Failure;

macro_rules! embed {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../console/", $name)))),*] };
}

const FILES: &[(&str, &str)] = embed!(
    "index.html" "icon.svg" "theme.css" "layout.css" "content.css" "detail.css"
    "action.js" "ansi.js" "api.js" "approvals.js" "changes.js" "connection.js" "decisions.js"
    "detail.js" "diff.js" "dom.js" "download.js" "entries.js" "find.js" "format.js" "grants.js"
    "job.js" "keys.js" "log.js" "main.js" "origins.js" "place.js" "request.js" "results.js"
    "screen.js" "sections.js" "services.js" "sessions.js" "sidebar.js" "tabs.js" "timeline.js"
    "undo.js"
);

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; \
         worker-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    // A page that opens the console, or that it opens, gets no handle on it.
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
];

pub fn serve(_: &App, request: &Parts) -> Response {
    let name = match request.uri.path().strip_prefix("/console/") {
        // Relative, since a proxy may have put something in front of the path.
        None => return Redirect::temporary("console/").into_response(),
        Some("") => "index.html",
        Some(name) => name,
    };
    let Some((_, content)) = FILES.iter().find(|(known, _)| *known == name) else {
        let message = "the console has no such file";
        let error = Error::new(ErrorKind::NotFound, message, "Run `runward console`.");
        return Failure::from(error).into_response();
    };
    let content_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    (HEADERS, [("content-type", content_type)], *content).into_response()
}
