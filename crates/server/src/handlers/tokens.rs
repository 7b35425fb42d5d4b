//! Tenants' and runners' tokens.

use runward_protocol::{Result, parse_fields};
use serde::Serialize;

use super::json;
use crate::call::Call;
use crate::failure::Answer;
use crate::{IssuedTokens, Role};

pub async fn create(mut call: Call) -> Answer {
    call.caller.require_owner("make tokens")?;
    let request = parse_fields(call.fields().await?)?;
    change(call, |tokens| tokens.create(request)).await
}

pub async fn list(call: Call) -> Answer {
    call.caller.require_owner("list tokens")?;
    json(call.app.tokens.issued.list())
}

pub async fn revoke(mut call: Call) -> Answer {
    call.caller.require_owner("revoke tokens")?;
    let name = call.parameter("name").await?;
    let engine = call.app.engine.clone();
    change(call, move |tokens| {
        let revoked = tokens.revoke(&name)?;
        if revoked.role == Role::Runner {
            engine.runners.disconnect(&name);
        }
        Ok(revoked)
    })
    .await
}

/// On a thread of its own, since it waits for the disk. It is finished even if the client hangs up.
async fn change<T: Serialize + Send + 'static>(
    Call { app, .. }: Call,
    change: impl FnOnce(&IssuedTokens) -> Result<T> + Send + 'static,
) -> Answer {
    let changing = tokio::task::spawn_blocking(move || change(&app.tokens.issued));
    json(changing.await.expect("changing tokens does not panic")?)
}
