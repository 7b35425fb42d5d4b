//! The file actions: reading, and changes that take a key.

use std::sync::Arc;

use runward_journal::Key;
use runward_protocol::{
    Action, EditApplied, EditFile, Error, FileChange, FileWritten, Observation, Result, WriteFile,
};
use runward_workspace::{Change, Workspace, Write};
use serde_json::json;

use super::workspace::with_workspace;
use super::write::{Prepared, write_files};
use crate::keys::Claim;
use crate::offload::compute;
use crate::session::Session;

pub async fn read(
    session: &Arc<Session>,
    read: impl FnOnce(Workspace) -> Result<Observation> + Send + 'static,
) -> Result<Observation> {
    session.blocking(move |session| with_workspace(session, read)).await
}

/// Makes the change that `prepare` gives, unless the action's key shows that it has been made.
pub async fn change(
    session: &Arc<Session>,
    mut action: Action,
    prepare: impl FnOnce(Workspace, Action) -> Result<Prepared> + Send + 'static,
) -> Result<Observation> {
    let (name, mut held) = (action.def().name, None);
    if let Some(text) = action.idempotency_key().and_then(Option::take) {
        // Fingerprints are stored, so these inputs may never change.
        let work = || json!([text, name, action.to_fields()]).to_string();
        let key = compute(action.size(), || Key::new(&text, work().as_bytes()));
        match session.context.keys.claim(&session.id, key).await? {
            Claim::Free(key) => held = Some(key),
            Claim::Replay(action_id) => return replay(session, &action_id).await,
            Claim::Conflict(error) => return Err(error),
        }
    }
    let record = session.open_record(name).with_action(&action);
    let written = write_files(session, record, held, move |workspace| prepare(workspace, action));
    written.await?.ok_or_else(|| Error::internal("a file action has no observation"))
}

async fn replay(session: &Session, action_id: &str) -> Result<Observation> {
    let record = session.context.journal.action(action_id).await?;
    let mut result = record.map_or_else(|| json!({}), |record| record.result);
    result["replayed"] = true.into();
    match serde_json::from_value(result).map_err(Error::storage)? {
        Observation::Error(error) => Err(error),
        observation => Ok(observation),
    }
}

pub fn write_file(workspace: &Workspace, request: WriteFile) -> Result<Prepared> {
    let change = workspace.prepare_write(&request)?;
    let changes = change.files();
    let created = changes.iter().any(|file| file.change == FileChange::Created);
    let (size, message) = (change.sizes().first().map_or(0, |(_, size)| *size), remarks(&change));
    let written =
        FileWritten { path: request.path, size, created, message, ..FileWritten::default() };
    Ok(Prepared { changes, ..Prepared::new(Write::Change(change), Some(written.into())) })
}

pub fn edit_file(workspace: &Workspace, request: &EditFile) -> Result<Prepared> {
    let change = workspace.prepare_edit(request)?;
    let applied =
        EditApplied { files: change.files(), message: remarks(&change), ..EditApplied::default() };
    Ok(Prepared::new(Write::Change(change), Some(applied.into())))
}

fn remarks(change: &Change) -> Option<String> {
    let outside = change.manifest().paths_outside().next().map(|path| {
        format!(
            "{path} is outside the workspace, so `undo` does not cover it. In a sandbox, the home directory and /tmp \
             are the session's own and not the owner's."
        )
    });
    change.remarks().into_iter().chain(outside).reduce(|one, other| format!("{one} {other}"))
}
