//! The machine as a backend.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use runward_journal::{SessionId, SnapshotId};
use runward_output::Secrets;
use runward_protocol::{
    Action, ActionDef, Error, FileWritten, Observation, Result, SessionInfo, ShellOutput, Stream,
    WakeReason,
};
use serde_json::Value;

use crate::backend::*;
use crate::files::raw;
use crate::job::Job;
use crate::machine::Machine;
use crate::offload::detached;
use crate::origin::take_snapshot;
use crate::session::Command;
use crate::{actions, admission, control, input, query};

#[async_trait]
impl SessionBackend for Machine {
    fn describe(&self, session: &SessionId) -> Result<SessionInfo> {
        Ok(self.session(session)?.info())
    }

    fn offers(&self, action: &ActionDef) -> bool {
        self.has(action)
    }

    fn is_reachable(&self) -> bool {
        true
    }

    fn secrets(&self, session: &SessionId) -> Option<Arc<Secrets>> {
        Some(self.session(session).ok()?.secrets())
    }

    async fn submit(&self, session: &SessionId, submission: Submission) -> Result<Arc<Job>> {
        admission::submit(&self.session(session).map_err(Error::refusing_job)?, submission).await
    }

    async fn settle(&self, job: &Job) {
        if let (Ok(session), false) = (self.session(&job.session_id), job.is_closed()) {
            let _ = session.ask(|reply| Command::Settle(job.id.clone(), reply)).await;
        }
    }

    async fn observe(&self, job: &Job, request: Observe) -> Result<(WakeReason, ShellOutput)> {
        self.output(job).observe(request).await
    }

    async fn stop(&self, job: &Job, by_user: bool) -> Result<()> {
        self.stop_job(job, by_user).await
    }

    async fn input(&self, job: &Job, input: Input) -> Result<bool> {
        self.context.lifecycle.unless_stopping(input::deliver(&self.output(job), input)).await
    }

    async fn extent(&self, job: &Job, stream: Stream) -> Result<Extent> {
        self.output(job).extent(stream).await
    }

    async fn read_raw(&self, job: &Job, cursor: RawCursor) -> Result<(Bytes, RawCursor)> {
        self.output(job).read_raw(cursor).await
    }

    async fn next_event(&self, job: &Job, cursor: EventCursor) -> Result<(JobEvent, EventCursor)> {
        self.output(job).next_event(cursor).await
    }

    async fn act(&self, session: &SessionId, action: Action) -> Result<Observation> {
        actions::act(self, session, action).await
    }

    async fn download(&self, session: &SessionId, item: Item) -> Result<RawFile> {
        match item {
            Item::File(path) => raw::download(self.session(session)?, path).await,
            Item::Directory(path) => raw::download_directory(self.session(session)?, path).await,
            Item::Snapshot(manifest) => {
                self.context.snapshots.export(&manifest.info.snapshot_id).await
            }
        }
    }

    async fn upload(&self, session: &SessionId, item: Item, chunks: Chunks) -> Result<FileWritten> {
        match item {
            Item::File(path) => raw::upload(&self.session(session)?, path, chunks).await,
            Item::Directory(path) => {
                raw::upload_directory(&self.session(session)?, path, chunks).await
            }
            Item::Snapshot(manifest) => self
                .context
                .snapshots
                .import(*manifest, chunks, false)
                .await
                .map(|_| FileWritten::default()),
        }
    }

    async fn snapshot(&self, session: &SessionId, id: &SnapshotId) -> Result<Manifest> {
        let (session, id) = (self.session(session)?, id.clone());
        detached(async move { take_snapshot(&session, &id).await }).await
    }

    async fn delete(&self, session: &SessionId, path: String) -> Result<()> {
        raw::delete(&self.session(session)?, path).await
    }

    async fn control(&self, session: &SessionId, request: Control) -> Result<ControlReply> {
        control::control(self, &self.session(session)?, request).await
    }

    async fn query(&self, request: Query) -> Result<Value> {
        query::query(self, request).await
    }

    async fn destroy(&self, session: &SessionId) -> Result<()> {
        self.session(session)?.ask(Command::Destroy).await?
    }
}
