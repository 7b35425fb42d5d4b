//! Copies a session's files into a snapshot, and a snapshot's into a session that cannot have overlays.

use std::io;
use std::path::Path;
use std::sync::Arc;

use runward_journal::{SnapshotId, now_ms};
use runward_os::create_private_dir;
use runward_protocol::{Error, Result, SnapshotInfo};
use runward_sandbox::{Tree, WORKSPACE_TREE};
use runward_workspace::tree::{self, Content, Kind, Origin, Removals, Unpacker};
use runward_workspace::{Dir, Root};

use crate::backend::Manifest;
use crate::error::no_such_session;
use crate::files::write::over_disk_limit;
use crate::session::Session;
use crate::stores::files_in;

const MAX_SCRIPT_BYTES: u64 = 1 << 20;

/// Commands go on meanwhile, and file actions wait. Do not drop the future.
pub async fn take_snapshot(session: &Arc<Session>, id: &SnapshotId) -> Result<Manifest> {
    let (record, profile, snapshots) =
        (session.record(), session.profile(), &session.context.snapshots);
    if profile.is_attached() {
        return Err(Error::invalid(
            "session_id",
            "has an attached workspace, and only a scratch session has snapshots",
        ));
    }
    let is_counted = !session.context.roots.are_set();
    let (staged, room) =
        (snapshots.stage().await?, snapshots.room_for(&session.tenant, is_counted));
    let files = files_in(staged.directory());
    let writing = session.writing.lock().await;
    if session.state.lock().has_ended {
        return Err(no_such_session(&session.id));
    }
    let captured = session.blocking(move |_| {
        // What replaces a file of the last snapshot is counted twice here.
        profile
            .trees()
            .iter()
            .try_for_each(|tree| capture(tree, &files.join(&tree.name), room.saturating_mul(2)))?;
        let mut bytes = 0;
        tree::walk(&Dir::open_top(&files)?, Origin::Ours, &|_| true, &mut |entry, _| {
            bytes += entry.disk_bytes();
            Ok(())
        })?;
        Ok(bytes)
    });
    let bytes = captured.await.map_err(|error| explain(error, snapshots.over_limit()))?;
    drop(writing);
    let info = SnapshotInfo {
        snapshot_id: id.to_string(),
        tenant: session.tenant.clone(),
        session_id: session.id.to_string(),
        image: record.image.clone(),
        bytes,
        created_at_ms: now_ms(),
    };
    let manifest = Manifest {
        info,
        pinned_image: record.pinned_image.clone(),
        workspace: session.workspace.clone(),
        env: record.env.clone(),
        sourced: record.sourced.clone(),
    };
    snapshots.publish(manifest, staged, is_counted).await
}

/// Merges what the tree started as with what the session has written, so that no snapshot depends on another.
fn capture(
    Tree { name, own, lower, below }: &Tree,
    target: &Path,
    max_bytes: u64,
) -> io::Result<()> {
    create_private_dir(target)?;
    let removals = match below {
        Some(below) => Removals::Marked(Root::open(below, Vec::new()).ok()),
        None => Removals::Applied,
    };
    let mut unpacker = Unpacker::new(Root::open(target, Vec::new())?, removals, max_bytes);
    for (layer, is_frozen) in lower.iter().map(|it| (it, true)).chain([(own, false)]) {
        unpacker.begin_layer();
        unpacker.links_files = is_frozen;
        // It is made with the session's first sandbox.
        if layer.exists() {
            tree::walk(&Dir::open_top(layer)?, Origin::Ours, &|_| true, &mut |entry, content| {
                unpacker.add(&entry, content)
            })?;
        }
    }
    unpacker.finish()?;
    // An empty tree needs no overlay, unless it must hide an image's working directory.
    if name != WORKSPACE_TREE {
        let _ = std::fs::remove_dir(target);
    }
    Ok(())
}

/// With `moved`, the workspace's old path becomes its new one in links and scripts. Otherwise a fork's virtual environment
/// would still work on the first session's files. It blocks.
pub fn copy(
    from: &Path,
    to: &Path,
    moved: Option<&(String, String)>,
    max_bytes: u64,
) -> Result<()> {
    let copy = || {
        create_private_dir(to)?;
        let mut unpacker = Unpacker::new(Root::open(to, Vec::new())?, Removals::Applied, max_bytes);
        tree::walk(&Dir::open_top(from)?, Origin::Ours, &|_| true, &mut |mut entry, content| {
            match (&mut entry.kind, moved) {
                (Kind::Symlink(target), Some((old, new))) => {
                    *target = target
                        .strip_prefix(old)
                        .map_or(target.clone(), |rest| Path::new(new).join(rest))
                }
                (Kind::File(size @ ..=MAX_SCRIPT_BYTES), Some((old, new))) => {
                    let mut bytes = Vec::new();
                    content.read(*size, |file| file.read_to_end(&mut bytes))?;
                    if let Some(text) = str::from_utf8(&bytes).ok().filter(|it| !it.contains('\0'))
                    {
                        bytes = text.replace(old, new).into();
                    }
                    *size = bytes.len() as u64;
                    return unpacker.add(&entry, Content::Stream(&mut &*bytes));
                }
                _ => {}
            }
            unpacker.add(&entry, content)
        })?;
        unpacker.finish().map(drop)
    };
    copy().map_err(|error| explain(error, over_disk_limit(max_bytes)))
}

fn explain(error: io::Error, over_limit: Error) -> Error {
    match error.kind() {
        io::ErrorKind::QuotaExceeded => over_limit,
        io::ErrorKind::InvalidData | io::ErrorKind::InvalidFilename => {
            Error::invalid("session_id", format!("has files that cannot be copied: {error}"))
        }
        _ => Error::storage(error),
    }
}
