//! Which sessions the user means, when none is named.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use runward_engine::OWNER_TENANT;
use runward_protocol::{SessionInfo, WorkspaceKind};

use crate::dirs::Dirs;
use crate::terminal::escaped;
use crate::workspace::{Workspace, current_dir};

#[derive(Debug)]
pub enum Choice<'a> {
    These(Vec<&'a SessionInfo>),
    /// Several want it, and none of them works in this directory.
    OneOf(Vec<&'a SessionInfo>),
    /// None wants it, and none works in this directory.
    NoneHere,
}

pub struct Here {
    dir: PathBuf,
    pub workspace: Workspace,
}

impl Here {
    pub fn find(dirs: &Dirs) -> Result<Self> {
        let dir = current_dir()?;
        Ok(Self { workspace: Workspace::around(&dir, dirs)?, dir })
    }

    pub fn choose<'a>(
        &self,
        all: &'a [SessionInfo],
        wants: impl Fn(&SessionInfo) -> bool,
    ) -> Choice<'a> {
        let wanting: Vec<_> = all.iter().filter(|session| wants(session)).collect();
        let here: Vec<_> = all
            .iter()
            .filter(|session| self.has(session) && (wanting.is_empty() || wants(session)))
            .collect();
        match (here.len(), wanting.len()) {
            (0, 0) => Choice::NoneHere,
            (0, 1) => Choice::These(wanting),
            (0, _) => Choice::OneOf(wanting),
            _ => Choice::These(here),
        }
    }

    /// Whether the session is attached to this directory, or to one above it in the same work tree.
    fn has(&self, session: &SessionInfo) -> bool {
        match &self.workspace {
            Workspace::Attached { root } => {
                session.workspace_kind == WorkspaceKind::Attached
                    && self.dir.starts_with(&session.workspace)
                    && Path::new(&session.workspace).starts_with(root)
            }
            scratch @ Workspace::Scratch { .. } => {
                session.tenant == OWNER_TENANT && session.name == scratch.run_session().name
            }
        }
    }
}

pub fn describe(session: &SessionInfo) -> String {
    let place = match session.workspace_kind {
        WorkspaceKind::Attached => &session.workspace,
        WorkspaceKind::Scratch => "scratch",
    };
    let client = session.client.as_ref().map(|client| format!(" of {client}")).unwrap_or_default();
    escaped(&format!("session {}{client} (tenant {}, {place})", session.session_id, session.tenant))
}

pub fn unclear(candidates: Vec<&SessionInfo>) -> anyhow::Error {
    let lines: Vec<_> = candidates.into_iter().map(describe).collect();
    anyhow!("several sessions could be meant; name one with --session ID:\n{}", lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each session is named by its workspace, and wants what is asked for if that ends in `!`.
    fn choose(sessions: &[&str]) -> String {
        let session = |id: &&str| {
            let fields = json!({
                "session_id": id, "tenant": "t", "workspace": id.trim_end_matches('!'),
                "workspace_kind": "attached", "native": true, "created_at_ms": 0, "running_jobs": 0,
                "queued_jobs": 0, "allowed_hosts": [], "blocked_hosts": [], "ports": [], "published": [], "granted": [],
            });
            serde_json::from_value(fields).unwrap()
        };
        let all: Vec<_> = sessions.iter().map(session).collect();
        let here =
            Here { dir: "/p/a/src".into(), workspace: Workspace::Attached { root: "/p/a".into() } };
        let ids = |sessions: Vec<&SessionInfo>| {
            sessions.iter().map(|session| session.session_id.as_str()).collect::<Vec<_>>().join(" ")
        };
        match here.choose(&all, |session| session.session_id.ends_with('!')) {
            Choice::These(sessions) => ids(sessions),
            Choice::OneOf(sessions) => format!("one of {}", ids(sessions)),
            Choice::NoneHere => "none".into(),
        }
    }

    #[test]
    fn sessions_that_want_it_come_first_and_then_those_here() {
        assert_eq!(choose(&["/p/a", "/p/a!", "/p/a/src!", "/p/b!"]), "/p/a! /p/a/src!");
        assert_eq!(choose(&["/p/a", "/p/b!"]), "/p/b!");
        assert_eq!(choose(&["/p/a", "/p/b!", "/p/c!"]), "one of /p/b! /p/c!");
        assert_eq!(choose(&["/p/a", "/p/b"]), "/p/a");
        assert_eq!(choose(&["/p", "/p/ab", "/p/a/docs"]), "none");
    }
}
