//! The user's home and variables, and the directories that agents have written to.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use runward_os::real_path;
use runward_protocol::Env;

/// What the server knows of the machine.
pub struct Host {
    /// Its real path, if the user has a directory of their own.
    pub home: Option<PathBuf>,
    /// The variables that sessions get from the server.
    pub env: Env,
    /// Every directory that an agent has been able to write to.
    workspaces: Mutex<BTreeSet<PathBuf>>,
}

impl Host {
    pub fn new(env: Env) -> Self {
        let home = std::env::home_dir().and_then(|home| real_path(home).ok());
        let is_own = |home: &PathBuf| {
            home.is_dir()
                && home
                    .to_str()
                    .is_some_and(|text| !["/", "/tmp", "/usr", "/usr/sbin"].contains(&text))
        };
        Self::with_home(home.filter(is_own), env)
    }

    pub(crate) fn with_home(home: Option<PathBuf>, env: Env) -> Self {
        Self { home, env, workspaces: Mutex::default() }
    }

    pub(crate) fn path(&self) -> &str {
        let is_path =
            |name: &str| name == "PATH" || cfg!(windows) && name.eq_ignore_ascii_case("PATH");
        self.env.iter().find(|(name, _)| is_path(name)).map_or("", |(_, value)| value)
    }

    pub fn note_workspace(&self, workspace: &Path) {
        self.workspaces.lock().unwrap_or_else(PoisonError::into_inner).insert(workspace.to_owned());
    }

    /// Whether a real path lies in a directory that an agent has been able to write to.
    pub fn is_workspace(&self, real: &Path) -> bool {
        let workspaces = self.workspaces.lock().unwrap_or_else(PoisonError::into_inner);
        real.ancestors().any(|directory| workspaces.contains(directory))
    }
}
