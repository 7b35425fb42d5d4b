//! The server itself: whether it lives, and stopping it.

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::request::Parts;
use runward_protocol::{Error, Health, Shutdown, VERSION, parse_fields};
use serde_json::Map;

use super::json;
use crate::app::App;
use crate::call::Call;
use crate::failure::Answer;

pub fn health(app: &App, _: &Parts) -> Response {
    let (status, version) = ("ok".to_owned(), VERSION.to_owned());
    Json(Health { status, version, on_demand: app.on_demand }).into_response()
}

pub async fn shutdown(mut call: Call) -> Answer {
    call.caller.require_owner("stop the server")?;
    let Shutdown { stop_jobs } = parse_fields(call.fields().await?)?;
    let app = call.app;
    // In a task of its own, so that a client that hangs up does not leave it half done.
    let stopping = tokio::spawn(async move {
        if stop_jobs {
            app.engine.stop_all_jobs().await?;
        }
        app.stop_requested.cancel();
        Ok::<(), Error>(())
    });
    stopping.await.expect("stopping jobs does not panic")?;
    json(Map::new())
}
