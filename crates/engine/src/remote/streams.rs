//! Streams to and from a runner. The reader asks for each piece, so a slow one fills no buffer, and a job's output
//! goes on where it was after a break in the link.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream::{BoxStream, try_unfold, unfold};
use futures_util::{Stream as AsyncStream, StreamExt};
use runward_protocol::{FileWritten, OutputMode, Result, Stream};

use super::link::Link;
use super::{Operation, Runner};
use crate::job::Job;
use crate::{Caller, Core, Follow, JobEvent, JobEventBody, RawFile, shutting_down};

/// One stream of a job on a runner.
pub struct RemoteOutput {
    core: Arc<Core>,
    runner: Arc<Runner>,
    job_id: String,
    stream: Stream,
    pub total: u64,
    gaps: Vec<Range<u64>>,
}

impl RemoteOutput {
    pub fn first_gap(&self, range: &Range<u64>) -> Option<Range<u64>> {
        self.gaps
            .iter()
            .map(|gap| gap.start.max(range.start)..gap.end.min(range.end))
            .find(|overlap| !overlap.is_empty())
    }

    pub fn chunks(
        self,
        from: u64,
        end: Option<u64>,
        follow: Follow,
    ) -> BoxStream<'static, io::Result<Bytes>> {
        try_unfold((self, from), move |(output, offset)| async move {
            let next = Operation::Output {
                job_id: output.job_id.clone(),
                stream: output.stream,
                offset,
                end,
                follow,
            };
            let owner = Caller::owner();
            let answer = output
                .core
                .wait(
                    None,
                    output.runner.insist::<()>(&owner, next, &[], output.core.runner_grace()),
                )
                .await;
            let ((), bytes) =
                answer.unwrap_or_else(|| Err(shutting_down())).map_err(io::Error::other)?;
            let offset = offset + bytes.len() as u64;
            Ok((!bytes.is_empty()).then_some((bytes, (output, offset))))
        })
        .boxed()
    }
}

/// Releases the runner's side when it is dropped.
struct Transfer {
    runner: Arc<Runner>,
    link: Arc<Link>,
    number: u64,
}

impl Transfer {
    async fn new(runner: Arc<Runner>) -> Result<Self> {
        let link = runner.reach().await?;
        Ok(Self { number: link.new_number(), runner, link })
    }

    async fn call<T: serde::de::DeserializeOwned>(
        &self,
        caller: &Caller,
        operation: Operation,
        payload: &[u8],
    ) -> Result<(T, Bytes)> {
        self.link.call(caller, operation, payload).await.map_err(|error| self.runner.failure(error))
    }

    async fn step<T: serde::de::DeserializeOwned>(&self, payload: &[u8]) -> Result<(T, Bytes)> {
        self.call(&Caller::owner(), Operation::Transfer { transfer: self.number }, payload).await
    }
}

impl Drop for Transfer {
    fn drop(&mut self) {
        self.link.tell(Operation::Release { transfer: self.number });
    }
}

impl Core {
    /// A job can be followed from the moment that it has an id, which is before its runner has heard of it.
    async fn reach_job(&self, job: &Job, runner: &str) -> Result<Arc<Runner>> {
        let runner = self.runner_of_job(job)?.map_or_else(|| self.runner(runner), Ok)?;
        let is_there = job.wait_for(|status| status.is_over() || status.is_confirmed());
        self.wait(None, is_there).await.ok_or_else(shutting_down).map(|()| runner)
    }

    pub(crate) async fn remote_output(
        self: &Arc<Self>,
        job: &Job,
        runner: &str,
        stream: Stream,
    ) -> Result<RemoteOutput> {
        let runner = self.reach_job(job, runner).await?;
        let (total, gaps) = runner
            .ask(&Caller::owner(), Operation::Extent { job_id: job.id.clone(), stream })
            .await?;
        Ok(RemoteOutput {
            core: Arc::clone(self),
            runner,
            job_id: job.id.clone(),
            stream,
            total,
            gaps,
        })
    }

    pub(crate) async fn remote_stdin(
        &self,
        caller: &Caller,
        job: &Job,
        runner: &str,
        offset: Option<u64>,
        bytes: &[u8],
        close: bool,
    ) -> Result<bool> {
        let (runner, input) = (
            self.reach_job(job, runner).await?,
            Operation::Stdin { job_id: job.id.clone(), offset, close },
        );
        // Only an offset makes it safe to send again.
        let taken = async {
            match offset {
                Some(_) => runner.insist(caller, input, bytes, self.runner_grace()).await,
                None => runner.ask_with(caller, input, bytes).await,
            }
        };
        self.wait(None, taken).await.ok_or_else(shutting_down)?.map(|(open, _)| open)
    }

    /// Ends without an `End` if the runner stays away.
    pub(crate) async fn remote_events(
        self: &Arc<Self>,
        job: &Job,
        runner: &str,
        after: Option<String>,
        output: OutputMode,
        follow: Follow,
    ) -> Result<BoxStream<'static, JobEvent>> {
        let (core, runner, job_id) =
            (Arc::clone(self), self.reach_job(job, runner).await?, job.id.clone());
        runner.reach().await?;
        let events = unfold(Some(after), move |after| {
            let (core, runner, job_id) = (Arc::clone(&core), Arc::clone(&runner), job_id.clone());
            async move {
                let (owner, next) =
                    (Caller::owner(), Operation::Event { job_id, after: after?, output, follow });
                let (event, _) = core
                    .wait(None, runner.insist::<JobEvent>(&owner, next, &[], core.runner_grace()))
                    .await?
                    .ok()?;
                let after =
                    (!matches!(event.body, JobEventBody::End(_))).then(|| Some(event.id.clone()));
                Some((event, after))
            }
        });
        Ok(events.boxed())
    }
}

impl Runner {
    pub(crate) async fn download(
        self: Arc<Self>,
        caller: &Caller,
        session_id: &str,
        path: &str,
    ) -> Result<RawFile> {
        let transfer = Transfer::new(self).await?;
        let open = Operation::Download {
            transfer: transfer.number,
            session_id: session_id.into(),
            path: path.into(),
        };
        let (size, _) = transfer.call(caller, open, &[]).await?;
        let chunks = try_unfold(transfer, |transfer| async {
            let ((), bytes) = transfer.step(&[]).await.map_err(io::Error::other)?;
            Ok((!bytes.is_empty()).then_some((bytes, transfer)))
        });
        Ok(RawFile { size, chunks: chunks.boxed() })
    }

    pub(crate) async fn upload(
        self: Arc<Self>,
        caller: &Caller,
        session_id: &str,
        path: &str,
        mut chunks: impl AsyncStream<Item = Result<Bytes>> + Unpin,
    ) -> Result<FileWritten> {
        let transfer = Transfer::new(self).await?;
        let open = Operation::Upload {
            transfer: transfer.number,
            session_id: session_id.into(),
            path: path.into(),
        };
        transfer.call::<()>(caller, open, &[]).await?;
        while let Some(chunk) = chunks.next().await.transpose()? {
            if !chunk.is_empty() {
                transfer.step::<()>(&chunk).await?;
            }
        }
        transfer.step(&[]).await.map(|(written, _)| written)
    }
}
