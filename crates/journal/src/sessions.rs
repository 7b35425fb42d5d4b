//! Sessions, and their named shells.

use std::collections::BTreeMap;
use std::path::PathBuf;

use runward_protocol::{
    EndedSession, Env, EnvChanges, PublishedPort, SessionInfo, SessionLimits, WorkspaceKind,
};
use runward_proxy::HostRule;
use runward_sandbox::{Attachment, Base, Grant};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::ids::SessionId;
use crate::store::{Journal, Pending};
use crate::time::now_ms;
use crate::transaction::{Transaction, from_json, to_json};

/// All of a session that outlasts a server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SessionRecord {
    pub id: SessionId,
    pub tenant: String,
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client: Option<String>,
    /// `None` for a scratch workspace.
    pub attached: Option<PathBuf>,
    /// Only in the server's mirror of a session on a runner.
    pub remote: Option<RemotePlace>,
    pub native: bool,
    /// `None` leaves it to the kind of workspace and to the configuration.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub track_changes: Option<bool>,
    pub idle_secs: Option<u32>,
    pub ends_with_client: bool,
    /// The `PATH` of whoever attached it.
    pub path: Option<String>,
    /// How its environment differs from the one that it starts with.
    pub env: EnvChanges,
    /// The functions and variables that came with `env` from sourced files, each with the code that defines it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sourced: BTreeMap<String, String>,
    /// `None` where the owner had no say: the sandbox then has the server's own toolchains.
    pub attachment: Option<Attachment>,
    /// As it was named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// The image's id, and a reference that always leads to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pinned_image: Option<(String, String)>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub image_env: Env,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<String>,
    /// `None` unless its files need mounts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<Base>,
    #[serde(default, skip_serializing_if = "SessionLimits::are_default")]
    pub limits: SessionLimits,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    pub allowed_hosts: Vec<HostRule>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub opened_paths: Vec<Grant>,
    pub published: Vec<PublishedPort>,
    pub ssh_agent: Option<PathBuf>,
    pub created_ms: u64,
    /// Set only while no server runs, and only after a clean stop: a crash must not make a busy session look idle.
    pub idle_since_ms: Option<u64>,
}

/// Where a mirrored session really lives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RemotePlace {
    pub runner: String,
    /// The identity of the runner's journal.
    pub journal: String,
    pub pool: Option<String>,
    /// A path on the runner.
    pub workspace: PathBuf,
}

/// A named shell between its calls.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NamedShell {
    pub cwd: Option<PathBuf>,
    pub env: EnvChanges,
    /// Each variable's, function's or alias's name, and the code that defines it.
    pub definitions: Vec<(String, String)>,
}

impl SessionRecord {
    pub fn new(id: SessionId, tenant: String, attached: Option<PathBuf>) -> Self {
        Self {
            id,
            tenant,
            name: None,
            client: None,
            attached,
            remote: None,
            native: true,
            track_changes: None,
            sourced: BTreeMap::new(),
            idle_secs: None,
            ends_with_client: false,
            path: None,
            env: EnvChanges::default(),
            attachment: None,
            image: None,
            pinned_image: None,
            image_env: Env::new(),
            snapshot: None,
            base: None,
            limits: SessionLimits::default(),
            labels: BTreeMap::new(),
            allowed_hosts: Vec::new(),
            opened_paths: Vec::new(),
            published: Vec::new(),
            ssh_agent: None,
            created_ms: now_ms(),
            idle_since_ms: None,
        }
    }

    /// As much of the session's description as the row holds.
    pub fn info(&self, workspace: &std::path::Path) -> SessionInfo {
        let is_attached = self.attached.is_some();
        SessionInfo {
            session_id: self.id.to_string(),
            tenant: self.tenant.clone(),
            name: self.name.clone(),
            client: self.client.clone(),
            runner: self.remote.as_ref().map(|place| place.runner.clone()),
            pool: self.remote.as_ref().and_then(|place| place.pool.clone()),
            image: self.image.clone(),
            snapshot: self.snapshot.clone(),
            labels: self.labels.clone(),
            limits: self.limits,
            workspace: workspace.to_string_lossy().into_owned(),
            workspace_kind: if is_attached {
                WorkspaceKind::Attached
            } else {
                WorkspaceKind::Scratch
            },
            shell: None,
            old_bash: None,
            native: self.native,
            track_changes: self.track_changes.unwrap_or(is_attached),
            idle_secs: self.idle_secs,
            created_at_ms: self.created_ms,
            running_jobs: 0,
            queued_jobs: 0,
            allowed_hosts: self.allowed_hosts.iter().map(HostRule::to_string).collect(),
            blocked_hosts: Vec::new(),
            ports: Vec::new(),
            published: self.published.clone(),
            granted: self.ssh_agent.iter().map(|_| "ssh-agent".to_owned()).collect(),
        }
    }
}

impl Journal {
    pub fn sessions(&self) -> Pending<Vec<SessionRecord>> {
        self.rows("SELECT record FROM sessions", json!([]), |row| from_json(row, 0))
    }

    /// The last `limit` to end, oldest first.
    pub fn ended_sessions(&self, limit: u32) -> Pending<Vec<EndedSession>> {
        let sql = "SELECT record FROM (SELECT * FROM ended_sessions ORDER BY ended_ms DESC LIMIT ?)
                   ORDER BY ended_ms";
        self.rows(sql, json!([limit]), |row| from_json(row, 0))
    }

    pub fn ended_session(&self, id: &str) -> Pending<Option<EndedSession>> {
        let sql = "SELECT record FROM ended_sessions WHERE id = ?";
        self.row(sql, json!([id]), |row| from_json(row, 0))
    }

    pub fn shell(&self, session: &SessionId, shell_id: &str) -> Pending<Option<NamedShell>> {
        let sql = "SELECT state FROM shells WHERE session_id = ? AND shell_id = ?";
        self.row(sql, json!([session, shell_id]), |row| from_json(row, 0))
    }
}

impl Transaction {
    /// This clears `idle_since_ms`, since a server is running.
    pub fn save_session(self, record: &SessionRecord) -> Self {
        let sql = "REPLACE INTO sessions VALUES (?, json_set(?, '$.idle_since_ms', NULL))";
        self.with(sql, json!([record.id, to_json(record)]))
    }

    pub fn set_idle_since(self, id: &SessionId, since_ms: Option<u64>) -> Self {
        let sql =
            "UPDATE sessions SET record = json_set(record, '$.idle_since_ms', ?) WHERE id = ?";
        self.with(sql, json!([since_ms, id]))
    }

    /// Removes a session and its named shells, and ends its approvals. An [`EndedSession`] stays.
    /// `tracks_attached` is whether an attached session tracks changes where its record does not say.
    pub fn remove_session(self, id: &SessionId, tracks_attached: bool) -> Self {
        // On a runner, `attached` is the path as it was typed.
        let keep = "REPLACE INTO ended_sessions SELECT id, ?2, json_object(
                        'session_id', id, 'tenant', record ->> 'tenant', 'name', record ->> 'name',
                        'client', record ->> 'client', 'runner', record ->> '$.remote.runner',
                        'image', record ->> 'image',
                        'workspace', iif(record ->> 'attached' IS NULL, NULL,
                            coalesce(record ->> '$.remote.workspace', record ->> 'attached')),
                        'track_changes', json(coalesce(record -> 'track_changes',
                            iif(record ->> 'attached' IS NULL, 'false', ?3))),
                        'created_at_ms', record ->> 'created_ms', 'ended_at_ms', ?2
                    ) FROM sessions WHERE id = ?1";
        let expire =
            "UPDATE approvals SET expires_ms = min(expires_ms, ?2 - 1) WHERE session_id = ?1";
        self.with(keep, json!([id, now_ms(), to_json(&tracks_attached)]))
            .with("DELETE FROM shells WHERE session_id = ?", json!([id]))
            .with("DELETE FROM sessions WHERE id = ?", json!([id]))
            .with(expire, json!([id, now_ms()]))
    }

    pub fn save_shell(self, session: &SessionId, shell_id: &str, shell: &NamedShell) -> Self {
        self.with(
            "REPLACE INTO shells VALUES (?, ?, ?)",
            json!([session, shell_id, to_json(shell)]),
        )
    }
}
