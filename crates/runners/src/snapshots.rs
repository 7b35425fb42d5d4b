//! Carries snapshots between the server, which keeps them all, and the runners, which keep copies.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt};
use runward_journal::{SessionId, SessionRecord, SnapshotId, now_ms};
use runward_machine::{Chunks, Item, Manifest, RawFile};
use runward_protocol::{Error, Result, SnapshotInfo};

use crate::calls::Call;
use crate::registry::Runners;
use crate::runner::Runner;
use crate::transfers::Transfer;

impl Runners {
    /// Has every runner that is online drop its copies of snapshots that are deleted.
    pub fn drop_stale_snapshots(self: &Arc<Self>) {
        for runner in self.online() {
            let runners = Arc::clone(self);
            tokio::spawn(async move { drop_stale(&runners, &runner).await });
        }
    }
}

/// Has the runner take the snapshot, and brings it here, since a pool's runner goes with its session.
pub async fn take(
    runners: &Runners,
    runner: Arc<Runner>,
    session: &SessionRecord,
    id: &SnapshotId,
) -> Result<Manifest> {
    let snapshots = &runners.context.snapshots;
    let turn = snapshots.turn(id).await;
    let fetched = async {
        let theirs: Manifest = runner.call(&Call::Snapshot(session.id.clone(), id.clone())).await?;
        // Whose it is, and what it stands on, are not the runner's to say.
        let info = SnapshotInfo {
            snapshot_id: id.to_string(),
            tenant: session.tenant.clone(),
            session_id: session.id.to_string(),
            image: session.image.clone(),
            bytes: theirs.info.bytes,
            created_at_ms: now_ms(),
        };
        let manifest = Manifest { info, ..theirs };
        let item = Item::Snapshot(manifest.clone().into());
        let files =
            Transfer::new(Arc::clone(&runner)).await?.download(session.id.clone(), item).await?;
        snapshots.import(manifest, chunks(files), true).await
    };
    let fetched = fetched.await;
    drop(turn);
    if fetched.is_err() {
        drop_stale(runners, &runner).await;
    }
    fetched
}

/// Gives the runner a copy, unless it has one.
pub async fn send(
    runners: &Runners,
    runner: &Arc<Runner>,
    session: &SessionId,
    id: &str,
) -> Result<()> {
    let snapshots = &runners.context.snapshots;
    let _turn = snapshots.turn(&format!("{id} for {}", runner.name)).await;
    if !runner.call::<Vec<String>>(&Call::Snapshots).await?.iter().any(|held| held == id) {
        let (item, files) =
            (Item::Snapshot(snapshots.get(id)?.into()), snapshots.export(id).await?);
        Transfer::new(Arc::clone(runner))
            .await?
            .upload(session.clone(), item, chunks(files))
            .await?;
    }
    Ok(())
}

pub async fn drop_stale(runners: &Runners, runner: &Runner) {
    let snapshots = &runners.context.snapshots;
    for id in runner.call::<Vec<String>>(&Call::Snapshots).await.unwrap_or_default() {
        // It may be on its way here.
        let _turn = snapshots.turn(&id).await;
        if snapshots.get(&id).is_err() {
            let _ = runner.call::<()>(&Call::DropSnapshot(id)).await;
        }
    }
}

fn chunks(files: RawFile) -> Chunks {
    files.chunks.map_err(|error| error.downcast().unwrap_or_else(Error::storage)).boxed()
}
