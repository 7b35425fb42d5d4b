//! Making a session, and what a caller is told of one.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroU64};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::parse::{Fields, check_env_entry, check_name, check_text, shorten};
use crate::{Env, Error, PublishedPort, Result};

pub const DEFAULT_SESSION: &str = "default";
const MAX_LABELS: usize = 64;
const MAX_LABEL_BYTES: usize = 256;
const MAX_ALLOWED_HOSTS: usize = 1024;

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
    /// The container image that is its root: a registry's reference, or for the owner `oci:DIR[:TAG]` or
    /// `docker-archive:FILE`.
    pub image: Option<String>,
    /// The snapshot whose files and environment it starts with.
    pub snapshot: Option<String>,
    /// Hosts that are open to it from the start, among those that the token may open.
    pub allow_hosts: Vec<String>,
    pub limits: SessionLimits,
    /// To find it by. At most 64, and no name or value has a comma.
    pub labels: BTreeMap<String, String>,
}

/// For all of a session's jobs together. Each default is the server's, which only the owner may exceed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SessionLimits {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_bytes: Option<NonZeroU64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub processes: Option<NonZeroU32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk_bytes: Option<NonZeroU64>,
}

impl SessionLimits {
    pub fn are_default(&self) -> bool {
        *self == Self::default()
    }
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
        check_text("image", self.image.as_deref().unwrap_or_default())?;
        if self.snapshot.is_some() && (self.image.is_some() || self.workspace.is_some()) {
            return Err(Error::invalid(
                "snapshot",
                "cannot be combined with `image` or `workspace`",
            ));
        }
        if self.allow_hosts.len() > MAX_ALLOWED_HOSTS {
            return Err(Error::invalid(
                "allow_hosts",
                format!("may name at most {MAX_ALLOWED_HOSTS}"),
            ));
        }
        let is_fit = |text: &str| text.len() <= MAX_LABEL_BYTES && !text.contains(',');
        let is_label = |(name, value): (&String, &String)| {
            !name.is_empty() && !name.contains('=') && is_fit(name) && is_fit(value)
        };
        if self.labels.len() > MAX_LABELS || !self.labels.iter().all(is_label) {
            let problem = format!(
                "takes up to {MAX_LABELS} names and values of up to {MAX_LABEL_BYTES} bytes, with no comma, and no `=` in a name"
            );
            return Err(Error::invalid("labels", problem));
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Those that it was made with.
    #[serde(default, skip_serializing_if = "SessionLimits::are_default")]
    pub limits: SessionLimits,
    /// As its commands know it.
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
    /// Those that its jobs and their background processes listen on.
    pub ports: Vec<u16>,
    pub published: Vec<PublishedPort>,
    /// What the owner has lent it: `ssh-agent`, and each host that git has a credential for.
    pub granted: Vec<String>,
}

impl SessionInfo {
    /// `selector` lists `NAME=VALUE` or `NAME`, with commas between. All must hold.
    pub fn has_labels(&self, selector: &str) -> bool {
        selector.split(',').all(|label| match label.split_once('=') {
            Some((name, value)) => self.labels.get(name).is_some_and(|own| own == value),
            None => self.labels.contains_key(label),
        })
    }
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
