use std::path::PathBuf;

use runward_protocol::limits::MAX_SESSION_ENV_BYTES;
use runward_protocol::{Env, EnvChanges, Error, PublishedPort, Result, WorkspaceKind};
use runward_proxy::HostRule;
use runward_sandbox::{Attachment, Profile};
use serde::{Deserialize, Serialize};

use crate::confinement::Places;
use crate::platform::PATH_SEPARATOR;
use crate::remote::RemotePlace;
use crate::{Core, DEFAULT_TENANT, OWNER_TENANT, environment, now_ms};

/// A session as the journal stores it, in JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SessionRecord {
    pub id: String,
    pub tenant: String,
    pub name: Option<String>,
    /// `None` for a scratch workspace.
    pub attached: Option<PathBuf>,
    /// Only in the server's mirror of a session on a runner.
    pub remote: Option<RemotePlace>,
    pub native: bool,
    pub idle_secs: Option<u32>,
    pub ends_with_client: bool,
    /// The `PATH` of whoever attached it.
    pub path: Option<String>,
    /// How its environment differs from the one that it starts with.
    pub env: EnvChanges,
    /// `None` where the owner had no say: the sandbox then has the server's own toolchains.
    pub attachment: Option<Attachment>,
    pub allowed_hosts: Vec<HostRule>,
    pub published: Vec<PublishedPort>,
    pub ssh_agent: Option<PathBuf>,
    pub created_ms: u64,
    /// Set only while no server runs, and only after a clean stop: a crash must not make a busy session look idle.
    pub idle_since_ms: Option<u64>,
}

impl SessionRecord {
    pub fn new(id: String, tenant: String, attached: Option<PathBuf>) -> Self {
        Self {
            id,
            tenant,
            name: None,
            attached,
            remote: None,
            native: true,
            idle_secs: None,
            ends_with_client: false,
            path: None,
            env: EnvChanges::default(),
            attachment: None,
            allowed_hosts: Vec::new(),
            published: Vec::new(),
            ssh_agent: None,
            created_ms: now_ms(),
            idle_since_ms: None,
        }
    }

    pub fn workspace_kind(&self) -> WorkspaceKind {
        if self.attached.is_some() { WorkspaceKind::Attached } else { WorkspaceKind::Scratch }
    }

    pub fn profile(&self, core: &Core) -> Profile {
        let workspace =
            self.attached.clone().unwrap_or_else(|| core.state.scratch_workspace(&self.id));
        let places = Places {
            workspace: &workspace,
            private_dir: core.state.session(&self.id),
            log_dir: core.state.logs(&self.id),
        };
        let is_users_own = [DEFAULT_TENANT, OWNER_TENANT].contains(&self.tenant.as_str());
        let anonymous = (!is_users_own).then(|| core.confinement.default_attachment.anonymous());
        core.confinement.profile(places, self.attachment.as_ref().or(anonymous.as_ref()))
    }

    /// Without secrets.
    pub fn env(&self, base: &Env, profile: &Profile) -> Env {
        let mut env = base.clone();
        env.extend(profile.env());
        env.extend(self.path.clone().map(|path| ("PATH".to_owned(), path)));
        environment::apply(&self.env, &mut env);
        env
    }
}

pub fn check_env_size(env: &EnvChanges) -> Result<()> {
    // Each entry also costs the system a pointer, an equals sign and a NUL.
    const ENTRY_OVERHEAD: usize = 10;
    let sizes = env
        .0
        .iter()
        .map(|(name, value)| name.len() + value.as_ref().map_or(0, String::len) + ENTRY_OVERHEAD);
    if sizes.sum::<usize>() > MAX_SESSION_ENV_BYTES {
        let message =
            format!("`env`: a session's environment is limited to {MAX_SESSION_ENV_BYTES} bytes");
        return Err(Error::too_large(message, "Put large values in files."));
    }
    Ok(())
}

/// Leaves `env` as it was if the result would be too large to start programs with.
pub fn merge_env(env: &mut EnvChanges, changes: EnvChanges) -> Result<()> {
    let mut merged = env.clone();
    environment::merge(&mut merged.0, changes.0);
    check_env_size(&merged).map(|()| *env = merged)
}

/// Swaps the list of directories that `path` was built on, keeping what commands have put around it.
pub fn rebase_path(path: Option<&mut String>, from: Option<&str>, to: Option<&str>) {
    if let (Some(path), Some(from), Some(to)) = (path, from, to) {
        let enclosed = |list: &str| [PATH_SEPARATOR, list, PATH_SEPARATOR].concat();
        let swapped = enclosed(path).replacen(&enclosed(from), &enclosed(to), 1);
        *path = swapped[1..swapped.len() - 1].to_owned();
    }
}
