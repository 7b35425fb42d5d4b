//! Who may use which image and which snapshot.

use runward_config::OWNER_TENANT;
use runward_images::Source;
use runward_journal::SnapshotId;
use runward_machine::offload::detached;
use runward_machine::{Manifest, Query, SessionBackend, no_such_snapshot};
use runward_protocol::{
    Error, ErrorKind, ImageInfo, ImageList, PullImage, Result, SnapshotInfo, SnapshotList,
};
use serde::de::DeserializeOwned;

use crate::caller::Caller;
use crate::directory::Engine;
use crate::oversight::typed;

impl Engine {
    pub async fn take_snapshot(&self, caller: &Caller, session_id: &str) -> Result<SnapshotInfo> {
        caller.require_whole_tenant("take a snapshot")?;
        let hold = self.hold_session(caller, session_id)?;
        detached(async move {
            let session = &hold.session;
            Ok(session.backend.snapshot(&session.record.id, &SnapshotId::random()).await?.info)
        })
        .await
    }

    pub fn snapshots(&self, caller: &Caller) -> SnapshotList {
        let mut snapshots = self.context.snapshots.list();
        snapshots.retain(|it| caller.may_see(&it.tenant, ""));
        SnapshotList { snapshots }
    }

    /// The sessions that started from it go on.
    pub async fn delete_snapshot(&self, caller: &Caller, id: &str) -> Result<SnapshotInfo> {
        let (engine, id) = (self.clone(), self.find_snapshot(caller, id)?.info.snapshot_id);
        detached(async move {
            let deleted = engine.context.snapshots.delete(&id).await;
            engine.runners.drop_stale_snapshots();
            deleted
        })
        .await
    }

    pub async fn images(&self, caller: &Caller, runner: Option<&str>) -> Result<ImageList> {
        caller.require_whole_tenant("list images")?;
        self.ask_about_images(caller, runner, Query::Images(caller.only_tenant().map(Into::into)))
            .await
    }

    pub async fn pull_image(&self, caller: &Caller, request: PullImage) -> Result<ImageInfo> {
        caller.require_whole_tenant("pull an image")?;
        self.check_may_pull(caller, &request.image)?;
        let tenant = caller.only_tenant().unwrap_or(OWNER_TENANT).into();
        let query = Query::PullImage { image: request.image, tenant };
        self.ask_about_images(caller, request.runner.as_deref(), query).await
    }

    /// Returns the images that it removed.
    pub async fn prune_images(&self, caller: &Caller, runner: Option<&str>) -> Result<ImageList> {
        caller.require_owner("prune images")?;
        self.ask_about_images(caller, runner, Query::PruneImages).await
    }

    /// Another tenant's snapshot is as absent as one that never was.
    pub(crate) fn find_snapshot(&self, caller: &Caller, id: &str) -> Result<Manifest> {
        let found = Some(self.context.snapshots.get(id)?);
        found.filter(|it| caller.may_see(&it.info.tenant, "")).ok_or_else(|| no_such_snapshot(id))
    }

    /// A pull reaches a host from outside any sandbox, so the owner says which.
    pub(crate) fn check_may_pull(&self, caller: &Caller, image: &str) -> Result<()> {
        let source: Source = image.parse()?;
        let Some(registry) = source.registry() else {
            return caller.require_owner("name an image's file");
        };
        let listed = &self.context.config.images.registries;
        if caller.is_owner() || listed.iter().any(|it| it.eq_ignore_ascii_case(registry)) {
            return Ok(());
        }
        let suggestion = "The owner can list it in `images.registries`, in the configuration.";
        Err(Error::new(
            ErrorKind::Forbidden,
            format!("this token may not pull from {registry}"),
            suggestion,
        ))
    }

    async fn ask_about_images<T: DeserializeOwned>(
        &self,
        caller: &Caller,
        runner: Option<&str>,
        query: Query,
    ) -> Result<T> {
        let _in_use = self.usage.enter();
        let Some(name) = runner else { return typed(self.machine.query(query).await?) };
        caller.require_owner("manage a runner's images")?;
        self.check_runner(caller, name)?;
        typed(self.runners.query(name, query).await?)
    }
}
