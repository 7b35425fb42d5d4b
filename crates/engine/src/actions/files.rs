//! Reading and changing a workspace's files. A change is journalled before it is made, like a job.

use std::io::{self, Read};
use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream::{BoxStream, try_unfold};
use futures_util::{Stream, StreamExt};
use runward_protocol::limits::HTTP_OUTPUT_BYTES;
use runward_protocol::{
    Action, EditApplied, EditedFile, Error, ErrorKind, FileChange, FileWritten, ListFiles,
    Observation, ReadFile, Record, Result,
};
use runward_workspace::{Change, Workspace};
use serde_json::{Map, json};
use sha2::{Digest, Sha256};

use super::RAW_CHUNK_BYTES;
use crate::journal::Key;
use crate::record::{Entry, to_value};
use crate::remote::Operation;
use crate::session::Session;
use crate::state_dir::storage_error;
use crate::{Caller, Core, Engine, SessionHold, blocking, crash, lock, now_ms};

/// A file's bytes, with secrets masked.
pub struct RawFile {
    /// Unknown where masking may change it.
    pub size: Option<u64>,
    pub chunks: BoxStream<'static, io::Result<Bytes>>,
}

impl Engine {
    /// Runs `work` on a session's workspace, away from the threads that serve other calls.
    async fn with_workspace<T: Send + 'static>(
        &self,
        caller: &Caller,
        session_id: &str,
        work: impl FnOnce(Workspace, &SessionHold) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let hold = self.hold_session(caller, session_id)?;
        blocking(move || work(hold.session.open_workspace()?, &hold)).await
    }

    pub(super) async fn read_file(
        &self,
        caller: &Caller,
        session_id: &str,
        request: ReadFile,
    ) -> Result<Observation> {
        let max_bytes = usize::try_from(request.max_output_bytes.unwrap_or(HTTP_OUTPUT_BYTES))
            .unwrap_or(usize::MAX);
        self.with_workspace(caller, session_id, move |workspace, _| {
            workspace.read_file(&request, max_bytes).map(Observation::FileContent)
        })
        .await
    }

    pub(super) async fn list_files(
        &self,
        caller: &Caller,
        session_id: &str,
        request: ListFiles,
    ) -> Result<Observation> {
        self.with_workspace(caller, session_id, move |workspace, _| {
            workspace.list_files(&request).map(Observation::FileList)
        })
        .await
    }

    /// It runs in a task of its own, so a caller that goes away cannot leave it half done.
    pub(super) async fn change_files(
        &self,
        caller: &Caller,
        session_id: &str,
        action: Action,
    ) -> Result<Observation> {
        let (hold, engine, caller) =
            (self.hold_session(caller, session_id)?, self.clone(), caller.clone());
        let change = tokio::spawn(async move {
            let _in_turn = hold.session.file_changes.lock().await;
            engine.0.change_in_turn(&caller, &hold.session, action).await
        });
        change.await.unwrap_or_else(|error| Err(storage_error(error)))
    }

    pub async fn download(&self, caller: &Caller, session_id: &str, path: &str) -> Result<RawFile> {
        if let Some(runner) = self.0.runner_of(caller, session_id)? {
            return runner.download(caller, session_id, path).await;
        }
        let (entry, owned_path) =
            (self.raw_entry(caller, session_id, "get_file", path), path.to_owned());
        let opened = self
            .with_workspace(caller, session_id, move |workspace, hold| {
                Ok((workspace.open_raw(&owned_path)?, hold.session.secrets()))
            })
            .await;
        let (file, secrets) = finish_raw(entry, opened, |_| json!({}))?;
        let size = file.metadata().map_err(storage_error)?.len();
        let known_size = secrets.variables().is_empty().then_some(size);
        // What is appended meanwhile is left out, or the length would be untrue.
        let chunks = try_unfold(Some((file.take(size), Vec::new(), secrets)), |state| {
            blocking(move || {
                let Some((mut file, mut held, secrets)) = state else { return Ok(None) };
                let mut chunk = Vec::new();
                let finished = (file.by_ref().take(RAW_CHUNK_BYTES).read_to_end(&mut chunk)?
                    as u64)
                    < RAW_CHUNK_BYTES;
                let masked =
                    Bytes::from(secrets.mask_stream(&mut held, &chunk, finished).into_owned());
                Ok(Some((masked, (!finished).then_some((file, held, secrets)))))
            })
        });
        Ok(RawFile { size: known_size, chunks: chunks.boxed() })
    }

    /// The file changes only if `chunks` comes to a clean end.
    pub async fn upload(
        &self,
        caller: &Caller,
        session_id: &str,
        path: &str,
        mut chunks: impl Stream<Item = Result<Bytes>> + Send + Unpin,
    ) -> Result<FileWritten> {
        if let Some(runner) = self.0.runner_of(caller, session_id)? {
            return runner.upload(caller, session_id, path, chunks).await;
        }
        let (entry, owned_path) =
            (self.raw_entry(caller, session_id, "put_file", path), path.to_owned());
        let action_id = entry.record.id.clone();
        let written = async {
            let _hold = self.hold_session(caller, session_id)?;
            let mut upload = self
                .with_workspace(caller, session_id, move |workspace, _| {
                    workspace.upload(&owned_path)
                })
                .await?;
            let mut size = 0;
            while let Some(chunk) = chunks.next().await.transpose()? {
                size += chunk.len() as u64;
                let limit = self.0.confinement.limits.disk_bytes;
                if size > limit {
                    return Err(Error::too_large(
                        format!(
                            "the file is over the limit of {limit} bytes (`limits.disk_bytes`)"
                        ),
                        "Send less.",
                    ));
                }
                upload = blocking(move || upload.write(&chunk).map(|()| upload)).await?;
            }
            blocking(move || upload.finish())
                .await
                .map(|written| FileWritten { action_id, ..written })
        };
        finish_raw(entry, written.await, |written| json!(written))
    }

    pub async fn delete_file(&self, caller: &Caller, session_id: &str, path: &str) -> Result<()> {
        if let Some(runner) = self.0.runner_of(caller, session_id)? {
            return runner
                .ask(
                    caller,
                    Operation::DeleteFile { session_id: session_id.into(), path: path.into() },
                )
                .await;
        }
        let (entry, owned_path) =
            (self.raw_entry(caller, session_id, "delete_file", path), path.to_owned());
        finish_raw(
            entry,
            self.with_workspace(caller, session_id, move |workspace, _| {
                workspace.delete(&owned_path)
            })
            .await,
            |()| json!({}),
        )
    }

    fn raw_entry(&self, caller: &Caller, session_id: &str, action: &str, path: &str) -> Entry<'_> {
        Entry {
            core: &self.0,
            record: self.0.draft(
                caller,
                session_id,
                action,
                Map::from_iter([("path".to_owned(), path.into())]),
            ),
        }
    }
}

fn finish_raw<T>(
    mut entry: Entry<'_>,
    result: Result<T>,
    describe: impl FnOnce(&T) -> serde_json::Value,
) -> Result<T> {
    let shown = result.as_ref().map_or_else(|error| to_value(&Err(error.clone())), describe);
    entry.core.set_result(&mut entry.record, shown);
    result
}

impl Core {
    async fn change_in_turn(
        &self,
        caller: &Caller,
        session: &Arc<Session>,
        mut action: Action,
    ) -> Result<Observation> {
        let key = action.idempotency_key().and_then(Option::take);
        let fields = action.to_fields();
        let key = key.map(|text| {
            Key::new(
                &text,
                Sha256::digest(json!([text, action.def().name, fields]).to_string()).to_vec(),
            )
        });
        if let Some(first) =
            key.as_ref().map(|key| self.holder_of(&session.id, key)).transpose()?.flatten()
        {
            return self.replay_change(&first);
        }
        let mut record = self.draft(caller, &session.id, action.def().name, fields);
        let (secrets, session) = (session.secrets(), Arc::clone(session));
        let prepared = blocking(move || prepare(&session.open_workspace()?, &action)).await;
        let (change, mut observation, mut changes) = match self.state.require_room().and(prepared) {
            Ok(prepared) => prepared,
            Err(error) => return Entry { core: self, record }.finish(Err(error)),
        };
        observation.set_action_id(&record.id);
        self.set_result(&mut record, to_value(&Ok(observation.clone())));
        for file in &mut changes {
            for text in [&mut file.path, &mut file.diff].into_iter().chain(&mut file.renamed_from) {
                *text = secrets.mask(text).into_owned();
            }
        }
        record.changes = changes;
        self.journal.insert_action(&record, key.as_ref(), Some(change.manifest()))?;
        // If the sync fails, the record is still there, and is closed as a change that was not made.
        let synced = if key.is_some() { self.journal.sync().await } else { Ok(()) };
        crash::point("change-journalled");
        let applied = match synced {
            Ok(()) => blocking(move || change.apply(|| crash::point("file-renamed"))).await,
            Err(error) => Err(error),
        };
        let failure = applied.as_ref().err().map(|error| to_value(&Err(error.clone())));
        let _ = self.journal.finish_change(
            &record.id,
            now_ms().saturating_sub(record.created_at_ms),
            failure.as_ref(),
            failure.is_some(),
        );
        applied.map(|()| observation)
    }

    fn replay_change(&self, action_id: &str) -> Result<Observation> {
        let result =
            self.journal.action(action_id)?.map(|Record { result, .. }| result).unwrap_or_default();
        match serde_json::from_value(result).map_err(storage_error)? {
            Observation::FileWritten(written) => {
                Ok(Observation::FileWritten(FileWritten { replayed: true, ..written }))
            }
            Observation::EditApplied(applied) => {
                Ok(Observation::EditApplied(EditApplied { replayed: true, ..applied }))
            }
            Observation::Error(error) => Err(error),
            other => Ok(other),
        }
    }

    /// Finds out how far each change got that an earlier server died in the middle of.
    pub(crate) fn settle_changes(&self, notices: &mut Vec<String>) -> Result<()> {
        for (action_id, session_id, manifest) in self.journal.unfinished_changes()? {
            let session = lock(&self.sessions).get(&session_id).cloned();
            let Some(workspace) = session.and_then(|session| session.open_workspace().ok()) else {
                continue;
            };
            let recovery = workspace.recover(&manifest);
            let failure = (!recovery.unchanged.is_empty()).then(|| {
                let [changed, unchanged] =
                    [&recovery.changed, &recovery.unchanged].map(|files| files.join(", "));
                let message = format!(
                    "the server died during this change; changed: [{changed}]; \
                     not changed: [{unchanged}]"
                );
                notices.extend((!changed.is_empty()).then(|| format!("{action_id}: {message}")));
                let mut error = Error::new(
                    ErrorKind::EditConflict,
                    message,
                    "Read the files, and send what is still missing.",
                );
                (error.changed_files, error.action_id) =
                    (recovery.changed.clone(), Some(action_id.as_str().into()));
                to_value(&Err(error))
            });
            let _ = self.journal.finish_change(
                &action_id,
                0,
                failure.as_ref(),
                failure.is_some() && recovery.changed.is_empty(),
            );
        }
        Ok(())
    }
}

/// The last part is the diffs that the observation does not have.
fn prepare(
    workspace: &Workspace,
    action: &Action,
) -> Result<(Change, Observation, Vec<EditedFile>)> {
    match action {
        Action::WriteFile(request) => {
            let change = workspace.prepare_write(request)?;
            let files = change.files();
            let created = files.iter().any(|file| file.change == FileChange::Created);
            let written = FileWritten {
                path: request.path.clone(),
                size: request.content.len() as u64,
                created,
                ..FileWritten::default()
            };
            Ok((change, Observation::FileWritten(written), files))
        }
        Action::EditFile(request) => {
            let change = workspace.prepare_edit(request)?;
            let applied = EditApplied { files: change.files(), ..EditApplied::default() };
            Ok((change, Observation::EditApplied(applied), Vec::new()))
        }
        _ => unreachable!("only these two change files"),
    }
}
