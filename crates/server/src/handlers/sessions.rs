//! Sessions: making, listing and ending them, their variables, and what the owner opens to them.

use runward_engine::Control;
use runward_protocol::{Allow, CreateSession, EnvChanges, Error, ErrorKind, parse_fields};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{json, open_until};
use crate::call::{ByConsole, Call};
use crate::failure::Answer;

pub async fn create(mut call: Call) -> Answer {
    let request: CreateSession = parse_fields(call.fields().await?)?;
    json(match request.pool {
        Some(_) => call.app.pools.create_session(&call.caller, request).await?,
        None => call.app.engine.create_session(&call.caller, request).await?,
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListQuery {
    /// Only those with all of these labels: `NAME=VALUE` or `NAME`, with commas between.
    label: Option<String>,
}

pub async fn list(call: Call) -> Answer {
    let (ListQuery { label }, mut list) = (call.query()?, call.app.engine.sessions(&call.caller));
    list.sessions.retain(|session| label.as_ref().is_none_or(|it| session.has_labels(it)));
    json(list)
}

pub async fn get(mut call: Call) -> Answer {
    let id = call.session_id().await?;
    json(call.app.engine.session(&call.caller, &id)?)
}

pub async fn destroy(mut call: Call) -> Answer {
    let id = call.session_id().await?;
    json(call.app.engine.destroy_session(&call.caller, &id).await?)
}

pub async fn env(mut call: Call) -> Answer {
    let id = call.session_id().await?;
    json(call.app.engine.control(&call.caller, &id, Control::Env(None)).await?)
}

pub async fn merge_env(mut call: Call) -> Answer {
    let id = call.session_id().await?;
    let changes = EnvChanges::parse(call.fields().await?)?;
    json(call.app.engine.control(&call.caller, &id, Control::Env(Some(changes))).await?)
}

pub async fn allow(mut call: Call) -> Answer {
    let id = call.session_id().await?;
    let request: Allow = parse_fields(call.fields().await?)?;
    let names_paths = !request.read.is_empty() || !request.write.is_empty();
    if (request.always || names_paths) && call.parts.extensions.get::<ByConsole>().is_some() {
        let message = "the console may not change the configuration, or name a path to open";
        return Err(Error::new(ErrorKind::Forbidden, message, "Use `runward allow`.").into());
    }
    json(call.app.engine.control(&call.caller, &id, Control::Allow(request)).await?)
}

pub async fn publish(mut call: Call) -> Answer {
    let id = call.session_id().await?;
    let request = parse_fields(call.fields().await?)?;
    json(call.app.engine.control(&call.caller, &id, Control::Publish(request)).await?)
}

pub async fn grant(mut call: Call) -> Answer {
    let id = call.session_id().await?;
    let request = parse_fields(call.fields().await?)?;
    json(call.app.engine.control(&call.caller, &id, Control::Grant(request)).await?)
}

#[derive(Serialize, JsonSchema)]
pub struct ActionNames {
    actions: Vec<&'static str>,
}

pub async fn actions(mut call: Call) -> Answer {
    let id = call.session_id().await?;
    let actions = call.app.engine.actions(&call.caller, &id)?;
    json(ActionNames { actions: actions.iter().map(|def| def.name).collect() })
}

/// The body owns the hold, so it is let go when the client disconnects.
pub async fn hold(mut call: Call) -> Answer {
    let id = call.session_id().await?;
    let hold = call.app.engine.hold_session(&call.caller, &id)?;
    open_until(async move { hold.ended().await })
}
