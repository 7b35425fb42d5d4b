//! The snapshots that this machine has. A server has all of them, and a runner those that it has needed.
//!
//! `snapshots/ID` appears whole, by one rename, and counts as deleted once its manifest is gone. One that came from
//! another machine stays a tar file until a session here starts from it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use runward_journal::SnapshotId;
use runward_os::{Durability, create_private_dir, private_file, replace_file};
use runward_protocol::{Error, ErrorKind, Result, SnapshotInfo, random_id};
use runward_workspace::tree::{self, Dialect, Origin, Removals, TarWriter, Unpacker};
use runward_workspace::{Dir, Root};
use tokio::sync::OwnedMutexGuard;

use super::holds::{Hold, Holds};
use super::sync_files;
use crate::backend::{Chunks, Manifest, RawFile};
use crate::crash;
use crate::error::no_such_snapshot;
use crate::keys::Turns;
use crate::offload::blocking;
use crate::streams::{spool, written_by};

const MANIFEST: &str = "manifest.json";
const ARCHIVE: &str = "files.tar";

pub struct Snapshots {
    directory: PathBuf,
    /// For all of one tenant's snapshots together.
    max_bytes: u64,
    stored: Mutex<BTreeMap<String, Manifest>>,
    holds: Holds,
    turns: Turns<String>,
}

/// It holds a directory for each of the session's trees.
pub fn files_in(directory: &Path) -> PathBuf {
    directory.join("files")
}

impl Snapshots {
    /// Also returns the deleted and the half-made ones, which go unless a session takes hold of them first. It blocks.
    pub fn load(directory: PathBuf, max_bytes: u64) -> (Self, Vec<Arc<Hold>>) {
        let (holds, mut stored, mut unwanted) = (Holds::default(), BTreeMap::new(), Vec::new());
        for path in
            std::fs::read_dir(&directory).into_iter().flatten().flatten().map(|it| it.path())
        {
            let text = std::fs::read(path.join(MANIFEST));
            if path.extension().is_some()
                || text.as_ref().is_err_and(|it| it.kind() == io::ErrorKind::NotFound)
            {
                unwanted.push(holds.take(path));
            } else if let Ok(manifest) =
                serde_json::from_slice::<Manifest>(&text.unwrap_or_default())
            {
                stored.insert(manifest.info.snapshot_id.clone(), manifest);
            } else {
                tracing::warn!(path = %path.display(), "a snapshot's manifest cannot be read");
            }
        }
        unwanted.iter().for_each(|hold| hold.discard());
        (
            Self { directory, max_bytes, stored: stored.into(), holds, turns: Turns::default() },
            unwanted,
        )
    }

    pub fn get(&self, id: &str) -> Result<Manifest> {
        self.stored.lock().get(id).cloned().ok_or_else(|| no_such_snapshot(id))
    }

    /// Oldest first.
    pub fn list(&self) -> Vec<SnapshotInfo> {
        let mut all: Vec<_> = self.stored.lock().values().map(|it| it.info.clone()).collect();
        all.sort_by_key(|it| it.created_at_ms);
        all
    }

    /// The ids of the images that they were taken on.
    pub fn images(&self) -> Vec<String> {
        self.stored
            .lock()
            .values()
            .filter_map(|it| Some(it.pinned_image.as_ref()?.0.clone()))
            .collect()
    }

    /// Held by whoever makes, unpacks or deletes that snapshot.
    pub async fn turn(&self, id: &str) -> OwnedMutexGuard<()> {
        self.turns.take(id.into()).await
    }

    /// Its files stay for as long as a session that started from it does.
    pub async fn delete(&self, id: &str) -> Result<SnapshotInfo> {
        let _turn = self.turn(id).await;
        let (manifest, hold) = (self.get(id)?, self.hold(id));
        let path = hold.directory().join(MANIFEST);
        blocking(|| std::fs::remove_file(path)).await.map_err(Error::storage)?;
        self.stored.lock().remove(id);
        hold.discard();
        Ok(manifest.info)
    }

    /// Its files, as a tar stream.
    pub async fn export(&self, id: &str) -> Result<RawFile> {
        let _turn = self.turn(id).await;
        let hold = self.get(id).map(|_| self.hold(id))?;
        let archive = hold.directory().join(ARCHIVE);
        let archive = blocking(|| File::open(archive)).await;
        Ok(written_by(blocking, move |stream| match archive {
            Ok(mut archive) => io::copy(&mut archive, stream).map(drop),
            Err(_) => {
                let (files, mut tar) =
                    (Dir::open_top(&files_in(hold.directory()))?, TarWriter::new(stream));
                tree::walk(&files, Origin::Ours, &|_| true, &mut |entry, content| {
                    tar.add(&entry, content)
                })?;
                tar.finish()
            }
        }))
    }

    /// Stores what another machine has exported, unless this one has it by now.
    pub async fn import(
        &self,
        mut manifest: Manifest,
        chunks: Chunks,
        is_counted: bool,
    ) -> Result<Manifest> {
        if !SnapshotId::from(&*manifest.info.snapshot_id).is_well_formed() {
            return Err(no_such_snapshot(&manifest.info.snapshot_id));
        }
        let (staged, room) =
            (self.stage().await?, self.room_for(&manifest.info.tenant, is_counted));
        let path = staged.directory().join(ARCHIVE);
        let file = blocking(|| File::create(path)).await.map_err(Error::storage)?;
        let (_, size) = spool(chunks, file, room, || self.over_limit()).await?;
        if is_counted {
            manifest.info.bytes = manifest.info.bytes.max(size);
        }
        self.publish(manifest, staged, is_counted).await
    }

    pub(crate) fn hold(&self, id: &str) -> Arc<Hold> {
        self.holds.take(self.directory.join(id))
    }

    /// Makes sure that its files are unpacked.
    pub(crate) async fn open_files(&self, id: &str) -> Result<(Manifest, Arc<Hold>)> {
        let _turn = self.turn(id).await;
        let (manifest, hold) = (self.get(id)?, self.hold(id));
        let (files, archive) = (files_in(hold.directory()), hold.directory().join(ARCHIVE));
        let path = files.clone();
        if !blocking(move || path.exists()).await {
            let (staged, max_bytes) = (self.stage().await?, manifest.info.bytes);
            let unpack = move || {
                let root = Root::open(staged.directory(), Vec::new())?;
                let mut unpacker = Unpacker::new(root, Removals::Marked(None), max_bytes);
                let stream = BufReader::new(File::open(&archive)?);
                tree::read_tar(stream, Dialect::Overlay, &mut |entry, content| {
                    unpacker.add(&entry, content)
                })?;
                unpacker.finish().and_then(|_| sync_files(staged.directory()))?;
                std::fs::rename(staged.directory(), files)
                    .and_then(|()| std::fs::remove_file(archive))
            };
            blocking(unpack).await.map_err(Error::storage)?;
        }
        Ok((manifest, hold))
    }

    /// An empty directory, which goes with its hold unless it is renamed.
    pub(crate) async fn stage(&self) -> Result<Arc<Hold>> {
        let staged = self.holds.take(self.directory.join(random_id("staged.", 12)));
        staged.discard();
        blocking(move || create_private_dir(staged.directory()).map(|()| staged))
            .await
            .map_err(Error::storage)
    }

    /// A runner's copies are not counted, since its server has counted them.
    pub(crate) fn room_for(&self, tenant: &str, is_counted: bool) -> u64 {
        let stored = self.stored.lock();
        let own = stored.values().filter(|it| is_counted && it.info.tenant == tenant);
        own.fold(self.max_bytes, |room, it| room.saturating_sub(it.info.bytes))
    }

    pub(crate) fn over_limit(&self) -> Error {
        let message = format!(
            "the tenant's snapshots would be over the limit of {} bytes (`limits.disk_bytes`)",
            self.max_bytes
        );
        Error::new(
            ErrorKind::LimitExceeded,
            message,
            "Delete a snapshot, or some of the session's files.",
        )
    }

    pub(crate) async fn publish(
        &self,
        manifest: Manifest,
        staged: Arc<Hold>,
        is_counted: bool,
    ) -> Result<Manifest> {
        let SnapshotInfo { snapshot_id: id, tenant, bytes, .. } = &manifest.info;
        // No id is empty, so this turn is for publishing alone.
        let _turn = self.turn("").await;
        if let Ok(earlier) = self.get(id) {
            return Ok(earlier);
        } else if *bytes > self.room_for(tenant, is_counted) {
            return Err(self.over_limit());
        }
        let (text, directory) =
            (serde_json::to_vec(&manifest).map_err(Error::storage)?, self.directory.join(id));
        let store = move || {
            replace_file(
                &staged.directory().join(MANIFEST),
                &text,
                private_file(),
                Durability::Synced,
            )?;
            crash::point("snapshot-copied");
            sync_files(staged.directory())?;
            std::fs::rename(staged.directory(), &directory).and_then(|()| sync_files(&directory))
        };
        blocking(store).await.map_err(Error::storage)?;
        self.stored.lock().insert(id.clone(), manifest.clone());
        Ok(manifest)
    }
}
