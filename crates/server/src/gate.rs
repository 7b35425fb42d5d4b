//! What happens to every request, in order: origin, token, query, handler, log.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{MatchedPath, Request};
use axum::handler::Handler;
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, StatusCode};
use runward_engine::Caller;
use runward_protocol::{Error, ErrorKind, SESSION_HEADER};

use crate::app::App;
use crate::call::{ByConsole, Call, header_text};
use crate::failure::{Answer, Failure, quoted};
use crate::runner_call::RunnerCall;
use crate::tokens::{Grant, Holder, Pass, Revocation, Tokens};

enum Responder {
    Public(fn(&App, &Parts) -> Response),
    Authenticated(Box<dyn Fn(Call) -> BoxFuture<'static, Answer> + Send + Sync>),
    Runner(Box<dyn Fn(RunnerCall) -> BoxFuture<'static, Answer> + Send + Sync>),
}

/// A handler, and what the gate has to know about it.
pub struct Endpoint {
    responder: Responder,
    /// Any refusal must then say that nothing ran.
    pub starts_job: bool,
    /// Otherwise a query is refused, so that `?timeout_secs=5` is not silently ignored.
    pub takes_query: bool,
    /// The one of the console's secrets that is good here, if any is.
    pub console_pass: Option<Pass>,
}

impl Endpoint {
    pub fn new<F>(handler: impl Fn(Call) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Answer> + Send + 'static,
    {
        Self::of(Responder::Authenticated(Box::new(move |call| handler(call).boxed())))
    }

    fn of(responder: Responder) -> Self {
        Self { responder, starts_job: false, takes_query: false, console_pass: None }
    }

    /// Needs a runner's token, which is good for nothing else.
    pub fn for_runners<F>(handler: fn(RunnerCall) -> F) -> Self
    where
        F: Future<Output = Answer> + Send + 'static,
    {
        Self::of(Responder::Runner(Box::new(move |call| handler(call).boxed())))
    }

    /// Needs no token.
    pub fn public(handler: fn(&App, &Parts) -> Response) -> Self {
        Self::of(Responder::Public(handler))
    }

    pub fn is_public(&self) -> bool {
        matches!(self.responder, Responder::Public(_))
    }

    pub fn into_handler(self, app: &Arc<App>) -> impl Handler<((),), ()> + use<> {
        Gate { endpoint: Arc::new(self), app: Arc::clone(app) }
    }
}

#[derive(Clone)]
struct Gate {
    endpoint: Arc<Endpoint>,
    app: Arc<App>,
}

impl Handler<((),), ()> for Gate {
    type Future = BoxFuture<'static, Response>;

    fn call(self, request: Request, (): ()) -> Self::Future {
        self.respond(request).boxed()
    }
}

impl Gate {
    async fn respond(self, request: Request) -> Response {
        let started = Instant::now();
        let method = request.method().clone();
        // The route's pattern is logged in place of the URI, which holds whatever the caller put there.
        let route = request.extensions().get::<MatchedPath>().cloned();
        let mut refusal = None;
        let mut response = self.admit(request).await.unwrap_or_else(|mut failure| {
            refusal = Some(tracing::field::debug(failure.error.kind));
            if self.endpoint.starts_job && !failure.job_may_have_run {
                *failure.error = failure.error.refusing_job();
            }
            failure.into_response()
        });
        response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));

        let route = route.as_ref().map(MatchedPath::as_str);
        let (method, status) = (method.as_str(), response.status().as_u16());
        if response.status().is_server_error() {
            tracing::warn!(method, route, status, refusal, "request");
        } else if matches!(response.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            tracing::info!(method, route, status, refusal, "request");
        } else {
            let duration_us = started.elapsed().as_micros() as u64;
            tracing::debug!(method, route, status, refusal, duration_us, "request");
        }
        response
    }

    async fn admit(&self, request: Request) -> Answer {
        let (mut parts, body) = request.into_parts();
        self.app.origins.check(&parts)?;
        let handler = match &self.endpoint.responder {
            Responder::Public(handler) => return Ok(handler(&self.app, &parts)),
            Responder::Authenticated(handler) => handler,
            Responder::Runner(handler) => {
                let token = bearer_token(&parts.headers)?.to_owned();
                return handler(RunnerCall::admit(&self.app, &token, parts, body)?).await;
            }
        };
        let (caller, revocation) = authenticate(&self.app.tokens, &self.endpoint, &mut parts)?;
        if let Some(query) = parts.uri.query().filter(|query| !query.is_empty())
            && !self.endpoint.takes_query
        {
            let name = query.split(['=', '&']).next().unwrap_or_default();
            return Err(Failure::from(Error::new(
                ErrorKind::InvalidArguments,
                format!("unknown query parameter {}: this route takes none", quoted(name)),
                "Leave the query out. An action's fields go in the JSON body.",
            )));
        }
        let answer = handler(Call::new(Arc::clone(&self.app), caller, parts, body));
        let Some(revocation) = revocation else { return answer.await };
        revocation.cut_short(answer).await.unwrap_or_else(|| {
            let mut failure = unauthenticated("the bearer token was revoked during the call");
            failure.job_may_have_run = true;
            Err(failure)
        })
    }
}

fn unauthenticated(message: &str) -> Failure {
    let suggestion = "Send `Authorization: Bearer TOKEN`, with the content of the file `token` in the server's \
                      state directory or a token from `runward token create`.";
    Failure::from(Error::new(ErrorKind::Unauthenticated, message, suggestion))
        .with_header(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
}

pub fn bearer_token(headers: &HeaderMap) -> Result<&[u8], Failure> {
    const SCHEME: &[u8] = b"Bearer ";
    let header = headers.get(AUTHORIZATION).map(HeaderValue::as_bytes).unwrap_or_default();
    header
        .split_at_checked(SCHEME.len())
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(SCHEME))
        .map(|(_, token)| token.trim_ascii())
        .ok_or_else(|| unauthenticated("the request has no bearer token"))
}

fn authenticate(
    tokens: &Tokens,
    endpoint: &Endpoint,
    Parts { headers, extensions, .. }: &mut Parts,
) -> Result<(Caller, Option<Revocation>), Failure> {
    let Grant { holder, revocation } = tokens
        .grant(bearer_token(headers)?)
        .ok_or_else(|| unauthenticated("the bearer token is not one of this server's"))?;
    let forbidden = |message, suggestion| Error::new(ErrorKind::Forbidden, message, suggestion);
    let caller = match holder {
        Holder::Caller(caller) => caller,
        Holder::Console(pass) if endpoint.console_pass == Some(pass) => {
            extensions.insert(ByConsole);
            Caller::owner()
        }
        Holder::Console(_) => {
            return Err(forbidden("the console may not do this", "Use the owner's token.").into());
        }
        Holder::Runner { .. } => {
            let message = "a runner's token can only join as that runner";
            return Err(forbidden(message, "Use a tenant's token.").into());
        }
    };
    Ok(match header_text(headers, SESSION_HEADER)? {
        Some(session_id) => (caller.narrowed_to(session_id), revocation),
        None => (caller, revocation),
    })
}
