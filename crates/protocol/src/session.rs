use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::parse::{Fields, check_env_entry, check_name, check_text, shorten};
use crate::{Env, Error, PublishedPort, Result};

pub const DEFAULT_SESSION: &str = "default";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CreateSession {
    /// An existing directory to attach, by absolute path. Owner only. Without it the session gets a scratch workspace.
    pub workspace: Option<String>,
    /// Owner only.
    pub tenant: Option<String>,
    pub env: Env,
    /// `false` forbids host programs.
    pub native: Option<bool>,
    /// End the session after this long without a call or a live process. The default is an hour for a scratch
    /// workspace, and never for an attached one.
    #[schemars(range(min = 1))]
    pub idle_secs: Option<u32>,
    /// The caller's own `PATH`, in place of the server's. Owner only.
    pub path: Option<String>,
    /// Return the tenant's session of this name if it exists; otherwise make it under this name.
    pub name: Option<String>,
    /// Whose it is, such as `claude-code`. It is only shown.
    pub client: Option<String>,
    /// Let the session end after `idle_secs` even while background processes live. A client that is still there keeps
    /// it by holding `GET /api/v1/sessions/{id}/hold` open.
    pub ends_with_client: bool,
    /// The runner that it lives on.
    pub runner: Option<String>,
    /// The pool that starts a runner for it.
    pub pool: Option<String>,
    /// Record what each action changes in the workspace, so that it can be undone. The default is on for an attached
    /// workspace, and off for a scratch one.
    pub track_changes: Option<bool>,
}

impl Fields for CreateSession {
    fn check(&self) -> Result<()> {
        check_text("workspace", self.workspace.as_deref().unwrap_or_default())?;
        check_name("tenant", self.tenant.as_deref())?;
        check_name("client", self.client.as_deref())?;
        check_env_entry("PATH", self.path.as_deref().unwrap_or_default())?;
        if self.runner.is_some() && self.pool.is_some() {
            return Err(Error::invalid("pool", "cannot be combined with `runner`"));
        }
        if self.idle_secs == Some(0) {
            return Err(Error::invalid("idle_secs", "must be at least 1"));
        }
        // Long enough for any directory's path, which is the name that the command line uses.
        const MAX_SESSION_NAME_BYTES: usize = 8192;
        if self.name.as_ref().is_some_and(|name| name.len() > MAX_SESSION_NAME_BYTES) {
            return Err(Error::invalid(
                "name",
                format!("must be at most {MAX_SESSION_NAME_BYTES} bytes long"),
            ));
        }
        self.env.iter().try_for_each(|(name, value)| check_env_entry(name, value))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WorkspaceKind {
    Attached,
    Scratch,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SessionInfo {
    pub session_id: String,
    pub tenant: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Whose it is, such as `claude-code`, `codex` or `terminal`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runner: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool: Option<String>,
    pub workspace: String,
    pub workspace_kind: WorkspaceKind,
    /// On Windows: what `run_shell` uses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shell: Option<crate::WindowsShell>,
    /// The version of bash, where it is older than 4.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old_bash: Option<String>,
    pub native: bool,
    #[serde(default)]
    pub track_changes: bool,
    /// Null for a session that never expires.
    pub idle_secs: Option<u32>,
    /// Milliseconds since the Unix epoch.
    pub created_at_ms: u64,
    pub running_jobs: usize,
    pub queued_jobs: usize,
    /// Opened to this session alone, beyond the configured ones.
    pub allowed_hosts: Vec<String>,
    /// Refused lately, and still closed.
    pub blocked_hosts: Vec<String>,
    /// Those that its background processes listen on.
    pub ports: Vec<u16>,
    pub published: Vec<PublishedPort>,
    /// What the owner has lent it: `ssh-agent`, and each host that git has a credential for.
    pub granted: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SessionList {
    pub sessions: Vec<SessionInfo>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SessionEnv {
    pub env: Env,
}

/// Variables to set, or with null to unset.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct EnvChanges(pub BTreeMap<String, Option<String>>);

impl EnvChanges {
    pub fn parse(fields: Map<String, Value>) -> Result<Self> {
        let entries = fields.into_iter().map(|(name, value)| {
            let value = match value {
                Value::Null => None,
                Value::String(value) => Some(value),
                _ => {
                    return Err(Error::invalid(
                        &shorten(&name),
                        "must be a string, or null to unset it",
                    ));
                }
            };
            check_env_entry(&name, value.as_deref().unwrap_or_default())?;
            Ok((name, value))
        });
        entries.collect::<Result<_>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
