//! Tells the backend of `runward mcp` who its client is, and where that works.

use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequestParams, ClientResult, InputRequest, InputRequiredResult, ProtocolVersion,
    ServerRequest,
};
use rmcp::service::RequestContext;
use runward_protocol::Result;
use serde_json::{Value, json};

use crate::{Backend, Introduction};

const INPUT_NAME: &str = "roots";
const ROOTS_TIMEOUT: Duration = Duration::from_secs(5);

/// Which request is being answered, since that decides whether the client can be asked for its roots.
#[derive(Clone, Copy)]
pub(crate) enum Moment<'a> {
    Handshake,
    Listing,
    Call(&'a CallToolRequestParams),
}

/// Says whether the backend is ready. If not, the client has roots that it cannot be asked for just now.
pub(crate) async fn introduce(
    backend: &impl Backend,
    context: &RequestContext<RoleServer>,
    moment: Moment<'_>,
) -> Result<bool> {
    let has_roots = || json!(context.client_capabilities())["roots"].is_object();
    let asks_by_result = context.protocol_version() >= Some(ProtocolVersion::V_2026_07_28);
    let listed = match moment {
        _ if !backend.wants_roots() || !has_roots() => None,
        Moment::Call(request) if asks_by_result => {
            match request.input_responses.as_ref().and_then(|all| all.get(INPUT_NAME)) {
                None => return Ok(false),
                reply => reply.cloned(),
            }
        }
        Moment::Listing if asks_by_result => return Ok(false),
        Moment::Handshake => return Ok(false),
        Moment::Listing | Moment::Call(_) => ask(context).await,
    };
    let roots = listed.iter().filter_map(|reply| reply["roots"].as_array()).flatten();
    let roots = roots.filter_map(|root| Some(root["uri"].as_str()?.to_owned())).collect();
    let name = context.client_info().map(|client| client.name);
    backend.meet(Introduction { name, roots }).await.map(|()| true)
}

/// Has the client repeat its call, with its roots.
pub(crate) fn roots_required() -> InputRequiredResult {
    let request: InputRequest = roots_request();
    InputRequiredResult::new(Some([(INPUT_NAME.to_owned(), request)].into()), None)
}

async fn ask(context: &RequestContext<RoleServer>) -> Option<Value> {
    let asked = context.peer.send_request(roots_request::<ServerRequest>());
    let reply: ClientResult = tokio::time::timeout(ROOTS_TIMEOUT, asked).await.ok()?.ok()?;
    Some(json!(reply))
}

fn roots_request<T: serde::de::DeserializeOwned>() -> T {
    serde_json::from_value(json!({"method": "roots/list"})).expect("it is a valid request")
}
