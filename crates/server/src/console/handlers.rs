//! The routes that only the console uses.

use runward_protocol::{
    ConsoleLink, CreateConsoleLink, Error, ErrorKind, Observation, parse_fields,
};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Map;

use crate::call::Call;
use crate::failure::Answer;
use crate::gate::bearer_token;
use crate::handlers::json;
use crate::tokens::Pass;

pub async fn link(mut call: Call) -> Answer {
    call.caller.require_owner("open the console")?;
    let CreateConsoleLink { by_address } = parse_fields(call.fields().await?)?;
    let base = call.app.console_address.base_url(by_address)?;
    let secret = call.app.tokens.console.issue(Pass::Link);
    let expires_in_secs = Pass::Link.lifetime().as_secs();
    json(ConsoleLink { url: format!("{base}/console/#{secret}"), expires_in_secs })
}

#[derive(Serialize, JsonSchema)]
pub struct SignedIn {
    /// A bearer token for the routes that the console uses. It ends with this server process, too.
    credential: String,
    expires_in_secs: u64,
}

pub async fn sign_in(call: Call) -> Answer {
    let passes = &call.app.tokens.console;
    if passes.take(bearer_token(&call.parts.headers)?) != Some(Pass::Link) {
        let message = "the bearer token is not the secret of an unused link";
        return Err(Error::new(ErrorKind::Forbidden, message, "Run `runward console`.").into());
    }
    let expires_in_secs = Pass::Credential.lifetime().as_secs();
    json(SignedIn { credential: passes.issue(Pass::Credential), expires_in_secs })
}

pub async fn sign_out(call: Call) -> Answer {
    call.app.tokens.console.take(bearer_token(&call.parts.headers)?);
    json(Map::new())
}

pub async fn overview(mut call: Call) -> Answer {
    let wait = parse_fields(call.fields().await?)?;
    json(call.app.engine.overview(&call.caller, wait).await?)
}

pub async fn timeline(mut call: Call) -> Answer {
    let request = parse_fields(call.fields().await?)?;
    json(call.app.engine.timeline(&call.caller, request).await?)
}

pub async fn job(mut call: Call) -> Answer {
    let job_id = call.job_id().await?;
    let wait = parse_fields(call.fields().await?)?;
    json(Observation::from(call.app.engine.watch_job(&call.caller, &job_id, wait).await?))
}

pub async fn output(mut call: Call) -> Answer {
    let request = parse_fields(call.fields().await?)?;
    json(Observation::OutputContent(call.app.engine.peek_output(&call.caller, request).await?))
}

pub async fn find(mut call: Call) -> Answer {
    let request = parse_fields(call.fields().await?)?;
    json(call.app.engine.find_in_output(&call.caller, request).await?)
}

pub async fn screen(mut call: Call) -> Answer {
    let job_id = call.job_id().await?;
    json(call.app.engine.terminal_screen(&call.caller, &job_id).await?)
}

pub async fn changes(mut call: Call) -> Answer {
    let session_id = call.session_id().await?;
    let request = parse_fields(call.fields().await?)?;
    json(call.app.engine.peek_changes(&call.caller, &session_id, request).await?)
}

pub async fn undo(mut call: Call) -> Answer {
    let session_id = call.session_id().await?;
    let request = parse_fields(call.fields().await?)?;
    json(call.app.engine.undo_as_owner(&call.caller, &session_id, request).await?)
}
