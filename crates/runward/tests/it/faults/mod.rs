//! Faults from outside and inside: a power cut, a damaged journal, a stalled disk, a panic, and state that moves.

mod damaged_journal;
mod disk_limit;
mod large_messages;
#[cfg(debug_assertions)]
mod panics;
mod power_cut;
mod preload;
mod refused_cells;
mod runner_secrets;
mod stale_judgement;
mod stalls;

use serde_json::{Value, json};

use crate::harness::{Api, Server, text};

/// The refusal of an action that waits for an approval.
#[track_caller]
fn asked(api: &Api, action: &str, fields: &Value) -> Value {
    api.send(action, fields.clone()).error(403, "approval_required")
}

/// Answers the approval that a refusal or a job's result names.
#[track_caller]
fn answer(server: &Server, question: &Value, decision: &str) {
    let path = format!("/api/v1/approvals/{}", text(question, "approval_id"));
    server.owner_api.post(&path, json!({"decision": decision})).ok();
}
