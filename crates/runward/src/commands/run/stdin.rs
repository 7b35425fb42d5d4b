//! Forwards our stdin to the job, as raw bytes and no faster than the job takes them.

use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::FileType;
use rustix::io::Errno;
use rustix::stdio::stdin;
use tokio::sync::mpsc;

use crate::connect::{Link, Resend};

const CHUNK_BYTES: usize = 256 << 10;
const FOREGROUND_POLL: Duration = Duration::from_millis(100);

pub fn is_null() -> bool {
    let (Ok(ours), Ok(null)) = (rustix::fs::fstat(stdin()), rustix::fs::stat("/dev/null")) else {
        return false;
    };
    FileType::from_raw_mode(ours.st_mode).is_char_device() && ours.st_rdev == null.st_rdev
}

/// Returns at the end of our stdin, or when the job no longer reads.
pub async fn forward(link: &Link, job_id: &str) -> Result<()> {
    let (sender, mut chunks) = mpsc::channel(1);
    // Never joined: it may wait for input that nobody needs any more.
    std::thread::spawn(move || {
        let mut buffer = vec![0; CHUNK_BYTES];
        while let Some(chunk) = read(&mut buffer, || sender.is_closed()).transpose() {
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
        if !link.call(Resend::Safe, write).await? || close {
            return Ok(());
        }
        offset += bytes.len() as u64;
    }
}

/// None at the end.
fn read(buffer: &mut [u8], is_unwanted: impl Fn() -> bool) -> rustix::io::Result<Option<Bytes>> {
    loop {
        // A read of the terminal from the background would stop us, and a poll does not. So wait in the poll, and look
        // where we are only once there is something to read.
        if poll(&mut [PollFd::new(&stdin(), PollFlags::IN)], None) == Err(Errno::INTR) {
            continue;
        }
        // Once the job is over, what is typed may be the answer to a question of ours.
        if is_unwanted() {
            return Ok(None);
        }
        if is_in_background() {
            std::thread::sleep(FOREGROUND_POLL);
            continue;
        }
        match rustix::io::read(stdin(), &mut *buffer) {
            Ok(0) => return Ok(None),
            Ok(length) => return Ok(Some(Bytes::copy_from_slice(&buffer[..length]))),
            Err(Errno::INTR | Errno::AGAIN) => {}
            // The terminal has gone.
            Err(Errno::IO) if !is_file() => return Ok(None),
            Err(error) => return Err(error),
        }
    }
}

fn is_in_background() -> bool {
    rustix::termios::tcgetpgrp(stdin()).is_ok_and(|group| group != rustix::process::getpgrp())
}

fn is_file() -> bool {
    rustix::fs::fstat(stdin()).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_file())
}
