//! What the journal knows of one action.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{EditedFile, Ruling, SandboxLevel};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Record {
    /// A `job_id` or an `action_id`.
    pub id: String,
    /// Empty for an action that belongs to no session.
    pub session_id: String,
    pub tenant: String,
    pub action: String,
    /// Its fields, fit to be sent again but for those in `erased`.
    pub request: Map<String, Value>,
    /// What was not kept: `stdin`, `input`, `env.NAME`, `secret` where the request held one, or `request` where it
    /// was too large to keep or could not be masked.
    pub erased: Vec<String>,
    pub policy: Option<Ruling>,
    pub sandbox: Option<SandboxLevel>,
    /// Milliseconds since the Unix epoch.
    pub created_at_ms: u64,
    pub queued_ms: Option<u64>,
    pub duration_ms: u64,
    /// Its observation. For an action that is not a job, each long text is cut and ends in a digest of the whole.
    pub result: Value,
    /// For `write_file`, whose observation has no diff: what it changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<EditedFile>,
}
