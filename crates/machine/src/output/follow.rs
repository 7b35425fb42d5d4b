//! The next piece of a job's output, raw or as an event, for a reader that brings its own cursor.

use bytes::Bytes;
use runward_journal::Status;
use runward_output::{Piece, Rendered};
use runward_protocol::{
    Error, ErrorKind, ExecutionState, ObservationToken, OutputEvent, Result, Stream,
};

use super::describe::describe;
use super::read::JobOutput;
use crate::backend::{EventCursor, Extent, Follow, JobEvent, JobEventBody, RawCursor};
use crate::error::shutting_down;

const RAW_CHUNK_BYTES: u64 = 256 << 10;
const EVENT_TEXT_BYTES: u64 = 64 << 10;

impl JobOutput<'_> {
    pub async fn extent(&self, stream: Stream) -> Result<Extent> {
        self.read(&self.job.status(), [0, 0], move |logs| {
            let log = &logs[stream.index()];
            let gap_from = |start| log.first_gap(start..log.total());
            let gaps = std::iter::successors(gap_from(0), |gap| gap_from(gap.end)).collect();
            Ok(Extent { total: log.total(), gaps })
        })
        .await
    }

    pub async fn read_raw(&self, mut cursor: RawCursor) -> Result<(Bytes, RawCursor)> {
        let RawCursor { stream, offset, follow, .. } = cursor;
        let total = |status: &Status| status.progress.totals[stream.index()];
        if cursor.end.is_none() {
            self.await_status(|status| total(status) > offset || is_final(status, follow)).await?;
        }
        let status = self.job.status();
        cursor.end = cursor.end.or(is_final(&status, follow).then(|| total(&status)));
        let wanted =
            cursor.end.unwrap_or(total(&status)).saturating_sub(offset).min(RAW_CHUNK_BYTES);
        if wanted == 0 {
            return Ok((Bytes::new(), cursor));
        }
        let piece = self
            .read(&status, [0, 0], move |logs| logs[stream.index()].read(offset, wanted as usize));
        let Piece::Bytes(bytes) = piece.await? else {
            let message = format!("the log has a gap at byte {offset}");
            return Err(Error::new(ErrorKind::NotFound, message, "Read from after the gap."));
        };
        cursor.offset += bytes.len() as u64;
        Ok((bytes.into(), cursor))
    }

    pub async fn next_event(&self, mut cursor: EventCursor) -> Result<(JobEvent, EventCursor)> {
        let body = loop {
            let mut status = self.job.status();
            let totals = status.progress.totals;
            cursor.ends = cursor.ends.or(is_final(&status, cursor.follow).then_some(totals));
            if let Some(ends) = cursor.ends.filter(|ends| *ends != totals) {
                (status.progress.totals, status.closed) = (ends, false);
            }
            if let Some(output) = self.next_text(&status, &mut cursor).await? {
                break output;
            }
            let state = status.state();
            if cursor.announced.replace(state) != Some(state) || cursor.ends.is_some() {
                let nothing =
                    Rendered { text: Default::default(), next: cursor.offsets, truncated: false };
                let output = Box::new(describe(self.context, self.job, status, nothing));
                break if cursor.ends.is_some() {
                    JobEventBody::End(output)
                } else {
                    JobEventBody::State(output)
                };
            }
            self.await_status(|now| {
                now.closed || now.state() != state || now.progress.totals != totals
            })
            .await?;
        };
        let state = cursor.announced.unwrap_or(ExecutionState::Queued);
        let id = match &body {
            JobEventBody::End(output) => output.observation_token.clone(),
            _ => ObservationToken {
                offsets: cursor.offsets,
                state,
                closed: false,
                waiting_for_input: false,
            }
            .encode(&self.job.id),
        };
        Ok((JobEvent { id, body }, cursor))
    }

    async fn next_text(
        &self,
        status: &Status,
        cursor: &mut EventCursor,
    ) -> Result<Option<JobEventBody>> {
        let view = self.view(status, Some(cursor.mode), Some(EVENT_TEXT_BYTES));
        for stream in cursor.streams {
            let index = stream.index();
            while let from = cursor.offsets[index]
                && from < status.progress.totals[index]
            {
                let page = self.read(status, cursor.offsets, move |logs| {
                    let page = runward_output::read_from(&logs[index], from, view)?;
                    Ok((logs[index].first_gap(from..page.next_offset).is_some(), page))
                });
                let (truncated, page) = page.await?;
                if page.next_offset <= from {
                    break;
                }
                cursor.offsets[index] = page.next_offset;
                if !page.content.is_empty() {
                    cursor.streams.reverse();
                    return Ok(Some(JobEventBody::Output(OutputEvent {
                        stream,
                        text: self.mask(page.content),
                        truncated,
                    })));
                }
            }
        }
        Ok(None)
    }

    /// A stream fails when the server shuts down, so that a clean end means that the output was whole.
    async fn await_status(&self, reached: impl FnMut(&Status) -> bool) -> Result<()> {
        let lifecycle = &self.context.lifecycle;
        let reached = lifecycle.wait(None, self.job.wait_for(reached)).await;
        reached
            .filter(|()| !lifecycle.is_shutting_down() || self.job.is_closed())
            .ok_or_else(shutting_down)
    }
}

fn is_final(status: &Status, follow: Follow) -> bool {
    status.closed || (follow == Follow::UntilExit && status.is_over())
}
