//! Policy, approvals, grants and the record.

use runward_engine::Control;
use runward_protocol::limits::MAX_WAIT_SECS;
use runward_protocol::{
    Action, ActionDef, AnswerApproval, AwaitChange, Fields, find_action, parse_fields,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::json;
use crate::call::Call;
use crate::failure::Answer;

pub async fn approvals(call: Call) -> Answer {
    json(call.app.engine.approvals(&call.caller).await?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApprovalQuery {
    /// Wait this long for it to be answered.
    #[schemars(range(min = 0, max = MAX_WAIT_SECS))]
    wait_secs: Option<f64>,
}

pub async fn approval(mut call: Call) -> Answer {
    let id = call.parameter("approval_id").await?;
    let ApprovalQuery { wait_secs } = call.query()?;
    AwaitChange { since: None, wait_secs }.check()?;
    json(match wait_secs {
        Some(secs) => call.app.engine.await_answer(&call.caller, &id, secs).await?,
        None => call.app.engine.approval(&call.caller, &id).await?,
    })
}

pub async fn answer(mut call: Call) -> Answer {
    let id = call.parameter("approval_id").await?;
    let AnswerApproval { decision } = parse_fields(call.fields().await?)?;
    json(call.app.engine.answer_approval(&call.caller, &id, decision).await?)
}

pub async fn grants(call: Call) -> Answer {
    json(call.app.engine.grants(&call.caller).await?)
}

pub async fn revoke(mut call: Call) -> Answer {
    let id = call.parameter("grant_id").await?;
    json(call.app.engine.revoke_grant(&call.caller, &id).await?)
}

pub async fn record(mut call: Call) -> Answer {
    let id = call.parameter("id").await?;
    json(call.app.engine.record(&call.caller, &id).await?)
}

pub async fn policy(call: Call) -> Answer {
    json(call.app.engine.policy())
}

/// The action whose body `check_policy` takes.
pub fn checked_action() -> &'static ActionDef {
    find_action("run_shell").expect("it is in the table")
}

pub async fn check_policy(mut call: Call) -> Answer {
    let id = call.session_id().await?;
    let Action::Job(request) = checked_action().parse(call.fields().await?)? else {
        unreachable!("run_shell is a job")
    };
    json(call.app.engine.control(&call.caller, &id, Control::CheckPolicy(request)).await?)
}
