//! Copies a job's raw output to our own stdout and stderr.

use std::io;

use anyhow::{Context, Result};
use bytes::Bytes;
use runward_client::{Client, Follow, Followed};
use runward_protocol::Stream;

use crate::connect::{Link, Resend, Retries};
use crate::platform::{has_room, write_raw};
use crate::terminal::notice;

/// Why the copy ended early: whoever read our output has gone.
#[derive(Debug)]
pub struct ReaderGone;

impl ReaderGone {
    /// As for a program that SIGPIPE ended.
    pub const EXIT_CODE: u8 = 128 + 13;
}

impl std::fmt::Display for ReaderGone {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("the output is no longer read")
    }
}

impl std::error::Error for ReaderGone {}

#[derive(Clone, Copy)]
pub enum Extent {
    Live(Follow),
    /// This many bytes of `[stdout, stderr]`.
    Written([u64; 2]),
}

/// Returns how many bytes were no longer stored. Each gap is reported as it is met.
pub async fn copy_both(link: &Link, job_id: &str, extent: Extent) -> Result<u64> {
    let [stdout, stderr] = Stream::BOTH.map(|stream| copy(link, job_id, stream, extent));
    let (stdout, stderr) = match extent {
        Extent::Live(_) => tokio::try_join!(stdout, stderr)?,
        Extent::Written(_) => (stdout.await?, stderr.await?),
    };
    Ok(stdout + stderr)
}

async fn copy(link: &Link, job_id: &str, stream: Stream, extent: Extent) -> Result<u64> {
    let (until, end) = match extent {
        Extent::Live(until) => (until, u64::MAX),
        Extent::Written(totals) => (Follow::UntilClosed, totals[stream.index()]),
    };
    let (mut offset, mut missing) = (0, 0);
    let mut retries = Retries::default();
    while offset < end {
        let open =
            |client: Client| async move { client.follow(job_id, stream, offset, until).await };
        let mut body = match link.call(Resend::Safe, open).await? {
            Followed::Bytes(body) => body,
            Followed::Gap { next_offset } => {
                let (length, name) = (next_offset - offset, stream.as_str());
                notice(format_args!(
                    "{length} bytes of {name}, from byte {offset}, are no longer stored"
                ));
                (offset, missing) = (next_offset, missing + length);
                continue;
            }
        };
        while offset < end {
            match body.next().await {
                Ok(Some(mut bytes)) => {
                    bytes.truncate(usize::try_from(end - offset).unwrap_or(usize::MAX));
                    offset += bytes.len() as u64;
                    write(stream, bytes).await?;
                    retries = Retries::default();
                }
                Ok(None) => return Ok(missing),
                // A gap or a lost server: asking again from this offset tells which.
                Err(_) if retries.pause().await => break,
                Err(error) => return Err(error).context("the output is not whole"),
            }
        }
    }
    Ok(missing)
}

/// A write that may block goes to another thread, so that signals are still handled.
pub async fn write(stream: Stream, bytes: Bytes) -> Result<()> {
    let written = if has_room(stream, bytes.len()) {
        write_raw(stream, &bytes)
    } else {
        tokio::task::spawn_blocking(move || write_raw(stream, &bytes)).await?
    };
    match written {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(ReaderGone.into()),
        result => result.with_context(|| format!("cannot write to {}", stream.as_str())),
    }
}
