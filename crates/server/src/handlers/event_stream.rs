//! A job's events as server-sent events.
//!
//! Escaping a flood of output as JSON is the costliest work that a reader can cause. So an event is made only once the
//! connection has taken the previous event, and large events are encoded off the runtime, a few at a time.

use std::sync::{Arc, LazyLock};

use axum::body::Body;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::stream::{BoxStream, unfold};
use futures_util::{StreamExt, TryFutureExt};
use runward_engine::{JobEvent, JobEventBody};
use runward_protocol::Observation;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::UNBUFFERED;

/// Encoding this much takes less time than handing the work to another thread.
const INLINE_TEXT_BYTES: usize = 4 << 10;

/// However many readers there are, half of the processors stay free for commands.
static ENCODERS: LazyLock<Semaphore> = LazyLock::new(|| {
    Semaphore::new(std::thread::available_parallelism().map_or(1, |count| count.get().div_ceil(2)))
});

pub fn respond(events: BoxStream<'static, JobEvent>) -> Response {
    let events = Sse::new(events.then(encode_off_runtime)).keep_alive(KeepAlive::default());
    (UNBUFFERED, events).into_response().map(one_chunk_at_a_time)
}

async fn encode_off_runtime(event: JobEvent) -> Result<Event, axum::Error> {
    if !matches!(&event.body, JobEventBody::Output(output) if output.text.len() > INLINE_TEXT_BYTES)
    {
        return encode(event);
    }
    let _encoder = ENCODERS.acquire().await;
    tokio::task::spawn_blocking(|| encode(event)).map_err(axum::Error::new).await?
}

/// Data is JSON, so no line of a job's output can pass for a field of the event.
fn encode(JobEvent { id, body }: JobEvent) -> Result<Event, axum::Error> {
    let event = Event::default().id(id);
    match body {
        JobEventBody::Output(output) => event.event("output").json_data(output),
        JobEventBody::State(job) => event.event("state").json_data(Observation::ShellOutput(job)),
        JobEventBody::End(job) => event.event("end").json_data(Observation::ShellOutput(job)),
    }
}

/// hyper would fill a buffer of 400 KB ahead of the socket. It drops a chunk once the chunk is written.
fn one_chunk_at_a_time(body: Body) -> Body {
    let start = (body.into_data_stream(), Arc::new(Semaphore::new(1)));
    Body::from_stream(unfold(start, |(mut chunks, turn)| async {
        let _turn = Arc::clone(&turn).acquire_owned().await.ok()?;
        let chunk = chunks.next().await?.map(|bytes| Bytes::from_owner(Unwritten { bytes, _turn }));
        Some((chunk, (chunks, turn)))
    }))
}

struct Unwritten {
    bytes: Bytes,
    _turn: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Unwritten {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
