//! Work in a repository, through the HTTP API: files, policy, approvals, the record, git and notebooks.

mod approvals;
mod exec;
mod file_forms;
mod files;
mod notebooks;
mod record;
mod remotes;

use serde_json::{Value, json};

use crate::harness::{Server, text};

/// Returns the id of the approval that the action waits for.
#[track_caller]
fn asked(server: &Server, action: &str, fields: Value) -> String {
    text(&server.send(action, fields).error(403, "approval_required"), "approval_id").to_owned()
}

#[track_caller]
fn answer(server: &Server, id: &str, decision: &str) -> Value {
    server.owner_api.post(&format!("/api/v1/approvals/{id}"), json!({"decision": decision})).ok()
}
