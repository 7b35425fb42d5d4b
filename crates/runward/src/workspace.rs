//! Chooses the directory that `run`, `mcp` and an agent's shell attach.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use runward_engine::{OWNER_TENANT, attach_refusal};
use runward_os::real_path;
use runward_protocol::CreateSession;
use serde::{Deserialize, Serialize};

use crate::dirs::{Dirs, path_text};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Workspace {
    Attached { root: String },
    Scratch { started_in: String, reason: String },
}

impl Workspace {
    pub fn named(dir: &Path, dirs: &Dirs) -> Result<Self> {
        let root = real_path(dir).with_context(|| format!("cannot attach {}", dir.display()))?;
        ensure!(root.is_dir(), "cannot attach {}: it is not a directory", dir.display());
        if let Some(reason) = attach_refusal(&root, &dirs.state, &dirs.config) {
            bail!("cannot attach {}: {reason}", dir.display());
        }
        Ok(Self::Attached { root: path_text(&root)? })
    }

    /// The enclosing git work tree, or else `dir`.
    pub fn around(dir: &Path, dirs: &Dirs) -> Result<Self> {
        let refusal = |dir| attach_refusal(dir, &dirs.state, &dirs.config);
        // A home directory that is a work tree, for its dot files, says nothing about the projects in it.
        let work_tree = dir.ancestors().find(|dir| dir.join(".git").exists());
        if let Some(root) = work_tree.filter(|root| refusal(root).is_none()) {
            return Ok(Self::Attached { root: path_text(root)? });
        }
        Ok(match refusal(dir) {
            None => Self::Attached { root: path_text(dir)? },
            Some(reason) => Self::Scratch { started_in: path_text(dir)?, reason },
        })
    }

    /// The directory that it stands for.
    pub fn place(&self) -> &str {
        match self {
            Self::Attached { root } => root,
            Self::Scratch { started_in, .. } => started_in,
        }
    }

    pub fn session_request(&self) -> CreateSession {
        CreateSession {
            workspace: match self {
                Self::Attached { root } => Some(root.clone()),
                Self::Scratch { .. } => None,
            },
            tenant: Some(OWNER_TENANT.into()),
            path: own_path(),
            ..CreateSession::default()
        }
    }

    /// The session that every `run` here shares.
    pub fn run_session(&self) -> CreateSession {
        let name = match self {
            Self::Attached { root } => root.clone(),
            Self::Scratch { started_in, .. } => format!("scratch for {started_in}"),
        };
        CreateSession {
            name: Some(name),
            client: Some("terminal".into()),
            ..self.session_request()
        }
    }

    /// Where a command starts that was typed in `here`.
    pub fn cwd(&self, here: &Path) -> Result<Option<String>> {
        matches!(self, Self::Attached { .. }).then(|| path_text(here)).transpose()
    }

    /// What the user must be told, given where the session's workspace is.
    pub fn notice(&self, path: &str) -> Option<String> {
        match self {
            Self::Attached { .. } => None,
            Self::Scratch { reason, .. } => {
                Some(format!("{reason}, so the workspace is the scratch directory {path}"))
            }
        }
    }
}

pub fn own_path() -> Option<String> {
    std::env::var_os("PATH").map(|path| path.to_string_lossy().into_owned())
}

pub fn current_dir() -> Result<PathBuf> {
    let dir = std::env::current_dir().context("cannot find the current directory")?;
    // Windows gives it as it was typed, and one directory must have one session.
    Ok(real_path(&dir).unwrap_or(dir))
}
