//! Bytes in and out: a job's raw output, events and stdin, and a workspace's files.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::{BoxStream, try_unfold, unfold};
use runward_machine::{
    Chunks, EventCursor, Extent, Follow, Input, Item, JobEvent, JobEventBody, RawCursor, RawFile,
    decode_token,
};
use runward_protocol::{FileWritten, OutputMode, Result, Stream};

use crate::caller::Caller;
use crate::directory::{Engine, HeldJob};

/// One stream of a job, as it was when it was opened.
pub struct RawOutput {
    held: Arc<HeldJob>,
    stream: Stream,
    extent: Extent,
}

impl RawOutput {
    pub fn total(&self) -> u64 {
        self.extent.total
    }

    /// The first bytes in `range` that the quota dropped, or that have expired.
    pub fn first_gap(&self, range: Range<u64>) -> Option<Range<u64>> {
        let overlaps =
            self.extent.gaps.iter().map(|gap| gap.start.max(range.start)..gap.end.min(range.end));
        overlaps.into_iter().find(|overlap| !overlap.is_empty())
    }

    /// Fails at a gap.
    pub fn read(self, range: Range<u64>) -> BoxStream<'static, io::Result<Bytes>> {
        let end = range.end.min(self.total());
        self.chunks(range.start, Some(end), Follow::UntilExit)
    }

    /// Fails at a gap and when the server shuts down, so a clean end means that the output was whole.
    pub fn follow(self, from: u64, until: Follow) -> BoxStream<'static, io::Result<Bytes>> {
        self.chunks(from, None, until)
    }

    fn chunks(
        self,
        offset: u64,
        end: Option<u64>,
        follow: Follow,
    ) -> BoxStream<'static, io::Result<Bytes>> {
        let cursor = RawCursor { stream: self.stream, offset, end, follow };
        let chunks = try_unfold((self.held, cursor), |(held, cursor)| async move {
            if cursor.end.is_some_and(|end| cursor.offset >= end) {
                return Ok(None);
            }
            let (bytes, cursor) =
                held.backend.read_raw(&held.job, cursor).await.map_err(io::Error::other)?;
            Ok((!bytes.is_empty()).then_some((bytes, (held, cursor))))
        });
        chunks.boxed()
    }
}

impl Engine {
    pub async fn raw_output(
        &self,
        caller: &Caller,
        job_id: &str,
        stream: Stream,
    ) -> Result<RawOutput> {
        let held = self.hold_job(caller, job_id).await?;
        Ok(RawOutput {
            extent: held.backend.extent(&held.job, stream).await?,
            held: held.into(),
            stream,
        })
    }

    /// The stream ends without an `End` if the server stops, or the job's runner stays away.
    pub async fn events(
        &self,
        caller: &Caller,
        job_id: &str,
        last_event_id: Option<&str>,
        mode: OutputMode,
        follow: Follow,
    ) -> Result<BoxStream<'static, JobEvent>> {
        let held = self.hold_job(caller, job_id).await?;
        let token = decode_token(last_event_id, &held.job)?;
        // An unreachable backend is an error now, and not an empty stream.
        held.backend.extent(&held.job, Stream::Stdout).await?;
        let (offsets, announced) =
            (token.map_or([0, 0], |token| token.offsets), token.map(|token| token.state));
        let cursor =
            EventCursor { offsets, ends: None, announced, streams: Stream::BOTH, mode, follow };
        let events = unfold(Some((held, cursor)), |state| async {
            let (held, cursor) = state?;
            let (event, cursor) = held.backend.next_event(&held.job, cursor).await.ok()?;
            let has_ended = matches!(event.body, JobEventBody::End(_));
            Some((event, (!has_ended).then_some((held, cursor))))
        });
        Ok(events.boxed())
    }

    /// Returns once the job has taken the bytes, or `false` if it no longer reads.
    pub async fn write_stdin(&self, caller: &Caller, job_id: &str, input: Input) -> Result<bool> {
        let held = self.hold_job(caller, job_id).await?;
        caller.require_input_for(&held.job)?;
        held.backend.input(&held.job, input).await
    }

    pub async fn download(&self, caller: &Caller, session_id: &str, item: Item) -> Result<RawFile> {
        let hold = self.hold_session(caller, session_id)?;
        hold.session.backend.download(&hold.session.record.id, item).await
    }

    /// Nothing changes unless `chunks` comes to a clean end.
    pub async fn upload(
        &self,
        caller: &Caller,
        session_id: &str,
        item: Item,
        chunks: Chunks,
    ) -> Result<FileWritten> {
        let hold = self.hold_session(caller, session_id)?;
        hold.session.backend.upload(&hold.session.record.id, item, chunks).await
    }

    pub async fn delete_file(&self, caller: &Caller, session_id: &str, path: &str) -> Result<()> {
        let hold = self.hold_session(caller, session_id)?;
        hold.session.backend.delete(&hold.session.record.id, path.into()).await
    }
}
