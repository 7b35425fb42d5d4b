//! Tenants' tokens.

use runward_protocol::{Result, parse_fields};
use serde::Serialize;

use super::json;
use crate::IssuedTokens;
use crate::call::Call;
use crate::failure::Answer;

pub async fn create(mut call: Call) -> Answer {
    call.require_owner("make tokens")?;
    let request = parse_fields(call.fields().await?)?;
    change(call, |tokens| tokens.create(request)).await
}

pub async fn list(call: Call) -> Answer {
    call.require_owner("list tokens")?;
    json(call.app.tokens.issued.list())
}

pub async fn revoke(mut call: Call) -> Answer {
    call.require_owner("revoke tokens")?;
    let name = call.token_name().await?;
    change(call, move |tokens| tokens.revoke(&name)).await
}

/// On a thread of its own, since it waits for the disk. It is finished even if the client hangs up.
async fn change<T: Serialize + Send + 'static>(
    Call { app, .. }: Call,
    change: impl FnOnce(&IssuedTokens) -> Result<T> + Send + 'static,
) -> Answer {
    let changing = tokio::task::spawn_blocking(move || change(&app.tokens.issued));
    json(changing.await.expect("changing tokens does not panic")?)
}
