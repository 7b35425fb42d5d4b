//! Finds the guarded files among the paths that a command or a file action is about to write.

use std::path::{Path, PathBuf};

use runward_changes::{Locks, Writer};
use runward_protocol::{Decision, Objection, random_id};

use crate::session::Session;

pub const RULE: &str = "guarded-file";
pub const WHY_GUARDED: &str = "the owner's git, agent or editor would obey it outside the sandbox";

/// `paths` are relative to the workspace. It blocks.
pub fn guarded_among(session: &Session, mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    if !session.is_guarded() || paths.is_empty() {
        return Vec::new();
    }
    // A writer's start brings the warden up to date.
    let (warden, id) = (&session.tracker.warden, random_id("", 12));
    if let Err(writer) = warden.try_begin(Writer::new(id.clone(), String::new(), Locks::None)) {
        warden.begin(*writer);
    }
    warden.forget(|writer| writer.id == id);
    paths.retain(|path| is_guarded(session, path));
    paths
}

/// As of the warden's last look. It blocks.
pub fn is_guarded(session: &Session, path: &Path) -> bool {
    runward_guard::is_guarded(path) || session.tracker.warden.guards(&session.workspace.join(path))
}

pub fn objection(command: impl Into<String>, reason: impl Into<String>) -> Objection {
    Objection {
        command: command.into(),
        decision: Decision::Ask,
        rule: RULE.into(),
        reason: reason.into(),
    }
}

/// The first few paths, for a sentence.
pub fn listed<P: AsRef<Path>>(paths: impl IntoIterator<Item = P>) -> String {
    const MAX_NAMED: usize = 4;
    let mut paths = paths.into_iter();
    let named: Vec<_> = paths
        .by_ref()
        .take(MAX_NAMED)
        .map(|it| runward_protocol::person::escaped(&it.as_ref().to_string_lossy()))
        .collect();
    match paths.count() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
