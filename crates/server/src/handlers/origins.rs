//! Images and snapshots.

use runward_protocol::parse_fields;
use schemars::JsonSchema;
use serde::Deserialize;

use super::json;
use crate::call::Call;
use crate::failure::Answer;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ImagesQuery {
    /// Those of this runner. Owner only.
    runner: Option<String>,
}

pub async fn take_snapshot(mut call: Call) -> Answer {
    let id = call.session_id().await?;
    json(call.app.engine.take_snapshot(&call.caller, &id).await?)
}

pub async fn snapshots(call: Call) -> Answer {
    json(call.app.engine.snapshots(&call.caller))
}

pub async fn delete_snapshot(mut call: Call) -> Answer {
    let id = call.parameter("snapshot_id").await?;
    json(call.app.engine.delete_snapshot(&call.caller, &id).await?)
}

pub async fn images(call: Call) -> Answer {
    let ImagesQuery { runner } = call.query()?;
    json(call.app.engine.images(&call.caller, runner.as_deref()).await?)
}

pub async fn pull(mut call: Call) -> Answer {
    let request = parse_fields(call.fields().await?)?;
    json(call.app.engine.pull_image(&call.caller, request).await?)
}

pub async fn prune(call: Call) -> Answer {
    let ImagesQuery { runner } = call.query()?;
    json(call.app.engine.prune_images(&call.caller, runner.as_deref()).await?)
}
