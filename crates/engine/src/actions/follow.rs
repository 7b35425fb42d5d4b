//! A job's output as a stream: raw bytes, or decoded events. A slow reader holds up nothing, since it reads the log.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::{BoxStream, try_unfold, unfold};
use runward_output::{Log, Piece, Rendered};
use runward_protocol::{ExecutionState, ObservationToken, OutputMode, Result, ShellOutput, Stream};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::{RAW_CHUNK_BYTES, decode_token};
use crate::job::{Job, Status};
use crate::remote::RemoteOutput;
use crate::usage::InUse;
use crate::view::{Shape, read_logs};
use crate::{Caller, Core, Engine};

const EVENT_TEXT_BYTES: u64 = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Follow {
    UntilExit,
    /// Until its background processes are gone too.
    UntilClosed,
}

#[derive(Serialize, Deserialize)]
pub struct JobEvent {
    /// Resumes the stream after this event.
    pub id: String,
    pub body: JobEventBody,
}

#[derive(Serialize, Deserialize)]
pub enum JobEventBody {
    Output {
        stream: Stream,
        text: String,
    },
    /// Carries no text.
    State(Box<ShellOutput>),
    /// Like `State`, and the last event.
    End(Box<ShellOutput>),
}

/// Follows a job's status, and stays at the first one that it finds final.
struct Follower {
    core: Arc<Core>,
    job: Arc<Job>,
    changes: watch::Receiver<Status>,
    status: Status,
    until: Follow,
    _in_use: (InUse, Option<InUse>),
}

impl Follower {
    fn new(core: &Arc<Core>, caller: &Caller, job_id: &str, until: Follow) -> Result<Self> {
        let job = core.find_job(caller, job_id)?;
        let mut changes = job.status.subscribe();
        let status = changes.borrow_and_update().clone();
        let _in_use = (core.usage.enter(), core.use_session_of(&job));
        Ok(Self { core: Arc::clone(core), job, changes, status, until, _in_use })
    }

    fn is_final(&self) -> bool {
        self.status.closed || (self.until == Follow::UntilExit && self.status.is_over())
    }

    fn log(&self, stream: Stream) -> Log {
        self.core.log(&self.job, &self.status, stream)
    }

    /// `None` when the server is shutting down.
    async fn advance(&mut self) -> Option<()> {
        self.core
            .wait(None, self.changes.changed())
            .await
            .filter(|_| !self.core.is_shutting_down())?
            .ok()?;
        self.status = self.changes.borrow_and_update().clone();
        Some(())
    }
}

pub struct RawOutput(Source);

enum Source {
    Here(Box<LocalOutput>),
    Runner(RemoteOutput),
}

struct LocalOutput {
    follower: Follower,
    stream: Stream,
}

impl RawOutput {
    pub fn total(&self) -> u64 {
        match &self.0 {
            Source::Here(output) => output.total(),
            Source::Runner(output) => output.total,
        }
    }

    /// The first bytes in `range` that the quota dropped, or that have expired.
    pub fn first_gap(&self, range: Range<u64>) -> Option<Range<u64>> {
        match &self.0 {
            Source::Here(output) => output.follower.log(output.stream).first_gap(range),
            Source::Runner(output) => output.first_gap(&range),
        }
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
        from: u64,
        end: Option<u64>,
        until: Follow,
    ) -> BoxStream<'static, io::Result<Bytes>> {
        match self.0 {
            Source::Here(mut output) => {
                output.follower.until = until;
                output.chunks(from, end)
            }
            Source::Runner(output) => output.chunks(from, end, until),
        }
    }
}

impl LocalOutput {
    fn total(&self) -> u64 {
        self.follower.status.progress.totals[self.stream.index()]
    }

    fn chunks(self, from: u64, end: Option<u64>) -> BoxStream<'static, io::Result<Bytes>> {
        try_unfold((self, from), move |(mut raw, offset)| async move {
            while end.unwrap_or(raw.total()) <= offset {
                if end.is_some() || raw.follower.is_final() {
                    return Ok(None);
                }
                raw.follower
                    .advance()
                    .await
                    .ok_or_else(|| io::Error::other(crate::shutting_down()))?;
            }
            let (log, wanted) = (
                raw.follower.log(raw.stream),
                (end.unwrap_or(raw.total()) - offset).min(RAW_CHUNK_BYTES),
            );
            match read_logs(wanted, move || log.read(offset, wanted as usize))
                .await
                .map_err(io::Error::other)?
            {
                Piece::Bytes(bytes) => {
                    let next = offset + bytes.len() as u64;
                    Ok(Some((bytes.into(), (raw, next))))
                }
                Piece::Gap { .. } | Piece::End => {
                    Err(io::Error::other(format!("the log has a gap at byte {offset}")))
                }
            }
        })
        .boxed()
    }
}

struct Events {
    follower: Follower,
    shape: Shape,
    offsets: [u64; 2],
    announced: Option<ExecutionState>,
    /// The streams take turns, so that a flood on one does not hide the other.
    streams: [Stream; 2],
}

impl Events {
    async fn next(&mut self) -> Option<JobEventBody> {
        loop {
            if let Some(output) = self.next_output().await.ok()? {
                return Some(output);
            }
            let Follower { core, job, status, .. } = &self.follower;
            let is_final = self.follower.is_final();
            if self.announced.replace(status.state()) != Some(status.state()) || is_final {
                let rendered =
                    Rendered { text: Default::default(), next: self.offsets, truncated: false };
                let state = Box::new(core.describe(job, status.clone(), rendered));
                return Some(if is_final {
                    JobEventBody::End(state)
                } else {
                    JobEventBody::State(state)
                });
            }
            self.follower.advance().await?;
        }
    }

    async fn next_output(&mut self) -> Result<Option<JobEventBody>> {
        let view = self.follower.core.view(&self.follower.status, self.shape);
        for stream in self.streams {
            loop {
                let (log, from) = (self.follower.log(stream), self.offsets[stream.index()]);
                let page = read_logs(log.total().saturating_sub(from), move || {
                    runward_output::read_from(&log, from, view)
                })
                .await?;
                if page.next_offset <= from {
                    break;
                }
                self.offsets[stream.index()] = page.next_offset;
                if !page.content.is_empty() {
                    self.streams.reverse();
                    return Ok(Some(JobEventBody::Output {
                        stream,
                        text: self.follower.core.mask_again(&self.follower.job, page.content),
                    }));
                }
            }
        }
        Ok(None)
    }
}

impl Engine {
    pub async fn raw_output(
        &self,
        caller: &Caller,
        job_id: &str,
        stream: Stream,
    ) -> Result<RawOutput> {
        let follower = Follower::new(&self.0, caller, job_id, Follow::UntilExit)?;
        Ok(RawOutput(match follower.job.runner() {
            Some(runner) => {
                Source::Runner(self.0.remote_output(&follower.job, &runner, stream).await?)
            }
            None => Source::Here(Box::new(LocalOutput { follower, stream })),
        }))
    }

    pub async fn events(
        &self,
        caller: &Caller,
        job_id: &str,
        last_event_id: Option<&str>,
        output: OutputMode,
        follow: Follow,
    ) -> Result<BoxStream<'static, JobEvent>> {
        let follower = Follower::new(&self.0, caller, job_id, follow)?;
        let token = decode_token(last_event_id, &follower.job)?;
        if let Some(runner) = follower.job.runner() {
            return self
                .0
                .remote_events(
                    &follower.job,
                    &runner,
                    last_event_id.map(str::to_owned),
                    output,
                    follow,
                )
                .await;
        }
        let events = Events {
            follower,
            shape: Shape::new(Some(output), Some(EVENT_TEXT_BYTES)),
            offsets: token.map_or([0, 0], |token| token.offsets),
            announced: token.map(|token| token.state),
            streams: Stream::BOTH,
        };
        let stream = unfold(Some(events), |events| async {
            let mut events = events?;
            let body = events.next().await?;
            let ended = matches!(body, JobEventBody::End(_));
            let state = events.announced.unwrap_or(ExecutionState::Queued);
            let token = ObservationToken {
                offsets: events.offsets,
                state,
                closed: ended && events.follower.status.closed,
            };
            Some((
                JobEvent { id: token.encode(&events.follower.job.id), body },
                (!ended).then_some(events),
            ))
        });
        Ok(stream.boxed())
    }
}
