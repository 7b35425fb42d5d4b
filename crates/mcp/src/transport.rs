//! Serves the handler over stdio, or over Streamable HTTP.

mod escaping;
mod lines;
mod request_id;

use std::io;
use std::sync::Arc;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use rmcp::transport::io::stdio_pipes;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use runward_protocol::limits::MAX_BODY_BYTES;
use tokio_util::sync::CancellationToken;

use crate::Backend;
use crate::handler::Handler;
use escaping::Escaping;
use lines::Lines;

pub type HttpService<B> = StreamableHttpService<Handler<B>, NeverSessionManager>;

/// Serves one client on stdin and stdout, until it has gone.
pub async fn serve_stdio(backend: impl Backend) -> io::Result<()> {
    let (stdin, stdout) = stdio_pipes();
    match Handler::new(backend).serve(Lines::new(stdin, Escaping::new(stdout))).await {
        Ok(service) => service.waiting().await.map(drop).map_err(io::Error::other),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(io::Error::other(error)),
    }
}

/// Streamable HTTP without sessions. The caller checks `Host`, `Origin` and the token.
///
/// `shutdown` cuts off the requests in flight, so cancel it after they have had their chance to answer.
pub fn http_service<B: Backend>(backend: B, shutdown: CancellationToken) -> HttpService<B> {
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(MAX_BODY_BYTES)
        .with_cancellation_token(shutdown);
    StreamableHttpService::new(move || Ok(Handler::new(backend.clone())), Arc::default(), config)
}
