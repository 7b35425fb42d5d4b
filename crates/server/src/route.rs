//! One row of the table of routes: a handler, beside what the OpenAPI description says of it.

use axum::response::Response;
use http::Method;
use http::request::Parts;
use runward_protocol::schema::{self, Schema};
use runward_protocol::{ActionDef, Scope};
use schemars::{JsonSchema, SchemaGenerator};

use crate::app::App;
use crate::call::Call;
use crate::failure::Answer;
use crate::gate::Endpoint;
use crate::tokens::Pass;

/// Schemas are made only when the description is asked for.
pub type SchemaFn = fn(&mut SchemaGenerator) -> schemars::Schema;

pub enum RequestBody {
    None,
    /// An object whose fields are listed in place.
    Fields(Box<dyn Fn() -> Schema>),
    Json(SchemaFn),
    Bytes,
}

pub enum Reply {
    Json(SchemaFn),
    /// The observation with this `type`.
    Observation(&'static str),
    /// Bytes, or with `Range` some of them.
    Download,
    /// A whole file.
    File,
    Events,
    /// A body that stays open and empty.
    Held,
    Metrics,
}

impl Reply {
    pub fn json<T: JsonSchema>() -> Self {
        Self::Json(SchemaGenerator::subschema_for::<T>)
    }
}

pub struct Route {
    pub method: Method,
    pub path: String,
    pub endpoint: Endpoint,
    pub operation_id: &'static str,
    pub summary: &'static str,
    pub query: Option<fn() -> Schema>,
    pub body: RequestBody,
    pub reply: Reply,
}

impl Route {
    pub fn new<F>(
        (method, path): (Method, &str),
        handler: impl Fn(Call) -> F + Send + Sync + 'static,
        reply: Reply,
    ) -> Self
    where
        F: Future<Output = Answer> + Send + 'static,
    {
        Self::with_endpoint(method, path, Endpoint::new(handler), reply)
    }

    pub fn public(path: &str, handler: fn(&App, &Parts) -> Response, reply: Reply) -> Self {
        Self::with_endpoint(Method::GET, path, Endpoint::public(handler), reply)
    }

    fn with_endpoint(method: Method, path: &str, endpoint: Endpoint, reply: Reply) -> Self {
        let (path, body) = (path.to_owned(), RequestBody::None);
        Self { method, path, endpoint, operation_id: "", summary: "", query: None, body, reply }
    }

    pub fn named(self, operation_id: &'static str, summary: &'static str) -> Self {
        Self { operation_id, summary, ..self }
    }

    pub fn query<T: JsonSchema>(mut self) -> Self {
        self.endpoint.takes_query = true;
        Self { query: Some(schema::plain::<T>), ..self }
    }

    pub fn body(self, body: RequestBody) -> Self {
        Self { body, ..self }
    }

    pub fn fields<T: JsonSchema + 'static>(self) -> Self {
        self.body(RequestBody::Fields(Box::new(schema::plain::<T>)))
    }

    /// Opens it to the holder of one of the console's secrets, with the owner's rights.
    pub fn admits(mut self, pass: Pass) -> Self {
        self.endpoint.console_pass = Some(pass);
        self
    }

    pub fn starts_job(mut self) -> Self {
        self.endpoint.starts_job = true;
        self
    }
}

pub fn action_path(def: &ActionDef) -> String {
    match def.scope {
        Scope::Session => format!("/api/v1/sessions/{{session_id}}/{}", def.name),
        Scope::Server => format!("/api/v1/{}", def.name),
    }
}
