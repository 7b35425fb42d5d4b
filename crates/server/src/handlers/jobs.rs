//! A job by its id: its state, its events and its stdin.

use runward_engine::{Follow, Input};
use runward_protocol::limits::{HTTP_OUTPUT_BYTES, MAX_OUTPUT_BYTES};
use runward_protocol::{Error, ErrorKind, Observation, OutputMode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{event_stream, json, open_until};
use crate::call::Call;
use crate::failure::Answer;

pub const LAST_EVENT_ID: &str = "Last-Event-ID";

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FollowUntil {
    #[default]
    Exit,
    Closed,
}

impl From<FollowUntil> for Follow {
    fn from(until: FollowUntil) -> Self {
        match until {
            FollowUntil::Exit => Self::UntilExit,
            FollowUntil::Closed => Self::UntilClosed,
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JobQuery {
    /// From an earlier reply: get only the output since.
    observation_token: Option<String>,
    /// The default is `exact`.
    output: Option<OutputMode>,
    /// The default is 1 MiB.
    #[schemars(range(max = MAX_OUTPUT_BYTES))]
    max_output_bytes: Option<u64>,
}

pub async fn get(mut call: Call) -> Answer {
    let job_id = call.job_id().await?;
    let JobQuery { observation_token, output, max_output_bytes } = call.query()?;
    let max_bytes = max_output_bytes.unwrap_or(HTTP_OUTPUT_BYTES);
    if max_bytes > MAX_OUTPUT_BYTES {
        let problem = format!("must be at most {MAX_OUTPUT_BYTES}");
        return Err(Error::invalid("max_output_bytes", problem).into());
    }
    let token = observation_token.as_deref();
    let job = call.app.engine.job(&call.caller, &job_id, token, output, Some(max_bytes)).await?;
    json(Observation::from(job))
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EventsQuery {
    /// The default is `exact`.
    output: OutputMode,
    /// End at the command's `exit` (the default), or once its background processes are gone too (`closed`).
    follow: FollowUntil,
}

pub async fn events(mut call: Call) -> Answer {
    let job_id = call.job_id().await?;
    let EventsQuery { output, follow } = call.query()?;
    let last_id = call.header(LAST_EVENT_ID)?.filter(|id| !id.is_empty());
    let events =
        call.app.engine.events(&call.caller, &job_id, last_id, output, follow.into()).await;
    // The id is the one argument that the engine checks, and it knows it as an observation token.
    let events = events.map_err(|error| match error.kind {
        ErrorKind::InvalidArguments => {
            Error::invalid(LAST_EVENT_ID, "the header is not the id of one of this job's events")
        }
        _ => error,
    })?;
    Ok(event_stream::respond(events))
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct StdinQuery {
    /// How many bytes were sent before these, which makes a resend harmless.
    offset: Option<u64>,
    /// Close stdin after these bytes.
    close: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct StdinState {
    /// False once the job no longer reads its stdin.
    open: bool,
}

pub async fn stdin(mut call: Call) -> Answer {
    let job_id = call.job_id().await?;
    let StdinQuery { offset, close } = call.query()?;
    let bytes = call.bytes().await?;
    let open =
        call.app.engine.write_stdin(&call.caller, &job_id, Input { offset, bytes, close }).await?;
    json(StdinState { open })
}

pub async fn tether(mut call: Call) -> Answer {
    let job_id = call.job_id().await?;
    open_until(call.app.engine.tether(&call.caller, &job_id).await?.ended())
}
