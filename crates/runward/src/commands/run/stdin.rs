//! Forwards our stdin to the job, as raw bytes and no faster than the job takes them.

use std::io::IsTerminal;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use runward_protocol::ErrorKind;
use tokio::sync::mpsc;

use crate::connect::{Link, Resend, Retries};
use crate::platform::read_stdin;

const CHUNK_BYTES: usize = 256 << 10;
const ASKING_POLL: Duration = Duration::from_millis(50);

/// Returns at the end of our stdin, or when the job no longer reads.
pub async fn forward(link: &Link, job_id: &str, is_asking: Arc<AtomicBool>) -> Result<()> {
    let (sender, mut chunks) = mpsc::channel(1);
    // Never joined: it may wait for input that nobody needs any more.
    std::thread::spawn(move || {
        let mut buffer = vec![0; CHUNK_BYTES];
        let is_unwanted = || {
            // What is typed meanwhile is the answer, and not the job's.
            while is_asking.load(Ordering::Relaxed) && std::io::stdin().is_terminal() {
                std::thread::sleep(ASKING_POLL);
            }
            sender.is_closed()
        };
        while let Some(chunk) = read(&mut buffer, is_unwanted).transpose() {
            let failed = chunk.is_err();
            if sender.blocking_send(chunk).is_err() || failed {
                break;
            }
        }
    });
    let mut offset = 0;
    loop {
        let chunk = chunks.recv().await.transpose().context("cannot read stdin")?;
        let close = chunk.is_none();
        let bytes = &chunk.unwrap_or_default();
        let write = |client: runward_client::Client| async move {
            client.write_stdin(job_id, offset, bytes.clone(), close).await
        };
        let mut retries = Retries::default();
        let still_reads = loop {
            match link.call(Resend::Safe, write).await {
                // The job is on its way to a new supervisor, as after the workspace was replaced.
                Err(failure)
                    if failure.is(ErrorKind::StorageUnavailable) && retries.pause().await => {}
                written => break written?,
            }
        };
        if !still_reads || close {
            return Ok(());
        }
        offset += bytes.len() as u64;
    }
}

/// None at the end.
fn read(buffer: &mut [u8], is_unwanted: impl Fn() -> bool) -> std::io::Result<Option<Bytes>> {
    let length = read_stdin(buffer, is_unwanted)?;
    Ok((length > 0).then(|| Bytes::copy_from_slice(&buffer[..length])))
}
