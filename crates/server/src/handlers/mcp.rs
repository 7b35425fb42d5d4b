//! MCP over Streamable HTTP, on the same engine and behind the same gate as every other route.

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::handler::Handler;
use axum::response::Response;
use axum::routing::{MethodRouter, any_service};
use http::header::{ALLOW, AUTHORIZATION, CONTENT_TYPE};
use http::request::Parts;
use runward_engine::{Caller, Engine};
use runward_mcp::{Backend, Connection};
use runward_protocol::limits::{DEFAULT_WAIT_SECS, MAX_BODY_BYTES};
use runward_protocol::{Action, ActionDef, Approval, Error, ErrorKind, Observation, Result};
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use crate::call::Call;
use crate::failure::{Answer, Failure};

pub fn service(engine: Engine, stop: CancellationToken) -> MethodRouter {
    any_service(runward_mcp::http_service(EngineBackend(engine), stop))
}

pub async fn forward(mut call: Call) -> Answer {
    let session_id = call.session_id().await?;
    // A wrong URL should fail on connecting, and not at the first tool call.
    call.app.engine.session(&call.caller, &session_id)?;
    let McpQuery { structured } = call.query()?;
    let body = Body::from(call.bytes().await?);
    let Call { app, caller, mut parts, .. } = call;
    // The transport's own logs can show headers.
    parts.headers.remove(AUTHORIZATION);
    parts.extensions.insert(Target { caller, session_id, structured });
    let response = Handler::call(app.mcp.clone(), Request::from_parts(parts, body), ()).await;
    if response.status().is_client_error() && !response.headers().contains_key(CONTENT_TYPE) {
        return Err(as_failure(response).await);
    }
    Ok(response)
}

/// The transport answers faults in JSON-RPC as MCP prescribes, but faults in HTTP with bare text.
async fn as_failure(refusal: Response) -> Failure {
    let (parts, body) = refusal.into_parts();
    let text = to_bytes(body, MAX_BODY_BYTES).await.unwrap_or_default();
    let error = Error::new(
        ErrorKind::InvalidArguments,
        String::from_utf8_lossy(&text),
        "Use an MCP client that speaks Streamable HTTP: it POSTs JSON-RPC messages.",
    );
    let failure = Failure::from(error).with_status(parts.status);
    match parts.headers.get(ALLOW) {
        Some(methods) => failure.with_header(ALLOW, methods.clone()),
        None => failure,
    }
}

/// Who calls, and in which session. Each request carries its own, whatever MCP session it claims to continue.
#[derive(Clone)]
struct Target {
    caller: Caller,
    session_id: String,
    structured: bool,
}

/// Clients add parameters of their own, so others are ignored.
#[derive(Deserialize)]
struct McpQuery {
    #[serde(default)]
    structured: bool,
}

fn target(http: Option<&Parts>) -> Result<&Target> {
    http.and_then(|parts| parts.extensions.get()).ok_or_else(|| {
        let message = "the MCP message did not come with an authenticated request";
        Error::new(ErrorKind::Unauthenticated, message, "Connect again.")
    })
}

#[derive(Clone)]
struct EngineBackend(Engine);

impl Backend for EngineBackend {
    async fn act(&self, http: Option<&Parts>, action: Action) -> Result<Observation> {
        let Target { caller, session_id, .. } = target(http)?;
        self.0.act(caller, session_id, action).await
    }

    fn is_structured(&self, http: Option<&Parts>) -> bool {
        target(http).is_ok_and(|target| target.structured)
    }

    async fn actions(&self, http: Option<&Parts>) -> Result<Vec<&'static ActionDef>> {
        let Target { caller, session_id, .. } = target(http)?;
        self.0.actions(caller, session_id)
    }

    async fn describe(&self, http: Option<&Parts>) -> Result<Connection> {
        let Target { caller, session_id, .. } = target(http)?;
        let session = self.0.session(caller, session_id)?;
        let remark = format!("The workspace is {}.", session.workspace);
        Ok(Connection {
            session_id: session.session_id,
            remark,
            shell: session.shell,
            old_bash: session.old_bash,
        })
    }

    async fn approval(&self, http: Option<&Parts>, id: &str) -> Result<Approval> {
        let Target { caller, session_id, .. } = target(http)?;
        runward_mcp::own_approval(self.0.approval(caller, id).await?, session_id)
    }

    async fn await_answer(&self, http: Option<&Parts>, id: &str) -> Result<Approval> {
        self.0.await_answer(&target(http)?.caller, id, DEFAULT_WAIT_SECS).await
    }

    async fn answer(
        &self,
        http: Option<&Parts>,
        id: &str,
        answer: runward_protocol::Answer,
    ) -> Result<Approval> {
        self.0.answer_approval(&target(http)?.caller, id, answer).await
    }
}
