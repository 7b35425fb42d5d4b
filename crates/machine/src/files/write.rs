//! The one path by which files are written: lock, prepare, count, journal, apply.
//!
//! A write is journalled with the names and digests of its files before it is made, so that the next server can tell
//! how far it got.

use std::path::PathBuf;
use std::sync::Arc;

use runward_changes::{ActionRef, PreparedUndo};
use runward_journal::{Transaction, now_ms, require_room};
use runward_os::{available_bytes, tree_bytes};
use runward_protocol::{EditedFile, Error, ErrorKind, Observation, Record, Result};
use runward_workspace::{Manifest, Workspace, Write};
use serde_json::json;

use super::guarded::{self, Intent};
use super::workspace::{open_workspace, with_workspace};
use crate::crash;
use crate::keys::HeldKey;
use crate::offload::{compute, detached};
use crate::record::{OpenRecord, error_value};
use crate::session::{DiskUse, Session};

/// What a file takes on most disks, however short it is.
const BLOCK_BYTES: u64 = 4096;
/// Other programs free space too, which hides what commands write. So this near to its limit, a session is always counted.
const MARGIN_BYTES: u64 = 256 << 20;

/// A write that is ready to be made.
pub struct Prepared {
    pub operation: Operation,
    /// The answer if the write succeeds, for the actions that have one.
    pub observation: Option<Observation>,
    /// Diffs for the record, where the observation has none.
    pub changes: Vec<EditedFile>,
    /// Is committed if the write succeeds.
    pub afterwards: Transaction,
}

pub enum Operation {
    Write(Write),
    Undo(PreparedUndo),
}

impl From<Write> for Operation {
    fn from(write: Write) -> Self {
        Self::Write(write)
    }
}

impl Operation {
    fn sizes(&self) -> Vec<(Option<u64>, u64)> {
        match self {
            Self::Write(write) => write.sizes(),
            Self::Undo(undo) => undo.sizes(),
        }
    }

    /// An undo keeps its plan in the workspace's store.
    fn manifest(&self) -> Result<Manifest> {
        match self {
            Self::Write(write) => write.manifest(),
            Self::Undo(_) => Ok(Manifest::default()),
        }
    }

    /// Records what it changes as the work of `author`. It blocks.
    fn apply(self, session: &Session, author: ActionRef, paths: &[String]) -> Result<()> {
        match self {
            Self::Write(write) => {
                let (author, reached) =
                    ((author, session.tracks_changes), || crash::point("file-renamed"));
                session.tracker.record_write(author, paths, || write.apply(reached))
            }
            Self::Undo(undo) => undo.apply(author, crash::point),
        }
    }
}

impl Prepared {
    pub fn new(operation: impl Into<Operation>, observation: Option<Observation>) -> Self {
        Self {
            operation: operation.into(),
            observation,
            changes: Vec::new(),
            afterwards: Transaction::default(),
        }
    }

    fn intent<'a>(&'a self, record: &'a Record, manifest: &Manifest) -> Intent<'a> {
        let (paths, content) = match &self.operation {
            Operation::Write(_) => {
                (manifest.paths_inside().map(PathBuf::from).collect(), manifest.outcome())
            }
            Operation::Undo(undo) => {
                (undo.paths(), json!([record.request, self.observation]).to_string())
            }
        };
        let diffs = match &self.observation {
            Some(Observation::EditApplied(edit)) => &edit.files,
            _ => &self.changes,
        };
        // Only the owner may give that field.
        let is_owners = record.request.get("all_sessions").is_some_and(|given| given == true);
        Intent { action: &record.action, paths, diffs, content, is_owners }
    }

    /// Such a write is made even when it cannot be recorded, since it may be the way out of a full disk.
    fn frees_space(&self) -> bool {
        matches!(self.operation, Operation::Write(Write::Delete(..)))
    }
}

/// Makes the write that `prepare` gives, and records it. A caller that goes away cannot leave it half done.
pub async fn write_files(
    session: &Arc<Session>,
    record: OpenRecord,
    key: Option<HeldKey>,
    prepare: impl FnOnce(Workspace) -> Result<Prepared> + Send + 'static,
) -> Result<Option<Observation>> {
    let session = Arc::clone(session);
    detached(async move {
        let mut in_turn = session.writing.lock().await;
        let mut disk = std::mem::take(&mut *in_turn);
        let checked = session.blocking(move |session| {
            let checked = with_workspace(session, prepare).and_then(|prepared| {
                if !prepared.frees_space() {
                    require_room(session.context.state.root())?;
                }
                let manifest = prepared.operation.manifest()?;
                count(session, &mut disk, &manifest, &prepared.operation.sizes())?;
                Ok((manifest, prepared))
            });
            (checked, disk)
        });
        let (checked, disk) = checked.await;
        *in_turn = disk;
        let permitted = async {
            let (manifest, prepared) = checked?;
            let permitted =
                guarded::permit(&session, prepared.intent(&record.record, &manifest)).await?;
            Ok((manifest, prepared, permitted))
        };
        match permitted.await {
            Ok((manifest, prepared, permitted)) => {
                journal_and_apply(&session, record, key, manifest, prepared, permitted).await
            }
            Err(error) => record.finish(Err(error)).await.map(Some),
        }
    })
    .await
}

async fn journal_and_apply(
    session: &Arc<Session>,
    record: OpenRecord,
    key: Option<HeldKey>,
    mut manifest: Manifest,
    prepared: Prepared,
    mut permitted: Vec<PathBuf>,
) -> Result<Option<Observation>> {
    permitted.extend(manifest.spare_paths());
    let (journal, secrets) = (&session.context.journal, session.secrets());
    let needs_record = !prepared.frees_space();
    let Prepared { operation, mut observation, mut changes, afterwards } = prepared;
    let paths: Vec<_> = manifest.paths_inside().map(str::to_owned).collect();
    // How far an archive got cannot be told afterwards.
    if matches!(operation, Operation::Write(Write::Archive(_)))
        || manifest.paths().any(|path| secrets.appear_in(path))
    {
        manifest = Manifest::default();
    }
    observation.iter_mut().for_each(|observation| observation.set_action_id(&record.record.id));
    for file in &mut changes {
        for text in [&mut file.path, &mut file.diff].into_iter().chain(&mut file.renamed_from) {
            *text = secrets.mask(text).into_owned();
        }
    }
    let size = operation.sizes().iter().map(|(_, after)| *after as usize).sum();
    let (record, ahead) = compute(size, || {
        let mut record =
            record.into_record_ahead(observation.as_ref().map_or(json!({}), |it| json!(it)));
        record.changes = changes;
        let key = key.as_ref().map(|held| &held.key);
        let ahead = Transaction::default().insert_action(&record, key, Some(&manifest));
        (record, ahead)
    });
    journal.write(ahead).await.or_else(|error| if needs_record { Err(error) } else { Ok(0) })?;
    // If the sync fails, the record is still there, and is closed as a change that was not made.
    let mut applied = if key.is_some() { journal.sync().await } else { Ok(()) };
    crash::point("change-journalled");
    if applied.is_ok() {
        let (author, id) = (author_of(session, &record).await, record.id.clone());
        applied = session
            .blocking(move |session| {
                guarded::watched(session, &id, &permitted, || {
                    operation.apply(session, author, &paths)
                })
            })
            .await;
        crash::point("change-made");
    }
    let failure = applied.as_ref().err().map(error_value);
    let ending = if applied.is_ok() { afterwards } else { Transaction::default() };
    let duration_ms = now_ms().saturating_sub(record.created_at_ms);
    let ending = ending.finish_change(&record.id, duration_ms, failure.as_ref(), applied.is_err());
    let _ = journal.write(ending).await;
    applied.map(|()| observation)
}

/// The files of an `exec` job have a record of their own, and count as the job's changes.
async fn author_of(session: &Session, record: &Record) -> ActionRef {
    let job = match record.request.get("job_id").and_then(|id| id.as_str()) {
        Some(id) => find_action(session, id).await.ok().flatten(),
        None => None,
    };
    let Record { id, session_id, created_at_ms, .. } = record;
    job.unwrap_or_else(|| ActionRef {
        id: id.clone(),
        session: session_id.clone(),
        created_ms: *created_at_ms,
    })
}

/// A job or another action, of any session.
pub async fn find_action(Session { context, .. }: &Session, id: &str) -> Result<Option<ActionRef>> {
    let found = match context.jobs.load(id).await? {
        Some(job) => Some((job.session_id.to_string(), job.created_ms)),
        None => context
            .journal
            .action(id)
            .await?
            .map(|record| (record.session_id, record.created_at_ms)),
    };
    Ok(found.map(|(session, created_ms)| ActionRef { id: id.to_owned(), session, created_ms }))
}

pub fn over_disk_limit(limit: u64) -> Error {
    let message = format!("the write is over the limit of {limit} bytes (`limits.disk_bytes`)");
    Error::too_large(message, "Send less.")
}

/// Holds a write in the session's own directories to `limits.disk_bytes`. Counting means a walk, so that is done only when the
/// session could be over. A write that frees space always passes.
fn count(
    session: &Session,
    disk: &mut DiskUse,
    manifest: &Manifest,
    sizes: &[(Option<u64>, u64)],
) -> Result<()> {
    let (profile, limit) = (session.profile(), session.limits.disk_bytes);
    let blocks = |bytes: u64| bytes.max(1).next_multiple_of(BLOCK_BYTES);
    let before: u64 = sizes.iter().filter_map(|(before, _)| before.map(blocks)).sum();
    let after: u64 = sizes.iter().map(|(_, after)| blocks(*after)).sum();
    let growth = after.saturating_sub(before);
    if growth == 0 || profile.is_attached() && manifest.paths_outside().next().is_none() {
        return Ok(());
    } else if growth > limit {
        return Err(over_disk_limit(limit));
    }
    let free = available_bytes(&profile.private_dir).unwrap_or(0);
    // Commands write too, which shows in the disk's free space.
    let at_most =
        |(used, was_free): (u64, u64)| used + disk.written_since.max(was_free.saturating_sub(free));
    if disk.counted.map(at_most).is_none_or(|used| used + growth + MARGIN_BYTES > limit) {
        let used = if profile.is_attached() { 0 } else { tree_bytes(&profile.workspace_dir()) }
            + tree_bytes(&profile.scratch_dir());
        *disk = DiskUse { counted: Some((used, free)), written_since: 0 };
        if used + growth > limit {
            let message = format!(
                "the session has {used} bytes of files, and this would take it past its limit of {limit} \
                 (`limits.disk_bytes`)"
            );
            return Err(Error::new(ErrorKind::LimitExceeded, message, "Remove some files first."));
        }
    }
    disk.written_since += growth;
    Ok(())
}

/// Finds out how far a change got that an earlier server died in the middle of. Returns a notice if it is half made.
pub async fn recover(
    session: &Arc<Session>,
    record: &Record,
    manifest: Manifest,
) -> Option<String> {
    let (action_id, author) = (record.id.as_str(), author_of(session, record).await);
    if record.action == "undo" {
        recover_undo(session, author).await;
        return None;
    }
    // As when a path held a secret.
    let is_unknown = manifest.paths().next().is_none();
    let found =
        session.blocking(move |session| open_workspace(session).map(|it| it.recover(&manifest)));
    let recovery = found.await.ok()?;
    if session.tracks_changes && !recovery.changed.is_empty() {
        let mut paths = recovery.changed.clone();
        paths.retain(|path| !path.starts_with('/'));
        session.blocking(move |session| session.tracker.recover_write(author, &paths)).await;
    }
    let [changed, unchanged] =
        [&recovery.changed, &recovery.unchanged].map(|files| files.join(", "));
    let extent = match is_unknown {
        true => "it may or may not have been made".into(),
        false => format!("changed: [{changed}]; not changed: [{unchanged}]"),
    };
    let message = format!("the server died during this change; {extent}");
    let failure = (is_unknown || !unchanged.is_empty()).then(|| {
        let suggestion = "Read the files, and send what is still missing.";
        let mut error = Error::new(ErrorKind::EditConflict, &message, suggestion);
        (error.changed_files, error.action_id) = (recovery.changed, Some(action_id.into()));
        error_value(&error)
    });
    let frees_key = !unchanged.is_empty() && changed.is_empty();
    let ending = Transaction::default().finish_change(action_id, 0, failure.as_ref(), frees_key);
    let _ = session.context.journal.write(ending).await;
    (failure.is_some() && !frees_key).then(|| format!("{action_id}: {message}"))
}

async fn recover_undo(session: &Arc<Session>, undo: ActionRef) {
    let id = undo.id.clone();
    let was_made = session.blocking(|session| session.tracker.recover_undo(undo)).await;
    let failure = (!was_made).then(|| {
        let message = "the server died during this undo, so nothing was undone";
        error_value(&Error::new(ErrorKind::EditConflict, message, "Send it again."))
    });
    let ending = Transaction::default().finish_change(&id, 0, failure.as_ref(), !was_made);
    let _ = session.context.journal.write(ending).await;
}
