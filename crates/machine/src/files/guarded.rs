//! Holds a file action to the owner's say, where it would write a guarded file.

use std::path::PathBuf;
use std::sync::Arc;

use runward_changes::{Left, Locks, Writer};
use runward_journal::hex_digest;
use runward_protocol::{EditedFile, Error, ErrorKind, Result};
use runward_workspace::{AtPath, Errno};

use crate::guard;
use crate::session::{Command, GuardedWrite, Session};

/// What a prepared write would do.
pub struct Intent<'a> {
    pub action: &'a str,
    pub paths: Vec<PathBuf>,
    pub diffs: &'a [EditedFile],
    /// Differs with the new content.
    pub content: String,
    pub is_owners: bool,
}

/// Returns the guarded files among the paths, if the write may go ahead.
pub async fn permit(session: &Arc<Session>, intent: Intent<'_>) -> Result<Vec<PathBuf>> {
    let Intent { action, paths, diffs, content, is_owners } = intent;
    if !session.is_guarded() {
        return Ok(Vec::new());
    }
    let protected = session.profile().protected_paths();
    let is_protected = |path: &PathBuf| runward_workspace::is_protected(&protected, path);
    let of_git: Vec<_> = paths.iter().filter(|path| is_protected(path)).cloned().collect();
    let guarded = session.blocking(|session| session.guarded_among(paths)).await;
    // The rest of a repository is only git's to write.
    if let Some(path) = of_git.iter().find(|path| !guarded.contains(path) || path.ends_with(".git"))
    {
        return Err(Errno::ROFS).at(&path.to_string_lossy());
    } else if guarded.is_empty() || is_owners {
        return Ok(guarded);
    }
    let diffs: String = diffs.iter().map(|file| format!("\n{}", file.diff)).collect();
    let shown = session
        .secrets()
        .mask(&format!("{action} {}{diffs}", guard::listed(&guarded)))
        .into_owned();
    let write = GuardedWrite {
        action: action.into(),
        paths: guarded.clone(),
        shown,
        digest: hex_digest(content),
    };
    let mut consent = session.ask(|reply| Command::ConsentToWrite(write.into(), reply)).await?;
    // A repository's own files are refused with the same kind, whether or not a yes could open them.
    if let (Err(refusal), false) = (&mut consent, of_git.is_empty()) {
        refusal.kind = ErrorKind::Forbidden;
    }
    consent.map(|()| guarded)
}

/// Makes a write under the warden's eye. It blocks.
pub fn watched(
    session: &Session,
    id: &str,
    permitted: &[PathBuf],
    write: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let (warden, mut writer) =
        (&session.tracker.warden, Writer::new(id.into(), session.id.to_string(), Locks::None));
    writer.permitted = permitted.iter().map(|path| session.workspace.join(path)).collect();
    if let Err(writer) = warden.try_begin(writer) {
        warden.begin(*writer);
    }
    let written = write();
    let set_aside =
        if warden.try_end(id, Left::Nothing) { Vec::new() } else { warden.end(id, Left::Nothing) };
    let Some(batch) = set_aside.first() else { return written };
    // As when the write was the last piece of a repository whose config names a program.
    let files = guard::listed(batch.files.iter().map(|(path, _)| path));
    let message = format!(
        "the write was made, and {files} was then moved to {}: {}",
        batch.directory.display(),
        guard::WHY_GUARDED
    );
    written.and(Err(Error::new(
        ErrorKind::Forbidden,
        message,
        "Tell the owner, who can put it back.",
    )))
}
